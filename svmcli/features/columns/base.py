"""The contract of a column encoder: `fit` gives a frozen one, whose `transform` serves training and prediction."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self, TypeAlias

import msgspec
import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import counted, quoted
from svmcli.features.cells.checks import Spread
from svmcli.features.cells.parse import CellParser
from svmcli.features.cells.spelling import Levels
from svmcli.io.numerals import parse_numbers
from svmcli.io.table import Cells

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

IDENTIFIER = "an identifier"
CONSTANT = "the same in every row"
EMPTY = "empty"
# Enough distinct texts to tell a column's kind, however many it has.
_EXAMPLES = 300


def require(condition: object, what: str) -> None:
    """For what the types in a model file cannot say."""
    if not condition:
        raise ValueError(f"bad {what}")


@dataclass(frozen=True)
class OneHot:
    """Row i has a 1 in feature `codes[i]`, or in none if that is `width`."""

    codes: Array
    width: int

    def __getitem__(self, rows: Array | slice) -> OneHot:
        return OneHot(self.codes[rows], self.width)


# One row for each cell: an array shaped (rows, width), a sparse matrix, or a `OneHot`.
Features: TypeAlias = Matrix


@dataclass(frozen=True)
class RawColumn:
    """A column's cells in the training rows, or in a sample of them."""

    name: str
    position: int
    cells: Cells
    parser: CellParser
    is_named: bool = False  # the user said what kind it is
    is_alone: bool = False  # there is no other feature
    y: Array | None = None  # classes, or amounts as floats

    def left_out(self, reason: str) -> LeftOut:
        return LeftOut(self.name, self.position, reason)

    @cached_property
    def levels(self) -> Levels:
        parser, texts = self.parser, self.parser.filled(self.cells.coded()[1])
        ignore_case = parser.options.ignore_case
        return Levels.of(texts, self.cells.counts, parser.decimal, ignore_case=ignore_case, are_codes=self.is_named)

    @cached_property
    def examples(self) -> list[str]:
        """Evenly spaced ones of the distinct texts that are not blank."""
        texts = self.cells.texts or ()
        return [text for text in texts[:: len(texts) // _EXAMPLES + 1] if not self.parser.is_blank(text)]

    @cached_property
    def padded(self) -> str | None:
        """A cell such as 007. Two digits with a leading zero are as likely to be a month or an hour as a code."""
        return next((text for text in self.examples if re.fullmatch(r"\s*0\d\d+\s*", text)), None)

    @cached_property
    def unit(self) -> str:
        """The one typed beside most of the numbers. A currency or per cent sign need not be beside most."""
        if self.cells.texts is None:
            return ""
        units, rows = self.cells.parsed(parse_numbers, self.parser.decimal).units, Counter[str]()
        has_unit = units != ""
        for found, count in zip(units[has_unit].tolist(), self.cells.counts[has_unit].tolist(), strict=True):
            rows[found] += count
        unit = max(sorted(rows), key=rows.__getitem__, default="")
        is_usual = 2 * rows[unit] > len(self.cells) and has_unit.sum() > 2
        return unit if is_usual or not any(map(str.isalpha, unit)) else ""

    @cached_property
    def numbers(self) -> Spread:
        """What is odd about the cells is counted later, when they are transformed."""
        return Spread.of(self.parser.silent().numbers(self.name, self.cells, self.unit))


class _Named(msgspec.Struct, frozen=True, dict=True, tag_field="kind"):
    name: str
    position: int  # in the training file, from 0

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class LeftOut(_Named, frozen=True, tag="left out"):
    reason: str

    def detail(self) -> str:
        return self.reason


class Column(_Named, frozen=True, kw_only=True):
    marks_unseen: bool = False  # it has a feature for a gap or a new value even if training had none

    reads_text: ClassVar[bool] = True  # it needs its cells as they were typed, even those that are numbers
    is_text: ClassVar[bool] = False  # a cell is made of `pieces`

    @classmethod
    def fit(cls, raw: RawColumn) -> Self | LeftOut:
        raise NotImplementedError

    def transform(self, cells: Cells, parser: CellParser) -> Features:
        raise NotImplementedError

    def to_onnx(self, graph: Graph, parser: CellParser) -> str:
        """Add an input for this column, and return its features, shaped (rows, width)."""
        raise SvmcliError(f"ONNX cannot read the {self.kind} column {quoted(self.name)} as svmcli does.")

    def plain(self, features: Features) -> Array:
        """One value for each cell, as `association` takes them. Not for text."""
        if isinstance(features, OneHot):
            return features.codes.astype(np.intp)
        values: Array = np.where(features[:, -1], np.nan, features[:, 0]) if self.knows_gaps else features[:, 0]
        return values.astype(float, copy=False)

    def feature_names(self) -> list[str]:
        raise NotImplementedError

    def detail(self) -> str:
        raise NotImplementedError

    def pieces(self, text: str) -> Iterator[tuple[str, list[int]]]:
        """Each part of a text that could be the reason for an answer: how to name it, and its features."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.feature_names())

    @property
    def amounts(self) -> int:
        """How many of its features, from the first, need scaling. The rest lie between 0 and 1."""
        return 0

    @property
    def knows_gaps(self) -> bool:
        """Whether training had missing cells here, so that one says something."""
        return False

    def _tally_missing(self, is_missing: Array, parser: CellParser, treated: str) -> None:
        if not parser.is_training:
            parser.gaps[self.name] = is_missing
        parser.findings.tally(
            "missing",
            self.name,
            int(np.count_nonzero(is_missing)),
            lambda count: f"Column {quoted(self.name)} has {counted(count, 'missing cell')}, {treated}.",
            warn=False,
        )

    def _filled(self, values: Array, fill: float, parser: CellParser, filled_with: str) -> tuple[Array, list[Array]]:
        """The values without NaN, and the 0/1 feature that marks the gaps, if the column has one."""
        if np.count_nonzero(is_missing := np.isnan(values)):
            treated = "marked as such and filled" if self.knows_gaps else "filled"
            self._tally_missing(is_missing, parser, f"{treated} with {filled_with}")
            values = np.where(is_missing, fill, values)
        return values, [is_missing] if self.knows_gaps else []

    def _gap_names(self) -> list[str]:
        return [f"{self.name} (missing)"] if self.knows_gaps else []


def side_by_side(*features: Array) -> Array:
    return features[0][:, None] if len(features) == 1 else np.array(features).T
