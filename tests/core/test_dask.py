"""A real Dask scheduler and workers on loopback give the one-machine answer, whatever happens to a worker.

Nothing here waits on a guess of how long work takes: a test acts when it has seen the moment come.
"""

import gc
import json
import operator
import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import COMMAND

from svmcli import SvmcliError, load, train
from svmcli.core.threads import with_jobs
from svmcli.core.workers import Deferred, open_workers
from svmcli.solvers import near_rows

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")

PATIENCE = 300
LANDMARKS = {"C": 1, "sigma": 1, "landmarks": 30}
# Loaded by a worker. It dies in the middle of its second task, at once and with no goodbye.
DYING = """
import itertools, os, signal
from svmcli.core import dask as cluster

run, tasks = cluster.with_jobs, itertools.count(1)
cluster.with_jobs = lambda *given: os.kill(os.getpid(), signal.SIGKILL) if next(tasks) == 2 else run(*given)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def rows(count, classes=2, seed=0):
    X = np.random.default_rng(seed).normal(size=(count, 3))
    return X, (np.abs(X[:, 0] + X[:, 1] * X[:, 2]) * 1.5).astype(int) % classes


def end(process):
    process.kill()
    process.wait()


class Dask:
    """`dask scheduler`, with a client of the test's own to look into it."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(distributed.Client(self.address, timeout=PATIENCE, set_as_default=False))

    def add_workers(self, count, *options):
        self.workers += [
            self._start("worker", self.address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0", *options)
            for _ in range(count)
        ]
        self.settle()
        return self.workers[-1]

    def settle(self):
        """Until the scheduler knows of just the workers that are alive."""
        wait_for(lambda: len(self.client.nthreads()) == sum(worker.poll() is None for worker in self.workers))

    def tasks_done(self):
        return np.array(list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values()))

    def _start(self, *arguments):
        program = Path(sys.executable).parent / "dask"
        places = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        log = self.stack.enter_context((self.folder / "log").open("a"))
        process = subprocess.Popen([program, *arguments, *places], env=env, stdout=log, stderr=log)
        self.stack.callback(end, process)
        return process


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        dask = Dask(tmp_path_factory.mktemp("dask"), stack)
        dask.add_workers(2)
        yield dask


@pytest.fixture
def dask(running, monkeypatch):
    """The cluster with its two first workers. The rest end with the test that added them."""
    monkeypatch.setattr("svmcli.core.dask.CONNECT_SECONDS", PATIENCE)
    for module in ("training.memory", "tuning.svm"):  # so that the other rows are streamed
        monkeypatch.setattr(f"svmcli.{module}.SAMPLE_ROWS", 2000)
    yield running
    for worker in running.workers[2:]:
        end(worker)
    running.settle()


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        pytest.param(2, {"C": [1, 10], "sigma": [0.5, 1, 2]}, id="trials"),
        pytest.param(4, {"C": 10, "sigma": 1}, id="class pairs"),
        pytest.param(4, {"C": 10, "kernel": "linear"}, id="one-vs-all"),
    ],
)
def test_fits_are_shared_out_and_give_the_same_model_file(dask, tmp_path, classes, options):
    before = dask.tasks_done()

    train(*rows(400, classes), **options, cluster=dask.address).save(tmp_path / "there")
    train(*rows(400, classes), **options).save(tmp_path / "here")

    assert (dask.tasks_done() > before).all()
    assert (tmp_path / "there").read_bytes() == (tmp_path / "here").read_bytes()


@pytest.fixture
def sent(monkeypatch):
    """Each value that the client sends, with its worker."""
    from svmcli.core.dask import Cluster

    record, send = [], Cluster.send
    monkeypatch.setattr(
        Cluster, "send", lambda *given: record.extend((value, given[2]) for value in given[1]) or send(*given)
    )
    return record


def test_a_rounds_rows_go_to_each_worker_once(dask, sent):
    train(*rows(200), cluster=dask.address)

    assert len({(id(data), worker) for data, worker in sent}) == len(sent) >= 2


def assert_same_landmark_model(there, count):
    here, new = train(*rows(count), **LANDMARKS), rows(2000, seed=1)[0]
    assert there.summary["objective"] == pytest.approx(here.summary["objective"], rel=1e-6)
    assert there.predict(new).tolist() == here.predict(new).tolist()


def test_landmark_passes_run_where_the_rows_were_sent(dask):
    before = dask.tasks_done()

    there = train(*rows(12_000), **LANDMARKS, cluster=dask.address)

    assert (dask.tasks_done() > before + 1).all()
    assert_same_landmark_model(there, 12_000)
    wait_for(lambda: not any(dask.client.has_what().values()))


