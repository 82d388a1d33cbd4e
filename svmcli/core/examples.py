"""The rows that a fit is given: those held in memory, and a way to pass over them all."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, rechunk, spans
from svmcli.core.listener import report_step
from svmcli.core.sampling import stratified_sample
from svmcli.core.workers import Deferred, Parts, Workers

Value = TypeVar("Value")


def _as_it_is(data: Dataset, start: int = 0) -> Dataset:
    return data


@dataclass(frozen=True)
class Examples:
    """`sample` is all of the rows, unless `blocks` is there to stream them."""

    sample: Dataset
    count: int
    blocks: Callable[[], Iterable[Dataset]] | None = None
    workers: Workers = field(default_factory=Workers)
    # The same rows as `blocks`, where the workers can read them: by the number of each part's first row.
    readers: Mapping[int, Callable[[], Dataset]] = field(default_factory=dict)
    fits_in_memory: bool = True
    change: Callable[[Dataset], Dataset] = _as_it_is  # what `sample` has been through, and streamed rows have not
    is_fold: bool = False  # a fit that is only scored needs fewer digits than one that is kept
    memo: dict[Hashable, Any] = field(default_factory=dict)

    @staticmethod
    def of(data: Dataset) -> Examples:
        return Examples(data, len(data))

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Work that several fits to these rows share."""
        if key not in self.memo:
            self.memo[key] = make()
        value: Value = self.memo[key]
        return value

    def take(self, rows: Array | None) -> Examples:
        return self if rows is None else Examples(self.sample.take(rows), len(rows), None, self.workers)

    def holding(self, most: int, seed: int) -> Examples:
        """The same rows, with no more than so many in the sample."""
        if len(self.sample) <= most:
            return self
        sample = self.sample.take(stratified_sample(self.sample.y, most, seed))
        if self.blocks:
            return replace(self, sample=sample, memo={})
        return replace(self, sample=sample, blocks=lambda: [self.sample], change=_as_it_is, memo={})

    def changed(self, change: Callable[[Dataset], Dataset]) -> Examples:
        """`change` must be picklable."""
        return replace(self, sample=change(self.sample), change=partial(_both, self.change, change), memo={})

    def scaled(self, scale: Callable[[Matrix], Matrix]) -> Examples:
        return self.changed(partial(_scaled, scale))

    def place(self, piece: Callable[..., Any], rows: int) -> Parts:
        """Share out `piece(data, start=its first row)`, for runs of `rows` or for the file's own parts."""
        if self.readers:
            return self.workers.place_small(
                [Deferred(partial(_read_piece, piece, self.change, *at)) for at in self.readers.items()]
            )
        blocks, change = (self.blocks, self.change) if self.blocks else (lambda: [self.sample], _as_it_is)
        return self.workers.place(
            lambda: (piece(change(run), start=i * rows) for i, run in enumerate(rechunk(blocks(), rows))),
            self.fits_in_memory,
        )

    def total(self, function: Callable[[Any, Dataset], Array], argument: Any, rows: int) -> Array:
        """The sum of `function(argument, data)` over one pass, which keeps no rows."""
        shared = function, argument, self.change if self.blocks else _as_it_is, rows
        if self.readers:
            return np.asarray(replace(self, change=_as_it_is).place(_as_it_is, rows).total(_on_changed, shared))
        runs, total = rechunk(self.blocks() if self.blocks else [self.sample], rows), np.zeros(())
        done = 0
        while wave := list(islice(runs, self.workers.width())):
            total = sum(self.workers.map(_on_changed, shared, wave), total)
            done += sum(map(len, wave))
            report_step(f"{done / self.count:.0%} of a pass")
        return total


def _on_changed(
    shared: tuple[Callable[[Any, Dataset], Array], Any, Callable[..., Dataset], int], data: Dataset
) -> Array:
    function, argument, change, rows = shared
    return np.asarray(sum(function(argument, change(data.take(run))) for run in spans(len(data), rows)))


def _read_piece(
    piece: Callable[..., Any], change: Callable[..., Dataset], start: int, read: Callable[[], Dataset]
) -> Any:
    return piece(change(read()), start=start)


def _both(first: Callable[[Dataset], Dataset], second: Callable[[Dataset], Dataset], data: Dataset) -> Dataset:
    return second(first(data))


def _scaled(scale: Callable[[Matrix], Matrix], data: Dataset) -> Dataset:
    return data.with_features(scale(data.X))
