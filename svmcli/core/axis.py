"""The values that a search may try for one parameter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Axis:
    """`starts` are the places that the first sweep tries. In a `listed` axis every value is a neighbour."""

    values: tuple[Any, ...]
    starts: tuple[int, ...]
    listed: bool = False

    @staticmethod
    def of(values: Sequence[Any]) -> Axis:
        distinct = tuple(sorted(set(values)))
        return Axis(distinct, tuple(range(len(distinct))), listed=True)

    def neighbours(self, place: int, stride: int = 1) -> list[int]:
        places = range(len(self.values)) if self.listed else (place + stride, place - stride)
        return [other for other in places if other != place and 0 <= other < len(self.values)]
