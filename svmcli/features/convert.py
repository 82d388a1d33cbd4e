"""The `convert` workflow: CSV to LIBSVM format and back, with every digit kept."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_COLUMNS, MAX_INDEX
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import listed, quoted
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.spelling import value_key
from svmcli.features.columns import Number
from svmcli.features.encoder import Encoder
from svmcli.features.fitting.rows import read_rows, row_parser
from svmcli.features.indices import IndexMap
from svmcli.features.labels import Labels, Targets
from svmcli.features.new_data import read_new
from svmcli.features.training_data import fit_source
from svmcli.io.files import PathLike, atomic_output, input_name
from svmcli.io.formats.libsvm import libsvm_lines
from svmcli.io.numerals import is_missing, number_text, plain_number
from svmcli.io.read import format_of, open_file
from svmcli.io.rows import RowSource
from svmcli.io.source import Expected, TableSource
from svmcli.io.table_output import TABLES, Write, copy_table, named_format, table_writer

_BLOCK_VALUES = 1 << 19


def convert_file(source: PathLike, output: PathLike, options: ReadOptions, listener: Listener) -> None:
    """Sparse rows become a table. A table becomes LIBSVM format, unless the output's name asks for a table."""
    with open_file(source, options, listener, Expected()) as file:
        opened = format_of(file).read(file)
        if isinstance(opened, RowSource):
            with atomic_output(output) as stream, table_writer(stream, output) as write:
                _to_table(opened, options, listener, write)
        elif named_format(output) in TABLES:
            with atomic_output(output) as stream:
                copy_table(opened, stream, output)
        else:
            _write(output, _to_libsvm(opened, options, listener))


def encode_file(
    source: PathLike,
    output: PathLike,
    encoder: Encoder,
    labels: Labels,
    options: ReadOptions,
    listener: Listener,
    transform: Callable[[Matrix], Matrix] | None = None,
) -> None:
    """Write the features that a model makes of the data, in LIBSVM format. A row with no label gets 0."""
    if encoder.sequence:
        raise SvmcliError("A string-kernel model reads text, which LIBSVM format cannot hold.")
    numbers = _class_numbers(labels, listener)

    def written(label: str) -> str:
        key = value_key(label, labels.decimal if labels.names else encoder.decimal)
        if labels.names and (found := labels.known.find(label, labels.decimal)) >= 0:
            return numbers[found]
        if is_missing(key) or label.strip() in (*encoder.missing, *options.missing):
            return "0"
        if np.isfinite(plain_number(key)) and (not labels.names or labels.are_integers):
            return key
        raise SvmcliError(
            f"{input_name(source)} has the label {quoted(label)}, for which the model has no number.",
            hint=f"The classes are {listed(labels.names)}." if labels.names else "The model's labels are numbers.",
        )

    def blocks() -> Iterator[str]:
        for block in read_new(source, encoder, labels, options, listener):
            texts = block.label_texts()
            spelled = {label: written(label) for label in dict.fromkeys(texts)}
            X = transform(block.X) if transform else block.X
            yield _matrix_lines([spelled[label] for label in texts], X[:, : len(encoder.indices)], encoder.indices)

    _write(output, blocks())


def _write(output: PathLike, blocks: Iterator[str]) -> None:
    with atomic_output(output) as stream:
        for block in blocks:
            stream.write(block.encode())


def _class_numbers(labels: Labels, listener: Listener) -> list[str]:
    numbers = [str(number) for number in labels.as_integers()]
    if not labels.are_integers:
        listener.note(f"LIBSVM format needs numbers as labels, so these count from 0: {listed(labels.names, 50)}.")
    return numbers


def _matrix_lines(labels: Sequence[str], X: Matrix, indices: Array) -> str:
    from scipy import sparse

    X = sparse.csr_array(X)
    X.sort_indices()
    return libsvm_lines(labels, X.indptr, indices[X.indices], X.data)


def _to_libsvm(source: TableSource, options: ReadOptions, listener: Listener) -> Iterator[str]:
    data = fit_source(source, options, listener, Targets.ANY)
    encoder, labels = data.encoder, data.labels
    if encoded := [column.name for column in encoder.used if not isinstance(column, Number)]:
        listener.warn(
            f"{listed(encoded)} became features learnt from this file alone. "
            "To give two files the same features, train on one and convert both with --model."
        )
    numbers = _class_numbers(labels, listener)
    indices = _named_indices(encoder.feature_names())
    for block in data.blocks():
        written = [numbers[label] if labels.names else number_text(label) for label in block.y.tolist()]
        yield _matrix_lines(written, block.X, indices)


def _named_indices(names: Sequence[str]) -> Array:
    """Columns named index3, index7 and so on go back to the indices that they came from."""
    if all(re.fullmatch(r"index[0-9]{1,10}", name) for name in names):
        indices = np.array([int(name.removeprefix("index")) for name in names])
        if (np.diff(indices) > 0).all() and indices[-1] <= MAX_INDEX:
            return indices
    return np.arange(1, len(names) + 1)


def _to_table(source: RowSource, options: ReadOptions, listener: Listener, write: Write) -> None:
    cache, occurring = read_rows(source, row_parser(source, options, Findings(listener)))
    if occurring.width >= MAX_COLUMNS:
        raise SvmcliError(
            f"{source.name} uses {occurring.width:,} indices, and the limit for CSV is {MAX_COLUMNS:,} columns.",
            hint="Keep it in LIBSVM format, which every command reads.",
        )
    index_map = IndexMap(occurring.indices, is_sparse=False)
    if index_map.width < index_map.n < MAX_COLUMNS:  # a column for each index, so that two files line up
        index_map = IndexMap(np.arange(index_map.n) + index_map.first_index, is_sparse=False)
    names = ["label", *(f"index{index}" for index in index_map.indices)]
    size = _BLOCK_VALUES // index_map.width
    for rows in (block.take(span) for block in cache for span in spans(len(block), size)):
        values, codes = np.unique(index_map.matrix(rows), return_inverse=True)
        cells = np.array([number_text(value) for value in values.tolist()], dtype=object)[codes]
        write(names, [rows.labels.as_list(), *cells.T.tolist()])