def test_rows_near_the_margin_are_gathered_from_the_workers(dask, monkeypatch):
    X, used, minimise = rows(12_000)[0], [], near_rows.minimise
    monkeypatch.setattr(near_rows, "minimise", lambda *given: used.append(True) or minimise(*given))

    there, here = (train(X, X[:, 0] > 0, **LANDMARKS, memory="5M", cluster=at) for at in (dask.address, None))

    assert len(used) == 2
    assert there.summary == here.summary


def test_pieces_are_sent_once_and_the_client_keeps_none(dask):
    made = []

    def pieces():
        for number in range(7):
            piece = np.full(50_000, number)
            made.append(weakref.ref(piece))
            yield piece

    with open_workers(dask.address) as workers:
        parts = workers.place(pieces)
        totals = [parts.total(np.multiply, factor)[0] for factor in (1, 2, 3)]

        assert (totals, len(made)) == ([21, 42, 63], 7)
        assert min(map(len, dask.client.has_what().values())) >= 3
        gc.collect()
        assert sum(piece() is not None for piece in made) <= 1


def test_a_worker_killed_in_a_pass_loses_nothing(dask, write):
    doomed = dask.add_workers(1, "--preload", write("dying.py", DYING.encode()))

    there = train(*rows(12_000), **LANDMARKS, cluster=dask.address)

    assert doomed.wait(PATIENCE) == -signal.SIGKILL
    assert_same_landmark_model(there, 12_000)


def test_a_worker_killed_in_the_search_loses_nothing(dask, write):
    doomed = dask.add_workers(1, "--preload", write("dying.py", DYING.encode()))

    there = train(*rows(200), cluster=dask.address)

    assert doomed.wait(PATIENCE) == -signal.SIGKILL
    assert there.summary == train(*rows(200)).summary


def test_the_command_predicts_on_workers(dask, svmcli, write, tmp_path):
    train(*rows(400, 3), C=10, sigma=1, probabilities=True).save(tmp_path / "model")
    count = 2 * load(tmp_path / "model")._inner.encoder.block_rows + 5
    np.savetxt(tmp_path / "new", rows(count, seed=1)[0], "%.3f", ",")
    before = dask.tasks_done()

    there = svmcli("predict", "model", "new", "--plain", "--cluster", dask.address)

    assert dask.tasks_done().sum() >= before.sum() + 3
    assert np.array(there.stdout.split(), int).tolist() == load(tmp_path / "model").predict(tmp_path / "new").tolist()


def test_an_error_on_a_worker_is_the_one_machine_error(dask):
    X, y = rows(200, 3)

    with pytest.raises(SvmcliError, match="too much for LIBSVM"):
        train(1e6 * X, y, C=1, degree=12, coef0=1, scale="none", cluster=dask.address)


def test_a_worker_without_svmcli_is_named(dask, svmcli, samples, write):
    dask.add_workers(1, "--preload", write("bare.py", "import sys / sys.modules['svmcli'] = None"))

    run = svmcli("train", samples / "rings.libsvm", "--cluster", dask.address, code=1)

    assert "error: The worker tcp://127.0.0.1:" in run.stderr
    assert "cannot import svmcli" in run.stderr


def test_an_unreachable_scheduler_is_named(svmcli, samples, tmp_path):
    with socket.socket() as reserved:  # bound and not listening, so nothing else can answer there
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"

        run = svmcli("train", samples / "rings.libsvm", "--cluster", address, code=1)

    assert run.stderr.startswith(f"error: No Dask scheduler answers at {address}")
    assert not list(tmp_path.iterdir())


