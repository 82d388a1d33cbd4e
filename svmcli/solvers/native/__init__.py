"""The only code that calls the C libraries. Plain arrays go in and come out."""
