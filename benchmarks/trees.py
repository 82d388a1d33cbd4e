"""`svmcli train FILE --target target`, with no other option, beside LightGBM on a folder of tables.

The folder has `index.csv`, with each table's `name` and `task`, and NAME.train.csv and NAME.test.csv, gzipped or not.
Error is 1 - AUC for two classes, the share of wrong labels for more, and RMSE over the target's standard deviation
for regression. Time is CPU seconds on one core: svmcli's whole command, and LightGBM's five fits alone.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from lightgbm_peer import fit_and_predict
from sklearn.metrics import log_loss, roc_auc_score
from tables import ABSENT, markdown

# Added to both errors of a ratio, so that a few rows of a nearly solved table do not decide the mean.
ERROR_FLOOR = 0.005


@dataclass(frozen=True)
class Result:
    error: float
    log_loss: float | None
    seconds: float


def judge(task: str, answers: pd.DataFrame, truth: pd.Series, seconds: float) -> Result:
    """`answers` has a column of values, or one of probabilities for each class."""
    if task == "regress":
        return Result(float(np.sqrt(np.mean((answers["prediction"] - truth) ** 2)) / truth.std(ddof=0)), None, seconds)
    labels = answers.pop("prediction").astype(str) if "prediction" in answers else answers.idxmax(axis=1)
    if answers.shape[1] > 2:
        return Result(float(np.mean(labels != truth.astype(str))), None, seconds)
    positive, probability = truth.astype(str) == answers.columns[1], answers.iloc[:, 1]
    return Result(1 - roc_auc_score(positive, probability), log_loss(positive, probability), seconds)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_svmcli(python: str, task: str, train: Path, test: Path, stem: Path) -> Result:
    def svmcli(*words: str | Path) -> None:
        run = subprocess.run([python, "-m", "svmcli", *words], capture_output=True, text=True, check=False)
        if run.returncode:
            sys.exit(f"svmcli {' '.join(map(str, words))} failed:\n{run.stderr}")

    model, scored = stem.with_suffix(".model"), stem.with_suffix(".csv")
    model.unlink(missing_ok=True)
    start = children_seconds()
    svmcli("train", train, "--target", "target", "--output", model)
    seconds = children_seconds() - start
    svmcli("predict", model, test, "--output", scored, *([] if task == "regress" else ["--probabilities"]))
    answers = pd.read_csv(scored).rename(columns=lambda name: name.removeprefix("probability_"))
    return judge(task, answers, pd.read_csv(test)["target"], seconds)


def run_lightgbm(task: str, train: Path, test: Path, saved: Path, *, reuse: bool) -> Result:
    if not (reuse and saved.exists()):
        new = pd.read_csv(test)
        answers, seconds = fit_and_predict(task, pd.read_csv(train), new)
        saved.write_text(json.dumps(asdict(judge(task, answers, new["target"], seconds))))
    return Result(**json.loads(saved.read_text()))


def ratios(ours: Result, peer: Result) -> dict[str, float]:
    found = {"error": (ours.error + ERROR_FLOOR) / (peer.error + ERROR_FLOOR), "seconds": ours.seconds / peer.seconds}
    if ours.log_loss is not None and peer.log_loss is not None:
        found["log_loss"] = ours.log_loss / peer.log_loss
    return found


def report(results: dict[str, tuple[Result, Result]]) -> str:
    figures = {"error": ("Error", ".4f"), "log_loss": ("Log loss", ".4f"), "seconds": ("CPU seconds", ".1f")}
    by_table = {name: ratios(*pair) for name, pair in results.items()}
    rows = [["Table", *(cell for title, _ in figures.values() for cell in (title, "LightGBM", "Ratio"))]]
    for name, pair in results.items():
        rows.append([name])
        for figure, (_, style) in figures.items():
            if figure in by_table[name]:
                rows[-1] += [*(format(getattr(side, figure), style) for side in pair), f"{by_table[name][figure]:.2f}"]
            else:
                rows[-1] += [ABSENT] * 3
    for title, combine in (("Geometric mean", geometric_mean), ("Worst", max)):
        rows.append([title])
        for figure in figures:
            values = [table[figure] for table in by_table.values() if figure in table]
            rows[-1] += ["", "", f"{combine(values):.3f}" if values else ABSENT]
    wins = sum(table["error"] < 1 for table in by_table.values())
    return f"{markdown(rows)}\n\nsvmcli has less error on {wins} of {len(results)} tables."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the tables to run; all by default")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has svmcli")
    parser.add_argument("--work", type=Path, default=Path("build/bench/trees"), help="where models and results go")
    parser.add_argument("--reuse-peers", action="store_true", help="take LightGBM's figures from an earlier run")
    args = parser.parse_args()

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    args.work.mkdir(parents=True, exist_ok=True)
    results = {}
    for name, task in pd.read_csv(args.folder / "index.csv")[["name", "task"]].to_numpy():
        if args.names and name not in args.names:
            continue
        print(f"measuring {name}", file=sys.stderr, flush=True)
        train, test = (next(args.folder.glob(f"{name}.{part}.csv*")) for part in ("train", "test"))
        peer = run_lightgbm(task, train, test, args.work / f"{name}.lightgbm.json", reuse=args.reuse_peers)
        results[name] = run_svmcli(args.python, task, train, test, args.work / name), peer
    print(report(results))


if __name__ == "__main__":
    main()
