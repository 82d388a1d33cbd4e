"""The stock programs give our answers from an exported model."""

import harness
import numpy as np
import pytest

from svmcli import load, train
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.model.export.stock import export_stock
from svmcli.model.load import open_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODELS = {
    "linear": {"kernel": "linear"},
    "hinge": {"kernel": "linear", "loss": "hinge"},
    "gaussian": {"gamma": 0.4},
    "polynomial": {"kernel": "polynomial", "degree": 2, "gamma": 0.3, "coef0": 1},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.1, "coef0": -0.5},
    "landmarks": {"route": "landmarks", "landmarks": 25, "gamma": 0.4},
}
MANY = [7, -2, 30, 0, 4]
JOBS = {
    "two classes": ([0, 1], {"C": 2}),
    "first is positive": ([5, 2], {"C": 2, "positive": 2}),
    "one-vs-one": (MANY, {"C": 2, "multiclass": "one-vs-one"}),
    "one-vs-all": (MANY, {"C": 2, "multiclass": "one-vs-all"}),
    "regression": (None, {"C": 2, "task": "regress"}),
    "outliers": ([1], {"nu": 0.3, "task": "outliers"}),
}


@pytest.fixture
def shell(program, tmp_path):
    for name in ("svm-scale", "svm-predict", "liblinear-predict"):
        program(name)
    return lambda command: harness.shell(command, tmp_path).stdout


@pytest.fixture
def make_data(write):
    """Overlapping classes, so that votes tie. One feature is constant, and new rows add one more."""

    def make(labels, indices=(1, 2, 4, 5), origin=0.0):
        random = np.random.default_rng(0)
        for name, count in (("train", 120), ("new", 300)):
            lines = []
            for row in range(count):
                x = random.normal(size=3) + np.sin(np.arange(3) + 2 * (row % len(labels or [1])))
                label = labels[row % len(labels)] if labels else x[0] * x[1] + x[2]
                values = [*(x + origin + 1), 1.0 if name == "train" else random.random()]
                pairs = [f"{index}:{value:.4f}" for index, value in zip(indices, values, strict=True)]
                lines.append(" ".join([str(label), *pairs, *[f"{indices[-1] + 3}:{row}"] * (name == "new")]))
            write(name, "\n".join(lines))

    return make


@pytest.fixture
def exported(tmp_path):
    """Train, export to `stock`, and return what was exported with our own answers."""

    def export(**options):
        train(tmp_path / "train", **options).save(tmp_path / "ours")
        files = export_stock(open_model(tmp_path / "ours"), str(tmp_path / "stock"), [], Listener())
        return files, load(tmp_path / "ours").predict(tmp_path / "new")

    return export


@pytest.mark.parametrize(
    ("model", "job"), [(model, job) for model in MODELS for job in JOBS if (model, job) != ("hinge", "outliers")]
)
def test_the_stock_programs_give_our_answers(shell, make_data, exported, tmp_path, model, job):
    labels, options = JOBS[job]
    make_data(labels)
    files, ours = exported(**MODELS[model], **options, scale="maxabs" if job == "outliers" else "standard")

    shell(f"svm-scale -r stock.range new > scaled && {files.program} scaled stock out")

    assert len(set(ours)) > 1
    np.testing.assert_allclose(np.loadtxt(tmp_path / "out"), ours, atol=1e-4)  # svm-scale prints six digits
    back = load(tmp_path / "stock", restore=tmp_path / "stock.range")
    np.testing.assert_allclose(back.predict(tmp_path / "new"), ours, atol=1e-8)


@pytest.mark.parametrize("scale", ["minmax", "maxabs", "mixed", "range", "none"])
@pytest.mark.parametrize("options", [{"gamma": 0.4}, {"loss": "logistic", "penalty": "l1"}])
def test_every_linear_scaling_fits_a_range_file(shell, make_data, exported, tmp_path, scale, options):
    make_data(MANY)
    files, ours = exported(C=2, scale=scale, **options)

    shell(f"svm-scale -r stock.range new > scaled && {files.program} scaled stock out")

    assert np.loadtxt(tmp_path / "out").tolist() == ours.tolist()


