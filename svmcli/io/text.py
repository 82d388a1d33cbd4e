"""A file as UTF-8 text, handed out in runs of whole lines."""

from __future__ import annotations

import codecs
import re
from typing import BinaryIO

import numpy as np

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.limits import MAX_LINE
from svmcli.core.listener import Listener
from svmcli.core.wording import quoted

HEAD_BYTES = 1 << 20
_PIECE_BYTES = 1 << 16  # decoded at once: the copies stay in the cache, and take no fresh pages
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"]
_ENCODING_HINT = "If it is text, name its encoding, as in --encoding cp1251, or save it as UTF-8."
_LINE_END = re.compile(rb"\r\n?|\n")


def count_lines(data: bytes) -> int:
    """A line ends with LF, CRLF or CR."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) + count_lone_returns(data)


def count_lone_returns(data: bytes) -> int:
    if b"\r" not in data:
        return 0
    array = np.frombuffer(data + b"\0", np.uint8)
    return int(np.count_nonzero(array[np.flatnonzero(array == ord("\r")) + 1] != ord("\n")))


def with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


class Text:
    """Line ends stay as they were typed. `line` is the number of the next line, and `offset` its first byte."""

    def __init__(self, name: str, stream: BinaryIO, head: bytes, encoding: str) -> None:
        self.name, self.encoding, self.line, self.offset = name, encoding, 1, 0
        self._stream, self._decoder = stream, codecs.getincrementaldecoder(encoding)()
        self._buffer, self._ended = bytearray(), False
        self._decode(head)
        self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8)
        self.offset = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)

    def peek(self, size: int) -> bytes:
        """About `size` bytes of whole lines: at least one line, or nothing at the end."""
        self._fill(size)
        end = self._buffer.rfind(b"\n", 0, size) + 1 or self._buffer.rfind(b"\r", 0, size) + 1
        end = end or self._end_of_first_line()
        return bytes(memoryview(self._buffer)[: end + (self._buffer[end - 1 : end + 1] == b"\r\n")])

    def advance(self, lines: bytes) -> None:
        """Move past `lines`, which came from `peek`."""
        del self._buffer[: len(lines)]
        self.line += count_lines(lines)
        self.offset += len(lines)

    def take(self, size: int) -> bytes:
        self.advance(lines := self.peek(size))
        return lines

    def skip(self, count: int) -> None:
        last = self.line + count
        while self.line < last and (lines := self.peek(1 << 16)):
            self.advance(b"".join(lines.splitlines(keepends=True)[: last - self.line]))

    def head(self, size: int) -> str:
        """The next lines as a string, each ending in a bare line feed."""
        return with_line_feeds(self.peek(size)).decode()

    def _end_of_first_line(self) -> int:
        # A character takes at most 4 bytes.
        while not self._ended and not _LINE_END.search(self._buffer[:-1]) and len(self._buffer) <= 4 * MAX_LINE:
            self._fill(2 * len(self._buffer))
        end = found.end() if (found := _LINE_END.search(self._buffer)) else len(self._buffer)
        if end > MAX_LINE and len(self._buffer[:end].decode()) > MAX_LINE:
            raise SvmcliError(
                f"{self.name}, line {self.line}: the line is longer than the limit of {MAX_LINE:,} characters.",
                hint="Check that the file has one example on each line.",
            )
        return end

    def _fill(self, size: int) -> None:
        while not self._ended and len(self._buffer) <= size:
            self._decode(self._stream.read(_PIECE_BYTES))

    def _decode(self, data: bytes) -> None:
        self._ended = not data
        try:
            self._buffer += self._decoder.decode(data, final=self._ended).encode()
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line = self.line + count_lines(bytes(self._buffer) + before)
            message = f"{self.name}, line {line}: these bytes are not {self.encoding} text."
            raise SvmcliError(message, hint=_ENCODING_HINT) from None
        if self._ended and self._buffer and not self._buffer.endswith(b"\n"):
            self._buffer += b"\n"


def open_text(name: str, stream: BinaryIO, head: bytes, given: str | None, listener: Listener) -> Text:
    """`head` is what has been read of the stream, and `given` the encoding that the user named."""
    if given:
        try:
            "a".encode(given)
        except (LookupError, ValueError):
            message = f"--encoding {quoted(given)} is not a known text encoding."
            raise UsageError(message, hint="Examples are utf-8, cp1252 and shift_jis.") from None
        return Text(name, stream, head, given)
    import chardet

    encoding = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None and b"\0" in head:
        raise SvmcliError(f"{name} holds binary data, such as NUL bytes, and not plain text.", hint=_ENCODING_HINT)
    # What follows a head of plain ASCII is most likely UTF-8.
    text = Text(name, stream, head, "utf-8" if encoding in (None, "ascii") else str(encoding))
    if not text.encoding.lower().startswith("utf"):
        example = re.search(r"[\w ]{0,20}[^\x00-\x7f][\w ]{0,20}", text.head(HEAD_BYTES))
        listener.warn(
            f"{name} is not Unicode, and was read as {encoding}. "
            f"If {quoted(example[0] if example else '')} looks wrong, pass --encoding."
        )
    return text
