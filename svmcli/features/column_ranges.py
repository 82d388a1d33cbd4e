"""The scaling file for CSV: versioned JSON, keyed by column name."""

from __future__ import annotations

import json
from dataclasses import dataclass

from svmcli.core.errors import SvmcliError
from svmcli.core.wording import counted, quoted
from svmcli.features.stored import checked, from_fields, require, to_fields
from svmcli.io.files import PathLike, input_name, open_input
from svmcli.io.header import Expected
from svmcli.io.table import Heading, name_key

FORMAT, VERSION = "svmcli scaling", 1
_LARGEST_FILE = 64 << 20


@dataclass(frozen=True)
class ColumnRange:
    position: int
    low: float
    high: float
    unit: str


@dataclass(frozen=True)
class ColumnRanges:
    """Each column's `low` goes to `lower` and its `high` to `upper`."""

    lower: float
    upper: float
    columns: dict[str, ColumnRange]
    decimal: str
    header: bool
    width: int  # of the table, with its label
    label_position: int

    def to_text(self) -> str:
        columns = {name: to_fields(column) for name, column in self.columns.items()}
        content = {"format": FORMAT, "version": VERSION, **to_fields(self), "columns": columns}
        return json.dumps(content, indent=2) + "\n"

    def expected(self) -> Expected:
        keys = frozenset(map(name_key, self.columns if self.header else ()))
        return Expected(keys, keys, (self.width - 1, self.width), self.decimal)

    def locate(self, heading: Heading) -> dict[int, ColumnRange]:
        """Match by name if both tables have a header, and by position if not."""
        if self.header and heading.header:
            located = {}
            for name, column in self.columns.items():
                if (position := heading.find(name)) is None:
                    message = f"{heading.source} lacks the column {quoted(name)}, which the scaling file has."
                    raise SvmcliError(message, hint=heading.suggest(name))
                located[position] = column
            return located
        lacks_label = len(heading.names) == self.width - 1
        if len(heading.names) != self.width and not lacks_label:
            raise SvmcliError(
                f"{heading.source} has {counted(len(heading.names), 'column')}, "
                f"but the scaling file is for {self.width - 1:,} and a label.",
                hint="Give it the same columns, in the same order.",
            )
        return {c.position - (lacks_label and c.position > self.label_position): c for c in self.columns.values()}


def read_column_ranges(path: PathLike) -> ColumnRanges:
    with open_input(path) as stream:
        content = stream.read(_LARGEST_FILE)
    try:
        obj = json.loads(content)
        require(obj["format"] == FORMAT, "format")
        if obj["version"] != VERSION:
            raise SvmcliError(
                f"{input_name(path)} is a scaling file of version {obj['version']!r:.20}, "
                f"and this svmcli reads version {VERSION}.",
                hint="Upgrade svmcli, or save the scaling again.",
            )
        columns = {name: from_fields(ColumnRange, column) for name, column in obj["columns"].items()}
        kinds = {
            "lower": "float",
            "upper": "float",
            "decimal": "str",
            "header": "bool",
            "width": "int",
            "label_position": "int",
        }
        ranges = ColumnRanges(columns=columns, **{name: checked(obj[name], kind, name) for name, kind in kinds.items()})
        require(ranges.lower < ranges.upper and ranges.decimal in (".", ","), "settings")
        for column in columns.values():
            require(column.low < column.high and ranges.label_position != column.position < ranges.width, "range")
        return ranges
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise SvmcliError(
            f"{input_name(path)} is not a scaling file for CSV, or it is damaged.",
            hint="Give the file that `svmcli scale --save` wrote for CSV data.",
        ) from None
