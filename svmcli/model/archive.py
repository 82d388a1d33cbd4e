"""An uncompressed zip of named members, and arrays as `.npy` bytes. Reading runs no code and expands nothing."""

from __future__ import annotations

import io
import zipfile

import numpy as np

from svmcli.core.dataset import Array

ZIP_MARK = b"PK\x03\x04"


def pack(members: dict[str, bytes]) -> memoryview:
    # Built in memory, because zipfile writes other bytes when it cannot seek, as in a pipe.
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # a bare ZipInfo has a fixed date
    return packed.getbuffer()


def unpack(archive: zipfile.ZipFile, size: int) -> dict[str, bytes]:
    """Stored members cannot expand, so memory is bounded by `size`, the file's own."""
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("its members are compressed, and a model's never are")
    if sum(max(member.file_size, member.compress_size) for member in members) > size:
        raise ValueError("its members claim more bytes than it holds")
    return {member.filename: archive.read(member) for member in members}


def to_npy(array: Array) -> bytes:
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(array), allow_pickle=False)
    return content.getvalue()


def from_npy(content: bytes) -> Array:
    """Unlike np.load, this allocates nothing on the word of the header."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "fiub" or by_column:
        raise ValueError(f"it holds an array of {dtype}")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
