"""Which features matter: a linear model's weights, or what is lost when a column is shuffled."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from svmcli.core.dataset import Array, Matrix, is_sparse, stack
from svmcli.model import metrics
from svmcli.model.inspect import top_weights, weights_legend
from svmcli.report.evidence import Evidence, Scored, rows_within, score

MOST_BARS, MOST_PANELS = 15, 24
MOST_COLUMNS_SHUFFLED = 64
MOST_ROWS, FEWEST_ROWS, MOST_REPEATS = 2000, 100, 5
SECONDS = 3

Group = tuple[str, slice]


@dataclass(frozen=True)
class Importance:
    """Each panel has a title, and bars of a name and a value."""

    title: str
    panels: list[tuple[str, list[tuple[str, float]]]]
    caption: str


def importance(evidence: Evidence) -> Importance | None:
    function = evidence.model.function
    if function.centres is None and function.hidden is None and function.decision != "one-vs-one":
        return _weights(evidence)
    return _permutation(evidence)


def _weights(evidence: Evidence) -> Importance:
    model, positive = evidence.model, evidence.positive
    many = model.function.decision == "one-vs-all"
    outputs = top_weights(model, 6 if many else MOST_BARS) or []
    if many:
        sides = [(f"Towards {evidence.called(label)}", of["for"]) for label, of in enumerate(outputs[:MOST_PANELS])]
    else:
        ends = (
            ["a higher value", "a lower value"] if positive is None else map(evidence.called, [positive, 1 - positive])
        )
        sides = [(f"Towards {end}", outputs[0][side]) for end, side in zip(ends, ("for", "against"), strict=True)]
    caption = "A weight is how far the score moves when a feature rises by one unit"
    if model.scaler.method == "none":
        caption += ". The features were not scaled, so weights compare only where the features share a unit."
    else:
        caption += " after scaling. Features that move together share their weight."
    if len(outputs) > MOST_PANELS:
        caption += f" Shown: the first {MOST_PANELS} classes; svmcli inspect lists all {len(outputs):,}."
    panels = [(title, [(evidence.feature(w["feature"]), w["weight"]) for w in weights]) for title, weights in sides]
    return Importance(
        "Largest weights", [panel for panel in panels if panel[1]], f"{caption} {weights_legend(outputs)}"
    )


def _permutation(evidence: Evidence) -> Importance | None:
    model, groups = evidence.model, _groups(evidence)
    if len(evidence.sample) < 2 or len(groups) < 2:
        return None
    budget = rows_within(SECONDS, model, evidence.X)
    shortlist = _shortlist(evidence, groups, min(max(budget // FEWEST_ROWS, MOST_BARS), MOST_COLUMNS_SHUFFLED))
    before = evidence.sample.head(min(max(budget // len(shortlist), FEWEST_ROWS), MOST_ROWS))
    repeats = min(max(budget // (len(shortlist) * len(before)), 1), MOST_REPEATS)
    X, generator = evidence.X[: len(before)], np.random.default_rng(0)
    donors = stack([X[generator.permutation(len(before))] for _ in range(repeats)])
    X, bars = stack([X] * repeats), []
    measure, standing = _merit(evidence, before, before)
    for name, features in shortlist:
        after = score(model, model.scaler.apply(_swapped(X, donors, features)))
        runs = zip(np.split(after.predicted, repeats), np.split(after.class_scores, repeats), strict=True)
        merits = [_merit(evidence, before, Scored(None, *run))[1] for run in runs]
        bars.append((evidence.feature(name), round(standing - float(np.mean(merits)), 9)))
    caption = (
        f"Each bar is the fall in {measure} when that feature is shuffled among the rows, so that it tells "
        "the model nothing. Features that repeat each other can both look small."
    )
    if len(shortlist) < len(groups):
        caption += f" Of {len(groups):,}, the {len(shortlist)} that follow the model's scores most closely were tried."
    if idle := sum(not value for _, value in bars):
        caption += f" Shuffling made no difference for {idle} of the {len(bars)} tried."
    bars = sorted((bar for bar in bars if bar[1]), key=lambda bar: -bar[1])[:MOST_BARS]
    return Importance("Permutation importance", [("", bars)], caption + evidence.sample_note(len(before)))


def _merit(evidence: Evidence, before: Scored, after: Scored) -> tuple[str, float]:
    y, positive = before.y, evidence.positive
    if y is None:
        return "agreement with the model's own answers", float(np.mean(after.predicted == before.predicted))
    predictions = metrics.Predictions(y, after.predicted, len(evidence.names), positive, after.class_scores)
    if not evidence.names:
        return "R²", metrics.METRICS["r2"].score(predictions) or 0.0
    # AUC moves with every score, where the accuracy of a rare class may not move at all.
    if positive is not None and (area := metrics.METRICS["auc"].score(predictions)) is not None:
        return "AUC", area
    return "accuracy", float(np.mean(after.predicted == y))


def _groups(evidence: Evidence) -> list[Group]:
    """Source columns. A lone column is split: text into its terms, and aligned sequences into runs of positions."""
    encoder = evidence.model.encoder
    if encoder.sequence:
        if not evidence.model.summary.positional:
            return []
        name, ends = encoder.used[0].name, np.unique(np.linspace(0, encoder.n, 21).astype(int)).tolist()
        return [
            (f"{name}, position{f's {start + 1} to' * (stop > start + 1)} {stop}", slice(start, stop))
            for start, stop in pairwise(ends)
        ]
    if len(groups := encoder.groups()) > 1:
        return groups
    return [(name, slice(number, number + 1)) for number, name in enumerate(encoder.feature_names())]


def _shortlist(evidence: Evidence, groups: list[Group], count: int) -> list[Group]:
    """The groups with a feature that correlates best with some class's score."""
    if len(groups) <= count or evidence.model.encoder.sequence:
        return groups
    X, scores = evidence.X, evidence.sample.class_scores[:, :32]
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-300)
    variance = (X * X).mean(axis=0) - X.mean(axis=0) ** 2 if is_sparse(X) else X.var(axis=0)
    closeness = np.abs(X.T @ scores).max(axis=1) / np.sqrt(np.where(variance > 0, variance, np.inf))
    best = np.maximum.reduceat(closeness, [features.start for _, features in groups])
    return [groups[number] for number in np.argsort(-best, kind="stable")[:count]]


def _swapped(X: Matrix, donors: Matrix, features: slice) -> Matrix:
    """X, with some features taken from other rows."""
    if not is_sparse(X):
        swapped: Array = X.copy()
        swapped[:, features] = donors[:, features]
        return swapped
    kept, given = X.copy(), donors.copy()
    kept.data[(features.start <= X.indices) & (X.indices < features.stop)] = 0
    given.data[(donors.indices < features.start) | (features.stop <= donors.indices)] = 0
    return (kept + given).sorted_indices()
