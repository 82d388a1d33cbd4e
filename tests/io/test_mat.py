import struct

import numpy as np
import pytest
from formats import FIXED, refusal_under_a_cap
from helpers import blobs, warnings, write_csv, write_libsvm
from scipy.io import loadmat, savemat
from scipy.sparse import csc_array

import svmcli as api

X, Y = blobs(90, 2)
X = np.maximum(X, 0)
COURSE = {"X": X[:60], "y": Y[:60, None].astype(float), "Xval": X[60:], "yval": Y[60:].astype(np.uint8)}


@pytest.fixture
def course(tmp_path):
    savemat(tmp_path / "t.mat", COURSE, do_compression=True)
    write_csv(tmp_path / "train.csv", X[:60], Y[:60])
    write_csv(tmp_path / "val.csv", X[60:], Y[60:])


@pytest.mark.usefixtures("course")
def test_it_gives_the_model_of_the_csv_file_and_each_model_reads_the_other(svmcli, tmp_path):
    done = svmcli("train", "t.mat", *FIXED)
    svmcli("train", "train.csv", *FIXED)
    expected = svmcli("predict", "train.model", "val.csv", "--scores").stdout

    assert not warnings(done) and "read 'X', 'y', and not 'Xval', 'yval' (--variables)" in done.stderr
    assert svmcli("predict", "t.model", "val.csv", "--scores").stdout == expected
    for model, variables in (("t.model", "Xval,yval"), ("train.model", "Xval")):
        assert svmcli("predict", model, "t.mat", "--variables", variables, "--scores").stdout == expected
    assert len(api.load(tmp_path / "t.model").predict(tmp_path / "t.mat", variables=("Xval", "yval"))) == 30


@pytest.mark.usefixtures("course")
def test_as_a_validation_file_it_gives_its_validation_rows(svmcli):
    ours, expected = (
        svmcli("train", data, "--validation", other, *FIXED, "--json").json["cv_score"]
        for data, other in (("t.mat", "t.mat"), ("train.csv", "val.csv"))
    )

    assert ours == expected


def test_the_labels_are_never_taken_for_a_feature(svmcli, write, tmp_path):
    rows = [",".join(map(str, [y, *x])) for x, y in zip(X.tolist(), Y, strict=True)]
    svmcli("train", write("first.csv", " / ".join(["label,a,b,c,d", *rows])), *FIXED)
    savemat(tmp_path / "test.mat", {"Xtest": X, "ytest": Y, "narrow": X[:, :3]})

    ours, expected = (svmcli("evaluate", "first.model", data, "--json").json for data in ("test.mat", "first.csv"))

    assert ours == expected
    error = svmcli("predict", "first.model", "test.mat", "--variables", "narrow,ytest", code=1).stderr
    assert "3 features, but the model was trained on 4" in error


def test_a_sparse_matrix_gives_the_model_of_libsvm_format(svmcli, tmp_path):
    savemat(tmp_path / "a", {"X": csc_array(X), "y": Y}, appendmat=False)
    savemat(tmp_path / "dense.mat", {"X": X})
    write_libsvm(tmp_path / "b", X, Y)

    for name in "ab":
        svmcli("train", name, *FIXED)
    svmcli("scale", "b", "--save", "range")

    assert (tmp_path / "a.model").read_bytes() == (tmp_path / "b.model").read_bytes()
    assert svmcli("predict", "a.model", "dense.mat").stdout == svmcli("predict", "b.model", "b").stdout
    assert svmcli("scale", "a", "--restore", "range").stdout == svmcli("scale", "b").stdout


@pytest.mark.parametrize("form", [np.asarray, csc_array])
def test_split_writes_the_same_variables(svmcli, tmp_path, form):
    savemat(tmp_path / "t.mat", {"X": form(X), "y": Y})

    svmcli("split", "t.mat", "--train", "a.mat", "--test", "b.mat", "--test-size", 0.2)

    sides = [loadmat(tmp_path / f"{side}.mat") for side in "ab"]
    rows = [np.column_stack([csc_array(side["X"]).toarray(), side["y"].ravel()]).tolist() for side in sides]
    assert len(rows[1]) == 18 and sorted(rows[0] + rows[1]) == sorted(np.column_stack([X, Y]).tolist())


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"data": X, "labels": Y}, "It has 'data', 'labels'"),
        ({"X": X.T, "y": Y}, "transposed"),
        ({"X": X, "y": np.eye(2)[Y]}, "'y' is 90 by 2"),
        ({"X": X * 1j, "y": Y}, "complex"),
        ({"X": {"field": X}, "y": Y}, "struct array"),
        ({"X": np.zeros((2, 2, 2)), "y": Y}, "2 by 2 by 2"),
        ({"X": np.where(X > 3, np.inf, X), "y": Y}, "t.mat, row"),
    ],
)
def test_what_is_not_examples_and_labels_is_refused(svmcli, tmp_path, variables, words):
    savemat(tmp_path / "t.mat", variables)

    assert words in svmcli("train", "t.mat", code=1).stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "v7.3"), (b"# Created by Octave 9\n# name: X\n", "Octave")],
)
def test_other_versions_are_refused_by_name(svmcli, content, words):
    error = svmcli("train", "-", stdin=content, code=1).stderr

    assert words in error and "-v7" in error


def test_a_file_that_expands_hugely_is_refused(tmp_path):
    savemat(tmp_path / "zeros.mat", {"X": np.zeros((12_000, 10_000), np.uint8)}, do_compression=True)
    savemat(tmp_path / "tall.mat", {"X": csc_array(np.eye(77, 3))})
    tall = (tmp_path / "tall.mat").read_bytes().replace(struct.pack("ii", 77, 3), struct.pack("ii", 2**31 - 1, 3))
    (tmp_path / "tall.mat").write_bytes(tall)

    for name in ("zeros.mat", "tall.mat"):
        assert "unpacks past the limit" in refusal_under_a_cap("train", name, cwd=tmp_path)


@pytest.mark.parametrize(("place", "byte"), [(176, 99), (145, 8), (144, 5)], ids=["type", "complex", "sparse"])
def test_a_changed_byte_that_would_crash_scipy_is_called_damage(svmcli, tmp_path, place, byte):
    savemat(tmp_path / "t.mat", {"X": X, "y": Y})
    content = bytearray((tmp_path / "t.mat").read_bytes())
    content[place] = byte

    assert "damaged" in svmcli("train", "-", stdin=bytes(content), code=1).stderr


def test_an_object_beside_the_matrices_is_passed_over(svmcli, tmp_path):
    savemat(tmp_path / "t.mat", COURSE)
    names = b"".join(struct.pack("<II8s", 1, len(name), name) for name in (b"title", b"MCOS", b"string"))
    opaque = struct.pack("<4I", 6, 8, 17, 0) + names + struct.pack("<II", 14, 0)
    with open(tmp_path / "t.mat", "ab") as file:
        file.write(struct.pack("<II", 14, len(opaque)) + opaque)

    assert "'yval', 'title'" in svmcli("train", "t.mat", "--validation", "t.mat", *FIXED).stderr
    assert "'title' is an object" in svmcli("train", "t.mat", "--variables", "X,title", code=1).stderr


def test_version_4_is_told_how_to_be_saved(svmcli, tmp_path):
    savemat(tmp_path / "t.mat", COURSE, format="4")

    assert "-v7" in svmcli("train", "t.mat", code=1).stderr
