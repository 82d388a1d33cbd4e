"""A column of numbers among other signs, such as `9h 20m`, `60-75`, `22.5S`, or `V71` beside `250.01`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.limits import MAX_MAGNITUDE
from svmcli.core.wording import listed, quoted
from svmcli.features.association import association, is_sorted, order_is_arbitrary
from svmcli.features.cells.checks import Spread
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns.base import Column, RawColumn, require
from svmcli.features.columns.categories import FEW_CATEGORIES, RARE_BELOW, Category, tally_unseen
from svmcli.features.columns.counters import may_count_rows
from svmcli.io.numerals import is_missing, number_under_either_mark, typed_number
from svmcli.io.table import Cells

# A dash is a minus unless it follows a number or a word, as in 60-75 and A-12.
_NUMBER = re.compile(
    r"((?:(?<![\w%)])(?<!\d )[-−])?"
    r"(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|[1-9]\d{0,2}(?:\.\d{3})+,\d+|\d+(?:[.,]\d+)?|(?<![\w.])\.\d+)(?!\d))"
)
_MOST_SLOTS = 8
_ROWS_TO_JUDGE = 5_000


def _split(text: str, decimal: str) -> tuple[str, dict[str, float]]:
    """A cell's form, and its numbers by slot. A slot is known by the signs that follow it, as a unit does.

    >>> _split("9h 20m", "."), _split("-1.5 x 2 x 3", ".")
    (('#h#m', {'#h': 9.0, '#m': 20.0}), ('#x#x#', {'#x': -1.5, "#x'": 2.0, '#': 3.0}))
    """
    parts, numbers = _NUMBER.split("" if is_missing(text) else text), {}
    signs = ["".join(part.split()).casefold() for part in parts[::2]]
    for digits, after in zip(parts[1::2][:_MOST_SLOTS], signs[1:], strict=False):
        slot = f"#{after}"
        while slot in numbers:
            slot += "'"
        value, _ = typed_number(digits, decimal) or number_under_either_mark(digits) or (np.nan, "")
        numbers[slot] = value if abs(value) <= MAX_MAGNITUDE else np.nan
    return "#".join(signs), numbers


def _split_all(texts: Sequence[str], decimal: str) -> list[tuple[str, dict[str, float]]]:
    return [_split(text, decimal) for text in texts]


def _read(cells: Cells, parser: CellParser, slots: Sequence[str] | None = None) -> tuple[Cells, dict[str, Array]]:
    """Each row's form, and its number or NaN in each of the slots, which by default are the commonest."""
    (codes, texts), split = cells.coded(), cells.parsed(_split_all, parser.decimal)
    split = [found if text else ("", {}) for found, text in zip(split, parser.filled(texts), strict=True)]
    if slots is None:
        rows_with = Counter[str]()
        for (_, numbers), count in zip(split, cells.counts.tolist(), strict=True):
            rows_with.update(dict.fromkeys(numbers, count))
        fewest = min(RARE_BELOW, max(rows_with.values(), default=0))
        slots = sorted(slot for slot, count in rows_with.most_common(_MOST_SLOTS) if count >= fewest)
    forms = Cells.of(form for form, _ in split)
    by_slot = {slot: np.array([numbers.get(slot, np.nan) for _, numbers in split])[codes] for slot in slots}
    return Cells(forms.values[codes], forms.texts), by_slot


