"""The estimators keep scikit-learn's conventions, and give `svmcli.train`'s answers."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from svmcli import SVMClassifier, SvmcliError, SVMRegressor, train

pytestmark = pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")

FIXED = {"C": 10, "sigma": 2, "folds": 2, "jobs": 1}  # nothing to tune, so the many fits are quick
# These want a weight of 2 to equal a repeated row to seven digits. Scaling and folds count a row once, and LIBSVM
# stops within a tolerance.
EXCEPTIONS = {"check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"}


@pytest.mark.parametrize("kind", [SVMClassifier, SVMRegressor])
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(**FIXED), on_fail=None, on_skip=None)

    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 40 and failed.keys() == EXCEPTIONS, "\n".join(
        f"{n}: {str(e)[:400]}" for n, e in failed.items()
    )


@pytest.fixture
def penguins(samples):
    table = pd.read_csv(samples / "penguins.csv")
    return table.drop(columns="species"), table["species"]


def test_the_defaults_give_trains_model_from_a_raw_table(penguins):
    X, y = penguins

    fitted, model = SVMClassifier().fit(X, y), train(X, y, probabilities=True)

    assert fitted.predict(X).tolist() == model.predict(X).tolist()
    assert fitted.predict_proba(X) == pytest.approx(model.predict_proba(X))
    assert fitted.feature_names_in_.tolist() == list(X)


def test_a_raw_table_goes_through_a_pipeline_and_a_search(penguins):
    X, y = penguins
    columns = make_column_transformer(("drop", ["island"]), remainder="passthrough")

    for chosen in (columns, clone(columns).set_output(transform="pandas")):
        assert cross_val_score(make_pipeline(chosen, SVMClassifier(**FIXED)), X, y, cv=2).min() > 0.9
    search = GridSearchCV(SVMClassifier(**FIXED), {"sigma": [0.01, 2]}, cv=2, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"sigma": 2}


def test_permutation_importance_finds_the_category_that_matters():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"noise": random.normal(size=200), "plan": random.choice(["basic", "pro"], 200)})
    y = 10 * (X["plan"] == "pro") + random.normal(size=200)

    noise, plan = permutation_importance(SVMRegressor(**FIXED).fit(X, y), X, y, random_state=0).importances_mean

    assert plan > 1 and abs(noise) < 0.1


@pytest.mark.parametrize("labels", [["9", "10"], ["yes", "no"], [True, False], [2.0, -1.0], ["9", "10", "007"]])
@pytest.mark.parametrize("positive", [0, 1])
def test_answers_follow_the_order_and_type_of_classes_(labels, positive):
    X, y = blobs(90, len(labels), spread=0.2)
    y = np.array(labels)[y]

    fitted = SVMClassifier(**FIXED, positive=labels[positive] if len(labels) == 2 else None).fit(X, y)

    scores = fitted.decision_function(X)
    assert fitted.predict(X).tolist() == y.tolist() == fitted.classes_[fitted.predict_proba(X).argmax(axis=1)].tolist()
    assert fitted.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1].tolist() == y.tolist()


def test_a_row_of_missing_values_gets_an_answer(penguins):
    X, y = penguins
    X.iloc[[0, 5, -1]] = np.nan

    answers = SVMClassifier(**FIXED).fit(X, y).predict(X)

    assert len(answers) == len(y) and set(answers) == set(y)


def test_mistakes_are_named():
    X, y = blobs(90, 3)

    with pytest.raises(TypeError, match="epsilon"):
        SVMClassifier(epsilon=1)
    with pytest.raises(SvmcliError, match="spellings of one class"):
        SVMClassifier(**FIXED).fit(X, np.array(["yes", "Yes", "no"])[y])


def test_a_plain_install_names_the_extra_only_when_it_is_needed():
    code = "import sys; sys.modules['sklearn'] = None; from svmcli import *; print('fine'); "
    code += "from svmcli import SVMRegressor"

    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert done.stdout == "fine\n" and "[sklearn]" in done.stderr


@pytest.mark.parametrize("kind", [SVMClassifier, SVMRegressor])
def test_a_row_of_nan_is_answered_as_the_row_of_medians(kind):
    X, y = blobs(61, 2)
    fitted, rows = kind(**FIXED).fit(X, y), np.array([[np.nan] * X.shape[1], np.median(X, axis=0)])

    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(fitted, method):
            np.testing.assert_allclose(*getattr(fitted, method)(rows))
