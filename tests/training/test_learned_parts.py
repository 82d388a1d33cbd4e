"""The learned kernel's parts, each against an oracle."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from svmcli import train
from svmcli.core.examples import Examples
from svmcli.core.listener import Listener
from svmcli.core.workers import Workers
from svmcli.learned.config import Config
from svmcli.learned.estimator import LearnedKernel
from svmcli.learned.shapes import RAMP
from svmcli.learned.widths import Batch, Descent
from svmcli.model.file import load_model
from svmcli.solvers.losses import LOSSES
from svmcli.training.candidates import candidates
from svmcli.training.keywords import make_request
from svmcli.training.prepare import prepare

RANDOM = np.random.default_rng(0)
X = np.column_stack([RANDOM.normal(size=(400, 2)), RANDOM.exponential(size=400)])
AMOUNTS = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * RANDOM.normal(size=400)


def learned(y, **options):
    request = make_request(X, y, {"scale": "learned"} | options)
    [candidate] = candidates(prepare(request, *request.load(Listener()), Workers(), Listener()), request.options)
    return candidate.learner, candidate.training.rows


def test_a_columns_ramps_rise_one_after_another_between_its_quantiles():
    shapes = learned(AMOUNTS)[0].shapes
    own = (shapes.kinds == RAMP) & (shapes.columns[shapes.features] == 2)

    heights = shapes.dense(X)[:, own] / shapes.dense(X)[:, own].max(axis=0)

    ranks = np.argsort(np.argsort(X[:, 2])) / len(X)
    assert own.sum() == Config.ramps and heights.sum(axis=1) / Config.ramps == pytest.approx(ranks, abs=0.04)


def test_the_descents_gradient_is_that_of_refitting_with_each_row_left_out():
    learner = learned(AMOUNTS)[0]
    Z, Y = learner.shapes.dense(X[:40]), learner.targets(AMOUNTS[:40])
    descent = Descent(learner, Z, np.ones(Z.shape[1], bool), evidence=np.inf)
    start, direction = descent.logs, RANDOM.normal(size=len(descent.logs))
    slope = descent.gradient(Batch(Z, Y, None)) @ direction

    def error(step):
        descent.logs = start + step * direction
        widths, centred = descent.widths(), (Z - Z.mean(axis=0)).astype(float)
        U, T = centred[:, : len(widths.kernel)] * widths.kernel, centred * widths.linear
        K, others = np.exp(-cdist(U, U)) + T @ T.T + widths.ridge * np.eye(40), ~np.eye(40, dtype=bool)
        answers = [K[i, kept] @ np.linalg.solve(K[kept][:, kept], Y[kept, 0]) for i, kept in enumerate(others)]
        return np.log(np.square(Y[:, 0] - answers).sum())

    assert slope == pytest.approx((error(1e-4) - error(-1e-4)) / 2e-4, rel=0.03)


def test_a_useless_column_gets_a_small_weight():
    learner, rows = learned(AMOUNTS)

    widths, shapes = learner.learn(rows), learner.shapes

    spreads = np.bincount(
        shapes.columns[: shapes.in_kernel], shapes.dense(X)[:, : shapes.in_kernel].var(axis=0) * widths.kernel**2
    )
    assert spreads[2] < spreads[0] / 10


@pytest.mark.parametrize(
    ("y", "options", "loss"),
    [(AMOUNTS > 0.5, {}, "logistic"), (AMOUNTS, {}, "squared"), (AMOUNTS, {"metric": "mae"}, "absolute")],
)
def test_the_weights_reach_the_optimum_of_their_loss(y, options, loss):
    learner, rows = learned(y, tolerance=1e-8, **options)

    predictor = LearnedKernel(learner, 20).fit(rows)

    (landmarks, linear), widths, scaled = predictor.fit.function.terms, predictor.widths, predictor.scaler.apply(X)
    level, unit = (0, 1) if loss == "logistic" else (y.mean(), y.std())
    targets, used = (2.0 * y - 1 if loss == "logistic" else (y - level) / unit), widths.linear > 0
    root = np.linalg.cholesky(np.exp(-cdist(landmarks.points, landmarks.points)) + 1e-6 * np.eye(20))
    whitened = np.linalg.solve(root, np.exp(-cdist(landmarks.points, landmarks.in_sigmas(scaled)))).T
    features, C = (
        np.hstack([whitened, (scaled * widths.linear)[:, used]]),
        LOSSES[loss].C(widths.ridge, widths.variance),
    )
    kink = LOSSES[loss].rounding * widths.variance**0.5

    def objective(theta):
        scores = features @ theta[1:] + theta[0]
        if loss == "logistic":
            values, slopes = np.logaddexp(0, -targets * scores), -targets / (1 + np.exp(targets * scores))
        else:
            misses = scores - targets
            values, slopes = (
                (misses**2, 2 * misses)
                if loss == "squared"
                else (np.hypot(misses, kink), misses / np.hypot(misses, kink))
            )
        return C * values.sum() + theta[1:] @ theta[1:] / 2, np.append(
            C * slopes.sum(), C * slopes @ features + theta[1:]
        )

    best = minimize(objective, np.zeros(features.shape[1] + 1), jac=True, method="BFGS").x
    assert learner.problem.loss == loss and linear.weights[~used].sum() == 0
    assert (predictor.fit.function.scores(scaled)[:, 0] - level) / unit == pytest.approx(
        features @ best[1:] + best[0], abs=0.03
    )


@pytest.mark.parametrize("y", [AMOUNTS, AMOUNTS > 0.5], ids=["amounts", "classes"])
def test_one_pass_takes_in_the_rows_that_are_not_held(y):
    learner, rows = learned(y)
    widths, data = learner.learn(rows), rows.sample

    def misses(rows):
        rows.memo[learner.kernel, True] = widths
        predictor = LearnedKernel(learner, 10).fit(rows)
        scores = predictor.fit.function.scores(predictor.scaler.apply(X))
        return LOSSES[learner.problem.loss].values(learner.problem, scores, learner.problem.targets(data.y)).mean()

    few = Examples.of(data.take(slice(200)))
    streamed = replace(few, count=len(data), blocks=lambda: [data], memo={})
    assert misses(streamed) < (misses(few) + misses(Examples.of(data))) / 2


def test_no_landmark_is_a_training_row_even_where_rows_repeat(tmp_path):
    rows = np.repeat(X[:150], 4, axis=0)

    train(rows, np.repeat(AMOUNTS[:150], 4), scale="learned", landmarks=60, shuffle=True).save(tmp_path / "m")

    model = load_model(tmp_path / "m")
    landmarks = model.function.terms[0]
    gaps = cdist(landmarks.points, landmarks.in_sigmas(model.scaler.apply(rows)), "chebyshev").min(axis=1)
    assert model.summary.training_rows_held == 0 and gaps.min() > landmarks.step.max()
