"""Opening a model of any kind: svmcli's own file, or one that LIBSVM or LIBLINEAR wrote."""

from __future__ import annotations

import re

from svmcli.core.errors import SvmcliError
from svmcli.io.files import PathLike, input_name, open_input
from svmcli.model import predict as predicting
from svmcli.model.archive import ZIP_MARK
from svmcli.model.file import read_model
from svmcli.model.model import Model
from svmcli.model.tasks import TASKS


def load(path: PathLike, restore: PathLike | None = None) -> Model:
    """`restore` is the range file that svm-scale wrote for a stock model's training data."""
    name = input_name(path)
    with open_input(path) as stream:
        start = stream.read(len("solver_type "))
        if re.match(rb"(svm|solver)_type\s", start):
            from svmcli.model.stock.read import read_stock_model

            return read_stock_model(start, stream, name, restore)
        if restore is not None and start.startswith(ZIP_MARK):
            raise SvmcliError(
                f"{name} holds its own scaling, so it takes no range file.",
                hint="Leave out --restore, which is for models of svm-train and liblinear-train.",
            )
        return read_model(start, stream, name)


def is_stock(model: Model) -> bool:
    """A stock file does not say how many rows it was trained on."""
    return model.summary.examples is None


def require_probabilities(model: Model) -> None:
    """As in `predicting`, with the advice that fits a stock model."""
    if is_stock(model) and TASKS[model.summary.task].learns_classes and not model.calibration:
        raise SvmcliError(
            "This stock model gives no probabilities here: that takes two classes, and either a rising sigmoid "
            "from `svm-train -b 1` or LIBLINEAR's logistic regression.",
            hint="Ask for --scores instead, or train on the same data with `svmcli train --probabilities`.",
        )
    predicting.require_probabilities(model)
