"""A block of rows as read, before any column has a kind."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Protocol

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import listed, quoted
from svmcli.io.numerals import number_text, plain_numbers

_INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


@dataclass(frozen=True)
class Cells:
    """One column. A row holds `texts[code]` or, where its code is negative, its entry of `numbers`.

    NaN is an empty cell. A column of plain numbers has no codes, and one kept as typed has no numbers.
    """

    numbers: Array | None = None
    codes: Array | None = None
    texts: Sequence[str] = ()

    @staticmethod
    def of(cells: Iterable[str]) -> Cells:
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells], dtype=np.int32)
        return Cells(None, codes, list(seen))

    @staticmethod
    def join(parts: Sequence[Cells]) -> Cells:
        numbers = codes = None
        seen: dict[str, int] = {}
        if any(part.numbers is not None for part in parts):
            filled = [np.full(len(part), np.nan) if part.numbers is None else part.numbers for part in parts]
            numbers = np.concatenate(filled)
        if any(part.codes is not None for part in parts):
            pieces = []
            for part in parts:
                renamed = np.array([seen.setdefault(text, len(seen)) for text in part.texts] + [-1], np.int32)
                pieces.append(np.full(len(part), -1, np.int32) if part.codes is None else renamed[part.codes])
            codes = np.concatenate(pieces)
        return Cells(numbers, codes, list(seen))

    def __len__(self) -> int:
        rows = self.codes if self.numbers is None else self.numbers
        return 0 if rows is None else len(rows)

    def with_numbers(self, decimal: str) -> Cells:
        """Move the plain numbers out of a column that is all text."""
        values = plain_numbers(self.texts, decimal)
        is_text = np.isnan(values)
        if self.codes is None or is_text.all():
            return self
        if not is_text.any():
            return Cells(values[self.codes])
        renamed = np.where(is_text, np.cumsum(is_text) - 1, -1).astype(np.int32)
        return Cells(values[self.codes], renamed[self.codes], list(compress(self.texts, is_text.tolist())))

    def spelled(self) -> tuple[Array, Sequence[str]]:
        """Every row as a code into a list of texts, numbers and empty cells included."""
        if self.numbers is None:
            assert self.codes is not None
            return self.codes, self.texts
        codes = np.full(len(self), -1, np.int32) if self.codes is None else self.codes.copy()
        rest = codes < 0
        values, inverse = np.unique(self.numbers[rest], return_inverse=True)
        codes[rest] = inverse + len(self.texts)
        return codes, [*self.texts, *(number_text(v) if v == v else "" for v in values.tolist())]

    def as_list(self) -> list[str]:
        codes, texts = self.spelled()
        cells: list[str] = np.array(texts, dtype=object)[codes].tolist()
        return cells

    def text_at(self, row: int) -> str:
        return self.take(np.array([row])).as_list()[0]

    def take(self, rows: Array | slice) -> Cells:
        numbers = None if self.numbers is None else self.numbers[rows]
        if self.codes is None:
            return Cells(numbers)
        codes = self.codes[rows]
        used = np.bincount(codes + np.intp(1), minlength=len(self.texts) + 1)[1:] > 0
        renamed = np.append(np.cumsum(used) - 1, -1).astype(np.int32)
        return Cells(numbers, renamed[codes], list(compress(self.texts, used.tolist())))


@dataclass(frozen=True)
class Table:
    columns: Sequence[Cells]
    lines: Array  # where each row starts in its file

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array | slice) -> Table:
        return Table([cells.take(rows) for cells in self.columns], self.lines[rows])


def visible(text: str) -> str:
    """Without the unseen characters that pasting leaves behind, and with one form for each letter."""
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


def name_key(name: str) -> str:
    """Column names match whatever their letter case, spaces and underscores."""
    return re.sub(r"[\s_\-.]+", "", visible(name).casefold()) or name


def unnamed(position: int) -> str:
    return f"column{position + 1}"


@dataclass(frozen=True)
class Heading:
    """The columns of a table. Without a header they are named column1, column2 and so on."""

    source: str
    names: Sequence[str]
    header: bool
    zero_padded: Mapping[int, str] = field(default_factory=dict)  # by position, a cell such as 02134

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name_key(name), []).append(position)
        return positions

    def find(self, name: str) -> int | None:
        alike = self._positions.get(name_key(name), [])
        found = [position for position in alike if self.names[position] == name] or alike
        if len(found) > 1:
            raise SvmcliError(
                f"{self.source}: the column name {quoted(name)} is repeated, "
                f"in columns {found[0] + 1} and {found[1] + 1}.",
                hint="Rename or remove one of them.",
            )
        return found[0] if found else None

    def resolve(self, option: str, column: str) -> int:
        """The position of a column given by name, or by number from 1."""
        position = self.find(column)
        if position is not None:
            return position
        if re.fullmatch(r"[0-9]{1,9}", column) and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        raise SvmcliError(f"{self.source} has no column {quoted(column)} ({option}).", hint=self.suggest(column))

    def resolve_all(self, option: str, columns: Iterable[str]) -> list[int]:
        """As `resolve`, where each entry may also be a comma-separated list."""
        parts = [part for text in columns for part in ([text] if self.find(text) is not None else text.split(","))]
        return [self.resolve(option, part.strip()) for part in parts]

    def suggest(self, name: str) -> str:
        if not self.header:
            return f"It has no header, so its columns are numbered 1 to {len(self.names)}. If it has, pass --header."
        close = difflib.get_close_matches(name_key(name), self._positions, n=1)
        guess = f"Did you mean {quoted(self.names[self._positions[close[0]][0]])}? " if close else ""
        other = " If that is a row of data, pass --no-header." if len(self.names) == 1 and not close else ""
        return f"{guess}Its columns are {listed(self.names, 20)}.{other}"


class TableSource(Protocol):
    """A CSV file, or a table in memory."""

    heading: Heading
    decimal: str
    unit: str  # what `Table.lines` counts: "line" or "row"

    def tables(self, as_typed: Collection[int]) -> Iterator[Table]:
        """Read the rows, once. Columns at the positions `as_typed` keep their numbers as text."""
