"""svm-scale's range files."""

from __future__ import annotations

import codecs
import math
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_INDEX
from svmcli.core.wording import quoted
from svmcli.io.files import PathLike, input_name, open_input
from svmcli.io.numerals import number_text, plain_number
from svmcli.io.text import Text

_HINT = "Give the file that `svmcli scale --save` or `svm-scale -s` wrote for LIBSVM-format data."


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each feature's `low` goes to `lower` and its `high` to `upper`. Features not listed are dropped."""

    lower: float
    upper: float
    indices: Array  # rising
    low: Array
    high: Array  # never equal to `low`
    label: tuple[float, float, float, float] | None = None  # svm-scale -y: lower, upper, low, high

    def to_text(self) -> str:
        def line(*numbers: float) -> str:
            return " ".join(map(number_text, numbers)) + "\n"

        label = "y\n" + line(*self.label[:2]) + line(*self.label[2:]) if self.label else ""
        features = map(line, self.indices.tolist(), self.low.tolist(), self.high.tolist())
        return label + "x\n" + line(self.lower, self.upper) + "".join(features)


def read_ranges(path: PathLike) -> Ranges:
    name = input_name(path)
    with open_input(path) as stream:
        head = stream.read(1000)
        if head.removeprefix(codecs.BOM_UTF8).split(None, 1)[:1] not in ([b"x"], [b"y"]):
            raise SvmcliError(f"{name} is not a range file, which starts with x or y.", hint=_HINT)
        text, lines = Text(name, stream, head, "utf-8"), []
        while block := text.take(1 << 20):
            lines += block.decode().splitlines()
    rows = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]

    def numbers(at: int, count: int) -> list[float]:
        if at >= len(rows):
            raise SvmcliError(f"{name} is cut short.", hint=_HINT)
        found = [plain_number(word) for word in rows[at][1].split()]
        if len(found) != count or not all(map(math.isfinite, found)):
            raise fault(at, f"{count} numbers")
        return found

    def fault(at: int, expected: str) -> SvmcliError:
        return SvmcliError(
            f"{name}, line {rows[at][0]}: expected {expected}, but found {quoted(rows[at][1])}.", hint=_HINT
        )

    label, start = None, 0
    if rows[0][1].strip() == "y":
        (lower, upper), (low, high) = numbers(1, 2), numbers(2, 2)
        label, start = (lower, upper, low, high), 3
    lower, upper = numbers(start + 1, 2)
    if rows[start][1].strip() != "x":
        raise fault(start, "x")
    if lower >= upper:
        raise fault(start + 1, "a lower bound below the upper")
    table = np.array([numbers(at, 3) for at in range(start + 2, len(rows))]).reshape(-1, 3)
    indices = table[:, 0]
    is_bad = (indices % 1 != 0) | (indices > MAX_INDEX) | (np.diff(indices, prepend=-1) <= 0)
    if is_bad.any():
        raise fault(start + 2 + int(np.argmax(is_bad)), "a whole index above the one before")
    table = table[table[:, 1] != table[:, 2]]
    return Ranges(lower, upper, table[:, 0].astype(np.int64), table[:, 1], table[:, 2], label)
