"""A column of numbers."""

from __future__ import annotations

import re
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

_CODE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:zip|plz|(?:zip|post|postal)[\W_]?code|(?:tele)?phone(?:[\W_]?number)?)$")


class Number(Column, frozen=True, tag="number"):
    fill: float
    low: float
    high: float
    unit: str
    gaps: bool = False
    sentinels: tuple[float, ...] = ()  # values such as -999 that stand for no value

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
            spread, sentinels = without_sentinels(subject, spread, raw.parser, "--numeric")
        check_extremes(subject, spread, raw.parser)
        check_total(subject, spread, raw.parser)
        return cls(raw.name, raw.position, spread.median, spread.low, spread.high, raw.unit, spread.has_gaps, sentinels)

    def transform(self, cells: Cells, parser: CellParser) -> Array:
        values = parser.numbers(self.name, cells, self.unit)
        if self.sentinels:
            values = np.where(np.isin(values, self.sentinels), np.nan, values)
        parser.check_range(f"column {quoted(self.name)}", values, self.low, self.high)
        values, gaps = self._filled(values, self.fill, parser, f"the training median, {self.fill:g}")
        return side_by_side(values, *gaps)

    def to_onnx(self, graph: Graph, parser: CellParser) -> str:
        from svmcli.io.onnx import DOUBLE

        cells = graph.column(graph.input(self.name, DOUBLE))
        is_missing = graph("IsNaN", cells)
        for marker in (*parser.missing_numbers, *self.sentinels):
            is_missing = graph("Or", is_missing, graph("Equal", cells, marker))
        values = graph("Where", is_missing, float(self.fill), cells)
        return graph("Concat", values, graph.number(is_missing), axis=1) if self.gaps else values

    def feature_names(self) -> list[str]:
        return [self.name, *self._gap_names()]

    def detail(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.unit}".strip() + (", with gaps" if self.gaps else "")

    @property
    def amounts(self) -> int:
        return 1

    @property
    def knows_gaps(self) -> bool:
        return self.gaps


def _check_codes(raw: RawColumn, sample: Array) -> None:
    # Two digits with a leading zero are as likely to be a month or an hour as a code.
    padded = next((text for text in raw.examples if re.fullmatch(r"\s*0\d\d+\s*", text)), None)
    if (padded or _CODE_NAME.search(raw.name)) and not (sample % 1).any():
        raw.parser.findings.remark(
            "code",
            raw.name,
            f"Column {quoted(raw.name)} was read as amounts, but {quoted(padded or number_text(float(sample[0])))} "
            "looks like a code. If it is one, pass --categorical or --ignore; --numeric confirms the amounts.",
        )
