"""The course's SVM as an estimator, and the search for its C and sigma."""
