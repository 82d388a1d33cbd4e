"""A look inside a .mat file before scipy reads it, which unpacks without limit and crashes on an unknown type."""

from __future__ import annotations

import io
import struct
import zlib
from typing import BinaryIO, NamedTuple

from svmcli.io.formats.unpacking import most_unpacked

HEADER_BYTES = 128
# The format's own numbers: types of element, classes of array, and a flag.
_COMPRESSED, _PLAIN_TYPES = 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16}
_SPARSE, _LAST_NUMERIC = 5, 15
_IS_COMPLEX = 0x800
_OPAQUE = 17  # a string, table or date of MATLAB's, which has no shape in its header
_CLASSES = {1: "cell", 2: "struct", 3: "object", 4: "char", 16: "function", _OPAQUE: "object"}


class Variable(NamedTuple):
    shape: tuple[int, ...]
    kind: str


def survey(stream: BinaryIO) -> tuple[int, dict[str, Variable]]:
    """Raise on damage. Return the unpacked size, counted no further than the limit, and the variables."""
    stream.seek(0)
    order = "<" if stream.read(HEADER_BYTES).endswith(b"IM") else ">"
    size, most = 0, most_unpacked(stream)
    variables: dict[str, Variable] = {}
    while tag := stream.read(8):
        kind, length = struct.unpack(f"{order}II", tag)
        end = stream.tell() + length
        if kind == _COMPRESSED:
            inflater, variable = zlib.decompressobj(), io.BytesIO()
            while size <= most and (packed := stream.read(min(end - stream.tell(), 1 << 14))):
                size += variable.write(inflater.decompress(packed))
            if size > most:
                break
            length = variable.tell() - variable.seek(8)
            variables |= _checked(variable, length, order)
        else:
            variables |= _checked(stream, length, order)
        stream.seek(end)
    return size, variables


def _checked(stream: BinaryIO, length: int, order: str) -> dict[str, Variable]:
    """A matrix of numbers is its flags, shape, name and values; a sparse one has two arrays of indices too."""
    end = stream.tell() + length
    flags = struct.unpack(f"{order}8xI4x", stream.read(16))[0]

    def element(is_read: bool = True) -> bytes:
        kind, size = struct.unpack(f"{order}II", tag := stream.read(8))
        is_small = kind > 0xFFFF  # then its size and content are inside the tag
        if kind & 0xFFFF not in _PLAIN_TYPES or stream.tell() + (0 if is_small else size) > end:
            raise ValueError("a matrix is not laid out as the format says")
        if is_small:
            return tag[4 : 4 + (kind >> 16)]
        content = stream.read(size if is_read else 0)
        stream.seek(size + -size % 8 - len(content), io.SEEK_CUR)
        return content

    sizes = b"" if (kind := flags & 0xFF) == _OPAQUE else element()
    shape, name = struct.unpack(f"{order}{len(sizes) // 4}i", sizes), element().decode("latin-1")
    if is_numeric := _SPARSE <= kind <= _LAST_NUMERIC:
        for _ in range(1 + 2 * (kind == _SPARSE) + bool(flags & _IS_COMPLEX)):
            element(is_read=False)
    # What has no name is MATLAB's own store for its objects.
    return {name: Variable(shape, "numeric" if is_numeric else _CLASSES.get(kind, "unknown"))} if name else {}
