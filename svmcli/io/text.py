"""A file as text, handed out in runs of whole lines."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.limits import MAX_LINE
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import quoted
from svmcli.io.files import PathLike, input_name, open_input

HEAD_BYTES = 1 << 20
# pandas parses numbers about three times as fast as numpy, and takes this many bytes to repay its import.
PANDAS_BYTES = 10 << 20
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"]
_ENCODING_HINT = "If it is text, name its encoding, as in --encoding cp1251, or save it as UTF-8."
_SAVE_AS_CSV = "Save the table as CSV."
_OTHER_FILES = {
    rb"PK\x03\x04.{26}model\.json": (
        "a model file",
        "The model comes first on the command line, then the data.",
    ),
    rb"PK\x03\x04": (
        "an Excel workbook (.xlsx) or another zip archive",
        "Save the table as CSV, or unzip it.",
    ),
    rb"\xd0\xcf\x11\xe0": ("an Excel workbook (.xls)", _SAVE_AS_CSV),
    rb"PAR1[\x00-\x1f]": ("a Parquet file", _SAVE_AS_CSV),
    rb"(?i)(?:%[^\n]*+\n|\s)*+@relation\s": ("a Weka ARFF file", _SAVE_AS_CSV),
    rb"%PDF-": ("a PDF document", _SAVE_AS_CSV),
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': ("JSON", _SAVE_AS_CSV),
    rb"(?i)\s*<(!doctype|html|\?xml)": ("a web page or XML", "If it was downloaded, fetch the raw file."),
}


class Text:
    """Decoded lines, each ending in a bare line feed. `line` is the number of the next one."""

    def __init__(self, name: str, stream: BinaryIO, head: bytes, encoding: str, size: int) -> None:
        self.name, self.line = name, 1
        self._size, self._bytes_read = size, 0
        self._stream, self._encoding = stream, encoding
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        self._buffer, self._ended = "", False
        self._decode(head)
        self._buffer = self._buffer.removeprefix("\ufeff")

    @property
    def repays_pandas(self) -> bool:
        """A pipe or a compressed file shows its size only as it is read."""
        return max(self._size, self._bytes_read) > PANDAS_BYTES or "pandas" in sys.modules

    def take(self, size: int) -> str:
        """Remove about `size` characters of whole lines: at least one line, or "" at the end."""
        while not self._ended and len(self._buffer) < size:
            self._decode(self._stream.read(max(size - len(self._buffer), 1 << 16)))
        end = self._buffer.rfind("\n", 0, size) + 1 or self._end_of_first_line()
        lines, self._buffer = self._buffer[:end], self._buffer[end:]
        self.line += lines.count("\n")
        return lines

    def put_back(self, lines: str) -> None:
        self._buffer = lines + self._buffer
        self.line -= lines.count("\n")

    def peek(self, size: int) -> str:
        lines = self.take(size)
        self.put_back(lines)
        return lines

    def skip(self, count: int) -> None:
        """Drop the next `count` lines."""
        while count > 0 and (lines := self.take(1 << 16)):
            self.put_back(lines.split("\n", count)[-1])
            count -= lines.count("\n")

    def _end_of_first_line(self) -> int:
        while not self._ended and "\n" not in self._buffer and len(self._buffer) <= MAX_LINE:
            self._decode(self._stream.read(max(len(self._buffer), 1 << 16)))
        end = self._buffer.find("\n") + 1
        if (end or len(self._buffer)) > MAX_LINE:
            raise SvmcliError(
                f"{self.name}, line {self.line}: the line is longer than the limit of {MAX_LINE:,} characters.",
                hint="Check that the file has one example on each line.",
            )
        return end

    def _decode(self, data: bytes) -> None:
        self._ended, self._bytes_read = not data, self._bytes_read + len(data)
        try:
            self._buffer += self._decoder.decode(data, final=self._ended)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line = self.line + self._buffer.count("\n") + before.count(b"\n")
            message = f"{self.name}, line {line}: these bytes are not {self._encoding} text."
            raise SvmcliError(message, hint=_ENCODING_HINT) from None
        if self._ended and self._buffer and not self._buffer.endswith("\n"):
            self._buffer += "\n"


@contextmanager
def open_text(path: PathLike, options: ReadOptions, listener: Listener) -> Iterator[Text]:
    name = input_name(path)
    if options.encoding:
        try:
            "a".encode(options.encoding)
        except (LookupError, ValueError):
            message = f"--encoding {quoted(options.encoding)} is not a known text encoding."
            raise UsageError(message, hint="Examples are utf-8, cp1252 and shift_jis.") from None
    with open_input(path) as stream:
        head = stream.read(HEAD_BYTES)
        for signature, (what, hint) in _OTHER_FILES.items():
            if re.match(signature, head, re.DOTALL):
                raise SvmcliError(f"{name} is {what}, not CSV or LIBSVM-format text.", hint=hint)
        encoding = options.encoding or _guess_encoding(head, name)
        text = Text(name, stream, head, encoding, 0 if path == "-" else os.path.getsize(path))
        if not options.encoding and not encoding.lower().startswith("utf"):
            example = re.search(r"[\w ]{0,20}[^\x00-\x7f][\w ]{0,20}", text.peek(HEAD_BYTES))
            listener.warn(
                f"{name} is not Unicode, and was read as {encoding}. "
                f"If {quoted(example[0] if example else '')} looks wrong, pass --encoding."
            )
        text.skip(options.skip_lines)
        if not text.peek(1):
            raise SvmcliError(f"{name} is empty.", hint="Check the step that wrote it.")
        yield text


def _guess_encoding(head: bytes, name: str) -> str:
    if head.isascii() and b"\0" not in head:
        return "utf-8"  # chardet says the same, but takes longer than reading a few megabytes does
    import chardet

    encoding = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise SvmcliError(f"{name} holds binary data, such as NUL bytes, and not plain text.", hint=_ENCODING_HINT)
    return "utf-8" if encoding == "ascii" else encoding
