"""Numbers as people type them: 1,234.5, 1.234,5, (12), $5, 7 kg."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.durations import SECONDS, duration

_MISSING_WORDS = r"na n/a n.a. #n/a #na <na> nan -nan nat null none nil missing ? - -- – — . \n"
_SPREADSHEET_ERRORS = "#div/0! #value! #ref! #num! #name? #null! #error!"
MISSING_WORDS = frozenset(["", *_MISSING_WORDS.split(), *_SPREADSHEET_ERRORS.split()])
MISSING_SPELLINGS = sorted({"NaN", *(case(word) for word in MISSING_WORDS for case in (str, str.upper, str.title))})
DecimalMark = Literal[".", ","]
OTHER_MARK = {".": ",", ",": "."}
CURRENCY_SIGNS = frozenset("$€£¥₹₩₽₺₪₫₱₴₦฿")

_SIGNS = "".join(sorted(CURRENCY_SIGNS))
# Only well-known codes, since any three letters before a number would take in identifiers such as INV 1042.
_CURRENCY = rf"(?:[A-Z]{{1,2}}\$|[{_SIGNS}]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|kr\.?)"
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?)(?P<currency>{_CURRENCY}?) *(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,]|[ '’]\d)*+)(?P<power>[eE][+-]?\d+)?"
    rf"(?P<minus>(?:-(?![^\W\d]))?) ?(?P<unit>[%{_SIGNS}]|°?[^\W\d_]{{1,5}}(?:/[^\W\d_]{{1,3}})?|°)?"
)
# Accounting formats put a negative amount in brackets, and show zero as a dash beside the currency.
_BRACKETED = re.compile(rf"({_CURRENCY}?) *\((.*)\)")
_DASH_FOR_ZERO = re.compile(rf"({_CURRENCY}) *-|- *({_CURRENCY})")
# Groups of three, or India's groups of two before the last three.
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,))(?:[{mark}]\d*)?")
    for mark, other in OTHER_MARK.items()
}
_LONGEST = 400
FEW_TEXTS = 5_000  # so many are read one by one in less time than pyarrow.compute takes to import
# For pyarrow: the digits, marks and exponent of a text that is known to be a number.
_BARE_NUMBER = r"(?s)^(?:\D*kr\.)?\D*?([.,]?\d(?:[\d.,]|[ '’]\d)*(?:[eE][+-]?\d+)?).*$"


@dataclass(frozen=True)
class Numbers:
    """One entry for each text."""

    values: Array  # NaN where the text is no number
    units: Array  # what stood beside the number, such as $ or kg, or ""
    has_other_mark: Array  # it is a number only under the other decimal mark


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


def parse_numbers(texts: Sequence[str], decimal: str) -> Numbers:
    """Read a whole column.

    >>> parse_numbers(["$1,200.50", "(3 kg)", "7", "soon"], ".").values.tolist()
    [1200.5, -3.0, 7.0, nan]
    """
    values = plain_numbers(texts, decimal)
    parsed = Numbers(values, np.full(len(texts), "", object), np.zeros(len(texts), bool))
    rest = [i for i in np.flatnonzero(np.isnan(values)).tolist() if not is_missing(texts[i])]
    if sum(":" in texts[i] for i in rest) > np.count_nonzero(~np.isnan(values)):  # a stray 12:30 is still no number
        parsed.values[rest] = [duration(texts[i]) for i in rest]
        parsed.units[rest] = np.where(np.isnan(parsed.values[rest]), "", SECONDS)
        rest = [i for i in rest if not parsed.units[i]]
    typed = (_one_by_one if len(rest) <= FEW_TEXTS else _by_form)([texts[i] for i in rest], decimal)
    parsed.values[rest], parsed.units[rest] = typed.values, typed.units
    parsed.has_other_mark[rest] = typed.has_other_mark
    return parsed


def _one_by_one(texts: Sequence[str], decimal: str) -> Numbers:
    own = [typed_number(text, decimal) for text in texts]
    found = [number or typed_number(text, OTHER_MARK[decimal]) for text, number in zip(texts, own, strict=True)]
    values = np.array([number[0] if number else np.nan for number in found])
    units = np.array([number[1] if number else "" for number in found], object)
    return Numbers(values, units, np.array([number is None for number in own], bool) & ~np.isnan(values))


def _by_form(texts: Sequence[str], decimal: str) -> Numbers:
    """Texts that differ only in their digits share a form, which is judged once."""
    import pyarrow.compute as pc

    from svmcli.io import arrow

    cells = arrow.from_texts(texts)
    # A leading zero stays, since 0,123 has no thousands.
    codes, forms = arrow.to_codes(pc.replace_substring_regex(cells, r"\B\d|[2-9]", "1").dictionary_encode())
    judged = _one_by_one(forms, decimal)
    values, has_other_mark = judged.values[codes], judged.has_other_mark[codes]
    has_digits = np.array([bool(re.search("[01]", form)) for form in forms])[codes] & ~np.isnan(values)
    digits = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), _BARE_NUMBER, r"\1")
    for mark, is_chosen in ((decimal, ~has_other_mark), (OTHER_MARK[decimal], has_other_mark)):
        if len(rows := np.flatnonzero(is_chosen & has_digits)):
            bare = pc.replace_substring_regex(arrow.take(digits, rows), rf"[^\d{mark}eE+-]", "")
            sizes = arrow.to_numbers(pc.replace_substring(bare, ",", ".").cast(arrow.NUMBER))
            values[rows] = np.copysign(sizes, values[rows])
    return Numbers(values, judged.units[codes], has_other_mark)


@lru_cache(maxsize=1 << 12)
def typed_number(text: str, decimal: str) -> tuple[float, str] | None:
    """The value and its unit, or None if the text is no number under this decimal mark.

    >>> typed_number("(1.234,5 €)", ",")
    (-1234.5, '€')
    """
    if len(text) > _LONGEST or re.search("[²³¹⁰-⁹]", text):
        return None
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("–", "-")
    if zero := _DASH_FOR_ZERO.fullmatch(text):
        return 0.0, zero[1] or zero[2]
    bracketed = _BRACKETED.fullmatch(text)
    match = _DRESSED.fullmatch(bracketed[1] + bracketed[2] if bracketed else text)
    if not match or not _DIGITS[decimal].fullmatch(match["digits"]):
        return None
    minuses = bool(bracketed) + (match["sign"] + match["inner"] + match["minus"]).count("-")
    if minuses > 1:
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", match["digits"]).replace(",", ".")
    value = float(digits + (match["power"] or ""))
    return -value if minuses else value, match["currency"] + (match["unit"] or "")


def number_under_either_mark(text: str) -> tuple[float, str] | None:
    return typed_number(text, ".") or typed_number(text, ",")


def is_number(text: str) -> bool:
    """Whether the text is a number under either mark, with no unit made of letters."""
    if not math.isnan(plain_number(text)):
        return True
    found = number_under_either_mark(text)
    return found is not None and not any(map(str.isalpha, found[1]))


def decimal_shown(texts: Iterable[str]) -> tuple[list[str], str | None]:
    """The decimal marks that the cells prove, the commoner first, and a cell that reads both ways, such as 1,234."""
    votes, doubtful = {".": 0, ",": 0}, None
    for text in texts:
        if "." in text or "," in text:
            point, comma = typed_number(text, "."), typed_number(text, ",")
            if point == comma:  # no number, or a mark that is not among its digits
                continue
            if point and comma:
                doubtful = text if doubtful is None or "," in text else doubtful
            else:
                votes["." if point else ","] += 1
                if abs(votes["."] - votes[","]) >= 200:
                    break
    return sorted(filter(votes.get, votes), key=lambda mark: -votes[mark]), doubtful


def prevailing(votes: Mapping[str, int], doubtful: int, usual: str | None) -> str | None:
    """The dialect that most cells prove. A few do not overturn the `usual` one, if that would turn `doubtful` cells.

    >>> prevailing({".": 0, ",": 1}, 1, "."), prevailing({".": 0, ",": 1}, 0, "."), prevailing({".": 1, ",": 9}, 9, ".")
    ('.', ',', ',')
    """
    best = max(votes, key=votes.__getitem__)
    needed = max(3, doubtful / 2) if usual and doubtful else 1
    return best if votes[best] - votes.get(usual or "", 0) >= needed else usual


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this value."""
    return repr(value + 0).removesuffix(".0")
