"""The learned method's constants, each with its reason. The benchmark can change any of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Schedule(NamedTuple):
    least_steps: int
    most_steps: int  # for many rows: on few, more steps would only learn their noise
    rate: float
    first_batch: float  # as a share of the full size: the early steps need only a rough direction
    last_batch: float

    def steps(self, wanted: float) -> int:
        return int(min(max(wanted, self.least_steps), self.most_steps))


@dataclass(frozen=True)
class Config:
    # Shapes
    squash: float = 3.0  # interquartile ranges from the median: no squashed value lies further out
    ramps: int = 20  # for one column
    ramps_in_all: int = 384  # time grows with the features, and many columns leave little evidence for each
    ramps_length: float = 4.0  # from end to end, so that a column's ramps vary twice as much as a standardised number
    reach: float = 3.0  # training ranges that a line goes on for: further out, a value is more likely wrong than right
    common_categories: int = 256  # those, and words, that the kernel sees. The rarer ones get only a linear weight.
    common_indices: int = 1024  # likewise of sparse LIBSVM data

    # Widths
    batch: tuple[int, int] = (384, 448)  # a step's cost grows with the cube of its rows
    pull_on_column: float = 8  # toward equal widths, in rows of evidence
    pull_on_feature: float = 30  # stronger among one column's features, which would learn noise
    pull_on_linear: float = 2
    pace_of_feature: float = 0.5  # a batch says little of one feature, so its own part takes shorter steps
    # A fold's widths serve to judge the model. The mean of the folds' is then a close start for those of all the rows.
    fold: Schedule = Schedule(24, 48, 0.22, 0.35, 0.75)  # noqa: RUF009
    finish: Schedule = Schedule(12, 48, 0.15, 1, 1)  # noqa: RUF009
    alone: Schedule = Schedule(40, 80, 0.2, 0.5, 1)  # noqa: RUF009
    rows_for_a_step: int = 180

    # Landmarks
    counts: tuple[int, ...] = (128, 400, 1200)
    least_spread: float = 0.004  # the features that together make less than this share of the distances are left out
    rows_in_a_landmark: int = 3  # so that a landmark is nobody's row
    even_share: float = 0.2  # a row with no loss keeps about this share of the usual chance of drawing a landmark
    most_rows: int = 40_000  # fitted in memory. One Newton step then takes in all the others.
    # The share of the held-out error that landmarks must remove, by the square of their number, as their time grows.
    gain_for_more: float = 5e-9
    # A larger model is tried while neighbours' errors correlate so much, or the last removed such a share of the error.
    least_likeness: float = 0.06
    gain_to_go_on: float = 0.07
    category_factors: tuple[float, ...] = (3, 9, 27)  # a batch has too few rows of a rare category to size its weight

    # Cells make the file large and put the rows in it, so they must earn more.
    errors_for_cells: float = 2.0
    gain_for_cells: float = 0.03  # of the error
    least_error_for_cells: float = 0.002  # with less of it left, too little can be gained
    cell_pairs: float = 2e8  # rows times rows in a cell: a small table is one cell, which is the exact fit
    first_stage_C: float = 0.1  # of the usual, where one exact fit follows: a close first fit would take its noise too
    local_steps: int = 120  # for the widths of many cells
    local_rate: float = 0.2
    least_cell: int = 500
