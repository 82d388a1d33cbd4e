"""From a stock model file, and svm-scale's range file if there is one, to a Model."""

from __future__ import annotations

from dataclasses import replace
from typing import IO

import msgspec
import numpy as np
from scipy import sparse

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.features.encoder import Encoder
from svmcli.features.labels import Labels
from svmcli.features.scaler import Scaler
from svmcli.features.scaling_file import scaler_of
from svmcli.io.files import PathLike, input_name
from svmcli.io.rangefile import Ranges, read_ranges
from svmcli.model.calibration import Calibration
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import Linear
from svmcli.model.model import Model, Summary
from svmcli.model.stock.liblinear import read_liblinear
from svmcli.model.stock.libsvm import read_libsvm
from svmcli.model.stock.text import ModelText, StockModel
from svmcli.model.terms import KernelTerm, LinearTerm

# A linear kernel's support vectors are summed into weights, unless many classes make those too many.
MOST_SUMMED_WEIGHTS = 20_000_000


def read_stock_model(start: bytes, rest: IO[bytes], name: str, restore: PathLike | None) -> Model:
    """`start` is what has been read of the file to tell its kind."""
    stock = (read_libsvm if start.startswith(b"svm") else read_liblinear)(ModelText(start, rest, name))
    reason = f"Read from a stock {stock.solver.upper()} model of type {stock.kind}"
    ranges = None if restore is None else read_ranges(restore)
    indices = stock.indices if ranges is None else ranges.indices
    # LIBSVM's Gaussian kernel adds the indices that it never saw to the distance. svm-scale drops them.
    term = stock.function.only(KernelTerm)
    lump_unseen = bool(ranges is None and term and term.kernel.is_euclidean)
    encoder = Encoder.for_indices(indices if len(indices) else [1], lump_unseen=lump_unseen)
    if ranges is None and term:
        encoder = _expecting_scaled_data(encoder, term.centres)
    function, scaler = _on_columns_of(encoder, stock), Scaler.identity(encoder.width)
    if ranges is not None and restore is not None:
        _check_ranges(ranges, input_name(restore), stock, name)
        function = _in_label_units(function, ranges)
        scaler = scaler_of(ranges.lower, ranges.upper, ranges.low, ranges.high)
        reason += f", with features scaled to [{ranges.lower:g}, {ranges.upper:g}] by {input_name(restore)}"
    labels = Labels(tuple(map(str, stock.labels)))
    summary = _summary(stock, encoder, scaler, f"{reason}.")
    return Model(summary, encoder, labels, scaler, function, _calibration(stock))


def _expecting_scaled_data(encoder: Encoder, centres: Matrix) -> Encoder:
    """Support vectors within [-1, 1] suggest svm-scale, so that unscaled rows can get a warning."""
    assert encoder.index_map
    if not centres.nnz or np.abs(centres.data).max() > 1:
        return encoder
    ranges = np.outer([-1.0, 1.0], np.ones(len(encoder.indices)))
    return Encoder(index_map=msgspec.structs.replace(encoder.index_map, ranges=ranges))


def _on_columns_of(encoder: Encoder, stock: StockModel) -> DecisionFunction:
    assert encoder.index_map
    function, columns = stock.function, encoder.index_map.columns_of(stock.indices)
    kept = np.flatnonzero(columns >= 0)
    move = sparse.csr_array((np.ones(len(kept)), (kept, columns[kept])), shape=(len(columns), encoder.width))
    if not (term := function.only(KernelTerm)):
        return replace(function, terms=(LinearTerm(move.T @ function.terms[0].weights),))
    term = replace(term, centres=(term.centres @ move).sorted_indices())
    is_summed = term.kernel.is_linear and len(function.bias) * max(term.centres.shape) <= MOST_SUMMED_WEIGHTS
    return replace(function, terms=(LinearTerm(term.primal_weights()) if is_summed else term,))


def _check_ranges(ranges: Ranges, name: str, stock: StockModel, model_name: str) -> None:
    term = stock.function.only(KernelTerm)
    sizes: Array = abs(term.centres).sum(axis=0) if term else np.abs(stock.function.terms[0].weights).sum(axis=1)
    absent = np.setdiff1d(stock.indices[sizes > 0], ranges.indices)
    if 0 in absent:
        raise SvmcliError(
            f"{model_name} uses index 0, whose range svm-scale does not store in {name}.",
            hint="Number the features from 1, then scale and train again; or train with `svmcli train`.",
        )
    if len(absent) or not len(ranges.indices):
        raise SvmcliError(
            f"{name} has no range for index {absent[0] if len(absent) else 1}, which {model_name} uses.",
            hint="Give the range file that `svm-scale -s` wrote for this model's training data.",
        )
    if ranges.label and (stock.task.learns_classes or ranges.label[0] == ranges.label[1]):
        raise SvmcliError(
            f"{name} scales the labels too (svm-scale -y), which can be undone only for a regression.",
            hint="Scale the data first with `svmcli scale DATA --restore FILE`, and leave out --restore here.",
        )


def _in_label_units(function: DecisionFunction, ranges: Ranges) -> DecisionFunction:
    """The data is given unscaled, labels included, so a regression undoes `svm-scale -y`."""
    if not ranges.label or function.decision != "value":
        return function
    lower, upper, low, high = ranges.label
    stretch = (high - low) / (upper - lower)
    terms = tuple(term.with_weights(stretch * term.weights) for term in function.terms)
    return replace(function, terms=terms, bias=low + stretch * (function.bias - lower))


def _calibration(stock: StockModel) -> Calibration | None:
    if stock.log_odds is None or stock.log_odds[0] <= 0:
        return None
    slope, intercept = stock.log_odds
    # Two classes have the scores -s and s, which lie 2s apart.
    return Calibration(slope / 2, np.array([0.0, intercept]), follows_label=False)


def _summary(stock: StockModel, encoder: Encoder, scaler: Scaler, reason: str) -> Summary:
    function, classes = stock.function, [str(label) for label in stock.labels]
    term = function.only(KernelTerm)
    kernel = term.kernel if term else Linear()
    return Summary(
        task=stock.task.name,
        examples=None,
        features=encoder.n,
        route="linear" if kernel.is_linear else "exact",
        solver=stock.solver,
        kernel=kernel.name,
        loss=stock.loss,
        reason=reason,
        scaling=scaler.method,
        classes=classes or None,
        positive=classes[1] if len(classes) == 2 else None,
        normal_label=None if stock.task.is_supervised else classes[1],
        multiclass=function.decision if len(classes) > 2 else None,
        penalty=stock.penalty,
        sigma=kernel.sigma,
        support_vectors=len(term.weights) if term else None,
        training_rows_held=len(term.weights) if term else 0,
        **kernel.parameters(),
    )
