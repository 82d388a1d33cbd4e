"""When two spellings are one label or category."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.numerals import number_text, plain_number
from svmcli.io.table import visible

BOOLEANS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_TYPOGRAPHY = str.maketrans("‘’“”–−", "''\"\"--")


def value_key(text: str, decimal: str = ".") -> str:
    """Spaces and typography never matter, nor the case of yes and no, nor the way a number is written.

    >>> value_key(" Yes "), value_key("+1.0"), value_key("Spam")
    ('yes', '1', 'Spam')
    """
    if not text.isascii() or "\0" in text:
        text = visible(text).translate(_TYPOGRAPHY)
    text = " ".join(text.split())
    if text.lower() in BOOLEANS:
        return text.lower()
    if text[:1] in "+-.,0123456789iI" and not (len(text) > 15 and text.isdigit()):
        number = plain_number(text.replace(decimal, "."))
        if number == number:
            return number_text(number)
    return text


def loose_key(key: str) -> str:
    """Also ignores letter case, a final full stop and single quotes around the value."""
    return value_key(re.sub(r"^'(.+)'$|^(.+)\.$", r"\1\2", key).casefold())


@dataclass(frozen=True)
class KnownValues:
    """Finds a value of training by its key or, where just one fits, loosely."""

    names: Sequence[str]
    decimal: str = "."

    @cached_property
    def exact(self) -> dict[str, int]:
        return {value_key(name, self.decimal): i for i, name in enumerate(self.names)}

    @cached_property
    def loose(self) -> dict[str, list[int]]:
        alike: dict[str, list[int]] = {}
        for key, i in self.exact.items():
            alike.setdefault(loose_key(key), []).append(i)
        return alike

    def find(self, key: str) -> int:
        if key in self.exact:
            return self.exact[key]
        alike = self.loose.get(loose_key(key), [])
        return alike[0] if len(alike) == 1 else -1

    def lookalikes(self) -> list[str]:
        """The first values that differ only loosely, if any do."""
        return next(([self.names[i] for i in alike] for alike in self.loose.values() if len(alike) > 1), [])


@dataclass(frozen=True)
class Groups:
    """The distinct values of a column, in order of their keys. An empty cell has the key ""."""

    keys: list[str]
    spellings: list[list[str]]  # the commonest first
    counts: Array
    of_text: Array  # the group of each text

    @staticmethod
    def of(codes: Array, texts: Sequence[str], keys: Sequence[str]) -> Groups:
        text_counts = np.bincount(codes, minlength=len(texts)).tolist()
        members: dict[str, list[int]] = {}
        for i, key in enumerate(keys):
            if text_counts[i]:
                members.setdefault(key, []).append(i)
        ordered = sorted(members)
        number = {key: i for i, key in enumerate(ordered)}
        of_text = np.array([number.get(key, 0) for key in keys], dtype=np.int32)
        spellings = [[texts[i] for i in sorted(members[k], key=lambda i: (-text_counts[i], texts[i]))] for k in ordered]
        counts = np.bincount(of_text, weights=text_counts, minlength=len(ordered)).astype(np.int64)
        return Groups(ordered, spellings, counts, of_text)

    def merged_codes(self) -> list[str]:
        """The first spellings that are one number but may be different codes, as 01 and 1 or 1.1 and 1.10 are."""
        for key, spellings in zip(self.keys, self.spellings, strict=True):
            codes = {text.strip() for text in spellings if re.fullmatch(r"\s*(\d+|\d+\.\d*[1-9]\d*)\s*", text)}
            if key and len(codes) > 1:
                return sorted(codes)
        return []
