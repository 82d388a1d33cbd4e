"""svmcli convert"""

from typing import Annotated

import typer

from svmcli.cli.command import Data, Jobs, Output, command
from svmcli.cli.console import Console
from svmcli.cli.read_flags import read_flags, refuse_column_flags
from svmcli.core.errors import UsageError
from svmcli.core.read_options import ReadOptions


@command(read=read_flags)
def convert(
    data: Data,
    read: ReadOptions,
    console: Console,
    output: Output = "-",
    model_path: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Write this model's features, in LIBSVM format."),
    ] = None,
    scaled: Annotated[bool, typer.Option("--scaled", help="Apply the model's scaling too.")] = False,
    jobs: Jobs = None,
) -> None:
    """Turn a table into LIBSVM format, or LIBSVM format into CSV, with every digit kept.

    -o NAME.csv, NAME.tsv or NAME.parquet writes any data as a table of that format.
    In LIBSVM format, columns are encoded as in training, text labels count from 0, and a missing label is 0.

    \b
    Examples:
      svmcli convert sample_data/rings.libsvm -o rings.csv
      svmcli convert sample_data/penguins.csv --target species -o penguins.libsvm
      svmcli convert sample_data/penguins_new.csv --model penguins.model -o penguins_new.libsvm
    """
    from svmcli.features.convert import convert_file, encode_file
    from svmcli.io.files import check_output
    from svmcli.io.table_output import TABLES, check_name, named_format

    if scaled and not model_path:
        raise UsageError("--scaled needs --model.", "Without a model, use `svmcli scale`.")
    check_name(output, "libsvm", *(() if model_path else TABLES))
    if model_path or named_format(output) in TABLES:
        refuse_column_flags(read, "with --model" if model_path else "here, since every cell is copied as it is")
    check_output(output, [data, model_path])
    if model_path:
        from svmcli.model.file import load_model

        model = load_model(model_path)
        encode_file(data, output, model.encoder, model.labels, read, console, model.scaler.apply if scaled else None)
    else:
        convert_file(data, output, read, console)
