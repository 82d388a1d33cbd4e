"""Opening a model of any kind: svmcli's own file, or one that LIBSVM or LIBLINEAR wrote."""

from __future__ import annotations

import re

from svmcli.core.errors import SvmcliError
from svmcli.io.files import PathLike, input_name, open_input
from svmcli.model.archive import ZIP_MARK
from svmcli.model.file import read_model
from svmcli.model.model import Model


def open_model(path: PathLike, restore: PathLike | None = None) -> Model:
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
                hint="Leave out --restore. If the model was trained on the output of `svmcli scale`, scale new rows "
                "first too: `svmcli scale DATA --restore FILE`.",
            )
        return read_model(start, stream, name)
