"""The model file of svm-train: one line for each support vector, with its k - 1 coefficients first."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_DEGREE, MAX_MAGNITUDE
from svmcli.io.formats.libsvm import parse_plain, parse_regular
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import STOCK_KERNELS, Kernel
from svmcli.model.stock.text import DAMAGED, ModelText, StockModel, just_above
from svmcli.model.tasks import TASKS
from svmcli.model.terms import KernelTerm

TYPES = {kind: task for task in TASKS.values() for kind in task.libsvm_types}
_KEYS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


def read_libsvm(text: ModelText) -> StockModel:
    text.read_header(_KEYS, "SV")
    kind, kernel = text.word("svm_type", TYPES), _kernel(text)
    task = TYPES[kind]
    (count,) = text.integers("total_sv", 1)
    labels, order = text.classes(task)
    if task.learns_classes:
        groups = np.array(text.integers("nr_sv", len(labels)))
        if groups.sum() != count:
            raise text.bad_setting("nr_sv", f"adds up to {groups.sum():,}, but total_sv is {count:,}")
    classes = max(len(labels), 2)
    rho = text.numbers("rho", classes * (classes - 1) // 2)
    coefficients, indices, centres = _support_vectors(text, count, classes - 1)
    term = KernelTerm(kernel, centres, coefficients)
    function, log_odds = DecisionFunction("value", (term,), -rho, order), None
    if len(labels) > 2:
        function = _in_label_order(replace(term, groups=groups), -rho, order)
    elif labels:
        # Above zero is the first label, and zero itself the second.
        sign = 1 if order[0] == 1 else -1
        function = DecisionFunction("sign", (replace(term, weights=sign * coefficients),), -sign * rho, order[::-1])
        if task.learns_classes and "probA" in text:  # P(first label) = 1 / (1 + exp(A * decision + B))
            log_odds = -float(text.numbers("probA", 1)[0]), -sign * float(text.numbers("probB", 1)[0])
    return StockModel("libsvm", kind, task, task.losses.get("hinge"), labels, indices, function, log_odds=log_odds)


def _kernel(text: ModelText) -> Kernel:
    name = text.word("kernel_type", [*STOCK_KERNELS, "precomputed"])
    if name == "precomputed":
        raise SvmcliError(
            f"{text.name} has a precomputed kernel, so it holds row numbers in place of support vectors.",
            hint="Use svm-predict with the kernel's values, or train on the features with `svmcli train`.",
        )
    kernel = STOCK_KERNELS[name]()
    parameters = {
        key: text.integers(key, 1)[0] if key == "degree" else float(text.numbers(key, 1)[0])
        for key in kernel.parameters()
    }
    if parameters.get("gamma", 0) < 0:
        raise text.bad_setting("gamma", "is negative")
    if parameters.get("degree", 0) > MAX_DEGREE:
        raise SvmcliError(
            f"{text.name} has degree {parameters['degree']:,}, and the limit is {MAX_DEGREE}.", "Use svm-predict."
        )
    return kernel.with_parameters(**parameters)


def _support_vectors(text: ModelText, count: int, columns: int) -> tuple[Array, Array, Matrix]:
    """The coefficients, the indices that occur, and the vectors with one column for each of those."""
    coefficients, blocks = [np.zeros((0, columns))], []
    for first, lines in text.body(count, "support vector"):
        split = [line.split(None, columns) for line in lines]
        coefficients.append(text.table([words[:columns] for words in split], columns, first))
        # With one label in place of the coefficients, these are lines of data.
        data = "".join(f"0 {''.join(words[columns:]).rstrip()}\n" for words in split)
        try:
            rows = parse_regular(data, first) or parse_plain(data, first, text.name)
        except SvmcliError as error:
            raise SvmcliError(error.message, DAMAGED) from None
        if (is_huge := np.abs(rows.values) > MAX_MAGNITUDE).any():
            line = rows.lines[rows.row_of_each_value()[is_huge.argmax()]]
            raise text.fault(line, f"a value is beyond the limit of {MAX_MAGNITUDE:g}")
        blocks.append(rows)
    if not blocks:  # a regression whose every error is within epsilon
        return coefficients[0], np.zeros(0, np.int64), sparse.csr_array((0, 0))
    indices, places = np.unique(np.concatenate([rows.indices for rows in blocks]), return_inverse=True)
    starts = np.cumsum(np.concatenate([[0], *(np.diff(rows.starts) for rows in blocks)]))
    values = np.concatenate([rows.values for rows in blocks])
    return np.vstack(coefficients), indices, sparse.csr_array((values, places, starts), shape=(count, len(indices)))


def _in_label_order(stock: KernelTerm, stock_bias: Array, order: Array) -> DecisionFunction:
    """Renumber the classes. In the file a positive duel means the class listed first; here, the later label."""
    assert stock.groups is not None
    runs, classes = stock.group_runs, len(order)
    places = np.argsort(order)  # where the file lists each class
    weights = []
    for label, place in enumerate(places):
        rivals = np.delete(np.arange(classes), label)
        is_listed_before = places[rivals] < place
        signs = np.where(is_listed_before == (rivals > label), 1, -1)
        weights.append(signs * stock.weights[runs[place]][:, places[rivals] - ~is_listed_before])
    duels = np.zeros((classes, classes))
    duels[np.triu_indices(classes, 1)] = stock_bias
    earlier, later = (places[side] for side in np.triu_indices(classes, 1))
    # A drawn duel goes to the class listed second.
    bias = np.where(later < earlier, duels[later, earlier], just_above(-duels[earlier, later]))
    rows = np.argsort(np.repeat(order, stock.groups), kind="stable")
    term = KernelTerm(stock.kernel, stock.centres[rows], np.vstack(weights), stock.groups[places])
    return DecisionFunction("one-vs-one", (term,), bias, order)
