"""Reading training data once, and fitting an encoder to it. `features.training_data` is the way in."""
