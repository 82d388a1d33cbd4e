"""Where work runs. This is the default, threads on one machine; `cluster` offers the same over Dask."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from svmcli.core.dataset import spans
from svmcli.core.threads import job_count, parallel_map


class Parts:
    """Pieces of a data set that stay where they were placed, over many passes."""

    def __init__(self, pieces: Iterable[Any]) -> None:
        self.pieces = list(pieces)

    def total(self, function: Callable[[Any, Any], Any], argument: Any) -> Any:
        """The sum of `function(argument, piece)`, added in order and a few at a time, to bound memory."""
        waves = (self.pieces[run] for run in spans(len(self.pieces), 2 * job_count()))
        terms = (term for wave in waves for term in parallel_map(lambda piece: function(argument, piece), wave))
        return reduce(operator.iadd, terms)


class Workers:
    def map(self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
        """`function(shared, item)` for each item, in order. `shared` goes to each worker once."""
        return parallel_map(lambda item: function(shared, item), items)

    def place(self, make_pieces: Callable[[], Iterable[Any]]) -> Parts:
        """`make_pieces` may be called again, to replace pieces that were lost."""
        return Parts(make_pieces())

    def width(self) -> int:
        """How many items run at once."""
        return job_count()

    def blocks_at_once(self) -> int:
        """How many blocks of a file to read before scoring them. Spare threads share out the rows of each."""
        return 4

    def close(self) -> None:
        """Threads end with their work, so there is nothing to release."""