def test_other_ports_are_not_taken_for_the_scheduler(dask, monkeypatch):
    with pytest.raises(SvmcliError, match="it is a Worker"):
        train(*rows(200), cluster=min(dask.client.nthreads()))

    monkeypatch.setattr("svmcli.core.dask.CONNECT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(SvmcliError, match="no reply came"):
        train(*rows(200), cluster=f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_scheduler_with_no_workers_and_one_that_goes(tmp_path, monkeypatch):
    from svmcli.core import dask as cluster

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", PATIENCE)
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0)
    with ExitStack() as stack:
        dask = Dask(tmp_path, stack)
        with pytest.raises(SvmcliError, match="has no workers"):
            train(*rows(200), cluster=dask.address)

        dask.add_workers(1)
        dask.client.close()
        monkeypatch.setattr(cluster.Cluster, "gather", ended_first(dask.scheduler, cluster.Cluster.gather))
        with pytest.raises(SvmcliError, match=r"scheduler at .* has gone"):
            train(*rows(200), cluster=dask.address)


def ended_first(process, function):
    return lambda *given: end(process) or function(*given)


def test_a_local_cluster_gives_the_same_model_file(svmcli, samples, tmp_path):
    run = svmcli("train", samples / "rings.libsvm", "-C", "1,10,100", "--sigma", 1, "--cluster", "local", "-j", 2, "-q")
    train(samples / "rings.libsvm", C=[1, 10, 100], sigma=1).save(tmp_path / "here")

    assert (tmp_path / "rings.model").read_bytes() == (tmp_path / "here").read_bytes()
    assert all(line.startswith("warning: The best") for line in run.stderr.splitlines())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ctrl_c_leaves_no_local_worker(tmp_path):
    os.mkfifo(tmp_path / "data")
    command = [COMMAND, "train", "data", "--cluster", "local", "--jobs", "2"]
    process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        with (tmp_path / "data").open("w"):  # which waits until the cluster is up and the data is opened
            children = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            stderr = process.communicate(timeout=PATIENCE)[1]
    finally:
        end(process)

    assert len(children) == 2
    wait_for(lambda: all(map(has_ended, children)))
    assert (process.returncode, stderr) == (130, "")


def test_a_local_cluster_lets_in_nobody_without_its_keys():
    from svmcli.core.dask import _connect

    with with_jobs(1, lambda: open_workers("local")) as cluster:
        addresses = [cluster.client.scheduler.address, *cluster.threads()]
        for address in addresses:
            for strangers_address, keys in (
                (address.replace("tls:", "tcp:"), None),
                (address, distributed.Security.temporary()),
            ):
                with pytest.raises(SvmcliError, match="No Dask scheduler answers") as refusal:
                    _connect(strangers_address, keys)
                assert "it is a" not in refusal.value.message
        assert cluster.map(operator.add, 1, [1, 2]) == [2, 3]
        (worker,) = cluster.client.run(os.getpid).values()
        assert "KEY" not in " ".join([*psutil.Process(worker).cmdline(), *psutil.Process(worker).environ().values()])


def test_a_worker_that_restarts_at_its_address_gets_the_data_again(dask):
    first = dask.add_workers(1, "--name", "again")
    address = dask.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.aliases["again"])
    shared = np.arange(3)

    with open_workers(dask.address) as workers:
        workers.map(operator.getitem, shared, [0, 1, 2])
        end(first)
        dask.settle()
        dask.add_workers(1, "--worker-port", address.rpartition(":")[2])

        assert workers.map(operator.getitem, shared, [0, 1, 2] * 4) == [0, 1, 2] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("from distributed import versions / versions._version_cached = lambda _: '2020.1'", "has dask 2020.1, and"),
        ("import sys / sys.modules['sklearn'] = None", "cannot import sklearn"),
    ],
)
def test_a_worker_that_differs_is_named(dask, write, change, message):
    dask.add_workers(1, "--preload", write("differs.py", change))

    with pytest.raises(SvmcliError, match=message):
        train(*rows(100), route="neural", C=[1, 2], cluster=dask.address)


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """Rows padded to fill seven parts, with a category and some missing labels."""
    X, y = rows(12_000)
    table = pd.DataFrame(X).add_prefix("x").assign(plan=np.where(X[:, 0] > 1, "pro", "basic"), padding="." * 1100)
    path = tmp_path_factory.mktemp("long") / "long.csv"
    table.assign(label=np.where(np.arange(len(y)) % 100 == 5, "", y.astype(str))).to_csv(path, index=False)
    return path


def assert_same_model_of_the_file(dask, path, **options):
    there, here = (train(path, **LANDMARKS, **options, cluster=at) for at in (dask.address, None))
    assert there.summary["objective"] == pytest.approx(here.summary["objective"], rel=1e-6)
    assert there.decision_function(path) == pytest.approx(here.decision_function(path), abs=1e-3)


@pytest.mark.parametrize(("as_parquet", "options"), [(False, {}), (True, {"task": "regress", "target": "x2"})])
def test_workers_read_their_own_parts_of_a_file(dask, sent, long_file, tmp_path, as_parquet, options):
    if as_parquet:
        pd.read_csv(long_file).to_parquet(long_file := tmp_path / "long.parquet", row_group_size=2500)

    assert_same_model_of_the_file(dask, long_file, **options)

    rows_sent = sum(len(value.data) for value, _ in sent if not isinstance(value, Deferred))
    assert sent and rows_sent <= 12_000 / 10  # the sample that gives the descent its start


def test_a_worker_killed_while_it_holds_parts_of_a_file_loses_nothing(dask, long_file, write):
    doomed = dask.add_workers(1, "--preload", write("dying.py", DYING.encode()))

    assert_same_model_of_the_file(dask, long_file)

    assert doomed.wait(PATIENCE) == -signal.SIGKILL


def test_workers_that_cannot_see_the_file_are_sent_its_rows(dask, sent, long_file, write):
    blind = "from svmcli.core import dask / dask._fingerprint = lambda path: None"
    dask.add_workers(1, "--preload", write("blind.py", blind))

    assert_same_model_of_the_file(dask, long_file)

    assert sent and not any(isinstance(value, Deferred) for value, _ in sent)
