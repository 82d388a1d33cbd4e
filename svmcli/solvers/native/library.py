"""Loading a solver's C library and hearing what it prints.

The packages' own Python bindings are bypassed: they take half a second to import and loop over every value.
"""

from __future__ import annotations

import ctypes
import importlib.util
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from svmcli.core.errors import SvmcliError

_heard = threading.local()


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)  # type: ignore[untyped-decorator]
def _hear(text: bytes) -> None:
    # The callback is one for the whole library, but it runs on the thread that is fitting.
    getattr(_heard, "lines", []).append(text)


def load(package: str, version: int) -> ctypes.CDLL:
    spec = importlib.util.find_spec(package)
    folders = spec.submodule_search_locations or [] if spec else []
    for path in (path for folder in folders for path in Path(folder).glob("clib*")):
        library = ctypes.CDLL(str(path))
        # Other packages use the same import name, with other structs.
        if ctypes.c_int.in_dll(library, f"{package}_version").value == version:
            return library
    raise SvmcliError(
        f"The solver {package}-official {version / 100:.2f} is missing, or another package has overwritten it.",
        hint=f"Run: pip install --force-reinstall '{package}-official=={version / 100:.2f}.*'",
    )


@contextmanager
def listening(library: ctypes.CDLL, setter: str) -> Iterator[list[bytes]]:
    """Collect what the library prints on this thread: it reports convergence in no other way."""
    getattr(library, setter)(_hear)
    _heard.lines = []
    yield _heard.lines
