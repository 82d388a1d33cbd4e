"""Fixtures that run the installed command, and find the real data and the outside programs."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).parent / "svmcli")


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.stdout, newline="")))

    def column(self, name="prediction"):
        return [row[name] for row in self.rows]


def run_svmcli(*arguments, cwd, code=0, stdin=None, env=None):
    """Run the command. It must exit with `code` (None: any) and show no traceback."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        cwd=cwd,
        input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=600,
    )
    run = Run(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
    assert "Traceback" not in run.stderr, run.stderr
    assert code is None or run.code == code, run.stderr
    return run


@pytest.fixture
def svmcli(tmp_path):
    """`svmcli("train", ...)`, run in the test's own folder."""
    return lambda *arguments, **options: run_svmcli(*arguments, cwd=tmp_path, **options)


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
