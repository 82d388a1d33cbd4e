"""What a finished training must warn of."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from svmcli.core.dataset import Array
from svmcli.model.describe import CUT_SHORT
from svmcli.model.metrics import METRICS
from svmcli.model.model import Summary
from svmcli.model.predictor import Predictor
from svmcli.model.terms import KernelTerm
from svmcli.training.candidates import Candidate
from svmcli.training.select import Selection
from svmcli.validation.bootstrap import Estimate
from svmcli.validation.scoring import RARE_SHARE
from svmcli.validation.splits import Folds

ROWS_CHECKED = 1000
MOST_ROUNDING = 1e-3  # of a similarity


def after_training(selection: Selection, summary: Summary, predictor: Predictor, counts: Array | None) -> Iterator[str]:
    """`counts` is the confusion matrix."""
    yield from _about_the_score(selection.estimate, summary, counts)
    yield from _about_the_folds(selection.winner.training.validation.folds, summary)
    yield from _about_the_search(selection, summary)
    yield from _about_the_fit(selection.winner, summary, predictor)


def _about_the_score(estimate: Estimate | None, summary: Summary, counts: Array | None) -> Iterator[str]:
    cure = "`advise --diagnose` can say why."
    if counts is not None and summary.classes:
        if np.count_nonzero(counts.any(axis=1)) == 1:
            yield "Only one class has rows to hold out, so the score says nothing of how well classes are parted."
            return
        if np.count_nonzero(counts.any(axis=0)) == 1:
            is_rare = counts.sum(axis=1).max() > (1 - RARE_SHARE) * counts.sum()
            has_signal = not estimate or estimate.has_signal
            if (is_rare or has_signal) and not (summary.class_weights or summary.costs):
                cure = "If the other classes matter, use --class-weight balanced, or --cost."
            said = summary.classes[int(counts.sum(axis=0).argmax())]
            yield f"The model only ever says {said!r}, which is no better than the baseline. {cure}"
            return
    if estimate and summary.metric and (baseline := summary.baseline) is not None:
        metric = METRICS[summary.metric]
        # A series may follow its features closely, and still do no better than its last known value.
        hoped = estimate.score if estimate.has_signal else estimate.high if metric.is_error else estimate.low
        if not (estimate.has_signal and summary.classes) and not metric.is_worse(baseline, hoped):
            differs = metric.spell(baseline) != metric.spell(estimate.score)
            but = ", but for chance" if differs and metric.is_worse(baseline, estimate.score) else ""
            scores = f"{metric.name} {metric.spell(estimate.score)} against {metric.spell(baseline)}"
            yield f"The model is no better than the baseline {summary.cv_meaning}{but}: {scores}. {cure}"


def _about_the_folds(folds: Folds, summary: Summary) -> Iterator[str]:
    if folds.alternative and summary.metric and summary.cv_score is not None and summary.alternative_score is not None:
        first, second = map(METRICS[summary.metric].spell, (summary.cv_score, summary.alternative_score))
        yield (
            f"The score depends on which rows will come: {summary.metric} is {first} {folds.meaning}, and {second} "
            f"{folds.alternative.meaning}. "
            f"Pass {folds.flag and f'{folds.flag} for the first, or '}{folds.alternative.flag} for the second."
        )


def _about_the_search(selection: Selection, summary: Summary) -> Iterator[str]:
    if selection.cut_short:
        yield CUT_SHORT
        return
    for name in selection.chosen.edges if summary.scaling != "learned" else ():
        shown, flag, value = ("C", "-C", summary.C) if name == "C" else ("gamma", "--gamma", summary.gamma)
        if name == "gamma" and summary.sigma:
            shown, flag, value = "sigma", "--sigma", summary.sigma
        yield f"The best {shown}, {value:g}, lies at the edge of the search. Try values beyond it with {flag}."


def _about_the_fit(winner: Candidate, summary: Summary, predictor: Predictor) -> Iterator[str]:
    problem, function = winner.problem, predictor.fit.function
    if not summary.converged:
        yield (
            "The solver stopped before it converged, so the model may be poor. "
            f"Scale the features (--scale standard), or {'raise --nu' if summary.C is None else 'lower -C'}."
        )
    if not problem.task.is_supervised and problem.nu:
        X = winner.training.rows.sample.X
        share = float(np.mean(function.answers(predictor.scaler.apply(X[:: X.shape[0] // ROWS_CHECKED + 1])) == 0))
        if share > 2 * problem.nu + 0.03:
            yield (
                f"The model calls {share:.0%} of its own training rows outliers, though nu is {problem.nu:g}. "
                "A Gaussian kernel with a larger --sigma keeps closer to nu."
            )
    if summary.epsilon is not None and summary.epsilon > problem.target_spread / 2:
        yield (
            f"Errors up to epsilon = {problem.epsilon:g} cost nothing, and the target's standard deviation is "
            f"only {problem.target_spread:g}. Try --epsilon {problem.target_spread / 10:.2g}."
        )
    if (term := function.only(KernelTerm)) and term.kernel.float64_error(term.centres) > MOST_ROUNDING:
        yield (
            "Rows lie millions of sigmas apart, so rounding blurs the distances between neighbours and the model "
            "may be wrong. Scale the features (--scale standard), or raise --sigma."
        )
