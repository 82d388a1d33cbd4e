"""Add features, then go linear: similarities to landmarks are the features (the Nystroem method).

Whitening them by the landmarks' own kernel matrix makes the linear model's penalty the kernel SVM's,
so C and sigma mean what they mean on the exact route. LIBLINEAR's rows cost 16 bytes a value, so it solves
a sample, and Newton steps finish the same objective over all the rows.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.examples import Examples
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import stratified_order
from svmcli.model.kernels import Gaussian, Kernel
from svmcli.model.predictor import Fit
from svmcli.model.tasks import Task
from svmcli.model.terms import KernelTerm
from svmcli.solvers import near_rows, newton
from svmcli.solvers.base import Cost, Size, Solver
from svmcli.solvers.landmarks import DEFAULT_COUNT, penalty_of, place_landmarks
from svmcli.solvers.linear import LinearSVM
from svmcli.solvers.losses import Squared
from svmcli.solvers.passes import Landmarks, Part
from svmcli.solvers.problem import Problem, Setting

PART_ROWS = 16384
FEW_BYTES, COSTLY_WIDTH = 100e6, 100
STARTING_VALUES = 400_000  # rows x landmarks that LIBLINEAR solves before Newton steps take over


class Nystroem(Solver):
    route = "landmarks"
    default_kernel = Gaussian
    losses = ("squared-hinge", "logistic", Squared.name)
    refuses = ("penalty",)
    streams, row_copies = True, 1.5
    round_sizes, most_rows_for_folds = (3000, 12_000, 40_000), 50_000
    landmark_counts = (100, 300, 1000, 2000)

    def fit(self, setting: Setting, rows: Array | None = None) -> Fit:
        return _fit(self.examples.take(rows), setting, self.problem)

    @classmethod
    def library(cls, task: Task, loss: str) -> str:
        return "liblinear"

    @classmethod
    def takes(cls, kernel: type[Kernel]) -> bool:
        return not kernel.is_linear

    @classmethod
    def cost(cls, size: Size, options: TrainOptions, loss: str, multiclass: str) -> Cost:
        m, count, width = size.m, min(options.landmarks or DEFAULT_COUNT, size.m), 1 + size.n / 150
        fit = (3.5e-8 * m * count * width + 2e-9 * count**3) * math.sqrt(size.outputs)
        search = 1.5e-4 * min(m, cls.most_rows_for_folds) * (1 + size.n / 300) * size.outputs
        held = min(4 * m * count, options.memory_budget / 2) * (size.n > COSTLY_WIDTH)
        return Cost(fit, search, 150e6 + 50 * count**2 * size.outputs + held)


def _fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    kernel, sample = setting.kernel, examples.sample
    strata = sample.y if problem.task.learns_classes else np.zeros(len(sample), np.intp)
    order = stratified_order(strata, problem.seed, head_start=True)
    landmarks = place_landmarks(sample.X, order, kernel, setting.landmarks or DEFAULT_COUNT)
    count = landmarks.shape[0]
    penalty = penalty_of(kernel, landmarks)
    whitening = np.linalg.inv(np.linalg.cholesky(penalty)).T

    one_class = not problem.task.is_supervised
    size = problem.memory // (64 * count) if one_class else max(STARTING_VALUES // count, 4 * int(strata.max()))
    start = sample.take(order[: max(size, 100)])
    whitened = Dataset(kernel.matrix(start.X, landmarks) @ whitening, start.y)
    # LIBLINEAR has no plain squared loss, and its squared hinge is near enough for a start.
    near = replace(problem, loss="squared-hinge") if problem.loss == Squared.name else problem
    linear = LinearSVM(Examples.of(whitened), problem if one_class else replace(near, tolerance=0.05, rough=True))
    first = linear.fit(setting)
    weights = np.vstack([whitening @ first.function.terms[0].weights, first.function.bias])
    if one_class:
        # The weights come from a sample, so the threshold is set afresh: a share nu of many more rows falls below it.
        function = problem.decision_function(np.zeros(1), KernelTerm(kernel, landmarks, weights[:-1]))
        threshold = np.quantile(function.scores(sample.X), problem.nu or 0, method="lower")
        return Fit(replace(function, bias=np.array([-threshold])), first.converged)

    model, C = Landmarks(kernel, landmarks, problem), setting.C
    parts_well = near_rows.worthwhile(model, weights, sample.take(order[-2000:]))
    if not parts_well and examples.count > 100 * count:
        # Most steps are spent finding the rows near the margin, which a tenth of the rows does as well.
        subset = examples.take(order[: examples.count // 10])
        weights = _solve(model.rough(), subset, C * examples.count / subset.count, penalty, weights).weights
    weights, objective, converged = _solve(model, examples, C, penalty, weights, parts_well)
    return Fit(model.function(weights), converged, objective, solved_by="LIBLINEAR on a sample, then Newton steps")


def _solve(
    model: Landmarks,
    examples: Examples,
    C: float,
    penalty: Array,
    start: Array,
    parts_well: bool = False,
) -> newton.Solution:
    count, width = model.points.shape
    # Similarities are held between passes if they are few, or fit and are costly to make.
    costly = width > COSTLY_WIDTH or model.kernel.stock_type is None
    room = min(model.problem.memory // 2, math.inf if costly else FEW_BYTES) / examples.count
    # A multiple of four parts shares out evenly among the usual numbers of threads or workers.
    rows = max(math.ceil(examples.count / (4 * math.ceil(examples.count / (4 * PART_ROWS)))), 2048)
    parts = examples.place(partial(Part, room=room), rows)
    if parts_well and room < (4 if costly else 8) * count:
        return near_rows.minimise(model, parts, C, penalty, start, examples.count)
    return newton.minimise(model, parts, C, penalty, start, examples.count)
