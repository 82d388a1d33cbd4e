"""A network with one hidden layer, trained by scikit-learn and kept as plain arrays. Its lambda is 1/C."""

from __future__ import annotations

import warnings

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.examples import Examples
from svmcli.core.options import TrainOptions
from svmcli.model.kernels import Kernel
from svmcli.model.predictor import Fit
from svmcli.model.tasks import Task
from svmcli.model.terms import HiddenLayer
from svmcli.solvers.base import Cost, Size, Solver
from svmcli.solvers.problem import Problem, Setting

HIDDEN_UNITS = 100
MOST_EPOCHS = 500
BATCH = 200
# Below this, a full-batch method converges in far fewer steps than a stochastic one.
FULL_BATCH_ROWS = 1000
# ReLU's kinks keep the gradient from vanishing, so full-batch descent ends when a run of steps gains little.
RUN_STEPS, LEAST_GAIN = 25, 0.02


class MLP(Solver):
    route = "neural"
    default_kernel = None
    losses = ("logistic",)
    refuses = ("landmarks", "penalty", "multiclass", "nu", "epsilon")
    extra = ("neural", "sklearn")
    fits_one_class = False
    round_sizes, most_rows_for_folds = (800, 3000, 10_000), 20_000

    def fit(self, setting: Setting, rows: Array | None = None) -> Fit:
        return _fit(self.examples.take(rows), setting, self.problem)

    @classmethod
    def library(cls, task: Task, loss: str) -> str:
        return "scikit-learn"

    @classmethod
    def takes(cls, kernel: type[Kernel]) -> bool:
        return False

    @classmethod
    def cost(cls, size: Size, options: TrainOptions, loss: str, multiclass: str) -> Cost:
        fit = 2e-4 * size.m * (1 + size.n / 100)
        return Cost(fit, 25 * fit * min(cls.most_rows_for_folds / size.m, 1), 100e6)

    @classmethod
    def loss_name(cls, task: Task, loss: str) -> str:
        return loss if task.has_classes else "squared"

    @classmethod
    def unit_of_C(cls, kernel: Kernel, sample: Matrix) -> float:
        return 0.3


def _fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    # The caller reports convergence. The filter is global because fits run in several threads.
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")
    data, regressing = examples.sample, not problem.task.has_classes
    full_batch, tolerance = len(data) <= FULL_BATCH_ROWS, problem.tolerance or 1e-3
    epochs = MOST_EPOCHS // 4 if problem.rough else MOST_EPOCHS
    network = (MLPRegressor if regressing else MLPClassifier)(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        # scikit-learn adds the whole penalty to every batch.
        alpha=1 / setting.C * (1 if full_batch else BATCH / len(data)),
        solver="lbfgs" if full_batch else "adam",
        batch_size=min(BATCH, len(data)),
        learning_rate_init=1e-2,
        max_iter=RUN_STEPS if full_batch else epochs,
        tol=tolerance,
        warm_start=True,
        random_state=problem.seed,
    )
    level, spread = (float(data.y.mean()), float(data.y.std()) or 1.0) if regressing else (0.0, 1.0)
    targets = (data.y - level) / spread if regressing else data.y
    weights = data.weights if regressing else np.array(problem.class_weights)[data.y] * data.row_weights
    loss = np.inf
    for _ in range(epochs // RUN_STEPS if full_batch else 1):
        before, loss = loss, network.fit(data.X, targets, sample_weight=weights).loss_
        if converged := bool(network.n_iter_ < network.max_iter or before - loss < LEAST_GAIN * loss + tolerance):
            break
    term = HiddenLayer(np.vstack([network.coefs_[0], network.intercepts_[0]]), network.coefs_[1] * spread)
    return Fit(problem.decision_function(network.intercepts_[1] * spread + level, term), converged)
