"""Warnings about a feature that would quietly spoil a model."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array
from svmcli.features.association import deciding, goes_on
from svmcli.features.cells.findings import MOST_OF_A_KIND
from svmcli.features.cells.parse import CellParser
from svmcli.io.numerals import number_text

Spell = Callable[[float], str]
# Enough for a column's median and its usual range, and quick to sort.
_SAMPLE = 5_000
_EXTREME = 200  # times the usual range
_USUAL_SENTINELS = re.compile(r"-9{2,}(\.9+)?|-?9{3,}\.9+|-?9+[7-9]|-32768|32767|65535|-?214748364[78]")
_ROUND = re.compile(r"-?(\d)(\1*|\d?0*)(e\+\d+)?")


@dataclass(frozen=True)
class Spread:
    """A column's numbers, with what every check asks of them."""

    values: Array  # NaN where missing
    sample: Array  # evenly spaced ones of the rest, sorted
    low: float
    high: float
    has_gaps: bool

    @staticmethod
    def of(values: Array) -> Spread:
        has_gaps = math.isnan(values.min())
        present = values[~np.isnan(values)] if has_gaps else values
        sample = np.sort(present[:: -(-len(present) // _SAMPLE) or 1])
        low, high = (present.min(), present.max()) if len(present) else (math.nan, math.nan)
        # Adding zero makes -0.0 and 0.0 the same in a model file.
        return Spread(values, sample, float(low) + 0.0, float(high) + 0.0, has_gaps)

    @property
    def median(self) -> float:
        middle = len(self.sample) // 2
        return float(self.sample[middle] + self.sample[~middle]) / 2 + 0.0

    @cached_property
    def distinct(self) -> Array:
        """Of the sample."""
        return np.compress(np.diff(self.sample, prepend=-np.inf) > 0, self.sample)


def check_extremes(subject: str, spread: Spread, parser: CellParser, spell: Spell = number_text) -> None:
    """One value far from the rest, such as -9999 for "unknown", leaves the rest alike after scaling."""
    values, sample, edge = spread.values, spread.sample, max(len(spread.sample) // 100, 1)
    if len(sample) < 4 or sample[edge] == sample[-1 - edge]:
        return
    low, high, distinct = float(sample[edge]), float(sample[-1 - edge]), spread.distinct
    if len(distinct) >= 4 and np.count_nonzero(sample == sample[len(sample) // 2]) > 0.8 * len(sample):
        # In a column that is nearly always one value, as a pixel in a corner is, the others show the usual range.
        low, high = min(low, float(distinct[1])), max(high, float(distinct[-2]))
    reach = _EXTREME * (high - low)
    if spread.high > high + reach or spread.low < low - reach:
        row = int(np.argmax((values > high + reach) | (values < low - reach)))
        value = spell(float(values[row]))
        parser.findings.remark(
            "extreme",
            subject,
            f"{parser.where(row)}: {subject} holds {value}, far from its usual {spell(low)} to {spell(high)}. "
            "It may distort the model. Correct it or, if it stands for no value, name it with --missing.",
        )


def find_sentinels(spread: Spread, spell: Spell = number_text, usual: Collection[str] = ()) -> list[float]:
    """Values such as -999 that lie apart from all the others, and so stand for no value."""
    ends = sorted({spread.low, *spread.distinct[:6].tolist(), *spread.distinct[-6:].tolist(), spread.high})
    known = {
        value for value in ends[:3] + ends[-3:] if spell(value) in usual or _USUAL_SENTINELS.fullmatch(spell(value))
    }
    others = {value for value in (spread.low, spread.high) if len(ends) > 10 and _ROUND.fullmatch(spell(value))}
    if not (rest := [value for value in ends if value not in known | others]):
        return []

    def is_apart(value: float, low: float, high: float, is_repeated: bool) -> bool:
        gap, span = max(low - value, value - high), high - low
        if value not in known:
            return is_repeated and (gap > 20 * span or (value in (-1, -9) and low >= 1 and gap > span / 5))
        if value < 0 and (low >= 0 or (value <= -999 and is_repeated and gap > span / 4)):
            return True
        # One or two other values say little of the range: 99 is far from 0 and 1, but is a price beside 19 and 29.
        return gap > (3 if len(rest) > 2 else 20) * span > 0

    if not any(is_apart(value, rest[0], rest[-1], True) for value in known | others):
        return []  # the sample clears nearly every column
    values = spread.values
    kept = Spread.of(values[~np.isin(values, list(known | others))])
    return [
        value
        for value in sorted(known | others)
        if is_apart(value, kept.low, kept.high, bool(np.count_nonzero(values == value) > 1))
    ]


def without_sentinels(
    subject: str,
    spread: Spread,
    parser: CellParser,
    option: str,
    spell: Spell = number_text,
    usual: Collection[str] = (),
    y: Array | None = None,
) -> tuple[Spread, tuple[float, ...]]:
    """The values with NaN for each sentinel, and the sentinels. `option` would keep them as values."""
    sentinels = find_sentinels(spread, spell, usual)
    # From the inside out: a value is a real one if the label follows it, as takings follow a price of 999.
    for value in sorted(sentinels, key=lambda value: abs(value - spread.median)):
        doubtful = [other for other in sentinels if other != value]
        if goes_on(np.where(np.isin(spread.values, doubtful), np.nan, spread.values), y, value):
            sentinels = doubtful
    if sentinels:
        ending = f", so such cells were read as missing. --missing={{}} confirms it; {option} undoes it"
        _report_sentinels(subject, spread, sentinels, parser, ending, spell)
        spread = Spread.of(np.where(np.isin(spread.values, sentinels), np.nan, spread.values))
    return spread, tuple(sentinels)


def check_sentinels(subject: str, spread: Spread, parser: CellParser, cure: str = "correct it") -> bool:
    """For values that cannot be read as missing unasked."""
    sentinels = find_sentinels(spread)
    _report_sentinels(subject, spread, sentinels, parser, f". If it stands for no value, {cure}", number_text)
    return bool(sentinels)


def _report_sentinels(
    subject: str, spread: Spread, sentinels: list[float], parser: CellParser, ending: str, spell: Spell
) -> None:
    for value in sentinels:
        place, text = parser.where(int(np.argmax(spread.values == value))), spell(value)
        sentence = f"{place}: {subject} holds {text}, far from its other values{ending.format(text)}."
        parser.findings.remark("sentinel", f"{subject} {value}", sentence)


def check_total(subject: str, spread: Spread, parser: CellParser) -> None:
    """A row of totals that is not marked as one shows in its numbers."""
    last, above = float(spread.values[-1]), spread.values[:-1]
    is_highest = last == spread.high and last not in above
    if is_highest and np.count_nonzero(above > 0) >= 4 and math.isclose(np.nansum(above), last, rel_tol=1e-6):
        parser.findings.remark(
            "total",
            "",
            f"{parser.where(-1)}: {subject} holds the sum of the rows above. If this is a row of totals, remove it.",
        )


def check_leaks(subjects: Sequence[str], columns: Sequence[Array], y: Array, parser: CellParser) -> list[str]:
    """Warn of each feature that all but decides the label, and return the first few warnings."""
    sentences = [
        f"{subjects[number]} all but decides the label by itself. Unless it is known before the label is, "
        "it leaks the answer and scores will be too good: leave it out (--ignore)."
        for number in deciding(columns, y)
    ]
    for sentence in sentences:
        parser.findings.remark("leak", sentence, sentence)
    return sentences[:MOST_OF_A_KIND]
