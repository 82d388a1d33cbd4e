"""`advise`: the models that `train` judges, described, compared and diagnosed."""
