"""The Python surface gives the commands' results, from files and from data in memory."""

import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import typer
from harness import run
from helpers import numbers
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import svmcli as library
from svmcli import SvmcliError, SvmcliWarning, advise, api, load, train
from svmcli.cli.main import build_app
from svmcli.training.keywords import Training

pytestmark = pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")

X = np.random.default_rng(0).normal(size=(90, 3))
Y = (X[:, 0] * X[:, 1] > 0).astype(int)
GIVEN = {"C": 10, "sigma": 1}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def commands(samples, tmp_path_factory):
    """A tuned model's path, with what `train` and `predict` printed."""
    folder = tmp_path_factory.mktemp("api")
    trained = run("train", samples / "penguins.csv", "--target", "species", "-o", "model", "--json", cwd=folder)
    predicted = run("predict", "model", samples / "penguins_new.csv", "--probabilities", cwd=folder)
    return folder / "model", trained.json, predicted


def test_a_path_gives_the_commands_model_byte_for_byte(commands, samples, tmp_path):
    path, printed, _ = commands

    model = train(samples / "penguins.csv", target="species")
    model.save(tmp_path / "model")

    assert (tmp_path / "model").read_bytes() == path.read_bytes()
    assert model.summary.items() <= printed.items()


@pytest.mark.parametrize("read", [str, pd.read_csv, lambda path: pd.read_csv(path).iloc[:, :0:-1].convert_dtypes()])
@pytest.mark.parametrize("trained_on", ["file", "frame"])
def test_files_and_frames_give_the_commands_predictions(commands, samples, read, trained_on):
    path, _, printed = commands
    model = load(path) if trained_on == "file" else train(pd.read_csv(samples / "penguins.csv"), target="species")
    new = read(samples / "penguins_new.csv")

    assert model.predict(new).tolist() == printed.column()
    expected = np.array([printed.column(f"probability_{name}") for name in model.classes], float).T
    np.testing.assert_allclose(model.predict_proba(new), expected, rtol=1e-6)


def test_advice_is_the_commands(svmcli, samples):
    printed = svmcli("advise", samples / "rings.libsvm", "--loss", "logistic", "--json").json
    del printed["command"]

    assert advise(samples / "rings.libsvm", loss="logistic") == printed
    assert advise(examples=10**6, features=20)["route"] == "landmarks"
    assert advise(X, Y)["examples"] == 90


FORMS = [np.asarray, np.ndarray.tolist, pd.DataFrame, sparse.csr_matrix, sparse.coo_array]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_matrix_gives_scikit_learns_answers(form):
    svm = pytest.importorskip("sklearn.svm")
    new = np.random.default_rng(1).normal(size=(200, 3))
    labels = svm.SVC(C=10, gamma=0.5).fit(X, Y).predict(new)
    values = svm.SVR(C=10, gamma=0.5).fit(X, X[:, 0] * X[:, 1]).predict(new)

    classifier = train(form(X), Y, **GIVEN, scale="none")
    regression = train(form(X), X[:, 0] * X[:, 1], **GIVEN, scale="none", task="regress")

    for new_form in FORMS:
        assert classifier.predict(new_form(new)).tolist() == labels.tolist()
        np.testing.assert_allclose(regression.predict(new_form(new)), values, atol=0.01)


def test_a_sparse_matrix_is_libsvm_format_counted_from_one(samples):
    datasets = pytest.importorskip("sklearn.datasets")
    (rows, y), (new, _) = (datasets.load_svmlight_file(samples / f"{name}.libsvm") for name in ("rings", "rings_new"))
    expected = train(samples / "rings.libsvm", **GIVEN).predict(samples / "rings_new.libsvm")

    assert train(rows, y, **GIVEN).predict(samples / "rings_new.libsvm").tolist() == expected.tolist()
    assert train(samples / "rings.libsvm", **GIVEN).predict(new).tolist() == expected.tolist()


@pytest.mark.parametrize("pair", [(False, True), (-1, 1), (0.5, 1.5), ("ham", "spam"), ("007", "010")])
def test_labels_come_back_as_they_were_given(pair):
    y = np.array(pair)[Y]

    model = train(X, y, C=1e4, sigma=0.3, class_weight={pair[0]: 2}, positive=pair[0])

    assert model.predict(X).tolist() == y.tolist()
    assert model.summary["class_weights"] == [2, 1]


def test_numpy_options_and_validation_rows(tmp_path):
    options = {"C": np.logspace(0, 2, 3), "sigma": np.float32(1), "seed": np.int64(3), "memory": "64M"}
    train(X[:60], Y[:60], **options, validation=(X[60:], Y[60:])).save(tmp_path / "model")

    summary = load(tmp_path / "model").summary

    assert (summary["cv_method"], summary["sigma"], summary["seed"]) == ("30 validation rows", 1, 3)
    assert {trial["C"] for trial in summary["trials"]} == {1, 10, 100}


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: train(X, Y[:5]), SvmcliError, "one label for each of the 90 rows"),
        (lambda: train(X, Y, c=1), TypeError, "unexpected keyword argument 'c'"),
        (lambda: train(X, Y, degree=2.5), TypeError, "integer"),
        (lambda: train(X, Y, C=1, lambda_=1), SvmcliError, "set the same thing"),
        (lambda: train(np.c_[X, Y], target=3), SvmcliError, "its number from 1 as text"),
        (lambda: train(X, Y, **GIVEN).predict(X[0]), SvmcliError, "must have rows and columns"),
        (lambda: train(X, Y, **GIVEN).predict(X[:, :2]), SvmcliError, "trained on 3"),
        (lambda: train(X, Y, **GIVEN).predict_proba(X), SvmcliError, "no probabilities"),
        (lambda: load("absent.model"), SvmcliError, "no such file"),
    ],
)
def test_mistakes_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_nothing_is_printed_and_warnings_point_at_the_caller(capfd):
    with pytest.warns(SvmcliWarning, match="no label") as caught:
        train(X, np.where(np.arange(90) < 3, np.nan, Y), **GIVEN)

    assert caught[0].filename == __file__
    assert capfd.readouterr() == ("", "")


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


