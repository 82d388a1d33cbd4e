"""A module for each file format, and what only they need. `io.read` has their table."""
