"""What a fit gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from svmcli.features.scaler import Scaler
from svmcli.model.decision import DecisionFunction

Settings = dict[str, Any]


@dataclass(frozen=True)
class Fit:
    """A solver's result, for scaled rows."""

    function: DecisionFunction
    converged: bool
    objective: float | None = None
    support_vectors: int | None = None
    effort: float = 0.0  # LIBSVM's steps for each row
    solved_by: str | None = None  # where the route's library did not do all the work


@dataclass(frozen=True)
class Predictor:
    """An estimator's result, for encoded rows."""

    scaler: Scaler
    fit: Fit
    settings: Settings  # under the summary's keys, with any that the fit chose
    rows_held: int = 0  # training rows that the function holds as they are
