"""How far new rows have moved from training's, column by column, judged on a bounded sample of them.

Drift runs from 0 to 1. For amounts it is the largest gap between the two cumulative shares (Kolmogorov and Smirnov's
distance), looked for at training's quantiles. For categories it is half the summed gaps between shares.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from weakref import WeakKeyDictionary

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.listener import Listener
from svmcli.core.sampling import Reservoir
from svmcli.core.wording import quoted
from svmcli.features.columns import Boolean, Category, Date, Mixed
from svmcli.features.new_data import Block
from svmcli.io.dates import DAY, date_text
from svmcli.model.model import Model
from svmcli.model.profile import MOST_VALUES, Distribution, Part, Profile, cells_of, parts_of

ROWS_FOR_A_WARNING, ROWS_FOR_A_FIGURE, FEWEST_ROWS = 400, 50_000, 20
# A warning takes this much drift, however many rows prove less. A share near 0 or 1 may instead move by this much in
# arcsin(sqrt(share)), as from 4% to none, since a rare value is often the one that decides.
LEAST_DRIFT, LEAST_ANGLE = 0.15, 0.2
LEAST_IMPORTANCE = 0.005  # of the leading column's
FALSE_ALARMS = 0.001  # the most that chance may raise, for each file
MOST_NAMED = 5


class _Scale:
    """Training's cumulative shares just below and at each value, and at infinity, where only empty cells are left."""

    def __init__(self, parts: list[Part], usual: list[Distribution], rows: int) -> None:
        self.parts, self.usual, self.rows = parts, usual, rows
        self.edges = [
            np.append(np.column_stack([usual.values, np.nextafter(usual.values, np.inf)]), np.inf)
            for usual in self.usual
        ]
        shares = [np.append(np.column_stack([usual.below, usual.up_to]), usual.filled) for usual in self.usual]
        self.shares, self.starts = np.concatenate(shares), np.cumsum([0, *map(len, shares[:-1])])
        self.angles = np.arcsin(np.sqrt(self.shares))
        self.is_category = np.array([part.levels > 0 or isinstance(part.column, Boolean) for part in parts])
        # Each category adds its own noise to the sum of the gaps.
        self.noise = self.is_category * [np.sqrt(usual.up_to - usual.below).sum() / 2 for usual in self.usual]

    def compare(self, cells: Array) -> tuple[Array, Array, Array]:
        """From each part's sorted values: its drift, the most that chance would give, and whether it clearly moved."""
        rows, starts = cells.shape[1], self.starts
        found = np.concatenate([own.searchsorted(edges) for own, edges in zip(cells, self.edges, strict=True)]) / rows
        gaps = found - self.shares
        steps = np.abs(gaps - np.append(0, gaps[:-1]))
        steps[starts] = np.abs(gaps[starts])
        summed = np.add.reduceat(steps, starts) + np.abs(gaps[np.append(starts[1:], 0) - 1])
        drifts = np.where(self.is_category, summed / 2, np.maximum.reduceat(np.abs(gaps), starts)).round(12)
        angles = np.maximum.reduceat(np.abs(np.arcsin(np.sqrt(found)) - self.angles), starts)
        # The bounds of Dvoretzky, Kiefer and Wolfowitz for a drift, and of Chernoff for an angle.
        spread, surprise = np.sqrt(1 / rows + 1 / self.rows), np.log(2 * len(starts) / FALSE_ALARMS)
        chances = spread * (np.sqrt(surprise / 2) + self.noise)
        has_turned = angles > max(spread * np.sqrt(surprise), LEAST_ANGLE)
        return drifts, chances, has_turned | (drifts > np.maximum(chances, LEAST_DRIFT))


_scales = WeakKeyDictionary[Profile, dict[bool, _Scale]]()  # made once, since a call may have only a few rows


