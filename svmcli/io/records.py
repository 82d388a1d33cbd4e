"""Splitting lines into cells: the plain, exact parser that the fast one must agree with."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from svmcli.core.limits import MAX_CELL, MAX_COLUMNS

SPACES = " "  # as a delimiter: any run of spaces and tabs
NO_DELIMITER = "\x1f"  # for a file of one column

_QUOTED_BODY = re.compile(r'(?:[^"]++|"")*+')
_BLANKS = re.compile(r"[ \t]+")


@dataclass(frozen=True, slots=True)
class Record:
    line: int  # counted from 0 at the start of the text
    cells: list[str]
    raw: str  # its first line, as typed
    doubtful: bool = False  # a quote joined lines that would each be a whole row


class Splitter:
    """Reads RFC 4180 quoting, and takes a quote that opens no well-formed cell as a plain character."""

    def __init__(self, delimiter: str, width: int | None = None) -> None:
        self.delimiter, self.width = delimiter, width
        if delimiter == SPACES:
            self._start = re.compile(r"[ \t]*+")
            self._bare = re.compile(r"[^ \t\n]*+")
            self._end = re.compile(r"[ \t]*+\n|[ \t]")
        else:
            self._start = re.compile(r" *+")
            self._bare = re.compile(rf"[^{re.escape(delimiter)}\n]*+")
            self._end = re.compile(rf" *+[{re.escape(delimiter)}\n]")
        self.rest = ""

    def records(self, text: str, more: Callable[[], str] = str) -> Iterator[Record]:
        """Split whole lines. If the last cell is still open, `more` gives the lines that follow.

        What was fetched and not used is left in `rest`.
        """
        self._text, self._more = text, more
        position = line = 0
        while position < len(text):
            end = text.index("\n", position)
            raw = text[position:end]
            if '"' not in raw:
                yield Record(line, self._split_bare(raw), raw)
                position, line = end + 1, line + 1
                continue
            cells, after = self._split_quoted(position, across_lines=True)
            doubtful = False
            if after > end + 1:
                stray, doubtful = self._judge_join(position, after, len(cells), raw)
                if stray:
                    cells, after = self._split_quoted(position, across_lines=False)
            yield Record(line, cells, raw, doubtful)
            position, line = after, line + self._text.count("\n", position, after)
        self.rest = self._text[position:]

    def _split_bare(self, raw: str) -> list[str]:
        if self.delimiter == SPACES:
            return _BLANKS.split(raw.strip(" \t"), MAX_COLUMNS)
        cells = raw.split(self.delimiter, MAX_COLUMNS)
        return [cell.lstrip(" ") for cell in cells] if " " in raw else cells

    def _split_quoted(self, position: int, *, across_lines: bool) -> tuple[list[str], int]:
        cells: list[str] = []
        while not cells or self._text[position - 1] != "\n":
            if len(cells) == MAX_COLUMNS:  # the row will be refused, so the rest needs no splitting
                stop = self._text.index("\n", position)
                return [*cells, self._text[position:stop]], stop + 1
            position = self._reach(self._start, position)
            if self._text[position] == '"':
                close = self._closing_quote(position + 1, across_lines)
                if close and (end := self._end.match(self._text, close + 1)):
                    cells.append(self._text[position + 1 : close].replace('""', '"'))
                    position = end.end()
                    continue
            stop = self._reach(self._bare, position)
            cells.append(self._text[position:stop])
            position = self._reach(self._end, stop)
        return cells, position

    def _closing_quote(self, start: int, across_lines: bool) -> int | None:
        close = self._reach(_QUOTED_BODY, start)
        while across_lines and close == len(self._text) and close - start <= MAX_CELL and (lines := self._more()):
            self._text += lines
            close = self._reach(_QUOTED_BODY, close)
        if self._text.find("\n", start, close) >= 0 and (not across_lines or close - start > MAX_CELL):
            return None
        return close if close < len(self._text) else None

    def _reach(self, pattern: re.Pattern[str], position: int) -> int:
        match = pattern.match(self._text, position)
        assert match
        return match.end()

    def _judge_join(self, start: int, stop: int, cells: int, raw: str) -> tuple[bool, bool]:
        """Whether the quote that joined these lines is a stray one, and whether that is in doubt."""
        if raw.startswith("#"):
            return cells != self.width, False
        widths = set()
        while start < stop:
            alone, start = self._split_quoted(start, across_lines=False)
            widths.add(len(alone))
        if len(widths) > 1 or widths == {1} or (self.width and widths != {self.width}):
            return False, False
        # Commas and semicolons are common inside quoted text, and tabs are not.
        stray = self.delimiter == "\t" or widths != {cells}
        return stray, not stray
