"""Columns of values that repeat."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.association import tells_of_label
from svmcli.features.cells.parse import CellParser
from svmcli.features.cells.spelling import BOOLEANS, KnownValues, loose_key
from svmcli.features.columns.base import EMPTY, IDENTIFIER, Column, LeftOut, OneHot, RawColumn, require, side_by_side
from svmcli.io.numerals import MISSING_WORDS, is_missing
from svmcli.io.table import Cells

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

FEW_CATEGORIES = 20  # up to here, none is pooled
RARE_BELOW = 5  # rows
USUAL_CATEGORIES = 200  # more are kept only where they tell something of the label
MOST_CATEGORIES = 10_000
_WORDS = BOOLEANS | dict.fromkeys("1yt", 1.0) | dict.fromkeys("0nf", 0.0)
_MISSING, _UNSEEN = -1, -2


class Boolean(Column, frozen=True, tag="boolean"):
    fill: bool
    gaps: bool = False
    spellings: tuple[str, ...] = ()  # all those of training, for ONNX

    @classmethod
    def fit(cls, raw: RawColumn) -> Boolean:
        texts = raw.cells.coded()[1]
        meanings, counts = np.array(_meanings(texts, raw.parser)), raw.cells.counts
        fill = bool(counts[meanings == 1].sum() > counts[meanings == 0].sum())
        return cls(raw.name, raw.position, fill, bool((meanings == _MISSING).any()), tuple(sorted(texts)))

    def transform(self, cells: Cells, parser: CellParser) -> Array:
        codes, texts = cells.coded()
        meanings = _meanings(texts, parser)
        commoner = f"the commoner value, {'yes' if self.fill else 'no'}"
        unseen, treated_as = (np.nan, "a gap") if self.marks_unseen else (self.fill, commoner)
        if _UNSEEN in meanings:
            tally_unseen(self.name, np.equal(meanings, _UNSEEN)[codes], cells, parser, treated_as)
        values = np.array([{_MISSING: np.nan, _UNSEEN: unseen}.get(one, one) for one in meanings], float).take(codes)
        values, gaps = self._filled(values, self.fill, parser, commoner)
        return side_by_side(values.astype(bool), *gaps)

    def to_onnx(self, graph: Graph, parser: CellParser) -> str:
        texts = [*_WORDS, *self.spellings]
        meanings = _lookup(graph, self.name, texts, parser, lambda texts: _meanings(texts, parser), _UNSEEN)
        values = graph.number(graph("Where", graph("Less", meanings, [0]), [int(self.fill)], meanings))
        is_missing = graph.number(
            graph("Less", meanings, [0]) if self.marks_unseen else graph("Equal", meanings, [_MISSING])
        )
        return graph("Concat", values, is_missing, axis=1) if self.knows_gaps else values

    def feature_names(self) -> list[str]:
        return [self.name, *self._gap_names()]

    def detail(self) -> str:
        return "yes or true is 1, no or false is 0" + (", with gaps" if self.gaps else "")

    @property
    def knows_gaps(self) -> bool:
        return self.gaps or self.marks_unseen


class Category(Column, frozen=True, tag="category"):
    """One 0/1 feature for each value ("" is an empty cell), and a last one for the rare values, if any."""

    values: tuple[str, ...]
    pooled: int  # how many rare values share the last feature
    spellings: dict[str, int] = {}  # noqa: RUF012 - the other ways in which training wrote the values

    def __post_init__(self) -> None:
        require(self.values and len(set(self.values)) == len(self.values) and self.pooled >= 0, "list of categories")
        require(all(0 <= number < len(self.values) for number in self.spellings.values()), "spellings")

    @classmethod
    def fit(cls, raw: RawColumn) -> Category | LeftOut:
        levels, name, findings = raw.levels, quoted(raw.name), raw.parser.findings
        if not any(levels.keys):
            return raw.left_out(EMPTY)
        is_present, kept = np.array(list(map(bool, levels.keys))), _kept_levels(raw)
        if levels.counts[kept[is_present[kept]]].sum() < levels.counts[is_present].sum() / 10 and not raw.is_named:
            return raw.left_out(IDENTIFIER)
        # Numbers are stored by their key, which does not depend on the file's decimal mark.
        values = tuple(
            levels.keys[i] if re.fullmatch(r"|[-+]?[.\d][-+.\de]*", levels.keys[i]) else levels.spellings[i][0].strip()
            for i in kept.tolist()
        )
        spellings = {text: n for n, i in enumerate(kept) for text in levels.spellings[i] if text != values[n]}
        column = cls(raw.name, raw.position, values, len(levels.keys) - len(kept), spellings)
        if column.pooled:
            cure = " (--categorical keeps all)" if len(values) < MOST_CATEGORIES else ""
            findings.note(
                f"Column {name}: pooled {counted(column.pooled, 'rare category', 'rare categories')} and "
                f"kept {len(values):,}{cure}."
            )
        if merged := levels.merged_codes():
            findings.warn(
                f"Column {name} has {listed(merged)}, which are one number, and so one category. "
                "--categorical keeps them apart."
            )
        if alike := column.known.lookalikes():
            findings.warn(
                f"Column {name} has the categories {listed(alike)}, which were kept apart. "
                "If they are one, correct them; --ignore-case merges those that differ only in letter case."
            )
        return column

    @classmethod
    def of_gaps(cls, raw: RawColumn) -> Category | None:
        """For a column whose values are of no use: whether a cell is empty, if that tells of the label."""
        codes, texts = raw.cells.coded()
        is_empty = np.array([not text.strip() for text in raw.parser.filled(texts)])
        rows = np.flatnonzero(is_empty[codes])
        if not tells_of_label(rows, np.zeros(len(rows), np.intp), raw.y):
            return None
        raw.parser.findings.note(f"Of column {quoted(raw.name)}, only whether a cell is empty was used (--ignore).")
        return cls(raw.name, raw.position, ("",), int(np.count_nonzero(~is_empty)))

    def transform(self, cells: Cells, parser: CellParser) -> OneHot:
        codes, texts = cells.coded()
        numbers = self._numbers(texts, parser)
        if parser.is_training or len(self.values) in numbers:
            self._tally_odd(cells, np.equal(numbers, len(self.values)), parser)
        return OneHot(np.array(numbers, np.min_scalar_type(len(self.values))).take(codes), self.width)

    def to_onnx(self, graph: Graph, parser: CellParser) -> str:
        texts = [*self.values, *self.spellings]
        codes = _lookup(graph, self.name, texts, parser, lambda texts: self._numbers(texts, parser), len(self.values))
        return graph.number(graph("Equal", codes, np.arange(self.width)))

    def feature_names(self) -> list[str]:
        names = [value or "(missing)" for value in self.values] + ["(other)"] * (self.width - len(self.values))
        return [f"{self.name}={name}" for name in names]

    def detail(self) -> str:
        rare = f"; {self.pooled:,} rare ones pooled" if self.pooled else ""
        return f"{counted(len(self.values), 'value')}: {listed(self.values, 4)}{rare}"

    @property
    def width(self) -> int:
        return len(self.values) + bool(self.pooled or self.marks_unseen)

    @property
    def knows_gaps(self) -> bool:
        return bool(self._gaps)

    @cached_property
    def known(self) -> KnownValues:
        return KnownValues(self.values)

    @cached_property
    def _as_in_training(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values)} | self.spellings

    @cached_property
    def _gaps(self) -> list[str]:
        return list(filter(is_missing, self.values))

    def _tally_odd(self, cells: Cells, is_unknown: Array, parser: CellParser) -> None:
        codes, texts = cells.coded()
        is_empty = np.array([not text.strip() for text in parser.filled(texts)])
        treated_as = "one of the rare values" if self.pooled else "none of the known values"
        if is_empty.any() and (parser.is_training or is_unknown[is_empty].any()):
            treated = f"counted as {treated_as}" if is_unknown[is_empty].any() else "read as one more category"
            self._tally_missing(is_empty[codes], parser, treated)
        if not parser.is_training and any(self.values):
            # Where training had rare values, more of them are no surprise.
            tally_unseen(self.name, (is_unknown & ~is_empty)[codes], cells, parser, treated_as, not self.pooled)

    def _numbers(self, texts: Sequence[str], parser: CellParser) -> list[int]:
        """Each text's place in `values`, or one past the last."""

        def find(text: str) -> int:
            if (number := self._as_in_training.get(text)) is not None:
                return number
            # pandas and spreadsheets turn NA into an empty cell and back, so either stands for the other.
            if len(self._gaps) == 1 and is_missing(text) and "" in (text.strip(), self._gaps[0]):
                text = self._gaps[0]
            return self.known.find(text, parser.decimal) % (len(self.values) + 1)

        return list(map(find, parser.filled(texts)))


