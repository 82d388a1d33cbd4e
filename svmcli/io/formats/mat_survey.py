"""A look inside a .mat file before scipy reads it, which unpacks without limit and crashes on an unknown type."""

from __future__ import annotations

import io
import struct
import zlib
from typing import BinaryIO

from svmcli.io.formats.unpacking import most_unpacked

HEADER_BYTES = 128
# The format's own numbers: types of element, classes of array, and a flag.
_COMPRESSED, _PLAIN_TYPES = 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16}
_SPARSE, _LAST_NUMERIC = 5, 15
_IS_COMPLEX = 0x800


def survey(stream: BinaryIO) -> int:
    """Raise on damage. Return the unpacked size, counted no further than the limit."""
    stream.seek(0)
    order = "<" if stream.read(HEADER_BYTES).endswith(b"IM") else ">"
    size, most = 0, most_unpacked(stream)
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
            _check_matrix(variable, length, order)
        else:
            _check_matrix(stream, length, order)
        stream.seek(end)
    return size


def _check_matrix(stream: BinaryIO, length: int, order: str) -> None:
    """A matrix of numbers is its flags, shape, name and values; a sparse one has two arrays of indices too."""
    end = stream.tell() + length
    flags = struct.unpack(f"{order}8xI4x", stream.read(16))[0]
    if not _SPARSE <= (kind := flags & 0xFF) <= _LAST_NUMERIC:
        return
    for _ in range(3 + 2 * (kind == _SPARSE) + bool(flags & _IS_COMPLEX)):
        element, size = struct.unpack(f"{order}II", stream.read(8))
        is_small = element > 0xFFFF  # then its size and content are inside the tag
        if element & 0xFFFF not in _PLAIN_TYPES or stream.tell() + (0 if is_small else size) > end:
            raise ValueError("a matrix is not laid out as the format says")
        stream.seek(0 if is_small else size + -size % 8, io.SEEK_CUR)
