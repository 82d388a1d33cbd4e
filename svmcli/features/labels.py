"""The label column: its classes, and the checks that it is what the user meant."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CLASSES
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.amounts import are_amounts
from svmcli.features.checks import check_total
from svmcli.features.reading import Reading
from svmcli.features.spelling import Groups, KnownValues, value_key
from svmcli.features.stored import from_fields, require, to_fields
from svmcli.io.numerals import plain_number
from svmcli.io.table import Cells

_MISSING_LOOKING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?"}


class Targets(Enum):
    """What a label column is read as."""

    AUTO = auto()  # amounts or classes, as the labels show
    CLASSES = auto()
    AMOUNTS = auto()
    OPTIONAL_CLASSES = auto()  # there may be one class, or no label column at all
    ANY = auto()  # amounts if all are numbers, and classes if not; nothing is refused


@dataclass(frozen=True)
class Labels:
    """The classes as typed, in numeric or else alphabetical order. Regression has none."""

    names: tuple[str, ...] = ()
    decimal: str = "."  # of names that are numbers

    def __post_init__(self) -> None:
        require(len(set(self.names)) == len(self.names) <= MAX_CLASSES and all(self.names), "list of classes")
        require(self.decimal in (".", ","), "decimal mark")

    @cached_property
    def known(self) -> KnownValues:
        return KnownValues(self.names, self.decimal)

    def index(self, text: str) -> int:
        found = self.known.find(value_key(text, self.decimal))
        if found < 0:
            raise SvmcliError(f"There is no class {quoted(text)}.", hint=f"The classes are {listed(self.names, 30)}.")
        return found

    @cached_property
    def are_integers(self) -> bool:
        numbers = [plain_number(value_key(name, self.decimal)) for name in self.names]
        return all(number.is_integer() and abs(number) < 2**31 for number in numbers)

    def as_integers(self) -> list[int]:
        """The classes for LIBSVM's programs: their own values if all are whole numbers, or else 0, 1, 2..."""
        if self.are_integers:
            return [int(value_key(name, self.decimal)) for name in self.names]
        return list(range(len(self.names)))

    def to_json(self) -> dict[str, Any]:
        return to_fields(self)

    @staticmethod
    def from_json(obj: Any) -> Labels:
        return from_fields(Labels, obj)


def learn_labels(
    name: str | None, cells: Cells, reading: Reading, targets: Targets, is_vouched_for: bool = False
) -> tuple[Labels, Array, Array]:
    """Return the classes, each row's class or value, and which rows have a label at all.

    `is_vouched_for` says that these are classes, however many there are.
    """
    if targets is Targets.AUTO:
        targets = Targets.CLASSES if is_vouched_for else _infer_targets(name, cells, reading)
        is_vouched_for = is_vouched_for or (
            targets is Targets.CLASSES and not reading.parse_texts(cells.texts).is_bad.any()
        )
    if targets is Targets.ANY and not reading.parse_texts(cells.texts).is_bad.any():
        values = label_values(name, cells, reading)
        _check_some_labelled(~np.isnan(values), reading)
        return Labels(), values, ~np.isnan(values)
    if targets is Targets.AMOUNTS:
        values = label_values(name, cells, reading)
        has_label = ~np.isnan(values)
        _check_some_labelled(has_label, reading)
        if np.nanmin(values) == np.nanmax(values):
            message = (
                f"{reading.source}: the label is {np.nanmin(values):g} in every row, so there is nothing to learn."
            )
            raise SvmcliError(message, hint="Name the label column with --target.")
        check_total("the label", values, reading)
        return Labels(), values, has_label
    codes, texts = cells.spelled()
    subject = f"{reading.source}: the label" + (f" column {quoted(name)}" if name else "")
    # Grouping a million values is slow, and the first few thousand are enough to refuse them.
    if len(first := {key.casefold() for key in reading.keys(texts[: 10 * MAX_CLASSES]) if key}) > 5 * MAX_CLASSES:
        _check_classes(subject, tuple(texts), _finite_numbers(first), len(codes), False, reading)
    keys = reading.keys(texts)
    groups = Groups.of(codes, texts, [key.casefold() for key in keys] if reading.options.ignore_case else keys)
    classes = [i for i, key in enumerate(groups.keys) if key]
    numbers = _finite_numbers(groups.keys[i] for i in classes)
    classes.sort(key=lambda i: plain_number(groups.keys[i]) if numbers else groups.keys[i].casefold())
    class_of_group = np.full(len(groups.keys), -1)
    class_of_group[classes] = np.arange(len(classes))
    y = class_of_group[groups.of_text][codes]
    _check_some_labelled(y >= 0, reading)

    names = tuple(groups.spellings[i][0].strip() for i in classes)
    is_vouched_for = is_vouched_for or targets is not Targets.CLASSES
    _check_classes(subject, names, numbers, int((y >= 0).sum()), is_vouched_for, reading)
    if len(names) == 1 and targets is Targets.CLASSES:
        raise SvmcliError(
            f"{subject} has only one class, {quoted(names[0])}.",
            hint="Training needs two or more. Name the right column with --target, or try --task outliers.",
        )
    labels = Labels(names, reading.decimal if any("," in name for name in names) else ".")
    for spellings in [groups.spellings[i] for i in classes if len(groups.spellings[i]) > 1][:5]:
        reading.listener.note(f"The labels {listed(spellings)} were read as one class, {quoted(spellings[0].strip())}.")
    if merged := groups.merged_codes():
        reading.listener.warn(f"The labels {listed(merged)} are one number, so one class. If they differ, rename one.")
    if alike := labels.known.lookalikes():
        reading.listener.warn(
            f"The labels {listed(alike)} were read as different classes. If they are one, correct them; "
            "--ignore-case merges those that differ only in letter case."
        )
    for word in (name for name in names if name.lower() in _MISSING_LOOKING):
        reading.listener.warn(
            f"The label {quoted(word)} was read as a class. If it means no label, pass --missing {quoted(word)}."
        )
    return labels, y, y >= 0


