"""Loading a solver's C library and hearing what it prints.

The packages' own Python bindings are bypassed: they take half a second to import and loop over every value.
"""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from svmcli.core.errors import SvmcliError

_heard = threading.local()
_muting = threading.Lock()
_muted_fits = 0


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


@contextmanager
def muted_stderr() -> Iterator[None]:
    """LIBSVM reports its iteration limit by `fprintf(stderr)`. Python's own stderr is left alone."""
    global _muted_fits
    with _muting:
        variable, usual, muted = _stderr()
        _muted_fits += 1
        variable.value = muted
    try:
        yield
    finally:
        with _muting:
            _muted_fits -= 1
            variable.value = muted if _muted_fits else usual


@cache
def _stderr() -> tuple[ctypes.c_void_p, int | None, int | None]:
    """C's `stderr` variable, the stream that it holds, and one that leads nowhere."""
    libc = ctypes.CDLL(None)
    if sys.platform != "darwin" and not hasattr(libc, "gnu_get_libc_version"):  # musl's cannot be assigned
        return ctypes.c_void_p(), None, None
    variable = ctypes.c_void_p.in_dll(libc, "__stderrp" if sys.platform == "darwin" else "stderr")
    libc.fopen.restype = ctypes.c_void_p
    return variable, variable.value, libc.fopen(os.fsencode(os.devnull), b"w") or variable.value
