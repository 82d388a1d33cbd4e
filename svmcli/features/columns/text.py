"""Columns of free text: as weighted words, or as sequences for the string kernel."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain, pairwise
from typing import ClassVar

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_CELL
from svmcli.core.wording import counted, quoted
from svmcli.features.association import tells_of_label
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns.base import EMPTY, Column, LeftOut, RawColumn, require
from svmcli.io.table import Cells

UNRELATED = "free text that says nothing of the label; --text brings it in"
MAX_TERMS = 200_000
# Beside other features, text gets only its commoner words, so that it neither swamps them nor slows the fit.
MOST_WORDS_BESIDE, FEWEST_ROWS_BESIDE = 2_000, 3
_ROWS_FOR_WORDS = 20_000  # enough to find those words
_RUNS = 20  # into which a sequence with no spaces is cut, to name a reason
PART_WEIGHT = 0.7  # below 1, so that among a model's top weights a word comes before its own parts
# Thai, Lao, Myanmar, Khmer, kana, Chinese and emoji have no spaces, so each character is a word.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\u2600-\u27bf\U0001f300-\U0003ffff"
# Accents and Indic vowel signs belong to their word, though \w leaves them out.
_LETTER = rf"(?:[^\W{_UNSPACED}]++|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"


@cache
def _word_pattern() -> re.Pattern[str]:
    """Its ranges are slow to compile, and most tables have no text."""
    return re.compile(rf"[{_UNSPACED}]|{_LETTER}++(?:'{_LETTER}++)?")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def words(text: str) -> list[str]:
    return _word_pattern().findall(_folded(text))


def words_per_cell(raw: RawColumn) -> float:
    # Hyphens do not make prose of a code such as 7590-VHVEG-12.
    counts = [len(words(re.sub(r"[-_./:@+=]", "", text[:1000]))) for text in raw.examples]
    return sum(counts) / max(len(counts), 1)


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


def _texts(cells: Cells, parser: CellParser) -> tuple[Array, list[str]]:
    codes, texts = cells.coded()
    return codes, ["" if text.strip() in parser.options.missing else text.strip() for text in texts]


def _rarity(rows: int, rows_with_term: Sequence[int]) -> Array:
    rarity: Array = 1 + np.log((1 + rows) / (1 + np.array(rows_with_term)))
    return rarity


class FreeText(Column, frozen=True, tag="text"):
    """TF-IDF: (1 + log count) * (1 + log((1 + m) / (1 + rows with the term))), in rows of length 1."""

    by_letters: bool
    terms: tuple[str, ...]
    weights: tuple[float, ...]
    words_only: bool = False

    is_text: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require(0 < len(self.terms) == len(set(self.terms)) == len(self.weights), "vocabulary")
        require(all(0 < weight < 100 for weight in self.weights), "term weights")

    @classmethod
    def fit(cls, raw: RawColumn) -> FreeText | LeftOut:
        if not (raw.is_named or raw.is_alone):
            return cls._fit_words(raw)
        (codes, texts), by_letters = _texts(raw.cells, raw.parser), words_per_cell(raw) < 1.5
        rows_with: Counter[str] = Counter()
        for text, count in zip(texts, raw.cells.counts.tolist(), strict=True):
            found = set(_terms(text, by_letters))
            rows_with.update(found if count == 1 else dict.fromkeys(found, count))
        # A pair or a part that occurs once says nothing that the words do not.
        useful = [term for term, count in rows_with.items() if count > (" " in term or "*" in term)]
        if not (terms := sorted(sorted(useful, key=lambda term: (-rows_with[term], term))[:MAX_TERMS])):
            return raw.left_out(EMPTY)
        weights = _rarity(len(codes), [rows_with[term] for term in terms])
        weights *= [PART_WEIGHT if "*" in term and not by_letters else 1.0 for term in terms]
        if not raw.is_named:
            other = " For sequences, try --kernel string." if by_letters else ""
            note = f"Column {quoted(raw.name)} was read as text, since there is no other feature.{other}"
            raw.parser.findings.note(note)
        return cls(raw.name, raw.position, by_letters, tuple(terms), tuple(weights.tolist()))

    @classmethod
    def _fit_words(cls, raw: RawColumn) -> FreeText | LeftOut:
        codes, texts = _texts(raw.cells, raw.parser)
        step = len(codes) // _ROWS_FOR_WORDS + 1
        of_row = [set(words(texts[code])) for code in codes[::step].tolist()]
        rows_with = Counter(chain.from_iterable(of_row))
        common = [word for word, count in rows_with.items() if count >= FEWEST_ROWS_BESIDE]
        terms = sorted(sorted(common, key=lambda word: (-rows_with[word], word))[:MOST_WORDS_BESIDE])
        numbers = {word: number for number, word in enumerate(terms)}
        pairs = [(step * row, numbers[word]) for row, found in enumerate(of_row) for word in found if word in numbers]
        rows, found = np.array(pairs, np.intp).reshape(-1, 2).T
        if not tells_of_label(rows, found, raw.y):
            return raw.left_out(UNRELATED)
        raw.parser.findings.note(
            f"Column {quoted(raw.name)} was read as text, by its {counted(len(terms), 'commonest word')} "
            "(--text reads more of it, --ignore none)."
        )
        weights = _rarity(len(of_row), [rows_with[term] for term in terms])
        return cls(raw.name, raw.position, False, tuple(terms), tuple(weights.tolist()), words_only=True)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: i for i, term in enumerate(self.terms)}

    @property
    def width(self) -> int:
        return len(self.terms)

    def feature_names(self) -> list[str]:
        return [f"{self.name}: {term}" for term in self.terms]

    def detail(self) -> str:
        terms = "words" if self.words_only else "runs of letters" if self.by_letters else "words, parts and pairs"
        return f"TF-IDF of {len(self.terms):,} {terms}"

    def pieces(self, text: str) -> Iterator[tuple[str, list[int]]]:
        """A word takes its parts and its pairs with it."""
        found = _terms(text, True) if self.by_letters else words(text)
        terms = {word: [word, *(() if self.by_letters else _parts(word))] for word in found}
        for pair in () if self.by_letters else pairwise(found):
            for word in pair:
                terms[word].append(" ".join(pair))
        typed = {_folded(word): word for word in reversed(_word_pattern().findall(text))}
        for word, own in terms.items():
            if features := [self._numbers[term] for term in own if term in self._numbers]:
                yield quoted(typed.get(word, word)), features

    def transform(self, cells: Cells, parser: CellParser) -> Matrix:
        from scipy import sparse

        codes, texts = _texts(cells, parser)
        numbers = self._numbers
        found = (map(numbers.get, words(text) if self.words_only else _terms(text, self.by_letters)) for text in texts)
        rows = [np.array([number for number in row if number is not None], np.int32) for row in found]
        X = ragged(rows, self.width, as_indices=True)
        X.sum_duplicates()
        X.data = (1 + np.log(X.data)) * np.array(self.weights)[X.indices]
        X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
        X = sparse.csr_array(X[codes])
        parser.findings.tally(
            "no terms",
            self.name,
            int(np.count_nonzero(np.diff(X.indptr) == 0)),
            lambda count: f"Column {quoted(self.name)} has no word known from training in {counted(count, 'row')}.",
            warn=False,
        )
        return X


class Characters(Column, frozen=True, tag="sequence"):
    """The text itself: the code point at each position."""

    longest: int

    is_text: ClassVar[bool] = True

    @classmethod
    def fit(cls, raw: RawColumn) -> Characters | LeftOut:
        longest = int(np.diff(cls(raw.name, raw.position, 0).transform(raw.cells, raw.parser).indptr).max())
        return cls(raw.name, raw.position, longest) if longest else raw.left_out(EMPTY)

    @property
    def width(self) -> int:
        return MAX_CELL

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{i + 1}]" for i in range(self.width)]

    def detail(self) -> str:
        return f"up to {counted(self.longest, 'character')}"

    def pieces(self, text: str) -> Iterator[tuple[str, list[int]]]:
        text = _characters(text.strip())
        for run in re.finditer(r"\S+" if " " in text else rf"\S{{1,{len(text) // _RUNS + 1}}}", text):
            yield f"{quoted(run[0])} at {run.start() + 1}", list(range(*run.span()))

    def transform(self, cells: Cells, parser: CellParser) -> Matrix:
        codes, texts = _texts(cells, parser)
        points = [_characters(text).encode("utf-32-le", "replace") for text in texts]
        rows = [np.frombuffer(text, "<u4") for text in points]
        if max(map(len, rows)) > MAX_CELL:
            raise SvmcliError(f"A cell of column {quoted(self.name)} is above the limit of {MAX_CELL:,} characters.")
        return ragged(rows, self.width, as_indices=False)[codes]


def _characters(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\0", "")


def ragged(rows: Sequence[Array], width: int, *, as_indices: bool) -> Matrix:
    """Rows of unequal length as a sparse matrix: either a 1 at each entry, or the entries from the left."""
    from scipy import sparse

    starts = np.cumsum([0, *map(len, rows)])
    entries = np.concatenate(rows)
    if as_indices:
        values, indices = np.ones(len(entries)), entries
    else:
        values, indices = entries.astype(np.float64), np.arange(len(entries)) - np.repeat(starts[:-1], np.diff(starts))
    return sparse.csr_array((values, indices, starts), shape=(len(rows), width))
