"""How a row becomes features: fixed in training, stored in the model, and never guessed again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.limits import MAX_COLUMNS
from svmcli.core.threads import parallel_map
from svmcli.core.wording import counted
from svmcli.features.columns import Boolean, Category, Column, Date, LeftOut, Number
from svmcli.features.indices import IndexMap, canonical
from svmcli.features.stored import checked, from_fields, require, to_fields
from svmcli.features.text_columns import Characters, FreeText

KINDS: dict[str, Any] = {k.kind: k for k in (Number, Boolean, Category, Date, FreeText, Characters, LeftOut)}
WIDEST_DENSE_ONE_HOT = 1_000
_BLOCK_VALUES, _STRIP_VALUES = 1 << 21, 1 << 18
_SETTINGS = {
    "target": "str | None",
    "target_position": "int | None",
    "header": "bool",
    "decimal": "str",
    "missing": "tuple[str, ...]",
}


@dataclass(frozen=True, eq=False)
class Encoder:
    """A table has `columns`, and LIBSVM-format data an `index_map`."""

    columns: tuple[Column | LeftOut, ...] = ()
    index_map: IndexMap | None = None
    target: str | None = None
    target_position: int | None = None
    header: bool = False
    decimal: str = "."
    missing: tuple[str, ...] = ()

    @staticmethod
    def for_indices(indices: Sequence[int] | Array, *, lump_unseen: bool) -> Encoder:
        """For a stock model. With `lump_unseen`, a last column holds the norm of a row's other values."""
        return Encoder(index_map=IndexMap(np.unique(np.asarray(indices, dtype=np.int64)), True, lump_unseen))

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if isinstance(column, Column)]

    @cached_property
    def width(self) -> int:
        return self.index_map.width if self.index_map else sum(column.width for column in self.used)

    @property
    def n(self) -> int:
        """The number of features as the rule counts them."""
        if self.index_map:
            return self.index_map.n
        return self.used[0].longest if isinstance(self.used[0], Characters) else self.width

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
        has_text = any(isinstance(column, FreeText | Characters) for column in self.used)
        one_hot = sum(column.width - 1 for column in self.used if isinstance(column, Category))
        return self.sparse_input or has_text or one_hot > max(WIDEST_DENSE_ONE_HOT, self.width / 2)

    @property
    def block_rows(self) -> int:
        return 8192 if self.is_sparse else min(max(_BLOCK_VALUES // self.width, 256), 65_536)

    def feature_names(self) -> list[str]:
        if self.index_map:
            return [str(index) for index in self.indices.tolist()] + ["(other)"] * self.index_map.lump_unseen
        return [name for column in self.used for name in column.feature_names()]

    def unscaled(self) -> Array:
        """Which features are on a good scale already: one-hot, boolean and TF-IDF ones."""
        if self.index_map:
            return np.zeros(self.width, bool)
        return np.repeat([not column.is_scaled for column in self.used], [column.width for column in self.used])

    def groups(self) -> list[tuple[str, slice]]:
        """The features that each source column gives."""
        if self.index_map:
            return [(name, slice(i, i + 1)) for i, name in enumerate(self.feature_names())]
        bounds = pairwise(accumulate((column.width for column in self.used), initial=0))
        return [(column.name, slice(*ends)) for column, ends in zip(self.used, bounds, strict=True)]

    def describe(self) -> list[dict[str, str]]:
        if self.index_map:
            span = f"{self.indices[0]} to {self.indices[-1]}" if len(self.indices) else "none"
            detail = (
                f"{counted(len(self.indices), 'index', 'indices')} in use, {'sparse' if self.is_sparse else 'dense'}"
            )
            return [{"name": f"indices {span}", "kind": Number.kind, "detail": detail}]
        return [{"name": column.name, "kind": column.kind, "detail": column.detail()} for column in self.columns]

    def assemble(self, values: Sequence[Any], rows: slice) -> Matrix:
        """X for a run of rows, from what each used column read."""
        if self.is_sparse:
            from scipy import sparse

            parts = [column.sparse_features(part[rows]) for column, part in zip(self.used, values, strict=True)]
            return canonical(sparse.hstack(parts, format="csr") if len(parts) > 1 else parts[0])
        X = np.empty((rows.stop - rows.start, self.width))

        def fill(strip: slice) -> None:
            run = slice(rows.start + strip.start, rows.start + strip.stop)
            by_feature = [column.features(part[run]).T for column, part in zip(self.used, values, strict=True)]
            X[strip] = np.concatenate(by_feature).T

        # A strip at a time, so that turning columns into rows stays in the cache.
        parallel_map(fill, spans(len(X), min(max(_STRIP_VALUES // self.width, 2048), self.block_rows)))
        return X

    def to_json(self) -> tuple[dict[str, Any], dict[str, Array]]:
        if index_map := self.index_map:
            arrays = {"indices": index_map.indices} | ({} if index_map.ranges is None else {"ranges": index_map.ranges})
            flags = {"sparse": index_map.is_sparse, "lump_unseen": index_map.lump_unseen}
            return {"format": "libsvm", **flags, "missing": list(self.missing)}, arrays
        settings = {name: value for name, value in to_fields(self).items() if name in _SETTINGS}
        columns = [{"kind": column.kind, **to_fields(column)} for column in self.columns]
        return {"format": "csv", **settings, "columns": columns}, {}

    @staticmethod
    def from_json(obj: Any, arrays: Mapping[str, Array]) -> Encoder:
        require(type(obj) is dict and obj["format"] in ("csv", "libsvm"), "data format")
        if obj["format"] == "libsvm":
            is_sparse, lump_unseen = (checked(obj[flag], "bool", flag) for flag in ("sparse", "lump_unseen"))
            require(is_sparse or not lump_unseen, "lump_unseen")
            index_map = IndexMap(arrays["indices"], is_sparse, lump_unseen, None if is_sparse else arrays["ranges"])
            return Encoder(index_map=index_map, missing=checked(obj["missing"], _SETTINGS["missing"], "missing"))
        require(type(obj["columns"]) is list and len(obj["columns"]) <= MAX_COLUMNS + 1, "list of columns")
        columns = tuple(from_fields(KINDS[column["kind"]], column) for column in obj["columns"])
        encoder = Encoder(columns, None, **{name: checked(obj[name], kind, name) for name, kind in _SETTINGS.items()})
        positions = [column.position for column in columns]
        positions += [] if encoder.target_position is None else [encoder.target_position]
        require(sorted(positions) == list(range(len(positions))), "column positions")
        require((encoder.target is None) == (encoder.target_position is None), "label column")
        require(encoder.used and (len(encoder.used) == 1 or not encoder.sequence), "list of columns")
        require(encoder.decimal in (".", ","), "decimal mark")
        return encoder
