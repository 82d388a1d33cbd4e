"""svmcli advise"""

import inspect
import shlex
from typing import Annotated, Any

import typer

from svmcli.cli.command import Json, command
from svmcli.cli.console import Console, show, show_json, table
from svmcli.cli.read_flags import read_flags
from svmcli.cli.summary_text import column_lines
from svmcli.cli.train_flags import Validation, train_flags
from svmcli.errors import UsageError
from svmcli.machine import size_in_words
from svmcli.options import TrainOptions
from svmcli.read_options import ReadOptions

MOST_SIZE = 10**15


@command(read=read_flags, options=train_flags)
def advise(
    context: typer.Context,
    read: ReadOptions,
    options: TrainOptions,
    console: Console,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help="A CSV or LIBSVM-format file, or -.")] = None,
    examples: Annotated[
        int | None, typer.Option(metavar="M", min=1, max=MOST_SIZE, help="m, in place of DATA.")
    ] = None,
    features: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MOST_SIZE, help="n, in place of DATA.")
    ] = None,
    validation: Validation = None,
    json: Json = False,
) -> None:
    """Say which case of the course's rule applies, what the data holds, and the `train` command to paste.

    It takes the options of `train`, and by default trains nothing.

    \b
    Examples:
      svmcli advise sample_data/penguins.csv --target species
      svmcli advise --examples 100000 --features 20
    """
    from svmcli import advising, training
    from svmcli.job import survey

    if data is None and examples and features:
        advice = advising.advise_on_sizes(examples, features, options)
    elif data is not None and not (examples or features):
        request = training.Request(data, read, options, validation=validation)
        table_ = training.read(request, console)
        advice = advising.advise_on_data(table_, survey(table_), options)
    else:
        raise UsageError("advise needs either DATA, or both --examples and --features.", "See svmcli advise --help.")
    advice["command"] = shlex.join(_train_command(context, data or "DATA"))
    if json:
        show_json(advice)
    else:
        show([*_advice_lines(advice), "", "To train:", f"  {advice['command']}"])


def _train_command(context: typer.Context, data: str) -> list[str]:
    """The flags that the user gave, spelt for `train`."""
    shared = {"validation", *inspect.signature(read_flags).parameters, *inspect.signature(train_flags).parameters}
    words = ["svmcli", "train", f"./{data}" if data.startswith("-") and data != "-" else data]
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if parameter.name not in shared or value is None or value == parameter.default:
            continue
        if isinstance(value, bool):
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
        else:
            values = value if isinstance(value, list | tuple) else [value]
            words += [word for each in values for word in (parameter.opts[0], str(each))]
    return words


def _advice_lines(advice: dict[str, Any]) -> list[str]:
    from svmcli.wording import SOLVERS

    kernel = "no kernel" if advice["kernel"] in (None, "linear") else f"{advice['kernel']} kernel"
    rows = [
        ("Data", f"m = {advice['examples']:,} examples, n = {advice['features']:,} features"),
        ("Route", f"{advice['route']}. {advice['reason']}"),
        ("Model", f"{kernel}, solved by {SOLVERS.get(advice['solver'], advice['solver'])}"),
        (
            "Cost",
            f"roughly {_duration(advice['estimated_seconds'])} and {size_in_words(advice['estimated_memory_bytes'])}",
        ),
    ]
    if advice.get("classes"):
        counts = [f"{name} ({rows:,})" for name, rows in zip(advice["classes"], advice["class_counts"], strict=True)]
        rows.insert(1, ("Classes", ", ".join(counts[:10]) + (f" and {len(counts) - 10} more" if counts[10:] else "")))
    lines = table(rows) + (column_lines(advice["columns"]) if advice.get("columns") else [])
    if advice.get("findings"):
        lines += ["", "Found", *(f"  - {finding}" for finding in advice["findings"])]
    return lines


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return "a second" if seconds < 1.5 else f"{seconds:.0f} seconds"
