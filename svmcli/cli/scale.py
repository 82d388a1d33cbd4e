"""svmcli scale"""

from typing import Annotated, Literal

import typer

from svmcli.cli.command import Data, Jobs, Output, command
from svmcli.cli.console import Console
from svmcli.cli.read_flags import read_flags_without, refuse_column_flags
from svmcli.core.read_options import ReadOptions


@command(read=read_flags_without("ignore_case", "date_order"))
def scale(
    data: Data,
    read: ReadOptions,
    console: Console,
    output: Output = "-",
    method: Annotated[
        Literal["auto", "standard", "minmax", "maxabs"] | None,
        typer.Option(
            help="auto standardises numbers, leaves 0/1 alone, and uses maxabs on sparse data. [default: auto]"
        ),
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="The range for minmax. [default: -1 1]"),
    ] = None,
    save: Annotated[
        str | None, typer.Option("--save", "-s", metavar="FILE", help="Write the scaling to a file.")
    ] = None,
    restore: Annotated[
        str | None,
        typer.Option("--restore", "-r", metavar="FILE", help="Apply a scaling saved by svmcli or svm-scale."),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Write DATA with its numbers scaled, as CSV or in LIBSVM format. Labels and text stay as they are.

    -o NAME.parquet writes Parquet. This is for other programs: `svmcli train` scales by itself.

    \b
    Examples:
      svmcli scale sample_data/penguins.csv --target species -o scaled.csv
      svmcli scale sample_data/rings.libsvm --method minmax --save rings.range -o rings.scaled
      svmcli scale sample_data/rings_new.libsvm --restore rings.range
    """
    from svmcli.features.scale import ScaleOptions, scale_file
    from svmcli.io.table_output import TABLES, check_name

    if restore:
        refuse_column_flags(read, "with --restore, whose file says which columns are scaled")
    check_name(output, *TABLES, "libsvm")
    scale_file(data, output, ScaleOptions(method, bounds, save, restore), read, console)
