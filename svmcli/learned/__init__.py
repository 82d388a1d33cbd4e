"""The learned kernel: each column's shape and width, a few landmarks, and a linear part beside them."""
