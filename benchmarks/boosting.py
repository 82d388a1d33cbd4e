"""Boosted trees as a careful user runs them: the mean of five models, each stopped early on its own fold."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

FOLDS = 5
LEARNING_RATE = 0.05
MOST_TREES = 2000
PATIENCE = 50

Rows = tuple[pd.DataFrame, np.ndarray]


class Booster(Protocol):
    """One fitted model. `classes` is 0 for regression."""

    def __init__(self, fitted: Rows, held: Rows, classes: int) -> None: ...
    def predict(self, rows: pd.DataFrame) -> np.ndarray: ...
    def save(self, path: Path) -> None: ...


class LightGBM:
    def __init__(self, fitted: Rows, held: Rows, classes: int) -> None:
        import lightgbm

        settings = {"learning_rate": LEARNING_RATE, "num_threads": 1, "verbose": -1}
        objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
        self._model = lightgbm.train(
            settings | {"objective": objective, "num_class": classes if classes > 2 else 1},
            lightgbm.Dataset(*fitted),
            MOST_TREES,
            valid_sets=[lightgbm.Dataset(*held)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        answers = np.asarray(self._model.predict(rows, num_threads=1))
        return np.column_stack([1 - answers, answers]) if self._model.params["objective"] == "binary" else answers

    def save(self, path: Path) -> None:
        self._model.save_model(path)


class CatBoost:
    def __init__(self, fitted: Rows, held: Rows, classes: int) -> None:
        import catboost

        self._kind = "Probability" if classes else "RawFormulaVal"
        self._model: Any = catboost.CatBoost(
            {"learning_rate": LEARNING_RATE, "iterations": MOST_TREES, "thread_count": 1, "allow_writing_files": False}
            | {"loss_function": {0: "RMSE", 2: "Logloss"}.get(classes, "MultiClass")}
        )
        self._model.fit(self._pool(*fitted), eval_set=self._pool(*held), early_stopping_rounds=PATIENCE, verbose=False)

    @staticmethod
    def _pool(rows: pd.DataFrame, targets: np.ndarray | None = None) -> Any:
        import catboost

        codes = {name: rows[name].cat.codes for name in rows.select_dtypes("category")}
        return catboost.Pool(rows.assign(**codes), targets, cat_features=list(codes), thread_count=1)

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(self._model.predict(self._pool(rows), prediction_type=self._kind, thread_count=1))

    def save(self, path: Path) -> None:
        self._model.save_model(str(path))


PEERS: dict[str, type[Booster]] = {"CatBoost": CatBoost, "LightGBM": LightGBM}


@dataclass(frozen=True)
class Ensemble:
    models: list[Booster]
    categories: dict[str, pd.CategoricalDtype | None]  # of each column; None for numbers
    names: list[str]  # of the answers' columns
    seconds: float  # of CPU, for the fits alone

    @staticmethod
    def fit(peer: type[Booster], task: str, train: pd.DataFrame) -> Ensemble:
        X, y = train.drop(columns="target"), train["target"]
        words = X.select_dtypes(exclude="number")
        categories = {name: pd.CategoricalDtype(X[name].dropna().unique()) if name in words else None for name in X}
        if task == "regress":
            names, targets, splitter, classes = ["prediction"], y.to_numpy(float), KFold, 0
        else:
            names, targets = np.unique(y.astype(str), return_inverse=True)
            splitter, classes = StratifiedKFold, len(names)
        X, start = _typed(X, categories), time.process_time()
        models = [
            peer((X.iloc[fitted], targets[fitted]), (X.iloc[held], targets[held]), classes)
            for fitted, held in splitter(FOLDS, shuffle=True, random_state=0).split(X, targets)
        ]
        return Ensemble(models, categories, list(names), time.process_time() - start)

    def predict(self, rows: pd.DataFrame, models: int = FOLDS) -> pd.DataFrame:
        """A column for each class, or one of values."""
        typed = _typed(rows, self.categories)
        return pd.DataFrame(np.mean([each.predict(typed) for each in self.models[:models]], axis=0), columns=self.names)


def _typed(rows: pd.DataFrame, categories: dict[str, pd.CategoricalDtype | None]) -> pd.DataFrame:
    """The columns are numbered, since LightGBM refuses some punctuation in a name."""
    columns = [
        rows[name] if kind is None else rows[name].where(rows[name].isin(kind.categories)).astype(kind)
        for name, kind in categories.items()
    ]
    return pd.DataFrame({f"x{number}": column for number, column in enumerate(columns)})
