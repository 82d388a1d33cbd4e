"""Where users of SVM tools have been hurt in training, and what the commands promise to scripts."""

import json

import numpy as np
import pytest
from harness import run
from helpers import blobs, numbers, warnings, write_csv
from sklearn import metrics
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

STEPS = "id,x,label / p,0,lo / q,1,lo / r,9,hi / s,10,hi"


@pytest.fixture
def model(tmp_path):
    return tmp_path / "m.model"


@pytest.fixture
def train(tmp_path, write, model):
    """Train `model` on text, or on (X, y)."""

    def train_on(data, options="", code=0):
        path = write("train.txt", data) if isinstance(data, str) else write_csv(tmp_path / "train.txt", *data)
        return run("train", path, "-o", model, *options.split(), code=code)

    return train_on


@pytest.fixture
def on_training_rows(tmp_path, model):
    return lambda command, *options, code=0: run(command, model, tmp_path / "train.txt", *options, code=code)


def noise(rows, features=3):
    return np.random.default_rng(0).normal(size=(rows, features)), np.arange(rows) % 2


def warned(done, *parts):
    return any(all(part in warning for part in parts) for warning in warnings(done))


@pytest.mark.parametrize(
    ("m", "n", "options", "route", "solver", "loss"),
    [
        (50, 50, "", "linear", "liblinear", "squared-hinge"),
        (5000, 1001, "", "linear", "liblinear", "squared-hinge"),
        (49_999, 1000, "", "exact", "libsvm", "hinge"),
        (50_000, 1000, "", "landmarks", "liblinear", "squared-hinge"),
        (500, 5, "--kernel linear", "linear", "liblinear", "squared-hinge"),
        (50, 500, "--kernel rbf", "exact", "libsvm", "hinge"),
        (50, 500, "--loss hinge", "linear", "libsvm", "hinge"),
        (500, 5, "--loss squared-hinge", "exact", "libsvm", "squared-hinge"),
        (500, 5, "--loss logistic", "linear", "liblinear", "logistic"),
        (500, 5, "--loss logistic --kernel gaussian", "landmarks", "liblinear", "logistic"),
    ],
)
def test_the_rule_and_the_options_that_override_it(m, n, options, route, solver, loss):
    plan = run("advise", "--examples", m, "--features", n, "--json", *options.split()).json

    assert (plan["route"], plan["solver"], plan["loss"]) == (route, solver, loss)


def test_a_model_that_only_ever_says_one_class_is_warned_of(train, on_training_rows):
    data = "x,label / " + " / ".join(f"{x},{'fraud' if x in (5, 14) else 'ok'}" for x in range(21))

    done = train(data, "-q")

    assert warned(done, "only ever says 'ok'", "--class-weight")
    assert "baseline 90.48%" in done.stdout and ["fraud", "2", "0.0%"] in map(str.split, done.stdout.splitlines())
    assert warned(on_training_rows("evaluate"), "only ever says 'ok'", "--class-weight")


def test_a_model_no_better_than_the_baseline_is_warned_of(train):
    assert warned(train(noise(600), "-C 1 -g 0.3 --folds 5"), "no better than the baseline")
    assert not warnings(train(blobs(200, 2)))


def test_a_best_value_at_the_edge_of_the_search_is_warned_of(train):
    # With unequal classes, a tiny C gives the common answer alone.
    X, y = blobs(200, 2)
    kept = (y == 0) | (np.arange(len(y)) < 100)
    assert warned(train((X[kept], y[kept]), "-C 0.001,0.01,1 --sigma 1"), "best C, 1,", "edge")
    assert warned(train(blobs(200, 2), "-C 1 --sigma 0.01,0.03,1"), "best sigma, 1,", "--sigma")
    assert not warnings(train(blobs(200, 2), "-C 1 --sigma 0.01,1,1000"))


def test_a_solver_that_stops_short_is_warned_of_even_when_quiet(train, model):
    done = train(noise(6), "--kernel linear --loss hinge -C 1e8 --tolerance 1e-30 -q --json")

    assert done.json["converged"] is False
    assert sum("converged" in warning for warning in warnings(done)) == 1
    assert "converged" in run("inspect", model).stdout


@pytest.mark.parametrize("loss", ["hinge", "squared-hinge", "logistic"])
def test_noise_with_a_large_C_converges(train, loss):
    assert train(noise(30), f"--kernel linear --loss {loss} -C 1000 --json").json["converged"]


@pytest.mark.parametrize(
    ("one", "other"), [("--sigma 0.1 -C 4", "--gamma 50 -C 4"), ("-g 50 --lambda 0.25", "-g 50 -c 4")]
)
def test_two_spellings_give_one_model(train, model, one, other):
    assert "C = 4, sigma = 0.1, gamma = 50" in train(STEPS, one).stdout
    first = model.read_bytes()
    train(STEPS, other)

    assert model.read_bytes() == first


