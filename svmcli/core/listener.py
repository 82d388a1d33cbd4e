"""Where library code sends what it has to say while it works."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """Hears notes, warnings and progress, and drops them. Subclasses show them."""

    def note(self, text: str) -> None:
        """A guess or a finding that needs no action."""

    def warn(self, text: str) -> None:
        """Something that may make the result wrong."""

    def progress(self, text: str) -> None:
        """The present state of long work. Each call replaces the one before."""


_stage: ContextVar[tuple[Listener, str] | None] = ContextVar("stage", default=None)


@contextmanager
def stage(listener: Listener, title: str) -> Iterator[None]:
    """A long piece of work, within which `report_step` is heard."""
    listener.progress(title)
    token = _stage.set((listener, title))
    try:
        yield
    finally:
        _stage.reset(token)


def report_step(text: str) -> None:
    """For a solver, whose many trials in a search go unheard."""
    if heard := _stage.get():
        heard[0].progress(f"{heard[1]}: {text}")


class Relay(Listener):
    """Passes everything on, and keeps each warning once."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.warnings: dict[str, None] = {}

    def note(self, text: str) -> None:
        self._listener.note(text)

    def warn(self, text: str) -> None:
        self.warnings[text] = None
        self._listener.warn(text)

    def progress(self, text: str) -> None:
        self._listener.progress(text)
