"""The ways from scaled rows to a `Scorer`."""

from collections.abc import Callable

from svmcli.routes import exact, landmarks, linear, neural
from svmcli.routes.problem import Examples, Fit, Problem, Setting

ROUTES: dict[str, Callable[[Examples, Setting, Problem], Fit]] = {
    "linear": linear.fit,
    "exact": exact.fit,
    "landmarks": landmarks.fit,
    "neural": neural.fit,
}
