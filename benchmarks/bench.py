"""What every job needs: its files, and measured runs of svmcli and of the peers."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from measure import THREADS, Command, Measurement, RunError, recorded, run_median, run_once

HERE = Path(__file__).resolve().parent


def set_name(dataset: str) -> str:
    return dataset.partition(".")[0]


@dataclass
class Bench:
    """A data set is named NAME.EXT, as in prepare.py. A run that fails or is left out gives None."""

    svmcli: Path
    data: Path
    work: Path
    sets: list[str]
    quick: bool
    reuse_peers: bool
    peers_only: bool
    failures: list[str] = field(default_factory=list)
    _tuned: dict[str, Measurement | None] = field(default_factory=dict)

    @property
    def svmcli_python(self) -> Path:
        return self.svmcli.parent / "python"

    def chosen(self, datasets: Iterable[str], quick: Iterable[str] = ()) -> list[str]:
        wanted = self.sets or (list(quick) if self.quick else None)
        return [dataset for dataset in datasets if wanted is None or set_name(dataset) in wanted]

    def file(self, dataset: str, part: str) -> Path:
        path = self.work / "data" / dataset.replace(".", f".{part}.")
        if not path.exists():
            subprocess.run([sys.executable, HERE / "prepare.py", self.data, path.parent, path.name], check=True)
        return path

    def output(self, name: str) -> Path:
        (self.work / "out").mkdir(parents=True, exist_ok=True)
        return self.work / "out" / name

    def peer(self, key: str, take: Callable[[], Measurement], *, once: bool = False) -> Measurement | None:
        return self._measure(key, take, reuse=once or self.reuse_peers)

    def ours(self, key: str, take: Callable[[], Measurement]) -> Measurement | None:
        return None if self.peers_only else self._measure(f"svmcli-{key}", take, reuse=False)

    def _measure(self, key: str, take: Callable[[], Measurement], *, reuse: bool) -> Measurement | None:
        try:
            return recorded(self.work / "results" / f"{key}.json", take, reuse=reuse)
        except RunError as error:
            print(f"{key} failed: {error}", file=sys.stderr)
            self.failures.append(key)
            return None

    def python_peer(self, peer: str, dataset: str, settings: Command = ()) -> Measurement | None:
        """One of the programs in peers.py. The grid takes so long that it is timed once."""
        files = [self.file(dataset, "train"), self.file(dataset, "test")]
        command = [sys.executable, HERE / "peers.py", peer, *files, *settings]
        return self.peer(f"{peer}.{set_name(dataset)}", lambda: run_median(command), once=peer == "grid")

    def model(self, job: str, dataset: str) -> Path:
        return self.output(f"{job}.{set_name(dataset)}.model")

    def train_command(self, job: str, dataset: str, options: Command) -> Command:
        source, model = self.file(dataset, "train"), self.model(job, dataset)
        return [self.svmcli, "train", source, "-o", model, "--json", "-q", "--jobs", THREADS, *options]

    def train(self, job: str, dataset: str, options: Command = ()) -> Measurement | None:
        """Time `svmcli train`, then score its model off the clock."""

        def take() -> Measurement:
            run = run_median(self.train_command(job, dataset, options))
            files = [self.model(job, dataset), self.file(dataset, "test")]
            run.accuracy = run_once([self.svmcli, "evaluate", *files, "--json", "-q"]).accuracy
            return run

        return self.ours(f"{job}.{set_name(dataset)}", take)

    def tuned(self, dataset: str) -> Measurement | None:
        """`svmcli train` with no options, which several tables share."""
        if dataset not in self._tuned:
            self._tuned[dataset] = self.train("tuned", dataset)
        return self._tuned[dataset]

    def predict_command(self, job: str, dataset: str, part: str) -> Command:
        files = [self.model(job, dataset), self.file(dataset, part)]
        return [self.svmcli, "predict", *files, "--plain", "-q", "-o", self.labels(f"svmcli-{job}", dataset)]

    def labels(self, program: str, dataset: str) -> Path:
        return self.output(f"{program}.{set_name(dataset)}.labels")

    def stock_accuracy(self, program: str, dataset: str, model: Path) -> float:
        """Score a stock model with svm-predict or liblinear-predict."""
        test, labels = self.file(dataset, "test"), self.labels(program, dataset)
        run_once([program, test, model, labels])
        return agreement(test, labels)


def agreement(one: Path, other: Path) -> float:
    """The share of lines that start with the same number, in files of labels or of LIBSVM rows."""
    with one.open() as left, other.open() as right:
        same = [float(a.split()[0]) == float(b.split()[0]) for a, b in zip(left, right, strict=True)]
    return sum(same) / len(same)