def _kept_levels(raw: RawColumn) -> Array:
    """The levels that get a feature of their own, in order."""
    counts = raw.levels.counts
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    if raw.is_named or np.count_nonzero(list(map(bool, raw.levels.keys))) <= FEW_CATEGORIES:
        return np.sort(commonest)
    repeating = commonest[counts[commonest] > 1]
    usual = min(np.count_nonzero(counts >= RARE_BELOW), USUAL_CATEGORIES)
    of_row = raw.levels.of_text[raw.cells.coded()[0]]
    rows = np.flatnonzero(np.isin(of_row, repeating[usual:]))
    # Values that mostly occur once name the rows, whatever their few repeats share.
    keeps_all = 2 * counts[repeating].sum() > len(of_row) and tells_of_label(rows, of_row[rows], raw.y)
    return np.sort(repeating if keeps_all else repeating[:usual])


def _meanings(texts: Sequence[str], parser: CellParser) -> list[int]:
    return list(map(_meaning, parser.filled(texts)))


@lru_cache(maxsize=1 << 8)
def _meaning(text: str) -> int:
    return int(_WORDS.get(loose_key(text), _MISSING if is_missing(text) else _UNSEEN))


def tally_unseen(name: str, rows: Array, cells: Cells, parser: CellParser, treated_as: str, warn: bool = True) -> None:
    parser.tally(
        "unseen" if warn else "rare",
        name,
        rows,
        cells,
        lambda cell, count: (
            f"column {quoted(name)} has a value {'unseen' if warn else 'rare or unseen'} in training, {cell} "
            f"({counted(count, 'row')} in all); it counts as {treated_as}."
        ),
        warn,
    )


def _lookup(
    graph: Graph,
    name: str,
    values: Iterable[str],
    parser: CellParser,
    read: Callable[[list[str]], list[int]],
    default: int,
) -> str:
    """ONNX compares text exactly, so the usual other spellings are listed: by case, as 2.0, and after `, `."""
    from svmcli.io.onnx import STRING

    spellings: dict[str, None] = {}
    for value in (*values, *parser.options.missing, *sorted(MISSING_WORDS)):
        forms = [value, value.strip(), value.lower(), value.upper(), value.title(), value.capitalize()]
        if value.lstrip("-").isdigit():
            forms.append(f"{value}.0")
        spellings |= dict.fromkeys([*forms, *(f" {form}" for form in forms)])
    table = {text: code for text, code in zip(spellings, read(list(spellings)), strict=True) if code != default}
    keys = {"keys_strings": list(table), "values_int64s": list(table.values()), "default_int64": default}
    return graph.column(graph("LabelEncoder", graph.input(name, STRING), domain="ai.onnx.ml", **keys))
