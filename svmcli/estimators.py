"""scikit-learn estimators over `svmcli.train`. Their parameters are its keywords."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmcli import api
from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.io.memory import Answered, is_arrow
from svmcli.model.tasks import CLASSIFY, REGRESS, Task
from svmcli.training.keywords import Training

# The estimator settles the task, and `fit` takes the rest.
_NOT_PARAMETERS = ("task", "target", "sample_weight", "groups")


class EstimatorError(SvmcliError, ValueError):
    """scikit-learn expects a ValueError for bad data or parameters."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except SvmcliError as error:
        raise EstimatorError(error.message, error.hint) from None


def _constructor(task: Task, **defaults: Any) -> Callable[..., None]:
    """An `__init__` whose signature, where scikit-learn looks for parameters, has the keywords of this task."""
    names = [name for name in Training.__annotations__ if name not in (*_NOT_PARAMETERS, *task.refuses)]
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=defaults.get(name)) for name in names]
    signature = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *keywords])

    def __init__(self: Any, **options: Any) -> None:
        signature.bind(self, **options)  # a TypeError for an unknown keyword
        vars(self).update(dict.fromkeys(names) | defaults | options)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


class _SVM(BaseEstimator):  # type: ignore[misc]
    model_: api.Model

    def __sklearn_is_fitted__(self) -> bool:
        """By default, the parameter `lambda_` would pass for a fitted attribute."""
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """A DataFrame stays one, so that its columns keep their names and kinds."""
        rules = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": "allow-nan"}
        is_table = hasattr(X, "iloc") or (is_arrow(X) and hasattr(X, "columns"))
        return validate_data(self, X, reset=reset, skip_check_array=is_table, ensure_min_samples=1 + reset, **rules)

    def _train(self, X: Any, y: Array, task: Task, **rows: Any) -> None:
        with _as_value_errors():
            self.model_ = api.train(X, y, **self.get_params() | rows | {"task": task.name})

    def _ask(self, question: Callable[..., Array], X: Any) -> Array:
        check_is_fitted(self)
        with _as_value_errors():
            return question(self.model_, Answered(self._rows(X, reset=False)), jobs=self.jobs)


class SVMClassifier(ClassifierMixin, _SVM):  # type: ignore[misc]
    """`svmcli.train` for classes. `model_` is the fitted `svmcli.Model`."""

    __init__ = _constructor(CLASSIFY, probabilities=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        y = validate_data(self, y=y)
        check_classification_targets(y)
        X, self.classes_ = self._rows(X, reset=True), np.unique(y)
        self._train(X, y, CLASSIFY, sample_weight=sample_weight, groups=groups)
        # The model has its own order of classes, and reads labels such as "yes" and "Yes" as one.
        self._places = np.array([self.model_._place_of(label) for label in self.classes_])
        if len(set(self._places)) < len(self._places):
            raise EstimatorError("Two labels in y are spellings of one class.", "Spell each class in one way.")
        return self

    def predict(self, X: Any) -> Array:
        answers, places = np.unique(self._ask(api.Model.predict, X), return_inverse=True)
        order = self.model_.classes[self._places].tolist()
        return np.asarray(self.classes_[[order.index(answer) for answer in answers]][places])

    @available_if(lambda self: self.probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return self._ask(api.Model.predict_proba, X)[:, self._places]

    def decision_function(self, X: Any) -> Array:
        """For two classes one score, positive for `classes_[1]`; else one for each class."""
        scores = self._ask(api.Model.decision_function, X)
        if scores.ndim == 2:
            return scores[:, self._places]
        return scores if self.model_._place_of(self.model_.summary["positive"]) == self._places[1] else -scores


class SVMRegressor(RegressorMixin, _SVM):  # type: ignore[misc]
    """`svmcli.train` for amounts. `model_` is the fitted `svmcli.Model`."""

    __init__ = _constructor(REGRESS)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        y = validate_data(self, y=y, y_numeric=True)
        self._train(self._rows(X, reset=True), y, REGRESS, sample_weight=sample_weight, groups=groups)
        return self

    def predict(self, X: Any) -> Array:
        return self._ask(api.Model.predict, X)
