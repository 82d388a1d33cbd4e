"""Which rows are held out, and how a model is scored on them. It knows no model."""
