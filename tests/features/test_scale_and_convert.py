"""`scale` against svm-scale and scikit-learn, and `convert` in both directions."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

FROZEN = Path(__file__).parents[1] / "frozen"


def loaded(text):
    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=False, n_features=6)
    return np.column_stack([y, X.toarray()])


@pytest.fixture
def data(tmp_path):
    """Two files of rows with zeros, a constant feature and scales far apart. Returns the first one's X."""
    random = np.random.default_rng(0)
    X = random.normal(1, 2, (2, 40, 6)) * (random.random((2, 40, 6)) < 0.8) * [1, 1e4, 1e-4, 1, 1, 1]
    X[:, :, 3] = 7
    for name, rows in zip(("train", "test"), X, strict=True):
        dump_svmlight_file(rows, np.arange(40) % 3, str(tmp_path / name), zero_based=False)
    return X[0]


@pytest.fixture
def svm_scale(program, tmp_path):
    command = program("svm-scale")
    return lambda *arguments: loaded(subprocess.check_output([command, *arguments], cwd=tmp_path, text=True))


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-9)  # svm-scale writes six digits


@pytest.mark.parametrize("bounds", [("-1", "1"), ("0", "1")])
def test_minmax_is_svm_scale_and_each_restores_the_others_ranges(svmcli, svm_scale, data, bounds):
    ours = svmcli("scale", "train", "--method", "minmax", "--range", *bounds, "--save", "ours")
    assert_close(loaded(ours.stdout), svm_scale("-l", bounds[0], "-u", bounds[1], "-s", "theirs", "train"))

    expected = svm_scale("-r", "theirs", "test")
    assert_close(svm_scale("-r", "ours", "test"), expected)
    assert_close(loaded(svmcli("scale", "test", "--restore", "theirs").stdout), expected)


def test_a_range_file_that_scales_labels_is_restored(svmcli, svm_scale, data):
    expected = svm_scale("-y", "0", "1", "-s", "theirs", "train")

    assert_close(loaded(svmcli("scale", "train", "--restore", "theirs").stdout), expected)


@pytest.mark.parametrize(("method", "oracle"), [("standard", StandardScaler), ("maxabs", MaxAbsScaler)])
def test_other_methods_match_scikit_learn_and_svm_scale_restores_them(svmcli, svm_scale, data, method, oracle):
    ours = loaded(svmcli("scale", "train", "--method", method, "--save", "ours").stdout)

    np.testing.assert_allclose(ours[:, 1:], oracle().fit_transform(data), atol=1e-8)
    assert_close(ours, svm_scale("-r", "ours", "train"))


def test_sparse_rows_stay_sparse_or_get_a_warning(svmcli):
    rows = "".join(f"{i % 2} " + " ".join(f"{5 * i + j}:{j}" for j in range(1, 6)) + "\n" for i in range(30))

    run = svmcli("scale", "-", stdin=rows)
    assert run.stdout.count(":") == 150 and "warning" not in run.stderr
    assert "maxabs" in svmcli("scale", "-", "--method", "minmax", "-q", stdin=rows).stderr


def test_a_scaled_zero_is_absent_in_libsvm_format_and_written_in_csv(svmcli):
    assert svmcli("scale", "-", "--method", "minmax", stdin="1 1:0\n2 1:10\n1 1:20\n").stdout == "1 1:-1\n2\n1 1:1\n"
    assert svmcli("scale", "-", "--method", "minmax", stdin="x,y\n0,1\n10,2\n20,1\n").stdout == "x,y\n-1,1\n0,2\n1,1\n"


def test_csv_keeps_its_dialect_labels_text_and_missing_cells(svmcli, write):
    write("train.csv", "id;t;flag;note;y / 007;1,5;0;=a;01 / 008;NA;1;b;02 / 012;5,5;1;b;01")

    run = svmcli("scale", "train.csv", "--save", "saved.json")

    assert run.stdout == "id;t;flag;note;y\n007;-1;0;=a;01\n008;NA;1;b;02\n012;1;1;b;01\n"
    assert svmcli("scale", "-", "--restore", "saved.json", stdin="flag,T\n1,4.5\n").stdout == "flag,T\n1,0.5\n"
    assert (
        "lacks the column 't'" in svmcli("scale", "-", "--restore", "saved.json", stdin="flag,u\n1,2\n", code=1).stderr
    )


def test_scaling_files_of_earlier_releases_are_restored(svmcli):
    assert (
        svmcli("scale", "-", "--restore", FROZEN / "scaling-1.range", stdin="1 1:5 3:1\n").stdout == "1 1:0.25 3:0.75\n"
    )
    assert svmcli("scale", "-", "--restore", FROZEN / "scaling-1.json", stdin="b,a\n1,5\n").stdout == "b,a\n0.75,0.25\n"


@pytest.mark.parametrize(
    ("rows", "scaling", "cause"),
    [
        ("1 1:5", "x / 0 1 / 1 0", "line 3"),
        ("1 1:5", "x / 0 1 / 2 0 1 / 1 0 1", "line 4"),
        ("1 1:5", "x", "cut short"),
        ("a,y / 1,p", "x / 0 1 / 1 0 1", "not a scaling file for CSV"),
        ("a,y / 1,p", '{"format": "svmcli scaling", "version": 999}', "version 999"),
    ],
)
def test_a_bad_scaling_file_is_refused(svmcli, write, rows, scaling, cause):
    assert cause in svmcli("scale", write("data", rows), "--restore", write("scaling", scaling), code=1).stderr


def test_convert_goes_there_and_back_without_losing_a_digit(svmcli):
    rows = "0.1 0:0.30000000000000004 2:5 4:1e-300\n-7 2:5\n3 2:5 4:-123456789.12345679\n"

    table = svmcli("convert", "-", stdin=rows).stdout

    assert table.splitlines()[:2] == [
        "label,index0,index1,index2,index3,index4",
        "0.1,0.30000000000000004,0,5,0,1e-300",
    ]
    assert svmcli("convert", "-", stdin=table).stdout == rows


def test_convert_numbers_text_labels_and_says_how(svmcli):
    run = svmcli("convert", "-", stdin="x,c,label\n1.5,red,spam\n0,blue,ham\n2,red,ham\n")

    assert run.stdout == "1 1:1.5 3:1\n0 2:1\n0 1:2 3:1\n"
    assert "count from 0: 'ham', 'spam'" in run.stderr


def test_convert_with_a_model_encodes_new_rows_as_training_did(svmcli, write):
    train = write("train.csv", "x,c,label / 1,red,spam / 3,blue,ham / 8,red,ham")
    svmcli("train", train, "-C", "1", "--sigma", "1")
    new = "c,x,label\nred,,spam\nblue,8,\n"

    assert svmcli("convert", "-", "--model", "train.model", stdin=new).stdout == "1 1:3 3:1\n0 1:8 2:1\n"
    scaled = loaded(svmcli("convert", "-", "--model", "train.model", "--scaled", stdin=new).stdout)
    np.testing.assert_allclose(scaled[:, 1], (np.array([3, 8]) - 4) / pd.read_csv(train).x.std(ddof=0))
