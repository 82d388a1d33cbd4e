"""LIBSVM format: a label, then index:value pairs. Arrays take regular blocks, and a plain parser the rest."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_INDEX
from svmcli.core.threads import parallel_map
from svmcli.core.wording import quoted
from svmcli.io.numerals import number_text, plain_number
from svmcli.io.table import Cells
from svmcli.io.text import Text

BLOCK_CHARACTERS = 1 << 20
_BLOCKS_AT_ONCE = 8
_LINE = re.compile(r"\s*+(?:[^\s:]++)?(?:\s*+(?<!\S)(?:qid|-?\d++): ?[^\s:,;]++)++\s*+")
_COMMENT = re.compile(r"#.*")
_QUERY = re.compile(r"qid:(?<=[ \t]qid:)\S+")
_REGULAR_BYTES = b"0123456789+-.eE: \t\n"
_ONE_NUMBER_A_LINE = bytes.maketrans(b": \t", b"\n\n\n")
_ALL_ON_ONE_LINE = bytes.maketrans(b":\n", b"  ")
_FORM = "A line is a label, then index:value pairs, as in: 1 3:0.5 7:2"


@dataclass(frozen=True)
class Rows:
    """A block in compressed-row form: row i has `indices[starts[i]:starts[i + 1]]`, in rising order."""

    labels: Cells  # "" where a row has none
    starts: Array
    indices: Array
    values: Array
    lines: Array

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, span: slice) -> Rows:
        starts = self.starts[span.start : span.stop + 1]
        part = slice(starts[0], starts[-1])
        return Rows(
            self.labels.take(span),
            starts - starts[0],
            self.indices[part],
            self.values[part],
            self.lines[span],
        )

    def row_of_each_value(self) -> Array:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))


def looks_like_libsvm(head: str) -> bool:
    """Whether the lines with more than a label are mostly index:value pairs."""
    lines = [line for line in _COMMENT.sub("", head).split("\n", 2000)[:2000] if re.search(r"[^\s\d.+-]|\S\s+\S", line)]
    starts = [line if len(line) < 300 else line[:300].rsplit(None, 1)[0] for line in lines[:50]]
    paired = [line for line in starts if _LINE.fullmatch(line)]
    # A damaged line still starts as the format does, and is then reported by the parser.
    return 2 * len(paired) > len(starts) or bool(starts and re.match(r"\s*[-+.\d]+ +[01]:\S+( |$)", starts[0]))


def read_rows(text: Text) -> Iterator[Rows]:
    while True:
        jobs: list[tuple[str, int]] = []
        while len(jobs) < _BLOCKS_AT_ONCE:
            line = text.line
            if not (block := text.take(BLOCK_CHARACTERS)):
                break
            jobs.append((block, line))
        if not jobs:
            return
        yield from filter(len, parallel_map(partial(_parse, text.name, text.repays_pandas), jobs))


def _parse(name: str, use_pandas: bool, job: tuple[str, int]) -> Rows:
    block, line = job
    if "#" in block:
        block = _COMMENT.sub("", block)
    if "q" in block:
        block = _QUERY.sub("", block)
    return parse_regular(block, line, use_pandas) or parse_plain(block, line, name)


def parse_regular(block: str, first_line: int, use_pandas: bool) -> Rows | None:
    """Parse all the numbers in one call, and check the layout with arrays. None if anything is unusual."""
    raw = ("\n" + block).encode()
    if raw.translate(None, _REGULAR_BYTES):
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
    numbers = _numbers(raw, use_pandas)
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


def _numbers(raw: bytes, use_pandas: bool) -> Array | None:
    try:
        if not use_pandas:
            return np.loadtxt([raw.translate(_ALL_ON_ONE_LINE).decode()], ndmin=1)
        import pandas as pd

        column = io.BytesIO(raw.translate(_ONE_NUMBER_A_LINE))
        return pd.read_csv(column, header=None, dtype=np.float64, na_filter=False)[0].to_numpy()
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
    return Rows(Cells.of(labels), np.array(starts), np.array(indices, np.int32), np.array(values), np.array(lines))


def _pair(token: str, place: str) -> tuple[int, float]:
    left, colon, right = token.partition(":")
    index, value = plain_number(left), plain_number(right)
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
