"""One file for each pattern in the rows that shuffled folds would leak. `folds.GUESSES` lists them."""
