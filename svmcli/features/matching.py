"""Finding a model's columns in new data, by name or else by position, and the decimal mark that fits them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.columns import Number
from svmcli.features.encoder import Encoder
from svmcli.io.numerals import OTHER_MARK, prevailing, typed_number
from svmcli.io.source import Expected
from svmcli.io.table import Header

_ENOUGH_VOTES = 200


def expected_of(encoder: Encoder, with_amounts: bool = False) -> Expected:
    """`with_amounts`: the label column will be read too, as numbers."""
    return replace(encoder.expected, settle_decimal=partial(_decimal, encoder, with_amounts))


def match_columns(header: Header, encoder: Encoder, listener: Listener) -> tuple[list[int], int | None]:
    """The position of each column that the model uses, and of the label, if it is there."""
    if header.is_named and (encoder.header or not header.is_ordered):
        return _by_name(header, encoder)
    return _by_position(header, encoder, listener)


def _by_name(header: Header, encoder: Encoder) -> tuple[list[int], int | None]:
    found = {column.name: at for column in encoder.used if (at := header.find(column.name)) is not None}
    # Two columns of training that differ only in case cannot both be the one column here.
    exact = {at for name, at in found.items() if header.names[at] == name}
    found = {name: at for name, at in found.items() if at not in exact or header.names[at] == name}
    if absent := [column.name for column in encoder.used if column.name not in found]:
        noun = "columns" if len(absent) > 1 else "column"
        raise SvmcliError(
            f"{header.source} lacks the {noun} {listed(absent)}, which the model needs.",
            hint=header.suggest(absent[0]),
        )
    target = header.find(encoder.target) if encoder.target else None
    return [found[column.name] for column in encoder.used], None if target in found.values() else target


def _by_position(header: Header, encoder: Encoder, listener: Listener) -> tuple[list[int], int | None]:
    count, wanted, target = len(header.names), len(encoder.columns), encoder.target_position
    if header.ends_in_label is not None:  # wherever the label stood in training
        if (count := count - header.ends_in_label) != wanted:
            raise SvmcliError(
                f"{header.source} has {counted(count, 'feature')}, but the model was trained on {wanted:,}.",
                hint="Give it the same columns, in the same order.",
            )
        positions = [column.position - (target is not None and column.position > target) for column in encoder.used]
        return positions, count if header.ends_in_label else None
    if count not in (wanted, wanted + (target is not None)):
        names = f" ({listed([column.name for column in encoder.columns])})" if encoder.header else ""
        raise SvmcliError(
            f"{header.source} has {counted(count, 'column')}{'' if header.is_named else ' and no header'}, "
            f"but the model was trained on {wanted:,}{names}{'' if target is None else ' and a label'}.",
            hint=f"Give it {'a header with those names' if encoder.header else 'the same columns, in the same order'}.",
        )
    if encoder.header and header.examples:
        listener.warn(f"{header.source} has no header, so its columns were taken in the order of training.")
    if target is None or count > wanted:
        return [column.position for column in encoder.used], target
    return [column.position - (column.position > target) for column in encoder.used], None


def _decimal(encoder: Encoder, with_amounts: bool, header: Header, lines: Sequence[int], delimiter: str) -> str | None:
    """A cell votes for the one mark that makes it a number of training's size. None, if no number reads both ways."""
    positions, target = match_columns(header, encoder, Listener())
    numbers: dict[int | None, Number | None] = {target: None} if with_amounts else {}
    numbers |= {at: column for at, column in zip(positions, encoder.used, strict=True) if isinstance(column, Number)}
    # Each cell as its line, position and text.
    proofs, sized = ({mark: list[tuple[int, int, str]]() for mark in OTHER_MARK} for _ in range(2))
    doubtful = []
    # Semicolons mostly come with decimal commas, and whole numbers with no decimal mark at all.
    is_suspect = delimiter == ";" and encoder.decimal == "."
    for line, row in zip(lines, zip(*header.examples, strict=True), strict=True):
        for at, text in enumerate(row):
            if "." not in text and "," not in text:
                continue
            readings = {mark: number[0] for mark in OTHER_MARK if (number := typed_number(text, mark))}
            if len(readings) == 1:
                proofs[next(iter(readings))].append((line, at, text))
            elif len(set(readings.values())) == 2 and at in numbers:
                column = numbers[at]
                if len(fitting := [mark for mark in readings if not column or _fits(readings[mark], column)]) == 1:
                    sized[fitting[0]].append((line, at, text))
                    continue
                doubtful.append((line, at, text))
                if column and not any(value % 1 for value in (column.low, column.high, 2 * column.fill)):
                    is_suspect = is_suspect or readings[encoder.decimal] % 1 > 0
        if abs(len(proofs["."]) - len(proofs[","])) > _ENOUGH_VOTES:
            break
    if not (doubtful or any(sized.values())):
        return None
    votes = {mark: len(proofs[mark]) + len(sized[mark]) for mark in OTHER_MARK}
    mark = prevailing(votes, len(doubtful), encoder.decimal) or encoder.decimal
    other = OTHER_MARK[mark]
    is_mixed = proofs[other] and len(sized[other]) > len(sized[mark])
    if not is_mixed and (votes[mark] or not (is_suspect or votes[other])):
        return mark
    line, at, text = (sized[other] or proofs[other] or doubtful)[0]
    found = f"points to '{other}' as the decimal mark" if votes[other] else "can be read in two ways"
    raise SvmcliError(
        f"{header.source}, {header.unit} {line}: {quoted(text)} in column {quoted(header.names[at])} {found}, "
        "but the cells do not settle which mark the file has.",
        hint="Correct the cell, or pass --decimal '.' or --decimal ','.",
    )


def _fits(value: float, column: Number) -> bool:
    """Within a factor of ten of training's sizes. The two readings of 1.954 differ by a thousand."""
    return max(column.low, -column.high, 0) / 10 <= abs(value) <= 10 * max(column.high, -column.low)
