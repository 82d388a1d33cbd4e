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

from svmcli.core.dataset import Array, Dataset, Matrix, dense, is_sparse, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import stratified_order
from svmcli.core.threads import parallel_map
from svmcli.model.kernels import Gaussian, Kernel
from svmcli.model.tasks import Task
from svmcli.solvers import landmark_ridge, least_squares, near_rows, newton
from svmcli.solvers.base import Cost, Size, Solver
from svmcli.solvers.linear import LinearSVM
from svmcli.solvers.problem import Examples, Fit, Problem, Setting

DEFAULT_COUNT = 1000
POOL_ROWS = 24_000  # among which least squares chooses its landmarks
PART_ROWS = 16384
FEW_BYTES = 100e6
STARTING_VALUES = 400_000  # rows x landmarks that LIBLINEAR solves before Newton steps take over
# Landmarks that nearly coincide would otherwise make their kernel matrix singular.
JITTER = 1e-8


class Nystroem(Solver):
    route = "landmarks"
    default_kernel = Gaussian
    losses = ("squared-hinge", "logistic", least_squares.LOSS)
    refuses = ("penalty",)
    streams, row_copies = True, 1.5
    round_sizes, most_rows_for_folds = (3000, 12_000, 40_000), 50_000
    landmark_counts = (100, 300, 1000, 2000)

    def fit(self, setting: Setting, rows: Array | None = None) -> Fit:
        return _fit(self.examples.take(rows), setting, self.problem)

    @classmethod
    def library(cls, task: Task, loss: str) -> str:
        return "numpy" if loss == least_squares.LOSS else "liblinear"

    @classmethod
    def takes(cls, kernel: type[Kernel]) -> bool:
        return not kernel.is_linear

    @classmethod
    def cost(cls, size: Size, options: TrainOptions, loss: str, multiclass: str) -> Cost:
        if loss == least_squares.LOSS:
            return landmark_ridge.cost(size, min(options.landmarks or DEFAULT_COUNT, size.m))
        m, count, width = size.m, min(options.landmarks or DEFAULT_COUNT, size.m), 1 + size.n / 300
        fit = (5e-8 * m * count * width + 2e-9 * count**3) * math.sqrt(size.outputs)
        search = 1.5e-4 * min(m, cls.most_rows_for_folds) * width * size.outputs
        return Cost(fit, search, 150e6 + 50 * count**2 * size.outputs)


