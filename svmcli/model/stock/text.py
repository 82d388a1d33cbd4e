"""What the two stock formats share: a header of named values, then one line for each row of numbers."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CLASSES, MAX_INDEX, MAX_MAGNITUDE
from svmcli.core.wording import counted, listed, quoted
from svmcli.io.numerals import plain_numbers
from svmcli.model.decision import DecisionFunction
from svmcli.model.file import MOST_BYTES
from svmcli.model.tasks import Task

DAMAGED = "The model file is damaged. Restore it from a copy, or train the model again."
# In bytes: room for a support vector of several million values.
LONGEST_LINE = 2**27
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class StockModel:
    """Classes are numbered in the order of their labels, and the function's columns are `indices`."""

    solver: str
    kind: str  # the file's svm_type or solver_type
    task: Task
    loss: str | None
    labels: list[int]
    indices: Array
    function: DecisionFunction
    penalty: str = "l2"
    log_odds: tuple[float, float] | None = None  # of class 1 of two: slope * score + intercept


class ModelText:
    """Nothing is allocated on the header's word: memory follows the lines that are really there."""

    def __init__(self, start: bytes, stream: IO[bytes], name: str) -> None:
        self.name, self._stream, self._start = name, stream, start
        self._header: dict[str, tuple[int, list[str]]] = {}
        self._line = self._size = 0

    def read_header(self, keys: Collection[str], last: str) -> None:
        while True:
            lines = self._take(0)
            if not lines:
                raise self.fault(self._line, f"the file is cut short, before the line {last!r}")
            key, *words = lines[0].split(None, MAX_CLASSES**2) or [""]
            if key == last and not words:
                return
            if key not in keys or key in self._header:
                raise self.fault(self._line, f"expected a new setting or {last!r}, but found {quoted(lines[0])}")
            self._header[key] = self._line, words

    def __contains__(self, key: str) -> bool:
        return key in self._header

    def word(self, key: str, choices: Collection[str]) -> str:
        word = " ".join(self._words(key))
        if word not in choices:
            raise self.bad_setting(key, f"is {quoted(word)}, not one of {listed(list(choices), 20)}")
        return word

    def numbers(self, key: str, count: int) -> Array:
        words = self._words(key)
        return self.table([words], count, self._header[key][0])[0]  # type: ignore[no-any-return]

    def integers(self, key: str, count: int, low: int = 0, high: int = MAX_INDEX) -> list[int]:
        values = self.numbers(key, count)
        if (is_bad := (values % 1 != 0) | (values < low) | (values > high)).any():
            raise self.bad_setting(key, f"holds {values[is_bad][0]:g}, not a whole number from {low:,} to {high:,}")
        return [int(value) for value in values]

    def classes(self, task: Task) -> tuple[list[int], Array]:
        """The labels in rising order, and the place there of each label as the file lists them."""
        if not task.learns_classes:  # in a one-class model, above zero is the ordinary class
            return [int(label) for label in task.fixed_classes], np.arange(len(task.fixed_classes))[::-1]
        (count,) = self.integers("nr_class", 1, 1, MAX_CLASSES)
        labels = self.integers("label", count, -MAX_INDEX)
        if count == 1:
            raise SvmcliError(
                f"{self.name} was trained on one class, so it can only ever say {labels[0]}.",
                hint="Train on two classes or more, or use `svmcli train --task outliers`.",
            )
        if len(set(labels)) < count:
            raise self.bad_setting("label", "names a class twice")
        return sorted(labels), np.argsort(np.argsort(labels))

    def body(self, count: int, noun: str) -> Iterator[tuple[int, list[str]]]:
        """Exactly `count` lines, in blocks, each with the number of its first line."""
        first = self._line + 1
        while lines := self._take(_BLOCK_BYTES):
            start = self._line + 1 - len(lines)
            wanted = max(first + count - start, 0)
            if wanted:
                yield start, lines[:wanted]
            if "".join(lines[wanted:]).strip() or self._line > first + count + 1000:
                raise self.fault(first + count, f"the file goes on after its {counted(count, noun)}")
        if (found := self._line + 1 - first) < count:
            raise self.fault(self._line, f"the file is cut short, with {found:,} of its {counted(count, noun)}")

    def table(self, rows: list[list[str]], width: int, first_line: int) -> Array:
        for line, row in enumerate(rows, first_line):
            if len(row) != width:
                raise self.fault(line, f"expected {counted(width, 'number')}, but found {len(row):,}")
        words = [word for row in rows for word in row]
        values = plain_numbers(words, ".")
        if (is_bad := ~(np.abs(values) <= MAX_MAGNITUDE)).any():
            at = int(is_bad.argmax())
            if words[at].lstrip("+-") in ("inf", "nan"):
                raise SvmcliError(
                    f"{self.name}, line {first_line + at // width}: it holds {words[at]}, so its training failed.",
                    hint="Train again, with scaled features, no nan or inf in the data, and class weights above 0.",
                )
            raise self.fault(
                first_line + at // width, f"expected a number below {MAX_MAGNITUDE:g}, but found {quoted(words[at])}"
            )
        return values.reshape(len(rows), width)

    def bad_setting(self, key: str, cause: str) -> SvmcliError:
        return self.fault(self._header[key][0], f"{key} {cause}")

    def fault(self, line: int, cause: str) -> SvmcliError:
        return SvmcliError(f"{self.name}, line {line}: {cause}.", DAMAGED)

    def _words(self, key: str) -> list[str]:
        if key not in self._header:
            raise self.fault(len(self._header) + 1, f"the header ends without {key}")
        return self._header[key][1]

    def _take(self, size: int) -> list[str]:
        """Whole lines: one, and about `size` bytes more."""
        first, newline, self._start = self._start.partition(b"\n")
        block = first + newline if newline else first + self._stream.read(size) + self._stream.readline(LONGEST_LINE)
        *lines, unfinished = block.decode("ascii", "replace").split("\n")
        self._line, self._size = self._line + len(lines), self._size + len(block)
        if len(unfinished) >= LONGEST_LINE or self._size > MOST_BYTES:
            limits = f"{LONGEST_LINE >> 20} MB a line and {MOST_BYTES >> 30} GB in all"
            raise self.fault(self._line + 1, f"the file is larger than a model can be, which is {limits}")
        # The stock programs end every line, so this is the only sign of a last number that lost digits.
        if unfinished.strip():
            raise self.fault(self._line + 1, "the file is cut short in the middle of this line")
        return lines


def just_above(bias: Array) -> Array:
    """A bias under which `score > 0` holds wherever `score >= 0` did. It hands a tie to the other side."""
    return np.where(bias == 0, 1e-300, np.nextafter(bias, np.inf))
