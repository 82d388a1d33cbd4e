"""Quotes as people leave them, rewritten as RFC 4180 has them, which is all that pyarrow knows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from svmcli.core.limits import MAX_COLUMNS

SPACES = " "  # as a delimiter: any run of spaces and tabs
NO_DELIMITER = "\x1f"  # for a file of one column

_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n)")


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # counted from 0 at the start of the text
    end: int  # where the next row starts in the text
    cells: list[str]
    raw: str  # its first line, as typed
    open_quote: int | None = None  # the cell in which a quote opens and never closes
    is_doubtful: bool = False  # a quote joined lines that would each be a whole row


def has_plain_quotes(block: bytes, delimiter: str) -> bool:
    """Whether every quote opens or closes a cell, or is doubled, and no cell spans lines."""
    data = np.frombuffer(b"\n" + block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    is_edge = np.isin(np.arange(256), list(f'{delimiter}\r\n"'.encode()))
    return bool(
        is_edge[data[quotes[0::2] - 1]].all()
        and is_edge[data[quotes[1::2] + 1]].all()
        and not (np.searchsorted(quotes, np.flatnonzero(data == ord("\n"))) % 2).any()
    )


def split_rows(text: str, delimiter: str, width: int | None = None) -> Iterator[Row]:
    """A quote that opens no well-formed cell is a plain character, as in 5" wide.

    So are two quotes that would join whole rows of `width` cells into one row of another width.
    """
    position = line = 0
    while found := _LINE.match(text, position):
        row = _split_row(text, position, line, delimiter, width) if '"' in found[1] else None
        if row is None:
            cells = found[1].split(delimiter, MAX_COLUMNS) if delimiter != SPACES else _words(found[1])
            row = Row(line, found.end(), cells, found[1])
        yield row
        line += 1 if row.end == found.end() else len(_LINE.findall(text, position, row.end))
        position = row.end


def join_cells(cells: list[str], delimiter: str) -> str:
    line = delimiter.join(cells)
    if line.count(delimiter) < len(cells) and '"' not in line and "\n" not in line and "\r" not in line:
        return line
    return delimiter.join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells)


def _words(line: str) -> list[str]:
    return re.split(r"[ \t]+", line.strip(" \t"), maxsplit=MAX_COLUMNS)


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    """Its groups: a quoted cell's content, or a bare cell; then the line's end, if that follows."""
    quoted, end = r'"((?:[^"]++|"")*+)"', r"(\r\n?|\n)"
    if delimiter == SPACES:
        return re.compile(rf"[ \t]*+(?:{quoted}|([^ \t\r\n]*+))(?:[ \t]*+{end}|[ \t])")
    mark = re.escape(delimiter)
    return re.compile(rf"(?: *+{quoted} *+|([^{mark}\r\n]*+))(?:{end}|{mark})")


def _split_row(text: str, start: int, line: int, delimiter: str, width: int | None) -> Row:
    def split(position: int, stop: int) -> tuple[list[str], int, int | None]:
        cells: list[str] = []
        open_quote = None
        for cell in _cell_pattern(delimiter).finditer(text, position, stop):
            if cell[1] is None and cell[2].lstrip().startswith('"') and text.find('"', cell.end(), stop) < 0:
                open_quote = len(cells) if cell[2].count('"') % 2 else open_quote
            if len(cells) <= MAX_COLUMNS:  # a longer row is refused
                cells.append(cell[2] if cell[1] is None else cell[1].replace('""', '"'))
            if cell[3]:
                break
        return cells, cell.end(), open_quote

    cells, end, open_quote = split(start, len(text))
    lines = list(_LINE.finditer(text, start, end))
    if len(lines) == 1:
        return Row(line, end, cells, lines[0][1], open_quote)
    alone = [split(*found.span())[0] for found in lines]
    are_whole = {len(cells) for cells in alone} == {width} != {1}
    if len(cells) != width and (are_whole or lines[0][1].startswith("#")):
        return Row(line, lines[0].end(), alone[0], lines[0][1])
    return Row(line, end, cells, lines[0][1], is_doubtful=are_whole)
