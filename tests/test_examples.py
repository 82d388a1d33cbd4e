"""Every example in the README, the docs and the help runs, and so do the Makefiles that users are given."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from harness import COMMAND, ROOT, run, shell
from scipy.io import savemat
from sklearn.datasets import load_svmlight_file

from svmcli.cli.main import COMMANDS

PAGES = sorted([ROOT / "README.md", ROOT / "sample_data/README.md", *ROOT.glob("docs/*.md")])
STOCK_PROGRAMS = ("svm-train", "svm-predict", "svm-scale", "liblinear-train", "liblinear-predict")


def blocks(page):
    return re.findall(r"^```(console|python)\n(.*?)^```", page.read_text(), re.S | re.M)


def pattern_of(shown):
    """A line of three dots stands for any lines."""
    return "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in shown.splitlines())


@pytest.fixture(scope="module")
def penguins_model(tmp_path_factory, samples):
    folder = tmp_path_factory.mktemp("model")
    run("train", samples / "penguins.csv", "--target", "species", cwd=folder)
    return folder / "penguins.model"


@pytest.fixture
def checkout(tmp_path, samples, penguins_model):
    """What a reader has after the README's first commands."""
    shutil.copytree(samples, tmp_path / "sample_data")
    shutil.copy(penguins_model, tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_examples_run_and_print_what_it_shows(page, checkout, program):
    python = ""
    for language, block in blocks(page):
        if language == "python":
            python += block
            continue
        for name in STOCK_PROGRAMS:
            if name in block:
                program(name)
        examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)
        assert examples
        for command, shown in examples:
            printed = shell(command, checkout).stdout
            assert not shown or re.fullmatch(pattern_of(shown), printed), printed
    if python:
        subprocess.run([sys.executable, "-c", python], cwd=checkout, check=True)


@pytest.mark.parametrize("command", ["--help", *COMMANDS])
def test_the_helps_examples_run(command, checkout):
    examples = re.findall(r"^\s+(svmcli .*)", run(command, "--help").stdout.partition("Examples:")[2], re.M)

    assert examples
    shell("\n".join(examples), checkout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_example_pipeline_predicts_only_past_its_gate(checkout, program):
    program("make")
    folder = checkout / "sample_data"

    refused = shell("make GATE=log_loss=0", folder, code=2)
    assert "log_loss" in refused.stderr and not (folder / "scored.csv").exists()

    assert "svmcli train" not in shell("make", folder).stdout
    assert len((folder / "scored.csv").read_text().splitlines()) == 87
    assert "svmcli" not in shell("make", folder).stdout


def test_the_demo_runs_the_four_commands(checkout, program):
    program("make")
    environment = COMMAND.parent.parent

    done = shell(f"make -f {ROOT}/Makefile demo VENV={environment} --assume-old={environment}/plain", checkout)

    assert all(text in done.stdout for text in ("To train", "Wrote", "island,prediction,probability_", "Accuracy"))


def test_make_names_the_compiler_to_install(tmp_path, program):
    program("make")

    done = shell(f"make -f {ROOT}/Makefile tools CXX=no-such-compiler", tmp_path, code=2)

    assert "apt install g++" in done.stderr


def test_the_courses_recipe_runs_on_its_own_files(real_data, tmp_path):
    course = real_data / "course"

    def table(name, suffix=""):
        values = np.loadtxt(course / name, delimiter=",", skiprows=1)
        return {f"X{suffix}": values[:, :2], f"y{suffix}": values[:, 2:]}

    def spam(name, suffix=""):
        X, y = load_svmlight_file(course / name, n_features=1899)
        return {f"X{suffix}": X.toarray().astype(np.uint8), f"y{suffix}": (y[:, None] > 0).astype(np.uint8)}

    for name, variables in {
        "ex6data1": table("ex6data1.csv"),
        "ex6data2": table("ex6data2.csv"),
        "ex6data3": table("ex6data3.csv") | table("ex6data3.val.csv", "val"),
        "spamTrain": spam("spam.train"),
        "spamTest": spam("spam.test", "test"),
    }.items():
        savemat(tmp_path / f"{name}.mat", variables)
    shutil.copy(course / "vocab.txt", tmp_path)
    (script,) = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/recipes.md").read_text(), re.S | re.M)

    printed = shell(script, tmp_path).stdout

    assert "C = 1, sigma = 0.1, gamma = 50 (best of 64" in printed
    assert re.search(r"Accuracy +98\.[789]", printed) and "guarante" in printed
