"""`advise --diagnose`: bias, variance, and error that is neither."""

import shlex
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def diagnose(svmcli):
    return lambda *arguments: svmcli("advise", *arguments, "--diagnose", "--json").json


@pytest.fixture
def exercise(real_data):
    return real_data / "course" / "ex6data2.csv"


def noisy(folder, seed, flipped, rows=300):
    """A straight boundary, with a share of the labels flipped at random."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.normal(size=(rows, 3)), columns=["a", "b", "c"])
    table["label"] = ((table.a + table.b > 0) ^ (generator.random(rows) < flipped)).astype(int)
    table.to_csv(folder / "noisy.csv", index=False)
    return folder / "noisy.csv"


def test_a_line_through_curved_classes_is_high_bias(diagnose, exercise):
    advice = diagnose(exercise, "--target", "y", "--kernel", "linear")
    assert advice["diagnosis"] == "high-bias"
    assert any("--kernel gaussian" in remedy for remedy in advice["remedies"])
    assert not any("smaller C" in remedy for remedy in advice["remedies"])
    assert shlex.split(advice["command"]) == ["svmcli", "train", str(exercise), "--target", "y"]


def test_a_narrow_kernel_is_high_variance(diagnose, exercise, tmp_path):
    advice = diagnose(exercise, "-C", 100, "--sigma", 0.005, "--plot", "curves.svg")
    assert advice["diagnosis"] == "high-variance"
    assert advice["remedies"][0].startswith("Use a larger sigma")
    assert "--sigma" not in advice["command"]
    words = set(ET.parse(tmp_path / "curves.svg").getroot().itertext())
    assert {"Diagnosis: high variance", "Learning curve", "Validation curve for C", "sigma (chosen: 0.005)"} <= words


def test_the_tuned_model_is_a_good_fit(svmcli, exercise, tmp_path):
    run = svmcli("advise", exercise, "--diagnose", "--plot", "curves.PNG")
    assert "Diagnosis: good fit" in run.stdout
    assert run.stdout.count("<- in use") == 2
    assert (tmp_path / "curves.PNG").read_bytes().startswith(b"\x89PNG")


def test_shuffled_labels_are_no_signal(diagnose, exercise, tmp_path):
    table = pd.read_csv(exercise)
    table.assign(y=np.random.default_rng(0).permutation(table.y)).to_csv(tmp_path / "shuffled.csv", index=False)
    assert diagnose("shuffled.csv", "--kernel", "linear")["diagnosis"] == "no-signal"


@pytest.mark.parametrize("seed", range(6))
def test_label_noise_is_not_called_bias(diagnose, tmp_path, seed):
    advice = diagnose(noisy(tmp_path, seed, flipped=0.2), "--kernel", "linear")
    assert advice["train_score"] < 0.87
    assert advice["diagnosis"] == "good-fit"
    assert "--kernel linear" in advice["command"]


def test_curves_on_a_validation_file_are_scikit_learns(diagnose, samples):
    from sklearn.datasets import load_svmlight_file
    from sklearn.svm import SVC

    files = samples / "rings.libsvm", samples / "rings_new.libsvm"
    advice = diagnose(files[0], "--validation", files[1], "--scale", "none", "-C", 1, "--sigma", 4)
    training, held_out = ((X.toarray(), y) for X, y in map(load_svmlight_file, files))

    assert advice["diagnosis"] == "high-bias"
    assert advice["remedies"][0].startswith("Use a smaller sigma")
    for name, curve in advice["validation_curves"].items():
        assert len(curve) > 4
        for point in curve:
            setting = advice["setting"] | {name: point["value"]}
            oracle = SVC(C=setting["C"], gamma=0.5 / setting["sigma"] ** 2).fit(*training)
            assert point["train_score"] == pytest.approx(oracle.score(*training), abs=0.016)
            assert point["cv_score"] == pytest.approx(oracle.score(*held_out), abs=0.016)


def test_a_line_through_a_wave_is_high_bias_in_regression(diagnose, write):
    write("wave.csv", " / ".join(["x,target", *(f"{x:.3f},{np.sin(x):.3f}" for x in np.linspace(0, 9, 80))]))
    advice = diagnose("wave.csv", "--task", "regress", "--route", "linear", "--shuffle")
    assert (advice["diagnosis"], advice["metric"]) == ("high-bias", "r2")
    assert advice["command"] == "svmcli train wave.csv --target target --task regress --shuffle"


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "csv/penguins.csv --target species",
        "csv/titanic_train.csv --target Survived",
        "csv/bank.csv --target y",
        "guide/svmguide1",
        "course/spam.train",
    ],
)
def test_tuned_models_fit_real_files_well(diagnose, real_data, arguments):
    name, *flags = arguments.split()
    assert diagnose(real_data / name, *flags)["diagnosis"] == "good-fit"
