"""Columns that say how a row counts and where it belongs: its weight, its group and its time."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import quoted
from svmcli.features.reading import Reading
from svmcli.io.table import Cells


def read_weights(name: str, cells: Cells, reading: Reading) -> Array:
    weights = reading.numbers(name, cells, "", "must hold weights for training or scoring").astype(np.float64)
    if (is_bad := ~(weights >= 0)).any():
        place, cell = reading.first(is_bad, cells)
        raise SvmcliError(
            f"{place}: the weight in column {quoted(name)} is {cell}.", hint="Give each row a weight of 0 or more."
        )
    return weights


def read_groups(cells: Cells, reading: Reading) -> Array:
    """Numbered from 0. A row with an empty cell is a group of its own."""
    codes, texts = cells.spelled()
    keys = np.array(["" if reading.is_blank(text) else text.strip() for text in texts], object)
    groups = np.unique(keys, return_inverse=True)[1][codes]
    is_empty = (keys == "")[codes]
    groups[is_empty] = len(texts) + np.arange(is_empty.sum())
    return np.unique(groups, return_inverse=True)[1]
