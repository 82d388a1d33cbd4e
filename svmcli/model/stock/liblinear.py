"""The model file of liblinear-train: one line of weights for each feature, and the bias's line last."""

from __future__ import annotations

import numpy as np

from svmcli.model.decision import DecisionFunction
from svmcli.model.stock.text import ModelText, StockModel
from svmcli.model.tasks import CLASSIFY, OUTLIERS, REGRESS, Task
from svmcli.model.terms import LinearTerm

# The task, loss and penalty of each solver.
SOLVERS: dict[str, tuple[Task, str | None, str]] = {
    "L2R_LR": (CLASSIFY, "logistic", "l2"),
    "L2R_L2LOSS_SVC": (CLASSIFY, "squared-hinge", "l2"),
    "L2R_L2LOSS_SVC_DUAL": (CLASSIFY, "squared-hinge", "l2"),
    "L2R_L1LOSS_SVC_DUAL": (CLASSIFY, "hinge", "l2"),
    "MCSVM_CS": (CLASSIFY, "Crammer-Singer", "l2"),
    "L1R_L2LOSS_SVC": (CLASSIFY, "squared-hinge", "l1"),
    "L1R_LR": (CLASSIFY, "logistic", "l1"),
    "L2R_LR_DUAL": (CLASSIFY, "logistic", "l2"),
    "L2R_L2LOSS_SVR": (REGRESS, "squared-epsilon-insensitive", "l2"),
    "L2R_L2LOSS_SVR_DUAL": (REGRESS, "squared-epsilon-insensitive", "l2"),
    "L2R_L1LOSS_SVR_DUAL": (REGRESS, "epsilon-insensitive", "l2"),
    "ONECLASS_SVM": (OUTLIERS, None, "l2"),
}


def read_liblinear(text: ModelText) -> StockModel:
    text.read_header(("solver_type", "nr_class", "label", "nr_feature", "bias", "rho"), "w")
    kind = text.word("solver_type", SOLVERS)
    task, loss, penalty = SOLVERS[kind]
    labels, order = text.classes(task)
    (features,), (constant,) = text.integers("nr_feature", 1), text.numbers("bias", 1)
    columns = len(labels) if len(labels) > 2 or kind == "MCSVM_CS" else 1
    blocks = [
        text.table([line.split() for line in lines], columns, first)
        for first, lines in text.body(features + int(constant >= 0), "weight line")
    ]
    table = np.vstack([np.zeros((0, columns)), *blocks])
    weights, bias = table[:features], constant * table[features:].sum(axis=0)
    if not task.is_supervised:
        bias = bias - text.numbers("rho", 1)
    if len(labels) > 2:
        by_label = np.argsort(order)
        function = DecisionFunction("one-vs-all", (LinearTerm(weights[:, by_label]),), bias[by_label], order)
    elif labels:
        # Above zero is the first label, and zero itself the second. Crammer-Singer's second column is never used.
        sign = 1 if order[0] == 1 else -1
        function = DecisionFunction("sign", (LinearTerm(sign * weights[:, :1]),), sign * bias[:1], order[::-1])
    else:
        function = DecisionFunction("value", (LinearTerm(weights),), bias, order)
    log_odds = (1.0, 0.0) if loss == "logistic" and len(labels) == 2 else None
    return StockModel("liblinear", kind, task, loss, labels, np.arange(1, features + 1), function, penalty, log_odds)
