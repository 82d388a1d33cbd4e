"""Whether a row names the columns below it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from svmcli.core.read_options import COLUMN_KINDS, COLUMN_ROLES, ReadOptions
from svmcli.io.dates import looks_like_date
from svmcli.io.numerals import is_missing, is_number, plain_number
from svmcli.io.source import Expected
from svmcli.io.table import name_key

Rows = Sequence[Sequence[str]]
# More columns would repeat the same votes, and make a wide table slow to open.
_JUDGED_COLUMNS = 60


class Votes(NamedTuple):
    over_values: int  # words above numbers or dates
    total: float  # all evidence for a header, less all evidence against


def has_header(first: Sequence[str], below: Rows, options: ReadOptions, expected: Expected) -> bool:
    if options.header is not None:
        return options.header
    named = [getattr(options, role) for role in COLUMN_ROLES]
    named += [name for kind in COLUMN_KINDS for name in getattr(options, kind)]
    keys = {name_key(name) for name in named if name and not name.isdigit()}
    matches = expected.matches(first)
    if keys.intersection(map(name_key, first)) or matches >= max(len(expected.required), 1):
        return True
    if expected.is_text and not matches and len(first) == 1 and (not below or len(first[0].split()) > 2):
        return False
    votes = header_votes(first, below)
    if expected.widths and not expected.names:
        return votes.over_values > 0 and votes.total > 0
    if _counts_columns(first, below):
        return True
    return votes.total > 0 or (votes.total == 0 and not any(map(is_number, first[:_JUDGED_COLUMNS])))


def header_votes(first: Sequence[str], below: Rows) -> Votes:
    over_values, total = 0, 0.0
    # Files that were joined end to end repeat their header.
    others = [cells for cells in below if cells != first] or below
    for cell, column in _columns(first, others):
        if is_missing(cell) or not column:
            continue
        if mostly_numbers(column) or all(map(looks_like_date, column[:5])):
            if not is_number(cell) and not looks_like_date(cell):
                over_values, total = over_values + 1, total + 1
            elif not _is_far_from(cell, column):
                total -= 1
        elif cell in column:
            total -= 1
        elif len(set(column)) <= len(column) / 2:
            total += 0.5
    return Votes(over_values, total)


def is_units_row(cells: Sequence[str], below: Rows) -> bool:
    """Units above numbers, and nothing above the other columns."""
    units = []
    for cell, column in _columns(cells, below):
        if mostly_numbers(column):
            if re.search(r"^\W*\d", cell) or is_number(cell):
                return False
            units.append(cell)
        elif cell not in ("", "-") and not re.fullmatch(r"[(\[].*[)\]]", cell):
            return False
    named = [unit for unit in units if unit == "-" or not is_missing(unit)]
    if all(map(is_missing, named)):  # that could be a row of data
        return False
    return len(named) > 1 or (len(named) == 1 < len(cells) and len(named[0]) <= 5)


def mostly_numbers(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells[:_JUDGED_COLUMNS] if not is_missing(cell)]
    return 2 * sum(map(is_number, present)) > len(present)


def _columns(first: Sequence[str], below: Rows) -> Iterator[tuple[str, list[str]]]:
    """Each cell with the values under it. In a wide table both ends are enough."""
    half = _JUDGED_COLUMNS // 2
    for i in range(len(first)):
        if i < half or i >= len(first) - half:
            yield first[i].strip(), [cells[i].strip() for cells in below if i < len(cells) and cells[i].strip()]


def _is_far_from(cell: str, column: Sequence[str]) -> bool:
    """Years and wavelengths are numbers that name columns."""
    values = [value for value in map(plain_number, column) if not math.isnan(value)]
    if len(values) < 5:
        return False
    low, high = min(values), max(values)
    return abs(plain_number(cell) - (low + high) / 2) > 3 * (high - low) > 0


def _counts_columns(first: Sequence[str], below: Rows) -> bool:
    """pandas names columns 0, 1, 2 and so on when it has no better names."""
    counted = [cell for cell in first if cell.isdigit()]
    if len(counted) < max(len(first) - 2, 2) or counted != [str(i) for i in range(len(counted))]:
        return False
    fractions = any("." in cell for cells in below[:5] for cell in cells)
    is_named = not first[-1].isdigit() and all(cells[-1] != first[-1] for cells in below)
    return (len(counted) > 2 and fractions) or len(counted) > 5 or (is_named and len(below) > 5)
