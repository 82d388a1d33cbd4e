"""The readers, on generated input: round trips, any bytes, and blocks of any size."""

import csv
import io
import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

from svmcli.core.dataset import dense, stack
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.fitting import cache
from svmcli.features.new_data import read_new
from svmcli.features.training_data import read_training
from svmcli.io import numerals
from svmcli.io.formats import libsvm
from svmcli.io.formats.csv import parser as csv_parser
from svmcli.io.formats.csv.output import csv_lines
from svmcli.io.numerals import is_missing, parse_numbers, typed_number
from svmcli.io.read import open_source
from svmcli.model.tasks import TASKS

seeded = settings(
    max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
finite = st.floats(-1e99, 1e99)
block_sizes = st.integers(1, 80)
TRICKY = '1|-2.5|1e3|007|| |NA|nan|inf|True|a|b | c|"q"|"x,y"|"1"|""|it"s|"|#|1_0|1,5|é'.split("|")  # noqa: SIM905
TRICKY.append("9" * 22)
BARE = [cell for cell in TRICKY if '"' not in cell and cell != "#"]
FRAGMENTS = [*TRICKY, *",,,;\t|:: \n\n\n\r\0\ufeff$", "1:1", "qid:", "2024-01-31", "1/2/2024", "Total"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "data"


def in_blocks(size):
    return mock.patch.object(csv_parser, "BLOCK_BYTES", size)


def read_cells(path, options, as_text):
    with open_source(path, options, Listener()) as source:
        tables = list(source.tables(as_text))
    rows = [row for table in tables for row in zip(*(cells.as_list() for cells in table.columns), strict=True)]
    return rows, [line for table in tables for line in table.lines]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except SvmcliError as error:
        return error.message


@seeded
@given(
    rows=st.lists(st.tuples(*[st.text('ab1,;|\t"\n\r é漢', max_size=6)] * 2), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;|\t"),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    size=block_sizes,
)
def test_what_the_csv_module_writes_is_read_back(path, rows, delimiter, newline, quoting, size):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    # The csv module leaves a CR bare unless its line ends have one.
    newline = "\r\n" if "\r" in "".join(map("".join, rows)) else newline
    with open(path, "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter, lineterminator=newline, quoting=quoting).writerows(
            [("n", "p", "q"), *rows]
        )
    options = ReadOptions(delimiter=delimiter, header=True, encoding="utf-8")

    assert read_cells(path, options, range(3))[0] == rows
    with in_blocks(size):
        assert read_cells(path, options, range(3))[0] == rows


@pytest.mark.parametrize("header", [[], [("x", "note", "label")]])
@pytest.mark.parametrize("note", ["a\nb", "a;b\nc;d", "a,b\nc", "a\n\nb"])
@pytest.mark.parametrize("every", [1, 9])
def test_a_line_break_in_a_middle_cell_of_the_first_row_needs_no_options(path, header, note, every):
    rows = [(f"{row},5", "c" if row % every else note, "pq"[row % 2]) for row in range(8)]
    with open(path, "w", newline="") as stream:
        csv.writer(stream, delimiter=";").writerows(header + rows)

    found, _ = read_cells(path, ReadOptions(), range(3))

    assert [tuple(row) for row in found] == rows


def test_joined_files_may_each_have_a_byte_order_mark_and_a_quoted_header(path):
    path.write_bytes('"x","y"\n1,a\n2,b\n'.encode("utf-8-sig") + '"x","y"\n3,a\n'.encode("utf-8-sig"))

    assert read_cells(path, ReadOptions(), range(2)) == ([("1", "a"), ("2", "b"), ("3", "a")], [2, 3, 5])


@seeded
@given(st.lists(st.tuples(st.text('a=+-1,"\n\r '), st.text('a=+-1,"\n\r ')), min_size=1))
def test_the_csv_module_reads_back_what_is_written(rows):
    written = csv_lines(list(zip(*rows, strict=True)), escape=False)

    assert list(map(tuple, csv.reader(io.StringIO(written, newline="")))) == rows


@settings(seeded, max_examples=400)
@given(
    rows=st.lists(st.lists(st.sampled_from(TRICKY), min_size=3, max_size=3) | st.just([]), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t "),
    decimal=st.sampled_from(".,"),
    size=block_sizes,
)
def test_blocks_of_any_size_give_the_same_cells_or_the_same_error(path, rows, delimiter, decimal, size):
    path.write_text("".join(delimiter.join(row) + "\n" for row in [["p", "q", "r"], *rows]), encoding="utf-8")
    options = ReadOptions(delimiter=delimiter, decimal=decimal, header=True, encoding="utf-8")
    expected = outcome(read_cells, path, options, range(3))

    with in_blocks(size):
        found = outcome(read_cells, path, options, range(3))

    # Of several faults, smaller blocks may meet another first.
    assert str(path) in found if isinstance(expected, str) else found == expected


@seeded
@given(
    rows=st.lists(st.lists(st.sampled_from(BARE), min_size=3, max_size=3) | st.just([]), min_size=1, max_size=8),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    size=block_sizes,
)
def test_bare_cells_come_back_as_typed_with_their_lines(path, rows, newline, size):
    path.write_bytes("".join(";".join(row) + newline for row in [["p", "q", "r"], "123", *rows]).encode())
    expected = {line: tuple(row) for line, row in enumerate(["123", *rows], 2) if "".join(row).strip()}

    with in_blocks(size):
        found = read_cells(path, ReadOptions(delimiter=";", header=True, encoding="utf-8"), range(3))

    assert found == (list(expected.values()), list(expected))


@settings(seeded, max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from([*"0159.,-()$%e '", "000", "kr.", "kg", "−", "\u00a0", "５"]), max_size=6)),
    st.sampled_from(".,"),
    st.sampled_from([0, 0, numerals.FEW_TEXTS]),
)
def test_a_column_of_numbers_is_read_as_each_cell_is(parts, decimal, few):
    texts = ["$1,200.50", "(3 kg)", *map("".join, parts)]
    expected = [typed_number(text, decimal) or typed_number(text, ",."[decimal == ","]) for text in texts]

    with mock.patch.object(numerals, "FEW_TEXTS", few):
        parsed = parse_numbers(texts, decimal)

    for text, number, value, unit in zip(texts, expected, parsed.values, parsed.units, strict=True):
        if number:
            assert (value, unit) == number, text
        elif not text.strip().endswith((".", ",")) and not is_missing(text):
            assert math.isnan(value) or value == float(text.replace(",", ".")), text


@seeded
@given(st.lists(st.tuples(finite, finite), min_size=2, max_size=10), block_sizes)
def test_csv_numbers_keep_every_digit(path, rows, size):
    path.write_text("a,b,label\n" + "".join(f"{a!r},{b!r},{i % 2}\n" for i, (a, b) in enumerate(rows)))

    with in_blocks(size), mock.patch.object(cache, "MEMORY_BUDGET", size):
        X = read_training(path, ReadOptions(numeric=("a", "b")), Listener()).load().X

    assert X.tolist() == [list(row) for row in rows]


@seeded
@given(st.lists(st.dictionaries(st.integers(1, 30), finite), min_size=1, max_size=8), block_sizes)
def test_libsvm_format_is_read_as_scikit_learn_reads_it(path, rows, size):
    lines = [f"{i % 2} " + " ".join(f"{k}:{row[k]!r}" for k in sorted(row)) for i, row in enumerate([{1: 1.0}, *rows])]
    path.write_text("\n".join(lines))
    X, y = load_svmlight_file(str(path), zero_based=False)

    with mock.patch.object(libsvm, "BLOCK_BYTES", size), mock.patch.object(cache, "MEMORY_BUDGET", size):
        data = read_training(path, ReadOptions(), Listener())

    assert np.array_equal(dense(data.load().X), X.toarray()[:, data.encoder.indices - 1])
    assert np.array_equal(data.y, y)


def content(rows):
    return rows.labels.as_list(), *(part.tolist() for part in (rows.starts, rows.indices, rows.values, rows.lines))


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(["+1", "-1", "2.5e3"]), st.dictionaries(st.integers(0, 10**9), finite))),
    st.sampled_from([" ", "\t", "  "]),
    st.booleans(),
)
def test_the_fast_libsvm_parser_takes_every_regular_block(rows, gap, use_arrow):
    lines = [gap.join([label, *(f"{i}:{row[i]!r}" for i in sorted(row))]) for label, row in [("0", {1: 1.0}), *rows]]
    block = "\n".join(lines) + "\n"

    assert content(libsvm.parse_regular(block, 1, use_arrow)) == content(libsvm.parse_plain(block, 1, "data"))


