"""A look inside a workbook before calamine reads it.

calamine sets aside room for the whole rectangle around a sheet's cells, and ends the process if there is none.
"""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, iterparse

from svmcli.io.formats.unpacking import check_unpacked

_CELL_BYTES = 32  # in calamine, even of an empty one
_LEAST_TABLE_ROWS = 3  # a header and two rows
_SAVE_AS_CSV = "Save the table as CSV."
# Of the number formats that a workbook need not spell out, only the kind matters.
_BUILT_IN = {9: "%", 10: "%"} | dict.fromkeys([14, 15, 16, 17, 22], "d") | dict.fromkeys([18, 19, 20, 21, 45, 47], "h")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # in a number format
_LONGEST_CLOCK = 1000  # days: more is a date, of which the cell shows only the time


class Percent(float):
    """A share that its cell shows in per cent."""


class Survey:
    def __init__(self, name: str, stream: BinaryIO) -> None:
        self._stream, self._archive = stream, zipfile.ZipFile(stream)
        check_unpacked(name, stream, sum(entry.file_size for entry in self._archive.infolist()), _SAVE_AS_CSV)
        self._entries = {entry.lower().replace("\\", "/"): entry for entry in self._archive.namelist()}
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        self._paths: dict[str, str] = {}
        self.visible: list[str] = []
        for sheet in self._elements("xl/workbook.xml", "sheet"):
            title, link = sheet.attrib["name"], next(id for key, id in sheet.items() if key.endswith("}id"))
            self._paths.setdefault(title, "xl/" + targets[link].lstrip("/").removeprefix("xl/"))
            if sheet.get("state", "visible") == "visible":
                self.visible.append(title)
        self.sheets = list(self._paths)
        # By row and column, from 0: the values that `check` finds to mean something else under their cell's format.
        self.formatted: dict[int, dict[int, Any]] = {}

    def has_cells(self, sheet: str) -> bool:
        return any(len(cell) for row in self._elements(self._paths[sheet], "row") for cell in row)

    def has_table(self, sheet: str) -> bool:
        """A cover or a page of notes has not."""
        wide = (True for row in self._elements(self._paths[sheet], "row") if sum(len(cell) > 0 for cell in row) > 1)
        return len(list(islice(wide, _LEAST_TABLE_ROWS))) == _LEAST_TABLE_ROWS

    def check(self, name: str, sheet: str) -> list[str]:
        """Refuse a sheet that is too large. Return the cells that have a formula and no value."""
        shared = "xl/sharedstrings.xml"
        texts = self._elements(shared, "si") if shared in self._entries else ()
        lengths = [sum(map(len, text.itertext())) for text in texts]
        height = width = characters = number = 0
        furthest, unworked, formats = (0, ""), [], self._number_formats()
        for row in self._elements(self._paths[sheet], "row"):
            number, column = int(row.get("r", number + 1)), 0
            for cell in row:
                place = cell.get("r", "")
                letters = place.rstrip("0123456789")
                column, line = (_column_number(letters), int(place[len(letters) :])) if place else (column + 1, number)
                if not len(cell):
                    continue
                if line > height or column > width:
                    height, width = max(height, line), max(width, column)
                    furthest = max(furthest, (line * column, place))
                kind, value = cell.get("t"), cell[-1]
                if kind == "s" and value.text:
                    characters += lengths[int(value.text)]
                elif cell[0].tag.endswith("}f") and kind != "str" and (len(cell) == 1 or not value.text):
                    unworked.append(place or f"row {line}")
                elif kind in (None, "n") and (format := formats.get(cell.get("s", "0"))) and value.text:
                    with suppress(ValueError):
                        if (meant := _meant(float(value.text), format)) is not None:
                            self.formatted.setdefault(line - 1, {})[column - 1] = meant
        found = f", whose cells reach {furthest[1] or 'far'} and span {height:,} rows by {width:,} columns,"
        hint = "Delete the stray cells outside the table, or copy the table to a new sheet."
        check_unpacked(name, self._stream, _CELL_BYTES * height * width, hint, found)
        check_unpacked(name, self._stream, characters, _SAVE_AS_CSV)
        return unworked

    def _number_formats(self) -> dict[str, str]:
        """By a style's number: % for per cent, d for a date, and h for a time alone."""
        if (path := "xl/styles.xml") not in self._entries:
            return {}
        codes = {str(number): code for number, code in _BUILT_IN.items()}
        for format in self._elements(path, "numFmt"):
            codes[format.get("numFmtId", "")] = _LITERAL.sub("", format.get("formatCode", "")).lower()
        styles = [codes.get(xf.get("numFmtId", ""), "") for styles in self._elements(path, "cellXfs") for xf in styles]
        kinds = {"%": "%", "d": "[dy]", "h": "[hs]"}
        return {str(i): next((k for k in kinds if re.search(kinds[k], code)), "") for i, code in enumerate(styles)}

    def _elements(self, path: str, tag: str) -> Iterator[Element]:
        with self._archive.open(self._entries.get(path.lower(), path)) as part:
            for _, element in iterparse(part):
                if element.tag.endswith(tag) and element.tag.rpartition("}")[2] == tag:
                    yield element
                    element.clear()


def _meant(number: float, format: str) -> Any:
    """None where calamine's own reading is right. It takes 25:00 for a day in 1900, and the date 0 for midnight."""
    if format == "%":
        return Percent(number)
    if format == "h":
        return timedelta(number) if 1 <= number < _LONGEST_CLOCK else None
    return "" if number == 0 else None


@cache
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"no column is called {letters[:20]}")
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters.upper())))
