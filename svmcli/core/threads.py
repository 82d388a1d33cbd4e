"""All parallel work on one machine. BLAS and OpenMP stay on one thread each, so `--jobs` is the only count.

Splitting the work ourselves also makes the rounding the same at any number of jobs.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any, TypeVar

from svmcli.core.machine import available_cores, most_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_jobs: contextvars.ContextVar[int | None] = contextvars.ContextVar("jobs", default=None)
_cancelled: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("cancelled", default=None)


def job_count() -> int:
    return min(_jobs.get() or available_cores(), most_threads())


def with_jobs(jobs: int | None, work: Callable[[], Result]) -> Result:
    """Run `work` here, allowing it `jobs` threads."""
    token = _jobs.set(jobs)
    try:
        return work()
    finally:
        _jobs.reset(token)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in threads, in order. A map inside a map gets only the threads that the outer one leaves idle."""
    tasks = list(items)
    if len(tasks) == 1:
        stop_if_cancelled()
        return [function(tasks[0])]
    return _share(function, iter(tasks), len(tasks))


def parallel_stream(function: Callable[[Item], Result], items: Iterator[Item], at_once: int) -> Iterator[Result]:
    """As `parallel_map`, holding `at_once` results. A thread draws an item only when it is free to work on it."""
    while results := _share(function, items, at_once):
        yield from results


def _share(function: Callable[[Item], Result], items: Iterator[Item], most: int) -> list[Result]:
    results: dict[int, Result] = {}
    failures: dict[int, BaseException] = {}
    numbers, lock = iter(range(most)), threading.Lock()
    width = max(min(job_count(), most), 1)
    inner_jobs = job_count() // width

    def drain() -> None:
        while not failures:
            try:
                with lock:
                    if (number := next(numbers, most)) == most or not (drawn := list(islice(items, 1))):
                        return
                stop_if_cancelled()
                results[number] = function(drawn.pop())
            except BaseException as failure:
                failures[number] = failure

    helpers = [_start(lambda: with_jobs(inner_jobs, drain)) for _ in range(width - 1)]
    with_jobs(inner_jobs, drain)
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[min(failures)]
    return [results[number] for number in sorted(results)]


def stop_if_cancelled() -> None:
    """End work that `interruptible` is no longer waiting for."""
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise CancelledError


def interruptible(work: Callable[[], Result]) -> Result:
    """Run `work` in another thread and wait, since Ctrl-C cannot reach a thread that is inside a solver."""
    outcome: dict[str, Any] = {}
    cancelled = threading.Event()

    def run() -> None:
        _cancelled.set(cancelled)
        try:
            outcome["result"] = work()
        except BaseException as failure:
            outcome["failure"] = failure

    thread = _start(run)
    try:
        while thread.is_alive():
            # A signal that lands on another thread is handled only when this one wakes.
            thread.join(0.1)
    finally:
        cancelled.set()
    if "failure" in outcome:
        raise outcome["failure"]
    result: Result = outcome["result"]
    return result


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    try:
        thread.start()
    except RuntimeError:  # there is no room for its stack
        raise MemoryError from None
    return thread
