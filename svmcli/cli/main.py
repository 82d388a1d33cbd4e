"""The entry point, and the one place where errors and signals become exit codes."""

import gc
import importlib
import os
import signal
import sys

from svmcli import __version__

# Until `main` has set its handlers, Ctrl-C prints a traceback. So nothing slow is imported before then.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    import typer

COMMANDS = {
    "advise": "Say what would be trained, why, and at what cost.",
    "train": "Encode, scale, tune and fit, and write one model file.",
    "predict": "Write an answer for every row of new data.",
    "evaluate": "Score a model, and measure how far new data has drifted.",
    "inspect": "Show what a model holds.",
    "report": "Write one HTML page with scores and plots.",
    "split": "Part a file into a training file and a test file.",
    "scale": "Write the data with its features scaled.",
    "convert": "Write the data in LIBSVM format, as CSV or as Parquet.",
    "export": "Write a model for LIBSVM, LIBLINEAR or ONNX.",
}
HELP = """From a raw CSV or LIBSVM file to a tuned support vector machine.

\b
Examples:
  svmcli advise sample_data/penguins.csv --target species
  svmcli train sample_data/penguins.csv --target species -o penguins.model
  svmcli predict penguins.model sample_data/penguins_new.csv
"""


def build_app(wanted: list[str]) -> "typer.Typer":
    """Only the `wanted` commands are loaded. The rest are listed by name, which keeps start-up short."""
    import typer

    from svmcli.cli.parsing import Command, Group

    def show_version(asked: bool) -> None:
        if asked:
            print(f"svmcli {__version__}")
            raise typer.Exit

    def svmcli(
        version: bool = typer.Option(
            False, "--version", callback=show_version, is_eager=True, help="Show the version and exit."
        ),
    ) -> None:
        """Typer needs a function to hang the top-level options on."""

    app = typer.Typer(
        cls=Group,
        help=HELP,
        callback=svmcli,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    )
    for name, summary in COMMANDS.items():
        command = getattr(importlib.import_module(f"svmcli.cli.{name}"), name) if name in wanted else lambda: None
        app.command(name, cls=Command, short_help=summary)(command)
    return app


def main() -> "NoReturn":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, _: _abandon(number))
    from svmcli.core.machine import ONE_THREAD_EACH, address_cap

    if address_cap() and signal.getsignal(signal.SIGTERM) is not signal.SIG_IGN:
        # Python can spin for ever once it is refused even a few bytes, and then runs no handler.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ.update(ONE_THREAD_EACH)
    _fill_closed_streams()
    gc.set_threshold(100_000)  # at the usual 700, collecting during the imports takes a tenth of a small command
    # Tearing down numpy and pandas takes longer than a small prediction does.
    os._exit(run_command(sys.argv[1:]))


def run_command(arguments: list[str]) -> int:
    """Return the exit code."""
    completing = "_SVMCLI_COMPLETE" in os.environ
    try:
        try:
            build_app(list(COMMANDS) if completing else arguments[:2])(arguments, prog_name="svmcli")
            code = 0
        except SystemExit as request:
            code = int(request.code or 0)
        sys.stdout.flush()
    except Exception as error:
        from svmcli.cli.console import explain

        code = explain(error)
    return code


def _fill_closed_streams() -> None:
    """After `2>&-`, the next file to be opened would take stderr's place, and its messages."""
    if sys.stdin is None:
        os.open(os.devnull, os.O_RDONLY)
    if sys.stdout is None:  # read-only, so that writing a result fails as it should
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="backslashreplace")


def _abandon(number: int) -> "NoReturn":
    """A thread inside a solver cannot be stopped, so clean up and end the process around it."""
    if remove := getattr(sys.modules.get("svmcli.io.files"), "remove_partial_outputs", None):
        remove()
    if os.isatty(2):
        os.write(2, b"\n")
    os._exit(128 + number)
