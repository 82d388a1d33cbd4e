"""Published results, through the installed command: LIBSVM's practical guide and the course's exercise 6."""

import numpy as np
import pytest

from svmcli.model.kernels import Gaussian

COURSE = ("--kernel", "linear", "--loss", "hinge", "--scale", "none")


@pytest.mark.parametrize(
    ("name", "scale", "C", "gamma", "right", "rows"),
    [
        ("svmguide1", "none", 1, 0.25, 2677, 4000),  # 66.925%
        ("svmguide1", "minmax", 1, 0.25, 3846, 4000),  # 96.15%
        ("svmguide1", "minmax", 2, 2, 3875, 4000),  # 96.875%
        ("svmguide3", "minmax", 128, 0.125, 36, 41),
    ],
)
def test_the_guides_results_come_out_to_the_row(svmcli, real_data, name, scale, C, gamma, right, rows):
    svmcli("train", real_data / "guide" / name, "--scale", scale, "-C", C, "--gamma", gamma, "-o", "m.model")

    figures = svmcli("evaluate", "m.model", real_data / "guide" / f"{name}.t", "--json").json

    assert (np.trace(figures["confusion"]), figures["rows"]) == (right, rows)


def test_the_spam_exercise(svmcli, real_data):
    course = real_data / "course"
    words = dict(line.split() for line in (course / "vocab.txt").read_text().splitlines())

    summary = svmcli("train", course / "spam.train", *COURSE, "-C", 0.1, "--json").json

    assert summary["objective"] == pytest.approx(10.638, abs=0.003)
    for name, right in (("spam.train", 3993), ("spam.test", 989)):
        assert abs(np.trace(svmcli("evaluate", "spam.model", course / name, "--json").json["confusion"]) - right) <= 2
    [weights] = svmcli("inspect", "spam.model", "--top", 5, "--json").json["top_weights"]
    assert [words[weight["feature"]] for weight in weights["for"]] == ["our", "click", "remov", "guarante", "visit"]


@pytest.mark.parametrize(("C", "misses_the_far_left_point"), [(1, True), (100, False)])
def test_a_large_C_bends_to_the_outlier(svmcli, real_data, C, misses_the_far_left_point):
    data = real_data / "course" / "ex6data1.csv"
    table = np.loadtxt(data, delimiter=",", skiprows=1)
    svmcli("train", data, *COURSE, "-C", C)

    predicted = np.array(svmcli("predict", "ex6data1.model", data).column(), float)

    missed = np.flatnonzero(predicted != table[:, 2]).tolist()
    assert missed == [table[:, 0].argmin()] * misses_the_far_left_point


def test_the_gaussian_kernels_value():
    gamma = Gaussian.gamma_of(sigma=2.0)

    similarity = Gaussian(gamma).matrix(np.array([[1.0, 2, 1]]), np.array([[0.0, 4, -1]]))

    assert similarity.item() == pytest.approx(0.324652, abs=5e-7)
