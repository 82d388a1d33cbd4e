"""A network with one hidden layer, trained by scikit-learn and kept as plain arrays. Its lambda is 1/C."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from svmcli.routes.problem import Examples, Fit, Problem, Setting

HIDDEN_UNITS = 100
MOST_EPOCHS = 500
BATCH = 200
# Below this, a full-batch method converges in far fewer steps than a stochastic one.
FULL_BATCH_ROWS = 2500


def fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    # The caller reports convergence. The filter is global because fits run in several threads.
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")
    data, regressing = examples.sample, problem.task == "regress"
    full_batch = len(data) <= FULL_BATCH_ROWS
    network = (MLPRegressor if regressing else MLPClassifier)(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        # scikit-learn adds the whole penalty to every batch.
        alpha=1 / setting.C * (1 if full_batch else BATCH / len(data)),
        solver="lbfgs" if full_batch else "adam",
        batch_size=min(BATCH, len(data)),
        learning_rate_init=3e-3,
        max_iter=MOST_EPOCHS // 4 if problem.rough else MOST_EPOCHS,
        tol=problem.tolerance or 1e-3,
        random_state=problem.seed,
    )
    if regressing:
        level, spread = float(data.y.mean()), float(data.y.std()) or 1.0
        network.fit(data.X, (data.y - level) / spread)
    else:
        level, spread = 0.0, 1.0
        network.fit(data.X, data.y, sample_weight=np.array(problem.class_weights)[data.y])
    scorer = problem.scorer(network.coefs_[1] * spread, network.intercepts_[1] * spread + level)
    hidden = np.vstack([network.coefs_[0], network.intercepts_[0]])
    return Fit(replace(scorer, hidden=hidden), converged=network.n_iter_ < network.max_iter)
