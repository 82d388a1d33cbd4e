"""Numbers as people type them: 1,234.5, 1.234,5, (12), $5, 7 kg."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from svmcli.data import Array

_MISSING_WORDS = r"na n/a n.a. #n/a #na <na> nan -nan nat null none nil missing ? - -- – — . \n"
MISSING_WORDS = frozenset(["", *_MISSING_WORDS.split()])
OTHER_MARK = {".": ",", ",": "."}
CURRENCY_SIGNS = frozenset("$€£¥₹₩")

_SIGNS = "".join(sorted(CURRENCY_SIGNS))
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?)(?P<currency>[{_SIGNS}]?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,]|[ '’]\d)*+)(?P<power>[eE][+-]?\d+)?"
    rf"(?P<minus>-?) ?(?P<unit>[%{_SIGNS}]|°?[^\W\d_]{{1,5}}(?:/[^\W\d_]{{1,3}})?|°)?"
)
# Groups of three, or India's groups of two before the last three.
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,))(?:[{mark}]\d*)?")
    for mark, other in OTHER_MARK.items()
}
_LONGEST = 400


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING_WORDS


def plain_number(text: str, decimal: str = ".") -> float:
    """The value of a number written with no more than a sign, a decimal mark and an exponent, or NaN."""
    if "_" in text or OTHER_MARK[decimal] in text:
        return math.nan
    try:
        return float(text if decimal == "." else text.replace(",", "."))
    except ValueError:
        return math.nan


def plain_numbers(texts: Sequence[str], decimal: str) -> Array:
    if decimal == "." and "_" not in "".join(texts):
        try:
            return np.array(texts, dtype=np.float64)
        except ValueError:
            pass
    return np.array([plain_number(text, decimal) for text in texts], dtype=np.float64)


def typed_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and its unit, or None if the text is no number under this decimal mark.

    >>> typed_number("(1.234,5 €)", ",")
    (-1234.5, '€')
    """
    if len(text) > _LONGEST or re.search("[²³¹⁰-⁹]", text):
        return None
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("–", "-")
    bracketed = text.startswith("(") and text.endswith(")")
    match = _DRESSED.fullmatch(text[1:-1] if bracketed else text)
    if not match or not _DIGITS[decimal].fullmatch(match["digits"]):
        return None
    minuses = bracketed + (match["sign"] + match["inner"] + match["minus"]).count("-")
    if minuses > 1:
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", match["digits"]).replace(",", ".")
    value = float(digits + (match["power"] or ""))
    return -value if minuses else value, match["currency"] + (match["unit"] or "")


def is_number(text: str) -> bool:
    """Whether the text is a number under either mark, with no unit made of letters."""
    if not math.isnan(plain_number(text)):
        return True
    found = typed_number(text, ".") or typed_number(text, ",")
    return found is not None and not any(map(str.isalpha, found[1]))


def decimal_shown(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """The decimal mark that the cells prove, if any, and a cell that reads both ways, such as 1,234."""
    votes, doubtful = {".": 0, ",": 0}, None
    for text in texts:
        if "." in text or "," in text:
            point, comma = typed_number(text, "."), typed_number(text, ",")
            if point and comma:
                doubtful = text if doubtful is None or "," in text else doubtful
            elif point or comma:
                votes["." if point else ","] += 1
                if abs(votes["."] - votes[","]) >= 200:
                    break
    return (max(votes, key=votes.__getitem__) if any(votes.values()) else None), doubtful


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this value."""
    return repr(value + 0).removesuffix(".0")
