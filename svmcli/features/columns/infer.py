"""Deciding what kind of column this is, from its cells."""

from __future__ import annotations

import re

import numpy as np

from svmcli.core.wording import listed, quoted
from svmcli.features.cells.checks import Spread
from svmcli.features.cells.spelling import BOOLEANS
from svmcli.features.columns import AnyColumn, Boolean, Category, Date, FreeText, LeftOut, Number, RawColumn
from svmcli.features.columns.base import CONSTANT, EMPTY, IDENTIFIER
from svmcli.features.columns.categories import FEW_CATEGORIES, MOST_CATEGORIES
from svmcli.features.columns.text import words_per_cell
from svmcli.io.dates import looks_like_date
from svmcli.io.formats.csv.sniff import ROW_NAMES
from svmcli.io.numerals import is_number, number_text, number_under_either_mark, parse_numbers
from svmcli.io.table import spaced, unnamed

COUNTER = "it numbers the rows; --numeric brings it in"
_ID_NAME = re.compile(r"(?i)(?:^|[\W_])(?:id|uid|uuid|guid)$|^id[\W_]|^(?:unnamed: 0|#|rowid|index)$")
_KEY_NAME = re.compile(r"(?i)[\W_]id$|^id[\W_]")  # of a row in another table, as in shop_id
_INDEX_NAME = re.compile(rf"(?i){ROW_NAMES}|index|id|unnamed: 0(?:\.\d)?|level_0|\.\.\.1")
_COUNTER_NAME = re.compile(r"(?i)(?:^|[\W_])(?:no|nr|num|number|row|index|idx|key|serial|case|obs|record)\.?$")
_FEW_UNITS = 5  # more are the letters of a code


def infer_column_type(raw: RawColumn, rows: int) -> type[AnyColumn] | LeftOut:
    """`rows` counts the whole table, of which `raw` may be a sample."""
    if holds_dates(raw):
        return Date
    if holds_numbers(raw):
        return _infer_numeric_type(raw, rows)
    return infer_text_type(raw)


def infer_text_type(raw: RawColumn) -> type[AnyColumn] | LeftOut:
    distinct, present = _distinct_and_present(raw)
    if distinct <= 2:
        if len(raw.levels.keys) == 1:
            return raw.left_out(CONSTANT if distinct else EMPTY)
        return Boolean if {BOOLEANS.get(key) for key in raw.levels.keys if key} == {0.0, 1.0} else Category
    if distinct > FEW_CATEGORIES:
        _check_mixed_units(raw)
    if distinct > max(present / 2, 2 if distinct == present else FEW_CATEGORIES) and words_per_cell(raw) >= 3:
        return FreeText
    return raw.left_out(IDENTIFIER) if distinct >= 0.95 * present else Category


def infer_lone_type(raw: RawColumn) -> type[AnyColumn]:
    """The only feature is never left out."""
    if holds_dates(raw):
        return Date
    if holds_numbers(raw):
        return Number
    return FreeText if is_prose(raw) or _distinct_and_present(raw)[0] > FEW_CATEGORIES else Category


def is_prose(raw: RawColumn) -> bool:
    (distinct, present), words = _distinct_and_present(raw), words_per_cell(raw)
    return (words >= 2 and distinct > min(10, present / 2)) or words >= 3 < distinct


