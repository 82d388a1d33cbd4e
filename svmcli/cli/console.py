"""Everything that reaches the terminal passes through here, so that users' text stays text."""

import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TextIO

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.machine import address_cap, size_in_words
from svmcli.core.wording import safe

_COLOURS = {"error": 31, "warning": 33}
LOG_PROGRESS_EVERY = 10.0  # seconds, where stderr is not a terminal
_progress_shown = False


class Console(Listener):
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self._said: set[str] = set()
        self._last_progress = time.monotonic()

    def note(self, text: str) -> None:
        if not self.quiet:
            self._once("note", text)

    def warn(self, text: str) -> None:
        self._once("warning", text)

    def progress(self, text: str) -> None:
        global _progress_shown
        if self.quiet:
            return
        if sys.stderr.isatty():
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            sys.stderr.write(f"\r{safe(text)[: width - 1]}\x1b[K")
            sys.stderr.flush()
            _progress_shown = True
        elif time.monotonic() > self._last_progress + LOG_PROGRESS_EVERY:
            self._last_progress = time.monotonic()
            _tell("progress", text)

    def _once(self, kind: str, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            _tell(kind, text)


def show(lines: Iterable[str], stream: TextIO | None = None) -> None:
    """Print a result."""
    _clear_progress()
    stream = stream or sys.stdout
    text = "".join(f"{safe(line).rstrip()}\n" for line in lines)
    stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
    stream.flush()  # an error may follow, and the process ends without flushing


def write(lines: Iterable[str], path: str) -> None:
    """As `show`, or to the file that -o names."""
    from svmcli.io.files import atomic_output

    if path == "-":
        show(lines)
        return
    with atomic_output(path) as stream:
        stream.write("".join(f"{safe(line).rstrip()}\n" for line in lines).encode())


def json_lines(value: Any) -> list[str]:
    return json.dumps(value, indent=2, allow_nan=False).split("\n")


def show_json(value: Any) -> None:
    show(json_lines(value))


def table(rows: Sequence[Sequence[str]], right: Iterable[int] = (), indent: str = "") -> list[str]:
    """Aligned columns; those numbered in `right` are aligned to the right."""
    cells, right = [[safe(cell) for cell in row] for row in rows], set(right)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        indent + "  ".join((c.rjust if i in right else c.ljust)(widths[i]) for i, c in enumerate(row)) for row in cells
    ]


def explain(error: Exception) -> int:
    """Print an error, and return the exit code for it."""
    if isinstance(error, BrokenPipeError):
        return 0
    if (cap := address_cap()) and (isinstance(error, MemoryError) or "failed to map segment" in str(error)):
        error = SvmcliError(f"Out of memory: `ulimit -v` allows {size_in_words(cap)}.", "Raise it, or use fewer rows.")
    elif isinstance(error, MemoryError):
        error = SvmcliError("Out of memory.", "Lower --memory or --jobs, or use --route landmarks.")
    elif isinstance(error, OSError):
        error = SvmcliError(f"{error.filename or 'The output'}: {error.strerror or error}.")
    if not isinstance(error, SvmcliError):
        raise error
    _tell("error", error.message)
    if error.hint:
        _tell("hint", error.hint)
    return 2 if isinstance(error, UsageError) else 1


def _tell(kind: str, text: str) -> None:
    _clear_progress()
    coloured = kind in _COLOURS and sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    heading = f"\x1b[{_COLOURS[kind]}m{kind}:\x1b[0m" if coloured else f"{kind}:"
    with suppress(OSError):  # under `2>&1 | head`, the work goes on when nobody listens
        print(heading, safe(text), file=sys.stderr, flush=True)


def _clear_progress() -> None:
    global _progress_shown
    if _progress_shown:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        _progress_shown = False
