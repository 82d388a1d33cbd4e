"""Run svmcli beside its peers, on the same files and cores, and print the tables as Markdown.

Needs Linux, the packages in requirements.txt, and Debian's libsvm-tools, liblinear-tools and
dataset-fashion-mnist. The tables are also saved as WORK/results.md, and each measurement in WORK/results.
"""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from bench import HERE, Bench
from cluster_jobs import cluster
from everyday_jobs import explain, predict, read, startup
from fitting_jobs import exact, fit, landmarks, routes
from measure import DISTURBED_CORES, SHORT_SECONDS, THREADS
from tuning_jobs import grid, linear, tuned, untuned

JOBS = {
    job.__name__: job
    for job in (tuned, grid, untuned, exact, fit, landmarks, routes, cluster, linear, predict, explain, read, startup)
}
PEER_PACKAGES = ("liquidSVM", "scikit-learn", "scikit-learn-intelex", "libsvm-official", "pandas")


def names(text: str) -> list[str]:
    return text.split(",")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--svmcli", type=Path, required=True, help="the svmcli program, with its python beside it")
    add("--data", type=Path, required=True, help="the folder that holds guide/, course/, csv/ and libsvm/")
    add("--work", type=Path, required=True, help="a folder for prepared files, models and results")
    add("--quick", action="store_true", help="only the small sets")
    add("--only", type=names, metavar="JOB,...", help=f"only these jobs, out of {', '.join(JOBS)}")
    add("--sets", type=names, default=[], metavar="NAME,...", help="only these sets, as the tables name them")
    add("--grid", action="store_true", help="add the guide's grid, which is slow and so is timed only once")
    add("--reuse-peers", action="store_true", help="use the peers' saved measurements where there are any")
    add("--peers-only", action="store_true", help="do not run svmcli")
    given = parser.parse_args()
    if unknown := set(given.only or ()) - set(JOBS):
        parser.error(f"no job is named {', '.join(sorted(unknown))}; the jobs are {', '.join(JOBS)}")
    if not given.data.is_dir():
        parser.error(f"--data: {given.data} is not a folder")
    return given


def preamble() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    peers = ", ".join(f"{package} {version(package)}" for package in PEER_PACKAGES)
    return (
        f"# Benchmark\n\n{THREADS} cores of {processor[1] if processor else platform.machine()}, "
        f"{memory:.0f} GB, Python {platform.python_version()}; {peers}.\n\n"
        f"A run under {SHORT_SECONDS:g} s is the median of three or more. Memory is the peak resident size, "
        f"and accuracy is on test rows. (!) marks a time during which other processes used more than "
        f"{DISTURBED_CORES} of a core.\n"
    )


def main() -> int:
    given = arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    bench = Bench(
        svmcli=given.svmcli.absolute(),
        data=given.data,
        work=given.work,
        sets=given.sets,
        quick=given.quick,
        reuse_peers=given.reuse_peers,
        peers_only=given.peers_only,
    )
    if not bench.peers_only:
        # pip compiles what it installs, but not an editable checkout.
        subprocess.run([bench.svmcli_python, "-m", "compileall", "-q", HERE.parent / "svmcli"], check=False)
    wanted = set(given.only or JOBS.keys() - {"grid"}) | ({"grid"} if given.grid else set())
    report = [preamble()]
    print(report[0])
    for name, job in JOBS.items():
        for section in job(bench) if name in wanted else ():
            if section.rows:
                print(section, flush=True)
                report.append(str(section))
                (bench.work / "results.md").write_text("\n".join(report))
    if len(report) == 1:
        sys.exit("Nothing was measured: the chosen jobs have none of the chosen sets.")
    if bench.failures:
        sys.exit(f"These runs failed: {', '.join(bench.failures)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
