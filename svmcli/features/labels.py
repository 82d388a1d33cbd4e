"""The label column: its classes, and the checks that it is what the user meant."""

from __future__ import annotations

from enum import Enum, auto
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CLASSES
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.amounts import Evidence, are_amounts, sampled
from svmcli.features.association import association
from svmcli.features.cells.checks import Spread, check_total, find_sentinels
from svmcli.features.cells.parse import CellParser
from svmcli.features.cells.spelling import KnownValues, Levels, is_finite_number, loose_key, unquoted, value_key
from svmcli.features.columns.base import require
from svmcli.io.durations import SECONDS, is_surely_duration
from svmcli.io.numerals import is_missing, number_text, parse_numbers, plain_number
from svmcli.io.table import Cells

_MISSING_LOOKING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?"}
# Signs that mean no and yes only beside each other: 1 beside 2, or t beside m, is a mere code.
_NO_AND_YES = {("0", "1"), ("-1", "1"), ("n", "y"), ("f", "t"), ("neg", "pos"), ("-", "+")}


class Targets(Enum):
    """What a label column is read as."""

    AUTO = auto()  # amounts or classes, as the labels show
    CLASSES = auto()
    AMOUNTS = auto()
    OPTIONAL_CLASSES = auto()  # there may be one class, or no label column at all
    ANY = auto()  # amounts if all are numbers, and classes if not; nothing is refused


class Labels(msgspec.Struct, frozen=True, dict=True):
    """The classes as typed, in numeric or else alphabetical order. Regression has none."""

    names: tuple[str, ...] = ()
    decimal: Literal[".", ","] = "."  # of names that are numbers
    sentinels: tuple[float, ...] = ()  # of amounts: values such as -999 that stand for no label

    def __post_init__(self) -> None:
        require(len(set(self.names)) == len(self.names) <= MAX_CLASSES and all(self.names), "list of classes")

    @cached_property
    def known(self) -> KnownValues:
        return KnownValues(self.names, self.decimal)

    def index(self, text: str) -> int:
        found = self.known.find(text, self.decimal)
        if found < 0:
            raise SvmcliError(f"There is no class {quoted(text)}.", hint=f"The classes are {listed(self.names, 30)}.")
        return found

    def positive(self, y: Array, weights: Array | None = None) -> int:
        """Of two classes, the one sought: that which means yes, or else the rarer. Weights, then order, break a tie."""
        keys = [loose_key(name, self.decimal) for name in self.names]
        says_yes = [
            key in ("yes", "true", "positive") or (other, key) in _NO_AND_YES
            for key, other in zip(keys, keys[::-1], strict=True)
        ]
        rows, totals = np.bincount(y, minlength=2), np.bincount(y, weights, 2)
        return min((1, 0), key=lambda label: (not says_yes[label], rows[label], totals[label]))

    def transform(self, cells: Cells, parser: CellParser) -> tuple[Array, Array]:
        """Each row's class, with -1 for one that training never saw, and which rows have a label at all."""
        codes, texts = cells.coded()
        found, is_blank = [], []
        for text in parser.filled(texts):
            number = self.known.find(text, parser.decimal, loosely=False)
            if number < 0 and (number := self.known.find(text, parser.decimal)) >= 0 and "'" not in text:
                sentence = f"The label {quoted(text.strip())} was read as the class {quoted(self.names[number])}."
                parser.findings.remark("loose label", text.strip(), sentence, warn=False)
            found.append(number)
            is_blank.append(number < 0 and (not value_key(text) or (self.are_numbers and _is_no_number(text))))
        return np.array(found)[codes], ~np.array(is_blank)[codes]

    def without_sentinels(self, values: Array, parser: CellParser) -> Array:
        is_sentinel = np.isin(values, self.sentinels)
        parser.tally(
            "sentinel label",
            "",
            is_sentinel,
            Cells(values),
            lambda cell, count: (
                f"the label {cell} lies far from all others, so it was read as no label. Left out "
                f"{counted(count, 'such row')}. If it is a true amount, train with --numeric for the label's column."
            ),
        )
        return np.where(is_sentinel, np.nan, values)

    @cached_property
    def are_numbers(self) -> bool:
        return all(is_finite_number(name, self.decimal) for name in self.names)

    @cached_property
    def are_integers(self) -> bool:
        numbers = {plain_number(value_key(name, self.decimal)) for name in self.names}
        return len(numbers) == len(self.names) and all(n.is_integer() and abs(n) < 2**31 for n in numbers)

    def as_integers(self) -> list[int]:
        """The classes for LIBSVM's programs: their own values if all are whole numbers, or else 0, 1, 2..."""
        if self.are_integers:
            return [int(value_key(name, self.decimal)) for name in self.names]
        return list(range(len(self.names)))


