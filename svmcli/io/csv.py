"""Reading CSV in blocks: a library takes the regular ones, and the plain parser takes the rest."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CELL, MAX_COLUMNS
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.threads import parallel_map
from svmcli.core.wording import counted, quoted
from svmcli.io.header import Expected
from svmcli.io.numerals import is_number
from svmcli.io.records import Record, Splitter
from svmcli.io.regular_rows import has_regular_quotes, regular_columns
from svmcli.io.sniff import read_dialect
from svmcli.io.table import Cells, Heading, Table
from svmcli.io.text import Text

BLOCK_CHARACTERS = 1 << 22
# A smaller block is soon done by the plain parser, which needs no checks that its rows are regular.
LEAST_QUICK_BLOCK = 1 << 19
_BLOCKS_AT_ONCE = 4
_TOTALS = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt|totale|totaal|suma|итого|合计|总计|合計):?\s*")
_SUMMARIES = re.compile(r"(?i)\s*(average|mean|median|count|min|max):?\s*")  # ordinary words, unless beside totals

Parsed = tuple[Table, Counter[str]]  # the rows, and counts of the lines that were none


class CsvFile:
    unit = "line"

    def __init__(self, text: Text, options: ReadOptions, expected: Expected, listener: Listener) -> None:
        self._text, self._listener = text, listener
        self.dialect = read_dialect(text, options, expected, listener)
        self.heading = Heading(text.name, self.dialect.names, self.dialect.header is not None, self.dialect.zero_padded)
        self.decimal = self.dialect.decimal
        self._width = len(self.dialect.names)
        self._has_warned_of_quote = False

    def tables(self, as_typed: Collection[int]) -> Iterator[Table]:
        skipped: Counter[str] = Counter()
        previous = None
        for table, counts in self._blocks(frozenset(as_typed)):
            skipped += counts
            if len(table):
                self._check_cell_lengths(table)
                if previous:
                    yield previous
                previous = table
        if previous and (last := self._without_totals(previous)):
            yield last
        if skipped:
            counts_in_words = " and ".join(counted(count, what) for what, count in sorted(skipped.items()))
            self._listener.note(f"{self._text.name}: skipped {counts_in_words}.")

    def _blocks(self, as_typed: frozenset[int]) -> Iterator[Parsed]:
        text, parse = self._text, partial(self._parse, as_typed)
        # pandas pays for each column of each block, so wide tables get larger blocks.
        size = BLOCK_CHARACTERS * min(1 + self._width // 200, 4)
        waiting: list[tuple[str, int]] = []
        while True:
            line = text.line
            block = text.take(size)
            is_regular = len(block) > LEAST_QUICK_BLOCK and has_regular_quotes(block, self.dialect.delimiter)
            if is_regular:
                waiting.append((block, line))
            if waiting and (not is_regular or len(waiting) == _BLOCKS_AT_ONCE):
                yield from parallel_map(parse, waiting)
                waiting = []
            if not block:
                return
            if not is_regular:
                splitter = Splitter(self.dialect.delimiter, self._width + self.dialect.spare)
                yield self._tabulate(splitter.records(block, partial(text.take, 1 << 16)), line, as_typed)
                text.put_back(splitter.rest)

    def _parse(self, as_typed: frozenset[int], job: tuple[str, int]) -> Parsed:
        block, line = job
        rows, places, blanks = block, None, 0
        if block[0] == "\n" or "\n\n" in block:
            lines = block.split("\n")[:-1]
            places = np.flatnonzero(list(map(len, lines)))
            rows, blanks = "".join(f"{row}\n" for row in lines if row), len(lines) - len(places)
        if rows and (columns := regular_columns(rows, self.dialect, as_typed, self._text.repays_pandas)):
            places = np.arange(len(columns[0])) if places is None else places
            return Table(columns, line + places), Counter({"empty row": blanks})
        return self._tabulate(Splitter(self.dialect.delimiter).records(block), line, as_typed)

    def _tabulate(self, records: Iterator[Record], first_line: int, as_typed: frozenset[int]) -> Parsed:
        width, header = self._width, self.dialect.header
        rows, lines, skipped = [], [], Counter[str]()
        for record in records:
            cells, line = record.cells, first_line + record.line
            fits = len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip())
            if not cells[0].strip() and not "".join(cells).strip() and not (width == 1 and '"' in record.raw):
                skipped["empty row"] += 1
            elif record.raw.startswith(("#", "```")) and self._is_comment(record.raw, fits):
                skipped["comment line"] += 1
            elif header and record.raw.removeprefix("\ufeff") == header.raw and width > 1:
                skipped["repeated header"] += 1
            elif not fits:
                found = counted(len(cells), "cell") + " or more" * (len(cells) > MAX_COLUMNS)
                raise SvmcliError(
                    f"{self._text.name}, line {line}: the row has {found}, "
                    f"but the table has {counted(width, 'column')}: {quoted(record.raw)}.",
                    hint="Correct the row, and put quotes around a cell that holds the separator. "
                    "If the table itself was misjudged, pass --delimiter or --skip-lines.",
                )
            else:
                rows.append(cells[:width])
                lines.append(line)
                if record.doubtful and not self._has_warned_of_quote:
                    self._has_warned_of_quote = True
                    self._listener.warn(
                        f"{self._text.name}, line {line}: "
                        "a quote joins lines that each look like a whole row. "
                        "They were read as one row; if the quote is a stray one, remove it."
                    )
        columns = [Cells.of(cells) for cells in zip(*rows, strict=True)]
        columns = [cells if i in as_typed else cells.with_numbers(self.decimal) for i, cells in enumerate(columns)]
        return Table(columns, np.array(lines, dtype=np.int64)), skipped

    def _is_comment(self, raw: str, fits: bool) -> bool:
        """A line that starts with # is data if it has the table's width and could be: a colour, a hashtag."""
        return not fits or (not self.dialect.text_first and bool(re.match(r"#+ |```", raw)))

    def _check_cell_lengths(self, table: Table) -> None:
        for name, cells in zip(self.heading.names, table.columns, strict=True):
            if cells.texts and len(longest := max(cells.texts, key=len)) > MAX_CELL:
                line = table.lines[cells.as_list().index(longest)]
                raise SvmcliError(
                    f"{self._text.name}, line {line}: a cell of column {quoted(name)} is longer than "
                    f"the limit of {MAX_CELL:,} characters.",
                    hint="Shorten it.",
                )

    def _without_totals(self, table: Table) -> Table:
        """Drop the last rows if they are a spreadsheet's totals, with any averages and the like beside them."""
        if self._width == 1 or not any(map(_TOTALS.fullmatch, table.columns[0].texts)):
            return table
        titles, end = table.columns[0].as_list(), len(table)
        while end and (_TOTALS.fullmatch(title := titles[end - 1]) or _SUMMARIES.fullmatch(title)):
            others = [cells.text_at(end - 1) for cells in table.columns[1:]]
            if titles.count(title) > 1 or not all(is_number(cell) or not cell.strip() for cell in others):
                break
            end -= 1
        if not any(map(_TOTALS.fullmatch, titles[end:])):
            return table
        rows = counted(len(table) - end, "row")
        self._listener.warn(f"{self._text.name}, line {table.lines[end]}: skipped what looks like {rows} of totals.")
        return table.take(slice(end))
