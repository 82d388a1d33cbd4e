"""A column of numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.limits import MAX_MAGNITUDE
from svmcli.core.wording import quoted
from svmcli.features.cells.checks import check_extremes, check_total, without_sentinels
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns.base import EMPTY, Column, LeftOut, RawColumn, require, side_by_side
from svmcli.io.numerals import number_text
from svmcli.io.table import Cells

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph


class Number(Column, frozen=True, tag="number"):
    fill: float
    low: float
    high: float
    unit: str
    gaps: bool = False
    sentinels: tuple[float, ...] = ()  # values such as -999 that stand for no value
    marked: tuple[float, ...] = ()  # those of them that have a 0/1 feature of their own, lest two values become one

    reads_text: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require(-MAX_MAGNITUDE <= self.low <= self.fill <= self.high <= MAX_MAGNITUDE, "range of a column")

    @classmethod
    def fit(cls, raw: RawColumn) -> Number | LeftOut:
        spread, subject = raw.numbers, f"column {quoted(raw.name)}"
        sentinels: tuple[float, ...] = ()
        if not len(spread.sample):
            return raw.left_out(EMPTY)
        if not raw.is_named:
            _check_codes(raw, spread.sample)
            spread, sentinels = without_sentinels(subject, spread, raw.parser, "--numeric", y=raw.y)
        check_extremes(subject, spread, raw.parser)
        check_total(subject, spread, raw.parser)
        marked = sentinels if raw.numbers.has_gaps else sentinels[1:]
        ends = spread.median, spread.low, spread.high
        return cls(raw.name, raw.position, *ends, raw.unit, spread.has_gaps, sentinels, marked)

    def transform(self, cells: Cells, parser: CellParser) -> Array:
        values = parser.numbers(self.name, cells, self.unit)
        marks = [values == value for value in self.marked]
        for value in self.sentinels:
            values = np.where(values == value, np.nan, values)
        parser.check_range(f"column {quoted(self.name)}", values, self.low, self.high)
        values, gaps = self._filled(values, self.fill, parser, f"the training median, {self.fill:g}")
        return side_by_side(values, *marks, *gaps)

    def to_onnx(self, graph: Graph, parser: CellParser) -> str:
        from svmcli.io.onnx import DOUBLE

        cells = graph.column(graph.input(self.name, DOUBLE))
        is_missing = graph("IsNaN", cells)
        for marker in (*parser.missing_numbers, *self.sentinels):
            is_missing = graph("Or", is_missing, graph("Equal", cells, marker))
        values = graph("Where", is_missing, float(self.fill), cells)
        flags = [graph("Equal", cells, value) for value in self.marked] + [is_missing] * self.knows_gaps
        return graph("Concat", values, *map(graph.number, flags), axis=1) if flags else values

    def feature_names(self) -> list[str]:
        return [self.name, *(f"{self.name}={number_text(value)}" for value in self.marked), *self._gap_names()]

    def detail(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.unit}".strip() + (", with gaps" if self.gaps else "")

    @property
    def amounts(self) -> int:
        return 1

    @property
    def knows_gaps(self) -> bool:
        return self.gaps or self.marks_unseen


def _check_codes(raw: RawColumn, sample: Array) -> None:
    if (padded := raw.padded) and not (sample % 1).any():
        raw.parser.findings.remark(
            "code",
            raw.name,
            f"Column {quoted(raw.name)} was read as amounts, but {quoted(padded)} "
            "looks like a code. If it is one, pass --categorical or --ignore; --numeric confirms the amounts.",
        )
