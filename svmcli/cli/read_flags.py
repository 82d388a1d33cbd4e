"""The flags that say how to read a data file."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from svmcli.core.errors import UsageError
from svmcli.core.read_options import COLUMN_KINDS, ReadOptions

SETTLED_IN_TRAINING = (*COLUMN_KINDS, "ignore_case")


def _columns(text: str) -> Any:
    return typer.Option(metavar="COL", help=text, show_default=False)


def read_flags(
    target: Annotated[
        str | None,
        _columns("The label column, by name or 1-based number. [default: label, class, target, or the last]"),
    ] = None,
    ignore: Annotated[list[str] | None, _columns("Leave a column out. Repeat it, or use commas.")] = None,
    numeric: Annotated[list[str] | None, _columns("Read a column as numbers.")] = None,
    categorical: Annotated[list[str] | None, _columns("Read a column as categories.")] = None,
    text: Annotated[list[str] | None, _columns("Read a column as free text.")] = None,
    date: Annotated[list[str] | None, _columns("Read a column as dates or times.")] = None,
    ignore_case: Annotated[
        bool, typer.Option("--ignore-case", help="Merge labels and categories that differ only in letter case.")
    ] = False,
    format: Annotated[
        Literal["csv", "libsvm", "parquet", "xlsx", "arff", "mat"] | None, typer.Option(help="The input's format.")
    ] = None,
    delimiter: Annotated[str | None, typer.Option(metavar="CHAR", help="The separator between cells.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar="CHAR", help="The decimal mark: a point or a comma.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The text encoding, such as cp1251.")] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None,
    missing: Annotated[
        list[str] | None, typer.Option(metavar="TOKEN", help="Another spelling of an empty cell. Repeatable.")
    ] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="Day or month first.")] = None,
    skip_lines: Annotated[int, typer.Option(metavar="N", min=0, help="Lines to skip at the top.")] = 0,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of an .xlsx file. [default: the first table]")
    ] = None,
    variables: Annotated[
        str | None, typer.Option(metavar="X,Y", help="The examples and labels in a .mat file. [default: X,y]")
    ] = None,
) -> ReadOptions:
    return ReadOptions(
        format=format,
        target=target,
        ignore=tuple(ignore or ()),
        numeric=tuple(numeric or ()),
        categorical=tuple(categorical or ()),
        text=tuple(text or ()),
        date=tuple(date or ()),
        ignore_case=ignore_case,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        header=header,
        missing=tuple(missing or ()),
        date_order=date_order,
        skip_lines=skip_lines,
        sheet=sheet,
        variables=variables,
    )


def read_flags_without(*names: str) -> Callable[..., ReadOptions]:
    """For a command that would have no use for these."""
    flags, signature = functools.partial(read_flags), inspect.signature(read_flags)
    kept = [parameter for name, parameter in signature.parameters.items() if name not in names]
    flags.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    return flags


def refuse_column_flags(read: ReadOptions, case: str) -> None:
    """For a command that has a use for them, but not in this case."""
    if given := next((name for name in SETTLED_IN_TRAINING if getattr(read, name)), None):
        raise UsageError(f"--{given.replace('_', '-')} would do nothing {case}.", "Leave it out.")
