"""The peers that are Python libraries, each as a program: `peers.py PEER TRAIN TEST [SETTING...]`.

Each reads, scales and trains, stops the clock, and only then reads the test file. It prints one JSON object.
A file is LIBSVM text, or CSV with a header and a column `label`. Imports are inside the functions so that
a peer pays for its own alone.
"""

from __future__ import annotations

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

from measure import THREADS

Result = dict[str, Any]


def read(path: str, like: Any = None) -> tuple[Any, Any]:
    """Dense features, with the columns of `like` if that is given, and labels."""
    if path.endswith(".csv"):
        import pandas as pd

        table = pd.read_csv(path)
        labels = table.pop("label").to_numpy()
        table = pd.get_dummies(table)
        return (table if like is None else table.reindex(columns=like.columns, fill_value=False)), labels
    from sklearn.datasets import load_svmlight_file

    features, labels = load_svmlight_file(path, zero_based=False)
    if like is not None:
        features.resize(features.shape[0], like.shape[1])
    return features.toarray(), labels


def scaler(features: Any, method: str) -> Any:
    """A function that scales rows as learnt from `features`. Plain numpy keeps the peers' imports small."""
    import numpy as np

    values = np.asarray(features, dtype=float)
    shift, spread = np.zeros(values.shape[1]), np.ones(values.shape[1])
    if method == "minmax":
        spread = np.ptp(values, axis=0) / 2
        shift = values.min(axis=0) + spread
    elif method == "unit":
        shift, spread = values.min(axis=0), np.ptp(values, axis=0)
    elif method == "maxabs":
        spread = np.abs(values).max(axis=0)
    elif method == "auto":
        numeric = ((values != 0) & (values != 1)).any(axis=0)
        shift[numeric], spread[numeric] = values[:, numeric].mean(axis=0), values[:, numeric].std(axis=0)
    elif method != "none":
        raise ValueError(f"unknown scaling {method}")
    spread[spread == 0] = 1
    return lambda rows: np.ascontiguousarray((np.asarray(rows, dtype=float) - shift) / spread)


def stop_clock() -> Result:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"stopped_at": time.monotonic(), "peak_bytes_at_stop": peak}


def fit_and_score(model: Any, train: str, test: str, scaling: str) -> Result:
    features, labels = read(train)
    scale = scaler(features, scaling)
    rows = scale(features)
    start = time.monotonic()
    model.fit(rows, labels)
    result = stop_clock()
    test_features, test_labels = read(test, features)
    accuracy = float((model.predict(scale(test_features)) == test_labels).mean())
    return result | {"fit_seconds": result["stopped_at"] - start, "accuracy": accuracy}


def grid(train: str, test: str) -> Result:
    """The 110 points of Hsu, Chang and Lin's guide."""
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.svm import SVC

    points = {"C": [2.0**k for k in range(-5, 16, 2)], "gamma": [2.0**k for k in range(-15, 4, 2)]}
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(SVC(cache_size=500), points, cv=folds, n_jobs=THREADS)
    return fit_and_score(search, train, test, "minmax") | search.best_params_


def liquid(train: str, test: str) -> Result:
    """liquidSVM's default search, on features in [0, 1] as its own sample data are."""
    import sysconfig

    import numpy as np

    sysconfig.get_config_vars()["SO"] = ".so"  # it looks for its library under a name that Python dropped
    from liquidSVM import mcSVM

    features, labels = read(train)
    scale = scaler(features, "unit")
    classes = np.unique(labels)

    def coded(values: Any) -> Any:
        position = np.searchsorted(classes, values).astype(float)
        return 2 * position - 1 if len(classes) == 2 else position + 1

    model = mcSVM(scale(features), coded(labels), threads=THREADS)
    result = stop_clock()
    test_features, test_labels = read(test, features)
    predicted = model.test(scale(test_features), coded(test_labels))[0][:, 0]
    return result | {"accuracy": float((predicted == coded(test_labels)).mean())}


def onedal(train: str, test: str, scaling: str, cost: str, gamma: str) -> Result:
    from sklearnex.svm import SVC

    model = SVC(C=float(cost), gamma=float(gamma), cache_size=1000, n_jobs=THREADS)
    return fit_and_score(model, train, test, scaling)


def nystroem(train: str, test: str, landmarks: str, cost: str, gamma: str) -> Result:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    similarities = Nystroem(gamma=float(gamma), n_components=int(landmarks), random_state=0)
    return fit_and_score(make_pipeline(similarities, LinearSVC(C=float(cost))), train, test, "auto")


def libsvm(train: str, test: str, scaling: str, cost: str, gamma: str, labels_path: str) -> Result:
    """libsvm-official, which is built with OpenMP. Its test labels go to `labels_path`."""
    from libsvm.svmutil import svm_parameter, svm_predict, svm_problem, svm_train
    from scipy.sparse import csr_matrix

    features, labels = read(train)
    scale = scaler(features, scaling)
    problem = svm_problem(labels.astype(float), csr_matrix(scale(features)))
    settings = svm_parameter(f"-q -m 1000 -c {cost} -g {gamma}")
    start = time.monotonic()
    model = svm_train(problem, settings)
    result = stop_clock()
    test_features, test_labels = read(test, features)
    predicted = svm_predict(test_labels.astype(float), csr_matrix(scale(test_features)), model, "-q")[0]
    Path(labels_path).write_text("".join(f"{label:g}\n" for label in predicted))
    accuracy = float((test_labels == predicted).mean())
    return result | {"fit_seconds": result["stopped_at"] - start, "accuracy": accuracy}


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (grid, liquid, onedal, nystroem, libsvm)}
    print("\n" + json.dumps(peers[sys.argv[1]](*sys.argv[2:])), flush=True)
