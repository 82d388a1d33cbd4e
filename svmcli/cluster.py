"""The same work as `workers`, spread over a Dask cluster."""

from __future__ import annotations

import logging
import operator
import pkgutil
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from functools import partial, reduce
from itertools import cycle
from typing import Any, TypeVar

import distributed

from svmcli import __version__
from svmcli.errors import SvmcliError
from svmcli.threads import job_count, with_jobs
from svmcli.workers import Parts, Workers

Result = TypeVar("Result")
CONNECT_SECONDS = 4
REPLACEMENT_SECONDS = 30  # how long to wait when every worker has gone
ATTEMPTS = 6
_LOSSES = (CancelledError, distributed.KilledWorker, OSError)


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # losses are mended or reported here
        warnings.filterwarnings("ignore", module="distributed")
        self._address, self._local = address, None
        self._shared: tuple[Any, Any] = (None, None)
        if address == "local":
            self._local = distributed.LocalCluster(
                host="127.0.0.1",
                n_workers=job_count(),
                threads_per_worker=1,
                memory_limit=0,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        try:
            self.client: Any = distributed.Client(self._local or address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise SvmcliError(
                f"No Dask scheduler answers at {address}: {str(error).splitlines()[0]}.",
                hint="Check the address, such as tcp://HOST:8786, or use --cluster local.",
            ) from None
        try:
            self.threads(patience=CONNECT_SECONDS)
            self._check_versions()
        except SvmcliError:
            self.close()
            raise

    def map(self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
        futures: dict[int, Any] = {}

        def attempt() -> list[Any]:
            if self._shared[0] is not shared or self._shared[1].status != "finished":
                self._shared = (shared, self.client.scatter([_Sealed(shared)], broadcast=True, hash=False)[0])
            for number, item in enumerate(items):
                if number not in futures or futures[number].status != "finished":
                    futures[number] = self.client.submit(_call, _Sealed((function, item)), self._shared[1], pure=False)
            return self.gather(list(futures.values()))

        return self.surviving_losses(attempt) if items else []

    def place(self, make_pieces: Callable[[], Iterable[Any]]) -> Parts:
        return _PlacedParts(self, make_pieces)

    def width(self) -> int:
        return sum(self.threads().values())

    def blocks_at_once(self) -> int:
        return 2 * self.width()

    def close(self) -> None:
        self.client.close()
        if self._local:
            self._local.close()

    def threads(self, patience: float = REPLACEMENT_SECONDS) -> dict[str, int]:
        """Each live worker's threads."""
        deadline = time.monotonic() + patience
        while not (threads := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise SvmcliError(
                    f"The scheduler at {self._address} has no workers.", f"Start one: dask worker {self._address}"
                )
            time.sleep(0.2)
        return dict(sorted(threads.items()))

    def gather(self, futures: list[Any], needed: Iterable[str] = ()) -> list[Any]:
        """Dask itself would wait for ever on a task whose only possible worker has gone."""
        while True:
            try:
                distributed.wait(futures, timeout=1)
                return list(self.client.gather(futures))
            except TimeoutError:
                if not set(needed) <= set(self.threads()):
                    raise CancelledError from None

    def surviving_losses(self, attempt: Callable[[], Result]) -> Result:
        for _ in range(ATTEMPTS):
            try:
                return attempt()
            except _LOSSES as loss:
                cause = loss
                time.sleep(0.5)  # for the scheduler to notice too
            if self.client.status != "running":
                break
        raise SvmcliError(
            f"The cluster at {self._address} keeps losing work ({type(cause).__name__}).",
            hint="Check that the scheduler is running and that workers have memory enough; --memory bounds each task.",
        )

    def _check_versions(self) -> None:
        # A function of the standard library, since one of ours could not even be unpickled there.
        ask = partial(pkgutil.resolve_name, "svmcli:__version__")
        answers = {f"The worker {name}": answer for name, answer in self.client.run(ask, on_error="return").items()}
        try:
            answers["The scheduler"] = self.client.run_on_scheduler(ask)
        except (ImportError, AttributeError) as error:
            answers["The scheduler"] = error
        for who, answer in answers.items():
            if answer != __version__:
                found = f"has svmcli {answer}" if isinstance(answer, str) else "cannot import svmcli"
                raise SvmcliError(f"{who} {found}.", f"Install svmcli {__version__} there, with the extra `dask`.")


class _PlacedParts(Parts):
    """Pieces that go to a worker once and stay there. Only a lost piece is read and sent again."""

    def __init__(self, cluster: Cluster, make_pieces: Callable[[], Iterable[Any]]) -> None:
        self._cluster, self._make_pieces = cluster, make_pieces
        self._homes: dict[int, tuple[str, Any]] = {}
        self._all_placed = False

    def total(self, function: Callable[[Any, Any], Any], argument: Any) -> Any:
        def attempt() -> Any:
            threads = self._cluster.threads()
            self._place_missing(threads)
            futures, homes = [], sorted(self._homes.items())
            for worker, count in threads.items():
                pieces = [future for _, (home, future) in homes if home == worker]
                # Each thread adds up its own share, so one sum comes back from it, not one for each piece.
                futures += [
                    self._cluster.client.submit(
                        _total, _Sealed((function, argument)), *pieces[thread::count], workers=[worker], pure=False
                    )
                    for thread in range(min(count, len(pieces)))
                ]
            return reduce(operator.iadd, self._cluster.gather(futures, needed={home for _, (home, _) in homes}))

        return self._cluster.surviving_losses(attempt)

    def _place_missing(self, threads: dict[str, int]) -> None:
        for number, (home, future) in list(self._homes.items()):
            if home not in threads or future.status != "finished":
                del self._homes[number]
                self._all_placed = False
        if self._all_placed:
            return
        seats = cycle([worker for seat in range(max(threads.values())) for worker in threads if seat < threads[worker]])
        for number, piece in enumerate(self._make_pieces()):
            if number not in self._homes:
                home = next(seats)
                sent = self._cluster.client.scatter(
                    [_Sealed(piece)], workers=[home], hash=False, timeout=CONNECT_SECONDS
                )
                self._homes[number] = (home, sent[0])
        self._all_placed = True


class _Sealed:
    """Dask takes tuples, lists and dataclasses apart in search of futures. This it passes on whole."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _call(task: _Sealed, shared: _Sealed) -> Any:
    function, item = task.content
    return with_jobs(1, lambda: function(shared.content, item))


def _total(task: _Sealed, *pieces: _Sealed) -> Any:
    return with_jobs(1, lambda: Parts(piece.content for piece in pieces).total(*task.content))
