"""Any kernel or linear decision function as the text of a LIBSVM model, with every digit kept.

LIBSVM votes over duels, and a duel sums over the support vectors of its two classes alone. So a landmark that
serves many classes is written once for each, and one-vs-all becomes duels between the classes' own scores,
all of which the top score wins.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from svmcli.core.dataset import Array, dense, spans
from svmcli.io.formats.libsvm import libsvm_lines
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import Linear
from svmcli.model.model import Model
from svmcli.model.stock.text import just_above
from svmcli.model.tasks import Task
from svmcli.model.terms import KernelTerm

_BLOCK_VALUES = 1 << 18

# Some rows of the centres, and their coefficients against each other class.
Group = tuple[Array, Array]


def numbers_line(values: Array) -> str:
    return " ".join(map(repr, values.tolist()))


def libsvm_text(model: Model, labels: list[int]) -> Iterator[str]:
    function, task = model.function, model.task
    # With no kernel, each output's weights become one support vector of the linear kernel.
    term = function.only(KernelTerm) or KernelTerm(
        Linear(), function.terms[0].weights.T, sparse.eye_array(len(function.bias), format="csc")
    )
    order, groups, bias = _many_classes(function, term) if len(labels) > 2 else _one_score(function, term, task)
    header: dict[str, object] = {"svm_type": task.libsvm_types[0], "kernel_type": term.kernel.stock_name}
    header |= term.kernel.parameters()
    header |= {"nr_class": max(len(labels), 2), "total_sv": sum(len(rows) for rows, _ in groups)}
    header["rho"] = numbers_line(-bias)
    if labels:
        header["label"] = numbers_line(np.array(labels)[order])
        header["nr_sv"] = " ".join(str(len(rows)) for rows, _ in groups)
    yield "".join(f"{key} {value}\n" for key, value in header.items()) + "SV\n"
    for rows, coefficients in groups:
        for run in spans(len(rows), max(_BLOCK_VALUES // model.encoder.width, 64)):
            vectors = sparse.csr_array(term.centres[rows[run]]).sorted_indices()
            starts = [numbers_line(row) for row in coefficients[run]]
            yield libsvm_lines(starts, vectors.indptr, model.encoder.indices[vectors.indices], vectors.data)


def _one_score(function: DecisionFunction, term: KernelTerm, task: Task) -> tuple[Array, list[Group], Array]:
    """Above zero is LIBSVM's first label, or 1 for outliers, and zero itself the other."""
    order, weights, bias = function.tie_order[::-1], dense(term.weights), function.bias
    if not task.is_supervised:
        bias = just_above(bias)
    elif task.has_classes and order[0] == 0:
        weights, bias = -weights, -bias
    sides = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
    return order, [(rows, weights[rows]) for rows in sides], bias


def _many_classes(function: DecisionFunction, term: KernelTerm) -> tuple[Array, list[Group], Array]:
    """Classes are listed in the order that wins a tied vote. Above zero, a duel goes to the one listed first."""
    order, classes = function.tie_order, len(function.tie_order)
    pair = np.zeros((classes, classes), np.intp)
    pair[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    pair += pair.T
    groups = []
    for place, label in enumerate(order):
        rivals, is_first = np.delete(order, place), np.arange(classes - 1) >= place
        # Our duels are positive for the later class.
        signs = np.where(is_first == (label > rivals), 1, -1)
        rows = np.arange(term.weights.shape[0])
        if function.decision == "one-vs-all":
            coefficients = dense(term.weights[:, [label]]) * np.where(is_first, 1, -1)
        elif term.groups is None:  # the class listed first carries the whole duel
            coefficients = dense(term.weights[:, pair[label, rivals]]) * signs * is_first
        else:
            rows = rows[term.group_runs[label]]
            coefficients = term.weights[rows][:, rivals - (rivals > label)] * signs
        is_used = coefficients.any(axis=1)
        groups.append((rows[is_used], coefficients[is_used]))
    first, second = (order[side] for side in np.triu_indices(classes, 1))
    if function.decision == "one-vs-all":
        return order, groups, just_above(function.bias[first] - function.bias[second])
    bias = function.bias[pair[first, second]]
    return order, groups, np.where(first > second, bias, just_above(-bias))
