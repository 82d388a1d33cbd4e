"""Guards for the formats that a library unpacks: a small file must not fill the memory, nor end in a traceback."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from svmcli.core.errors import SvmcliError
from svmcli.core.limits import FREELY_UNPACKED, MAX_EXPANSION


def most_unpacked(stream: BinaryIO) -> int:
    """In bytes, for the file that is open as `stream`."""
    return max(FREELY_UNPACKED, MAX_EXPANSION * os.fstat(stream.fileno()).st_size)


def check_unpacked(name: str, stream: BinaryIO, size: int, hint: str, found: str = "") -> None:
    if size > most_unpacked(stream):
        raise SvmcliError(
            f"{name}{found} unpacks past the limit: {FREELY_UNPACKED // 10**6} MB, "
            f"or for a large file {MAX_EXPANSION} times its size.",
            hint=hint,
        )


@contextmanager
def reporting_damage(name: str, title: str) -> Iterator[None]:
    """For calls to a library, which on damaged bytes may raise anything, even a panic of Rust's."""
    try:
        yield
    except (SvmcliError, MemoryError, ImportError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        detail = f": {reason}" if reason else ""
        raise SvmcliError(
            f"{name} is damaged or cut short, or is not {title}{detail}.",
            hint="Copy or save it again.",
        ) from None
