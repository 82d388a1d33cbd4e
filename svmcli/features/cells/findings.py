"""What reading has to say. A fault in many rows is counted, and said once at the end."""

from __future__ import annotations

from collections.abc import Callable

from svmcli.core.listener import Listener, Relay

MOST_OF_A_KIND = 5


class Findings(Relay):
    """Passes everything on, and keeps a copy in `sentences`."""

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._tallies: dict[str, dict[str, tuple[int, Callable[[int], str], bool]]] = {}
        self.sentences: list[str] = []

    def note(self, text: str) -> None:
        self.sentences.append(text)
        super().note(text)

    def warn(self, text: str) -> None:
        self.sentences.append(text)
        super().warn(text)

    def tally(self, kind: str, column: str, count: int, sentence: Callable[[int], str], *, warn: bool = True) -> None:
        """Add to a count, which is reported in the words that came with its first rows."""
        if count:
            of_kind = self._tallies.setdefault(kind, {})
            before, sentence, warn = of_kind.get(column, (0, sentence, warn))
            of_kind[column] = before + count, sentence, warn

    def remark(self, kind: str, column: str, sentence: str, *, warn: bool = True) -> None:
        """As `tally`, for what needs no count."""
        self.tally(kind, column, 1, lambda _: sentence, warn=warn)

    def absorb(self, other: Findings) -> None:
        """Add the counts that were made of later rows, elsewhere."""
        for kind, of_kind in other._tallies.items():
            for column, (count, sentence, warn) in of_kind.items():
                self.tally(kind, column, count, sentence, warn=warn)

    def report(self) -> None:
        """Many columns with one fault get a few sentences, not one each."""
        for of_kind in self._tallies.values():
            tallies = list(of_kind.values())
            say = self.warn if tallies[0][2] else self.note
            for count, sentence, _ in tallies[:MOST_OF_A_KIND]:
                say(sentence(count))
            if len(tallies) > MOST_OF_A_KIND:
                say(f"The same holds for {len(tallies) - MOST_OF_A_KIND:,} more of the columns.")
        self._tallies.clear()
