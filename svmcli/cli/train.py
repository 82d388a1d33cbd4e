"""svmcli train"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from svmcli.cli.command import Data, Json, Weight, command
from svmcli.cli.console import Console, show, show_json
from svmcli.cli.read_flags import read_flags
from svmcli.cli.summary_text import summary_lines
from svmcli.cli.train_flags import Group, Time, Validation, train_flags
from svmcli.core.errors import UsageError
from svmcli.core.options import TrainOptions
from svmcli.core.read_options import ReadOptions


@command(read=read_flags, options=train_flags)
def train(
    data: Data,
    read: ReadOptions,
    options: TrainOptions,
    console: Console,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="MODEL", help="[default: the data's stem plus .model]")
    ] = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Cross-validate, and write no model.")] = False,
    group: Group = None,
    time: Time = None,
    weight: Weight = None,
    validation: Validation = None,
    json: Json = False,
) -> None:
    """Encode and scale the data, apply the course's rule, tune what is left open, and write one model file.

    With no model named, it also judges a learned kernel, which replaces the rule's model only if it scores better.

    \b
    Examples:
      svmcli train sample_data/penguins.csv --target species -o penguins.model
      svmcli train sample_data/rings.libsvm -C 10 --sigma 0.5,1,2
      svmcli train sample_data/rings.libsvm -C 10 --sigma 1 --folds 10 --no-model
    """
    from svmcli.io.files import check_output
    from svmcli.model.file import save_model
    from svmcli.training import fit
    from svmcli.training.request import Request
    from svmcli.validation.splits import DEFAULT_FOLDS

    if output is not None and (no_model or (json and output == "-")):
        raise UsageError(f"-o {output} clashes with {'--no-model' if no_model else '--json'}.", "Leave one out.")
    if not no_model:
        output = default_model_path(data) if output is None else output
        check_output(output, [data, validation] if validation else [data])
    elif not validation:
        options = replace(options, folds=options.folds or DEFAULT_FOLDS)
    read = replace(read, group=group, time=time, weight=weight)
    trained = fit.train(Request(data, read, options, validation=validation), console)
    summary = trained.model.summary
    if output is not None:
        save_model(trained.model, output)
    if json:
        times = {"tune_seconds": trained.tune_seconds, "fit_seconds": trained.fit_seconds}
        show_json(msgspec.structs.asdict(summary) | {"model": output} | times)
    else:
        written = ["", f"Wrote {output}"] if output not in (None, "-") else []
        show(summary_lines(summary) + written, sys.stderr if output == "-" else sys.stdout)


def default_model_path(data: str) -> str:
    path = Path("stdin" if data == "-" else data)
    if path.suffix.lower() in (".gz", ".bz2", ".xz"):
        path = path.with_suffix("")
    return f"{path.stem}.model"
