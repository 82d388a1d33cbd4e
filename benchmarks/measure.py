"""Time whole processes, and keep each measurement as JSON.

Only the standard library is imported here and in the modules that call it: Linux counts a parent's memory
in the peak of its children.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

THREADS = 2
SHORT_SECONDS = 5.0
DISTURBED_CORES = 0.15
# /proc/stat counts in ticks, so a very short run can show a little load that was not there.
TICK_NOISE_SECONDS = 0.03

Command = Sequence[str | Path | float]


class RunError(Exception):
    """A measured program failed."""


@dataclass
class Measurement:
    seconds: float
    peak_bytes: int
    other_cores: float
    printed: dict[str, Any] = field(default_factory=dict)
    accuracy: float | None = None
    runs: int = 1

    @property
    def disturbed(self) -> bool:
        return self.other_cores > DISTURBED_CORES


def busy_seconds() -> float:
    """CPU time that all processes have used since boot, with what the hypervisor took."""
    ticks = [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]
    return (sum(ticks) - ticks[3] - ticks[4]) / os.sysconf("SC_CLK_TCK")


def run_once(command: Command) -> Measurement:
    """Run a program. One that prints `stopped_at` in a JSON object is timed up to that moment."""
    words = [str(word) for word in command]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(THREADS))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        busy, start = busy_seconds(), time.monotonic()
        try:
            process = subprocess.Popen(words, stdout=out, stderr=err, env=os.environ | threads)
        except OSError as error:
            raise RunError(str(error)) from error
        _, status, usage = os.wait4(process.pid, 0)
        end = time.monotonic()
        others = busy_seconds() - busy - usage.ru_utime - usage.ru_stime - TICK_NOISE_SECONDS
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RunError(f"exit {process.returncode} from {' '.join(words)}\n{err.read()[-1500:]}")
        text = "\n" + out.read()
    start_of_json = text.find("\n{") + 1
    printed = json.JSONDecoder().raw_decode(text, start_of_json)[0] if start_of_json else {"text": text[-200:]}
    return Measurement(
        seconds=printed.pop("stopped_at", end) - start,
        peak_bytes=printed.pop("peak_bytes_at_stop", usage.ru_maxrss * 1024),
        other_cores=max(others, 0) / (end - start),
        printed=printed,
        accuracy=printed.get("accuracy"),
    )


def run_median(command: Command) -> Measurement:
    """One run of a long job; the median of three for a short one, and of seven under a second."""
    runs = [run_once(command)]
    wanted = 7 if runs[0].seconds < 1 else 3 if runs[0].seconds < SHORT_SECONDS else 1
    runs += [run_once(command) for _ in range(wanted - 1)]
    middle = sorted(runs, key=lambda run: run.seconds)[wanted // 2]
    middle.runs = wanted
    for inner_time in ("fit_seconds", "read_seconds"):
        if middle.printed.get(inner_time) is not None:
            middle.printed[inner_time] = statistics.median(run.printed[inner_time] for run in runs)
    return middle


def recorded(path: Path, take: Callable[[], Measurement], *, reuse: bool) -> Measurement:
    """Take a measurement and save it, or give the saved one."""
    if reuse and path.exists():
        return Measurement(**json.loads(path.read_text()))
    print(f"measuring {path.stem}", file=sys.stderr, flush=True)
    measurement = take()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(measurement), indent=1) + "\n")
    return measurement
