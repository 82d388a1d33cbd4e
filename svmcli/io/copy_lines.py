"""Copying some rows of a text file, byte for byte."""

from __future__ import annotations

import codecs
import io
from itertools import compress, islice
from typing import BinaryIO

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.rereading import whole
from svmcli.io.source import Input

_BLOCK_CHARACTERS = 1 << 20


def copy_lines(file: Input, lines: Array, is_chosen: Array, output: BinaryIO) -> None:
    """Write all that stands above the first row, then the chosen rows. A row runs from its line to the next row's."""
    codec, mark = _codec_and_mark(file.text.encoding, file.head)
    stream = whole(file)
    output.write(stream.read(len(mark)))
    text = io.TextIOWrapper(stream, codec, newline="")
    try:
        output.write("".join(islice(text, lines[0] - 1)).encode(codec))
        line = lines[0]
        while block := text.readlines(_BLOCK_CHARACTERS):
            rows = np.searchsorted(lines, np.arange(line, line + len(block)), side="right") - 1
            output.write("".join(compress(block, is_chosen[rows].tolist())).encode(codec))
            line += len(block)
    finally:
        text.detach()


def _codec_and_mark(encoding: str, head: bytes) -> tuple[str, bytes]:
    """A codec that finds the line ends and gives every byte back, and the file's byte order mark."""
    codec = codecs.lookup(encoding).name
    if b"\n".decode(codec, "replace") == "\n":
        return "latin-1", codecs.BOM_UTF8 if head.startswith(codecs.BOM_UTF8) else b""
    if codec in ("utf-16", "utf-32"):
        codec += "-be" if head.startswith("\ufeff".encode(f"{codec}-be")) else "-le"
    mark = "\ufeff".encode(codec, "ignore")
    return codec, mark if head.startswith(mark) else b""
