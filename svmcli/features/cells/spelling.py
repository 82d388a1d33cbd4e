"""When two spellings are one label or category."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.numerals import is_missing, number_text, plain_number
from svmcli.io.table import visible

BOOLEANS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_TYPOGRAPHY = str.maketrans("‘’“”–−", "''\"\"--")
_FLOAT_DIGITS = 15


def code_key(text: str, decimal: str = ".") -> str:
    """Spaces and typography never matter, nor the case of yes and no, nor the .0 that pandas adds.

    >>> code_key(" Yes "), code_key("07.0"), code_key("1,50", ","), code_key("Spam")
    ('yes', '07', '1.50', 'Spam')
    """
    if not text.isascii() or "\0" in text:
        text = visible(text).translate(_TYPOGRAPHY)
    text = " ".join(text.split())
    if text.lower() in BOOLEANS:
        return text.lower()
    if decimal in text and re.fullmatch(rf"-?\d+[{decimal}]\d+", text):
        return re.sub(r"\.0$", "", text.replace(",", "."))
    return text


def value_key(text: str, decimal: str = ".") -> str:
    """Also ignores the way a number is written.

    >>> value_key("+1.0"), value_key("01")
    ('1', '1')
    """
    text = code_key(text, decimal)
    if text[:1] in "+-.,0123456789iI" and not (len(text) > _FLOAT_DIGITS and text.isdigit()):
        number = plain_number(text.replace(decimal, "."))
        if number == number:
            return number_text(number)
    return text


def loose_key(text: str, decimal: str = ".") -> str:
    """Also ignores letter case, a final full stop and single quotes around the value."""
    return value_key(re.sub(r"^'(.+)'$|^(.+)\.$", r"\1\2", value_key(text, decimal)).casefold())


def is_finite_number(text: str, decimal: str = ".") -> bool:
    return math.isfinite(plain_number(value_key(text, decimal)))


def unquoted(texts: Sequence[str]) -> Sequence[str]:
    """Weka and Python put single quotes around every value of a column. They are no part of it."""
    present = [text.strip() for text in texts if not is_missing(text)]
    if present and all(len(text) > 2 and text[0] == text[-1] == "'" for text in present):
        return [text if is_missing(text) else text.strip()[1:-1] for text in texts]
    return texts


@dataclass(frozen=True)
class KnownValues:
    """Finds a value of training as it was spelt or, where just one fits, more loosely."""

    names: Sequence[str]
    decimal: str = "."

    @cached_property
    def _by_key(self) -> dict[Callable[[str, str], str], dict[str, list[int]]]:
        return {}

    def _index(self, key: Callable[[str, str], str]) -> dict[str, list[int]]:
        if key not in self._by_key:
            alike: dict[str, list[int]] = {}
            for i, name in enumerate(self.names):
                alike.setdefault(key(name, self.decimal), []).append(i)
            self._by_key[key] = alike
        return self._by_key[key]

    def find(self, text: str, decimal: str = ".", *, loosely: bool = True) -> int:
        """Its number, or -1."""
        for key in (code_key, value_key, loose_key)[: 2 + loosely]:
            if len(alike := self._index(key).get(key(text, decimal), [])) == 1:
                return alike[0]
        return -1

    def lookalikes(self) -> list[str]:
        """The first words that differ only loosely, if any do."""
        for alike in self._index(loose_key).values():
            if len(alike) > 1 and len({value_key(self.names[i], self.decimal) for i in alike}) > 1:
                return [self.names[i] for i in alike]
        return []


@dataclass(frozen=True)
class Levels:
    """The distinct values of a column, in order of their keys. An empty cell has the key ""."""

    keys: list[str]
    spellings: list[list[str]]  # the commonest first
    counts: Array
    of_text: Array  # the level of each text

    @staticmethod
    def of(texts: Sequence[str], counts: Array, decimal: str, *, ignore_case: bool, are_codes: bool = False) -> Levels:
        """Among numbers, 01 and 1 are one value. Among codes, or beside any text, they are two."""
        are_codes = are_codes or any(
            re.fullmatch(r"\s*0\d\d+\s*", text) or not (is_finite_number(text, decimal) or is_missing(text))
            for text in texts
        )
        keys = [(code_key if are_codes else value_key)(text, decimal) for text in texts]
        keys = [key.casefold() for key in keys] if ignore_case else keys
        members: dict[str, list[int]] = {}
        for i, key in enumerate(keys):
            members.setdefault(key, []).append(i)
        ordered = sorted(members)
        number = {key: i for i, key in enumerate(ordered)}
        of_text, rows = np.array([number[key] for key in keys], dtype=np.int32), counts.tolist()
        spellings = [[texts[i] for i in sorted(members[key], key=lambda i: (-rows[i], texts[i]))] for key in ordered]
        return Levels(ordered, spellings, np.bincount(of_text, counts).astype(np.int64), of_text)

    def merged_codes(self) -> list[str]:
        """The first spellings that are one number but may be different codes, as 01 and 1 or 1.1 and 1.10 are."""
        for key, spellings in zip(self.keys, self.spellings, strict=True):
            codes = {text.strip() for text in spellings if re.fullmatch(r"\s*\d+(\.\d*[1-9]\d*|[eE]\d+)?\s*", text)}
            if key and len(codes) > 1:
                return sorted(codes)
        return []