def holds_amounts_among_signs(raw: RawColumn) -> bool:
    """Whether the cells come in a few forms, and their numbers say more than the cells do as categories."""
    if 2 * sum(bool(_NUMBER.search(text)) for text in raw.examples) <= len(raw.examples):
        return False
    counts = Counter(_split(text, raw.parser.decimal)[0] for text in raw.examples).most_common(FEW_CATEGORIES)
    if sum(count for form, count in counts if "#" in form and count > 1) < 0.7 * len(raw.examples):
        return False
    rows = slice(None, None, len(raw.cells) // _ROWS_TO_JUDGE + 1)
    cells, y = raw.cells.take(rows), None if raw.y is None else raw.y[rows]
    slots, told = _read(cells, raw.parser)[1].values(), 0.0
    for values in slots if y is not None else ():
        assert y is not None
        present, labels = values[is_present := ~np.isnan(values)], y[is_present]
        if not len(present) or order_is_arbitrary(present, labels):
            continue
        # Serial numbers, as in A-1042, would leak the order of a sorted file.
        is_serial = may_count_rows(Spread.of(present), has_labels=True) or is_sorted(present)
        if association(present, labels, is_coarse=True).is_real and not (
            is_serial and is_sorted(labels[np.argsort(present)])
        ):
            told += association(values, y, is_coarse=True).share
    if told:
        as_categories = association(cells.coded()[0], y)
        return not as_categories.is_real or told > 0.7 * as_categories.share
    # Plain numbers and fractions that seldom repeat are measurements, and may tell of the label beside other columns.
    usual, has_fractions = counts[0][0], any(np.mean(values % 1 > 0) > 0.25 for values in slots)
    return 4 * len(cells.counts) > len(cells) and (usual == "#" or (has_fractions and "." not in usual))


class Slot(msgspec.Struct, frozen=True):
    name: str
    fill: float  # for a cell that lacks it
    low: float
    high: float


class Mixed(Column, frozen=True, tag="mixed"):
    """A feature for each number in a cell, and then one for each form, which is the cell with # for its numbers."""

    slots: tuple[Slot, ...]
    forms: Category

    def __post_init__(self) -> None:
        require(self.slots and all(-MAX_MAGNITUDE <= s.low <= s.high <= MAX_MAGNITUDE for s in self.slots), "slots")
        require(all(abs(slot.fill) <= MAX_MAGNITUDE for slot in self.slots), "slots")

    @classmethod
    def fit(cls, raw: RawColumn) -> Mixed:
        (forms, numbers), slots = _read(raw.cells, raw.parser), []
        for name, values in numbers.items():
            if len((spread := Spread.of(values)).sample):
                # 9h has no minutes, but 0 would be a stray year.
                is_zero_near = abs(np.clip(0, spread.low, spread.high)) <= (spread.high - spread.low) / 2
                slots.append(Slot(name, 0.0 if is_zero_near else spread.median, spread.low, spread.high))
        texts, commonest = forms.coded()[1], np.argsort(-forms.counts, kind="stable")[:FEW_CATEGORIES].tolist()
        kept = sorted(texts[i] for i in commonest if forms.counts[i] >= min(RARE_BELOW, forms.counts.max()))
        column = cls(
            raw.name, raw.position, tuple(slots), Category(raw.name, raw.position, tuple(kept), len(texts) - len(kept))
        )
        raw.parser.findings.note(f"Column {quoted(raw.name)} was read as {column.detail()} (--categorical, --numeric).")
        return column

    def transform(self, cells: Cells, parser: CellParser) -> Array:
        forms, numbers = _read(cells, parser, [slot.name for slot in self.slots])
        codes = self.forms.transform(forms, replace(parser.silent(), is_training=True)).codes
        if not parser.is_training:
            is_new = (codes == len(self.forms.values)) & forms.where(bool)
            tally_unseen(self.name, is_new, cells, parser, "none of the usual forms")
            self._tally_missing(~forms.where(bool), parser, "read as holding no number")
        X = np.zeros((len(cells), self.width))
        for place, slot in enumerate(self.slots):
            parser.check_range(f"column {quoted(self.name)}", numbers[slot.name], slot.low, slot.high)
            X[:, place] = np.nan_to_num(numbers[slot.name], nan=slot.fill)
        X[:, self.amounts :] = codes[:, None] == np.arange(self.width - self.amounts)
        return X

    def feature_names(self) -> list[str]:
        forms = self.forms.feature_names() if self.forms.width > 1 else []
        return [f"{self.name} ({slot.name})" for slot in self.slots] + forms

    def detail(self) -> str:
        return f"numbers in the form {listed(self.forms.values, 4)}"

    def spelled(self, features: Array) -> str:
        """A cell that has these features."""
        place = int(features[self.amounts :].argmax()) if self.forms.width > 1 else 0
        form = (*self.forms.values, "(other)")[place]
        numbers = {slot.name: f"{value:z.4g}" for slot, value in zip(self.slots, features, strict=False)}
        slots = iter(_split(form.replace("#", " 0 "), ".")[1])
        return re.sub("#", lambda _: numbers.get(next(slots, ""), "#"), form) or "(missing)"

    @property
    def amounts(self) -> int:
        return len(self.slots)