@pytest.mark.parametrize("route", ["linear", "exact", "landmarks"])
@pytest.mark.parametrize("rows", ["0 1:-1 / 1 1:1", "1 1:1 / 0 1:-1"])
def test_a_positive_score_means_the_later_class_in_any_row_order(train, on_training_rows, route, rows):
    train(rows, f"--route {route}")

    done = on_training_rows("predict", "--scores")

    assert done.column() == [rows[0], str(1 - int(rows[0]))]
    assert (numbers(done, "score")[:, 0] > 0).tolist() == [label == "1" for label in done.column()]


def test_positive_turns_the_scores_and_weights_round(train, on_training_rows, model):
    for options, positive, sign in (("", "lo", -1), ("--positive hi", "hi", 1)):
        train(STEPS, f"--kernel linear -C 1 --ignore id {options}")

        assert np.sign(numbers(on_training_rows("predict", "--scores"), "score")[-1]) == sign
        assert on_training_rows("evaluate", "--json").json["positive"] == positive
        [weights] = run("inspect", model, "--json").json["top_weights"]
        assert weights["output"] == positive and weights["for" if sign > 0 else "against"][0]["feature"] == "x"
    assert "two classes" in train(blobs(30, 3), "--positive 1", code=1).stderr


@pytest.mark.parametrize("route", ["linear", "exact", "landmarks", "neural"])
def test_a_class_of_one_row_trains_and_is_named(train, route):
    data = "x,label / " + " / ".join(f"{x},{label}" for x, label in enumerate("aaaaabbbbbc"))

    done = train(data, f"--route {route} -C 1,10 --json")

    assert done.json["classes"] == ["a", "b", "c"] and done.json["cv_score"] >= 0.7
    assert warned(done, "'c' (1)", "folds")


@pytest.mark.parametrize("options", ["", "-C 1 --degree 3 --coef0 0", "--route landmarks"])
def test_a_polynomial_of_huge_values_ends_with_a_model_or_advice_to_scale(train, model, options):
    X, y = blobs(40, 2)

    done = train((1e5 + 1e3 * X, y), f"--kernel polynomial --scale none {options}", code=None)

    assert model.exists() if done.code == 0 else "--scale standard" in done.stderr


@pytest.mark.parametrize("route", ["linear", "exact", "landmarks"])
def test_a_regression_with_no_support_vectors_answers_the_level(train, on_training_rows, route):
    train("x,label / 1,5 / 2,5.01 / 3,4.99 / 4,5", f"--task regress --route {route} -C 1 --epsilon 1")

    assert np.array(on_training_rows("predict").column(), float) == pytest.approx(5, abs=0.02)


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced-accuracy", metrics.balanced_accuracy_score),
        ("f1", metrics.f1_score),
        ("auc", metrics.roc_auc_score),
    ],
)
def test_validation_picks_the_best_of_a_list_by_the_metric(train, model, tmp_path, metric, oracle):
    (X, y), (new, truth) = blobs(150, 3, spread=2), blobs(300, 3, seed=1, spread=2)
    data, truth = (X, (y == 2).astype(int)), (truth == 2).astype(int)
    validation, scores = write_csv(tmp_path / "validation.csv", new, truth), {}
    for sigma in (0.2, 1, 5):
        train(data, f"-C 3 --sigma {sigma}")
        done = run("predict", model, validation, "--scores")
        scores[sigma] = oracle(truth, numbers(done, "score") if metric == "auc" else np.array(done.column(), int))

    summary = train(data, f"-C 3 --sigma 0.2,1,5 --validation {validation} --metric {metric} --json").json

    assert (summary["sigma"], summary["examples"]) == (max(scores, key=scores.get), 150)
    assert summary["cv_score"] == pytest.approx(max(scores.values()), abs=0.01)


def test_a_validation_file_with_no_known_class_is_refused(train, write):
    validation = write("validation.csv", "id,x,label / p,0,cold / q,9,hot")

    assert "validation.csv" in train(STEPS, f"--validation {validation}", code=1).stderr


def test_a_score_is_measured_only_when_something_is_tuned_or_it_is_asked_for(train, tmp_path):
    assert train(blobs(60, 2), "-C 1 -g 1 --json").json["cv_score"] is None
    assert train(blobs(60, 2), "-C 1 -g 1 --folds 3 --json").json["cv_method"] == "3-fold cross-validation"
    assert train(blobs(60, 2), "-g 1 --class-weight balanced --json").json["metric"] == "balanced-accuracy"
    X, y = blobs(200, 2)  # on fewer rows, the score hangs on how the folds fall
    alone = run("train", write_csv(tmp_path / "more.csv", X, y), "-C", 1, "-g", 1, "--no-model", "--json").json
    assert alone["cv_score"] > 0.8 and alone["model"] is None
    assert alone["cv_score"] == pytest.approx(cross_val_score(SVC(C=1, gamma=1), scale(X), y).mean(), abs=0.04)


