"""Excel's .xlsx. calamine reads a sheet, and the CSV reader then finds its title, header, empty rows and totals."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, BinaryIO

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import counted, listed, quoted
from svmcli.io.durations import clock_text
from svmcli.io.formats.csv import CsvFile
from svmcli.io.formats.unpacking import reporting_damage
from svmcli.io.formats.xlsx_survey import Percent, Survey
from svmcli.io.numerals import number_text
from svmcli.io.rereading import whole
from svmcli.io.source import Input
from svmcli.io.table import Cells, Table, name_key
from svmcli.io.text import HEAD_BYTES

TITLE = "an Excel workbook (.xlsx)"
# Characters that are never in text stand in for line breaks, so that a line's number is its row's.
_HIDE_BREAKS, _SHOW_BREAKS = str.maketrans("\n\r", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "\n\r")
_SHOWN_PERCENT = "\ufe6a"  # the small sign, which tells a number's format from a % that was typed


def recognises(file: Input) -> bool:
    is_zip = file.head.startswith(b"PK\x03\x04") and not file.head.startswith(b"model.json", 30)
    return is_zip and bool(re.search(rb"xl[/\\](work|_rels|theme|styles|shared|media|drawings)", file.head))


def read(file: Input) -> SheetTable:
    return SheetTable(file)


def copy_rows(file: Input, lines: Array, is_chosen: Array, output: BinaryIO) -> None:
    """One sheet, with the values of the rows above the first and of the chosen ones."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell_of(value: Any) -> Any:
        if not isinstance(value, str | float) or value == "":
            return None if value == "" else value
        # openpyxl would round a number to 16 digits, take text for a formula, and refuse control codes.
        text = re.sub(r"[\0-\b\v-\x1f]|_(?=x[0-9A-F]{4}_)", lambda code: f"_x{ord(code[0]):04X}_", _text(value))
        cell = WriteOnlyCell(written, text)
        cell.data_type = "s" if isinstance(value, str) else "n"
        if isinstance(value, Percent):
            cell.number_format = "0.00%"
        return cell

    sheet, book = _Sheet(file), Workbook(write_only=True)
    written = book.create_sheet(re.sub(r"[\\*?:/\[\]]", " ", sheet.title))
    wanted = {*range(lines[0]), *lines[is_chosen].tolist()}
    for number, row in enumerate(sheet.rows(), 1):
        if number in wanted:
            written.append(list(map(cell_of, row)))
    book.save(content := io.BytesIO())
    output.write(content.getvalue())


class SheetTable:
    def __init__(self, file: Input) -> None:
        sheet, content = _Sheet(file), io.BytesIO()
        # A column has a time of day in all its cells or in none, and a number's own mark cannot be mistaken.
        timed, has_fractions = set(), False
        for row in sheet.rows():
            timed |= {i for i, value in enumerate(row) if type(value) is datetime and value.time() != time()}
            has_fractions = has_fractions or any(isinstance(value, float) and value % 1 for value in row)
        decimal = file.options.decimal or ("." if has_fractions else None)
        mark = "," if decimal in (",", "comma") else "."
        text = io.TextIOWrapper(content, "utf-8", "replace", newline="")
        csv.writer(text).writerows(
            [_line_text(value, i in timed, mark) for i, value in enumerate(row)] for row in sheet.rows()
        )
        text.detach().seek(0)
        options = replace(file.options, delimiter=",", encoding="utf-8", decimal=decimal)
        head = content.read(HEAD_BYTES)
        self._csv = CsvFile(Input(sheet.name, head, content, None, options, file.expected, file.listener, unit="row"))
        self._percents, header = file.expected.percents, self._csv.header
        examples = [[text.replace(_SHOWN_PERCENT, "%") for text in texts] for texts in header.examples]
        self.header = replace(header, names=[_restored(name, True) for name in header.names], examples=examples)

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        # A model that learnt a column as bare shares is given those, whatever the cells show.
        as_shown = [self._percents is None or name_key(name) in self._percents for name in self.header.names]
        for table in self._csv.tables(as_text):
            columns = [
                Cells(
                    cells.values,
                    cells.texts and [_restored(text, is_shown, self.header.decimal) for text in cells.texts],
                )
                for cells, is_shown in zip(table.columns, as_shown, strict=True)
            ]
            yield replace(table, columns=columns)


