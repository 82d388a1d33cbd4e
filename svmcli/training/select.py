"""Tune each candidate, score them on the same rows, and take the best. The rule's model wins a tie."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.examples import Examples
from svmcli.core.listener import Listener
from svmcli.training.candidates import Candidate
from svmcli.training.screening import hopeless
from svmcli.validation.bootstrap import Estimate, estimate, is_better, standard_error
from svmcli.validation.cross_validation import CrossValidation, Tuned

CLEARLY_WORSE = 2  # standard errors


@dataclass(frozen=True)
class Selection:
    candidates: Sequence[Candidate]
    tuned: dict[Candidate, Tuned]  # those that were not skipped
    estimates: dict[Candidate, Estimate]  # those that were scored
    winner: Candidate
    rows: Examples  # as the winner is to be fitted to them
    cut_short: bool  # --time-limit ended a search, or left no time for one
    alternative: Estimate | None = None  # under a less cautious reading of the data

    @property
    def chosen(self) -> Tuned:
        return self.tuned[self.winner]

    @property
    def estimate(self) -> Estimate | None:
        return self.estimates.get(self.winner)

    def as_json(self) -> list[dict[str, Any]]:
        """A search's score goes to the scaling that it chose."""
        entries = []
        for candidate in self.candidates:
            best, estimate = (
                self.tuned[candidate].best if candidate in self.tuned else None,
                self.estimates.get(candidate),
            )
            own = best.predictors[0].settings["scaling"] if best and best.predictors else candidate.scalings[0]
            for entry in candidate.describe():
                score = estimate.score if estimate and entry["scaling"] == own else None
                entries.append(
                    entry | {"cv_score": score, "chosen": candidate is self.winner and entry["scaling"] == own}
                )
        return entries


def select(candidates: Sequence[Candidate], listener: Listener, deadline: float | None) -> Selection:
    skipped, tuned, common = hopeless(candidates), dict[Candidate, Tuned](), None
    # The quickest goes first, in case time runs out.
    for candidate in sorted(candidates, key=lambda candidate: candidate.cost().search_seconds):
        if candidate in skipped or (tuned and deadline and time.time() > deadline):
            continue
        tuned[candidate] = scored_on(common, candidate.tune(listener, deadline))
        common = common or tuned[candidate].cv
    estimates = {
        candidate: estimate(candidate.training.validation, each.best, each.tried, competes=len(candidates) > 1)
        for candidate, each in tuned.items()
        if each.best
    }
    scored = [candidate for candidate in candidates if candidate in estimates] or [c for c in candidates if c in tuned]
    winner, metric = scored[0], candidates[0].training.validation.scoring.metric
    for candidate in scored[1:] if estimates else ():
        # Where a score counts rows, a lead of less than half a row is a tie.
        tie = metric.as_percent * 0.5 / len(common.round.rows) if common else 0
        if metric.is_worse(estimates[winner].score + tie, estimates[candidate].score):
            winner = candidate
    cut_short = len(tuned) + len(skipped) < len(candidates) or any(each.cut_short for each in tuned.values())
    return Selection(candidates, tuned, estimates, winner, winner.training.rows, cut_short)


def with_alternative(cautious: Selection, listener: Listener, deadline: float | None) -> Selection:
    """Where the data can be read in two ways, search under the other too: the winner was tuned to gain nothing by it.

    If the doubt is only whether new rows will repeat these, a model that remembers them may serve both readings.
    """
    training, best = cautious.winner.training, cautious.chosen.best
    validation, folds = training.validation, training.validation.folds
    if not (folds.alternative and best) or (deadline and time.time() > deadline):
        return cautious
    other = training.under(folds.alternative)
    loose = select([replace(candidate, training=other) for candidate in cautious.candidates], listener, deadline)
    cautious = replace(cautious, alternative=loose.estimate)
    if folds.reason or not (cv := replace(validation, hides_groups=True).whole):
        return cautious
    result = cv.cross_validate(loose.chosen.estimator)
    # The best of a search is partly its luckiest, so its lead must also show in the honest score.
    is_close = abs(cautious.estimates[cautious.winner].score - result.score) < standard_error(validation, result)
    if not np.array_equal(result.rows, best.rows):
        return cautious
    if not is_close and is_better(validation, best, result, CLEARLY_WORSE):
        return cautious
    winner = cautious.candidates[list(loose.candidates).index(loose.winner)]
    tuned = cautious.tuned | {winner: replace(loose.chosen, cv=cv, best=result, tried=[result])}
    estimates = cautious.estimates | {winner: estimate(validation, result, [result], competes=True)}
    return replace(cautious, tuned=tuned, estimates=estimates, winner=winner, rows=loose.rows)


def scored_on(common: CrossValidation | None, tuned: Tuned) -> Tuned:
    """A search may end on a sample of the rows, and only scores on the same rows can be compared."""
    if not common or (tuned.cv and tuned.cv.round.size == common.round.size and _same_rows(common, tuned)):
        return tuned
    best = common.cross_validate(tuned.estimator)
    common.forget()
    return replace(tuned, cv=common, best=best, tried=[best])


def _same_rows(common: CrossValidation, tuned: Tuned) -> bool:
    held = common.round.rows[np.concatenate([split.test for split in common.round.splits])]
    return tuned.best is not None and np.array_equal(tuned.best.rows, held)
