"""Does the printed score come true? `cv_score` and `cv_interval` beside the score on fresh rows.

    python benchmarks/honesty.py [--data FOLDER] [--seeds 20] [--only NAME ...]

Every model is trained with no option but the label. Gaps are in points: hundredths of the metric, or of r2.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import svmcli

ROWS, FRESH_ROWS = 400, 4000


def table(X, y, **columns):
    return pd.DataFrame(columns | {f"x{i}": column.round(4) for i, column in enumerate(X.T)} | {"target": y})


def labels(random, X, strength=1.0, offset=0.0):
    odds = strength * (2 * X[:, 0] + 2 * X[:, 1] * X[:, 2]) + offset
    return np.where(random.logistic(size=len(X)) < odds, "yes", "no")


def independent(strength, offset=0.0, features=6, rows=ROWS):
    def make(random):
        X = random.normal(size=(rows + FRESH_ROWS, features))
        both = table(X, labels(random, X, strength, offset))
        return both[:rows], both[rows:]

    return make


def amounts(random):
    X = random.normal(size=(ROWS + FRESH_ROWS, 5))
    both = table(X, X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * random.normal(size=len(X)))
    return both[:ROWS], both[ROWS:]


def sorted_by_label(random):
    train, fresh = independent(1.0)(random)
    return train.sort_values("target", kind="stable"), fresh


def copies(random):
    train, fresh = independent(0.5, rows=ROWS // 2)(random)
    return pd.concat([train] * 3).sample(frac=1, random_state=random), fresh


def groups(named):
    def make(random):
        people, visits = ROWS // 4, 6
        own = random.normal(size=(people + FRESH_ROWS // visits, 6))
        person = np.repeat(np.arange(len(own)), visits)
        X = own[person] + 0.15 * random.normal(size=(len(person), 6))
        both = table(X, labels(random, own, 0.5)[person], **({"unit": [f"U{n}" for n in person]} if named else {}))
        train = both[: people * visits]
        return train.sample(frac=1, random_state=random) if named else train, both[people * visits :]

    return make


def drift(random):
    """Sensors that wander, and a cause that is not recorded and wanders too. Fresh rows are the next days'."""
    rows, kicks = 2 * ROWS, random.normal(size=(3 * ROWS, 5))
    X = pd.DataFrame(kicks).ewm(alpha=0.1).mean().to_numpy() * 4
    y = np.where(X[:, 0] + X[:, 4] + 0.3 * random.normal(size=len(X)) > 0, "yes", "no")
    both = table(X[:, :4], y, date=pd.date_range("2024-01-01", periods=len(X), freq="h").astype(str))
    return both[:rows], both[rows:]


GENERATED = {
    "signal": independent(1.0),
    "sorted by label": sorted_by_label,
    "rare class": independent(1.0, offset=-4, rows=2 * ROWS),
    "amounts": amounts,
    "noise": independent(0.0),
    "noise, 200 columns": independent(0.0, features=200, rows=100),
    "copies": copies,
    "named groups": groups(named=True),
    "unnamed groups": groups(named=False),
    "drift": drift,
}


def trial(train, fresh):
    model = svmcli.train(train, target="target")
    summary, key = model.summary, model.summary["metric"].replace("-", "_")
    truth, (low, high) = model.evaluate(fresh)[key], summary["cv_interval"]
    # The fresh score has a spread of its own, which is found from ten parts of the file.
    parts = [model.evaluate(fresh.iloc[rows])[key] for rows in np.array_split(np.arange(len(fresh)), 10)]
    spread = 1.96 * np.nanstd(np.array(parts, float), ddof=1) / np.sqrt(10)
    score = summary["cv_score"]
    reach = np.hypot(high - score if truth > score else score - low, spread)
    return {
        "gap": 100 * (score - truth),
        "held": abs(score - truth) <= reach,
        "half-width": 50 * (high - low),
        "holds baseline": low <= summary["baseline"] <= high,
        "folds": summary["folds_by"],
    }


def line(name, trials):
    frame = pd.DataFrame(trials)
    folds = ", ".join(f"{kind} {count}" for kind, count in frame["folds"].value_counts().items())
    return (
        f"{name:20}{len(frame):5}{frame['gap'].mean():+9.2f}{np.sqrt((frame['gap'] ** 2).mean()) * 1.96:10.2f}"
        f"{frame['half-width'].mean():12.2f}{frame['held'].mean():7.0%}{frame['holds baseline'].mean():10.0%}  {folds}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real data, for its tables/")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="*")
    given = parser.parse_args()
    warnings.simplefilter("ignore", svmcli.SvmcliWarning)
    print(f"{'':20} runs mean gap 1.96 RMS  half-width   held  baseline  folds")
    generated, real = [], []
    for name, make in GENERATED.items():
        if given.seeds and (not given.only or name in given.only):
            generated += (trials := [trial(*make(np.random.default_rng(seed))) for seed in range(given.seeds)])
            print(line(name, trials), flush=True)
    for path in sorted((given.data / "tables").glob("*.train.csv")) if given.data else ():
        name = path.name.partition(".")[0]
        if not given.only or name in given.only:
            real.append(trial(path, pd.read_csv(path.with_name(f"{name}.test.csv"), keep_default_na=False, dtype=str)))
            print(line(name, real[-1:]), flush=True)
    for name, trials in (("all generated", generated), ("all real", real)):
        if trials:
            print(line(name, trials))


if __name__ == "__main__":
    main()
