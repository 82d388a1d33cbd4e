"""MATLAB's and Octave's .mat files, as the course hands them out: a matrix of examples and a vector of labels."""

from __future__ import annotations

import io
import os
import re
import warnings
from dataclasses import replace
from typing import Any, BinaryIO

from svmcli.core.dataset import Array, dense, is_sparse
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.wording import counted, listed, quoted
from svmcli.io.formats.mat_survey import HEADER_BYTES, survey
from svmcli.io.formats.unpacking import check_unpacked, reporting_damage
from svmcli.io.memory import MemoryTable, matrix_rows
from svmcli.io.rereading import whole
from svmcli.io.rows import RowSource
from svmcli.io.source import Input
from svmcli.io.table import check_columns

TITLE = "a MATLAB file"
_PAIRS = {"X": "y", "Xtest": "ytest", "Xtrain": "ytrain", "Xval": "yval"}  # in order of preference
_VERSION_5 = (b"\0\1IM", b"\1\0MI")  # how the header ends, in each byte order; -v6 and -v7 write this too
_SAVE_AGAIN = "Save it again with: save('-v7', 'data.mat', 'X', 'y')"
_UNREADABLE = {
    rb"MATLAB 7\.3 MAT": "a MATLAB v7.3 (HDF5) file",
    rb"# Created by Octave|Octave-1-": "in Octave's own format",
    # It has no signature: five whole numbers, in either byte order, come before the first name.
    rb"(?s)(.\0{3}.{8}[\0\1]\0{3}.\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}.)[A-Za-z]\w*\0": "a MATLAB v4 file",
}


def recognises(file: Input) -> bool:
    is_readable = file.head[124:128] in _VERSION_5 or file.head.startswith(b"MATLAB 5.0 MAT")
    return is_readable or any(re.match(signature, file.head) for signature in _UNREADABLE)


def read(file: Input) -> MemoryTable | RowSource:
    """Columns have no names of their own, so they match a model's by position."""
    X, *labels = _load(file).values()
    y = dense(labels[0]).ravel() if labels else None
    first_index = file.expected.first_index
    if first_index is not None or (is_sparse(X) and not file.expected.widths):
        return RowSource(file.name, "row", matrix_rows(X, y, 1 if first_index is None else first_index, file.name))
    import pandas as pd

    check_columns(file.name, X.shape[1])
    if is_sparse(X):
        check_unpacked(file.name, whole(file), X.shape[0] * X.shape[1], "Train the model on sparse data too.")
    frame = pd.DataFrame(dense(X), columns=[f"x{i + 1}" for i in range(X.shape[1])], copy=False)
    table = MemoryTable(frame if y is None else frame.assign(y=y), file.name)
    table.header = replace(table.header, is_named=False, ends_in_label=y is not None)
    return table


def copy_rows(file: Input, lines: Array, is_chosen: Array, output: BinaryIO) -> None:
    from scipy.io import savemat

    chosen = {}
    for name, matrix in _load(file).items():
        matrix = matrix.tocsr() if is_sparse(matrix) else matrix
        chosen[name] = matrix[is_chosen] if matrix.shape[0] == len(lines) else matrix[:, is_chosen]
    savemat(content := io.BytesIO(), chosen, do_compression=True)
    output.write(content.getvalue())


def validation_variables(source: Any) -> str | None:
    """The course keeps its validation rows in the training file, as Xval and yval."""
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source):
        return None
    with open(source, "rb") as stream:
        if stream.read(HEADER_BYTES)[-4:] not in _VERSION_5:
            return None
        with reporting_damage(os.fspath(source), TITLE):
            return "Xval,yval" if {"Xval", "yval"} <= survey(stream)[1].keys() else None


def _load(file: Input) -> dict[str, Any]:
    """The examples and then, if there are any, the labels."""
    from scipy.io import loadmat

    for signature, what in _UNREADABLE.items():
        if re.match(signature, file.head):
            raise SvmcliError(f"{file.name} is {what}, which cannot be read.", hint=_SAVE_AGAIN)
    stream, hint = whole(file), "Save X as a sparse matrix, or with -v6, which does not compress."
    with reporting_damage(file.name, TITLE), warnings.catch_warnings(action="error"):
        size, variables = survey(stream)
        check_unpacked(file.name, stream, size, hint)
        names = _choose(file, list(variables))
        for name in names:
            shape, kind = variables[name]
            if len(shape) != 2 or not all(shape) or kind != "numeric":
                found = f"a {' by '.join(map(str, shape))} {kind} array" if shape else "an object, such as a string"
                message = f"{file.name}: {quoted(name)} is {found}, not a matrix of numbers."
                raise SvmcliError(message, hint="Save a row of numbers for each example, and numbers as the labels.")
            check_unpacked(file.name, stream, 8 * shape[0], hint)  # even an empty sparse row takes room
        loaded = loadmat(stream, variable_names=names)
        for matrix in filter(is_sparse, map(loaded.get, names)):
            matrix.tocsc().check_format()
    if any(loaded[name].dtype.kind == "c" for name in names):
        raise SvmcliError(f"{file.name} holds complex numbers.", hint="Save their real and imaginary parts as columns.")
    if len(names) == 2 and sorted(shape := loaded[names[1]].shape) != [1, rows := loaded[names[0]].shape[0]]:
        raise SvmcliError(
            f"{file.name}: {quoted(names[0])} has {counted(rows, 'row')}, "
            f"but {quoted(names[1])} is {shape[0]:,} by {shape[1]:,}.",
            hint="Give one label for each row. If the examples are columns, save the matrix transposed.",
        )
    return {name: loaded[name] for name in names}


def _choose(file: Input, stored: list[str]) -> list[str]:
    hint = f"Name the examples and their labels, as in --variables Xval,yval. It has {listed(stored, 20) or 'none'}."
    if file.options.variables is not None:
        names = [name.strip() for name in file.options.variables.split(",")]
        if len(names) > 2 or len(set(names)) < len(names):
            raise UsageError(f"--variables is {quoted(file.options.variables)}.", hint)
        if absent := [name for name in names if name not in stored]:
            raise SvmcliError(f"{file.name} has no variable {quoted(absent[0])} (--variables).", hint=hint)
        return names
    # The course's own spelling wins, where names differ only in case or in an underscore.
    by_key = {name.replace("_", "").lower(): name for name in stored}
    pairs = [[name if name in stored else by_key.get(name.lower()) for name in pair] for pair in _PAIRS.items()]
    if not (names := next(([*filter(None, pair)] for pair in pairs if pair[0]), stored if len(stored) == 1 else [])):
        raise SvmcliError(f"{file.name} has no variable 'X'.", hint=hint)
    others = [name for name in stored if name not in names]
    passed_over = f", and not {listed(others)}" if others else ""
    file.listener.note(f"{file.name}: read {listed(names)}{passed_over} (--variables).")
    return names
