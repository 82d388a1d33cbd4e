"""The manual's table of the stock programs' flags is complete, and its equivalents give the stock answers."""

import re
import subprocess
import sys

import numpy as np
import pytest
from harness import ROOT, run
from helpers import blobs, write_libsvm


@pytest.mark.parametrize(
    ("name", "heading"),
    [(name, name) for name in ("svm-train", "svm-predict", "svm-scale", "liblinear-train")] + [("svm-grid", "grid.py")],
)
def test_the_table_has_every_flag(program, name, heading):
    interpreter = [sys.executable] if heading.endswith(".py") else []  # its first line wants a `python` on PATH
    usage = subprocess.run([*interpreter, program(name)], capture_output=True, text=True).stdout
    flags = set(re.findall(r"^-\w+", usage.replace("-wi", "-wLABEL"), re.MULTILINE))
    section = (ROOT / "docs/ecosystem.md").read_text().split(f"### {heading}\n")[1].split("###")[0]
    first_column = " ".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE))

    assert flags and flags <= set(re.findall(r"`(-\w+)", first_column))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("-c 8 -g 0.5 -w1 3", "-c 8 -g 0.5 --class-weight 1=3"),
        ("-s 1 -n 0.3 -g 0.5", "--nu 0.3 -g 0.5"),
        ("-s 2 -n 0.3 -g 0.1", "--task outliers --nu 0.3 -g 0.1"),
        ("-s 3 -c 2 -g 0.5 -p 0.3", "--task regress -c 2 -g 0.5 --epsilon 0.3"),
        ("-s 4 -c 2 -g 0.5 -n 0.3", "--task regress -c 2 -g 0.5 --nu 0.3"),
        ("-t 0 -c 2 -m 50", "--kernel linear -c 2 --memory 50M"),
        ("-t 1 -d 2 -g 0.5 -r 1", "--kernel polynomial -c 1 --degree 2 -g 0.5 --coef0 1"),
        ("-t 3 -g 0.01 -r -1 -c 50", "--kernel sigmoid -g 0.01 --coef0 -1 -c 50"),
    ],
)
def test_the_equivalents_of_svm_train(program, tmp_path, theirs, ours):
    old, new = (write_libsvm(tmp_path / f"data{seed}", *blobs(150, 3, seed=seed, spread=1.5)) for seed in (0, 1))
    subprocess.run([program("svm-train"), "-q", "-e", "1e-6", *theirs.split(), old, tmp_path / "stock"], check=True)
    subprocess.run([program("svm-predict"), "-q", new, tmp_path / "stock", tmp_path / "out"], check=True)

    run("train", old, "-o", tmp_path / "ours", *f"--route exact --scale none --tolerance 1e-6 {ours}".split())

    predicted = np.array(run("predict", tmp_path / "ours", new, "--plain").stdout.split(), float)
    assert len(set(predicted)) > 1
    np.testing.assert_allclose(predicted, np.loadtxt(tmp_path / "out"), atol=1e-4)


@pytest.mark.parametrize(
    ("typed", "pointer"),
    [
        ("train data -t 2", "Use --kernel"),
        ("train data -t2", "Use --kernel"),
        ("train -s 3 data", "Use --task"),
        ("train data -v 5", "Use --folds K --no-model"),
        ("train data -d 2", "Use --degree"),
        ("train data -r -1", "Use --coef0"),
        ("train data -w1 3", "Use --class-weight"),
        ("train data -w-1 3", "Use --class-weight"),
        ("train data -n 0.5", "Use --nu"),
        ("train data -p 0.1", "Use --epsilon"),
        ("train data -e 0.1", "Use --tolerance"),
        ("advise data -m 100", "Use --memory"),
        ("predict model data -b 1", "Use --probabilities"),
        ("predict model data -g 1", "`svmcli train`, as --gamma"),
        ("scale data -l 0", "Use --range"),
    ],
)
def test_a_stock_flag_gets_a_pointer_to_ours(typed, pointer):
    assert pointer in run(*typed.split(), code=2, here=True).stderr
