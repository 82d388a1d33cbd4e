"""Solving a large two-class problem exactly, by showing LIBSVM a few thousand rows at a time.

Each row has a weight alpha from 0 to C. Rows well outside the margin have 0 and rows well inside it have C,
so only those near it need the solver. Solve them with the others held still, bring every row's score up to
date with BLAS, and repeat until no row is on the wrong side for its alpha. That is LIBSVM's own test of
optimality, so the answer is the exact one.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np

from svmcli.core.dataset import Array
from svmcli.solvers.dual import ROUGH_TOLERANCE, solve_nodes, solve_rows, suits_stock_kernel, tolerance_of
from svmcli.solvers.gram import Similarities
from svmcli.solvers.native.libsvm import Solution
from svmcli.solvers.native.nodes import Gram
from svmcli.solvers.problem import Problem, Setting

FIRST_SET = 600
# Past this, LIBSVM's reads of a Gram matrix miss the processor's caches, and each takes several times as long.
USUAL_SET = 2000
# Rows this close to the margin come along, since LIBSVM has no warm start and a further round costs a whole fit.
SLACK = 0.25
# The rows held at C must balance to within this share of one row. Equal class weights balance exactly.
IMBALANCE = 1e-3


def solve_exactly(rows: Similarities, targets: Array, setting: Setting, problem: Problem) -> Solution:
    """`targets` are -1 and +1, or values."""
    classifying = problem.task.learns_classes
    # Narrow rows this few are solved whole sooner than by two or three rounds.
    is_small = len(targets) <= 2 * USUAL_SET and suits_stock_kernel(rows, problem)
    # nu is a share of all the rows, so a subset would pose another problem.
    by_parts = classifying and not problem.nu and len(targets) > 2 * FIRST_SET and not is_small
    solution = _Dual(rows, targets, setting, problem).solve() if by_parts else None
    return solution or solve_rows(rows, (targets > 0).astype(np.intp) if classifying else targets, setting, problem)


class _Dual:
    """Every row's alpha, and its score without the bias."""

    def __init__(self, similarities: Similarities, signs: Array, setting: Setting, problem: Problem) -> None:
        self.similarities, self.signs, self.setting, self.problem = similarities, signs, setting, problem
        self.y = (signs > 0).astype(np.intp)
        self.costs = setting.C * np.array(problem.class_weights)
        self.bounds = self.costs[self.y]
        self.alphas, self.scores = np.zeros(len(signs)), np.zeros(len(signs))
        self.generator = np.random.default_rng(problem.seed)

    def solve(self) -> Solution | None:
        """None, if so many rows matter at once that it is better to solve them all together."""
        m, tolerance = len(self.y), tolerance_of(self.problem)
        order = self.generator.permutation(m)
        chosen = np.zeros(m, bool)
        chosen[order[:FIRST_SET]] = True
        for side in (0, 1):
            chosen[order[self.y[order] == side][: FIRST_SET // 10]] = True
        far_to_go = True
        for round_ in count():
            # A round that cannot be the last needs few digits.
            problem = replace(self.problem, rough=True) if far_to_go else self.problem
            solved = self._solve_set(np.flatnonzero(chosen), problem)
            bias = self._bias()
            margins = self.signs * (self.scores + bias)
            # How safely each row keeps its alpha. Below zero, the alpha is wrong.
            safety = np.where(self.alphas > 0, 1 - margins, margins - 1)
            wrong = int(np.count_nonzero(safety[~chosen] < -tolerance))
            if not solved.converged or (not wrong and problem == self.problem):
                break
            # A rough round leaves many rows slightly wrong, and only a precise one mends those.
            far_to_go = wrong > 0.7 * USUAL_SET and bool((safety[~chosen] < -ROUGH_TOLERANCE).sum() > 0.1 * USUAL_SET)
            if not round_ and self._quicker_whole(int(chosen.sum()), solved.effort):
                return None
            # Sets grow when the rounds drag on, so the loop ends.
            chosen = self._choose(safety, USUAL_SET * 1.25 ** max(round_ - 8 - 2 * m // USUAL_SET, 0))
            size = int(chosen.sum())
            if size > 0.7 * m or Gram.bytes_for(size) > problem.memory * 7 // 8:
                return None
        support = np.flatnonzero(self.alphas)
        weights = (self.signs * self.alphas)[support]
        objective = float(self.alphas.sum() - weights @ self.scores[support] / 2)
        return Solution(support, weights[:, None], np.array([bias]), objective, solved.converged, solved.effort)

    def _quicker_whole(self, size: int, effort: float) -> bool:
        """Judged on the first set. Each round starts cold, which is costly if steps are many or few rows settle."""
        m = len(self.y)
        crowded = m < 4 * USUAL_SET and self._free().sum() > 0.6 * size
        return bool(crowded or (m < 8 * USUAL_SET and effort > 4))

    def _free(self) -> Array:
        free: Array = (self.alphas > 0) & (self.alphas < self.bounds)
        return free

    def _bias(self) -> float:
        """As LIBSVM has it: from the rows on the margin, or else the middle of what the others allow."""
        wanted, free = self.signs - self.scores, self._free()
        if free.any():
            return float(wanted[free].mean())
        is_floor = (self.alphas == 0) == (self.signs > 0)
        return float(wanted[is_floor].max() + wanted[~is_floor].min()) / 2

    def _choose(self, safety: Array, usual: float) -> Array:
        """The rows on the margin, those whose alpha is wrong, and then the nearest to the margin."""
        chosen = self._free()
        room = int(max(usual - chosen.sum(), 1.5 * chosen.sum()))
        # The very worst rows are mostly noise, and a set of them alone would turn the model upside down.
        wrong = self.generator.permutation(np.flatnonzero(~chosen & (safety < 0)))
        # But those that are barely wrong come last: thousands of them may lie on the margin.
        wrong = wrong[np.argsort(np.maximum(safety[wrong], -ROUGH_TOLERANCE), kind="stable")[: int(0.7 * room)]]
        chosen[wrong] = True
        near = np.flatnonzero(~chosen & (np.abs(safety) < SLACK))
        chosen[near[np.argsort(np.abs(safety[near]), kind="stable")[: room - len(wrong)]]] = True
        for side in (0, 1):  # alphas change in pairs, so each class brings its least safe rows
            rows = np.flatnonzero(self.y == side)
            chosen[rows[np.argsort(safety[rows], kind="stable")[:20]]] = True
        held = [np.flatnonzero(~chosen & (self.alphas > 0) & (self.y == side)) for side in (0, 1)]
        for rows, most in zip(held, self._balanced(len(held[0]), len(held[1])), strict=True):
            chosen[rows[np.argsort(-safety[rows], kind="stable")[most:]]] = True
        return chosen

    def _balanced(self, negatives: int, positives: int) -> tuple[int, int]:
        """The most rows of each class that can be held, where the two stand-ins carry one row's alpha each."""
        others = np.arange(positives) * self.costs[1] / self.costs[0]
        fits = np.flatnonzero((np.abs(others - others.round()) < IMBALANCE) & (others.round() < negatives))
        return (round(others[fits[-1]]) + 1, int(fits[-1]) + 1) if len(fits) else (0, 0)

    def _solve_set(self, rows: Array, problem: Problem) -> Solution:
        rows = rows[np.argsort(self.y[rows], kind="stable")]
        size, before = len(rows), (self.signs * self.alphas)[rows]
        holding = bool(np.count_nonzero(before) < np.count_nonzero(self.alphas))
        gram, y = self.similarities.gram(rows, spare_rows=2 * holding), self.y[rows]
        if holding:
            self._add_stand_ins(gram, self.scores[rows] - gram.times(before))
            y = np.append(y, (0, 1))
        cache = problem.memory - Gram.bytes_for(size)
        solution = solve_nodes(gram.nodes, y, None, self.setting.C, problem, cache)
        after = np.zeros(len(y))
        after[solution.support] = solution.weights[:, 0]
        self.alphas[rows] = np.abs(after[:size])
        change = np.zeros(len(self.y))
        change[rows] = after[:size] - before
        self.scores += self.similarities.times(change, min(tolerance_of(self.problem), 1e-2) / 4)
        return solution

    def _add_stand_ins(self, gram: Gram, pull: Array) -> None:
        """LIBSVM cannot hold an alpha still, so two made-up rows, one of each class, exert the held rows' `pull`.

        Their hugely negative similarity to themselves sends both to C in the solver's first step, and keeps them
        there. LIBSVM rounds similarities to float32, so the second row carries what the first one loses.
        """
        first = (pull / -self.costs[0]).astype(np.float32).astype(np.float64)
        second = (pull + self.costs[0] * first) / self.costs[1]
        gram.write_last_rows(np.vstack([first, second]), diagonal=-1e30)
