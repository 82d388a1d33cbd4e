"""LIBSVM format: a label, then index:value pairs. Arrays take regular blocks, and a plain parser the rest."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_INDEX
from svmcli.core.threads import parallel_stream
from svmcli.core.wording import quoted
from svmcli.io.numerals import number_text, plain_number
from svmcli.io.rows import Rows, RowSource
from svmcli.io.source import Input
from svmcli.io.table import Cells
from svmcli.io.text import Text, with_line_feeds

TITLE = "LIBSVM format"
BLOCK_BYTES = 1 << 20
_BLOCKS_AT_ONCE = 8
# pyarrow parses numbers several times as fast as numpy, which repays its import from about this size on.
_ARROW_FROM_BYTES = 1 << 21
_LINE = re.compile(r"\s*+(?:[^\s:]++)?(?:\s*+(?<!\S)(?:[a-z]{3,4}|[-+]?\d++): ?[^\s:,;]++)++\s*+")
_COMMENT = re.compile(r"#.*")
_QUERY = re.compile(r"qid:(?<=[ \t]qid:)\S+")
_REGULAR_BYTES = b"0123456789+-.eE: \t\n"
_ONE_NUMBER_A_LINE = bytes.maketrans(b": \t", b"\n\n\n")
_ALL_ON_ONE_LINE = bytes.maketrans(b":\n", b"  ")
_FORM = "A line is a label, then index:value pairs, as in: 1 3:0.5 7:2"


def recognises(file: Input) -> bool:
    if file.expected.first_index is not None or file.options.delimiter:
        return file.expected.first_index is not None
    head = file.text.head(1 << 16)
    # One column of clock times also looks like index:value pairs.
    return _has_pairs(head) and not file.expected.matches(head.split("\n", 1)[:1])


def read(file: Input) -> RowSource:
    if file.options.format is None and file.expected.first_index is None:
        file.listener.note(f"{file.name}: read as LIBSVM format (--format).")
    return RowSource(file.name, "line", _read_rows(file.text))


def _has_pairs(head: str) -> bool:
    """Whether the lines with more than a label are mostly index:value pairs."""
    lines = [line for line in _COMMENT.sub("", head).split("\n", 2000)[:2000] if re.search(r"[^\s\d.+-]|\S\s+\S", line)]
    starts = [line if len(line) < 300 else line[:300].rsplit(None, 1)[0] for line in lines[:50]]
    paired = [line for line in starts if _LINE.fullmatch(line)]
    # A damaged line still starts as the format does, and is then reported by the parser.
    return 2 * len(paired) > len(starts) or bool(starts and re.match(r"\s*[-+.\d]+ +[01]:\S+( |$)", starts[0]))


def _read_rows(text: Text) -> Iterator[Rows]:
    use_arrow = len(text.peek(2 * _ARROW_FROM_BYTES)) > _ARROW_FROM_BYTES

    def jobs() -> Iterator[tuple[int, bytes]]:
        while (job := (text.line, text.take(BLOCK_BYTES)))[1]:
            yield job

    yield from parallel_stream(partial(parse_block, text.name, use_arrow), jobs(), _BLOCKS_AT_ONCE)


def parse_block(name: str, use_arrow: bool, job: tuple[int, bytes]) -> Rows:
    line, data = job[0], with_line_feeds(job[1])
    block = data.decode()
    if "#" in block:
        block = _COMMENT.sub("", block)
    if "q" in block:
        block = _QUERY.sub("", block)
    rows = parse_regular(block, line, use_arrow) or parse_plain(block.rstrip(), line, name)
    if len(rows) and rows.lines[0] == line and rows.lines[-1] - line + 1 == len(rows) and data[-2:].strip():
        return rows
    array = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(array == ord("\n"))
    is_empty = np.ones(len(ends), bool)
    is_empty[rows.lines - line] = is_empty[np.searchsorted(ends, np.flatnonzero(array == ord("#")))] = False
    return replace(rows, empty_lines=line + np.flatnonzero(is_empty))


def parse_regular(block: str, first_line: int, use_arrow: bool = False) -> Rows | None:
    """Parse all the numbers in one call, and check the layout with arrays. None if anything is unusual."""
    raw = ("\n" + block).encode()
    if b":" not in raw or raw.translate(None, _REGULAR_BYTES):
        return None
    data = np.frombuffer(raw, np.uint8)
    is_colon = data == ord(":")
    is_gap = (data <= ord(" ")) | is_colon
    edges = np.flatnonzero(is_gap[1:] != is_gap[:-1])
    before, last = edges[0::2], edges[1::2]  # around each token: the byte before it, and its last
    is_value, is_index = is_colon[before], is_colon[1:][last]
    pairs = np.count_nonzero(is_colon)
    if not pairs or np.count_nonzero(is_value) != pairs or np.count_nonzero(is_index) != pairs:
        return None
    line_starts = np.searchsorted(before, np.flatnonzero(data == ord("\n")))
    lines = np.flatnonzero(np.diff(line_starts))
    label_at = np.flatnonzero(~(is_value | is_index))
    if (is_value & is_index).any() or not np.array_equal(label_at, line_starts[lines]):
        return None
    numbers = _numbers(raw, use_arrow)
    if numbers is None or len(numbers) != len(before) or not np.isfinite(numbers).all():
        return None
    value_at = np.flatnonzero(is_value)
    indices, values = numbers[value_at - 1], numbers[value_at]
    if indices.min() < 0 or indices.max() > MAX_INDEX:
        return None
    whole = indices.astype(np.int32)
    starts = np.append((label_at - np.arange(len(label_at))) // 2, pairs)
    is_rising = np.ones(pairs + 1, bool)
    is_rising[1:-1] = whole[1:] > whole[:-1]
    is_rising[starts] = True
    if not is_rising.all() or (whole != indices).any():
        return None
    spans = zip(before[label_at].tolist(), last[label_at].tolist(), strict=True)
    return Rows(Cells.of([block[start:stop] for start, stop in spans]), starts, whole, values, lines + first_line)


def _numbers(raw: bytes, use_arrow: bool) -> Array | None:
    if use_arrow:
        from svmcli.io import arrow

        columns = arrow.read_csv(raw.translate(_ONE_NUMBER_A_LINE), ",", [arrow.NUMBER], null_values=[])
        return None if columns is None else arrow.to_numbers(columns[0])
    try:
        return np.loadtxt([raw.translate(_ALL_ON_ONE_LINE).decode()], ndmin=1)
    except ValueError:
        return None


def parse_plain(block: str, first_line: int, name: str) -> Rows:
    labels, lines, starts = [], [], [0]
    indices: list[int] = []
    values: list[float] = []
    for line, content in enumerate(block.split("\n"), first_line):
        tokens = re.sub(r":[ \t]+(?=[^\s:]+(?:\s|$))", ":", content).split()
        if not tokens:
            continue
        place = f"{name}, line {line}"
        label = "" if ":" in tokens[0] else tokens.pop(0)
        if "," in label or ";" in label:
            raise SvmcliError(
                f"{place}: {quoted(label)} is not one label, so this is not LIBSVM format with one label a row.",
                hint=f"{_FORM}. `svmcli convert` writes that from CSV.",
            )
        row: dict[int, float] = {}
        for token in tokens:
            index, value = _pair(token, place)
            if index in row:
                raise SvmcliError(f"{place}: index {index} is repeated.", hint="Give each index once in a row.")
            row[index] = value
        ordered = sorted(row)
        indices += ordered
        values += [row[index] for index in ordered]
        labels.append(label)
        lines.append(line)
        starts.append(len(indices))
    arrays = np.array(starts), np.array(indices, np.int32), np.array(values), np.array(lines, np.int64)
    return Rows(Cells.of(labels), *arrays)


def _pair(token: str, place: str) -> tuple[int, float]:
    left, colon, right = token.partition(":")
    index, value = plain_number(left), plain_number(right)
    if left == "cost":
        raise SvmcliError(
            f"{place}: {quoted(token)} is SVMlight's weight for the row, which LIBSVM format does not have.",
            hint="Remove it, or give the data as CSV and name the column of weights with --weight.",
        )
    if not colon or not index.is_integer() or index < 0:
        raise SvmcliError(f"{place}: {quoted(token)} is not an index:value pair.", hint=_FORM)
    if index > MAX_INDEX:
        raise SvmcliError(
            f"{place}: the index in {quoted(token)} is above the limit of {MAX_INDEX:,}.",
            hint="Number the features from 1.",
        )
    if not math.isfinite(value):
        raise SvmcliError(
            f"{place}: the value in {quoted(token)} is not a finite number.",
            hint="Correct it, or leave the pair out to mean 0.",
        )
    return int(index), value


def libsvm_lines(
    labels: Sequence[str],
    starts: Array,
    indices: Array,
    values: Array,
    spell: Callable[[float], str] = number_text,
) -> str:
    """Write rows, by default with every digit of their values. Zeros are left out."""
    kept = np.flatnonzero(values)
    bounds = np.searchsorted(kept, starts).tolist()
    pairs = [f"{i}:{spell(v)}" for i, v in zip(indices[kept].tolist(), values[kept].tolist(), strict=True)]
    # A row with no label and no values still needs a line that is not blank.
    rows = (" ".join([label, *pairs[bounds[i] : bounds[i + 1]]]).lstrip() or "1:0" for i, label in enumerate(labels))
    return "".join(row + "\n" for row in rows)