@dataclass(frozen=True, eq=False)
class Move:
    """What became of one part of a column, or of the answers."""

    model: Model
    part: Part | None
    usual: Distribution
    cells: Array  # of the new rows: sorted, with NaN for empty
    drift: float
    chance: float
    is_clear: bool

    @property
    def is_category(self) -> bool:
        part = self.part
        return bool(part.levels or isinstance(part.column, Boolean) if part else self.model.class_names)

    @cached_property
    def now(self) -> Distribution:
        values, counts = np.unique(self.cells[~np.isnan(self.cells)], return_counts=True)
        return Distribution(values, (counts.cumsum() - counts) / len(self.cells), counts.cumsum() / len(self.cells))

    @cached_property
    def moved_on(self) -> bool:
        """Whether it is a time that now runs past training's last, and is no earlier or emptier than it was."""
        column, profile, usual, now = self.part and self.part.column, self.model.profile, self.usual, self.now
        if not (column and profile and (isinstance(column, Date) or column.name == profile.clock) and now.filled):
            return False
        earlier = self.cells.searchsorted(usual.values, side="right") / len(self.cells) - usual.up_to
        other = max(earlier.max(initial=0), abs(now.filled - usual.filled))
        return bool(now.values[-1] > usual.values.max(initial=-np.inf) and other < min(self.chance, self.drift))

    def shares(self) -> tuple[Array, Array, Array]:
        """Of a category: each value, with its share in training and now."""
        values = np.union1d(self.usual.values, self.now.values)
        before, after = (
            np.bincount(values.searchsorted(of.values), of.up_to - of.below, len(values))
            for of in (self.usual, self.now)
        )
        return values, before, after

    def spelled(self, value: float) -> str:
        return spelled(self.model, self.part, value)

    @property
    def change(self) -> str:
        usual, now, part = self.usual, self.now, self.part

        def share_of(what: str, before: float, after: float) -> str:
            digits = 0 if abs(after - before) > 0.02 else 1
            return f"the share of {what} went from {before:.{digits}%} to {after:.{digits}%}"

        if not self.drift:
            return "no change"
        if abs(now.filled - usual.filled) >= self.drift / 2 or not (now.filled and usual.filled):
            return share_of("empty cells", 1 - usual.filled, 1 - now.filled)
        if self.is_category:
            values, before, after = self.shares()
            most = np.argmax(np.abs(after - before) + 1e-9 * after)  # of two, the one that grew
            return share_of(quoted(self.spelled(values[most])), before[most], after[most])
        if part and part.column and part.column.is_text:
            term = self.model.encoder.feature_names()[part.feature].removeprefix(f"{part.column.name}: ")
            absent = ((of.up_to - of.below)[of.values == 0].sum() for of in (usual, now))
            return share_of(f"rows with {quoted(term)}", *(1 - share for share in absent))
        medians = [of.quantile([0.5])[0] for of in (usual, now)]
        was, is_now = map(self.spelled, medians)
        if len(now.values) == 1 < len(usual.values) and len(self.cells) > 1:
            return f"every value is now {is_now}, where the median was {was}"
        if was != is_now and np.ptp(np.interp(medians, usual.values, usual.up_to + usual.below)) >= self.drift / 2:
            return f"the median went from {was} to {is_now}"
        reached = self.cells.searchsorted(usual.values, side="right") / len(self.cells)
        at = np.abs(reached - usual.up_to).argmax()
        return share_of(f"values up to {self.spelled(usual.values[at])}", usual.up_to[at], reached[at])


