"""A table as read, before any column has a kind."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CELL, MAX_COLUMNS, MAX_MAGNITUDE
from svmcli.core.threads import parallel_map
from svmcli.core.wording import listed, quoted
from svmcli.io.numerals import DecimalMark, is_missing, number_text, plain_numbers

Parsed = TypeVar("Parsed")
_INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


@dataclass(frozen=True, eq=False)
class Cells:
    """One column: numbers, with NaN for empty cells, or else each row's code into the distinct `texts`."""

    values: Array
    texts: Sequence[str] | None = None
    _parsed: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(cells: Iterable[str]) -> Cells:
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells], dtype=np.int32)
        return Cells(codes, list(seen))

    @staticmethod
    def of_numbers(values: Array, as_text: bool) -> Cells:
        """As text, a value past the limit can be shown when it is refused."""
        return Cells(*Cells(values).coded()) if as_text or (np.abs(values) > MAX_MAGNITUDE).any() else Cells(values)

    @staticmethod
    def join(parts: Sequence[Cells]) -> Cells:
        if len(parts) == 1:
            return parts[0]
        if all(part.texts is None for part in parts):
            return Cells(np.concatenate([part.values for part in parts]))
        seen: dict[str, int] = {}
        pieces = []
        for codes, texts in map(Cells.coded, parts):
            pieces.append(np.array([seen.setdefault(text, len(seen)) for text in texts], np.int32).take(codes))
        return Cells(np.concatenate(pieces), list(seen))

    def __len__(self) -> int:
        return len(self.values)

    def coded(self) -> tuple[Array, Sequence[str]]:
        """Each row's code, and the distinct texts. Numbers get their shortest spelling."""
        if self.texts is not None:
            return self.values, self.texts
        if "coded" not in self._parsed:
            numbers, codes = np.unique(self.values, return_inverse=True)
            texts = [number_text(number) if number == number else "" for number in numbers.tolist()]
            self._parsed["coded"] = codes.astype(np.int32), texts
        coded: tuple[Array, Sequence[str]] = self._parsed["coded"]
        return coded

    @cached_property
    def counts(self) -> Array:
        """How many rows hold each of the distinct texts."""
        codes, texts = self.coded()
        return np.bincount(codes, minlength=len(texts))

    def parsed(self, parse: Callable[..., Parsed], *settings: Hashable) -> Parsed:
        """`parse(distinct texts, *settings)`, worked out once for inferring, fitting and encoding."""
        if (key := (parse, *settings)) not in self._parsed:
            self._parsed[key] = parse(self.coded()[1], *settings)
        result: Parsed = self._parsed[key]
        return result

    def where(self, test: Callable[[str], bool]) -> Array:
        """For each row, whether its text passes the test."""
        codes, texts = self.coded()
        return np.array(list(map(test, texts)), bool).take(codes)

    def as_numbers(self, decimal: str) -> Cells:
        """The column as numbers, if it holds only plain ones and missing cells."""
        if self.texts is None:
            return self
        numbers = plain_numbers(self.texts, decimal)
        others = compress(self.texts, (~(np.abs(numbers) <= MAX_MAGNITUDE)).tolist())
        return Cells(numbers[self.values]) if all(map(is_missing, others)) else self

    def as_list(self) -> list[str]:
        codes, texts = self.coded()
        cells: list[str] = np.array(texts, dtype=object)[codes].tolist()
        return cells

    def text_at(self, row: int) -> str:
        return Cells(self.values[[row]]).as_list()[0] if self.texts is None else self.texts[self.values[row]]

    def take(self, rows: Array | slice) -> Cells:
        values = self.values[rows]
        if self.texts is None:
            return Cells(values)
        is_used = np.bincount(values, minlength=len(self.texts)) > 0
        return Cells(np.cumsum(is_used, dtype=np.int32)[values] - 1, list(compress(self.texts, is_used.tolist())))

    @property
    def nbytes(self) -> int:
        """A string takes about 60 bytes beside its characters."""
        return self.values.nbytes + sum(map(len, self.texts or ())) + 60 * len(self.texts or ())


