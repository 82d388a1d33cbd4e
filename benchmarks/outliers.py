"""`svmcli train FILE --task outliers`, with no other option, beside IsolationForest and PyOD's ECOD and KNN.

The folder has `index.csv`, with each table's `name`, and NAME.csv and NAME.truth, where 1 marks an outlier. Each method
scores the rows that it was fitted to, and is judged by average precision. The forest's is the mean of three seeds.
Time is the CPU seconds of a whole process on one thread: our `train`, our `predict`, and one forest's fit and scores.
"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from tables import markdown

FOREST = """import sys, pandas, sklearn.ensemble
X = pandas.read_csv(sys.argv[1]).to_numpy()
sklearn.ensemble.IsolationForest().fit(X).score_samples(X)"""


def cpu_seconds(*command: str | Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = subprocess.run(
        command, capture_output=True, text=True, check=False, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    if run.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{run.stderr}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(python: str, table: Path, work: Path) -> dict[str, float]:
    X, truth = pd.read_csv(table).to_numpy(float), np.loadtxt(table.with_suffix(".truth"))
    svmcli, model, scored = (python, "-m", "svmcli"), work / f"{table.stem}.model", work / table.name
    seconds = {
        "train, s": cpu_seconds(*svmcli, "train", table, "--task", "outliers", "--jobs", "1", "-o", model),
        "predict, s": cpu_seconds(*svmcli, "predict", model, table, "--scores", "--jobs", "1", "-o", scored),
        "forest, s": cpu_seconds(sys.executable, "-c", FOREST, table),
    }
    standard = (X - X.mean(axis=0)) / np.where(X.std(axis=0), X.std(axis=0), 1)
    scores = {
        "svmcli": [-pd.read_csv(scored)["score"]],
        "forest": [-IsolationForest(random_state=seed).fit(X).score_samples(X) for seed in range(3)],
        "ECOD": [ECOD().fit(X).decision_scores_],
        "KNN": [KNN().fit(standard).decision_scores_],
    }
    return {name: np.mean([average_precision_score(truth, s) for s in runs]) for name, runs in scores.items()} | seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has svmcli")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these tables")
    arguments = parser.parse_args()
    names = arguments.only or pd.read_csv(arguments.folder / "index.csv")["name"]
    with tempfile.TemporaryDirectory() as work:
        found = {name: measure(arguments.python, arguments.folder / f"{name}.csv", Path(work)) for name in names}
    results = pd.DataFrame(found).T
    results.loc["over the forest's"] = [
        geometric_mean(results[name] / results["forest, s" if name.endswith(", s") else "forest"]) for name in results
    ]
    rows = [[name, *(f"{value:.3f}" for value in row)] for name, row in results.iterrows()]
    print(markdown([["Table", *results.columns], *rows]))


if __name__ == "__main__":
    main()
