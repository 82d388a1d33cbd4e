"""The ways from scaled rows to a `DecisionFunction`."""

from collections.abc import Callable

from svmcli.solvers import kernel_svm as exact
from svmcli.solvers import linear
from svmcli.solvers import mlp as neural
from svmcli.solvers import nystroem as landmarks
from svmcli.solvers.base import Examples, Fit, Problem, Setting

ROUTES: dict[str, Callable[[Examples, Setting, Problem], Fit]] = {
    "linear": linear.fit,
    "exact": exact.fit,
    "landmarks": landmarks.fit,
    "neural": neural.fit,
}
