"""Newton steps for the landmark route: minimise `C * sum(loss) + w . P w / 2`, with a free bias.

The gradient is exact. The Hessian only steers, so it comes from a sample of the rows.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, spans
from svmcli.core.listener import report_step
from svmcli.core.threads import parallel_map
from svmcli.core.workers import Parts
from svmcli.solvers.passes import FRACTIONS, Landmarks, Question, Rounding, Sums, make_pass, points_and_steps
from svmcli.solvers.problem import Output, Problem

# The search stops when a full step promises less than this share of the objective.
TOLERANCE, ROUGH_TOLERANCE = 3e-5, 3e-3
# If more than this share of the rows inside the margin have just changed, the promise must be far smaller.
# Where they are so few that none is sampled, one row's many copies can stall the steps, and the second share holds.
STEADY, STEADY_OF_FEW, LEAST_TRUST = 0.01, 0.001, 1e-3
MOST_PASSES = 200
SCORE_ERROR = 3e-3  # a pass runs in float32 if that moves a score by no more than about this
HESSIAN_ROWS_PER_LANDMARK = 12


class Solution(NamedTuple):
    weights: Array
    objective: float
    converged: bool


def minimise(model: Landmarks, parts: Parts, C: float, penalty: Array, start: Array, rows: int) -> Solution:
    problem, rounding = model.problem, Rounding(model)
    outputs = zip(problem.outputs(), start.T, strict=True)
    descents = [_Descent(output, weights, C, penalty, problem, rows) for output, weights in outputs]

    def advance(descents: list[_Descent]) -> None:
        questions = [descent.question for descent in descents]
        asked = points_and_steps(questions)
        in_float32 = not any(descent.needs_digits for descent in descents) and rounding.at(asked) <= SCORE_ERROR
        sums = make_pass(model, parts, questions, in_float32)
        # These products are made for all outputs together, since reading a large matrix takes most of their time.
        pulls = np.pad(asked[:-1].T @ penalty, [(0, 0), (0, 1)]).reshape(2, len(descents), -1)
        parallel_map(lambda i: descents[i].advance(sums, i, pulls[:, i], in_float32), range(len(descents)))

    at_once = max(problem.memory // (16 * penalty.nbytes), 1)
    for batch in spans(len(descents), at_once):
        for number in range(1, MOST_PASSES + 1):
            if not (unfinished := [descent for descent in descents[batch] if not descent.finished]):
                break
            report_step(f"{len(penalty):,} landmarks, pass {number}")
            advance(unfinished)
    return Solution(
        np.column_stack([descent.weights for descent in descents]),
        sum(descent.value for descent in descents),
        all(descent.finished and not descent.stuck for descent in descents),
    )


def tolerance_of(problem: Problem) -> float:
    return problem.tolerance or (ROUGH_TOLERANCE if problem.rough else TOLERANCE)


class _Descent:
    """One output's way down, a pass at a time."""

    def __init__(self, output: Output, start: Array, C: float, penalty: Array, problem: Problem, rows: int) -> None:
        self.C, self.penalty, self.tolerance, self.rough = C, penalty, tolerance_of(problem), problem.rough
        self.curved_rows, self.quota = rows, HESSIAN_ROWS_PER_LANDMARK * len(start) + 2000
        self.question = Question(output, start, np.zeros_like(start), min(self.quota / rows, 1))
        self.weights, self.value = start, np.inf  # the best so far
        self.promise, self.was_sampled = np.inf, True  # of the last step, and of its Hessian
        self.finished = self.stuck = self.needs_digits = self.was_float32 = False

    def advance(self, sums: Sums, number: int, pulls: Array, in_float32: bool) -> None:
        """`pulls` are P times the question's weights and its step."""
        asked = self.question
        points = self.weights + np.outer(FRACTIONS, asked.step)
        penalties = ((pulls[0] - np.outer(1 - FRACTIONS, pulls[1])) * points).sum(axis=1) / 2
        values = self.C * sums.losses[number] + penalties
        best, step = int(values.argmin()), np.zeros_like(asked.step)
        if asked.step.any() and not values[best] < self.value:
            # No part of the step helps: it is lost in rounding, or the Hessian's sample missed the rows that matter.
            self.finished = self.promise <= self.tolerance * self.value or not (self.was_sampled or self.was_float32)
            self.needs_digits |= not self.was_sampled
            self.stuck = self.finished and self.promise > max(self.tolerance, ROUGH_TOLERANCE) * self.value
            self.question = replace(asked, weights=self.weights, step=step, share=1.0)
            return
        if asked.step.any() and self.value - values[0] < 0.5 * (self.value - values[best]):
            # The step overshot. Go back along it, and trust a sampled Hessian less from here on.
            self.quota *= 2
            self.weights, self.value = points[best], float(values[best])
        else:
            self.weights, self.value, self.was_float32 = asked.weights, float(values[0]), in_float32
            gradient = self.C * sums.gradients[number] + pulls[0]
            step = self._step(sums, number, gradient)
            self.promise, self.was_sampled = float(-gradient @ step / 2), 0 < asked.share < 1
            # A step's promise holds only while the same rows stay inside the margin.
            moved, self.curved_rows = abs(sums.curved_rows[number] - self.curved_rows), sums.curved_rows[number]
            steady = STEADY if self.was_sampled else STEADY_OF_FEW
            trust = 1 if self.rough or moved <= steady * self.curved_rows else LEAST_TRUST
            self.finished = self.promise <= trust * self.tolerance * self.value
        share = min(self.quota / (sums.curved_rows[number] + 1), 1)
        self.question = replace(asked, weights=self.weights + step, step=step, share=share)

    def _step(self, sums: Sums, number: int, gradient: Array) -> Array:
        hessian = self.C / self.question.share * sums.hessians[number]
        hessian[:-1, :-1] += self.penalty
        if not hessian[-1, -1]:  # no sampled row holds the bias, so it must not run away
            hessian[-1, -1] = self.C * (1 + 2 * sums.curved_rows[number])
        hessian[np.diag_indices_from(hessian)] += 1e-14 * hessian.diagonal().max() + 1e-30
        return np.asarray(-np.linalg.solve(hessian, gradient))
