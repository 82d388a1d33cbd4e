"""What the user can say about a data file. `None` and empty mean "tell it from the content"."""

from __future__ import annotations

from dataclasses import dataclass

# The options that name any number of columns, and those that name one.
COLUMN_KINDS = ("ignore", "numeric", "categorical", "text", "date")
COLUMN_ROLES = ("target", "weight", "group", "time")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    target: str | None = None
    ignore: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    ignore_case: bool = False
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    missing: tuple[str, ...] = ()
    date: tuple[str, ...] = ()
    date_order: str | None = None  # "dmy" or "mdy"
    skip_lines: int = 0
    sheet: str | None = None
    variables: str | None = None  # of a .mat file: "X,y"
    weight: str | None = None
    group: str | None = None
    time: str | None = None
