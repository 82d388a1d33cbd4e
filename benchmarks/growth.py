"""How the default `svmcli train` grows with rows, columns, categories and classes, beside what `advise` foretold.

Each table is generated: Friedman's function of five columns, an effect for each category, and noise.
"""

from __future__ import annotations

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import run_once
from tables import markdown


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int = 10
    categories: int = 10
    classes: int = 2  # 0 for a regression

    def write(self, path: Path) -> None:
        random = np.random.default_rng(1)
        X, kind = random.random((self.rows, self.columns)).round(4), random.integers(self.categories, size=self.rows)
        y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
        y += 2 * random.normal(size=self.categories)[kind] + random.normal(size=self.rows)
        target = np.char.add("c", pd.qcut(y, self.classes, labels=False).astype(str)) if self.classes else y.round(3)
        table = pd.DataFrame(X).add_prefix("x").assign(kind=np.char.add("k", kind.astype(str)), target=target)
        table.to_csv(path, index=False)


SHAPES = {
    "rows": [Shape(rows) for rows in (5000, 19_000, 21_000, 49_000, 51_000, 100_000, 1_000_000)],
    "regression": [Shape(rows, classes=0) for rows in (5000, 19_000, 21_000, 100_000, 1_000_000)],
    "columns": [Shape(rows, columns=n) for rows in (10_000, 60_000) for n in (10, 100, 980, 1020)],
    "categories": [Shape(rows, categories=n) for rows in (10_000, 60_000) for n in (100, 900, 1100, 10_000)],
    "classes": [Shape(rows, classes=n) for rows in (10_000, 60_000) for n in (10, 100)],
}


def measured(shape: Shape, folder: Path) -> list[str]:
    with ProcessPoolExecutor(1) as other:  # a child's peak memory starts from its parent's
        other.submit(shape.write, data := folder / "table.csv").result()
    svmcli, named = [sys.executable, "-m", "svmcli"], [data, "--target", "target", "--json"]
    advice = run_once([*svmcli, "advise", *named]).printed
    run = run_once([*svmcli, "train", *named, "--output", folder / "table.model"])
    row = [f"{size:,}" for size in vars(shape).values()] + [run.printed["route"], f"{run.printed['cv_score']:.3f}"]
    row += [f"{seconds:.1f}" for seconds in (run.seconds, advice["estimated_seconds"])]
    row += [f"{size / 1e6:,.0f}" for size in (run.peak_bytes, advice["estimated_memory_bytes"])]
    print(*row, file=sys.stderr, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("series", nargs="*", default=list(SHAPES), help=f"some of: {', '.join(SHAPES)}")
    header = ["Rows", "Columns", "Categories", "Classes", "Route", "Score", "Seconds", "Advised", "MB", "Advised"]
    with TemporaryDirectory() as folder:
        shapes = [shape for name in parser.parse_args().series for shape in SHAPES[name]]
        print(markdown([header, *(measured(shape, Path(folder)) for shape in shapes)]))


if __name__ == "__main__":
    main()
