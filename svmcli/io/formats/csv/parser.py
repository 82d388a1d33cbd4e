"""From lines of CSV to a table: each block is cleared of what is no row, and pyarrow parses it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from svmcli.core.dataset import Array, extremes
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CELL, MAX_COLUMNS, MAX_MAGNITUDE
from svmcli.core.listener import Listener
from svmcli.core.wording import counted, listed, quoted
from svmcli.io.formats.csv.quoting import NO_DELIMITER, SPACES, Row, has_plain_quotes, join_cells, split_rows
from svmcli.io.formats.csv.sniff import Dialect
from svmcli.io.numerals import MISSING_SPELLINGS, is_number
from svmcli.io.table import Cells, Table, check_cell_lengths, name_key
from svmcli.io.text import Text, count_lone_returns, with_line_feeds

BLOCK_BYTES = 1 << 21
_WIDE = 100  # each column of each block has a cost of its own, so blocks grow by BLOCK_BYTES for so many columns


@dataclass(frozen=True)
class Block:
    """Whole rows with standard quotes. Row i starts on line `lines[i]` of the file."""

    data: bytes
    lines: Array
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def ends(self) -> Array:
        data = np.frombuffer(self.data, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        return 1 + (ends if len(ends) == len(self.lines) else _unquoted(ends, data))

    @property
    def starts(self) -> Array:
        return np.append(0, self.ends[:-1])


@dataclass(frozen=True)
class CsvParser:
    """Turns lines of one file into a table."""

    name: str
    dialect: Dialect
    numbers: frozenset[int]  # the columns to read as numbers, in each block where they hold nothing else

    @property
    def delimiter(self) -> str:
        """The one in a `Block`: pyarrow takes a single byte."""
        typed = self.dialect.delimiter
        return typed if typed.isascii() and typed != SPACES else NO_DELIMITER

    @property
    def block_bytes(self) -> int:
        return BLOCK_BYTES * min(1 + self.dialect.width // _WIDE, 8)

    def blocks(self, text: Text, listener: Listener, size: int | None = None) -> Iterator[Block]:
        size, has_warned = size or self.block_bytes, False
        while data := text.peek(size):
            first_line = text.line
            if plain := self._plain_lines(data):
                text.advance(data)
                yield Block(plain, np.arange(first_line, text.line))
                continue
            # A quoted cell may go on past these lines.
            block, data = self._requoted(text.peek(len(data) + 4 * MAX_CELL), len(data), first_line)
            text.advance(data)
            if block.warnings and not has_warned:
                listener.warn(block.warnings[0])
                has_warned = True
            yield block

    def _plain_lines(self, data: bytes) -> bytes | None:
        """The same lines as pyarrow takes them, or None if they have quotes that need rewriting."""
        typed = self.dialect.delimiter
        if b'"' in data:
            is_plain = typed == self.delimiter and not count_lone_returns(data) and has_plain_quotes(data, typed)
            return data if is_plain else None
        if typed == SPACES:
            data = re.sub(rb"[ \t]{2,}|\t", b" ", b"\n" + with_line_feeds(data))
            data = data.replace(b" \n", b"\n").replace(b"\n ", b"\n")[1:]
        if typed != self.delimiter:
            data = data.replace(typed.encode(), self.delimiter.encode())
        return with_line_feeds(data) if count_lone_returns(data) else data

    def _requoted(self, data: bytes, size: int, first_line: int) -> tuple[Block, bytes]:
        """The rows that start within `size` bytes, and the part of `data` that they take up."""
        text, stop, width = data.decode(), len(data[:size].decode()), self.dialect.width
        rows, lines, warnings = [], [], []
        previous: Row | None = None
        for row in split_rows(text, self.dialect.delimiter, width):
            # An open quote is a stray one, unless the rows around it break off.
            for opened in (previous, row):
                if opened and opened.open_quote is not None and not opened.raw.startswith("#"):
                    is_last = opened is row and row.open_quote == width - 1 and not text[row.end :].strip()
                    if is_last or (len(row.cells) < len(self.dialect.names) and row.raw.strip()):
                        self._refuse_open_quote(opened, first_line, len(text) - opened.end)
            if row.is_doubtful:
                warnings.append(
                    f"{self.name}, line {first_line + row.line}: a quote joins lines that each look like a whole row. "
                    "They were read as one row; if the quote is a stray one, remove it."
                )
            rows.append(self._rewritten(row).encode() + b"\n")
            lines.append(first_line + row.line)
            previous = row
            if row.end >= stop:
                break
        return Block(b"".join(rows), np.array(lines), warnings), text[: row.end].encode()

    def _rewritten(self, row: Row) -> str:
        """With standard quotes. A comment keeps its # in front, and a lone "" does not become a blank line."""
        if row.raw.startswith("#") and '"' not in row.cells[0] and len(row.cells) > 1:
            return row.cells[0] + self.delimiter + join_cells(row.cells[1:], self.delimiter)
        return join_cells(row.cells, self.delimiter) or ('""' if '"' in row.raw else "")

    def parse(self, block: Block) -> tuple[Table, Counter[str]]:
        """The rows, and counts of the lines that were none."""
        skipped = Counter[str]()
        columns, empty_lines = self._columns(block.data, self.numbers), block.lines[:0]
        has_comment = any(mark in block.data and b"\n" + mark in b"\n" + block.data for mark in (b"#", b"`"))
        if not columns or len(columns[0]) != len(block.lines) or has_comment or _has_empty_row(columns, block):
            block, empty_lines = self._without_odd_rows(block, skipped)
            if not len(block.lines):
                return Table([Cells.of([])] * len(self.dialect.names), block.lines, empty_lines), skipped
            columns = self._columns(block.data, self.numbers) or self._columns(block.data, frozenset())
            assert columns
        table = Table(columns, block.lines, empty_lines)
        self._check_cells(table)
        table = self._without_headers(table, skipped)
        columns = [
            cells.as_numbers(self.dialect.decimal) if position in self.numbers else cells
            for position, cells in enumerate(table.columns[: len(self.dialect.names)])
        ]
        return replace(table, columns=columns), skipped

    def _columns(self, data: bytes, numbers: frozenset[int]) -> list[Cells] | None:
        from svmcli.io import arrow

        types = [arrow.NUMBER if position in numbers else arrow.TEXT for position in range(self.dialect.width)]
        arrays = arrow.read_csv(
            data, self.delimiter, types, decimal_point=self.dialect.decimal, null_values=MISSING_SPELLINGS
        )
        if arrays is None or not len(arrays[0]):
            return None
        values = {position: arrow.to_numbers(arrays[position]) for position in numbers}
        # Read as text, a cell such as 1e400 can be shown as it was typed.
        if any(max(map(abs, extremes(column))) > MAX_MAGNITUDE for column in values.values()):
            return None
        return [Cells(values[i]) if i in numbers else Cells(*arrow.to_codes(array)) for i, array in enumerate(arrays)]

    def _without_odd_rows(self, block: Block, skipped: Counter[str]) -> tuple[Block, Array]:
        """Every row that is left has the table's width. The array has the lines of the empty rows."""
        named, width = len(self.dialect.names), self.dialect.width
        data, starts = np.frombuffer(block.data, np.uint8), block.starts
        marks = _unquoted(np.flatnonzero(data == ord(self.delimiter)), data)
        cell_counts = 1 + np.diff(np.searchsorted(marks, block.ends), prepend=0)

        def has_other_bytes(these: str) -> Array:
            found: Array = np.logical_or.reduceat(~np.isin(np.arange(256), list(these.encode()))[data], starts)
            return found

        # Spreadsheets save empty rows by the million. Only in a table of one column is an empty line a row.
        is_kept = has_other_bytes(f"{self.delimiter} \t\r\n")
        is_empty = ~is_kept & (cell_counts >= min(named, 2))
        is_odd = (cell_counts != width) | np.isin(data[starts], list(b"#`"))
        is_odd |= ~has_other_bytes(f'{self.delimiter} \t\r\n"')
        kept = np.flatnonzero(is_kept)
        rows = [block.data[start:end] for start, end in np.column_stack([starts[kept], block.ends[kept]]).tolist()]
        for place in np.flatnonzero(is_odd[kept]).tolist():
            at, row = kept[place], next(split_rows(rows[place].decode(), self.delimiter, width))
            fits = len(row.cells) >= named and not "".join(row.cells[named:]).strip()
            if not "".join(row.cells).strip():
                is_kept[at], is_empty[at], rows[place] = False, len(row.cells) >= min(named, 2), b""
            elif row.raw.startswith(("#", "```")) and not (fits and self._could_be_data(row.cells)):
                is_kept[at], rows[place] = False, b""
                skipped["comment line"] += 1
            elif fits:
                rows[place] = join_cells(row.cells[:named] + [""] * (width - named), self.delimiter).encode() + b"\n"
            else:
                self._refuse_width(row.cells, block.lines[at])
        return Block(b"".join(rows), block.lines[is_kept]), block.lines[is_empty]

    def _could_be_data(self, cells: list[str]) -> bool:
        """A colour, a hashtag and a row that was commented out start with #, and are never guessed away."""
        numbers = [cells[position].lstrip("# ") for position in self.dialect.numbers]
        return not (re.match(r"#+ |```", cells[0]) and numbers and not any(map(is_number, numbers)))

    def _check_cells(self, table: Table) -> None:
        named = len(self.dialect.names)
        for cells in table.columns[named:]:
            if (is_filled := cells.where(lambda text: bool(text.strip()))).any():
                row = int(np.argmax(is_filled))
                self._refuse_width([cells.text_at(row) for cells in table.columns], table.lines[row])
        check_cell_lengths(table, self.dialect.names, self.name, "line")

    def _without_headers(self, table: Table, skipped: Counter[str]) -> Table:
        """Files that were joined end to end repeat their header."""
        keys = [name_key(cell.strip()) for cell in self.dialect.header]
        columns = table.columns[len(self.dialect.names) - len(keys) : len(self.dialect.names)]
        named = [cells for cells, key in zip(columns, keys, strict=True) if key and not is_number(key)]
        if len(keys) < 2 or not named or any(cells.texts is None for cells in named):
            return table
        is_header, known = np.ones(len(table), bool), frozenset(keys)
        for cells in sorted(named, key=lambda cells: len(cells.texts or ())):
            is_header &= cells.where(partial(_is_name, known))
            if not is_header.any():
                return table
        # Where columns are named 1, 2, 3, any row may hold such names. A header holds the others too.
        is_word = partial(_is_name, frozenset(key for key in keys if key and not is_number(key)))
        is_header &= np.any([cells.where(is_word) for cells in columns if cells.texts is not None], axis=0)
        for row in np.flatnonzero(is_header).tolist():
            found = [_unmarked(cells.text_at(row)) for cells in columns]
            found_keys = list(map(name_key, found))
            is_header[row] = sorted(found_keys) == sorted(keys)
            if is_header[row] and found_keys != keys:
                raise SvmcliError(
                    f"{self.name}, line {table.lines[row]}: a second header has the columns in another order: "
                    f"{listed(found)}.",
                    hint="If files were joined, give their columns one order, or read each file by itself.",
                )
        skipped["repeated header"] += int(is_header.sum())
        return table.take(np.flatnonzero(~is_header))

    def _refuse_width(self, cells: list[str], line: int) -> NoReturn:
        found = counted(len(cells), "cell") + (" or more" if len(cells) > MAX_COLUMNS else "")
        raise SvmcliError(
            f"{self.name}, line {line}: the row has {found}, but the table has "
            f"{counted(len(self.dialect.names), 'column')}: {quoted(self.dialect.delimiter.join(cells))}.",
            hint="Correct the row, and put quotes around a cell that holds the separator. "
            "If the table itself was misjudged, pass --delimiter or --skip-lines.",
        )

    def _refuse_open_quote(self, row: Row, first_line: int, characters_after: int) -> NoReturn:
        limit = f" within the limit of {MAX_CELL:,} characters for a cell" if characters_after > MAX_CELL else ""
        raise SvmcliError(
            f"{self.name}, line {first_line + row.line}: the quote that opens {quoted(row.cells[row.open_quote or 0])} "
            f"is not closed{limit}.",
            hint="If the file was cut short, copy it again. Otherwise close the quote, or remove it.",
        )


def _unquoted(places: Array, data: Array) -> Array:
    outside: Array = places[np.searchsorted(np.flatnonzero(data == ord('"')), places) % 2 == 0]
    return outside


def _has_empty_row(columns: list[Cells], block: Block) -> bool:
    return Table(columns, block.lines).empty_rows(lambda text: not text.strip()) is not None


def _unmarked(name: str) -> str:
    """The byte order mark of a second file hides the quote that opens its first name."""
    return name.strip().strip('\ufeff"')


def _is_name(keys: frozenset[str], text: str) -> bool:
    return len(text) < 200 and name_key(_unmarked(text)) in keys
