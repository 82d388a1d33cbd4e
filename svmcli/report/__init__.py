"""The HTML report and the plots. Everything here needs the extra `plot`."""
