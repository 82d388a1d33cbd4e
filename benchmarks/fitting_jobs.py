"""One fit at given settings, on the exact route and on the landmark route."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from bench import Bench, agreement, set_name
from measure import Command, Measurement, run_once
from tables import ABSENT, POINTS, Section, cells, ratio, timed


@dataclass(frozen=True)
class Settings:
    scaling: str
    cost: float
    gamma: float

    def options(self, route: str) -> Command:
        return ["--route", route, "--scale", self.scaling, "-C", self.cost, "--gamma", self.gamma]


FASHION = Settings("maxabs", 10, 0.02)
SKIN = Settings("auto", 10, 2)
FLIGHTS = Settings("auto", 1, 0.1)
SMALL_FITS = {
    "letter.libsvm": Settings("none", 16, 2),
    "covtype5000.libsvm": Settings("none", 8, 8),
    "a9a.libsvm": Settings("none", 1, 0.05),
}
LANDMARK_FITS = {"skin.csv": (SKIN, 300), "flights.csv": (FLIGHTS, 1000)}
GIGABYTES = "{:.2f} GB"


def described(fits: dict[str, Settings]) -> str:
    each = (f"{set_name(name)}: `--scale {s.scaling} -C {s.cost} -g {s.gamma:g}`" for name, s in fits.items())
    return f"Settings for {'; '.join(each)}."


def stock_fit(bench: Bench, dataset: str, given: Settings) -> Measurement | None:
    settings = [given.scaling, given.cost, given.gamma, bench.labels("libsvm", dataset)]
    return bench.python_peer("libsvm", dataset, settings)


def same_labels(bench: Bench, dataset: str) -> float | None:
    """Compare the exact model's test labels with those that `stock_fit` left."""
    command = bench.predict_command("exact", dataset, "test")
    if bench.ours(f"labels.{set_name(dataset)}", partial(run_once, command)) is None:
        return None
    return agreement(bench.labels("libsvm", dataset), bench.labels("svmcli-exact", dataset))


def exact(bench: Bench) -> Iterator[Section]:
    section = Section(
        "One exact fit, from file to model",
        "Stock LIBSVM is libsvm-official with OpenMP, and oneDAL is scikit-learn-intelex's SVC. Both read "
        "with pandas and have a 1,000 MB cache. " + described({"Fashion-MNIST": FASHION}),
    )
    for dataset in bench.chosen(["fashion20000.csv"]):
        stock = stock_fit(bench, dataset, FASHION)
        onedal = bench.python_peer("onedal", dataset, [FASHION.scaling, FASHION.cost, FASHION.gamma])
        ours = bench.train("exact", dataset, FASHION.options("exact"))
        for name, peer, target in (("LIBSVM", stock, 8), ("oneDAL", onedal, 1)):
            pair = section.compare(set_name(dataset), name, peer, ours)
            section.at_least(f"Speed-up over {name}", pair.speedup, target)
        same = same_labels(bench, dataset) if stock and ours else None
        section.at_least("Test labels equal to LIBSVM's", same, 0.999, "{:.2%}")
    yield section


def fit(bench: Bench) -> Iterator[Section]:
    section = Section(
        "One exact fit, the fit alone",
        "`fit_seconds` of `svmcli train --json`, and the `svm_train` call of libsvm-official with OpenMP. "
        + described(SMALL_FITS),
    )
    for dataset in bench.chosen(SMALL_FITS, quick=["covtype5000"]):
        name, given = set_name(dataset), SMALL_FITS[dataset]
        stock, ours = stock_fit(bench, dataset, given), bench.train("exact", dataset, given.options("exact"))
        pair = section.compare(name, "LIBSVM", stock, ours, inner="fit_seconds")
        section.at_most(f"Time over LIBSVM's, {name}", ratio(1, pair.speedup), 1.1)
        same = same_labels(bench, dataset) if stock and ours else None
        section.at_least(f"Test labels equal to LIBSVM's, {name}", same, 0.999, "{:.2%}")
    yield section


def landmarks(bench: Bench) -> Iterator[Section]:
    counts = " and ".join(f"{count:,} for {set_name(name)}" for name, (_, count) in LANDMARK_FITS.items())
    section = Section(
        "Landmark route",
        "From file to model, beside scikit-learn's Nystroem and LinearSVC on standardised numbers and "
        f"one-hot categories. Landmarks: {counts}. flights10x is flights ten times over. "
        + described({name: given for name, (given, _) in LANDMARK_FITS.items()}),
    )
    for dataset in bench.chosen(LANDMARK_FITS, quick=["skin"]):
        name, (given, count) = set_name(dataset), LANDMARK_FITS[dataset]
        options = [*given.options("landmarks"), "--landmarks", count]
        peer = bench.python_peer("nystroem", dataset, [count, given.cost, given.gamma])
        ours = bench.train("landmarks", dataset, options)
        pair = section.compare(name, "Nystroem, LinearSVC", peer, ours)
        section.at_least(f"Speed-up, {name}", pair.speedup, 10)
        section.at_least(f"Accuracy lead, {name}", pair.points_ahead, -0.2, POINTS)
        if name == "flights":
            large = bench.train("landmarks", "flights10x.csv", options)
            section.compare("flights10x", ABSENT, None, large)
            section.at_most("Time at ten times the rows", ratio(timed(large), timed(ours)), 12)
            section.at_most("Memory at ten times the rows", large and large.peak_bytes / 1e9, 2, GIGABYTES)
    yield section


def routes(bench: Bench) -> Iterator[Section]:
    fits = {"fashion60000.csv": FASHION, "skin.csv": SKIN}
    section = Section(
        "Landmarks against exact",
        "svmcli's two routes at equal settings, with the default landmarks. The exact route "
        "is given `--memory 4G`. " + described(fits),
        header=("Data", "Exact", "Memory", "Accuracy", "Landmarks", "Memory", "Accuracy"),
    )
    for dataset in bench.chosen(fits):
        whole = bench.train("exact", dataset, [*fits[dataset].options("exact"), "--memory", "4G"])
        approximate = bench.train("default-landmarks", dataset, fits[dataset].options("landmarks"))
        section.rows.append([set_name(dataset), *cells(whole), *cells(approximate)])
        if dataset == "fashion60000.csv":
            lead = whole and approximate and 100 * (approximate.accuracy - whole.accuracy)
            section.at_least("Accuracy lead of landmarks, fashion60000", lead, -1, POINTS)
            section.at_most("Memory, exact, fashion60000", whole and whole.peak_bytes / 1e9, 4, GIGABYTES)
            section.at_least("Accuracy, exact, fashion60000", whole and whole.accuracy, 0.9, "{:.2%}")
    yield section
