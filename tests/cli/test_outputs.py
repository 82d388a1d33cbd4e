"""An output holds what its name promises, a command that fails leaves none, and no option is taken in vain."""

import pandas as pd
import pytest
from formats import FIXED, customers, save
from harness import run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    run("train", save(customers(), folder / "t.csv"), *FIXED, cwd=folder)
    run("convert", "t.csv", "-o", "t.libsvm", cwd=folder)
    return folder


def refusal(folder, command, code=2):
    before = set(folder.iterdir())
    done = run(*command.split(), cwd=folder, code=code, here=True)
    assert set(folder.iterdir()) == before
    return done


def test_a_missed_requirement_leaves_no_file_and_prints_the_figures(folder):
    assert refusal(folder, "evaluate t.model t.csv --require accuracy=1 -o gate.json", code=1).json["passed"] is False


@pytest.mark.parametrize(
    "command",
    [
        "predict t.model t.csv -o out.xlsx",
        "predict t.model t.csv -o out.JSON.gz",
        "evaluate t.model t.csv -o out.xlsx",
        "split t.csv --train a.csv --test b.xlsx",
        "split t.libsvm --train a.csv --test b.libsvm",
        "scale t.csv -o out.arff",
        "scale t.libsvm -o out.csv",
        "convert t.csv -o out.feather",
        "convert t.libsvm -o out.libsvm",
        "convert t.csv --model t.model -o out.csv",
    ],
)
def test_a_name_that_promises_another_format_is_refused(folder, command):
    assert "cannot be written here" in refusal(folder, command).stderr


@pytest.mark.parametrize(
    "command", ["predict t.model t.csv --keep plan -o", "convert t.csv -o", "split t.csv --test rest.csv --train"]
)
def test_a_tsv_file_has_tabs(folder, command):
    for name in ("out.csv", "out.tsv"):
        run(*command.split(), name, cwd=folder, here=True)

    assert pd.read_csv(folder / "out.tsv", sep="\t").equals(pd.read_csv(folder / "out.csv"))


@pytest.mark.parametrize("flag", ["--ignore", "--numeric", "--categorical", "--text", "--date"])
@pytest.mark.parametrize(
    "command",
    [
        "predict t.model t.csv",
        "evaluate t.model t.csv",
        "report t.model t.csv",
        "convert t.csv --model t.model",
        "convert t.csv -o out.parquet",
        "scale t.csv --restore t.json",
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(folder, command, flag):
    assert flag in refusal(folder, f"{command} {flag} size").stderr


def test_a_range_file_for_our_own_model_is_pointed_to_scale(folder):
    assert "svmcli scale DATA --restore" in refusal(folder, "predict t.model t.csv --restore t.csv", code=1).stderr
