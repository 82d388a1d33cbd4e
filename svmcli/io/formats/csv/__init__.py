"""The CSV format."""

from __future__ import annotations

import codecs
import os
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from svmcli.core.listener import Listener, Relay
from svmcli.core.threads import parallel_stream
from svmcli.core.wording import counted
from svmcli.io.formats.csv.footer import may_end_in_totals, without_totals
from svmcli.io.formats.csv.parser import CsvParser
from svmcli.io.formats.csv.sniff import Dialect, read_dialect
from svmcli.io.source import Input, TablePart, check_unchanged
from svmcli.io.table import Header, Table
from svmcli.io.text import Text

TITLE = "CSV"
_BLOCKS_AT_ONCE = 8


def recognises(file: Input) -> bool:
    return True


def read(file: Input) -> CsvFile:
    return CsvFile(file)


class CsvFile:
    def __init__(self, file: Input) -> None:
        self._file = file
        self.header, self.dialect = read_dialect(file)

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        file, skipped = self._file, Counter[str]()
        parser = CsvParser(file.name, self.dialect, self.dialect.numbers - frozenset(as_text))
        blocks = parser.blocks(file.text, file.listener)
        waiting: list[Table] = []  # from one that ends in what may be totals, until more rows come
        for table, counts in parallel_stream(parser.parse, blocks, _BLOCKS_AT_ONCE):
            skipped += counts
            if len(table):
                yield from waiting
                waiting = []
            if waiting or may_end_in_totals(table):
                waiting.append(table)
            else:
                yield table
        if waiting:
            is_new_data = bool(file.expected.widths)
            yield without_totals(waiting[0], self.header, self.dialect.is_text_first, is_new_data, file.listener)
            yield from waiting[1:]
        if skipped:
            counts_in_words = " and ".join(counted(count, what) for what, count in sorted(skipped.items()))
            file.listener.note(f"{file.name}: skipped {counts_in_words}.")

    def parts(self, readers: int) -> list[TablePart]:
        path, text = self._file.path, self._file.text
        if path is None or not codecs.lookup(text.encoding).name.startswith("utf-8"):
            return []
        parser, file_size = CsvParser(self._file.name, self.dialect, frozenset()), os.path.getsize(path)
        size = parser.block_bytes
        # Many blocks share out well as they are, and a large file's sample must not depend on who reads it.
        if file_size < 8 * size:
            size = file_size // (readers * (file_size // (readers * size) + 1)) + 1
        header, parts, start = replace(self.header, examples=()), [], (text.offset, text.line)
        for block in parser.blocks(text, self._file.listener, size):
            if block.data.strip():
                parts.append(CsvPart(path, file_size, header, self.dialect, size, *start))
            start = text.offset, text.line
        return [*parts[:-1], *(replace(part, is_last=True) for part in parts[-1:])]


@dataclass(frozen=True)
class CsvPart:
    """The block of about `size` bytes that starts at byte `offset`."""

    path: str
    file_size: int
    header: Header
    dialect: Dialect
    size: int
    offset: int
    line: int
    is_last: bool = False

    def table(self, as_text: Collection[int]) -> Table:
        check_unchanged(self.path, self.file_size)
        parser = CsvParser(self.header.source, self.dialect, self.dialect.numbers - frozenset(as_text))
        with open(self.path, "rb") as stream:
            stream.seek(self.offset)
            text = Text(self.header.source, stream, stream.read(1), "utf-8")
            text.line = self.line
            table, _ = parser.parse(next(parser.blocks(text, Listener(), self.size)))
        if self.is_last and may_end_in_totals(table):
            heard = Relay(Listener())
            table = without_totals(table, self.header, self.dialect.is_text_first, False, heard)
            return replace(table, warnings=tuple(heard.warnings))
        return table
