"""`--cluster local`: a Dask scheduler in this process, and a worker process for each job.

Dask runs any code that reaches its ports, and other users can reach loopback. So every connection needs TLS keys,
which are made for this run and go to the workers through their stdin.
"""

from __future__ import annotations

import asyncio
import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import dask
import distributed

from svmcli.core.errors import SvmcliError, require_extra
from svmcli.core.machine import ONE_THREAD_EACH
from svmcli.core.threads import job_count

SILENT = logging.CRITICAL + 1
_LOOPBACK: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
# Each node has a web server too, which asks for no keys. With no routes it tells nothing.
_NO_PAGES: dict[str, Any] = {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}


@contextmanager
def local_cluster() -> Iterator[tuple[str, Any]]:
    """Give the scheduler's address and the keys.

    Dask's own worker processes would run the caller's script again, and print tracebacks on Ctrl-C.
    """
    require_extra("dask", "--cluster local", "cryptography")
    security = distributed.Security.temporary()
    with ExitStack() as stack:
        with dask.config.set(_NO_PAGES):
            cluster: Any = distributed.LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                protocol="tls",
                security=security,
                dashboard_address=None,
                scheduler_kwargs=_LOOPBACK,
                silence_logs=SILENT,
            )
        address = stack.enter_context(cluster).scheduler_address
        workers = [stack.enter_context(_start_worker(address, security)) for _ in range(job_count())]
        while len(cluster.scheduler.workers) < len(workers):
            if any(worker.poll() is not None for worker in workers):
                raise SvmcliError("A local worker ended as it started.", "Lower --jobs, or leave out --cluster.")
            time.sleep(0.05)
        yield address, security


def _start_worker(address: str, security: Any) -> Popen[bytes]:
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    env = os.environ | ONE_THREAD_EACH | {"PYTHONPATH": os.pathsep.join(sys.path)}
    worker = Popen(command, 0, env=env, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
    assert worker.stdin
    with suppress(BrokenPipeError):  # the caller sees that it has ended
        worker.stdin.write(pickle.dumps((address, security)))
    return worker


def _serve() -> None:
    """Be a worker until stdin closes, as it does however the command ends."""
    address, security = pickle.load(sys.stdin.buffer)

    async def work() -> None:
        worker = await distributed.Worker(address, security=security, nthreads=1, memory_limit=0, **_LOOPBACK)
        await worker.finished()

    threading.Thread(target=lambda: (sys.stdin.buffer.read(), os._exit(0)), daemon=True).start()
    with dask.config.set(_NO_PAGES):
        asyncio.run(work())
