"""What commands share: groups of flags, and running the body where Ctrl-C can end it."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from svmcli.cli.console import Console
from svmcli.core.errors import UsageError
from svmcli.core.machine import prepare_process
from svmcli.core.threads import interruptible, with_jobs

Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A CSV, LIBSVM-format, Parquet, .xlsx, ARFF or .mat file, or - for stdin.")
]
ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="[default: stdout]", show_default=False)]
Restore = Annotated[
    str | None, typer.Option(metavar="RANGEFILE", help="For a LIBSVM or LIBLINEAR model: svm-scale's range file.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, max=4096, metavar="N", help="Threads in all. [default: every core]")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to work on, or `local` to start one.")
]
Cost = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL=X", help="What it costs to miss a row of this class. Repeatable. [default: 1]"),
]
Threshold = Annotated[
    float | None, typer.Option(metavar="P", help="Of two classes, predict the positive one from this probability on.")
]
Weight = Annotated[str | None, typer.Option(metavar="COL", help="A column that says how much each row counts.")]


def by_label(flag: str, texts: list[str] | None) -> dict[str, float] | None:
    """From LABEL=NUMBER, repeated."""
    numbers = {}
    for text in texts or ():
        try:
            label, number = text.rsplit("=", 1)  # a label such as <=50K has its own equals sign
            numbers[label] = float(number)
        except ValueError:
            raise UsageError(f"{flag} is {text!r}.", "Write it as LABEL=NUMBER, such as yes=5.") from None
    return numbers or None


def console_flags(
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Leave only warnings and errors on stderr.")] = False,
) -> Console:
    return Console(quiet)


def command(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the flags of each group, and pass it what the group's function makes of them.

    Every command gets `console` in this way.
    """
    groups["console"] = console_flags
    flags = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(body: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(body)
        def run(**given: Any) -> None:
            jobs = given.get("jobs")
            made = {name: group(**{flag: given.pop(flag) for flag in flags[name]}) for name, group in groups.items()}
            # Overflows are caught by checking the results, so numpy's remarks would only be noise.
            warnings.simplefilter("ignore", RuntimeWarning)
            prepare_process()
            try:
                interruptible(lambda: with_jobs(jobs, lambda: body(**given, **made)))
            except BrokenPipeError:  # the reader has all that it wants; typer would call that a failure
                raise typer.Exit from None

        own = [parameter for name, parameter in inspect.signature(body).parameters.items() if name not in groups]
        every = [*own, *(parameter for group in flags.values() for parameter in group.values())]
        keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in every]
        run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return run

    return decorate
