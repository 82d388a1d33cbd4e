"""svmcli advise"""

import inspect
import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli.command import Json, command
from svmcli.cli.console import Console, show, show_json
from svmcli.cli.read_flags import read_flags
from svmcli.cli.train_flags import Validation, train_flags
from svmcli.errors import UsageError, require_extra
from svmcli.options import TrainOptions
from svmcli.read_options import ReadOptions

if TYPE_CHECKING:
    from svmcli.training import Request


@command(read=read_flags, options=train_flags)
def advise(
    context: typer.Context,
    read: ReadOptions,
    options: TrainOptions,
    console: Console,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help="A CSV or LIBSVM-format file, or -.")] = None,
    examples: Annotated[int | None, typer.Option(metavar="M", help="m, in place of DATA.")] = None,
    features: Annotated[int | None, typer.Option(metavar="N", help="n, in place of DATA.")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Try the routes against each other.")] = False,
    diagnose: Annotated[bool, typer.Option("--diagnose", help="Tell bias from variance, by curves.")] = False,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="Draw those curves, as .png or .svg.")] = None,
    validation: Validation = None,
    json: Json = False,
) -> None:
    """Say which case of the course's rule applies, what the data holds, and the `train` command to paste.

    It takes the options of `train`, and trains nothing unless --compare or --diagnose is given.

    \b
    Examples:
      svmcli advise sample_data/penguins.csv --target species
      svmcli advise --examples 100000 --features 20
      svmcli advise sample_data/rings.libsvm --compare --time-limit 5
      svmcli advise sample_data/rings.libsvm --kernel linear --diagnose --plot curves.png
    """
    from svmcli import advising
    from svmcli.cli.advice_text import advice_lines
    from svmcli.formats.streams import check_output
    from svmcli.training import Request

    if plot is not None:
        if not diagnose or not plot.lower().endswith((".png", ".svg")):
            raise UsageError("--plot needs --diagnose, and a file name that ends in .png or .svg.")
        require_extra("plot", "--plot", "matplotlib")
        check_output(plot, [path for path in (data, validation) if path])
    if not advising.sizes_suffice(data, examples, features):
        advice = _study(Request(data, read, options, validation=validation), compare, diagnose, console)
    elif compare or diagnose:
        raise UsageError("--compare and --diagnose need DATA.", "Give a file in place of --examples and --features.")
    else:
        advice = advising.advise_on_sizes(examples or 0, features or 0, options)
    winner = [word for name, value in advice.pop("winner_options", {}).items() for word in (f"--{name}", value)]
    advice["command"] = " ".join(map(_quoted, _train_command(context, data or "DATA") + winner))
    if plot is not None:
        from svmcli.report.curves import write_curves

        write_curves(advice, plot)
    if json:
        show_json(advice)
    else:
        show(advice_lines(advice))


def _study(request: "Request", compare: bool, diagnose: bool, console: Console) -> dict[str, Any]:
    from svmcli import advising, comparing, diagnosing, training
    from svmcli.connecting import open_workers
    from svmcli.job import survey
    from svmcli.study import Study

    if compare:
        comparing.check_comparable(request.options)
    data = training.read(request, console)
    statistics = survey(data)
    advice = advising.advise_on_data(data, statistics, request.options)
    if compare or diagnose:
        most_rows = Study.MOST_KERNEL_ROWS if compare or advice["solver"] == "libsvm" else Study.MOST_ROWS
        with open_workers(request.options.cluster) as workers:
            study = Study(request, data, statistics, most_rows, workers, console)
            advice |= comparing.compare(study) if compare else {}
            advice |= diagnosing.diagnose(study) if diagnose else {}
    return advice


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


def _quoted(word: str) -> str:
    """For the shell. A tab or other control character is spelt out, since it would not survive the terminal."""
    if word.isprintable():
        return shlex.quote(word)
    octal = "".join(f"\\{byte:03o}" for byte in word.encode(errors="surrogateescape"))
    return f"\"$(printf '{octal}')\""