@pytest.mark.parametrize(("options", "route"), [("--kernel gaussian", "landmarks"), ("-C 1 -g 1", "exact")])
def test_a_time_limit_moves_a_named_kernel_to_landmarks_but_no_fixed_model(train, options, route):
    assert train(blobs(3100, 2), f"{options} --time-limit 0.001 --json").json["route"] == route


@pytest.mark.parametrize("route", ["linear", "exact", "landmarks"])
def test_a_time_limit_that_has_passed_still_gives_a_model(train, on_training_rows, route):
    done = train(blobs(200, 2), f"--route {route} --time-limit 0.001 --json")

    assert warned(done, "--time-limit") and len(done.json["trials"]) == 1
    assert on_training_rows("evaluate", "--json").json["accuracy"] > 0.6


def test_require_is_a_gate_that_still_prints_the_figures(svmcli, train, on_training_rows, model):
    train(STEPS, "-C 10 --sigma 1")
    on_training_rows("evaluate", "--require", "accuracy=1", "--require", "balanced-accuracy=0.9")
    assert "no rmse" in on_training_rows("evaluate", "--require", "rmse=1", code=1).stderr
    on_training_rows("evaluate", "--require", "accuracy", code=2)

    rows = "id,x,label\np,0,lo\nq,0,hi"
    done = svmcli("evaluate", model, "-", "--require", "accuracy=0.9", "--json", stdin=rows, code=1)

    assert done.json["accuracy"] == 0.5 and "below the required 0.9" in done.stderr


def test_the_columns_of_predict(train, on_training_rows):
    train(STEPS, "--ignore id")

    done = on_training_rows("predict", "--keep", "label,id", "--probabilities", "--scores")

    assert list(done.rows[0]) == ["label", "id", "prediction", "probability_hi", "probability_lo", "score"]
    assert done.column("id") == list("pqrs") and done.column() == done.column("label")
    assert on_training_rows("predict", "--plain").stdout == "lo\nlo\nhi\nhi\n"
    on_training_rows("predict", "--plain", "--scores", code=2)
    assert "'nope'" in on_training_rows("predict", "--keep", "nope", code=1).stderr


def test_json_stands_alone_on_stdout_with_the_promised_keys(svmcli, write):
    keys = "examples features route solver kernel loss C sigma gamma classes cv_score objective"
    write("steps.csv", STEPS)

    trained = svmcli("train", "steps.csv", "--kernel", "linear", "--json", "-q")
    inspected, evaluated = (
        svmcli("inspect", "steps.model", "--json"),
        svmcli("evaluate", "steps.model", "steps.csv", "--json"),
    )

    assert all(trained.json[key] == inspected.json[key] for key in keys.split()) and trained.json["sigma"] is None
    assert {"rows", "accuracy", "baseline_accuracy", "balanced_accuracy", "per_class", "confusion"} < set(
        evaluated.json
    )
    assert "note:" in evaluated.stderr and "note:" not in trained.stderr


def test_control_codes_in_names_and_labels_never_reach_the_terminal(train, on_training_rows, model):
    label = "\x1b[31mred\x07"
    trained = train(f"x\x1b[2J,label / 0,{label} / 1,{label} / 9,b / 10,b", "--kernel linear")

    for done in (trained, run("inspect", model), on_training_rows("evaluate")):
        assert "red" in done.stdout and not {"\x1b", "\x07"} & set(done.stdout + done.stderr)
    assert label in json.loads(run("inspect", model, "--json").stdout)["classes"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--sigma 0.1 --gamma 50", "only one"),
        ("-C 1 --lambda 1", "only one"),
        ("-C nan", "positive number"),
        ("-C 0", "positive number"),
        ("--sigma 1e-25", "--sigma"),
        ("-C one", "Give a number"),
        ("--folds 1", "from 2"),
        ("--memory lots", "500M"),
        ("--class-weight heavy", "LABEL=NUMBER"),
        ("--route landmarks --loss hinge", "--route exact"),
        ("--route exact --loss logistic", "--route landmarks"),
        ("--route linear --sigma 1", "does not apply"),
        ("--kernel polynomial --sigma 1", "--gamma"),
        ("--nu 0.5 -C 1", "--nu"),
        ("--task regress --class-weight balanced", "does not apply"),
        ("--kernel cubic", "polynomial"),
        ("--metric acuracy", "balanced-accuracy"),
        ("--threshold 1", "probability"),
        ("--kernel sigmoid --loss squared-hinge", "Mercer"),
    ],
)
def test_bad_usage_exits_2_before_the_data_is_read(model, options, advice):
    assert advice in run("train", "no-such-data.csv", "-o", model, *options.split(), code=2).stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("svmcli pr", ["predict"]),
        ("svmcli train --sig", ["--sigma"]),
        ("svmcli train --route l", ["linear", "landmarks"]),
    ],
)
def test_the_shell_completes_commands_options_and_choices(svmcli, words, expected):
    request = {"_SVMCLI_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}

    assert svmcli(env=request).stdout.split() == expected
