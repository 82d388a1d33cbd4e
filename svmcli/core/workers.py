"""Where work runs. This is the default, threads on one machine; `dask` offers the same over Dask."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import reduce
from itertools import islice
from typing import Any

from svmcli.core.errors import require_extra
from svmcli.core.threads import job_count, parallel_map


class Deferred:
    """A piece that is made where it is placed, when it is first needed. `make` must be picklable."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._piece: Any = None

    def get(self) -> Any:
        if self._piece is None:
            self._piece = self._make()
        return self._piece


class Parts:
    """Pieces of a data set that stay where they were placed, over many passes."""

    def __init__(self, pieces: Iterable[Any]) -> None:
        self.pieces = list(pieces)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.pieces)

    def total(self, function: Callable[[Any, Any], Any], argument: Any) -> Any:
        """The sum of `function(argument, piece)`, added in order and a few at a time, to bound memory."""

        def term_of(piece: Any) -> Any:
            return function(argument, piece.get() if isinstance(piece, Deferred) else piece)

        pieces = iter(self)
        waves = iter(lambda: list(islice(pieces, 2 * job_count())), [])
        terms = (term for wave in waves for term in parallel_map(term_of, wave))
        return reduce(operator.iadd, terms)


class StreamedParts(Parts):
    """Pieces that are made anew for each pass, and never all held."""

    def __init__(self, make_pieces: Callable[[], Iterable[Any]]) -> None:
        self._make_pieces = make_pieces

    def __iter__(self) -> Iterator[Any]:
        return iter(self._make_pieces())


class Workers:
    def map(self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
        """`function(shared, item)` for each item, in order. `shared` goes to each worker once."""
        return parallel_map(lambda item: function(shared, item), items)

    def place(self, make_pieces: Callable[[], Iterable[Any]], fits_here: bool = True) -> Parts:
        """`make_pieces` may be called again, for pieces that were lost, or that this machine has no room to keep."""
        return Parts(make_pieces()) if fits_here else StreamedParts(make_pieces)

    def place_small(self, pieces: Sequence[Deferred]) -> Parts:
        """As `place`, for pieces that can all be held here and sent together."""
        return Parts(pieces)

    def can_read(self, path: str) -> bool:
        """Whether there are other processes, and each finds this very file at this absolute path."""
        return False

    def width(self) -> int:
        """How many items run at once."""
        return job_count()

    def blocks_at_once(self) -> int:
        """How many blocks of a file to read before scoring them. Spare threads share out the rows of each."""
        return 4

    def close(self) -> None:
        """Threads end with their work, so there is nothing to release."""


def open_workers(cluster: str | None) -> closing[Workers]:
    if not cluster:
        return closing(Workers())
    require_extra("dask", "--cluster", "distributed")
    from svmcli.core.dask import Cluster

    return closing(Cluster(cluster))
