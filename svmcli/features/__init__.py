"""From cells to numbers: column encoders, labels and the scaler."""
