"""The commands, run inside the test's process: for sets of cases too large to start a process for each."""

from functools import cache

import numpy as np
import typer
from conftest import Run
from threadpoolctl import ThreadpoolController
from typer.testing import CliRunner

from svmcli.cli.console import explain
from svmcli.cli.main import build_app
from svmcli.core.errors import SvmcliError

_thread_pools = cache(ThreadpoolController)


def run(*arguments, code=0):
    """As the `svmcli` fixture, but paths must be absolute."""
    words = list(map(str, arguments))
    with _thread_pools().limit(limits=1, user_api="blas"), CliRunner().isolation() as (stdout, stderr, _):
        try:
            _command(words[0])(words, prog_name="svmcli")
        except SystemExit as request:
            exit_code = request.code or 0
        except SvmcliError as error:
            exit_code = explain(error)
        typer.echo(nl=False)  # flushes
        done = Run(exit_code, stdout.getvalue().decode(), stderr.getvalue().decode())
    assert code is None or done.code == code, done.stderr
    return done


@cache
def _command(name):
    return typer.main.get_command(build_app([name]))


def numbers(done, prefix):
    """The columns of `predict`'s output whose names start with `prefix`, shaped (rows, columns)."""
    return np.array([[float(cell) for name, cell in row.items() if name.startswith(prefix)] for row in done.rows])


def warnings(done):
    return [line for line in done.stderr.splitlines() if line.startswith("warning:")]


def write_csv(path, X, y=None):
    """Columns x0, x1, ... with every digit, then `label`."""
    rows = [[f"x{column}" for column in range(X.shape[1])], *([*map(repr, row)] for row in X.tolist())]
    if y is not None:
        rows = [[*row, str(label)] for row, label in zip(rows, ["label", *y], strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    return path


def write_libsvm(path, X, y):
    cells = (" ".join(f"{index}:{value!r}" for index, value in enumerate(row, 1) if value) for row in X.tolist())
    path.write_text("".join(f"{label} {row}\n" for label, row in zip(y, cells, strict=True)))
    return path


def blobs(rows, classes, features=4, seed=0, spread=1.0):
    """Overlapping classes of two clumps each, so that a curved boundary helps. Seeds share the clumps."""
    centres = 1.5 * np.random.default_rng(classes).normal(size=(2 * classes, features))
    random = np.random.default_rng(seed)
    clump = random.permutation(rows) % (2 * classes)
    return centres[clump] + spread * random.normal(size=(rows, features)), clump % classes
