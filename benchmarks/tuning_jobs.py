"""From a file to a tuned model. Both sides are timed up to the trained model, and scored off the clock."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from bench import Bench, set_name
from measure import THREADS, Measurement, RunError, run_median, run_once
from tables import POINTS, Pair, Section, cells, mean_speedup, megabytes, points_ahead, ratio, seconds, timed

GRID_SETS = ("svmguide1.libsvm", "pendigits.libsvm", "covtype5000.csv")
TUNED_SETS = (*GRID_SETS, "letter.libsvm", "a9a10000.libsvm", "fashion5000.csv")


def against_search(bench: Bench, section: Section, peer: str, name: str, datasets: list[str]) -> list[Pair]:
    return [
        section.compare(set_name(dataset), name, bench.python_peer(peer, dataset), bench.tuned(dataset))
        for dataset in datasets
    ]


def tuned(bench: Bench) -> Iterator[Section]:
    section = Section(
        "Tuned model, beside liquidSVM",
        "`svmcli train` with no options, and liquidSVM's default search on features scaled to [0, 1]. "
        "Each time runs from the start of the process to the trained model.",
    )
    datasets = bench.chosen(TUNED_SETS, quick=["svmguide1", "pendigits"])
    pairs = against_search(bench, section, "liquid", "liquidSVM", datasets)
    mean, worst = points_ahead(pairs)
    section.at_least(f"Speed-up, geometric mean of {len(pairs)} of {len(TUNED_SETS)}", mean_speedup(pairs), 5)
    section.at_least("Accuracy lead, mean", mean, 0, POINTS)
    section.at_least("Accuracy lead, worst set", worst, -0.5, POINTS)
    yield section
    yield estimates(bench, datasets)


def estimates(bench: Bench, datasets: list[str]) -> Section:
    section = Section(
        "Estimates",
        "What `svmcli advise` expects of the tuned runs above.",
        header=("Data", "Estimated time", "Measured", "Estimated memory", "Measured"),
    )
    errors: dict[str, list[float]] = {"time": [], "memory": []}
    for dataset in datasets:
        command = [bench.svmcli, "advise", bench.file(dataset, "train"), "--json", "-q"]
        advice = bench.ours(f"advise.{set_name(dataset)}", partial(run_once, command))
        run = bench.tuned(dataset)
        if advice is None or run is None:
            continue
        time, memory = advice.printed["estimated_seconds"], advice.printed["estimated_memory_bytes"]
        section.rows.append([set_name(dataset), f"{time:.1f} s", seconds(run), megabytes(memory), cells(run)[1]])
        errors["time"].append(max(time / run.seconds, run.seconds / time))
        errors["memory"].append(max(memory / run.peak_bytes, run.peak_bytes / memory))
    for resource, factors in errors.items():
        section.at_most(f"Worst error in {resource}", max(factors, default=None), 3)
    return section


def grid(bench: Bench) -> Iterator[Section]:
    section = Section(
        "Tuned model, beside the guide's grid",
        f"GridSearchCV over the 110 points of LIBSVM's guide, with 5 folds and {THREADS} jobs, on features "
        "scaled to [-1, 1]. The grid is timed once and kept; its memory leaves out its worker processes.",
    )
    pairs = against_search(bench, section, "grid", "GridSearchCV", bench.chosen(GRID_SETS, ["svmguide1"]))
    section.at_least(f"Speed-up, geometric mean of {len(pairs)} of {len(GRID_SETS)}", mean_speedup(pairs), 50)
    section.at_least("Accuracy lead, mean", points_ahead(pairs)[0], -0.2, POINTS)
    yield section


def untuned(bench: Bench) -> Iterator[Section]:
    section = Section(
        "Tuned model, beside one untuned fit",
        "`svmcli train` with no options, and `svm-train` at its default C and gamma with a 1,000 MB cache "
        "(it has one thread). svmcli reads adult as CSV; svm-train gets it standardised and one-hot encoded.",
    )

    def svm_train(encoded: str) -> Measurement:
        model = bench.model("svm-train", encoded)
        run = run_median(["svm-train", "-q", "-m", 1000, bench.file(encoded, "train"), model])
        run.accuracy = bench.stock_accuracy("svm-predict", encoded, model)
        return run

    for dataset in bench.chosen(["a9a.libsvm", "adult.csv"]):
        name = set_name(dataset)
        peer = bench.peer(f"svm-train.{name}", partial(svm_train, f"{name}.libsvm"))
        pair = section.compare(name, "svm-train", peer, bench.tuned(dataset))
        section.at_least(f"Speed-up, {name}", pair.speedup, 1)
    yield section


def linear(bench: Bench) -> Iterator[Section]:
    section = Section(
        "Linear model, tuned",
        "`svmcli train` with no options, and `liblinear-train -s 2 -B 1 -C` plus its final fit, on the same "
        "file. The table shows whole processes. The target takes from svmcli's time that of starting Python "
        "and importing typer, pandas and scipy.sparse.",
    )

    def liblinear(dataset: str) -> Measurement:
        program, source = ["liblinear-train", "-s", "2", "-B", "1"], bench.file(dataset, "train")
        search = run_median([*program, "-C", source])
        best = re.search(r"Best C = (\S+)", search.printed["text"])
        if best is None:
            raise RunError(f"liblinear-train -C named no best C: {search.printed['text']}")
        model = bench.model("liblinear", dataset)
        fit = run_median([*program, "-q", "-c", best[1], source, model])
        search.seconds += fit.seconds
        search.peak_bytes = max(search.peak_bytes, fit.peak_bytes)
        search.accuracy = bench.stock_accuracy("liblinear-predict", dataset, model)
        return search

    imports = [bench.svmcli_python, "-c", "import typer, pandas, scipy.sparse"]
    for dataset in bench.chosen(["news20.libsvm", "spam.libsvm"], quick=["spam"]):
        name = set_name(dataset)
        peer, ours = bench.peer(f"liblinear.{name}", partial(liblinear, dataset)), bench.tuned(dataset)
        start = bench.ours("imports", partial(run_median, imports))
        section.compare(name, "liblinear-train", peer, ours)
        work = ours.seconds - start.seconds if ours and start else None
        what = f"Time over the peer's, {name}, less {seconds(start)} of start-up"
        section.at_most(what, ratio(work, timed(peer)), 1)
    yield section
