"""A file too large to hold is streamed, and a cluster's workers read its parts: both give the rows of the whole."""

import gzip
import pickle
from unittest.mock import Mock

import numpy as np
import pytest

from svmcli.core.dataset import dense, join
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.workers import Parts, Workers
from svmcli.features.fitting import cache
from svmcli.features.fitting import table as fit_table
from svmcli.features.training_data import read_training
from svmcli.io.formats.csv import parser as csv_parser

ROWS = 3000
KEPT = ROWS - 60 - ROWS // 4  # the others have no label, or a weight of 0
OPTIONS = ReadOptions(weight="w")


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Sorted by label, with a class in the last row alone, a town in the second half alone, and odd lines."""
    monkeypatch.setattr(csv_parser, "BLOCK_BYTES", 5000)
    labels = ["" if row % 50 == 7 else "ab"[row * 2 // ROWS] for row in range(ROWS - 1)] + ["c"]
    towns = ["Sète" if row % 3 else '"Le\nMans"' if row < ROWS / 2 else "Pau" for row in range(ROWS)]
    lines = [f"{row * 37 % 1000 / 8},{towns[row]},{row % 4},p{row // 6},{labels[row]}" for row in range(ROWS)]
    lines[1000:1000] = ["# checked", "", ",,,,"]
    (tmp_path / "d.csv").write_bytes("\r\n".join(["\ufeffx,town,w,who,label", *lines, "Total,,,,", ""]).encode())
    return tmp_path / "d.csv"


def test_past_the_budget_the_encoder_is_fitted_to_a_sample_and_every_row_is_streamed(path, monkeypatch):
    options = ReadOptions(weight="w", ignore=("who",))
    whole = read_training(path, options, Listener())
    monkeypatch.setattr(cache, "MEMORY_BUDGET", 20_000)
    monkeypatch.setattr(fit_table, "SAMPLE_BYTES", 20_000)

    data = read_training(path, options, Listener())

    assert data.encoded.on_disk and not whole.encoded.on_disk and data.rows == KEPT
    assert data.labels.names == ("a", "b", "c") and data.encoder.feature_names() == whole.encoder.feature_names()
    assert np.array_equal(data.repeats["who"], whole.repeats["who"]) and np.array_equal(data.lines, whole.lines)
    for found in (data.load(), join(list(data.blocks())), join(list(data.blocks()))):
        assert np.array_equal(found.X, whole.load().X) and np.array_equal(found.y, whole.y)
        assert np.array_equal(found.weights, whole.weights)


class Elsewhere(Workers):
    """Stands for a cluster that sees the file: pieces go to it pickled."""

    def can_read(self, path):
        return True

    def place_small(self, pieces):
        return Parts(pickle.loads(pickle.dumps(pieces)))


@pytest.mark.parametrize("budget", [20_000, cache.MEMORY_BUDGET])
def test_parts_give_the_rows_and_findings_of_the_whole(path, monkeypatch, budget):
    monkeypatch.setattr(cache, "MEMORY_BUDGET", budget)
    monkeypatch.setattr(fit_table, "SAMPLE_BYTES", 20_000)
    here, there, chosen = Mock(Listener), Mock(Listener), np.arange(KEPT) % 700 < 5
    whole = read_training(path, OPTIONS, here)

    data = read_training(path, OPTIONS, there, workers=Elsewhere())

    assert data.encoder == whole.encoder and there.warn.call_args_list == here.warn.call_args_list != []
    assert np.array_equal(data.repeats["who"], whole.repeats["who"]) and np.array_equal(data.lines, whole.lines)
    assert data.statistics().variance == pytest.approx(whole.statistics().variance)
    pieces = [read() for read in pickle.loads(pickle.dumps(data.readers())).values()]
    assert len(pieces) > 10 and list(data.readers())[1] == len(pieces[0])
    rows = whole.load()
    for found, expected in ((join(pieces), rows), (data.load(), rows), (data.take(chosen), rows.take(chosen))):
        assert np.array_equal(dense(found.X), dense(expected.X))
        assert np.array_equal(found.y, expected.y) and np.array_equal(found.weights, expected.weights)


def test_a_part_names_the_line_of_a_bad_cell_and_refuses_a_changed_file(path):
    data, content = read_training(path, OPTIONS, Listener(), workers=Elsewhere()), path.read_bytes()

    path.write_bytes(content.replace(b",3,p499,c", b",?,p499,c"))
    with pytest.raises(SvmcliError, match=f"line {len(content.splitlines()) - 1}: the weight"):
        read_training(path, OPTIONS, Listener(), workers=Elsewhere())
    path.write_bytes(content[:-100])
    with pytest.raises(SvmcliError, match="or another one"):
        data.readers()[0]()


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: content.decode().encode("utf-16")])
def test_a_file_that_cannot_be_read_from_the_middle_is_read_whole(path, pack):
    path.write_bytes(pack(path.read_bytes()))

    data = read_training(path, OPTIONS, Listener(), workers=Elsewhere())

    assert data.rows == KEPT and not data.readers()


@pytest.mark.parametrize(("usual", "odd"), [("0", "1"), ("", "5"), ("no", "yes")])
def test_a_column_that_varies_only_outside_the_sample_is_kept(tmp_path, monkeypatch, usual, odd):
    monkeypatch.setattr(csv_parser, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(cache, "MEMORY_BUDGET", 20_000)
    monkeypatch.setattr(fit_table, "SAMPLE_BYTES", 2000)
    rows = [f"{row % 7}.5,3,{odd if row % 1000 == 777 else usual},{'ab'[row % 2]}" for row in range(ROWS)]
    (tmp_path / "d.csv").write_text("\n".join(["x,same,flag,label", *rows]))

    data = read_training(tmp_path / "d.csv", ReadOptions(), Listener())

    assert [column.name for column in data.encoder.used] == ["x", "flag"]
    assert np.count_nonzero(data.load().X[:, -1]) == 3
