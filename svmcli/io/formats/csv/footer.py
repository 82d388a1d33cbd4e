"""The rows of totals that end a spreadsheet."""

from __future__ import annotations

import re

import numpy as np

from svmcli.core.listener import Listener
from svmcli.core.wording import counted, quoted
from svmcli.io.numerals import is_number, parse_numbers
from svmcli.io.table import Cells, Header, Table

_TOTALS = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt|totale|totaal|suma|итого|合计|总计|合計):?\s*")
_SUMMARIES = re.compile(r"(?i)\s*(average|mean|median|count|min|max):?\s*")  # ordinary words, unless beside totals


def may_end_in_totals(table: Table) -> bool:
    title = table.columns[0].text_at(-1) if len(table) and len(table.columns) > 1 else ""
    return bool(_TOTALS.fullmatch(title) or _SUMMARIES.fullmatch(title))


def without_totals(table: Table, header: Header, has_titles: bool, is_new_data: bool, listener: Listener) -> Table:
    """Drop the last rows if they are totals, with any averages beside them. A row that could be data stays.

    `has_titles` says that the first column holds text, so that "Total" may be one of its values.
    """
    first, end, total = table.columns[0], len(table), None
    while end and (_TOTALS.fullmatch(title := first.text_at(end - 1)) or _SUMMARIES.fullmatch(title)):
        others = [cells.text_at(end - 1) for cells in table.columns[1:]]
        is_repeated = np.count_nonzero(first.values == first.values[end - 1]) > 1
        if is_repeated or not all(is_number(cell) or not cell.strip() for cell in others):
            break
        end -= 1
        total = end if _TOTALS.fullmatch(title) else total
    if total is None:
        return table
    place = f"{header.source}, {header.unit} {table.lines[end]}"
    has_gaps = not all(cells.text_at(total).strip() for cells in table.columns)
    is_sum = any(_holds_sum(cells, end, total, header.decimal) for cells in table.columns[1:])
    if is_sum or not has_titles or (has_gaps and not is_new_data):
        listener.warn(f"{place}: skipped what looks like {counted(len(table) - end, 'row')} of totals.")
        return table.take(slice(end))
    listener.warn(f"{place}: the row {quoted(first.text_at(end))} was read as data. If it holds totals, remove it.")
    return table


def _holds_sum(cells: Cells, end: int, total: int, decimal: str) -> bool:
    """The total of a long file is more than the sum of its last block."""
    values = cells.values if cells.texts is None else parse_numbers(cells.texts, decimal).values[cells.values]
    above = values[:end][values[:end] != 0]
    ratio = values[total] / (np.nansum(above) or np.nan)
    return len(above) > 2 and bool(ratio > 0.999 and (ratio < 1.001 or (len(above) > 20 and not (above < 0).any())))
