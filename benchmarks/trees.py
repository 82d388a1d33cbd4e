"""`svmcli train FILE --target target`, with no other option, beside CatBoost and LightGBM on folders of tables.

A folder has `index.csv`, with each table's `name` and `task`, and NAME.train.csv and NAME.test.csv, gzipped or not.
Error is 1 - AUC for two classes, the share of wrong labels for more, and RMSE over the target's standard deviation
for regression. Time is CPU time on one core. Training's is svmcli's whole command, and a peer's five fits alone.
A peer's bytes and answering times are those of one of its five models.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
from answering import MILLION, repeated, time_answers
from boosting import PEERS, Ensemble
from sklearn.metrics import log_loss, roc_auc_score
from tables import ABSENT, markdown

# Added to both errors of a ratio, so that a few rows of a nearly solved table do not decide the mean.
ERROR_FLOOR = 0.005
FIGURES = {
    "error": ("Error", ".4f"),
    "log_loss": ("Log loss", ".4f"),
    "seconds": ("CPU seconds to train", ".1f"),
    "kB": ("File, kB", ",.0f"),
    "rows_held": ("Training rows held", ",.0f"),
    "ms_dict": ("Python, one dict, ms", ".2f"),
    "ms_1": ("Python, 1 row, ms", ".2f"),
    "ms_1000": ("Python, 1,000 rows, ms", ".1f"),
    f"ms_{MILLION}": ("Python, a million rows, ms", ",.0f"),
    "command_1": ("Command, 1 row, s", ".2f"),
    "command_1000": ("Command, 1,000 rows, s", ".2f"),
    f"command_{MILLION}": ("Command, a million rows, s", ".1f"),
}

Figures = dict[str, float]


def judge(task: str, answers: pd.DataFrame, truth: pd.Series) -> Figures:
    """`answers` has a column of values, or one of probabilities for each class."""
    if task == "regress":
        return {"error": float(np.sqrt(np.mean((answers["prediction"] - truth) ** 2)) / truth.std(ddof=0))}
    labels = answers.pop("prediction").astype(str) if "prediction" in answers else answers.idxmax(axis=1)
    if answers.shape[1] > 2:
        return {"error": float(np.mean(labels != truth.astype(str)))}
    positive, probability = truth.astype(str).str.lower() == answers.columns[1].lower(), answers.iloc[:, 1]
    return {"error": 1 - roc_auc_score(positive, probability), "log_loss": log_loss(positive, probability)}


def timed(*words: str | Path) -> tuple[str, float]:
    """A command's output, and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_svmcli(python: str, task: str, train: Path, test: Path, stem: Path, million: bool) -> Figures:
    svmcli, new = partial(timed, python, "-m", "svmcli"), pd.read_csv(test)
    model, scored, rows = stem.with_suffix(".model"), stem.with_suffix(".csv"), stem.with_suffix(".rows.csv")
    found = {"seconds": svmcli("train", train, "--target", "target", "--output", model)[1]}
    svmcli("predict", model, test, "--output", scored, *([] if task == "regress" else ["--probabilities"]))
    answers = pd.read_csv(scored).rename(columns=lambda name: name.removeprefix("probability_"))
    found |= judge(task, answers, new["target"]) | {"kB": model.stat().st_size / 1000}
    found |= json.loads(
        timed(python, Path(__file__).with_name("answering.py"), model, test, *["--million"] * million)[0]
    )
    for count in (1, 1000, MILLION)[: 2 + million]:
        repeated(new, count).to_csv(rows, index=False)
        found[f"command_{count}"] = svmcli("predict", model, rows, "--output", scored)[1]
    rows.unlink()
    return found


def run_peer(peer: str, task: str, train: Path, test: Path, saved: Path, million: bool) -> None:
    ensemble, new = Ensemble.fit(PEERS[peer], task, pd.read_csv(train)), pd.read_csv(test)
    ensemble.models[0].save(saved)
    found = judge(task, ensemble.predict(new), new["target"]) | {"kB": saved.stat().st_size / 1000}
    found |= time_answers(partial(ensemble.predict, models=1), new, million) | {"seconds": ensemble.seconds}
    saved.write_text(json.dumps(found))


def ratio(figure: str, ours: Figures, theirs: Figures) -> float:
    floor = ERROR_FLOOR * (figure == "error")
    return (ours[figure] + floor) / (theirs[figure] + floor)


def report(ours: dict[str, Figures], peers: dict[str, dict[str, Figures]]) -> str:
    shown = ("error", "seconds", "kB", "ms_1000")
    each = [["Table", *(cell for figure in shown for cell in (FIGURES[figure][0], *peers))]]
    for name, own in ours.items():
        sides = [own, *(tables[name] for tables in peers.values())]
        each.append([name, *(format(side[figure], FIGURES[figure][1]) for figure in shown for side in sides)])
    overall = [["Figure", "Tables", "Median", *(f"{peer}: {what}" for peer in peers for what in ("ratio", "worst"))]]
    for figure, (title, style) in FIGURES.items():
        if names := [name for name in ours if figure in ours[name]]:
            overall.append([title, str(len(names)), format(median(ours[name][figure] for name in names), style)])
            for tables in peers.values():
                ratios = [ratio(figure, ours[name], tables[name]) for name in names if figure in tables[name]]
                overall[-1] += [f"{geometric_mean(ratios):.3f}", f"{max(ratios):.2f}"] if ratios else [ABSENT] * 2
    private = sum(not own["rows_held"] for own in ours.values())
    return f"{markdown(each)}\n\n{markdown(overall)}\n\n{private} of {len(ours)} models hold no training row."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the tables to run; all by default")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has svmcli")
    parser.add_argument("--peers", default=",".join(PEERS), help="which of them to run")
    parser.add_argument("--million", default="", help="the tables on which a million rows are answered too")
    parser.add_argument("--work", type=Path, default=Path("build/bench/trees"), help="where models and results go")
    parser.add_argument("--reuse-peers", action="store_true", help="take the peers' figures from an earlier run")
    args = parser.parse_args()

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    args.work.mkdir(parents=True, exist_ok=True)
    ours: dict[str, Figures] = {}
    peers: dict[str, dict[str, Figures]] = {peer: {} for peer in args.peers.split(",")}
    for name, task in pd.read_csv(args.folder / "index.csv")[["name", "task"]].to_numpy():
        if args.names and name not in args.names:
            continue
        print(f"measuring {name}", file=sys.stderr, flush=True)
        train, test = (next(args.folder.glob(f"{name}.{part}.csv*")) for part in ("train", "test"))
        million = name in args.million.split(",")
        for peer, tables in peers.items():
            if not ((saved := args.work / f"{name}.{peer}.json").exists() and args.reuse_peers):
                run_peer(peer, task, train, test, saved, million)
            tables[name] = json.loads(saved.read_text())
        ours[name] = run_svmcli(args.python, task, train, test, args.work / name, million)
    print(report(ours, peers))


if __name__ == "__main__":
    main()
