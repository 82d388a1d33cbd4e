"""The same work as `workers`, spread over a Dask cluster.

Data is sent to each worker under a key of its own. A broadcast would not do: Dask drops spare copies
whenever no task is waiting for them, and with them the Gram matrices that trials share.
"""

from __future__ import annotations

import asyncio
import logging
import operator
import os
import pickle
import pkgutil
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial, reduce
from itertools import islice
from typing import Any, TypeVar
from uuid import uuid4

import distributed
import numpy as np

from svmcli import __version__
from svmcli.core.errors import SvmcliError
from svmcli.core.local_cluster import SILENT, local_cluster
from svmcli.core.threads import stop_if_cancelled, with_jobs
from svmcli.core.workers import Deferred, Parts, Workers

Result = TypeVar("Result")
CONNECT_SECONDS = 8
WORKER_SECONDS = 20  # how long to wait while the cluster has no worker
ATTEMPTS = 6
# How many parts of each version number must agree, for pickles and Dask's messages to be understood.
_MUST_MATCH = {"python": 2, "dask": 3, "distributed": 3, "numpy": 1}
# An ImportError comes from a worker that joined late, without svmcli.
_LOSSES = (CancelledError, distributed.KilledWorker, OSError, ImportError)


class _CopyLost(OSError):
    """A worker has started again at its old address, without the data that was sent to it."""


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        self._address = address
        self._shared: Any = None
        self._copies: dict[str, Any] = {}  # of `_shared`, by worker
        with ExitStack() as stack:
            # Losses are mended or reported here, so Dask's own account of them would only alarm.
            logger = logging.getLogger("distributed")
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(SILENT)
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="distributed")
            self.client = _connect(*stack.enter_context(local_cluster())) if address == "local" else _connect(address)
            stack.callback(self.client.close)
            self.surviving_losses(self._check_versions)
            self._stack = stack.pop_all()

    def __reduce__(self) -> tuple[Any, ...]:
        """On a worker, whatever was sent along with its workers runs in threads."""
        return Workers, ()

    def map(self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
        if len(items) < 2:  # nothing to share out, and here it can have every thread
            return super().map(function, shared, items)
        if self._shared is not shared:
            self._shared, self._copies = shared, {}
        futures: dict[int, Any] = {}

        def attempt() -> list[Any]:
            workers = list(self.threads())[: len(items)]
            for worker in workers:
                if worker not in self._copies:
                    self._copies[worker] = self.send([shared], worker)[0]
            keys = {worker: self._copies[worker].key for worker in workers}
            left = [number for number in range(len(items)) if not _is_there(futures.get(number))]
            tasks = [_Sealed((function, keys, items[number])) for number in left]
            futures.update(zip(left, self.client.map(_call, tasks, workers=workers, pure=False), strict=True))
            return self.gather(list(futures.values()), workers)

        return self.surviving_losses(attempt)

    def place(self, make_pieces: Callable[[], Iterable[Any]], fits_here: bool = True) -> Parts:
        return _PlacedParts(self, make_pieces)

    def place_small(self, pieces: Sequence[Deferred]) -> Parts:
        return _PlacedParts(self, lambda: pieces, at_once=len(pieces))

    def can_read(self, path: str) -> bool:
        found = self.surviving_losses(lambda: self.client.run(_fingerprint, path, workers=list(self.threads())))
        return set(found.values()) == {_fingerprint(path)} != {None}

    def width(self) -> int:
        return sum(self.surviving_losses(self.threads).values())

    def blocks_at_once(self) -> int:
        return 2 * self.width()

    def close(self) -> None:
        self._copies.clear()
        self._stack.close()

    def threads(self) -> dict[str, int]:
        """Each live worker's threads."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise SvmcliError(
                    f"The scheduler at {self._address} has no workers.", f"Start one: dask worker {self._address}"
                )
            time.sleep(0.2)
        return dict(sorted(threads.items()))

    def send(self, values: Iterable[Any], worker: str) -> Any:
        return self.client.scatter(list(map(_Sealed, values)), workers=[worker], hash=False, timeout=CONNECT_SECONDS)

    def gather(self, futures: list[Any], workers: Collection[str]) -> list[Any]:
        """Dask itself would wait for ever on a task whose only possible `workers` have gone."""
        while True:
            stop_if_cancelled()
            try:
                with self.client.as_current():
                    distributed.wait(futures, timeout=1)
                if all(future.done() and future.status != "lost" for future in futures):
                    return list(self.client.gather(futures))
            except TimeoutError:
                pass
            if not self.threads().keys() >= set(workers):
                raise CancelledError

    def surviving_losses(self, attempt: Callable[[], Result]) -> Result:
        for number in range(ATTEMPTS):
            stop_if_cancelled()
            try:
                if number:
                    self._check_versions()
                return attempt()
            except Exception as error:
                if self.client.status != "running":
                    raise SvmcliError(
                        f"The Dask scheduler at {self._address} has gone.", "Start it again, and repeat the command."
                    ) from None
                if not isinstance(error, _LOSSES):
                    raise
                if isinstance(error, _CopyLost):
                    self._copies.clear()
                if isinstance(error, ImportError) and (module := (error.name or "").partition(".")[0]) not in (
                    "",
                    "svmcli",
                ):
                    raise SvmcliError(
                        f"A worker of the cluster at {self._address} cannot import {module}.",
                        hint="Install svmcli on every worker with the extras that it has here.",
                    ) from None
                cause = type(error).__name__
            time.sleep(0.5)  # for the scheduler to notice too
        raise SvmcliError(
            f"The cluster at {self._address} keeps losing work ({cause}).",
            hint="Read the workers' logs. If they run out of memory, lower --memory or add workers.",
        )

    def _check_versions(self) -> None:
        self.threads()
        found = self.client.get_versions()
        peers = {f"The worker {name}": versions for name, versions in found["workers"].items()}
        for who, versions in ({"The scheduler": found["scheduler"]} | peers).items():
            for package, digits in _MUST_MATCH.items():
                ours, theirs = (side["packages"][package] for side in (found["client"], versions))
                if str(ours).split(".")[:digits] != str(theirs).split(".")[:digits]:
                    raise SvmcliError(
                        f"{who} has {package} {theirs}, and this machine {ours}.", "Install the same one."
                    )
        # A function of the standard library, since one of ours could not even be unpickled there.
        ask = partial(pkgutil.resolve_name, "svmcli:__version__")
        answers = self.client.run(ask, workers=list(self.threads()), on_error="return")
        answers = {f"The worker {name}": answer for name, answer in answers.items()}
        try:
            answers["The scheduler"] = self.client.run_on_scheduler(ask)
        except (ImportError, AttributeError) as error:
            answers["The scheduler"] = error
        for who, answer in answers.items():
            if isinstance(answer, OSError):  # it has died, and the scheduler has yet to notice
                raise answer
            if answer != __version__:
                found = f"has svmcli {answer}" if isinstance(answer, str) else "cannot import svmcli"
                raise SvmcliError(f"{who} {found}.", f"Install svmcli {__version__} there, with the extra `dask`.")


class _PlacedParts(Parts):
    """Pieces that go to a worker once and stay there. Only a lost piece is read and sent again."""

    def __init__(self, cluster: Cluster, make_pieces: Callable[[], Iterable[Any]], at_once: int = 1) -> None:
        self._cluster, self._make_pieces, self._at_once = cluster, make_pieces, at_once
        self._held: dict[str, dict[int, Any]] = {}  # by worker, then by the piece's number
        self._count: int | None = None

    def total(self, function: Callable[[Any, Any], Any], argument: Any) -> Any:
        submit = partial(self._cluster.client.submit, _total, _Sealed((function, argument)))

        def attempt() -> Any:
            threads = self._cluster.threads()
            self._place_missing(threads)
            futures = []
            for worker, count in threads.items():
                pieces = list(self._held[worker].values())
                # Each thread adds up its own share, so one sum comes back from it, not one for each piece.
                futures += [
                    submit(*pieces[thread::count], workers=[worker], key=f"svmcli_pass-{uuid4().hex}")
                    for thread in range(min(count, len(pieces)))
                ]
            return reduce(operator.iadd, self._cluster.gather(futures, threads))

        return self._cluster.surviving_losses(attempt)

    def _place_missing(self, threads: dict[str, int]) -> None:
        self._held = held = {
            worker: {number: piece for number, piece in self._held.get(worker, {}).items() if _is_there(piece)}
            for worker in threads
        }
        placed = {number for pieces in held.values() for number in pieces}
        if len(placed) == self._count:
            return
        missing = ((number, piece) for number, piece in enumerate(self._make_pieces()) if number not in placed)
        while wave := list(islice(missing, self._at_once)):
            stop_if_cancelled()
            shares: dict[str, dict[int, Any]] = {worker: {} for worker in threads}
            for number, piece in wave:
                home = min(threads, key=lambda worker: (len(held[worker]) + len(shares[worker]) + 1) / threads[worker])
                shares[home][number] = piece
            for worker, share in shares.items():
                if share:
                    held[worker].update(zip(share, self._cluster.send(share.values(), worker), strict=True))
        self._count = sum(map(len, held.values()))


class _Sealed:
    """A value that travels as it was first pickled, sharing its arrays' memory, and is opened once.

    Dask would take tuples and dataclasses apart in search of futures. And when it spills or moves a value, it
    would pickle what work has cached there since, such as a solver's raw pointers.
    """

    _opening = threading.Lock()

    def __init__(self, content: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        header = pickle.dumps(content, protocol=5, buffer_callback=buffers.append)
        self._pickled = header, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def __getstate__(self) -> dict[str, Any]:
        return {"_pickled": self._pickled}

    def open(self) -> Any:
        with self._opening:
            if not hasattr(self, "_content"):
                self._content = pickle.loads(self._pickled[0], buffers=self._pickled[1])
        return self._content


def _connect(address: str, security: Any = None) -> Any:
    """Asks who is there first, since a client waits for ever at a port such as the dashboard's."""

    async def identity() -> Any:
        keys = (security or distributed.Security()).get_connection_args("client")
        async with distributed.rpc(address, connection_args=keys) as peer:
            return (await peer.identity())["type"]

    try:
        if (kind := asyncio.run(asyncio.wait_for(identity(), CONNECT_SECONDS))) == "Scheduler":
            return distributed.Client(address, security=security, set_as_default=False)
        found = f"it is a {kind}"
    except TimeoutError:
        found = f"no reply came in {CONNECT_SECONDS} seconds"
    except Exception as error:  # whatever Dask makes of a bad address, or of another program's reply
        found = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    raise SvmcliError(
        f"No Dask scheduler answers at {address}: {found}.",
        hint="Check the address, such as tcp://HOST:8786, or use --cluster local.",
    )


def _fingerprint(path: str) -> tuple[int, int, int] | None:
    """Tells one file on a shared disk from another of the same name."""
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            return status.st_size, int(status.st_mtime), zlib.crc32(file.read(1 << 20))
    except OSError:
        return None


def _is_there(future: Any) -> bool:
    return future is not None and future.status == "finished"


def _call(task: _Sealed) -> Any:
    function, keys, item = task.open()
    worker = distributed.get_worker()
    shared: Any = worker.data.get(keys[worker.address])
    if shared is None:
        raise _CopyLost
    return with_jobs(1, lambda: function(shared.open(), item))


def _total(task: _Sealed, *pieces: _Sealed) -> Any:
    return with_jobs(1, lambda: Parts(piece.open() for piece in pieces).total(*task.open()))
