"""Reading the model files of LIBSVM and LIBLINEAR, whose own loaders crash on a damaged file."""
