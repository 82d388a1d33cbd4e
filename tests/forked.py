"""An `svmcli` fixture for modules with many small runs: the real entry point, forked after its imports."""

import multiprocessing
import os
import sys

import pytest
from conftest import Run
from threadpoolctl import threadpool_limits

FORKS = multiprocessing.get_context("forkserver")
COMMANDS = [f"svmcli.cli.{name}" for name in ("main", "advise", "train", "predict", "evaluate", "scale", "convert")]
WORKFLOWS = [f"svmcli.{name}" for name in ("api", "features.convert", "features.rescale")]
FORKS.set_forkserver_preload([__name__, "scipy.sparse", "typer._adapters", *COMMANDS, *WORKFLOWS])


def _run(arguments, folder, streams):
    from svmcli.cli.main import main

    threadpool_limits(1, "blas")  # numpy is loaded already, so the command's own limit comes too late
    os.chdir(folder)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(streams / name, os.O_RDWR), number)
    sys.stdin, sys.argv = os.fdopen(0), ["svmcli", *arguments]
    main()


@pytest.fixture
def svmcli(tmp_path, tmp_path_factory):
    """As the fixture in conftest.py, except that the standard streams are files and not pipes."""
    streams = tmp_path_factory.mktemp("streams")

    def run_forked(*arguments, code=0, stdin=""):
        for name, content in (("stdin", stdin), ("stdout", ""), ("stderr", "")):
            (streams / name).write_bytes(content.encode())
        process = FORKS.Process(target=_run, args=(list(map(str, arguments)), tmp_path, streams), daemon=True)
        process.start()
        process.join(600)
        run = Run(process.exitcode, *((streams / name).read_bytes().decode() for name in ("stdout", "stderr")))
        assert "Traceback" not in run.stderr and run.code == code, run.stderr
        return run

    return run_forked
