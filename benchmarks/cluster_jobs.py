"""The landmark route on a Dask cluster on loopback: one worker against two."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import Bench, set_name
from fitting_jobs import LANDMARK_FITS, described
from measure import Command, Measurement, RunError, run_once
from tables import ABSENT, Section, megabytes, ratio, seconds, timed

START_SECONDS = 60
# Waits for the workers, then prints how many passes they have made: a pass is one task on each.
COUNT_PASSES = """
import sys, distributed
with distributed.Client(sys.argv[1]) as client:
    client.wait_for_workers(int(sys.argv[2]), timeout=int(sys.argv[3]))
    def tasks(dask_scheduler):
        prefix = dask_scheduler.task_prefixes.get("svmcli_pass")
        return 0 if prefix is None else prefix.state_counts["memory"]
    print('{"passes": %d}' % (client.run_on_scheduler(tasks) // int(sys.argv[2])))
"""


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


class Dask:
    """A scheduler and single-threaded workers, which end with `stack`."""

    def __init__(self, bench: Bench, workers: int, stack: ExitStack) -> None:
        self.bench, self.workers, self.stack = bench, workers, stack
        self.processes: list[subprocess.Popen[bytes]] = []
        file = Path(stack.enter_context(TemporaryDirectory())) / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", str(file))
        deadline = time.monotonic() + START_SECONDS
        while not (file.exists() and file.read_text().endswith("}")):
            if time.monotonic() > deadline or self.processes[0].poll() is not None:
                raise RunError("dask scheduler did not start: svmcli needs its extra `dask`")
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]
        for _ in range(workers):
            self._start("worker", self.address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0")

    def passes(self) -> int:
        command = [self.bench.svmcli_python, "-c", COUNT_PASSES, self.address, self.workers, START_SECONDS]
        return int(run_once(command).printed["passes"])

    def run(self, command: Command) -> Measurement:
        passes, sent, busy = self.passes(), loopback_bytes(), self._busy_seconds()
        run = run_once([*command, "--cluster", self.address])
        # The cluster's own work is no disturbance.
        run.other_cores = max(run.other_cores - (self._busy_seconds() - busy) / run.seconds, 0)
        run.printed |= {"bytes": loopback_bytes() - sent, "passes": self.passes() - passes}
        return run

    def _busy_seconds(self) -> float:
        fields = [
            Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split() for process in self.processes
        ]
        return sum(int(field[11]) + int(field[12]) for field in fields) / os.sysconf("SC_CLK_TCK")

    def _start(self, *arguments: str) -> None:
        places = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        command = [self.bench.svmcli_python, "-m", "dask", *arguments, *places]
        process = self.stack.enter_context(subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL))
        self.stack.callback(process.kill)
        self.processes.append(process)


def on_cluster(bench: Bench, command: Command, workers: int) -> Measurement:
    with ExitStack() as stack:
        dask = Dask(bench, workers, stack)
        # So loose a tolerance ends after one pass. The timed run moves as much, and more only for its later passes.
        short = dask.run([*command, "--tolerance", 1000])
        run = dask.run(command)
    more_bytes, more_passes = (run.printed[key] - short.printed[key] for key in ("bytes", "passes"))
    run.printed["pass_bytes"] = ratio(more_bytes, more_passes)
    return run


def cluster(bench: Bench) -> Iterator[Section]:
    given, count = LANDMARK_FITS["flights.csv"]
    section = Section(
        "Landmark route on a Dask cluster",
        "The whole `svmcli train --cluster` process, on a scheduler and single-threaded workers that are already "
        f"running on the same cores, with {count:,} landmarks. Bytes are counted on the loopback device, where a "
        "sum crosses twice: to the scheduler, and on to the command. " + described({"flights": given}),
        header=("Data", "Workers", "Time", "Passes", "Moved in a pass", "Moved in all", "Objective"),
    )
    for dataset in bench.chosen(["flights.csv"]):
        name, runs = set_name(dataset), []
        command = bench.train_command("cluster", dataset, [*given.options("landmarks"), "--landmarks", count])
        for workers in (1, 2):
            runs.append(run := bench.ours(f"cluster{workers}.{name}", partial(on_cluster, bench, command, workers)))
            if run:
                figures = run.printed
                moved = [megabytes(figures[key]) if figures[key] else ABSENT for key in ("pass_bytes", "bytes")]
                objective = f"{figures['objective']:,.2f}"
                section.rows.append([name, str(workers), seconds(run), str(figures["passes"]), *moved, objective])
        section.at_least("Speed-up of two workers over one", ratio(*map(timed, runs)), 1.7)
    yield section