class Watch:
    """Is shown the new rows as they go by, and keeps a fair sample of them.

    Unless it is `thorough`, it sees only what a warning needs: fewer rows, and the columns that matter.
    """

    def __init__(self, model: Model, *, thorough: bool = False) -> None:
        self.model, self._is_thorough = model, thorough
        self.rows = 0
        self._cells: Array | None = None  # shaped (parts and then the answers, rows)

    def add(self, block: Block, predicted: Array) -> None:
        profile, self.rows = self.model.profile, self.rows + len(block)
        if not profile or not len(profile.features) or (self.rows < FEWEST_ROWS and not self._is_thorough):
            return
        rows = np.arange(len(block)) if block.is_empty is None else np.flatnonzero(~block.is_empty)
        entering, kept = self._reservoir.draw(len(rows))
        if not len(rows := rows[entering]):
            return
        cells = np.vstack([cells_of(block.X[rows], self._scale.parts), predicted[rows]])
        for own, part in zip(cells, self._scale.parts, strict=False) if block.gaps else ():
            # Where training had no gaps, the features do not show them.
            if (column := part.column) and column.name in block.gaps and not isinstance(column, Mixed):
                own[block.gaps[column.name][rows] & (not column.knows_gaps)] = np.nan
        self._cells = (cells if self._cells is None else np.hstack([self._cells, cells])).take(kept, axis=1)

    def moves(self, *, only_clear: bool = False) -> list[tuple[str, Move]]:
        """Each column with the part of it that moved most, largest first."""
        if self._cells is None:
            return []
        scale, cells = self._scale, np.sort(self._cells[:-1])
        drifts, chances, is_clear = scale.compare(cells)
        chosen = np.flatnonzero(is_clear | (not only_clear))
        names, found = self.model.encoder.groups() if len(chosen) else [], dict[str, Move]()
        for at in chosen[np.argsort(-drifts[chosen], kind="stable")].tolist():
            move = Move(
                self.model,
                scale.parts[at],
                scale.usual[at],
                cells[at],
                drifts.item(at),
                chances.item(at),
                is_clear.item(at),
            )
            found.setdefault(names[scale.parts[at].group][0], move)
        return list(found.items())

    def answers(self) -> Move | None:
        if self._cells is None or not (self.model.profile and (stored := self.model.profile.answers)):
            return None
        scale, cells = (
            _Scale([Part(0, None, 0, len(self.model.class_names))], stored.each(), stored.rows),
            np.sort(self._cells[-1:]),
        )
        return Move(self.model, None, scale.usual[0], cells[0], *(found.item() for found in scale.compare(cells)))

    def alarms(self) -> list[tuple[str, Move]]:
        """The columns that matter to the model, and have clearly moved."""
        moves = self.moves(only_clear=True)
        profile = self.model.profile
        matter = set(profile.features[_matters(profile)].tolist()) if moves and profile else set()
        return [(name, move) for name, move in moves if move.part and move.part.feature in matter and not move.moved_on]

    def warn(self, listener: Listener) -> None:
        if alarms := self.alarms():
            told = [f"in column {quoted(name)} {move.change}" for name, move in alarms[:MOST_NAMED]]
            told += [f"and so on in {len(alarms) - MOST_NAMED:,} more"] if len(alarms) > MOST_NAMED else []
            listener.warn(
                f"These rows have drifted from training's: {'; '.join(told)}. The answers may be worse than the "
                "model's score says. Check how the data is made, or train on newer rows; `evaluate` shows more."
            )

    @cached_property
    def _scale(self) -> _Scale:
        profile = self.model.profile
        assert profile
        if self._is_thorough not in (scales := _scales.setdefault(profile, {})):
            is_seen = _matters(profile) | self._is_thorough
            parts, usual = parts_of(self.model.encoder, profile.features[is_seen]), profile.cells.each()
            scales[self._is_thorough] = _Scale(parts, list(compress(usual, is_seen)), profile.cells.rows)
        return scales[self._is_thorough]

    @cached_property
    def _reservoir(self) -> Reservoir:
        affordable = min(MOST_VALUES // len(self._scale.parts), ROWS_FOR_A_FIGURE)
        return Reservoir(max(affordable * self._is_thorough, ROWS_FOR_A_WARNING))


def _matters(profile: Profile) -> Array:
    """For each part. Format 2 does not say."""
    importance = np.ones(len(profile.features)) if profile.importance is None else profile.importance
    return np.asarray(importance >= LEAST_IMPORTANCE * importance.max())


def spelled(model: Model, part: Part | None, value: float) -> str:
    """A value of a part, or else an answer, as the user would write it."""
    column = part and part.column
    if np.isnan(value):
        return "(empty)"
    if not part and model.class_names:
        return model.class_names[int(value)]
    if part and part.levels and isinstance(column, Category | Mixed):
        known = column.forms if isinstance(column, Mixed) else column
        return (*known.values, "(other)")[min(int(value), len(known.values))] or "(empty)"
    if isinstance(column, Boolean | Date):
        return date_text(round(value * DAY)) if isinstance(column, Date) else "yes" if value else "no"
    return f"{value:z.4g}" if not 9999 < abs(value) < 1e9 else f"{value:,.0f}"  # so that a year gets no comma


def what_is_lacking(model: Model) -> str:
    """A sentence on what cannot be compared with training, if anything."""
    if model.encoder.sequence:
        return "Drift is not measured for a string kernel, which reads whole texts and has no columns."
    if not model.profile:
        kind = "A stock model" if model.is_stock else "This model comes from an older svmcli, and"
        return f"{kind} holds no summary of its training rows, so drift cannot be measured. `svmcli train` adds one."
    if not model.profile.answers:
        return (
            f"This model comes from an older svmcli: its columns are compared with only {model.profile.cells.rows:,} "
            "training rows, and its answers cannot be compared. Train it again for that."
        )
    return ""
