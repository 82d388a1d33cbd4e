"""What the user can say about a data file. `None` and empty mean "tell it from the content"."""

from __future__ import annotations

from dataclasses import dataclass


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
    weight: str | None = None  # these three name columns
    group: str | None = None
    time: str | None = None
