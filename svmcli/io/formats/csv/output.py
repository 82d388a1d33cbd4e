"""Writing CSV that a spreadsheet opens without running anything."""

from __future__ import annotations

import re
from collections.abc import Sequence

# A spreadsheet runs a cell that starts with one of these signs. Numbers and bare signs are harmless.
_SIGNS = "-=+@＝＋－＠"
_FORMULA_START = re.compile(rf"\s*[{_SIGNS}]")
_HARMLESS = re.compile(r"\s*(?:[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?|[+-]+|[=@])\s*")
# The same test for a whole column, with a line break before each cell.
_ANY_FORMULA = re.compile(rf"\n[^\S\n]*+(?!-\d++(?:\.\d++)?(?:e[+-]\d+)?\n)[{_SIGNS}]")


def csv_lines(columns: Sequence[Sequence[str]], *, escape: bool, delimiter: str = ",") -> str:
    """Lay columns of equal length side by side. With `escape`, a formula gets a leading apostrophe.

    >>> csv_lines([["-1", "=1+1"], ["a,b", "+"]], escape=True)
    '-1,"a,b"\\n\\'=1+1,+\\n'
    """
    if not columns or not len(columns[0]):
        return ""
    safe = [_safe_column(column, escape, delimiter) for column in columns]
    if len(safe) == 1 or delimiter == " ":
        # Readers skip an empty line, and take two spaces for one.
        safe = [column if all(column) else [cell or '""' for cell in column] for column in safe]
    return "\n".join(safe[0] if len(safe) == 1 else map(delimiter.join, zip(*safe, strict=True))) + "\n"


def _safe_column(cells: Sequence[str], escape: bool, delimiter: str) -> Sequence[str]:
    joined = "\n" + "\n".join(cells) + "\n"
    needs_quotes = joined.count("\n") > len(cells) + 1 or any(mark in joined for mark in (delimiter, '"', "\r"))
    has_signs = escape and any(sign in joined for sign in _SIGNS)
    if not needs_quotes and not (has_signs and _ANY_FORMULA.search(joined)):
        return cells
    written = {cell: _safe_cell(cell, escape, delimiter) for cell in set(cells)}
    return [written[cell] for cell in cells]


def _safe_cell(cell: str, escape: bool, delimiter: str) -> str:
    if escape and _FORMULA_START.match(cell) and not _HARMLESS.fullmatch(cell):
        cell = "'" + cell
    if delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell
