"""Tables whose rows are, or are not, independent. The label is `y`."""

import numpy as np
import pandas as pd


def table(X, y, **columns):
    return pd.DataFrame(columns | {f"x{i}": column.round(3) for i, column in enumerate(X.T)} | {"y": y})


def noise(rows, features=5, seed=0):
    random = np.random.default_rng(seed)
    return table(random.normal(size=(rows, features)), random.choice(["a", "b"], rows))


def subjects(name=None, people=60, visits=6):
    """Like rows for each person, whose label is a coin's toss."""
    random, person = np.random.default_rng(1), np.repeat(np.arange(people), visits)
    X = random.normal(size=(people, 5))[person] + 0.1 * random.normal(size=(len(person), 5))
    return table(X, random.choice(["a", "b"], people)[person], **({name: [f"S{n}" for n in person]} if name else {}))


def walk(rows=300):
    random = np.random.default_rng(2)
    dates = pd.date_range("2023-03-01", periods=rows).astype(str)
    return table(random.normal(size=(rows, 1)), random.normal(size=rows).cumsum().round(3), day=dates)


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def oversampled(common=250, rare=40):
    """Noise, with the rare class swollen by rows on the lines between its own. They come last."""
    random = np.random.default_rng(4)
    X = random.normal(size=(common + rare, 6))
    first = random.integers(rare, size=common - rare)
    second = (first + random.integers(1, 4, len(first))) % rare
    made = X[common + first] + random.uniform(0.05, 0.95, (len(first), 1)) * (X[common + second] - X[common + first])
    return table(np.concatenate([X, made]), np.repeat(["a", "b"], common))
