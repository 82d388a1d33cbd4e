"""LightGBM as a careful user runs it: the mean of five models, each stopped early on its own fold."""

from __future__ import annotations

import time

import lightgbm
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

FOLDS = 5
LEARNING_RATE = 0.05
MOST_TREES = 2000
PATIENCE = 50


def fit_and_predict(task: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Return the answers for `test`, a column for each class or one of values, and the CPU seconds of the fits."""
    X, y = train.drop(columns="target"), train["target"]
    new = test[X.columns].copy()
    for name in X.select_dtypes(exclude="number"):
        categories = pd.CategoricalDtype(X[name].dropna().unique())
        X[name] = X[name].astype(categories)
        new[name] = new[name].where(new[name].isin(categories.categories)).astype(categories)
    X.columns = new.columns = [f"x{index}" for index in range(X.shape[1])]  # LightGBM refuses some punctuation

    settings = {"learning_rate": LEARNING_RATE, "num_threads": 1, "verbose": -1, "objective": "regression"}
    if task == "regress":
        names, targets, splitter = ["prediction"], y.to_numpy(float), KFold
    else:
        names, targets = np.unique(y.astype(str), return_inverse=True)
        splitter = StratifiedKFold
        settings |= {"objective": "binary"} if len(names) == 2 else {"objective": "multiclass", "num_class": len(names)}

    answers, seconds = [], 0.0
    for fitted, held in splitter(FOLDS, shuffle=True, random_state=0).split(X, targets):
        start = time.process_time()
        model = lightgbm.train(
            settings,
            lightgbm.Dataset(X.iloc[fitted], targets[fitted]),
            MOST_TREES,
            valid_sets=[lightgbm.Dataset(X.iloc[held], targets[held])],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        seconds += time.process_time() - start
        answers.append(model.predict(new))
    mean = np.mean(answers, axis=0)
    return pd.DataFrame(np.column_stack([1 - mean, mean]) if len(names) == 2 else mean, columns=names), seconds