def _infer_targets(name: str | None, cells: Cells, reading: Reading) -> Targets:
    parsed = reading.parse_texts(cells.texts)
    if parsed.is_bad.sum() > len(cells.texts) / 20 or any(map(str.isalpha, "".join(parsed.units.values()))):
        return Targets.CLASSES
    values = parsed.values[cells.spelled()[0]]
    values = values[np.isfinite(values)]
    verdict = are_amounts(values)
    found = f"{len(np.unique(values)):,} different numbers in {len(values):,} rows"
    subject = "label" + (f" column {quoted(name)}" if name else "")
    if verdict is None:
        raise SvmcliError(
            f"{reading.source}: the {subject} has {found}, which may be amounts or classes.",
            hint="Pass --task regress for amounts, or --task classify for classes.",
        )
    if verdict:
        reading.listener.note(f"The {subject} has {found}, so this is regression (--task).")
    return Targets.AMOUNTS if verdict else Targets.CLASSES


def label_values(name: str | None, cells: Cells, reading: Reading) -> Array:
    """Labels for regression, with NaN where a row has none."""
    parsed = reading.parse_texts(cells.texts)
    unit = next((unit for unit in parsed.units.values() if not any(map(str.isalpha, unit))), "")
    values = reading.numbers(name or "label", cells, unit, "must hold numbers for training a regression", parsed)
    return values.astype(np.float64)


def tally_unlabelled(has_label: Array, reading: Reading) -> None:
    place = reading.where(int(np.argmin(has_label)))
    reading.tally(
        ("unlabelled", ""),
        int(np.count_nonzero(~has_label)),
        lambda count: f"Left out {counted(count, 'row')} with no label (the first: {place}).",
    )


def _finite_numbers(keys: Iterable[str]) -> list[float]:
    """The keys as numbers or, if any is not one, nothing."""
    numbers = list(map(plain_number, keys))
    return numbers if all(map(math.isfinite, numbers)) else []


def _check_some_labelled(has_label: Array, reading: Reading) -> None:
    if not has_label.any():
        raise SvmcliError(f"{reading.source}: no row has a label.", hint="Training needs labelled rows; see --target.")
    tally_unlabelled(has_label, reading)


def _check_classes(
    subject: str,
    names: tuple[str, ...],
    numbers: list[float],
    rows: int,
    is_vouched_for: bool,
    reading: Reading,
) -> None:
    count = len(names)
    found = f"{subject} has {count:,} different values in {rows:,} rows ({listed(names, 4)})"
    has_fractions = any(not number.is_integer() for number in numbers)
    is_mostly_distinct = count > rows / 2 and count > (2 if has_fractions else 20)
    if numbers and (is_mostly_distinct or (has_fractions and count > 20) or count > MAX_CLASSES):
        if not is_vouched_for or count > MAX_CLASSES:
            raise SvmcliError(
                f"{found}. This looks like regression, not classification.",
                hint="Pass --task regress, or name another column with --target. "
                f"If they are classes (at most {MAX_CLASSES:,}), name the column with --categorical too.",
            )
    elif count > MAX_CLASSES or (is_mostly_distinct and not is_vouched_for):
        reason = f"the limit is {MAX_CLASSES:,} classes" if count > MAX_CLASSES else "too few repeat to be classes"
        raise SvmcliError(f"{found}: {reason}.", hint="Name the label column with --target.")
    elif numbers and count > 30 and not is_vouched_for:
        reading.listener.warn(f"{found}. If they are amounts, this is regression: pass --task regress.")