def fit_labels(
    name: str | None,
    cells: Cells,
    parser: CellParser,
    targets: Targets,
    kind: str | None = None,
    evidence: Evidence = lambda _: (),
) -> tuple[Labels, Array, Array]:
    """The classes, each row's class or value, and which rows have a label. `kind` is the option that names them."""
    column = "label" + (f" column {quoted(name)}" if name else "")
    are_classes = kind is not None or targets in (Targets.OPTIONAL_CLASSES, Targets.ANY)
    if targets is Targets.AUTO:
        is_amounts = kind == "numeric" or (kind is None and _infer_amounts(column, cells, parser, evidence))
        targets, are_classes = Targets.AMOUNTS if is_amounts else Targets.CLASSES, kind is not None
        are_classes = are_classes or not (is_amounts or cells.texts is None or parser.not_numbers(cells).any())
    if targets is Targets.AMOUNTS or (targets is Targets.ANY and not (cells.texts and parser.not_numbers(cells).any())):
        values = label_values(name, cells, parser)
        _check_some_labelled(~np.isnan(values), parser)
        labels = Labels()
        if targets is Targets.AMOUNTS:
            labels = labels if kind == "numeric" else Labels(sentinels=_sentinels(values, evidence, parser))
            values = labels.without_sentinels(values, parser)
            _check_amounts(Spread.of(values), parser)
        return labels, values, ~np.isnan(values)
    subject = f"{parser.source}: the {column}"
    labels, y = _fit_classes(subject, cells, parser, are_classes, are_codes=kind == "categorical")
    if len(labels.names) == 1 and targets is Targets.CLASSES:
        raise SvmcliError(
            f"{subject} has only one class, {quoted(labels.names[0])}.",
            hint="Training needs two or more. Name the right column with --target, or try --task outliers.",
        )
    return labels, y, y >= 0


def label_values(name: str | None, cells: Cells, parser: CellParser) -> Array:
    """Labels for regression, with NaN where a row has none."""
    units = [] if cells.texts is None else cells.parsed(parse_numbers, parser.decimal).units.tolist()
    unit = next((unit for unit in units if unit and not any(map(str.isalpha, unit))), "")
    return parser.numbers(name or "label", cells, unit, "must hold numbers for a regression")


def tally_unlabelled(has_label: Array, parser: CellParser) -> None:
    place = parser.where(int(np.argmin(has_label)))
    parser.findings.tally(
        "unlabelled",
        "",
        int(np.count_nonzero(~has_label)),
        lambda count: f"Left out {counted(count, 'row')} with no label (the first: {place}).",
    )


def _is_no_number(text: str) -> bool:
    """Among numbers, NA means no label. A word such as "none" may yet be the class below 1."""
    return is_missing(text) and text.strip().lower() not in ("none", "nil")


def _infer_amounts(column: str, cells: Cells, parser: CellParser, evidence: Evidence) -> bool:
    values = cells.values
    if cells.texts is not None:
        if not any(character.isdigit() for text in cells.texts[:100] for character in text):
            return False
        parsed = cells.parsed(parse_numbers, parser.decimal)
        units = set(parsed.units) - ({SECONDS} if any(map(is_surely_duration, cells.texts)) else set())
        # A few bad cells among many numbers are then reported as such.
        if parser.not_numbers(cells).sum() > len(cells.texts) / 20 or any(map(str.isalpha, "".join(units))):
            return False
        values = parsed.values[values]
    has_label = np.isfinite(values) & ~np.isin(values, parser.missing_numbers)
    if (verdict := are_amounts(np.where(has_label, values, np.nan), evidence)) is False:
        return False
    values = values[has_label]
    found = f"{len(np.unique(values)):,} different numbers in {len(values):,} rows"
    if verdict is None:
        raise SvmcliError(
            f"{parser.source}: the {column} has {found}, which may be amounts or classes.",
            hint="Pass --task regress for amounts, or --task classify for classes.",
        )
    parser.findings.note(f"The {column} has {found}, so this is regression (--task).")
    return True


def _sentinels(values: Array, evidence: Evidence, parser: CellParser) -> tuple[float, ...]:
    """A large one, such as 999, may be a true price. It is kept if the features tell which rows have it."""
    found = []
    for value in find_sentinels(Spread.of(values)):
        is_value = values == value
        rows = sampled(is_value) | sampled(~is_value & ~np.isnan(values))
        if value < 0 or not any(association(column, 1 * is_value[rows]).is_real for column in evidence(rows)):
            found.append(value)
        else:
            place, text = parser.where(int(is_value.argmax())), number_text(value)
            parser.findings.warn(
                f"{place}: the label {text} lies far from all others. If it means none, pass --missing={text}."
            )
    return tuple(found)


