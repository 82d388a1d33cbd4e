"""Models of svm-train and liblinear-train give the answers of svm-predict and liblinear-predict."""

import subprocess

import numpy as np
import pytest

from svmcli import SvmcliWarning, load

pytestmark = pytest.mark.filterwarnings("ignore:Ignored .* unseen in training")

# Met in an order that is neither rising nor falling.
MANY = [7, -2, 30, 0, 4]


@pytest.fixture
def stock(program, tmp_path):
    def run(command):
        name, *arguments = command.split()
        return subprocess.run([program(name), *arguments], cwd=tmp_path, check=True, capture_output=True).stdout

    return run


@pytest.fixture
def make_data(write):
    """Overlapping classes, so that votes tie. New rows add indices 3 and 9, and some rows are empty."""

    def make(labels, spread=1.0):
        random = np.random.default_rng(0)
        for name, count, indices in (("train", 120, [1, 2, 4, 5]), ("new", 400, [1, 2, 3, 4, 5, 9])):
            lines = []
            for row in range(count):
                x = random.normal(size=len(indices)) + np.sin(np.arange(len(indices)) + 2 * (row % len(labels or [1])))
                label = labels[row % len(labels)] if labels else 50 + 10 * x[0] * x[1]
                pairs = [f"{i}:{spread * v:.4f}" for i, v in zip(indices, x, strict=True) if random.random() < 0.7]
                lines.append(" ".join([str(label), *pairs]))
            write(name, "\n".join(lines))

    return make


def answers(path):
    return np.loadtxt(path, ndmin=1)