@settings(seeded, max_examples=300)
@given(
    st.lists(st.sampled_from(["\n1 ", " 2:", " 7:", " 9:1", "\n-1 1:1", *"1.e-+: \t\n"]), max_size=10),
    st.booleans(),
)
def test_damaged_libsvm_lines_give_the_plain_parsers_rows_or_its_error(fragments, use_arrow):
    block = "1 1:1" + "".join(fragments) + "\n"

    found = outcome(lambda: content(libsvm.parse_block("data", use_arrow, (1, block.encode()))))

    assert found == outcome(lambda: content(libsvm.parse_plain(block, 1, "data")))


@settings(seeded, max_examples=400)
@given(
    st.binary(max_size=40)
    | st.lists(st.sampled_from(FRAGMENTS), max_size=30).map(lambda parts: "".join(parts).encode()),
    st.sampled_from([b"", b"x,y\n1,a\n2,b\n", b"1 1:1\n0 2:1\n"]),
    st.sampled_from(["classify", "regress", "outliers"]),
)
def test_any_bytes_give_finite_numbers_or_a_clear_error(path, content, start, task):
    path.write_bytes(start + content)
    data = outcome(lambda: read_training(path, ReadOptions(), Listener(), targets=TASKS[task].targets))

    if isinstance(data, str):
        assert str(path) in data
        return
    assert math.isfinite(data.load().X.sum())
    encoder = data.encoder
    path.write_bytes(content)
    X = outcome(lambda: stack([block.X for block in read_new(path, encoder, data.labels, ReadOptions(), Listener())]))
    assert str(path) in X if isinstance(X, str) else math.isfinite(X.sum())
