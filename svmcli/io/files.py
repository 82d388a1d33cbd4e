"""Opening files, pipes and compressed streams, and writing so that no half file is ever seen."""

from __future__ import annotations

import io
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, BinaryIO, TypeAlias, cast

from svmcli.core.errors import SvmcliError
from svmcli.core.wording import safe

PathLike: TypeAlias = str | os.PathLike[str]

_SIGNATURES = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)", ".xz": rb"\xfd7zXZ\x00"}
_partial_outputs: set[str] = set()


def input_name(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """Read a file, a pipe or `-`. Compression is told from the content, so it works in pipes too."""
    name = input_name(path)
    with ExitStack() as stack:
        try:
            stream = _standard_input() if path == "-" else stack.enter_context(open(path, "rb"))
            start = stream.read(10)
        except FileNotFoundError:
            raise SvmcliError(f"{name}: no such file.", hint="Check the name and the folder.") from None
        except IsADirectoryError:
            raise SvmcliError(f"{name} is a folder, not a file.", hint="Name a file inside it.") from None
        except OSError as error:
            raise SvmcliError(f"Cannot read {name}: {error.strerror}.") from None
        stream = io.BufferedReader(_Input(stream, name, start))
        for suffix, signature in _SIGNATURES.items():
            if re.match(signature, start):
                unpacked = stack.enter_context(_compressed(stream, suffix, "rb"))
                stream = io.BufferedReader(_Input(unpacked, name))
        yield stream


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise SvmcliError("Standard input is closed.", hint="Name a file, or pipe the data in.")
    return sys.stdin.buffer


class _Input(io.RawIOBase):
    """Hands back the bytes already looked at, then the rest, and names the file when a read fails."""

    def __init__(self, stream: BinaryIO, name: str, start: bytes = b"") -> None:
        self._stream, self._name, self._start = cast(io.BufferedIOBase, stream), name, io.BytesIO(start)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        from lzma import LZMAError

        try:
            return self._start.readinto(buffer) or self._stream.readinto(buffer)
        except (OSError, EOFError, zlib.error, LZMAError) as error:
            raise SvmcliError(
                f"Cannot read {self._name}, which is damaged or cut short: {error}.",
                hint="Copy or download it again.",
            ) from None


def _compressed(stream: BinaryIO, suffix: str, mode: str) -> AbstractContextManager[Any]:
    if suffix == ".gz":
        import gzip

        # With no name and no time inside, equal content gives equal bytes.
        return gzip.GzipFile("", mode, 6, stream, mtime=0)
    if suffix == ".bz2":
        import bz2

        return bz2.open(stream, mode)
    if suffix == ".xz":
        import lzma

        return lzma.open(stream, mode)
    return nullcontext(stream)


@contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """Write to `path`, which keeps its old content unless the block ends without an error."""
    name = os.fspath(path)
    try:
        with _destination(name) as raw, _compressed(raw, os.path.splitext(name)[1].lower(), "wb") as stream:
            yield cast(BinaryIO, _Terminal(stream)) if raw.isatty() else stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable("standard output" if name == "-" else name, error.strerror or str(error)) from None


class _Terminal(io.RawIOBase):
    """Files and pipes get users' text as it is. A terminal would obey its escape codes."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        text = bytes(content).decode(errors="backslashreplace").replace("\r\n", "\n")
        self._stream.write(safe(text, keep="\t\n").encode())
        return len(content)


@contextmanager
def _destination(name: str) -> Iterator[BinaryIO]:
    if name in ("-", "/dev/stdout"):
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif _is_written_directly(name):
        with open(name, "ab") as stream:
            yield stream
    else:
        target = os.path.realpath(name)
        partial = os.path.join(os.path.dirname(target), f".svmcli-{os.urandom(6).hex()}.partial")
        _partial_outputs.add(partial)
        try:
            with open(partial, "xb") as stream:
                with suppress(FileNotFoundError):
                    os.chmod(partial, stat.S_IMODE(os.stat(target).st_mode))
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(partial, target)
        finally:
            with suppress(OSError):
                os.unlink(partial)
            _partial_outputs.discard(partial)


def _is_written_directly(name: str) -> bool:
    """Devices, pipes and open descriptors cannot be replaced by renaming."""
    return os.path.exists(name) and (not os.path.isfile(name) or name.startswith(("/dev/fd/", "/dev/std")))


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse an output that would fail or destroy an input, before any work is spent."""
    name = os.fspath(path)
    if name == "-":
        return
    if not name or os.path.isdir(name) or name.endswith(os.sep):
        raise _unwritable(name or "''", "it names a folder, not a file")
    if os.path.isfile(name) and any(source and _is_same_file(name, source) for source in inputs):
        raise SvmcliError(f"The output {name} is also an input.", hint="Choose another name for the output.")
    if os.path.exists(name) and not os.access(name, os.W_OK):
        raise _unwritable(name, "it is read-only")
    if not _is_written_directly(name):
        import tempfile

        folder = os.path.dirname(os.path.realpath(name))
        if not os.path.isdir(folder):
            raise _unwritable(name, f"the folder {folder} does not exist")
        try:
            with suppress(FileNotFoundError):
                os.stat(name)  # fails on a name that is too long
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise _unwritable(name, error.strerror or str(error)) from None


def _is_same_file(name: str, source: PathLike) -> bool:
    try:
        return os.path.samestat(os.stat(name), os.fstat(0) if source == "-" else os.stat(source))
    except OSError:
        return False


def _unwritable(name: str, reason: str) -> SvmcliError:
    return SvmcliError(f"Cannot write {name}: {reason}.", hint="Choose a place that can be written and has room.")


def remove_partial_outputs() -> None:
    """Tidy up from a signal handler, where `finally` blocks will not run."""
    for partial in list(_partial_outputs):
        with suppress(OSError):
            os.unlink(partial)
