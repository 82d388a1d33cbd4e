"""What the encoded numbers show before any training: imbalance, rare classes, and scales far apart."""

from __future__ import annotations

import numpy as np

from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.training.candidates import Candidate
from svmcli.training.prepare import TrainingSet
from svmcli.validation.folds import Folds
from svmcli.validation.splits import DEFAULT_FOLDS

# From this ratio of two classes' rows, always giving the commoner answer is right four times in five.
IMBALANCE = 4
SCALES_APART = 100


def about_folds(folds: Folds) -> str | None:
    flags = "; ".join(filter(None, (folds.flag, "--shuffle")))
    return folds.reason and f"Settings are judged {folds.meaning}, since {folds.reason} ({flags})."


def about_classes(training: TrainingSet) -> list[str]:
    data, cut = training.data, training.validation.scoring.cut
    counts, names = np.bincount(data.y), data.labels.names
    most, fewest = int(counts.argmax()), int(counts.argmin())
    if counts[most] < IMBALANCE * counts[fewest]:
        return []
    remedy = (
        f"Labels will be cut at the threshold {cut.reason}." if cut and cut.reason else "Watch each class's recall."
    )
    return [
        f"The classes are imbalanced: {names[most]!r} has {counts[most] / data.rows:.1%} of the rows and "
        f"{names[fewest]!r} {counts[fewest] / data.rows:.1%}. {remedy}"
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


def about_time_limit(candidate: Candidate) -> str | None:
    plan, options, seconds = candidate.plan, candidate.options, candidate.cost().fit_seconds
    if seconds <= max(options.time_limit or seconds, 1):
        return None
    advice = "Use fewer rows" if plan.route.landmark_counts else "--route landmarks may be quicker"
    return f"The final fit alone may take {seconds:.0f} seconds or more, and --time-limit cannot stop it. {advice}."


def warnings_before(candidate: Candidate) -> list[str]:
    data, plan, options = candidate.training.data, candidate.plan, candidate.options
    warnings = rare_classes(data, options.folds) if plan.task.learns_classes else []
    if slow := plan.route.slowness(data.rows, plan.loss):
        warnings.append(slow)
    if plan.kernel and not plan.kernel.is_mercer:
        warnings.append(f"The {plan.kernel.name} is not a Mercer kernel, so the solver may stop at a local optimum.")
    if data.encoder.sparse_input and options.scale in ("standard", "minmax"):
        warnings.append(
            f"--scale {options.scale} fills in the zeros of sparse data: {data.rows * data.encoder.width:,} values "
            "in all. --scale maxabs keeps it sparse."
        )
    return warnings
