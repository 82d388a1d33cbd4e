"""A trained model: its decision function, its file, and all that is done with it."""
