"""Which rows a score should speak for: what the user said, or else what the data shows."""

from __future__ import annotations

from svmcli.core.dataset import Array, Dataset
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.read_options import ReadOptions
from svmcli.features.training_data import TrainingData
from svmcli.validation.copies import copies_of
from svmcli.validation.evidence import Evidence
from svmcli.validation.guesses import clumps, oversampling, runs, subjects, times
from svmcli.validation.splits import Folds, Shuffle

__all__ = ["Folds", "choose_folds"]

# The first that finds its pattern makes the folds.
GUESSES = (
    times.guess,
    subjects.guess,
    oversampling.guess,
    runs.guess,
    times.guess_shuffled,
    clumps.guess,
    clumps.guess_copies,
)
LEAST_ROWS = 40  # with fewer, no pattern could be told from chance


def choose_folds(data: TrainingData, sample: Dataset, rows: Array | slice, read: ReadOptions, shuffle: bool) -> Folds:
    """`sample` holds these `rows` of the data, in the file's order."""
    is_declared = sample.groups is not None or sample.times is not None
    if shuffle and is_declared:
        raise UsageError("--shuffle goes with neither --group nor --time.", "Give only the one that fits the data.")
    folds = Folds(Shuffle(), "on new rows", "--shuffle", None if shuffle else copies_of(sample.X))
    if not is_declared:
        if shuffle or len(sample) < LEAST_ROWS:
            return folds
        evidence = Evidence(data, sample, rows, folds)
        return next((found for guess in GUESSES if (found := guess(evidence))), folds)
    if sample.groups is not None:
        folds = subjects.by_subject(folds, read.group or "groups", sample.groups)
    if sample.times is not None:
        folds = times.by_time(folds, read.time or "", sample.times, read.time in data.dates)
    if not folds.splits(sample):
        raise SvmcliError(
            f"Under {folds.flag}, no rows of {data.name} can be held out.",
            hint="That takes two or more times, or two or more groups of each class. Name another column.",
        )
    return folds
