"""Costly values that several threads need, made once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Recent:
    """The last few values, each made once however many threads ask. A copy sent to a worker starts empty."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._values: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, (self._size,)

    def clear(self) -> None:
        self._values.clear()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._values:
                if len(self._values) == self._size:
                    del self._values[next(iter(self._values))]
                self._values[key] = make()
            value: Value = self._values[key]
            return value


class SharedWork:
    """A matrix that the threads waiting for it fill together."""

    def __init__(self, result: Any, fill: Callable[[slice], None], runs: list[slice]) -> None:
        self._result, self._fill, self._runs = result, fill, runs
        self._locks = [threading.Lock() for _ in runs]
        self._done = [False] * len(runs)

    def finished(self) -> Any:
        # First take whatever is free; then wait for the runs that others took.
        for wait in (False, True):
            for number, lock in enumerate(self._locks):
                if not self._done[number] and lock.acquire(wait):
                    try:
                        if not self._done[number]:
                            self._fill(self._runs[number])
                            self._done[number] = True
                    finally:
                        lock.release()
        return self._result
