"""The errors that users see. Library code raises them; only the command line prints."""

from __future__ import annotations

import importlib.util


class SvmcliError(Exception):
    """Bad data, a bad model or a failed write. `hint` says what to do about it."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class UsageError(SvmcliError):
    """Options that are wrong whatever the data holds."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Name the extra to install, before any work is spent."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise SvmcliError(
                f"{purpose} needs the optional package {module}, which is not installed.",
                hint=f'In the svmcli source folder, run: pip install ".[{extra}]"',
            )
