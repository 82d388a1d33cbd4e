"""A linear scaler as files hold it: each feature's `low` goes to `lower`, and its `high` to `upper`.

For LIBSVM format that is svm-scale's range file. For CSV it is versioned JSON, keyed by column name.
"""

from __future__ import annotations

import json
from typing import Annotated, Literal

import msgspec
import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import counted, quoted
from svmcli.features.columns.base import require
from svmcli.features.scaler import Scaler
from svmcli.io.files import PathLike, input_name, open_input
from svmcli.io.source import Expected
from svmcli.io.table import Header, name_key

FORMAT, VERSION = "svmcli scaling", 1
_LARGEST_FILE = 64 << 20
Position = Annotated[int, msgspec.Meta(ge=0)]


def scaler_of(lower: float, upper: float, low: Array, high: Array) -> Scaler:
    # A range about zero, or from zero, has an offset of exactly 0, so sparse data stays sparse.
    offset = low - (high - low) * (lower / (upper - lower))
    method = "range" if (lower, upper) == (0, 1) else "minmax"
    return Scaler(method, offset, (upper - lower) / (high - low), np.zeros(len(low)))


def ends_of(scaler: Scaler) -> tuple[Array, Array]:
    """The values that go to -1 and 1. They are equal for a feature that is dropped."""
    reach = np.divide(1, scaler.factor, out=np.zeros(len(scaler.factor)), where=scaler.factor != 0)
    return scaler.offset - reach, scaler.offset + reach


class ColumnRange(msgspec.Struct, frozen=True):
    position: Position
    low: float
    high: float
    unit: str


class _Stamp(msgspec.Struct, frozen=True):
    format: Literal["svmcli scaling"]
    version: int


class ScalingFile(msgspec.Struct, frozen=True):
    """Each column's `low` goes to `lower` and its `high` to `upper`."""

    lower: float
    upper: float
    columns: dict[str, ColumnRange]
    decimal: Literal[".", ","]
    header: bool
    width: int  # of the table, with its label
    label_position: Position

    def __post_init__(self) -> None:
        require(self.lower < self.upper and self.columns, "settings")
        for column in self.columns.values():
            require(column.low < column.high and self.label_position != column.position < self.width, "range")

    def to_text(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **msgspec.to_builtins(self)}, indent=2) + "\n"

    def expected(self) -> Expected:
        keys = frozenset(map(name_key, self.columns if self.header else ()))
        percents = frozenset(name_key(name) for name, column in self.columns.items() if column.unit == "%")
        return Expected(keys, keys, (self.width - 1, self.width), self.decimal, percents=percents)

    def locate(self, header: Header) -> list[int]:
        """The position of each of `columns`: by name if both tables have a header."""
        if self.header and header.is_named:
            positions = [header.find(name) for name in self.columns]
            for name, position in zip(self.columns, positions, strict=True):
                if position is None:
                    message = f"{header.source} lacks the column {quoted(name)}, which the scaling file has."
                    raise SvmcliError(message, hint=header.suggest(name))
            return [position for position in positions if position is not None]
        lacks_label = len(header.names) == self.width - 1
        if (len(header.names) != self.width and not lacks_label) or header.ends_in_label == lacks_label:
            raise SvmcliError(
                f"{header.source} has {counted(len(header.names), 'column')}, "
                f"but the scaling file is for {self.width - 1:,} and a label.",
                hint="Give it the same columns, in the same order.",
            )
        lacks_label = lacks_label or bool(header.ends_in_label)  # it is not where it stood before
        return [c.position - (lacks_label and c.position > self.label_position) for c in self.columns.values()]


def read_scaling_file(path: PathLike) -> ScalingFile:
    with open_input(path) as stream:
        content = stream.read(_LARGEST_FILE).removeprefix(b"\xef\xbb\xbf")
    try:
        if (version := msgspec.json.decode(content, type=_Stamp).version) != VERSION:
            raise SvmcliError(
                f"{input_name(path)} is a scaling file of version {version}, and this svmcli reads version {VERSION}.",
                hint="Upgrade svmcli, or save the scaling again.",
            )
        return msgspec.json.decode(content, type=ScalingFile)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise SvmcliError(
            f"{input_name(path)} is not a scaling file for CSV, or it is damaged.",
            hint="Give the file that `svmcli scale --save` wrote for CSV data.",
        ) from None
