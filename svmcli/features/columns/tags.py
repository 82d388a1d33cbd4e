"""A column of lists, such as `balcony;gym`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.association import tells_of_label
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns.base import IDENTIFIER, Column, LeftOut, RawColumn, require
from svmcli.features.columns.categories import RARE_BELOW, USUAL_CATEGORIES, tally_unseen
from svmcli.features.columns.text import ragged
from svmcli.io.numerals import is_missing
from svmcli.io.table import Cells

_SEPARATORS = ";|,/+"


def _tags(text: str, separator: str) -> list[str]:
    """Without the brackets and quotes that programs print around a list."""
    found = (tag.strip(" \t\r\n[]{}'\"").casefold() for tag in ("" if is_missing(text) else text).split(separator))
    return list(dict.fromkeys(filter(None, found)))


def _separator(raw: RawColumn) -> str:
    return max(_SEPARATORS, key=lambda separator: sum(separator in text for text in raw.examples))


def holds_tags(raw: RawColumn) -> bool:
    """Whether a few parts make up many cells. Numbers in fixed places, as in 120/80, are no tags."""
    separator = _separator(raw)
    lists = [_tags(text, separator) for text in raw.examples]
    lengths, counts = np.array(list(map(len, lists))), Counter(tag for tags in lists for tag in tags)
    if 5 * np.count_nonzero(lengths > 1) <= len(lists) or len(counts) >= min(len(lists), lengths.sum() / 2):
        return False
    return len({text.count(separator) for text in raw.examples}) > 2 or not all(re.search(r"\d", t) for t in counts)


class Tags(Column, frozen=True, tag="tags"):
    """One 0/1 feature for each tag."""

    separator: str
    tags: tuple[str, ...]
    rare: int = 0  # how many more training had

    is_text: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require(self.separator and 0 < len(self.tags) == len(set(self.tags)), "list of tags")

    @classmethod
    def fit(cls, raw: RawColumn) -> Tags | LeftOut:
        separator, rows_with = _separator(raw), Counter[str]()
        for text, count in zip(raw.parser.filled(raw.cells.coded()[1]), raw.cells.counts.tolist(), strict=True):
            rows_with.update(dict.fromkeys(_tags(text, separator), count))
        commonest = sorted(rows_with, key=lambda tag: (-rows_with[tag], tag))[:USUAL_CATEGORIES]
        tags = sorted(tag for tag in commonest if rows_with[tag] >= RARE_BELOW) or commonest
        column = cls(raw.name, raw.position, separator, tuple(tags), len(rows_with) - len(tags))
        # Cells that seldom repeat, and always have as many parts, may be names, as "Smith, Ann" is.
        is_fixed = len({text.count(separator) for text in raw.examples}) == 1
        if raw.y is not None and len(raw.cells.counts) > (0.5 if is_fixed else 0.95) * len(raw.cells):
            rows, terms = column.transform(raw.cells, raw.parser.silent()).nonzero()
            if not tells_of_label(rows, terms, raw.y):
                return raw.left_out(IDENTIFIER)
        raw.parser.findings.note(f"Column {quoted(raw.name)} was read as {column.detail()} (--categorical, --text).")
        return column

    def transform(self, cells: Cells, parser: CellParser) -> Matrix:
        (codes, texts), numbers = cells.coded(), self._numbers
        lists = [_tags(text, self.separator) for text in parser.filled(texts)]
        rows: list[Array] = [np.array(sorted(numbers[t] for t in tags if t in numbers), np.int32) for tags in lists]
        if not parser.is_training:
            has_new = np.array([len(row) < len(tags) for row, tags in zip(rows, lists, strict=True)])
            tally_unseen(self.name, has_new[codes], cells, parser, "its known tags alone", not self.rare)
        return ragged(rows, self.width, as_indices=True)[codes]

    def feature_names(self) -> list[str]:
        return [f"{self.name}: {tag}" for tag in self.tags]

    def detail(self) -> str:
        return f"lists of {counted(len(self.tags), 'tag')}: {listed(self.tags, 4)}"

    def pieces(self, text: str) -> Iterator[tuple[str, list[int]]]:
        return ((quoted(tag), [self._numbers[tag]]) for tag in _tags(text, self.separator) if tag in self._numbers)

    @property
    def knows_gaps(self) -> bool:
        return True  # an empty cell is an empty list

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {tag: number for number, tag in enumerate(self.tags)}
