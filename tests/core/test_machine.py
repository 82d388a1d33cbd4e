"""Under `ulimit -v`, work is sized to what is allowed or refused with the cause, and never crashes."""

import os
import resource
import signal

import pytest
from harness import PATIENCE, shell, started
from helpers import blobs, write_csv


def capped(megabytes, command, folder, code=0):
    return shell(f"ulimit -v {megabytes * 1024}; timeout -k 1 100 {command}", folder, code)


def test_a_cap_too_low_to_start_is_named(tmp_path):
    assert "`ulimit -v` allows 250 MB" in capped(250, "svmcli predict m.model data.csv", tmp_path, code=1).stderr


def test_memory_and_jobs_are_sized_to_the_cap_and_change_no_answer(svmcli, tmp_path):
    write_csv(tmp_path / "data.csv", *blobs(1500, 6))
    train = "train data.csv -C 1 --sigma 1 --memory 4G --jobs 16"

    capped(600, f"svmcli {train} -o capped.model", tmp_path)

    svmcli(*train.split())
    assert svmcli("predict", "capped.model", "data.csv").stdout == svmcli("predict", "data.model", "data.csv").stdout


@pytest.mark.parametrize(
    "solve",
    [
        "liblinear.solve(nodes, y, solver_type=5, seed=0, **settings)",
        "libsvm.solve(nodes, y, Linear(), svm_type=0, cache_bytes=2**30, shrinking=True, **settings)",
    ],
)
def test_a_solver_is_not_started_without_room_for_it(tmp_path, write, solve):
    script = f"""
import resource, sys, numpy as np
from svmcli.model.kernels import Linear
from svmcli.solvers.native import liblinear, libsvm
from svmcli.solvers.native.nodes import feature_nodes

y = np.arange(100_000) % 2
nodes = feature_nodes(np.random.default_rng(0).random((len(y), 20)), bias=True)
settings = dict(C=1, class_weights=(), nu=0.5, epsilon=0, tolerance=0.1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**24,) * 2)
try:
    {solve}
except MemoryError:
    sys.exit(3)
"""
    write("fit.py", script.encode())

    shell("timeout -k 1 100 python fit.py", tmp_path, code=3)


def test_under_a_cap_sigterm_needs_no_python_to_end_the_command(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    os.mkfifo(tmp_path / "data")
    with started("train", "data", cwd=tmp_path, preexec_fn=cap) as process, (tmp_path / "data").open("w"):
        process.terminate()

        assert process.wait(PATIENCE) == -signal.SIGTERM