def test_support_vectors_keep_every_digit(shell, make_data, exported, tmp_path):
    make_data(None, origin=1e6)
    _, ours = exported(task="regress", C=2, gamma=0.4, scale="none")

    shell("cut -d ' ' -f 1-5 new > seen && svm-predict seen stock out")

    np.testing.assert_allclose(np.loadtxt(tmp_path / "out"), ours, atol=1e-9)


@pytest.mark.parametrize("labels", [[0, 1], MANY])
@pytest.mark.parametrize("indices", [(0, 1, 2, 3), (1, 2, 3, 2_000_000_000)])
def test_indices_that_liblinear_cannot_take_go_to_libsvm(shell, make_data, exported, tmp_path, indices, labels):
    make_data(labels, indices)
    _, ours = exported(C=2, kernel="linear", scale="none")

    shell("svm-predict new stock out")

    assert np.loadtxt(tmp_path / "out").tolist() == ours.tolist()


@pytest.mark.parametrize("loss", ["hinge", "squared-hinge"])
@pytest.mark.parametrize("positive", [1, 2])
def test_a_score_of_exactly_zero_means_the_positive_class(shell, write, exported, tmp_path, loss, positive):
    write("train", "1 1:-1 / 2 1:1")
    write("new", "1 1:0")
    files, ours = exported(C=1, kernel="linear", loss=loss, scale="none", positive=positive)

    shell(f"{files.program} new stock out")

    assert ours.tolist() == [float((tmp_path / "out").read_text())] == [positive]


@pytest.mark.parametrize("scale", ["standard", "tfidf"])
def test_the_printed_commands_take_a_table_to_our_labels(svmcli, shell, samples, write, tmp_path, scale):
    write("DATA", (samples / "penguins_new.csv").read_bytes())
    write("my svm.range", "left from an earlier export")
    model = train(samples / "penguins.csv", target="species", C=1, sigma=1, scale=scale)
    model.save(tmp_path / "my model")

    run = svmcli("export", "my model", "--to", "libsvm", "-o", "my svm")
    printed = shell(run.stderr.split("To predict: ")[1])

    ours = model.predict(tmp_path / "DATA")
    assert "0 is 'Adelie', 1 is 'Chinstrap', 2 is 'Gentoo'" in run.stderr
    assert model.classes[np.loadtxt(tmp_path / "DATA.out", int)].tolist() == ours.tolist()
    truth = [line.split(",")[0] for line in (tmp_path / "DATA").read_text().splitlines()[1:]]
    assert f"({(ours == truth).sum()}/{len(ours)})" in printed
    assert (tmp_path / "my svm.range").exists() == (scale == "standard") == ("no range file" not in run.stderr)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"route": "neural"}, "neural network"),
        ({"kernel": "intersection"}, "no intersection"),
        ({"kernel": "laplace"}, "no laplace"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(make_data, exported, tmp_path, options, message):
    make_data([0, 1])

    with pytest.raises(SvmcliError, match=message):
        exported(C=1, **options)
    assert not list(tmp_path.glob("stock*"))


def test_neither_file_may_replace_the_model(svmcli, samples, tmp_path):
    train(samples / "rings.libsvm", C=1, sigma=1).save(tmp_path / "rings.range")

    assert "also an input" in svmcli("export", "rings.range", "--to", "libsvm", "-o", "rings", code=1).stderr
    assert not (tmp_path / "rings").exists()


def test_the_printed_commands_drop_an_unseen_index_from_unscaled_data(svmcli, shell, make_data, exported, tmp_path):
    make_data([0, 1], origin=1e6)
    _, ours = exported(C=2, gamma=0.4, scale="none")
    (tmp_path / "new").rename(tmp_path / "DATA")

    shell(svmcli("export", "ours", "--to", "libsvm", "-o", "stock").stderr.split("To predict: ")[1])

    assert len(set(ours)) == 2 and np.loadtxt(tmp_path / "DATA.out").tolist() == ours.tolist()
