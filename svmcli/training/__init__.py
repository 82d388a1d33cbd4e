"""From a dataset to a model: the plan, the splits, the search and the final fit."""
