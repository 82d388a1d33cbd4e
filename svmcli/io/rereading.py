"""Reading an input more than once, or from its end, even when it comes through a pipe."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from dataclasses import replace
from typing import BinaryIO

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.io.source import Input


def whole(file: Input) -> BinaryIO:
    """All of a file that has not been read yet, from its first byte. A pipe or packed file is copied to disk."""
    if not file.stream.seekable():
        try:
            stream = open(file.path, "rb") if file.path else tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(file, stream.close)
            if not file.path:
                stream.write(file.head)
                shutil.copyfileobj(file.stream, stream)
                stream.flush()
        except OSError as error:
            message = f"Cannot keep {file.name} in a temporary file: {error.strerror}."
            raise SvmcliError(message, hint="Set TMPDIR to a folder that has room.") from None
        file.stream = stream
    file.stream.seek(0)
    return file.stream


def from_start(file: Input, listener: Listener | None = None) -> Input:
    """One more reading of the file, which ends the one before. With no listener, it says nothing."""
    stream = whole(file)
    stream.seek(len(file.head))
    return replace(file, stream=stream, listener=listener or Listener())
