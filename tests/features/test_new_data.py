"""`predict` gives an answer for every row, in order, and says what it had to guess."""

import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import warnings

import svmcli as api
from svmcli.io.formats import libsvm
from svmcli.io.formats.csv import parser as csv_parser

PLANE = "a,b,label / 1,2,hi / 2,1,hi / 3,3,hi / -1,-2,lo / -2,-1,lo / -3,-3,lo"
LINE = "a,label / 1,hi / 2,hi / -1,lo / -2,lo"
NAMED = "firm,a,label / Acme,1,hi / Total,2,hi / Acme,-1,lo / Total,-2,lo"


@pytest.fixture
def predict(svmcli, write):
    def train_and_predict(training, rows, *options, code=0, here=False):
        svmcli("train", write("train.txt", training), "--kernel", "linear", "-C", "10", "-o", "m.model")
        return svmcli("predict", "m.model", write("new.txt", rows).name, *options, code=code, here=here)

    return train_and_predict


@pytest.mark.parametrize("block_bytes", [1, 1000])
@pytest.mark.parametrize(
    ("training", "rows"),
    [
        (PLANE, "a,b / 2,2 / , / -2,-2 / NA,NA / 2,1 / , /  / ,"),
        (PLANE, 'a,b / 2,2 /  / "","" / -2,-2 /  ,  / 2,1'),
        (LINE, 'a / 2 /  / -2 / "" / 2 /  / '),
        ("1 1:1 / -1 1:-1", "1:2 /  / # a comment / 1:-2 /  / 1:2 / "),
    ],
)
def test_an_empty_row_keeps_its_place_unless_it_ends_the_file(predict, monkeypatch, training, rows, block_bytes):
    monkeypatch.setattr(csv_parser, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(libsvm, "BLOCK_BYTES", block_bytes)
    high, low = ("1", "-1") if ":" in rows else ("hi", "lo")

    run = predict(training, rows, "--scores", here=True)

    assert run.column() == [high, "", low, "", high]
    assert [bool(score) for score in run.column("score")] == [True, False, True, False, True]
    [warning] = warnings(run)
    assert "2 empty rows" in warning


def test_an_empty_first_row_keeps_its_place_without_a_header(predict):
    assert predict(PLANE, ", / 2,2 / -2,-2").column() == ["", "hi", "lo"]


def test_in_python_an_empty_row_has_no_answer(write):
    model = api.train(write("train.csv", PLANE), kernel="linear", C=10, probabilities=True)
    frame = pd.DataFrame({"a": [2, None, -2], "b": [2, None, -2]})

    for data in (frame, write("new.csv", "a,b / 2,2 / , / -2,-2")):
        with pytest.warns(api.SvmcliWarning, match="1 empty row"):
            assert model.predict(data).tolist() == ["hi", None, "lo"]
            assert np.isnan(model.predict_proba(data)).all(axis=1).tolist() == [False, True, False]


def test_a_row_that_could_be_data_is_answered_or_refused(predict):
    assert "line 3" in predict(PLANE, "a,b / 2,2 / # 1,2 / -2,-2", code=1).stderr
    assert predict(PLANE, "a,b / 2,2 / # checked, by Ann / -2,-2").column() == ["hi", "lo"]
    assert predict(NAMED, "firm,a / Acme,2 / # 1,-2 / Total,-2").column() == ["hi", "lo", "lo"]
    assert predict(NAMED, "firm,a / Acme,2 / Acme,3 / Acme,-1 / Total,4").column() == ["hi", "hi", "lo"]


def test_a_second_header_is_skipped_or_if_its_order_differs_refused(predict):
    assert predict(PLANE, "a,b / 2,2 / \ufeffA,B / -2,-2").column() == ["hi", "lo"]
    assert "line 3: a second header" in predict(PLANE, "a,b / 2,2 / b,a / -2,-2", code=1).stderr


def test_kept_cells_are_copied_as_they_are(predict):
    run = predict(LINE, b'note\ta\r\n"x\ry"\t1\r\n  z\t-1\r\n"a\t1\nb"\t1\r\n007\t-1\r\n', "--keep", "note")

    assert run.column("note") == ["x\ry", "  z", "a\t1\nb", "007"]


def test_millions_of_empty_lines_are_passed_over(predict):
    assert predict(LINE, gzip.compress(b"a\n1\n-1\n" + b"\n" * 5_000_000, 1)).column() == ["hi", "lo"]


def hours(zone):
    rows = (f"2024-03-{hour // 24 + 1:02} {hour % 24:02}:00{zone},{'ab'[hour % 24 < 12]}" for hour in range(0, 240, 5))
    return " / ".join(["at,label", *rows])


def test_a_bare_time_is_in_the_zone_of_training(predict):
    run = predict(hours("-05:00"), "at / 2024-03-04 09:00-05:00 / 2024-03-04 14:00Z / 2024-03-04 09:00", "--scores")

    assert len(set(run.column("score"))) == 1 and not warnings(run)


@pytest.mark.parametrize(
    ("zone", "cell", "assumed"),
    [
        ("-05:00", "2024-03-04 09:00 EST", "UTC-05:00"),
        ("", "2024-03-04 09:00+02:00", "moved to UTC"),
        ("", "2024-03-04", "midnight"),
        ("", "2024-03", "first of its month"),
        ("", "2024-04-20 09:00", "past training's last, 2024-03-10"),
    ],
)
def test_a_date_that_needs_a_guess_gets_one_warning(predict, zone, cell, assumed):
    [warning] = warnings(predict(hours(zone), f"at / {cell}"))

    assert assumed in warning and cell in warning and "line 2" in warning
