"""What each column of a table is for: the label, a feature, or a row's weight, group or time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.read_options import COLUMN_KINDS, ReadOptions
from svmcli.core.wording import quoted
from svmcli.features.cells.parse import CellParser
from svmcli.io.table import Cells, Header

_LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Roles:
    """Positions in the table."""

    target: int | None
    is_guess: bool  # the label is the last column for want of any other sign
    kinds: dict[int, str]  # the option that names a column, such as "numeric", "ignore" or "weight"
    features: list[int]
    weight: int | None
    group: int | None
    time: int | None

    @staticmethod
    def of(header: Header, options: ReadOptions, *, finds_label: bool = True, needs_label: bool = True) -> Roles:
        def resolve(option: str) -> int | None:
            name = getattr(options, option)
            return None if name is None else header.resolve(f"--{option}", name)

        def conflict(position: int, first: str, second: str) -> UsageError:
            return UsageError(f"Column {quoted(header.names[position])} is named by both --{first} and --{second}.")

        kinds: dict[int, str] = {}
        for kind in COLUMN_KINDS:
            for position in header.resolve_all(f"--{kind}", getattr(options, kind)):
                if kinds.setdefault(position, kind) != kind:
                    raise conflict(position, kinds[position], kind)
        target, weight, group, time = map(resolve, ("target", "weight", "group", "time"))
        kinds |= {position: kind for kind, position in (("weight", weight), ("group", group)) if position is not None}
        usable = [i for i in range(len(header.names)) if kinds.get(i) not in ("ignore", "weight", "group")]
        if target is not None and target not in usable:
            raise conflict(target, "target", kinds[target])
        for position in usable:
            header.find(header.names[position])  # refuses a repeated name
        if target is None and finds_label:
            target = next((position for position in map(header.find, _LABEL_NAMES) if position in usable), None)
        is_guess = False
        if target is None and finds_label and needs_label and (others := [i for i in usable if i != time] or usable):
            target, is_guess = others[-1], header.names[others[-1]].lower() != "y"
        return Roles(target, is_guess, kinds, [i for i in usable if i != target], weight, group, time)


def read_weights(name: str, cells: Cells, parser: CellParser) -> Array:
    weights = parser.numbers(name, cells, "", "must hold weights")
    if (is_bad := ~(weights >= 0)).any():
        place, cell = parser.first(is_bad, cells)
        raise SvmcliError(
            f"{place}: the weight in column {quoted(name)} is {cell}.", hint="Give each row a weight of 0 or more."
        )
    return weights


def read_groups(cells: Cells, parser: CellParser) -> Array:
    """Numbered from 0. A row with an empty cell is a group of its own."""
    if cells.texts is None:
        groups, is_empty = np.unique(cells.values, return_inverse=True)[1].astype(np.int32), np.isnan(cells.values)
    else:
        keys = Cells.of(text.strip() for text in parser.filled(cells.texts))
        groups, is_empty = keys.values.take(cells.values), keys.where(parser.is_blank).take(cells.values)
    if not is_empty.any():
        return groups
    groups[is_empty] = groups.max() + 1 + np.arange(is_empty.sum())
    return np.cumsum(np.bincount(groups) > 0, dtype=np.int32)[groups] - 1
