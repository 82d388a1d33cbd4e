"""Finding a model's columns in new data: by name, or by position where either table has no header."""

from __future__ import annotations

from dataclasses import replace

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.wording import counted, listed
from svmcli.features.columns import FreeText
from svmcli.features.encoder import Encoder
from svmcli.io.source import Expected
from svmcli.io.table import Header, name_key


def expected_of(encoder: Encoder) -> Expected:
    if encoder.index_map:
        return Expected(first_index=encoder.index_map.first_index)
    count = len(encoder.columns)
    is_text = count == 1 and isinstance(encoder.columns[0], FreeText)
    expected = Expected(widths=(count, count + (encoder.target is not None)), decimal=encoder.decimal, is_text=is_text)
    if not encoder.header:
        return expected
    names = [column.name for column in encoder.columns] + ([encoder.target] if encoder.target else [])
    required = frozenset(name_key(column.name) for column in encoder.used)
    return replace(expected, names=frozenset(map(name_key, names)), required=required)


def match_columns(header: Header, encoder: Encoder, listener: Listener) -> tuple[list[int], int | None]:
    """The position of each column that the model uses, and of the label, if it is there."""
    return _by_name(header, encoder) if header.is_named and encoder.header else _by_position(header, encoder, listener)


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
