"""onnxruntime gives our answers from raw columns."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from svmcli import train
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.features.scaler import METHODS
from svmcli.model.load import open_model

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODELS = {
    "linear": {"kernel": "linear"},
    "gaussian": {"gamma": 0.3},
    "polynomial": {"kernel": "polynomial", "degree": 3, "gamma": 0.1, "coef0": 1},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.1, "coef0": -0.5},
    "landmarks": {"route": "landmarks", "landmarks": 25, "gamma": 0.3},
    "neural": {"route": "neural", "tolerance": 0.05},
}
MANY = ["pear", "äpfel", "fig", "lime", "date"]
JOBS = {
    "two classes": (["no", "yes"], {"C": 2, "positive": "no", "class_weight": {"no": 2}, "probabilities": True}),
    "one-vs-one": (MANY, {"C": 2, "multiclass": "one-vs-one", "probabilities": True}),
    "one-vs-all": (MANY, {"C": 2, "multiclass": "one-vs-all"}),
    "regression": (None, {"C": 2, "task": "regress"}),
    "outliers": (["ok"], {"nu": 0.3, "task": "outliers", "scale": "maxabs"}),
}
UNTRAINABLE = [("neural", "outliers"), ("neural", "one-vs-one")]


def table(labels, rows, seed):
    """Overlapping classes, so that votes tie; a heavy tail, missing cells, and categories that are rare or new."""
    random = np.random.default_rng(seed)
    kind = np.arange(rows) % len(labels or [1])
    a, b = random.normal(size=(2, rows)) + np.sin([2 * kind, 2 * kind + 1])
    frame = pd.DataFrame(
        {
            "a": np.where(random.random(rows) < 0.1, np.nan, a),
            "far away": 1e6 + b,
            "scores": random.standard_t(1, rows),
            "colour": random.choice(["red", "Green", "blue", ""], rows),
            "member": random.choice(["yes", "no", "no", ""], rows),
            "label": np.array(labels)[kind] if labels else a * b,
        }
    )
    frame.loc[:2, "colour"] = [f"rare{seed}{i}" for i in range(3)]
    if seed:
        frame.loc[3:5, "colour"], frame.loc[3:5, "member"] = ["RED", "NA", " blue"], ["TRUE", "Y", "perhaps"]
    return frame


def run_graph(path, inputs):
    onnx.checker.check_model(str(path), full_check=True)
    session = onnxruntime.InferenceSession(str(path))
    feed = {value.name: np.asarray(inputs[value.name.removesuffix("_input")]) for value in session.get_inputs()}
    return dict(zip([value.name for value in session.get_outputs()], session.run(None, feed), strict=True))


@pytest.fixture
def export(tmp_path):
    from svmcli.model.export.onnx import export_onnx

    def write_graph(model):
        model.save(tmp_path / "model")
        export_onnx(open_model(tmp_path / "model"), tmp_path / "model.onnx", Listener())
        return tmp_path / "model.onnx"

    return write_graph


@pytest.mark.parametrize(("kind", "job"), [(m, job) for m in MODELS for job in JOBS if (m, job) not in UNTRAINABLE])
def test_the_graph_gives_our_answers(export, kind, job):
    labels, options = JOBS[job]
    options = {name: value for name, value in options.items() if (kind, name) != ("neural", "multiclass")}
    model, new = train(table(labels, 120, 0), target="label", **MODELS[kind], **options), table(labels, 400, 1)

    outputs, ours = run_graph(export(model), new), model.predict(new)

    assert len(set(ours)) > 1
    if labels:
        assert outputs["prediction"].tolist() == [str(label) for label in ours]
    else:
        np.testing.assert_allclose(outputs["prediction"], ours, rtol=1e-9, atol=1e-9)
    assert ("probabilities" in outputs) == ("probabilities" in options or (kind == "neural" and bool(labels)))
    if "probabilities" in outputs:
        np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("scale", METHODS)
def test_every_scaling(export, scale):
    model, new = train(table(None, 120, 0), task="regress", C=2, gamma=0.3, scale=scale), table(None, 200, 1)

    np.testing.assert_allclose(run_graph(export(model), new)["prediction"], model.predict(new), atol=1e-8)


@pytest.mark.parametrize("route", ["exact", "landmarks"])
@pytest.mark.parametrize("is_skewed", [False, True])
def test_a_learned_regression_with_its_trend_or_logarithm(export, route, is_skewed):
    old, new = table(None, 200, 0), table(None, 200, 1)
    straight = 2 * (old["far away"] - 1e6) + old["label"] / 5
    model = train(old.assign(label=np.exp(straight) if is_skewed else straight), route=route, scale="learned")

    np.testing.assert_allclose(run_graph(export(model), new)["prediction"], model.predict(new), rtol=1e-6, atol=1e-6)


def test_cells_named_as_missing_are_filled(export):
    old, new = (table(None, 120, seed).fillna({"a": -999}).replace("", "unknown") for seed in (0, 1))
    model = train(old, target="label", task="regress", C=2, gamma=0.3, missing=[-999, "unknown"])

    np.testing.assert_allclose(run_graph(export(model), new)["prediction"], model.predict(new), atol=1e-8)


def test_a_regression_with_no_support_vectors(export):
    model, new = train(table(None, 60, 0), task="regress", C=1, gamma=1, epsilon=100), table(None, 9, 1)

    assert model.summary["support_vectors"] == 0
    np.testing.assert_allclose(run_graph(export(model), new)["prediction"], model.predict(new))


@pytest.mark.parametrize("first_index", [0, 1])
def test_libsvm_format_models_take_one_matrix(export, write, first_index):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 60)) * (random.random((200, 60)) < 0.08)
    X[:100, 7] = 0  # unseen in training
    lines = [" ".join([str(i % 3), *(f"{j + first_index}:{x[j]}" for j in np.flatnonzero(x))]) for i, x in enumerate(X)]
    model = train(write("train", "\n".join(lines[:100])), C=5, gamma=1, scale="tfidf")

    outputs = run_graph(export(model), {"features": X})

    assert outputs["prediction"].astype(int).tolist() == model.predict(write("new", "\n".join(lines))).tolist()


def test_the_command_exports_a_tuned_model_with_its_scores(svmcli, samples, tmp_path):
    train(samples / "penguins.csv", target="species").save(tmp_path / "model")
    new = pd.read_csv(samples / "penguins_new.csv").fillna({"sex": ""})
    new = new.astype(dict.fromkeys(new.select_dtypes("number"), float))

    svmcli("export", "model", "--to", "onnx", "-o", "model.onnx")

    outputs, ours = (
        run_graph(tmp_path / "model.onnx", new),
        svmcli("predict", "model", samples / "penguins_new.csv", "--scores"),
    )
    assert onnx.load(tmp_path / "model.onnx").opset_import[0].version == 17
    assert outputs["prediction"].tolist() == ours.column()
    np.testing.assert_allclose(outputs["scores"][:, 2], np.array(ours.column("score_Gentoo"), float), rtol=1e-7)


def test_a_stock_model_keeps_its_treatment_of_unseen_indices(svmcli, program, write, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 3))
    write("train", "\n".join(f"{int(a * c > 0.3)} 1:{a} 3:{c}" for a, _, c in X))
    write("new", "\n".join(f"0 1:{a} 2:{b} 3:{c}" for a, b, c in X))
    subprocess.run([program("svm-train"), "-q", "train", "stock"], cwd=tmp_path, check=True)
    subprocess.run([program("svm-predict"), "-q", "new", "stock", "out"], cwd=tmp_path, check=True)

    svmcli("export", "stock", "--to", "onnx", "-o", "stock.onnx")

    outputs = run_graph(tmp_path / "stock.onnx", {"features": X})
    assert outputs["prediction"].tolist() == (tmp_path / "out").read_text().split()


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([f"2024-03-{day:02}" for day in range(1, 21)], {"sigma": 1}, "date column 'x'"),
        (
            [f"a {word} film, seen {i} times" for i, word in enumerate(["good", "bad"] * 10)],
            {"text": "x", "kernel": "linear"},
            "text column 'x'",
        ),
        (np.linspace(0, 1, 20) ** 2, {"kernel": "chi-square", "gamma": 1}, "chi-square kernel"),
    ],
)
def test_what_cannot_be_exported_is_refused(export, tmp_path, cells, options, message):
    model = train(pd.DataFrame({"x": cells}), [0, 1] * 10, C=1, **options)

    with pytest.raises(SvmcliError, match=message):
        export(model)
    assert not (tmp_path / "model.onnx").exists()


def test_a_refusal_names_every_column_to_leave_out(export):
    days = [f"2024-03-{day:02}" for day in range(1, 21)]
    model = train(pd.DataFrame({"a": days, "b": days[::-1], "x": np.sin(range(20))}), [0, 1] * 10, C=1, sigma=1)

    with pytest.raises(SvmcliError, match="--ignore 'a' --ignore 'b'"):
        export(model)
