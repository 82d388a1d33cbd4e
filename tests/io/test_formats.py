"""What every format of tables promises."""

import gzip
import random

import pandas as pd
import pytest
from formats import FIXED, WRITERS, customers, save
from harness import run
from helpers import warnings
from scipy.io import savemat

import svmcli as api
from svmcli.io.read import FORMATS

OTHERS = sorted(WRITERS.keys() - {"csv"})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for format in WRITERS:
        save(customers(), folder / f"t.{format}")
    savemat(folder / "t.mat", {"X": customers()[["size", "net weight"]], "y": customers().label.to_numpy()})
    run("train", "t.csv", *FIXED, "-o", "csv.model", cwd=folder)
    return folder


def test_every_format_is_tested_here_or_has_its_own_tests():
    assert FORMATS.keys() - WRITERS.keys() == {"libsvm", "mat"}


@pytest.mark.parametrize("format", OTHERS)
def test_it_gives_the_model_of_the_csv_file_under_any_name_and_through_a_pipe(folder, tmp_path, format):
    content = (folder / f"t.{format}").read_bytes()
    (tmp_path / "renamed.csv").write_bytes(content)

    done = run("train", "renamed.csv", *FIXED, "-o", "file.model", cwd=tmp_path)
    run("train", "-", *FIXED, "-o", "pipe.model", stdin=gzip.compress(content), cwd=tmp_path)
    api.train(folder / f"t.{format}", C=1, sigma=2).save(tmp_path / "python.model")

    assert not warnings(done)
    for name in ("file", "pipe", "python"):
        assert (tmp_path / f"{name}.model").read_bytes() == (folder / "csv.model").read_bytes()


@pytest.mark.parametrize("format", OTHERS)
@pytest.mark.parametrize(
    "command",
    [
        ("predict", "csv.model", "{}", "--scores", "--keep", "plan,joined,seen,active,visits,size"),
        ("evaluate", "csv.model", "{}", "--json"),
        ("convert", "{}"),
        ("scale", "{}"),
    ],
    ids=lambda command: command[0],
)
def test_every_command_answers_as_for_the_csv_file(folder, command, format):
    ours, expected = (run(*(word.format(f"t.{f}") for word in command), cwd=folder) for f in (format, "csv"))

    assert ours.stdout == expected.stdout


@pytest.mark.parametrize("format", OTHERS)
def test_split_keeps_the_format_and_the_rows(folder, tmp_path, format):
    for kind in (format, "csv"):
        run("split", folder / f"t.{kind}", "--train", f"{kind}.a", "--test", f"{kind}.b", cwd=tmp_path)
    run("split", folder / f"t.{format}", "--train", "a.csv", "--test", "b.csv", cwd=tmp_path)

    for side in "ab":
        assert (tmp_path / f"{format}.{side}").read_bytes()[:4] == (folder / f"t.{format}").read_bytes()[:4]
        run("convert", f"{format}.{side}", "-o", "back.csv", cwd=tmp_path)
        for name in ("back.csv", f"{side}.csv"):
            pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name), pd.read_csv(tmp_path / f"csv.{side}"))


@pytest.mark.parametrize("format", ["parquet", "xlsx", "mat"])
def test_a_file_cut_short_is_called_damaged(folder, svmcli, format):
    content = (folder / f"t.{format}").read_bytes()

    for size in (len(content) // 2, len(content) - 9):
        assert "damaged or cut short" in svmcli("advise", "-", stdin=content[:size], code=1).stderr


@pytest.mark.parametrize("format", [*OTHERS, "mat"])
def test_changed_bytes_never_end_in_a_crash(folder, svmcli, format):
    generator = random.Random(0)
    for _ in range(8):
        content = bytearray((folder / f"t.{format}").read_bytes())
        for _ in range(3):
            content[generator.randrange(len(content))] = generator.randrange(256)
        done = svmcli("convert", "-", stdin=bytes(content), code=None)
        assert done.code == 0 or (done.code == 1 and "error: " in done.stderr)
