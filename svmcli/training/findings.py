"""What the encoded numbers show before any training: imbalance, rare classes, and scales far apart."""

from __future__ import annotations

import numpy as np

from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.training.job import Job
from svmcli.training.rounds import DEFAULT_FOLDS

IMBALANCE = 4
SCALES_APART = 100
SLOW_HINGE_ROWS = 20_000
SLOW_EXACT_ROWS = 100_000


def about_classes(data: TrainingData) -> list[str]:
    counts, names = np.bincount(data.y), data.labels.names
    most, fewest = int(counts.argmax()), int(counts.argmin())
    if counts[most] < IMBALANCE * counts[fewest]:
        return []
    return [
        f"The classes are imbalanced: {names[most]!r} has {counts[most] / data.rows:.1%} of the rows and "
        f"{names[fewest]!r} {counts[fewest] / data.rows:.1%}. If rare classes matter, add --class-weight balanced."
    ]


def about_scales(data: TrainingData, statistics: Statistics) -> list[str]:
    if data.encoder.sequence:
        return []
    measured = np.flatnonzero((statistics.high > statistics.low) & ~data.encoder.unscaled())
    ranges = (statistics.high - statistics.low)[measured]
    if not len(ranges) or ranges.max() < SCALES_APART * ranges.min():
        return []
    names = data.encoder.feature_names()
    return [
        f"Scales are far apart: {names[measured[ranges.argmax()]]!r} spans {ranges.max():.3g} and "
        f"{names[measured[ranges.argmin()]]!r} {ranges.min():.3g}. `train` scales them unless told not to."
    ]


def rare_classes(data: TrainingData, folds: int | None) -> list[str]:
    counts = np.bincount(data.y)
    rare = np.flatnonzero(counts < min(folds or DEFAULT_FOLDS, DEFAULT_FOLDS))
    if not len(rare):
        return []
    shown = ", ".join(f"{data.labels.names[label]!r} ({counts[label]})" for label in rare[:5])
    return [
        f"Too few rows to put some in every fold: {shown}{' and more' if len(rare) > 5 else ''}. Any folds are "
        "adapted, and a class of one row is never held out. Expect poor results for such rare classes."
    ]


def warnings_before(job: Job) -> list[str]:
    data, plan, options = job.data, job.plan, job.options
    warnings = rare_classes(data, options.folds) if options.task == "classify" else []
    if plan.route == "linear" and plan.solver == "libsvm" and data.rows > SLOW_HINGE_ROWS:
        warnings.append(
            f"The plain hinge loss is solved by LIBSVM, which is slow on {data.rows:,} rows. "
            "--loss squared-hinge is far quicker, and about as accurate."
        )
    if plan.route == "exact" and data.rows > SLOW_EXACT_ROWS:
        warnings.append(f"An exact kernel on {data.rows:,} rows may take hours. --route landmarks is far quicker.")
    if plan.kernel == "sigmoid":
        warnings.append("The sigmoid is not a Mercer kernel, so the solver may stop at a local optimum.")
    if data.encoder.sparse_input and options.scale in ("standard", "minmax"):
        warnings.append(
            f"--scale {options.scale} fills in the zeros of sparse data: {data.rows * data.encoder.width:,} values "
            "in all. --scale maxabs keeps it sparse."
        )
    return warnings
