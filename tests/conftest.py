"""Fixtures that run the command, and find the real data and the outside programs."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from harness import ROOT, run


@pytest.fixture
def svmcli(tmp_path):
    """`svmcli("train", ...)`, run in the test's own folder."""
    return partial(run, cwd=tmp_path)


@pytest.fixture
def write(tmp_path):
    """Write a small file in the test's folder. In text, ` / ` is a line break."""

    def write_file(name, content):
        if isinstance(content, str):
            content = (content.replace(" / ", "\n") + "\n").encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write_file


@pytest.fixture(scope="session")
def samples():
    return ROOT / "sample_data"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SVMCLI_DATA"):
        pytest.skip("SVMCLI_DATA does not name the folder of real data")
    return Path(os.environ["SVMCLI_DATA"]).resolve()


@pytest.fixture(scope="session")
def program():
    """`program("svm-scale")` is the path of an outside program, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SVMCLI_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here: {report.longrepr}"
    return report