def _fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    kernel, sample = setting.kernel, examples.sample
    strata = sample.y if problem.task.learns_classes else np.zeros(len(sample), np.intp)
    order = stratified_order(strata, problem.seed, head_start=True)
    if problem.loss == least_squares.LOSS:
        return landmark_ridge.fit(examples, setting, problem, _distinct(sample.X, order[:POOL_ROWS]))
    landmarks = place_landmarks(sample.X, order, kernel, setting.landmarks or DEFAULT_COUNT)
    count = landmarks.shape[0]
    penalty, whitening = _whitening(kernel.matrix(landmarks, landmarks))

    one_class = not problem.task.is_supervised
    size = problem.memory // (64 * count) if one_class else max(STARTING_VALUES // count, 4 * int(strata.max()))
    start = sample.take(order[: max(size, 100)])
    whitened = Dataset(kernel.matrix(start.X, landmarks) @ whitening, start.y)
    first = LinearSVM(
        Examples.of(whitened), problem if one_class else replace(problem, tolerance=0.05, rough=True)
    ).fit(setting)
    weights = np.vstack([whitening @ first.function.weights, first.function.bias])
    if one_class:
        # The weights come from a sample, so the threshold is set afresh: a share nu of many more rows falls below it.
        function = problem.decision_function(weights[:-1], np.zeros(1), kernel, landmarks)
        threshold = np.quantile(function.scores(sample.X), problem.nu or 0, method="lower")
        return Fit(replace(function, bias=np.array([-threshold])), first.converged)

    model = newton.Landmarks(kernel, landmarks, problem)
    keep = _worth_keeping(model, examples.count)
    # A multiple of four parts shares out evenly among the usual numbers of threads or workers.
    rows = max(math.ceil(examples.count / (4 * math.ceil(examples.count / (4 * PART_ROWS)))), 2048)
    parts = examples.place(partial(newton.Part, keep=keep), rows)
    objective = None
    if not keep and near_rows.worthwhile(model, weights, sample.take(order[-2000:])):
        weights, objective, converged = near_rows.minimise(model, parts, setting.C, penalty, weights, examples.count)
    elif examples.count > 100 * count:
        subset = examples.take(order[: examples.count // 10])
        weights = _head_start(model, subset, examples.count, setting.C, penalty, weights)
    if objective is None:
        weights, objective, converged = newton.minimise(model, parts, setting.C, penalty, weights, examples.count)
    return Fit(
        problem.decision_function(weights[:-1], weights[-1], kernel, landmarks),
        converged,
        objective,
        solved_by="LIBLINEAR on a sample, then Newton steps",
    )


def _head_start(model: newton.Landmarks, subset: Examples, rows: int, C: float, penalty: Array, start: Array) -> Array:
    """Most steps are spent finding the rows near the margin, which a sample of all the `rows` does as well."""
    keep = _worth_keeping(model, subset.count)
    parts = subset.place(partial(newton.Part, keep=keep), PART_ROWS // 4)
    return newton.minimise(model.rough(), parts, C * rows / subset.count, penalty, start, subset.count)[0]


def _worth_keeping(model: newton.Landmarks, rows: int) -> bool:
    """Whether to hold the similarities between passes: if they are few, or fit and are costly to make."""
    count, width = model.points.shape
    costly = width > 100 or model.kernel.stock_type is None
    return bool(8 * rows * count < min(model.problem.memory // 2, math.inf if costly else FEW_BYTES))


def place_landmarks(X: Matrix, order: Array, kernel: Kernel, count: int) -> Matrix:
    """Distinct rows at random. Under a Euclidean distance, k-means steps then spread them over the data."""
    distinct = _distinct(X, order[: 12 * count])
    landmarks = X[distinct[:count]]
    if not kernel.is_euclidean or len(distinct) < 2 * count or (is_sparse(X) and X.shape[1] > 1000):
        return landmarks
    landmarks, points = dense(landmarks), dense(X[distinct])
    for _ in range(3):
        nearest = _nearest(points, landmarks, kernel)
        by_landmark = np.argsort(nearest, kind="stable")
        used, starts, members = np.unique(nearest[by_landmark], return_index=True, return_counts=True)
        landmarks[used] = np.add.reduceat(points[by_landmark], starts) / members[:, None]
    return landmarks


def _distinct(X: Matrix, rows: Array) -> Array:
    fingerprints = X[rows] @ np.random.default_rng(0).random(X.shape[1])
    return np.asarray(rows[np.sort(np.unique(fingerprints, return_index=True)[1])])


def _nearest(points: Array, landmarks: Array, kernel: Kernel) -> Array:
    measure = kernel.measure(landmarks)

    def nearest(rows: slice) -> Array:
        return np.asarray(measure.pairs(measure.embed(points[rows]), slice(None)).argmin(axis=1))

    return np.concatenate(parallel_map(nearest, spans(len(points), 256)))


def _whitening(similarities: Array) -> tuple[Array, Array]:
    """The penalty matrix P of `w . P w / 2`, and W such that `W.T @ P @ W` is the identity."""
    if not np.abs(similarities).max() < 1e100:
        raise SvmcliError(
            "The kernel's values overflow on this data.",
            hint="Scale the features (--scale standard), or lower --gamma or --degree.",
        )
    floor = JITTER * (float(np.abs(similarities.diagonal()).mean()) or 1.0)
    penalty = similarities + floor * np.eye(len(similarities))
    try:
        return penalty, np.linalg.inv(np.linalg.cholesky(penalty)).T
    except np.linalg.LinAlgError:  # the sigmoid is not a Mercer kernel: its negative directions are flipped
        values, vectors = np.linalg.eigh(similarities)
        values = np.abs(values) + floor
        return (vectors * values) @ vectors.T, vectors / np.sqrt(values)
