"""CPU milliseconds for a model to answer rows of a DataFrame. Run as a script, it times svmcli's MODEL on DATA."""

from __future__ import annotations

import json
import sys
import time
import warnings
from collections.abc import Callable
from statistics import median
from typing import Any

import pandas as pd

MILLION = 1_000_000


def repeated(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.sample(count, replace=count > len(rows), random_state=0).reset_index(drop=True)


def milliseconds(answer: Callable[[Any], Any], rows: Any, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        answer(rows)
        times.append(1000 * (time.process_time() - start))
    return median(times)


def time_answers(answer: Callable[[Any], Any], rows: pd.DataFrame, million: bool) -> dict[str, float]:
    sizes = [(1, 21), (1000, 7), (MILLION, 1)][: 2 + million]
    return {f"ms_{count}": milliseconds(answer, repeated(rows, count), repeats) for count, repeats in sizes}


if __name__ == "__main__":
    import svmcli

    warnings.simplefilter("ignore")
    model, new = svmcli.load(sys.argv[1]), pd.read_csv(sys.argv[2]).drop(columns="target")
    # Probabilities, as the peers give.
    call = model.predict_proba if model.summary["classes"] else model.predict
    found = time_answers(call, new, "--million" in sys.argv) | {"rows_held": model.summary["training_rows_held"]}
    print(json.dumps(found | {"ms_dict": milliseconds(call, new.iloc[0].to_dict(), 101)}))