@pytest.mark.parametrize("kernel", ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.1 -r -0.5"])
@pytest.mark.parametrize(
    ("kind", "labels"), [(0, [0, 1]), (0, [5, 2]), (0, MANY), (1, MANY), (2, [1]), (3, None), (4, None)]
)
def test_every_libsvm_type_and_kernel(stock, make_data, tmp_path, kind, labels, kernel):
    make_data(labels)
    stock(f"svm-train -s {kind} {kernel} train model")
    stock("svm-predict new model out")
    expected = answers(tmp_path / "out")
    model = load(tmp_path / "model")
    model.save(tmp_path / "ours")

    np.testing.assert_allclose(model.predict(tmp_path / "new"), expected, rtol=1e-9)
    np.testing.assert_allclose(load(tmp_path / "ours").predict(tmp_path / "new"), expected, rtol=1e-9)


@pytest.mark.parametrize("bias", [-1, 0, 2.5])
@pytest.mark.parametrize(
    ("solver", "labels"),
    [(solver, labels) for solver in range(8) for labels in ([0, 1], [1, -1], MANY)] + [(s, None) for s in (11, 12, 13)],
)
def test_every_liblinear_solver(stock, make_data, tmp_path, solver, labels, bias):
    make_data(labels)
    with open(tmp_path / "new", "a") as new:
        new.write("1\n")  # with no bias, every score of this row is 0
    stock(f"liblinear-train -s {solver} -B {bias} train model")
    stock("liblinear-predict new model out")

    predicted = load(tmp_path / "model").predict(tmp_path / "new")

    np.testing.assert_allclose(predicted, answers(tmp_path / "out"), rtol=1e-9, atol=1e-12)


def test_liblinear_one_class(make_data, tmp_path):
    """Debian's programs are too old for this solver, so the oracle is the library's own binding."""
    from liblinear import liblinearutil

    make_data([1])
    trained = liblinearutil.train(*liblinearutil.svm_read_problem(str(tmp_path / "train")), "-s 21 -q")
    liblinearutil.save_model(str(tmp_path / "model"), trained)
    expected = liblinearutil.predict(*liblinearutil.svm_read_problem(str(tmp_path / "new")), trained, "-q")[0]

    assert set(expected) == {-1, 1}
    assert load(tmp_path / "model").predict(tmp_path / "new").tolist() == expected


@pytest.mark.parametrize("labels", ["1 2", "2 1", "1 2 3", "1 3 2", "2 1 3", "2 3 1", "3 1 2", "3 2 1"])
def test_a_decision_of_exactly_zero_goes_the_stock_way(stock, write, tmp_path, labels):
    count = len(labels.split())
    header = f"svm_type c_svc / kernel_type linear / nr_class {count} / total_sv {count} / label {labels}"
    rest = {
        2: "rho 1 / nr_sv 1 1 / SV / 1 1:1 / -1 2:1",
        3: "rho 0 1 0 / nr_sv 1 1 1 / SV / 1 1 1:1 / -1 1 2:1 / -1 -1 3:1",
    }
    write("model", f"{header} / {rest[count]}")
    write("new", "\n".join(f"1 1:{a} 2:{b} 3:{c}" for a in range(3) for b in range(3) for c in range(3)))
    stock("svm-predict new model out")

    assert load(tmp_path / "model").predict(tmp_path / "new").tolist() == answers(tmp_path / "out").tolist()


def test_a_regression_with_no_support_vectors(stock, make_data, tmp_path):
    make_data(None)
    stock("svm-train -s 3 -p 1000 train model")
    stock("svm-predict new model out")

    assert "total_sv 0" in (tmp_path / "model").read_text()
    np.testing.assert_allclose(load(tmp_path / "model").predict(tmp_path / "new"), answers(tmp_path / "out"))


@pytest.mark.parametrize("labels", [[0, 1], [5, 2]])
@pytest.mark.parametrize(("family", "options"), [("svm", "-b 1"), ("liblinear", "-s 0 -B 1")])
def test_two_class_probabilities(stock, make_data, tmp_path, labels, family, options):
    make_data(labels)
    stock(f"{family}-train {options} train model")
    stock(f"{family}-predict -b 1 new model out")
    expected = np.loadtxt(tmp_path / "out", skiprows=1)[:, 1:][:, np.argsort(labels)]

    np.testing.assert_allclose(load(tmp_path / "model").predict_proba(tmp_path / "new"), expected, atol=1e-6)


@pytest.mark.parametrize("bounds", ["", "-l 0 -u 1", "-l 2 -u 5"])
@pytest.mark.parametrize("family", ["svm", "liblinear"])
def test_restore_scales_as_svm_scale_does(stock, make_data, write, tmp_path, family, bounds):
    make_data(MANY, spread=100)
    write("train.scaled", stock(f"svm-scale {bounds} -s range train"))
    write("new.scaled", stock("svm-scale -r range new"))
    stock(f"{family}-train -c 10 train.scaled model")
    stock(f"{family}-predict new.scaled model out")

    predicted = load(tmp_path / "model", restore=tmp_path / "range").predict(tmp_path / "new")

    assert predicted.tolist() == answers(tmp_path / "out").tolist()


def test_a_forgotten_range_file_gets_a_warning(stock, make_data, write, tmp_path, recwarn):
    make_data(MANY, spread=100)
    write("train.scaled", stock("svm-scale -s range train"))
    write("new.scaled", stock("svm-scale -r range new"))
    stock("svm-train train.scaled model")
    model = load(tmp_path / "model")

    model.predict(tmp_path / "new.scaled")
    assert not recwarn.list
    with pytest.warns(SvmcliWarning, match="with no --restore, a value lies far outside"):
        model.predict(tmp_path / "new")


def test_restore_gives_a_regression_back_its_units(stock, make_data, write, tmp_path):
    make_data(None)
    write("train.scaled", stock("svm-scale -y 0 1 -s range train"))
    write("new.scaled", stock("svm-scale -r range new"))
    stock("svm-train -s 3 -p 0.01 train.scaled model")
    stock("svm-predict new.scaled model out")
    low, high = map(float, (tmp_path / "range").read_text().split("\n")[2].split())

    predicted = load(tmp_path / "model", restore=tmp_path / "range").predict(tmp_path / "new")

    np.testing.assert_allclose(predicted, low + (high - low) * answers(tmp_path / "out"), atol=1e-3)


def test_the_commands_take_a_stock_model(svmcli, stock, make_data, write, tmp_path):
    make_data(MANY, spread=100)
    write("train.scaled", stock("svm-scale -s range train"))
    write("new.scaled", stock("svm-scale -r range new"))
    stock("svm-train -b 1 -c 10 -g 0.5 train.scaled model")
    right = int(stock("svm-predict new.scaled model out").split(b"(")[1].split(b"/")[0])

    assert svmcli("predict", "model", "new", "--restore", "range", "--plain").stdout == (tmp_path / "out").read_text()
    assert svmcli("evaluate", "model", "new", "--restore", "range", "--json").json["accuracy"] == right / 400
    described = svmcli("inspect", "model", "--restore", "range", "--json").json
    assert (described["sigma"], described["classes"], described["C"]) == (1, ["-2", "0", "4", "7", "30"], None)
    assert "takes two classes" in svmcli("predict", "model", "new", "--probabilities", code=1).stderr


@pytest.mark.parametrize("rows", ["1 1:0 / -1 1:20", "1 1:0 / 2 1:20 / 3 1:40"])
def test_rows_far_from_every_support_vector_get_the_stock_answer(stock, write, tmp_path, rows):
    write("train", rows)
    write("new", "0 1:7 / 0 1:13 / 0 1:-8 / 0 1:29 / 0 1:31 / 0 1:500")
    stock("svm-train train model")
    stock("svm-predict new model out")
    load(tmp_path / "model").save(tmp_path / "ours")

    for model in ("model", "ours"):
        assert load(tmp_path / model).predict(tmp_path / "new").tolist() == answers(tmp_path / "out").tolist()


def test_a_high_degree_is_read(stock, make_data, tmp_path):
    make_data([0, 1], spread=0.3)
    stock("svm-train -t 1 -d 21 -r 1 train model")
    stock("svm-predict new model out")

    assert load(tmp_path / "model").predict(tmp_path / "new").tolist() == answers(tmp_path / "out").tolist()


def test_a_range_file_cannot_hold_index_0(stock, write, svmcli):
    write("train", "1 0:5 1:1 / -1 0:-5 1:3")
    write("scaled", stock("svm-scale -s range train"))
    stock("svm-train scaled model")

    assert "svm-scale does not store" in svmcli("predict", "model", "train", "--restore", "range", code=1).stderr