class Watched:
    """Rows that call `watch` from inside svmcli, when they are read."""

    def __init__(self, watch):
        self.watch = watch

    def __array__(self, *_, **__):
        self.watch()
        return X


def test_blas_has_one_thread_in_a_call_and_its_own_after_calls_that_overlap():
    model, seen = train(X, Y, **GIVEN), []
    second_began, first_ended = threading.Event(), threading.Event()
    second = threading.Thread(target=model.predict, args=[Watched(lambda: (second_began.set(), first_ended.wait(60)))])

    with threadpool_limits(2, "blas"):
        model.predict(Watched(lambda: (seen.append(blas_threads()), second.start(), second_began.wait(60))))
        first_ended.set()
        second.join()

        assert (seen, blas_threads()) == ([{1}], {2})


def test_importing_loads_nothing_else():
    loaded = python("import sys; before = set(sys.modules); import svmcli; print(set(sys.modules) - before)")

    assert loaded == "{'svmcli'}\n"
    assert dir(library) == sorted([*api.__all__, "__version__"])


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["export", "MODEL", "--to", "onnx", "-o", "out"], "onnx"),
        (["predict", "MODEL", "DATA", "--cluster", "local", "-o", "out"], "dask"),
        (["train", "DATA", "--cluster", "local", "-o", "out"], "dask"),
    ],
)
def test_a_plain_install_names_the_extra(svmcli, commands, samples, tmp_path, arguments, extra):
    paths = {"MODEL": commands[0], "DATA": samples / "penguins.csv"}

    run = svmcli(*(paths.get(word, word) for word in arguments), hide=["onnx", "dask", "distributed"], code=1)

    assert f'[{extra}]"' in run.stderr
    assert not (tmp_path / "out").exists()


def test_every_flag_of_train_is_a_keyword():
    command = typer.main.get_command(build_app(["train"])).commands["train"]
    flags = {max(option.opts, key=len).lstrip("-").replace("-", "_") for option in command.params}

    keywords = {name.rstrip("_") for name in Training.__annotations__}

    assert flags - keywords == {"data", "output", "no_model", "json", "quiet"}
    assert keywords - flags == {"sample_weight", "groups"}


@pytest.mark.parametrize(("options", "flags"), [({}, []), ({"cost": {"yes": 5}}, ["--cost", "yes=5"])])
def test_a_model_evaluates_and_scores_as_the_commands_do(samples, tmp_path, options, flags):
    data, path = samples / "churn.csv", tmp_path / "m.model"
    table = pd.read_csv(data)
    model = train(data, target="churn", C=1, sigma=2, probabilities=True)
    model.save(path)

    figures, done = run("evaluate", path, data, "--json", *flags).json, run("predict", path, data, "--scores", *flags)

    assert model.evaluate(data, **options) == figures
    assert model.evaluate(table.drop(columns="churn"), table["churn"], **options) == figures
    assert model.predict(table, **options).tolist() == done.column()
    assert model.decision_function(table, **options) == pytest.approx(np.array(done.column("score"), float))


def test_arrays_of_weights_and_groups_do_what_columns_do(samples):
    table = pd.read_csv(samples / "visits.csv").assign(count=lambda rows: 1 + rows.index % 3)
    X, settings = table[["height", "pressure"]], {"C": 1, "sigma": 1, "folds": 3}

    named = train(table, target="ill", weight="count", group="patient", **settings)
    given = train(X, table["ill"], sample_weight=table["count"], groups=table["patient"], **settings)

    assert given.summary["folds_by"] == "group" and given.summary["cv_score"] == named.summary["cv_score"]
    assert given.decision_function(X) == pytest.approx(named.decision_function(X))
    for wrong in ({"sample_weight": -table["count"]}, {"sample_weight": [1]}, {"groups": [1]}):
        with pytest.raises(SvmcliError, match=next(iter(wrong))):
            train(X, table["ill"], **wrong)


def test_a_model_explains_and_bounds_as_the_command_does(samples, tmp_path):
    data, path = samples / "sales.csv", tmp_path / "m.model"
    model = train(data, target="sales", C=100, sigma=2, folds=3)
    model.save(path)
    done = run("predict", path, data, "--explain", 2, "--interval", 0.8)
    table = pd.read_csv(data)[::-1]

    assert model.explain(data, 2).to_dict("list") == {name: done.column(name) for name in ("reason_1", "reason_2")}
    assert model.explain(table, 1).index.equals(table.index)
    assert model.predict_interval(data, 0.8) == pytest.approx(numbers(done, ("lower", "upper")))