class _Sheet:
    def __init__(self, file: Input) -> None:
        from python_calamine import CalamineWorkbook

        with reporting_damage(file.name, TITLE):
            survey = Survey(file.name, whole(file))
            self.title = _choose(file, survey)
            self.name = f"{file.name}, sheet {quoted(self.title)}"
            unworked = survey.check(self.name, self.title)
            book = CalamineWorkbook.from_filelike(whole(file))
            self._cells = book.get_sheet_by_name(self.title, load_merged_cells=True)
            self._formatted = survey.formatted
            merged = self._cells.merged_cell_ranges or []
        if self._cells.start is None:
            raise SvmcliError(f"{self.name} is empty.", hint="Name another sheet with --sheet.")
        if unworked:
            file.listener.warn(
                f"{self.name} has {counted(len(unworked), 'formula')} with no stored value, read as empty (the first: "
                f"{unworked[0]}). Open the workbook in a spreadsheet program and save it, so that they are worked out."
            )
        self._merged: dict[int, dict[int, int]] = {}  # by top row and column: the bottom row
        for (top, left), (bottom, _) in merged:
            if bottom > top and 0 <= left - self._cells.start[1] < self._cells.width:
                self._merged.setdefault(top, {})[left - self._cells.start[1]] = bottom
        if self._merged:
            file.listener.note(f"{self.name}: a cell that is merged over several rows gives its value to each.")

    def rows(self) -> Iterator[list[Any]]:
        """From the sheet's first row, and its first column that has a value."""
        above: dict[int, tuple[int, Any]] = {}
        left = (self._cells.start or (0, 0))[1]
        with reporting_damage(self.name, TITLE):
            for number, row in enumerate(self._cells.iter_rows()):
                for column, value in self._formatted.get(number, {}).items():
                    row[column - left] = value
                for column, (bottom, value) in above.items():
                    row[column] = value if number <= bottom else row[column]
                above |= {column: (bottom, row[column]) for column, bottom in self._merged.get(number, {}).items()}
                yield row


def _choose(file: Input, survey: Survey) -> str:
    sheets = survey.sheets
    if (given := file.options.sheet) is None:
        filled = sorted(filter(survey.has_cells, survey.visible), key=survey.has_table, reverse=True)
        if not filled:
            raise SvmcliError(
                f"{file.name} is empty: no sheet that shows has a value.", hint="--sheet names a hidden one."
            )
        if len(filled) > 1:
            file.listener.warn(
                f"{file.name}: read the sheet {quoted(filled[0])}, and not {listed(filled[1:])} (--sheet)."
            )
        return filled[0]
    known = {name.strip().casefold(): name for name in sheets}
    if (found := given if given in sheets else known.get(str(given).strip().casefold())) is None:
        raise SvmcliError(
            f"{file.name} has no sheet {quoted(str(given))}.", hint=f"Its sheets are {listed(sheets, 30)}."
        )
    return found


def _line_text(value: Any, is_timed: bool, mark: str) -> str:
    if isinstance(value, Percent):
        return f"{Decimal(number_text(value)).scaleb(2):f}{_SHOWN_PERCENT}".replace(".", mark)
    if isinstance(value, float):
        return number_text(value).replace(".", mark)
    if isinstance(value, date):
        day = value if isinstance(value, datetime) else datetime.combine(value, time())
        return str(day if is_timed else day.date())
    return _text(value).translate(_HIDE_BREAKS)


def _restored(text: str, as_shown: bool, mark: str = ".") -> str:
    if text.endswith(_SHOWN_PERCENT) and (found := re.fullmatch(r"-?[0-9]+([.,][0-9]+)?", text[:-1])):
        share = Decimal(found[0].replace(",", ".")).scaleb(-2)
        return f"{found[0]}%" if as_shown else number_text(float(share)).replace(".", mark)
    return text.translate(_SHOW_BREAKS)


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        return clock_text(round(value.total_seconds(), 3))
    return number_text(value) if isinstance(value, float) else str(value)
