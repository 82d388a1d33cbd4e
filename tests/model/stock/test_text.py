"""A stock model that is cut short, damaged or hostile is refused, with its line."""

import gzip
import random

import pytest

from svmcli.core.errors import SvmcliError
from svmcli.model.check import check_model
from svmcli.model.load import open_model

LIBSVM = b"""svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 3
rho 0.5 -0.25 0.125
label 2 1 3
nr_sv 1 1 1
SV
1 0.5 1:0.25 2:1
-1 0.5 2:-1.5
-0.5 -0.5 1:-1 3:0.75
"""
LIBLINEAR = b"solver_type L2R_LR\nnr_class 2\nlabel 1 -1\nnr_feature 2\nbias 1\nw\n0.5 \n-1.25 \n0.75 \n"


@pytest.mark.parametrize("whole", [LIBSVM, LIBLINEAR])
def test_every_cut_is_refused(write, whole):
    assert open_model(write("model", whole)).summary.task == "classify"
    for size in range(12, len(whole)):
        with pytest.raises(SvmcliError, match=r"line \d+: the file is cut short"):
            open_model(write("model", whole[:size]))


@pytest.mark.parametrize(
    ("whole", "old", "new", "message"),
    [
        (LIBSVM, b"c_svc", b"d_svc", "line 1: svm_type is 'd_svc'"),
        (LIBSVM, b"polynomial", b"precomputed", "has a precomputed kernel"),
        (LIBSVM, b"degree 2", b"degree 2000000000", "degree 2,000,000,000, and the limit is"),
        (LIBSVM, b"gamma 0.5\n", b"", "the header ends without gamma"),
        (LIBSVM, b"gamma 0.5", b"gamma -1", "line 4: gamma is negative"),
        (LIBSVM, b"coef0 1", b"gamma 1", "line 5: expected a new setting"),
        (LIBSVM, b"nr_class 3", b"nr_class 2000000000", "line 6: nr_class holds"),
        (LIBSVM, b"total_sv 3", b"total_sv 2000000000", "line 10: nr_sv adds up to 3"),
        (LIBSVM, b"rho 0.5", b"rho nan", "line 8: it holds nan, so its training failed"),
        (LIBSVM, b"rho 0.5", b"rho", "line 8: expected 3 numbers, but found 2"),
        (LIBSVM, b"label 2 1", b"label 1 1", "line 9: label names a class twice"),
        (LIBSVM, b"nr_sv 1 1 1", b"nr_sv 3 -1 1", "line 10: nr_sv holds -1"),
        (LIBSVM, b"-1 0.5 2", b"-1 2", "line 13: expected a number"),
        (LIBSVM, b"-1 0.5 2", b"-1 0.5 7 2", "line 13: '7' is not an index:value pair"),
        (LIBSVM, b"2:-1.5", b"2:1e200", "line 13: a value is beyond the limit"),
        (LIBSVM, b"3:0.75\n", b"3:0.75\n1 1 1:1\n", "line 15: the file goes on after its 3 support vectors"),
        (LIBLINEAR, b"nr_feature 2", b"nr_feature 2000000000", "line 9: the file is cut short, with 3 of"),
        (LIBLINEAR, b"-1.25", b"inf", "line 8: it holds inf"),
        (LIBLINEAR, b"-1.25", b"1 2", "line 8: expected 1 number, but found 2"),
        (LIBLINEAR, b"2\nlabel 1 -1", b"1\nlabel 1", "trained on one class"),
    ],
)
def test_damage_is_named(write, whole, old, new, message):
    with pytest.raises(SvmcliError, match=message):
        open_model(write("model", whole.replace(old, new)))


@pytest.mark.parametrize("whole", [LIBSVM, LIBLINEAR])
def test_any_change_gives_a_sound_model_or_a_clear_error(write, whole):
    chance, loaded = random.Random(0), 0
    for _ in range(500):
        changed = bytearray(whole)
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(changed))
            changed[at : at + chance.randint(0, 2)] = chance.choice(
                [b"", b"0", b"9", b"-", b" ", b"\n", b"\r", b":", b"\xff", b"\0", b"e99", b"99999999"]
            )
        try:
            check_model(open_model(write("model", bytes(changed))))
            loaded += 1
        except SvmcliError:
            pass
    assert 0 < loaded < 500


def test_windows_line_ends_and_compression_change_nothing(write):
    plain = open_model(write("model", LIBSVM)).function.terms[0]
    packed = open_model(write("model.gz", gzip.compress(LIBSVM.replace(b"\n", b"\r\n") + b"\r\n"))).function.terms[0]

    assert (packed.weights == plain.weights).all()
    assert (packed.centres.toarray() == plain.centres.toarray()).all()


@pytest.mark.parametrize(
    ("ranges", "message"),
    [("x / -1 1 / 1 0 1", "no range for index 2"), ("y / 0 1 / -1 1 / x / -1 1 / 1 0 1 / 2 0 1", "scales the labels")],
)
def test_a_range_file_that_does_not_fit_is_refused(write, ranges, message):
    with pytest.raises(SvmcliError, match=message):
        open_model(write("model", LIBLINEAR), write("range", ranges))


def test_the_command_refuses_a_cut_model_and_a_needless_range_file(svmcli, write):
    write("cut", LIBSVM[:-3])
    write("data", "1 1:1 / -1 1:-1")
    svmcli("train", "data", "-C", 1, "--kernel", "linear", "-o", "ours")

    assert "cut, line 14: the file is cut short" in svmcli("predict", "cut", "data", code=1).stderr
    assert "holds its own scaling" in svmcli("inspect", "ours", "--restore", "cut", code=1).stderr
