"""How a row becomes features: fixed in training, stored in the model, and never guessed again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

import msgspec
import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, entries, spans
from svmcli.core.limits import MAX_COLUMNS
from svmcli.core.threads import parallel_map
from svmcli.core.wording import counted
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns import AnyColumn, Category, Characters, Column, FreeText, LeftOut, Number, Tags
from svmcli.features.columns.base import Features, OneHot, require
from svmcli.features.indices import IndexMap, canonical
from svmcli.io.rows import Rows
from svmcli.io.source import Expected
from svmcli.io.table import Cells, Table, name_key

# Dense matrices are quicker to compute with, so one that is mostly zeros stays dense while it is narrow or small.
_NARROW, _WIDE, _SMALL = 256, 1_000, 8_000_000
_BLOCK_VALUES = 1 << 21
_STRIP_VALUES = 1 << 17  # a megabyte, so that turning columns into rows stays in the cache


@dataclass(frozen=True)
class Encoded:
    """A block of a table: the features of each used column, before they are laid side by side."""

    features: list[Features]
    rows: int

    def __len__(self) -> int:
        return self.rows

    def take(self, span: slice) -> Encoded:
        count = span.stop - span.start
        return self if count == self.rows else Encoded([part[span] for part in self.features], count)

    @property
    def nbytes(self) -> int:
        return sum((part.codes if isinstance(part, OneHot) else part.data).nbytes for part in self.features)


def should_be_sparse(columns: Sequence[AnyColumn | LeftOut], rows: int) -> bool:
    used = [column for column in columns if isinstance(column, Column)]
    if any(isinstance(c, Characters) or (isinstance(c, FreeText) and not c.words_only) for c in used):
        return True
    width = sum(column.width for column in used)
    zeros = sum(column.width - 1 for column in used if isinstance(column, Category | FreeText | Tags))
    return zeros > max(_WIDE, width / 2) or (zeros > max(_NARROW, 0.9 * width) and rows * width > _SMALL)


class Encoder(msgspec.Struct, frozen=True, dict=True):
    """A table has `columns`, and LIBSVM-format data an `index_map`."""

    columns: tuple[AnyColumn | LeftOut, ...] = ()
    index_map: IndexMap | None = None
    target: str | None = None
    target_position: int | None = None
    header: bool = False
    decimal: Literal[".", ","] = "."
    missing: tuple[str, ...] = ()
    percents: tuple[str, ...] = ()  # the columns, the label among them, that were written in per cent
    sparse: bool | None = None  # whether a table's X is sparse; by default, as for one with few rows

    def __post_init__(self) -> None:
        positions = [column.position for column in self.columns]
        positions += [] if self.target_position is None else [self.target_position]
        require(len(positions) <= MAX_COLUMNS + 1 and sorted(positions) == list(range(len(positions))), "positions")
        require((self.target is None) == (self.target_position is None), "label column")
        require(bool(self.used) != bool(self.index_map), "list of columns")
        if (index_map := self.index_map) and not index_map.is_sparse:
            require(index_map.ranges is not None and not index_map.lump_unseen, "ranges")
        require(not self.sequence or (len(self.used) == 1 and self.is_sparse), "list of columns")

    @staticmethod
    def for_indices(indices: Sequence[int] | Array, *, lump_unseen: bool) -> Encoder:
        """For a stock model. With `lump_unseen`, a last column holds the norm of a row's other values."""
        return Encoder(index_map=IndexMap(np.unique(np.asarray(indices, dtype=np.int64)), True, lump_unseen))

    @cached_property
    def used(self) -> list[AnyColumn]:
        return [column for column in self.columns if isinstance(column, Column)]

    @cached_property
    def width(self) -> int:
        return self.index_map.width if self.index_map else sum(column.width for column in self.used)

    @cached_property
    def expected(self) -> Expected:
        """What a reader can know of new data."""
        if self.index_map:
            return Expected(first_index=self.index_map.first_index)
        count, named = len(self.columns), [column.name for column in self.columns] + [self.target or ""]
        in_per_cent = (column.name for column in self.used if isinstance(column, Number) and column.unit == "%")
        return Expected(
            names=frozenset(name_key(name) for name in named if name and self.header),
            required=frozenset(name_key(column.name) for column in self.used if self.header),
            widths=(count, count + (self.target is not None)),
            decimal=self.decimal,
            percents=frozenset(map(name_key, (*self.percents, *in_per_cent))),
            is_text=count == 1 and isinstance(self.columns[0], FreeText),
        )

    @property
    def n(self) -> int:
        """The number of features as the rule counts them."""
        if self.index_map:
            return self.index_map.n
        return self.used[0].longest if isinstance(self.used[0], Characters) else len(self.seen)

    @cached_property
    def seen(self) -> Array:
        """The features, less any that only mark what training never saw."""
        if not any(column.marks_unseen for column in self.used):
            return np.arange(len(self.indices))
        own = ((at.start, msgspec.structs.replace(c, marks_unseen=False).width) for c, at in self.column_places())
        return np.concatenate([start + np.arange(width) for start, width in own])

    @property
    def format(self) -> str:
        return "libsvm" if self.index_map else "csv"

    @property
    def indices(self) -> Array:
        """The LIBSVM index of each column of X. A table's features count from 1."""
        return self.index_map.indices if self.index_map else np.arange(1, self.width + 1)

    @property
    def sequence(self) -> bool:
        return any(isinstance(column, Characters) for column in self.used)

    @property
    def sparse_input(self) -> bool:
        return self.index_map is not None and self.index_map.is_sparse

    @cached_property
    def is_sparse(self) -> bool:
        """Whether X is a sparse matrix."""
        if self.index_map:
            return self.index_map.is_sparse
        return should_be_sparse(self.columns, 0) if self.sparse is None else self.sparse

    @property
    def block_rows(self) -> int:
        return 8192 if self.is_sparse else min(max(_BLOCK_VALUES // self.width, 256), 65_536)

    def feature_names(self) -> list[str]:
        if self.index_map:
            return [str(index) for index in self.indices.tolist()] + (["(other)"] if self.index_map.lump_unseen else [])
        return [name for column in self.used for name in column.feature_names()]

    def unscaled(self) -> Array:
        """Which features are on a good scale already: one-hot, boolean, gap and TF-IDF ones."""
        if self.index_map:
            return np.zeros(self.width, bool)
        return np.concatenate([np.arange(column.width) >= column.amounts for column in self.used])

    def groups(self) -> list[tuple[str, slice]]:
        """The features that each source column gives."""
        if self.index_map:
            return [(name, slice(i, i + 1)) for i, name in enumerate(self.feature_names())]
        return [(column.name, place) for column, place in self.column_places()]

    def column_places(self) -> list[tuple[AnyColumn, slice]]:
        """Each used column of a table, with its features."""
        return list(zip(self.used, self._places, strict=True))

    @cached_property
    def _places(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate((column.width for column in self.used), initial=0))]

    def describe(self) -> list[dict[str, str]]:
        if self.index_map:
            span = f"{self.indices[0]} to {self.indices[-1]}" if len(self.indices) else "none"
            detail = (
                f"{counted(len(self.indices), 'index', 'indices')} in use, {'sparse' if self.is_sparse else 'dense'}"
            )
            return [{"name": f"indices {span}", "kind": "number", "detail": detail}]
        return [{"name": column.name, "kind": column.kind, "detail": column.detail()} for column in self.columns]

    def transform_table(self, table: Table, parser: CellParser) -> Encoded:
        """For a table whose columns stand where those of training did."""
        return self.transform([table.columns[column.position] for column in self.used], parser.at(table.lines))

    def transform(self, columns: Sequence[Cells], parser: CellParser) -> Encoded:
        """`columns` has the cells of each used column."""
        features = [column.transform(cells, parser) for column, cells in zip(self.used, columns, strict=True)]
        return Encoded(features, len(columns[0]))

    def assemble(self, block: Encoded | Rows, out: Array | None = None) -> Matrix:
        """X for a block. `out` is an array of zeros for a dense one to go into."""
        if isinstance(block, Rows):
            assert self.index_map
            return self.index_map.matrix(block, out=out)
        if self.is_sparse:
            return self._assemble_sparse(block)
        X = np.zeros((len(block), self.width)) if out is None else out

        def fill(strip: slice) -> None:
            rows, hot = X[strip], []
            for place, part in zip(self._places, block.take(strip).features, strict=True):
                if isinstance(part, OneHot):
                    hot.append((place.start, part.width, part.codes))
                else:
                    rows[:, place] = dense(part)
            if hot:
                starts, widths, codes = (np.array(each, np.intp) for each in zip(*hot, strict=True))
                is_known = codes < widths[:, None]
                rows.ravel()[codes * is_known + starts[:, None] + np.arange(0, rows.size, self.width)] = is_known

        parallel_map(fill, spans(len(X), max(_STRIP_VALUES // self.width, 4096)))
        return X

    def _assemble_sparse(self, block: Encoded) -> Matrix:
        """Each step of scipy's has a cost, so it is given the cells of all the columns at once."""
        from scipy import sparse

        if len(block.features) == 1 and not isinstance(only := block.features[0], OneHot):
            return canonical(sparse.csr_array(only, dtype=np.float64, copy=True))
        rows, features, values = zip(*map(_entries, block.features), strict=True)
        starts = np.repeat([place.start for place in self._places], list(map(len, rows)))
        places = np.concatenate(rows, dtype=np.int32), (np.concatenate(features) + starts).astype(np.int32)
        shape = len(block), self.width
        return canonical(sparse.csr_array((np.concatenate(values, dtype=np.float64), places), shape=shape))


def _entries(part: Features) -> tuple[Array, Array, Array]:
    if not isinstance(part, OneHot):
        return entries(part)
    rows = (part.codes < part.width).nonzero()[0]
    return rows, part.codes[rows], np.ones(len(rows))
