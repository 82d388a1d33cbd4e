"""What a model keeps of its training rows, so that it can tell later when new ones differ."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Matrix
from svmcli.model.model import Model
from svmcli.model.predict import answer
from svmcli.model.profile import MOST_STEPS, Distributions, Profile, some_rows
from svmcli.model.reasons.importance import shares
from svmcli.model.reasons.probe import Columns, rows_within
from svmcli.model.terms import Cells

SECONDS = 0.01  # for the answers, and twice for a rough importance
FEWEST_ROWS, MOST_ROWS = 300, 10_000


def with_profile(model: Model, X: Matrix, clock: str | None) -> Model:
    """X is encoded training rows, and `clock` the column that orders them in time."""
    if not (profile := Profile.of(X, model.encoder)):
        return model
    X = some_rows(X, min(max(rows_within(SECONDS, model, X), FEWEST_ROWS), MOST_ROWS))
    predicted = answer(model, X, detailed=False).predicted.astype(float)
    answers = Distributions.of(predicted[None], np.array([max(MOST_STEPS, len(model.class_names))]))
    columns = Columns(model.encoder.groups(), model.encoder.width)
    # Cells only refine the other terms, and are slow to ask.
    terms = tuple(term for term in model.function.terms if not isinstance(term, Cells))
    coarse = replace(model, function=replace(model.function, terms=terms))
    importance = shares(coarse, X[:FEWEST_ROWS], columns, SECONDS)[columns.of_feature[profile.features]]
    return replace(model, profile=replace(profile, answers=answers, importance=importance, clock=clock))
