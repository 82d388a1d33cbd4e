"""Data that many tests make, and what they read from a command's output."""

import numpy as np


def numbers(done, prefix):
    """The columns of `predict`'s output whose names start with `prefix`, shaped (rows, columns)."""
    return np.array([[float(cell) for name, cell in row.items() if name.startswith(prefix)] for row in done.rows])


def warnings(done):
    return [line for line in done.stderr.splitlines() if line.startswith("warning:")]


def write_csv(path, X, y=None):
    """Columns x0, x1, ... with every digit, then `label`."""
    rows = [[f"x{column}" for column in range(X.shape[1])], *([*map(repr, row)] for row in X.tolist())]
    if y is not None:
        rows = [[*row, str(label)] for row, label in zip(rows, ["label", *y], strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    return path


def write_libsvm(path, X, y):
    cells = (" ".join(f"{index}:{value!r}" for index, value in enumerate(row, 1) if value) for row in X.tolist())
    path.write_text("".join(f"{label} {row}\n" for label, row in zip(y, cells, strict=True)))
    return path


def blobs(rows, classes, features=4, seed=0, spread=1.0):
    """Overlapping classes of two clumps each, so that a curved boundary helps. Seeds share the clumps."""
    centres = 1.5 * np.random.default_rng(classes).normal(size=(2 * classes, features))
    random = np.random.default_rng(seed)
    clump = random.permutation(rows) % (2 * classes)
    return centres[clump] + spread * random.normal(size=(rows, features)), clump % classes