def holds_dates(raw: RawColumn) -> bool:
    """True also of dates with a few bad cells, which are then reported. 20240131 needs a name that says so."""
    if re.search(r"(?i)date|day|datum", raw.name):
        days = (
            raw.examples if raw.cells.texts else list(map(number_text, Spread.of(raw.cells.values).distinct.tolist()))
        )
        if all(re.fullmatch(r"\s*(19|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\s*", text) for text in days):
            return bool(days)
    if not any(map(looks_like_date, raw.examples[:: len(raw.examples) // 10 + 1])):
        return False
    codes, texts = raw.cells.coded()
    cells = [texts[code] for code in codes[:: len(codes) // 300 + 1].tolist() if not raw.parser.is_blank(texts[code])]
    bad = sum(not looks_like_date(cell) for cell in cells or raw.examples)
    count = len(cells or raw.examples)
    return count > 2 * bad and bad <= max(count / 20, 1)


def holds_numbers(raw: RawColumn) -> bool:
    """True also of numbers with a few bad cells, which are then reported and not made categories."""
    cells, parser = raw.cells, raw.parser
    if cells.texts is None:
        return True
    if raw.examples and not any(is_number(text) or number_under_either_mark(text) for text in raw.examples):
        return False
    parsed = cells.parsed(parse_numbers, parser.decimal)
    is_bad = parser.not_numbers(cells) | ((parsed.units != "") & (parsed.units != raw.unit))
    if not is_bad.any():
        return True
    is_good = ~is_bad & ~np.isnan(parsed.values)
    good, bad, distinct = cells.counts[is_good].sum(), cells.counts[is_bad].sum(), np.unique(parsed.values[is_good])
    has_fractions = bool((distinct != np.round(distinct)).any())
    if len(distinct) > FEW_CATEGORIES and is_bad.sum() <= 3:
        return True
    if good > bad and (bad == 1 or has_fractions or bad <= good / (20 if len(distinct) > 10 else 200)):
        return True
    if good > bad and len(distinct) > 10:
        example = quoted(cells.texts[int(np.argmax(is_bad))])
        sentence = f"Column {quoted(raw.name)} mixes numbers with text such as {example}, so it was not read as numbers"
        parser.findings.remark("mixed", raw.name, f"{sentence} (--numeric, --missing).", warn=False)
    return False


def _infer_numeric_type(raw: RawColumn, rows: int) -> type[AnyColumn] | LeftOut:
    spread = raw.numbers
    if not len(sample := spread.sample):
        return raw.left_out(EMPTY)
    if spread.low == spread.high:
        # A column of 1s and blanks says something, though its numbers do not vary.
        return Category if spread.has_gaps else raw.left_out(CONSTANT)
    name, share = spaced(raw.name), len(spread.distinct) / len(sample)
    if len(sample) < 3 or (sample % 1).any():
        return Number
    if share < 0.9:
        # The row numbers of tables that were joined start again.
        if _INDEX_NAME.fullmatch(name) and np.mean(np.diff(spread.values) == 1) > 0.9:
            return raw.left_out(COUNTER)
        if len(spread.distinct) <= 2 or not _KEY_NAME.search(name):
            return Number
        raw.parser.findings.note(f"Column {quoted(raw.name)} was read as categories, because of its name (--numeric).")
        return Category
    if name == ROW_NAMES or _ID_NAME.search(name):
        return raw.left_out(IDENTIFIER)
    if _counts_rows(name, spread, rows):
        return raw.left_out(COUNTER)
    if rows >= 20 and _COUNTER_NAME.search(name):
        sentence = f"Column {quoted(raw.name)} hardly ever repeats a number. If it only names the rows, pass --ignore."
        raw.parser.findings.note(sentence)
    return Number


def _counts_rows(name: str, spread: Spread, rows: int) -> bool:
    """Different whole numbers that fill most of their span: a counter, even after a split.

    Out of order, a few may as well be a measurement, so the name must say that they count rows.
    """
    steps = np.diff(spread.values)
    if (steps == 1).all() and (_COUNTER_NAME.search(name) or (name == unnamed(0) and rows >= 10)):
        return True
    if spread.low >= 1700 and spread.high <= 2100:  # years are a measurement
        return False
    if spread.has_gaps or len(spread.distinct) < len(spread.sample):  # a few rows were added or copied by hand
        return bool(rows >= 20 and np.mean(np.abs(steps) == 1) > 0.9)
    span = spread.high - spread.low + 1
    if (steps > 0).all() or (steps < 0).all():
        is_grid = abs(steps[0]) > 1 and (steps == steps[0]).all()  # such as doses of 0, 2, 4 and so on
        return bool(rows >= 20 and span <= 5 * rows and not is_grid)
    is_named = _INDEX_NAME.fullmatch(name) or _COUNTER_NAME.search(name) or name == unnamed(0)
    return bool(rows >= (20 if is_named else 100) and span <= 1.5 * rows)


def _distinct_and_present(raw: RawColumn) -> tuple[int, int]:
    """Among very many values, the few that are one value in two spellings change nothing."""
    if len(raw.cells.counts) > 2 * MOST_CATEGORIES:
        counts = raw.cells.counts[[bool(text) for text in raw.cells.coded()[1]]]
    else:
        counts = raw.levels.counts[0 if raw.levels.keys[0] else 1 :]
    return len(counts), int(counts.sum())


def _check_mixed_units(raw: RawColumn) -> None:
    found = list(map(number_under_either_mark, raw.examples))
    examples = {number[1]: text for number, text in zip(found, raw.examples, strict=True) if number and number[1]}
    if all(found) and 1 < len(examples) <= _FEW_UNITS:
        raw.parser.findings.warn(
            f"Column {quoted(raw.name)} was not read as numbers, since its units differ: "
            f"{listed(list(examples.values()), 3)}. If these are amounts, write them all in one unit."
        )
