"""A look inside a workbook before calamine reads it.

calamine sets aside room for the whole rectangle around a sheet's cells, and ends the process if there is none.
"""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import BinaryIO
from xml.etree.ElementTree import Element, iterparse

from svmcli.io.formats.unpacking import check_unpacked

_CELL_BYTES = 32  # in calamine, even of an empty one
_LEAST_TABLE_ROWS = 3  # a header and two rows
_SAVE_AS_CSV = "Save the table as CSV."


class Survey:
    def __init__(self, name: str, stream: BinaryIO) -> None:
        self._stream, self._archive = stream, zipfile.ZipFile(stream)
        check_unpacked(name, stream, sum(entry.file_size for entry in self._archive.infolist()), _SAVE_AS_CSV)
        self._entries = {entry.lower(): entry for entry in self._archive.namelist()}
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
        furthest, unworked = (0, ""), []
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
        found = f", whose cells reach {furthest[1] or 'far'} and span {height:,} rows by {width:,} columns,"
        hint = "Delete the stray cells outside the table, or copy the table to a new sheet."
        check_unpacked(name, self._stream, _CELL_BYTES * height * width, hint, found)
        check_unpacked(name, self._stream, characters, _SAVE_AS_CSV)
        return unworked

    def _elements(self, path: str, tag: str) -> Iterator[Element]:
        with self._archive.open(self._entries.get(path.lower(), path)) as part:
            for _, element in iterparse(part):
                if element.tag.endswith(tag) and element.tag.rpartition("}")[2] == tag:
                    yield element
                    element.clear()


@cache
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"no column is called {letters[:20]}")
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters.upper())))
