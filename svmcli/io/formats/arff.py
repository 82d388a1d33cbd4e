"""Weka's ARFF, dense or sparse, read by liac-arff."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from typing import Any

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.wording import counted, quoted
from svmcli.io.rows import Rows, RowSource
from svmcli.io.source import Input
from svmcli.io.table import Cells, Header, Table, check_columns

TITLE = "an ARFF file"
MOST_SPARSE_COLUMNS = 2_000  # sparse rows with more attributes than this are words, and stay sparse
_BLOCK_CELLS = 1 << 19
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_CONTENT = re.compile(rf"""(?:[^%'"]++|{_QUOTED}|['"])*+""")  # a line up to its comment
_VALUE = rf"""\s*+(?:{_QUOTED}|[^,\s'"{{}}]++)\s*+"""
_SEPARATOR = re.compile(rf"({_QUOTED})|\s*+,\s*+|\s++")
_ATTRIBUTE = re.compile(
    rf"(?i)@attribute\s++(?P<name>{_QUOTED}|[^\s{{]++)\s*+(?:(?P<nominal>\{{{_VALUE}(?:,{_VALUE})*+\}})"
    r"|(?P<numeric>numeric|real|integer)(?:\s*+[\[(].*)?|string|(?P<date>date)\s*+(?P<pattern>.*))"
)
# Of Java's SimpleDateFormat. A pattern with other letters is told from its cells, as in CSV.
_DATE_CODES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_CODES |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p", "mm": "%M", "ss": "%S", "SSS": "%f"}
_DATE_CODES |= {"EEEE": "%A", "EEE": "%a", "Z": "%z", "XXX": "%z"}
_YEARS_AHEAD = 20  # Java puts a year of two digits no further in the future


def recognises(file: Input) -> bool:
    start = file.head[: 1 << 18].replace(b"\0", b"")  # which lets UTF-16 be seen too
    return bool(re.match(rb"(?i)[\xef\xbb\xbf\xfe\xff]*+(?:%[^\r\n]*+|\s++)*+@relation\s", start))


def read(file: Input) -> ArffTable | RowSource:
    table = ArffTable(file)
    was_sparse = file.expected.first_index is not None
    if table.is_wide and (was_sparse or (table.is_sparse and not file.options.target and not file.expected.widths)):
        return RowSource(file.name, "line", table.sparse_rows())
    return table


class ArffTable:
    """liac-arff knows no dates, cuts the fractions off integers, and trips on names: it is shown a plainer header."""

    def __init__(self, file: Input) -> None:
        self._name, self._line, self._content = file.name, 0, ""
        self._lines = self._read_lines(file)
        self._attributes: list[re.Match[str]] = []
        for content in self._lines:
            if content.lower() == "@data":
                break
            if attribute := _ATTRIBUTE.fullmatch(content):
                self._attributes.append(attribute)
            elif not content.lower().startswith("@relation"):
                raise self._error("is not an attribute that can be read", "Its type is numeric, string, date or {a,b}.")
            check_columns(file.name, len(self._attributes))
        if not self._attributes or self._content.lower() != "@data":
            raise SvmcliError(f"{file.name} has no @attribute lines, or no @data line.", hint="Copy or save it again.")
        names = [_unquoted(attribute["name"]) for attribute in self._attributes]
        nominal = frozenset(i for i, attribute in enumerate(self._attributes) if attribute["nominal"])
        self.header = Header(file.name, names, True, "line", categories=nominal)
        self._first = list(islice(self._lines, 1))
        self.is_sparse = self._content.startswith("{")
        self.is_wide = len(names) > MOST_SPARSE_COLUMNS and all(found["numeric"] for found in self._attributes[:-1])

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        for rows, lines in self._blocks("DENSE_GEN", max(_BLOCK_CELLS // len(self._attributes), 1)):
            columns = enumerate(zip(*rows, strict=True))
            yield Table([self._cells(i, values, i in as_text, lines) for i, values in columns], lines)

    def sparse_rows(self) -> Iterator[Rows]:
        """The last attribute is the label, and the others are indices from 1."""
        last = len(self._attributes) - 1
        for rows, lines in self._blocks("LOD_GEN" if self.is_sparse else "DENSE_GEN", 1000):
            rows = [row if isinstance(row, dict) else dict(enumerate(row)) for row in rows]
            labels = self._cells(last, [row.pop(last, self._omitted_label) for row in rows], True, lines)
            starts = np.cumsum([0, *map(len, rows)])
            indices, values = np.array([pair for row in rows for pair in sorted(row.items())], float).reshape(-1, 2).T
            if not np.isfinite(values).all():
                line = lines[np.searchsorted(starts, np.argmin(np.isfinite(values)), side="right") - 1]
                raise SvmcliError(f"{self._name}, line {line}: a value is missing or infinite.", hint="Set it to 0.")
            yield Rows(labels, starts, indices.astype(np.int32) + 1, values, lines)

    def _read_lines(self, file: Input) -> Iterator[str]:
        while (first := file.text.line) and (block := file.text.take(1 << 20)):
            for number, line in enumerate(map(bytes.decode, block.splitlines()), first):
                if content := (found[0] if "%" in line and (found := _CONTENT.match(line)) else line).strip():
                    self._line, self._content = number, content
                    yield content

    def _blocks(self, form: str, size: int) -> Iterator[tuple[list[Any], Any]]:
        """Rows in one of liac-arff's forms, and their lines."""
        import arff

        def content() -> Iterator[str]:
            yield "@relation data"
            for i, found in enumerate(self._attributes):
                yield f"@attribute a{i} {found['nominal'] or ('numeric' if found['numeric'] else 'string')}"
            yield "@data"
            # A string or date that a sparse row omits has no value. liac-arff would give it the text 0.
            gaps = [f"{i} ?" for i, found in enumerate(self._attributes) if not (found["nominal"] or found["numeric"])]
            for line in chain(self._first, self._lines):
                if line.startswith("{"):
                    yield "{" + ",".join(gaps) + ("," if gaps and line[1:].strip() != "}" else "") + line[1:]
                else:  # Weka parts values by tabs and spaces too
                    yield _SEPARATOR.sub(lambda found: found[1] or ",", line) if " " in line or "\t" in line else line

        with self._reporting():
            decoded = arff.load(content(), return_type=getattr(arff, form))
            label_type = decoded["attributes"][-1][1]
            self._omitted_label = label_type[0] if isinstance(label_type, list) else 0.0
            numbered = ((row, self._line) for row in decoded["data"])
            while block := list(islice(numbered, size)):
                yield [row for row, _ in block], np.array([line for _, line in block])

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        import arff

        try:
            yield
        except arff.BadNominalValue:
            raise self._error("has a value that its attribute does not list", "Correct it, or list it.") from None
        except arff.BadNumericalValue:
            raise self._error("has text where an attribute is numeric", "Correct it, or write ? for none.") from None
        except (arff.ArffException, ValueError, TypeError):
            raise self._error(
                f"is not a row of {counted(len(self._attributes), 'value')}",
                "Part the values by commas, and quote those with spaces. Put a row's {weight} in an attribute.",
            ) from None

    def _cells(self, position: int, values: Sequence[Any], as_text: bool, lines: Any) -> Cells:
        attribute = self._attributes[position]
        if attribute["numeric"]:
            return Cells.of_numbers(np.array(values, np.float64), as_text)
        cells = Cells.of(value or "" for value in values)
        pattern = _unquoted(attribute["pattern"] or "")
        pieces = [found[0] for found in re.finditer(r"'[^']*'|(.)\1*", pattern)]
        if "d" not in pattern or any(piece.isalpha() and piece not in _DATE_CODES for piece in pieces):
            return cells
        codes, days = "".join(_DATE_CODES.get(piece, piece.strip("'")) for piece in pieces), []
        for number, text in enumerate(cells.texts or ()):
            try:
                days.append(text and _iso_date(text, codes))
            except (ValueError, re.error):
                place = f"{self._name}, line {lines[np.argmax(cells.values == number)]}"
                message = f"{place}: {quoted(text)} is not a date of the form {quoted(pattern)}."
                raise SvmcliError(message, hint="Correct it, or write ? for none.") from None
        return Cells.of(days[code] for code in cells.values.tolist())

    def _error(self, fault: str, hint: str) -> SvmcliError:
        return SvmcliError(f"{self._name}, line {self._line}: {quoted(self._content)} {fault}.", hint=hint)


def _iso_date(text: str, codes: str) -> str:
    moment = datetime.strptime(text, codes)
    if "%y" in codes:
        last = datetime.now().year + _YEARS_AHEAD
        moment = moment.replace(year=last - (last - moment.year) % 100)
    return str(moment if "%H" in codes or "%I" in codes else moment.date())


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]).strip() if text.startswith(("'", '"')) else text
