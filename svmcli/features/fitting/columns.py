"""Choosing and fitting the encoder of each column of a table."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import counted, listed
from svmcli.features.association import association
from svmcli.features.columns import AnyColumn, Category, Characters, Column, Date, FreeText, LeftOut, Number, RawColumn
from svmcli.features.columns.base import CONSTANT, IDENTIFIER
from svmcli.features.columns.counters import COUNTER, is_worth_keeping
from svmcli.features.columns.infer import (
    holds_numbers,
    infer_column_type,
    infer_lone_type,
    infer_text_type,
    is_prose,
)
from svmcli.features.columns.text import UNRELATED
from svmcli.features.roles import Roles
from svmcli.io.numerals import is_number
from svmcli.io.table import Header

_NAMED: dict[str, type[AnyColumn]] = {"numeric": Number, "categorical": Category, "text": FreeText, "date": Date}
_NOT_THE_SEQUENCE = "not read by the string kernel; --text chooses its column"


def fit_columns(
    raws: dict[int, RawColumn], roles: Roles, header: Header, *, sequence: bool, keeps_numbers: bool
) -> tuple[AnyColumn | LeftOut, ...]:
    """One for each column but the label's."""
    features = {position: raws[position] for position in roles.features}
    if sequence:
        chosen = _sequence_column(features, roles, header)
        columns: dict[int, AnyColumn | LeftOut] = {i: raw.left_out(_NOT_THE_SEQUENCE) for i, raw in features.items()}
        columns[chosen] = Characters.fit(features[chosen])
    else:
        columns = _fit_features(features, roles, header, keeps_numbers)
    if not any(isinstance(column, Column) for column in columns.values()):
        message = f"{header.source}: every column beside the label is empty."
        raise SvmcliError(message, hint="There is nothing to learn from.")
    left_out: dict[str, list[str]] = {}
    for column in columns.values():
        if isinstance(column, LeftOut):
            left_out.setdefault(column.reason, []).append(column.name)
    for reason, names in left_out.items():
        which = "column" if len(names) == 1 else counted(len(names), "column") + ","
        features[roles.features[0]].parser.findings.note(f"Left out {which} {listed(names)}: {reason}.")
    named = (i for i in raws if i not in features and i != roles.target)
    columns |= {i: raws[i].left_out(f"named by --{roles.kinds[i]}") for i in named}
    return tuple(columns[position] for position in sorted(columns))


def _fit_features(
    features: dict[int, RawColumn], roles: Roles, header: Header, keeps_numbers: bool
) -> dict[int, AnyColumn | LeftOut]:
    columns: dict[int, AnyColumn | LeftOut] = {}
    prose = []
    for position, raw in features.items():
        kind: type[AnyColumn] | LeftOut
        if raw.is_named:
            kind = _NAMED[roles.kinds[position]]
        elif position in header.categories:
            kind = infer_text_type(raw)
            kind = Category if isinstance(kind, LeftOut) and kind.reason == IDENTIFIER else kind
        elif keeps_numbers and holds_numbers(raw):
            kind, raw = Number, replace(raw, is_named=True)
        else:
            kind = infer_column_type(raw, features.values())
        if kind is FreeText and not raw.is_named:
            prose.append(position)
        else:
            columns[position] = kind if isinstance(kind, LeftOut) else kind.fit(raw)
    others = [column for column in columns.values() if isinstance(column, Column)]

    @cache
    def other_values() -> list[Array]:
        raws = [(column, features[column.position]) for column in others if not column.is_text]
        return [column.plain(column.transform(raw.cells, raw.parser.silent())) for column, raw in raws]

    for position, column in columns.items():
        raw = features[position]
        if not (isinstance(column, LeftOut) and column.reason == COUNTER and raw.y is not None):
            continue
        values = raw.numbers.values
        if (
            association(values, raw.y).is_real
            if position == roles.time
            else is_worth_keeping(values, raw.y, other_values)
        ):
            columns[position] = Number.fit(raw)
    used = [column for column in columns.values() if isinstance(column, Column)]
    for position in prose:
        columns[position] = FreeText.fit(replace(features[position], is_alone=not used))
    for position, column in columns.items():
        if used and isinstance(column, LeftOut) and column.reason in (COUNTER, IDENTIFIER, UNRELATED):
            columns[position] = Category.of_gaps(features[position]) or column
    if prose or len(used) > 1:
        return columns
    # The only feature is never left out, and if it is prose it is read as text.
    if used:
        raw = features[used[0].position]
        if isinstance(used[0], Category) and not raw.is_named and is_prose(raw):
            columns[raw.position] = FreeText.fit(replace(raw, is_alone=True))
        return columns
    for reason in (COUNTER, IDENTIFIER, CONSTANT):
        if found := [i for i, column in columns.items() if isinstance(column, LeftOut) and column.reason == reason]:
            return columns | {i: infer_lone_type(features[i]).fit(replace(features[i], is_alone=True)) for i in found}
    return columns


def _sequence_column(features: dict[int, RawColumn], roles: Roles, header: Header) -> int:
    """The column named by --text, or else the one with by far the longest text."""
    named = [position for position in features if roles.kinds.get(position) == "text"]
    lengths = {}
    for position in named or features:
        codes, texts = features[position].cells.coded()
        cells = [texts[code].strip() for code in codes[:: len(codes) // 200 + 1]]
        if named or len(features) == 1 or not all(is_number(cell) or not cell for cell in cells):
            lengths[position] = sum(map(len, cells))
    ranked = sorted(lengths, key=lambda position: -lengths[position])
    if len(ranked) == 1 or (ranked and not named and lengths[ranked[0]] > 1.5 * lengths[ranked[1]]):
        return ranked[0]
    found = f"could be any of {listed([header.names[i] for i in ranked])}" if ranked else "is missing"
    raise SvmcliError(
        f"The string kernel reads one column of text, and in {header.source} it {found}.",
        hint="Name one column with --text.",
    )
