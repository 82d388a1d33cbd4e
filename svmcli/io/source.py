"""What a format is given, and what it gives back."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, Protocol, runtime_checkable

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.io.table import Header, Table, name_key
from svmcli.io.text import Text, open_text

_SAVE_AS_CSV = "Save the table as CSV."
_NOT_TEXT = {
    rb"PK\x03\x04.{26}model\.json": ("a model file", "The model comes first on the command line, then the data."),
    rb"PK\x03\x04": ("a zip archive", "Unzip it, or save the table as CSV or .xlsx."),
    rb"\xd0\xcf\x11\xe0": ("an old (.xls) or locked Excel workbook", "Save it as .xlsx with no password, or as CSV."),
    rb"%PDF-": ("a PDF document", _SAVE_AS_CSV),
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': ("JSON", _SAVE_AS_CSV),
    rb"(?i)\s*<(!doctype|html|\?xml)": ("a web page or XML", "If it was downloaded, fetch the raw file."),
}


@dataclass(frozen=True)
class Expected:
    """What a model knows about new data. In training, nothing is known."""

    names: frozenset[str] = frozenset()  # keys of the training header, if there was one
    required: frozenset[str] = frozenset()  # those of them that are features
    widths: tuple[int, ...] = ()  # of a table with no header, with and without the label
    decimal: str | None = None
    # The mark that training's numbers point to, if any is needed: from a header, its examples' lines and delimiter.
    settle_decimal: Callable[[Header, Sequence[int], str], str | None] = lambda *_: None
    percents: frozenset[str] | None = None  # keys of the columns that were written in per cent
    is_text: bool = False  # the one feature is free text, so bare sentences are rows
    first_index: int | None = None  # of a model of LIBSVM-format data: the index of a matrix's first column

    def matches(self, cells: Collection[str]) -> int:
        return len(self.names.intersection(map(name_key, cells))) if self.names else 0


@dataclass
class Input:
    """An open file, unpacked. Its content is `head`, then what is left in `stream`."""

    name: str
    head: bytes
    stream: BinaryIO
    path: str | None  # absolute, if this is a plain file that can be opened again and read from any byte
    options: ReadOptions
    expected: Expected
    listener: Listener
    unit: str = "line"  # what messages call a line of its text
    keeps_index: bool = True  # the index that pandas stored, which a copy needs and a new model does not

    @cached_property
    def text(self) -> Text:
        for signature, (what, hint) in _NOT_TEXT.items():
            if re.match(signature, self.head, re.DOTALL):
                raise SvmcliError(f"{self.name} is {what}, not CSV or LIBSVM-format text.", hint=hint)
        text = open_text(self.name, self.stream, self.head, self.options.encoding, self.listener)
        text.skip(self.options.skip_lines)
        if not text.peek(1):
            raise SvmcliError(f"{self.name} is empty.", hint="Check the step that wrote it.")
        return text

    def expecting(self, expected: Expected) -> Input:
        """The same open file, with any text that has been decoded."""
        other = copy.copy(self)
        other.expected = expected
        return other


class TableSource(Protocol):
    """A table in a file or in memory."""

    header: Header

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        """Read the rows, once. Columns at the positions `as_text` keep their numbers as they were typed."""


class TablePart(Protocol):
    """Some rows of a file, which another process can read once this is pickled."""

    def table(self, as_text: Collection[int]) -> Table: ...


@runtime_checkable
class DividedSource(TableSource, Protocol):
    def parts(self, readers: int) -> list[TablePart]:
        """In place of `tables`. There are none if the file cannot be read from the middle.

        Where it can be cut anywhere, they share out evenly among so many readers.
        """


def no_rows(name: str, has_header: bool = False) -> SvmcliError:
    found = "a header and no rows" if has_header else "no rows"
    return SvmcliError(f"{name} has {found}.", hint="Check the step that wrote it.")


def check_unchanged(path: str, size: int) -> None:
    """For a `TablePart`, on the machine that reads it."""
    if not os.path.isfile(path) or os.path.getsize(path) != size:
        raise SvmcliError(
            f"A worker finds no file {path}, or another one.",
            hint="Put the file where every worker sees it at that path, and leave it unchanged.",
        )