@dataclass(frozen=True)
class Table:
    """A block of rows. It may have none, and only say where empty rows were."""

    columns: Sequence[Cells]
    lines: Array  # the first line of each row in its file, or else the row's number
    empty_lines: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # rows with nothing in them
    warnings: Sequence[str] = ()  # from a `TablePart`, which has no listener to tell

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array | slice) -> Table:
        return Table([cells.take(rows) for cells in self.columns], self.lines[rows], self.empty_lines)

    def empty_rows(self, is_empty: Callable[[str], bool]) -> Array | None:
        """Which rows have only such cells, if any has."""
        found = np.ones(len(self), bool)
        for cells in self.columns:
            found &= np.isnan(cells.values) if cells.texts is None else cells.where(is_empty)
            if not np.count_nonzero(found):
                return None
        return found

    @staticmethod
    def join(tables: Sequence[Table]) -> Table:
        if len(tables) == 1:
            return tables[0]
        columns = parallel_map(Cells.join, zip(*(table.columns for table in tables), strict=True))
        return Table(columns, np.concatenate([table.lines for table in tables]))

    @property
    def nbytes(self) -> int:
        return self.lines.nbytes + sum(cells.nbytes for cells in self.columns)


def visible(text: str) -> str:
    """Without the unseen characters that pasting leaves behind, and with one form for each letter."""
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


@lru_cache(maxsize=1 << 12)
def name_key(name: str) -> str:
    """Column names match whatever their letter case, spaces and underscores."""
    return re.sub(r"[\s_\-.]+", "", visible(name).casefold()) or name


def spaced(name: str) -> str:
    """With a space at each hump of camel case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def unnamed(position: int) -> str:
    return f"column{position + 1}"


@dataclass(frozen=True)
class Header:
    """What is known of a table before its rows are read. Unnamed columns are column1, column2 and so on."""

    source: str
    names: Sequence[str]
    is_named: bool  # the names are the table's own
    unit: str = "row"  # what `Table.lines` counts
    decimal: DecimalMark = "."
    examples: Sequence[Sequence[str]] = ()  # of a text file: each column's first cells, as typed
    categories: frozenset[int] = frozenset()  # columns whose type in the source says that they are categories
    ends_in_label: bool | None = None  # known only where the format keeps its labels apart
    is_ordered: bool = True  # the keys of a dict are not, so only their names can tell them apart

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name_key(name), []).append(position)
        return positions

    def find(self, name: str) -> int | None:
        alike = self._positions.get(name_key(name), [])
        found = (len(alike) > 1 and [position for position in alike if self.names[position] == name]) or alike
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
        if not self.is_named:
            return f"It has no header, so its columns are numbered 1 to {len(self.names)}. If it has, pass --header."
        close = difflib.get_close_matches(name_key(name), self._positions, n=1)
        guess = f"Did you mean {quoted(self.names[self._positions[close[0]][0]])}? " if close else ""
        other = " If that is a row of data, pass --no-header." if len(self.examples) == 1 and not close else ""
        return f"{guess}Its columns are {listed(self.names, 20)}.{other}"


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        message = f"{name} has too many columns: the limit is {MAX_COLUMNS:,}."
        raise SvmcliError(message, hint="Data this wide belongs in LIBSVM format.")


def check_cell_lengths(table: Table, names: Sequence[str], source: str, unit: str) -> None:
    for name, cells in zip(names, table.columns, strict=False):
        if cells.texts and max(map(len, cells.texts)) > MAX_CELL:
            line = table.lines[np.argmax(cells.where(lambda text: len(text) > MAX_CELL))]
            raise SvmcliError(
                f"{source}, {unit} {line}: a cell of column {quoted(name)} is longer "
                f"than the limit of {MAX_CELL:,} characters.",
                hint="Shorten it.",
            )
