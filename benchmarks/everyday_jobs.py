"""Prediction, reading and start-up."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial

from bench import HERE, Bench, agreement, set_name
from fitting_jobs import FASHION, SMALL_FITS, Settings, described
from measure import Measurement, run_median, run_once
from tables import ABSENT, Section, mean_speedup, ratio

PREDICTED_PART = "test100000"
PREDICTION_FITS = {
    "letter.libsvm": SMALL_FITS["letter.libsvm"],
    "covtype5000.libsvm": SMALL_FITS["covtype5000.libsvm"],
    # svm-predict does not scale, so the pixels' range goes into gamma and both sides read one file.
    "fashion5000.libsvm": Settings("none", FASHION.cost, FASHION.gamma / 255**2),
}
# svm-predict takes each row by itself, and would need a quarter of an hour for all of these.
PEER_SHARES = {"fashion5000.libsvm": 10}
READ_PARTS = {
    "a9a.libsvm": "train500000",
    "fashion5000.libsvm": "train15000",
    "flights.csv": "train1000000",  # numbers and categories
    "covtype5000.csv": "train150000",
    "fashion20000.csv": "train",
}


def stock_prediction(bench: Bench, dataset: str) -> Measurement:
    given, model = PREDICTION_FITS[dataset], bench.model("svm-train-given", dataset)
    run_once(["svm-train", "-q", "-c", given.cost, "-g", given.gamma, bench.file(dataset, "train"), model])
    share = PEER_SHARES.get(dataset, 1)
    rows, labels = bench.file(dataset, f"test{100_000 // share}"), bench.labels("svm-predict", dataset)
    run = run_median(["svm-predict", "-q", rows, model, labels])
    run.seconds *= share
    run.accuracy = agreement(rows, labels)
    return run


def our_prediction(bench: Bench, dataset: str, part: str) -> Measurement:
    run_once(bench.train_command("predict", dataset, PREDICTION_FITS[dataset].options("exact")))
    run = run_median(bench.predict_command("predict", dataset, part))
    run.accuracy = agreement(bench.file(dataset, part), bench.labels("svmcli-predict", dataset))
    return run


def predict(bench: Bench) -> Iterator[Section]:
    section = Section(
        "Prediction",
        "From model and LIBSVM file to a file of labels, for the test rows repeated up to 100,000. Each side "
        "uses its own model at equal settings; svm-predict has one thread. Its time on fashion5000 is ten times "
        "what it took for the 10,000 distinct rows. " + described(PREDICTION_FITS),
    )
    pairs = []
    for dataset in bench.chosen(PREDICTION_FITS, quick=["covtype5000"]):
        name = set_name(dataset)
        peer = bench.peer(f"svm-predict.{name}", partial(stock_prediction, bench, dataset))
        ours = bench.ours(f"predict.{name}", partial(our_prediction, bench, dataset, PREDICTED_PART))
        pairs.append(section.compare(name, "svm-predict", peer, ours))
        if name == "letter":
            large = bench.ours("predict.letter10x", partial(our_prediction, bench, dataset, "test1000000"))
            section.compare("letter, 1,000,000 rows", ABSENT, None, large)
            growth = large.peak_bytes / ours.peak_bytes if large and ours else None
            section.at_most("Memory at ten times the rows", growth, 1.2)
    what = f"Speed-up, geometric mean of {len(pairs)} of {len(PREDICTION_FITS)}"
    section.at_least(what, mean_speedup(pairs), 10)
    yield section


def explain(bench: Bench) -> Iterator[Section]:
    section = Section("Reasons", "`predict --explain 3` with the default model, on Telco's rows repeated up to 10,000.")
    for name in bench.chosen(["telco"], quick=["telco"]):
        source, model, rows = (
            bench.data / "csv/Telco-Customer-Churn.csv",
            bench.model("explain", name),
            bench.output("telco.csv"),
        )
        header, *lines = source.read_text().splitlines()
        rows.write_text("\n".join([header, *(2 * lines)[:10_000], ""]))
        run_once([bench.svmcli, "train", source, "--target", "Churn", "-o", model, "--json", "-q"])
        command = [bench.svmcli, "predict", model, rows, "--explain", 3, "-q", "-o", bench.output("reasons.csv")]
        ours = bench.ours(f"explain.{name}", partial(run_median, command))
        section.compare(name, ABSENT, None, ours)
        section.at_most("Seconds for 10,000 rows", ours.seconds if ours else None, 10, "{:.1f} s")
    yield section


def read(bench: Bench) -> Iterator[Section]:
    section = Section(
        "Reading",
        "The call that turns a file into arrays, without imports. svmcli's includes telling the format and "
        "the kinds of the columns, and building the one-hot matrix. Small sets are repeated.",
    )
    for dataset in bench.chosen(READ_PARTS, quick=["a9a", "flights"]):
        name, path = set_name(dataset), bench.file(dataset, READ_PARTS[dataset])
        reader, target = ("pandas", 1) if path.suffix == ".csv" else ("scikit-learn", 2)
        peer_command = [sys.executable, HERE / "readers.py", reader, path]
        our_command = [bench.svmcli_python, HERE / "readers.py", "svmcli", path]
        peer = bench.peer(f"read.{name}", partial(run_median, peer_command))
        ours = bench.ours(f"read.{name}", partial(run_median, our_command))
        shown = f"{dataset}, {path.stat().st_size / 1e6:.0f} MB"
        pair = section.compare(shown, reader, peer, ours, inner="read_seconds")
        section.at_least(f"Speed-up, {dataset}", pair.speedup, target)
    yield section


def startup(bench: Bench) -> Iterator[Section]:
    section = Section("Start-up", "Beside a bare import in svmcli's own Python, with bytecode compiled.")
    dataset = "covtype5000.csv"

    def one_row() -> Measurement:
        run_once(bench.train_command("startup", dataset, SMALL_FITS["covtype5000.libsvm"].options("exact")))
        return run_median(bench.predict_command("startup", dataset, "test1"))

    cases = {"help": ("typer", partial(run_median, [bench.svmcli, "--help"])), "one-row": ("pandas", one_row)}
    for name in bench.chosen(cases, quick=cases):
        package, take = cases[name]
        bare_import = [bench.svmcli_python, "-c", f"import {package}"]
        peer = bench.peer(f"import.{package}", partial(run_median, bare_import))
        pair = section.compare(name, f"import {package}", peer, bench.ours(f"startup.{name}", take))
        section.at_most(f"Time over importing {package}, {name}", ratio(1, pair.speedup), 1.5)
    yield section
