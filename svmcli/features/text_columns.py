"""Columns of free text: as weighted words, or as sequences for the string kernel."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CELL
from svmcli.core.wording import counted, quoted
from svmcli.features.columns import Column
from svmcli.features.reading import Reading
from svmcli.features.stored import require
from svmcli.io.table import Cells

MAX_TERMS = 200_000
PART_WEIGHT = 0.7  # below 1, so that among a model's top weights a word comes before its own parts
# Thai, Lao, Myanmar, Khmer, kana, Chinese and emoji have no spaces, so each character is a word.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\u2600-\u27bf\U0001f300-\U0003ffff"
# Accents and Indic vowel signs belong to their word, though \w leaves them out.
_LETTER = rf"(?:[^\W{_UNSPACED}]++|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}++(?:'{_LETTER}++)?")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def words(text: str) -> list[str]:
    return _WORD.findall(_folded(text))


@lru_cache(maxsize=1 << 15)
def _parts(word: str) -> tuple[str, ...]:
    """What a word shares with its other forms and its misspellings, in any language.

    >>> _parts("great")
    ('gre*', '*grea*', '*reat*', '*eat')
    """
    if not 3 <= len(word) <= 40:
        return ()
    return f"{word[:3]}*", *(f"*{word[i : i + 4]}*" for i in range(len(word) - 3)), f"*{word[-3:]}"


def _terms(text: str, by_letters: bool) -> list[str]:
    """Words, their parts and their pairs or, for names and codes, runs of one to three letters."""
    if by_letters:
        text = _folded(text).strip()
        return [text[i : i + size] for size in (1, 2, 3) for i in range(len(text) - size + 1)]
    found = words(text)
    return [*found, *chain.from_iterable(map(_parts, found)), *map(" ".join, pairwise(found))]


def _texts(cells: Cells, reading: Reading) -> tuple[Array, list[str]]:
    codes, texts = cells.spelled()
    return codes, ["" if text.strip() in reading.options.missing else text.strip() for text in texts]


@dataclass(frozen=True)
class FreeText(Column):
    """TF-IDF: (1 + log count) * (1 + log((1 + m) / (1 + rows with the term))), in rows of length 1."""

    by_letters: bool
    terms: tuple[str, ...]
    weights: tuple[float, ...]

    kind = "text"

    def __post_init__(self) -> None:
        require(0 < len(self.terms) == len(set(self.terms)) == len(self.weights), "vocabulary")
        require(all(0 < weight < 100 for weight in self.weights), "term weights")

    @staticmethod
    def learn(name: str, position: int, cells: Cells, reading: Reading, by_letters: bool) -> FreeText | None:
        codes, texts = _texts(cells, reading)
        rows_with: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
            found = set(_terms(text, by_letters))
            rows_with.update(found if count == 1 else dict.fromkeys(found, count))
        # A pair or a part that occurs once says nothing that the words do not.
        useful = [term for term, count in rows_with.items() if count > (" " in term or "*" in term)]
        terms = sorted(sorted(useful, key=lambda term: (-rows_with[term], term))[:MAX_TERMS])
        weights = 1 + np.log((1 + len(codes)) / (1 + np.array([rows_with[term] for term in terms])))
        weights *= [PART_WEIGHT if "*" in term and not by_letters else 1.0 for term in terms]
        return FreeText(name, position, by_letters, tuple(terms), tuple(weights.tolist())) if terms else None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: i for i, term in enumerate(self.terms)}

    @property
    def width(self) -> int:
        return len(self.terms)

    def feature_names(self) -> list[str]:
        return [f"{self.name}: {term}" for term in self.terms]

    def detail(self) -> str:
        return f"TF-IDF of {len(self.terms):,} " + ("runs of letters" if self.by_letters else "words, parts and pairs")

    def read(self, cells: Cells, reading: Reading) -> Matrix:
        from scipy import sparse

        codes, texts = _texts(cells, reading)
        numbers = self._numbers
        found = (map(numbers.get, _terms(text, self.by_letters)) for text in texts)
        rows = [np.array([number for number in row if number is not None], np.int32) for row in found]
        X = _ragged(rows, self.width, as_indices=True)
        X.sum_duplicates()
        X.data = (1 + np.log(X.data)) * np.array(self.weights)[X.indices]
        X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
        X = sparse.csr_array(X[codes])
        reading.tally(
            ("no terms", self.name),
            int(np.count_nonzero(np.diff(X.indptr) == 0)),
            lambda count: f"Column {quoted(self.name)} has no word known from training in {counted(count, 'row')}.",
            warn=False,
        )
        return X


@dataclass(frozen=True)
class Characters(Column):
    """The text itself: the code point at each position."""

    longest: int

    kind = "sequence"

    @property
    def width(self) -> int:
        return MAX_CELL

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{i + 1}]" for i in range(self.width)]

    def detail(self) -> str:
        return f"up to {counted(self.longest, 'character')}"

    def read(self, cells: Cells, reading: Reading) -> Matrix:
        codes, texts = _texts(cells, reading)
        points = [unicodedata.normalize("NFC", text).replace("\0", "").encode("utf-32-le", "replace") for text in texts]
        rows = [np.frombuffer(text, "<u4") for text in points]
        if max(map(len, rows)) > MAX_CELL:
            raise SvmcliError(f"A cell of column {quoted(self.name)} is above the limit of {MAX_CELL:,} characters.")
        return _ragged(rows, self.width, as_indices=False)[codes]


def _ragged(rows: Sequence[Array], width: int, *, as_indices: bool) -> Matrix:
    """Rows of unequal length as a sparse matrix: either a 1 at each entry, or the entries from the left."""
    from scipy import sparse

    starts = np.cumsum([0, *map(len, rows)])
    entries = np.concatenate(rows)
    if as_indices:
        values, indices = np.ones(len(entries)), entries
    else:
        values, indices = entries.astype(np.float64), np.arange(len(entries)) - np.repeat(starts[:-1], np.diff(starts))
    return sparse.csr_array((values, indices, starts), shape=(len(rows), width))
