"""LIBSVM-format data for training: read it once, and find the indices that occur."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, stack
from svmcli.core.errors import SvmcliError
from svmcli.core.read_options import COLUMN_KINDS, COLUMN_ROLES, ReadOptions
from svmcli.features.amounts import rows_evidence
from svmcli.features.cells.checks import Spread, check_extremes, check_leaks, check_sentinels
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.encoder import Encoder
from svmcli.features.fitting.cache import BlockCache
from svmcli.features.indices import IndexMap, check_magnitudes
from svmcli.features.labels import Labels, Targets, fit_labels
from svmcli.io.rows import Rows, RowSource
from svmcli.io.source import no_rows
from svmcli.io.table import Cells

DENSE_FROM = 2 / 3  # where a dense matrix takes less memory than a sparse one


def row_parser(source: RowSource, options: ReadOptions, findings: Findings) -> CellParser:
    for option in (*COLUMN_ROLES, *COLUMN_KINDS):
        if getattr(options, option):
            raise SvmcliError(
                f"--{option} names a column, but {source.name} is in LIBSVM format, which has none.",
                hint=f"Leave --{option} out: the label is the first item of each line.",
            )
    return CellParser(source.name, source.unit, ".", options, findings, is_training=True)


def read_rows(source: RowSource, parser: CellParser) -> tuple[BlockCache[Rows], IndexMap]:
    occurring: list[Array] = []
    nonzeros = 0

    def blocks() -> Iterator[Rows]:
        nonlocal nonzeros
        for rows in filter(len, source.blocks):
            check_magnitudes(rows, parser.at(rows.lines))
            is_compact = rows.indices.max(initial=0) < 4 * len(rows.indices)
            occurring.append(np.flatnonzero(np.bincount(rows.indices)) if is_compact else _distinct(rows.indices))
            if len(occurring) == 64:
                occurring[:] = [_distinct(np.concatenate(occurring))]
            nonzeros += int(np.count_nonzero(rows.values))
            parser.findings.progress(f"Reading {source.name}: {source.unit} {rows.lines[-1]:,}")
            yield rows

    cache = BlockCache(blocks())
    if not cache.rows:
        raise no_rows(source.name)
    if not nonzeros:
        raise SvmcliError(f"{source.name} has labels and no feature values.", hint="If it is CSV, pass --format csv.")
    indices = _distinct(np.concatenate(occurring)).astype(np.int64)
    return cache, IndexMap(indices, is_sparse=nonzeros < DENSE_FROM * sum(cache.rows) * len(indices))


def fit_rows(source: RowSource, options: ReadOptions, findings: Findings, targets: Targets) -> dict[str, Any]:
    """Fields of `TrainingData`."""
    parser = row_parser(source, options, findings)
    cache, index_map = read_rows(source, parser)
    _refuse_precomputed(cache[0], index_map, sum(cache.rows), source.name)
    label_parts, line_parts = zip(*((rows.labels, rows.lines) for rows in cache), strict=True)
    cells, parser = Cells.join(label_parts), parser.at(np.concatenate(line_parts))

    def chosen(is_chosen: Array) -> Iterator[Rows]:
        return map(Rows.take, cache, map(np.flatnonzero, np.split(is_chosen, np.cumsum(cache.rows)[:-1])))

    def evidence(is_chosen: Array) -> Array:
        return rows_evidence(stack([index_map.matrix(rows) for rows in chosen(is_chosen)]))

    if targets is Targets.OPTIONAL_CLASSES and not any(cells.coded()[1]):
        labels, y, has_label = Labels(), np.zeros(len(cells), np.int64), np.ones(len(cells), bool)
    else:
        _check_finite_labels(cells, parser)
        labels, y, has_label = fit_labels(None, cells, parser, targets, None, evidence)
    if not has_label.all():
        cache, y = BlockCache(chosen(has_label), on_disk=cache.on_disk), y[has_label]
    leaks: list[str] = []
    if not index_map.is_sparse:
        index_map = IndexMap(index_map.indices, False, ranges=_ranges(cache, index_map))
        if len(cache.rows) == 1:
            parser = parser.at(cache[0].lines)
            columns = list(index_map.matrix(cache[0]).T)
            for index, values in zip(index_map.indices, columns, strict=True):
                if not check_sentinels(f"index {index}", spread := Spread.of(values), parser):
                    check_extremes(f"index {index}", spread, parser)
            if len(columns) > 1:
                leaks = check_leaks([f"Index {index}" for index in index_map.indices], columns, y, parser)
    encoder = Encoder(index_map=index_map, missing=tuple(sorted(set(options.missing))))
    return {
        "encoder": encoder,
        "labels": labels,
        "y": y,
        "lines": np.concatenate(line_parts)[has_label],
        "encoded": cache,
        "leaks": leaks,
    }


def _distinct(indices: Array) -> Array:
    """As np.unique, which hashes and is slower here."""
    ordered = np.sort(indices)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _ranges(cache: BlockCache[Rows], index_map: IndexMap) -> Array:
    """The least and greatest value of each column of dense data."""
    ends = np.array([(X.min(axis=0), X.max(axis=0)) for X in map(index_map.matrix, cache)])
    ranges: Array = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)]) + 0.0
    return ranges


def _refuse_precomputed(rows: Rows, index_map: IndexMap, count: int, name: str) -> None:
    """For `svm-train -t 4`, index 0 holds the row's number, and the others its kernel values."""
    numbers = rows.values[rows.indices == 0]
    is_square = index_map.indices[-1] == count > 1
    if (is_square or count >= 10) and np.array_equal(np.sort(numbers), np.arange(1, len(rows) + 1)):
        raise SvmcliError(
            f"{name} looks like a precomputed kernel (svm-train -t 4): index 0 holds each row's number.",
            hint="svmcli computes its kernels itself. Give it the features, without that index.",
        )


def _check_finite_labels(labels: Cells, parser: CellParser) -> None:
    """In LIBSVM format a label is a number, so nan is a fault and not a name."""
    codes, texts = labels.coded()
    is_bad = np.array([text.lstrip("+-").lower() in ("nan", "inf", "infinity") for text in parser.filled(texts)])
    if is_bad.any():
        place, cell = parser.first(is_bad[codes], labels)
        hint = f"Correct it, or pass --missing {cell} to leave such rows out."
        raise SvmcliError(f"{place}: the label {cell} is not a finite number.", hint=hint)
