"""svmcli advise"""

import inspect
import os
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli.command import Json, Weight, command
from svmcli.cli.console import Console, json_lines, write
from svmcli.cli.read_flags import read_flags
from svmcli.cli.train_flags import Group, Time, Validation, train_flags
from svmcli.core.errors import UsageError, require_extra
from svmcli.core.listener import Relay
from svmcli.core.options import TrainOptions
from svmcli.core.read_options import ReadOptions

if TYPE_CHECKING:
    from svmcli.training.request import Request


@command(read=read_flags, options=train_flags)
def advise(
    context: typer.Context,
    read: ReadOptions,
    options: TrainOptions,
    console: Console,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="A file of any format that `train` reads.")
    ] = None,
    examples: Annotated[int | None, typer.Option(metavar="M", help="m, in place of DATA.")] = None,
    features: Annotated[int | None, typer.Option(metavar="N", help="n, in place of DATA.")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Score each kind of model on the same folds.")] = False,
    diagnose: Annotated[bool, typer.Option("--diagnose", help="Tell bias from variance, by curves.")] = False,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="Draw those curves, as .png or .svg.")] = None,
    group: Group = None,
    time: Time = None,
    weight: Weight = None,
    validation: Validation = None,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="Write the advice here.")] = "-",
    json: Json = False,
) -> None:
    """Say which case of the course's rule applies, which models `train` will judge, and the command to paste.

    It takes the options of `train`, and trains nothing unless --compare or --diagnose is given.

    \b
    Examples:
      svmcli advise sample_data/penguins.csv --target species
      svmcli advise --examples 100000 --features 20
      svmcli advise sample_data/rings.libsvm --compare --time-limit 5
      svmcli advise sample_data/rings.libsvm --kernel linear --diagnose --plot curves.png
    """
    from svmcli.advice.advise import advise_on_sizes, sizes_suffice
    from svmcli.cli.advice_text import advice_lines
    from svmcli.io.files import check_output
    from svmcli.io.table_output import is_named
    from svmcli.training.request import Request

    if plot is not None:
        if not diagnose or not plot.lower().endswith((".png", ".svg")):
            raise UsageError("--plot needs --diagnose, and a file name that ends in .png or .svg.")
        require_extra("plot", "--plot", "matplotlib")
    for path in filter(None, (plot, output)):
        check_output(path, [path for path in (data, validation) if path])
    if not sizes_suffice(data, examples, features):
        read = replace(read, group=group, time=time, weight=weight)
        advice = _study(Request(data, read, options, validation=validation), compare, diagnose, json, console)
    elif compare or diagnose:
        raise UsageError("--compare and --diagnose need DATA.", "Give a file in place of --examples and --features.")
    else:
        advice = advise_on_sizes(examples or 0, features or 0, options)
    advice["command"] = " ".join(
        map(_quoted, _train_command(context, data or "DATA", advice.get("target"), advice.pop("better", None)))
    )
    if plot is not None:
        from svmcli.report.curves import write_curves

        write_curves(advice, plot)
        console.note(f"Wrote {plot}")
    write(json_lines(advice) if json or is_named(output, "json") else advice_lines(advice), output)


def _study(request: "Request", compare: bool, diagnose: bool, json: bool, console: Console) -> dict[str, Any]:
    from svmcli.advice import common
    from svmcli.advice.advise import advise_on_data
    from svmcli.advice.compare import check_comparable, compare_models
    from svmcli.advice.diagnose import diagnose_model
    from svmcli.core.workers import open_workers
    from svmcli.training.prepare import prepare
    from svmcli.training.rule import make_plan
    from svmcli.tuning.svm import SAMPLE_ROWS

    if compare:
        check_comparable(request.options)
    heard = _NotesHeldBack(console)
    data, task = request.load(console if json else heard)
    most_rows = SAMPLE_ROWS
    if compare or diagnose:
        is_slow = compare or make_plan(data.rows, data.encoder.n, task, request.options).solver == "libsvm"
        most_rows = common.MOST_KERNEL_ROWS if is_slow else common.MOST_ROWS
    with open_workers(request.options.cluster if compare or diagnose else None) as workers:
        training = prepare(request, data, task, workers, console, most_rows)
        advice = advise_on_data(training, request.options)
        if not json:
            advice["findings"] = [text for text in advice["findings"] if text not in heard.warnings]
            for note in heard.notes:
                if note not in advice["findings"]:
                    console.note(note)
        if compare or diagnose:
            folds = common.CommonFolds(training, request.options, console)
            compared = compare_models(folds) if compare else {}
            advice |= (diagnose_model(folds) if diagnose else {}) | compared
    return advice


class _NotesHeldBack(Relay):
    """So that each is said once: the text lists the notes about columns, and the rest goes to stderr."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)


def _train_command(context: typer.Context, data: str, target: str | None, better: dict[str, Any] | None) -> list[str]:
    """The flags that the user gave, spelt for `train`. A `better` model's options replace those about the model."""
    from svmcli.advice.common import QUESTION

    about_training = inspect.signature(train_flags).parameters if better is None else (*QUESTION, "probabilities")
    shared = {"validation", "group", "time", "weight", *inspect.signature(read_flags).parameters, *about_training}
    given = {name: value for name, value in context.params.items() if name in shared} | (better or {})
    given["c"] = ",".join(map(str, given.pop("C", ()))) or given.get("c")
    given["target"] = given["target"] or target
    words = ["svmcli", "train", f"./{data}" if data.startswith("-") and data != "-" else data]
    for parameter in context.command.params:
        value = given.get(parameter.name or "")
        if value is None or value == parameter.default:
            continue
        if isinstance(value, bool):
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
        else:
            values = value if isinstance(value, list | tuple) else [value]
            words += [word for each in values for word in (parameter.opts[0], _typed(each))]
    return words


def _typed(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _quoted(word: str) -> str:
    """For the shell. A tab or other control character is spelt out, since it would not survive the terminal."""
    if word.isprintable():
        return shlex.quote(word)
    spelt = (chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"\"$(printf '{''.join(spelt)}')\""
