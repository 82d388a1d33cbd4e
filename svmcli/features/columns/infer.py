"""Deciding what kind of column this is, from its cells."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from svmcli.core.wording import quoted
from svmcli.features.association import order_is_arbitrary, rise_together
from svmcli.features.cells.spelling import BOOLEANS
from svmcli.features.columns import (
    AnyColumn,
    Boolean,
    Category,
    Date,
    FreeText,
    LeftOut,
    Mixed,
    Number,
    RawColumn,
    Tags,
)
from svmcli.features.columns.base import CONSTANT, EMPTY, IDENTIFIER
from svmcli.features.columns.categories import FEW_CATEGORIES, MOST_CATEGORIES
from svmcli.features.columns.counters import COUNTER, may_count_rows
from svmcli.features.columns.mixed import holds_amounts_among_signs
from svmcli.features.columns.tags import holds_tags
from svmcli.features.columns.text import words_per_cell
from svmcli.io.dates import looks_like_date
from svmcli.io.durations import duration, is_surely_duration
from svmcli.io.formats.csv.sniff import ROW_NAMES
from svmcli.io.numerals import is_number, number_text, number_under_either_mark, parse_numbers

_DAY_AS_DIGITS = re.compile(r"\s*(19|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\s*")


def infer_column_type(raw: RawColumn, others: Iterable[RawColumn] = ()) -> type[AnyColumn] | LeftOut:
    """From the cells and the labels, and never from the column's name."""
    if holds_dates(raw):
        return Date
    if holds_numbers(raw):
        return _infer_numeric_type(raw, others)
    if len(raw.cells.counts) > 6 and holds_tags(raw):
        return Tags
    if len(raw.cells.counts) > FEW_CATEGORIES and holds_amounts_among_signs(raw):
        return Mixed
    return infer_text_type(raw)


def infer_text_type(raw: RawColumn) -> type[AnyColumn] | LeftOut:
    distinct, present = _distinct_and_present(raw)
    if distinct <= 2:
        if len(raw.levels.keys) == 1:
            return raw.left_out(CONSTANT if distinct else EMPTY)
        return Boolean if {BOOLEANS.get(key) for key in raw.levels.keys if key} == {0.0, 1.0} else Category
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
    """True also of dates with a few bad cells, which are then reported."""
    if raw.cells.texts is None:
        spread = raw.numbers
        return 19e6 < spread.low < spread.high < 22e6 and _are_days(map(number_text, spread.distinct.tolist()))
    if len(raw.examples) > 1 and _are_days(raw.examples):
        return True
    if _holds_durations(raw) or not any(map(looks_like_date, raw.examples[:: len(raw.examples) // 10 + 1])):
        return False
    codes, texts = raw.cells.coded()
    cells = [texts[code] for code in codes[:: len(codes) // 300 + 1].tolist() if not raw.parser.is_blank(texts[code])]
    bad = sum(not looks_like_date(cell) for cell in cells or raw.examples)
    count = len(cells or raw.examples)
    return count > 2 * bad and bad <= max(count / 20, 1)


def _are_days(texts: Iterable[str]) -> bool:
    """As 20240131 is. Other numbers are not all valid dates by chance."""
    return all(map(_DAY_AS_DIGITS.fullmatch, texts))


def _holds_durations(raw: RawColumn) -> bool:
    """True also of durations with a few bad cells, which are then reported."""
    is_clock = ~np.isnan(list(map(duration, raw.examples)))
    return 2 * is_clock.sum() > len(is_clock) and any(map(is_surely_duration, raw.cells.texts or ()))


def holds_numbers(raw: RawColumn) -> bool:
    """True also of numbers with a few bad cells, which are then reported and not made categories."""
    cells, parser = raw.cells, raw.parser
    if cells.texts is None or _holds_durations(raw):
        return True
    if raw.examples and not any(is_number(text) or number_under_either_mark(text) for text in raw.examples):
        return False
    parsed = cells.parsed(parse_numbers, parser.decimal)
    is_bad = parser.not_numbers(cells) | ((parsed.units != "") & (parsed.units != raw.unit))
    if not is_bad.any():
        return True
    is_good = ~is_bad & ~np.isnan(parsed.values)
    good, bad, distinct = cells.counts[is_good].sum(), cells.counts[is_bad].sum(), np.unique(parsed.values[is_good])
    # Among a few whole numbers, as in 1, 2 and 3+, other cells are more likely to be meant.
    are_amounts = len(distinct) > 10 or bool((distinct % 1).any())
    few = min(good / 4, np.clip(good / 20, 10, 30)) if are_amounts else 1
    return bool(good > bad and bad <= max(1, few, good / 200))


def _infer_numeric_type(raw: RawColumn, others: Iterable[RawColumn]) -> type[AnyColumn] | LeftOut:
    spread = raw.numbers
    if not len(spread.sample):
        return raw.left_out(EMPTY)
    if spread.low == spread.high:
        # A column of 1s and blanks says something, though its numbers do not vary.
        return Category if spread.has_gaps else raw.left_out(CONSTANT)
    # With no header above them, or padded as 007 is, a few numbers that differ are enough to ask.
    is_marked = (raw.name == ROW_NAMES or raw.padded) and len(spread.distinct) == len(spread.values) > 2
    if (is_marked and not (spread.sample % 1).any()) or may_count_rows(spread, has_labels=raw.y is not None):
        return raw.left_out(COUNTER)
    if len(spread.distinct) > 5 and not (spread.sample % 1).any() and order_is_arbitrary(spread.values, raw.y):
        # A measurement that a batch of rows shares looks like the batch's code, but keeps step with other measurements.
        fractions = (other.cells.values for other in others if (other.cells.values % 1 > 0).any())
        if any(rise_together(spread.values, values) for values in fractions):
            return Number
        sentence = f"Column {quoted(raw.name)} was read as categories, since its order says nothing of the label"
        raw.parser.findings.remark("codes", raw.name, f"{sentence} (--numeric).", warn=False)
        return Category
    return Number


def _distinct_and_present(raw: RawColumn) -> tuple[int, int]:
    """Among very many values, the few that are one value in two spellings change nothing."""
    if len(raw.cells.counts) > 2 * MOST_CATEGORIES:
        counts = raw.cells.counts[[bool(text) for text in raw.cells.coded()[1]]]
    else:
        counts = raw.levels.counts[0 if raw.levels.keys[0] else 1 :]
    return len(counts), int(counts.sum())
