"""Deciding what kind of column this is, from all its cells, and learning what that kind needs."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.checks import check_extremes, check_total, spread_sample
from svmcli.features.columns import Boolean, Category, Column, Date, LeftOut, Number
from svmcli.features.reading import ParsedTexts, Reading
from svmcli.features.roles import read_groups
from svmcli.features.spelling import BOOLEANS, Groups, KnownValues
from svmcli.features.text_columns import Characters, FreeText, words
from svmcli.io.dates import DATE_ORDERS, DAY, date_text, is_date, order_shown, parse_date
from svmcli.io.numerals import number_text
from svmcli.io.sniff import ROW_NAMES
from svmcli.io.table import Cells, Heading, unnamed

IDENTIFIER = "an identifier"
FREE_TEXT = "free text; --text brings it in"
CONSTANT = "the same in every row"
EMPTY = "empty"

FEW_CATEGORIES = 20  # up to here, none is pooled
RARE_BELOW = 5
MOST_CATEGORIES = 200
MOST_NAMED_CATEGORIES = 10_000  # of a column named by --categorical

_ID_NAME = re.compile(
    r"(?:^|[\W_])(?i:id|uid|uuid|guid)$|[a-z](?:Id|ID)$|^(?i:id)[\W_]|^(?i:unnamed: 0|#|rowid|index)$"
)
_COUNTER_NAME = re.compile(r"(?i)(?:^|[\W_])(?:no|nr|num|number|row|index|idx|key|serial|case|obs|record)\.?$")
_CODE_NAME = re.compile(r"(?i)(?:^|[\W_])(?:zip|plz|(?:zip|post|postal)[\W_]?code|(?:tele)?phone(?:[\W_]?number)?)$")

Learnt = tuple[Column, Matrix] | LeftOut  # a column with its values, ready for `features`


class Survey:
    def __init__(self, heading: Heading, position: int, cells: Cells, reading: Reading) -> None:
        self.name, self.position, self.cells, self.reading = heading.names[position], position, cells, reading
        self._zero_padded = heading.zero_padded.get(position)

    def learn(self, kind: str | None, *, keep_numbers: bool = False) -> Learnt:
        """Learn the column as the `kind` that the user named, or as what it looks like."""
        if kind is None and not keep_numbers and self._has_compact_dates():
            return self._date()
        if kind == "numeric" or (kind is None and self._looks_numeric()):
            return self._number(is_named=keep_numbers or kind is not None)
        if kind == "date" or (kind is None and self._looks_like_dates()):
            return self._date()
        if kind == "text":
            return self._text()
        if kind == "categorical":
            return self._category(MOST_NAMED_CATEGORIES, rare_below=1)
        distinct, present = self._distinct_and_present()
        if len(self._groups.keys) == 1:
            return self._left_out(CONSTANT if distinct else EMPTY)
        if distinct == 2 and {BOOLEANS.get(key) for key in self._groups.keys if key} == {0.0, 1.0}:
            return self._boolean()
        if distinct > FEW_CATEGORIES:
            self._warn_of_mixed_units()
        if self._words_per_cell >= 3 and distinct > max(0.5 * present, 2 if distinct == present else FEW_CATEGORIES):
            return self._left_out(FREE_TEXT)
        if distinct > 2 and distinct >= 0.95 * present:
            return self._left_out(IDENTIFIER)
        return self._category(MOST_CATEGORIES, rare_below=RARE_BELOW if distinct > FEW_CATEGORIES else 1)

    def learn_as_only_feature(self) -> Learnt:
        if self._looks_numeric():
            return self._number(is_named=True)
        if self._looks_like_dates():
            return self._date()
        if self.is_prose() or self._distinct_and_present()[0] > FEW_CATEGORIES:
            return self._text()
        return self._category(MOST_CATEGORIES, rare_below=1)

    def subjects(self) -> Array | None:
        """The code of each row's value, if this column may name subjects that recur."""
        if self._looks_numeric() and not (_ID_NAME.search(self.name) or _COUNTER_NAME.search(self.name)):
            return None
        groups = read_groups(self.cells, self.reading)
        return groups if 10 <= groups.max() + 1 <= len(groups) / 2 else None

    def seconds(self) -> Array | None:
        if not (self._has_compact_dates() or self._looks_like_dates()):
            return None
        order = self.reading.options.date_order or order_shown(self.cells.texts)[0] or "mdy"
        codes, texts = self._spelled
        return np.array([parse_date(text, order) for text in texts], dtype=np.float64)[codes]

    def times(self) -> Array:
        times = self.seconds()
        times = self._values.astype(np.float64) if times is None else times
        if np.isnan(times).any():
            place, cell = self.reading.first(np.isnan(times), self.cells)
            message = f"{place}: the time in column {quoted(self.name)} is {cell}."
            raise SvmcliError(message, hint="--time needs a date or a number in every row.")
        return times

    def is_prose(self) -> bool:
        distinct, present = self._distinct_and_present()
        return (self._words_per_cell >= 2 and distinct > min(10, present / 2)) or self._words_per_cell >= 3 < distinct

    def learn_as_sequence(self) -> Learnt:
        column = Characters(self.name, self.position, 0)
        values = column.read(self.cells, self.reading)
        longest = int(np.diff(values.indptr).max())
        return (Characters(self.name, self.position, longest), values) if longest else self._left_out(EMPTY)

    def measurements(self, is_named: bool) -> tuple[Array, str] | None:
        """The values, unfilled, and their unit, if this column is one that training would read as numbers."""
        learnt = self._number(is_named=is_named) if is_named or self._looks_numeric() else None
        if not isinstance(learnt, tuple) or not isinstance(learnt[0], Number):
            return None
        return self._values.astype(np.float64), self._unit

    @cached_property
    def _values(self) -> Array:
        return self.reading.numbers(self.name, self.cells, self._unit, "holds numbers", self._parsed)

    def _left_out(self, reason: str) -> LeftOut:
        return LeftOut(self.name, self.position, reason)

    @cached_property
    def _spelled(self) -> tuple[Array, list[str]]:
        codes, texts = self.cells.spelled()
        return codes, list(texts)

    @cached_property
    def _groups(self) -> Groups:
        codes, texts = self._spelled
        keys = self.reading.keys(texts)
        return Groups.of(codes, texts, [key.casefold() for key in keys] if self.reading.options.ignore_case else keys)

    def _distinct_and_present(self) -> tuple[int, int]:
        counts = self._groups.counts[0 if self._groups.keys[0] else 1 :]
        return len(counts), int(counts.sum())

    @cached_property
    def _some_texts(self) -> list[str]:
        """The text of up to 300 evenly spaced rows that have any."""
        if self.cells.codes is None:
            return []
        is_blank = np.array([self.reading.is_blank(text) for text in self.cells.texts] + [True])
        codes = self.cells.codes[~is_blank[self.cells.codes]]
        return [self.cells.texts[code] for code in codes[:: len(codes) // 300 + 1].tolist()]

    @cached_property
    def _words_per_cell(self) -> float:
        # Hyphens do not make prose of a code such as 7590-VHVEG-12.
        counts = [len(words(re.sub(r"[-_./:@+=]", "", text[:1000]))) for text in self._some_texts]
        return sum(counts) / max(len(counts), 1)

    @cached_property
    def _parsed(self) -> ParsedTexts:
        return self.reading.parse_texts(self.cells.texts)

    @cached_property
    def _text_counts(self) -> Array:
        codes = np.zeros(0, int) if self.cells.codes is None else self.cells.codes
        return np.bincount(codes + 1, minlength=len(self.cells.texts) + 1)[1:]

    @cached_property
    def _unit(self) -> str:
        """The unit typed beside most of the numbers. A currency or per cent sign need not be beside most."""
        counts: Counter[str] = Counter()
        for i, unit in self._parsed.units.items():
            counts[unit] += self._text_counts[i]
        unit = max(sorted(counts), key=counts.__getitem__, default="")
        is_usual = 2 * counts[unit] > len(self.cells) and len(self._parsed.units) > 2
        return unit if is_usual or not any(map(str.isalpha, unit)) else ""

    def _looks_numeric(self) -> bool:
        """True also of numbers with a few bad cells, which are then reported and not made categories."""
        if self.cells.codes is None:
            return True
        if self.cells.numbers is None and self._some_texts and self.reading.parse_texts(self._some_texts).is_bad.all():
            return False
        is_bad = self._parsed.is_bad.copy()
        is_bad[[i for i, unit in self._parsed.units.items() if unit != self._unit]] = True
        if not is_bad.any():
            return True
        plain = np.zeros(0) if self.cells.numbers is None else self.cells.numbers[~np.isnan(self.cells.numbers)]
        is_good = ~is_bad & ~np.isnan(self._parsed.values)
        good, bad = len(plain) + self._text_counts[is_good].sum(), self._text_counts[is_bad].sum()
        distinct = np.unique(np.append(plain, self._parsed.values[is_good]))
        has_fractions = bool((distinct != np.round(distinct)).any())
        if len(distinct) > FEW_CATEGORIES and is_bad.sum() <= 3:
            return True
        if good > bad and (bad == 1 or has_fractions or bad <= good / (20 if len(distinct) > 10 else 200)):
            return True
        if good > bad and len(distinct) > 10:
            example = quoted(self.cells.texts[int(np.argmax(is_bad))])
            self.reading.listener.note(
                f"Column {quoted(self.name)} mixes numbers with text such as {example}, so it was not read "
                "as numbers (--numeric, --missing)."
            )
        return False

    def _warn_of_mixed_units(self) -> None:
        parsed = self.reading.parse_texts(self._some_texts)
        examples = {unit: self._some_texts[i] for i, unit in parsed.units.items()}
        if len(examples) > 1 and not parsed.is_bad.any():
            self.reading.listener.warn(
                f"Column {quoted(self.name)} was not read as numbers, since its units differ: "
                f"{listed(list(examples.values()), 3)}. If these are amounts, write them all in one unit."
            )

    def _warn_of_codes(self, sample: Array) -> None:
        if (self._zero_padded or _CODE_NAME.search(self.name)) and not (sample % 1).any():
            example = quoted(self._zero_padded or number_text(float(sample[0])))
            self.reading.remark(
                ("code", self.name),
                f"Column {quoted(self.name)} was read as amounts, but {example} looks like a code. "
                "If it is one, pass --categorical or --ignore; --numeric confirms the amounts.",
            )

    def _number(self, *, is_named: bool) -> Learnt:
        values = self._values
        sample = spread_sample(values)
        if not len(sample):
            return self._left_out(EMPTY)
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if not is_named and low == high:
            # A column of 1s and blanks says something, though its numbers do not vary.
            return self._category(MOST_CATEGORIES, rare_below=1) if np.isnan(values).any() else self._left_out(CONSTANT)
        if not is_named and self._is_numeric_identifier(values, sample):
            return self._left_out(IDENTIFIER)
        if not is_named:
            self._warn_of_codes(sample)
        check_extremes(f"column {quoted(self.name)}", values, sample, self.reading)
        check_total(f"column {quoted(self.name)}", values, self.reading)
        # Adding zero makes -0.0 and 0.0 the same in the model file.
        column = Number(self.name, self.position, _median(sample) + 0.0, low + 0.0, high + 0.0, self._unit)
        return column, column.filled(values, self.reading)

    def _is_numeric_identifier(self, values: Array, sample: Array) -> bool:
        """Being all different is not enough: it takes whole numbers and a telling name, or a row count."""
        if len(sample) < 3 or np.count_nonzero(np.diff(sample)) + 1 < 0.9 * len(sample) or (sample % 1).any():
            return False
        if self.name == ROW_NAMES or _ID_NAME.search(self.name):
            return True
        counts_rows = bool((np.diff(values) == 1).all())
        is_nameless = self.name == unnamed(0) and len(values) >= 10
        spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        if counts_rows and (is_nameless or _COUNTER_NAME.search(spaced_name)):
            return True
        if (counts_rows and len(values) >= 50) or (len(values) >= 20 and _COUNTER_NAME.search(spaced_name)):
            habit = "rises by 1 on every row" if counts_rows else "hardly ever repeats a number"
            self.reading.listener.note(f"Column {quoted(self.name)} {habit}. If it only names the rows, pass --ignore.")
        return False

    def _has_compact_dates(self) -> bool:
        """20240131 is a date only in a column that says so."""
        if self.cells.numbers is None or not re.search(r"(?i)date|day|datum", self.name):
            return False
        sample = spread_sample(self.cells.numbers).tolist()
        return bool(sample) and all(19e6 < day < 22e6 and parse_date(number_text(day), None) for day in sample)

    def _looks_like_dates(self) -> bool:
        texts = self._some_texts
        bad = sum(not is_date(text) for text in texts)
        numbers = 0 if self.cells.numbers is None else int(np.count_nonzero(~np.isnan(self.cells.numbers)))
        return len(texts) > 2 * bad and bad <= max(len(texts) / 20, 1) and numbers <= len(self.cells) / 20

    def _date(self) -> Learnt:
        order = self.reading.options.date_order
        if not order:
            order, doubtful = order_shown(self.cells.texts)
            if order:
                self.reading.listener.note(
                    f"Column {quoted(self.name)} has dates with the {DATE_ORDERS[order]} (--date-order)."
                )
            elif doubtful:
                order = "mdy" if "/" in doubtful and self.reading.decimal == "." else "dmy"
                self.reading.listener.warn(
                    f"Column {quoted(self.name)} has ambiguous dates, such as {quoted(doubtful)}. "
                    f"They were read with the {DATE_ORDERS[order]}; if that is wrong, "
                    f"pass --date-order {'dmy' if order == 'mdy' else 'mdy'}."
                )
        seconds = self.reading.dates(self.name, self.cells, order)
        sample = spread_sample(seconds)
        if not len(sample):
            return self._left_out(EMPTY)
        low, high = float(np.nanmin(seconds)), float(np.nanmax(seconds))
        if low == high:
            return self._left_out(CONSTANT)
        check_extremes(f"column {quoted(self.name)}", seconds, sample, self.reading, date_text)
        # A cycle needs values at several points of it, and enough of a span to be told from the trend.
        cycles = tuple(
            cycle
            for cycle, period in Date.PERIODS.items()
            if high - low >= period * (0.5 if period == DAY else 1) and np.ptp(sample % period) > period / 20
        )
        column = Date(self.name, self.position, _median(sample), low, high, order, cycles)
        return column, column.filled(seconds, self.reading)

    def _boolean(self) -> Learnt:
        counts = {BOOLEANS.get(key): count for key, count in zip(self._groups.keys, self._groups.counts, strict=True)}
        column = Boolean(self.name, self.position, bool(counts[1.0] > counts[0.0]))
        return column, column.read(self.cells, self.reading)

    def _category(self, most: int, rare_below: int) -> Learnt:
        groups, name, listener = self._groups, quoted(self.name), self.reading.listener
        commonest = np.argsort(-groups.counts, kind="stable")[:most]
        kept = np.sort(commonest[groups.counts[commonest] >= rare_below]).tolist()
        if not any(groups.keys):
            return self._left_out(EMPTY)
        repeating = sum(
            count for key, count in zip(groups.keys, groups.counts, strict=True) if key and count >= rare_below
        )
        if repeating < self._distinct_and_present()[1] / 10:
            return self._left_out(IDENTIFIER)
        # Numbers are stored by their key, which does not depend on the file's decimal mark.
        values = tuple(
            key if not key or re.fullmatch(r"[-+.\de]+", key) else groups.spellings[i][0].strip()
            for i, key in ((i, groups.keys[i]) for i in kept)
        )
        column = Category(self.name, self.position, values, len(groups.keys) - len(kept))
        if column.pooled:
            listener.note(
                f"Column {name}: pooled {counted(column.pooled, 'rare category', 'rare categories')} and "
                f"kept {len(values):,}{'' if rare_below == 1 else ' (--categorical keeps all)'}."
            )
        if not groups.keys[0]:
            sentence = f"Column {name} has {counted(groups.counts[0], 'missing cell')}, read as one more category."
            self.reading.remark(("missing", self.name), sentence, warn=False)
        if merged := groups.merged_codes():
            listener.warn(f"Column {name} has {listed(merged)}, which are one number, and so one category.")
        if alike := KnownValues(values).lookalikes():
            listener.warn(
                f"Column {name} has the categories {listed(alike)}, which were kept apart. "
                "If they are one, correct them; --ignore-case merges those that differ only in letter case."
            )
        feature = np.full(len(groups.keys), len(values), np.min_scalar_type(len(values)))
        feature[kept] = np.arange(len(kept))
        return column, feature[groups.of_text][self._spelled[0]]

    def _text(self) -> Learnt:
        column = FreeText.learn(self.name, self.position, self.cells, self.reading, self._words_per_cell < 1.5)
        return (column, column.read(self.cells, self.reading)) if column else self._left_out(EMPTY)


def _median(ordered: Array) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