def _check_amounts(spread: Spread, parser: CellParser) -> None:
    if spread.low == spread.high:
        message = f"{parser.source}: the label is {spread.low:g} in every row, so there is nothing to learn."
        raise SvmcliError(message, hint="Name the label column with --target.")
    check_total("the label", spread, parser)


def _fit_classes(
    subject: str, cells: Cells, parser: CellParser, are_classes: bool, are_codes: bool
) -> tuple[Labels, Array]:
    (codes, texts), findings, decimal = cells.coded(), parser.findings, parser.decimal
    # Grouping a million values is slow, and the first few thousand are enough to refuse them.
    first = list({value_key(text, decimal).casefold() for text in texts[: 10 * MAX_CLASSES]} - {""})
    if len(first) > 5 * MAX_CLASSES:
        _check_classes(subject, tuple(texts), all(map(is_finite_number, first)), len(codes), False, parser)
    texts = unquoted(parser.filled(texts))
    numbers = [text for text in texts if not _is_no_number(text)]
    if are_numbers := len(numbers) > 1 and all(is_finite_number(text, decimal) for text in numbers):
        texts = ["" if _is_no_number(text) else text for text in texts]
    levels = Levels.of(texts, cells.counts, decimal, ignore_case=parser.options.ignore_case, are_codes=are_codes)
    classes = [i for i, key in enumerate(levels.keys) if key]
    classes.sort(key=lambda i: float(value_key(levels.keys[i], decimal)) if are_numbers else levels.keys[i].casefold())
    class_of_level = np.full(len(levels.keys), -1)
    class_of_level[classes] = np.arange(len(classes))
    y = class_of_level[levels.of_text].take(codes)
    _check_some_labelled(y >= 0, parser)

    names = tuple(levels.spellings[i][0].strip() for i in classes)
    _check_classes(subject, names, are_numbers, int(levels.counts[classes].sum()), are_classes, parser)
    labels = Labels(names, "," if decimal == "," and any("," in name for name in names) else ".")
    for spellings in [levels.spellings[i] for i in classes if len(levels.spellings[i]) > 1][:5]:
        findings.note(f"The labels {listed(spellings)} were read as one class, {quoted(spellings[0].strip())}.")
    if merged := levels.merged_codes():
        findings.warn(
            f"The labels {listed(merged)} are one number, so one class. "
            "If they differ, name their column with --categorical."
        )
    if alike := labels.known.lookalikes():
        findings.warn(
            f"The labels {listed(alike)} were read as different classes. If they are one, correct them; "
            "--ignore-case merges those that differ only in letter case."
        )
    words = [name for name in names if not is_finite_number(name, decimal)]
    doubtful = _MISSING_LOOKING | ({"none"} if len(words) == 1 < len(names) - 1 else set())
    for word in (quoted(name) for name in words if name.lower() in doubtful):
        findings.warn(f"The label {word} was read as a class. If it means no label, pass --missing {word}.")
    return labels, y


def _check_some_labelled(has_label: Array, parser: CellParser) -> None:
    if not has_label.any():
        raise SvmcliError(f"{parser.source}: no row has a label.", hint="Training needs labelled rows; see --target.")
    tally_unlabelled(has_label, parser)


def _check_classes(
    subject: str, names: tuple[str, ...], are_numbers: bool, rows: int, are_classes: bool, parser: CellParser
) -> None:
    """With `are_classes`, only the limit is checked."""
    count = len(names)
    found = f"{subject} has {count:,} different values in {rows:,} rows ({listed(names, 4)})"
    has_fractions = are_numbers and any("." in value_key(name, parser.decimal) for name in names[:MAX_CLASSES])
    is_mostly_distinct = count > rows / 2 and count > (2 if has_fractions else 20)
    if are_numbers and (is_mostly_distinct or (has_fractions and count > 20) or count > MAX_CLASSES):
        if not are_classes or count > MAX_CLASSES:
            raise SvmcliError(
                f"{found}. This looks like regression, not classification.",
                hint="Pass --task regress, or name another column with --target. "
                f"If they are classes (at most {MAX_CLASSES:,}), name the column with --categorical too.",
            )
    elif count > MAX_CLASSES or (is_mostly_distinct and not are_classes):
        reason = f"the limit is {MAX_CLASSES:,} classes" if count > MAX_CLASSES else "too few repeat to be classes"
        raise SvmcliError(f"{found}: {reason}.", hint="Name the label column with --target.")
