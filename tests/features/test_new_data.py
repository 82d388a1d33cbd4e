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


MONTHS = "day,label / " + " / ".join(
    f"{day}/{month:02}/2024,{'ab'[month > 6]}" for day in (15, 20) for month in (1, 2, 11)
)


def test_a_few_dates_do_not_overturn_the_models_order(predict):
    assert "line 3" in predict(MONTHS, "day / 02/11/2024 / 01/25/2024", code=1, here=True).stderr
    assert "line 2" in predict(MONTHS, "day / 01/25/2024 / 25/01/2024 / 26/01/2024", code=1, here=True).stderr
    many = "day / 02/11/2024 / 01/25/2024 / 11/13/2024 / 11/30/2024"
    assert predict(MONTHS, many, here=True).column() == ["a", "a", "b", "b"]


SMALL = "a,b,label / 1.05,0,lo / 1.3,1,lo / 1.8,0,hi / 2.45,1,hi"
WIDE = "a,b,label / 0.5,0,lo / 3.25,1,lo / 1500.5,0,hi / 2400.5,1,hi"
LARGE = "a,b,label / 20000,0,lo / 21000,5,lo / 20000,1500,hi / 21000,2400,hi"


@pytest.mark.parametrize(
    ("training", "rows", "expected"),
    [
        (SMALL, "a;b / 1.211;0 / 2.311;1", ["lo", "hi"]),
        (WIDE, "a\tb / 1.900\t0", ["lo"]),
        (WIDE, "a;b / 1.900;0 / 0,5;0 / 2,5;1 / 3,25;1", ["hi", "lo", "lo", "lo"]),
        (LARGE, "a;b / 20.500;1.900 / 20.100;4 / 20.900;2", ["hi", "lo", "lo"]),
        (LARGE, "a;b / 20.500;4", ["lo"]),
    ],
)
def test_a_number_that_reads_two_ways_takes_the_reading_that_the_data_supports(predict, training, rows, expected):
    run = predict(training, rows, here=True)

    assert run.column() == expected and not warnings(run)


@pytest.mark.parametrize(
    ("training", "rows", "place"),
    [
        (SMALL, 'a,b / 1.211,0 / "1,5",1', "line 3: '1,5'"),
        (WIDE, 'a,b / 1.211,0 / "1,5",1', "line 3: '1,5'"),
        (WIDE, "a;b / 1.211;0 / 2;0,5", "line 3: '0,5'"),
        (WIDE, "a;b / 3;0 / 1.900;0", "line 3: '1.900'"),
        (LARGE, "a\tb / 20000\t1.900", "line 2: '1.900'"),
    ],
)
def test_a_decimal_mark_that_the_data_cannot_settle_is_an_error(predict, training, rows, place):
    error = predict(training, rows, code=1, here=True).stderr

    assert place in error and "--decimal" in error


@pytest.mark.parametrize(("first", "last"), [(1938, 2004), (2021, 2050), (1920, 1960), (1950, 1964), (1990, 2020)])
@pytest.mark.parametrize("digits", [2, 4])
def test_a_century_is_cut_where_the_years_leave_their_widest_gap(svmcli, write, first, last, digits):
    rows = (f"21/03/{str(year)[-digits:]},{year - first + 0.5}" for year in range(first, last + 1))
    options = "--kernel", "linear", "-C", 1000, "--task", "regress", "--shuffle"
    svmcli("train", write("old.csv", " / ".join(["day,y", *rows])), *options, "-o", "m", here=True)
    new = write("new.csv", f"day / 21/03/{first} / 21/03/{first % 100} / 21/03/{last} / 21/03/{last % 100:02}")

    answers = list(map(float, svmcli("predict", "m", new, here=True).column()))

    assert answers == pytest.approx([0.5, 0.5, last - first + 0.5, last - first + 0.5], abs=0.5)


def test_a_column_that_is_empty_in_every_row_draws_a_warning(predict):
    [warning] = warnings(predict(PLANE, "a,b / ,2 / NA,-2", "-q", here=True))

    assert "'a' is empty in every row" in warning
    assert not warnings(predict(PLANE, "a,b / ,2 / 1,-2", here=True))
