"""A model as the files of the stock programs: one for a predict program, and one for svm-scale."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import spans
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.wording import quoted
from svmcli.features.scaling_file import ends_of
from svmcli.io.files import atomic_output, check_output
from svmcli.io.rangefile import Ranges
from svmcli.model.export.libsvm import libsvm_text, numbers_line
from svmcli.model.kernels import STOCK_KERNELS
from svmcli.model.model import Model
from svmcli.model.stock.liblinear import SOLVERS
from svmcli.model.terms import HiddenLayer, KernelTerm, LinearTerm, Strangeness

# LIBLINEAR's file, and svm-scale's loop over a row, run through every index up to the largest.
LARGEST_DENSE_INDEX = 20_000_000
_MOST_LABELS_SHOWN = 50


@dataclass(frozen=True)
class Exported:
    program: str
    range_path: str | None  # None where the data must come scaled


def export_stock(model: Model, path: str, inputs: Iterable[str], listener: Listener) -> Exported:
    _check_exportable(model)
    is_file = path != "-" and not path.startswith(("/dev/fd/", "/dev/std"))
    is_file = is_file and (os.path.isfile(path) or not os.path.exists(path))
    range_path = f"{path}.range"
    if is_file:
        check_output(range_path, inputs)
    obstacle = _obstacle_to_ranges(model) if is_file else "a pipe or device takes only one file"
    labels = model.labels.as_integers() if model.task.learns_classes else []
    for_liblinear = _fits_liblinear(model)
    with ExitStack() as outputs:
        if not obstacle:
            ranges = outputs.enter_context(atomic_output(range_path))
            ranges.write(_ranges(model).to_text().encode())
            ranges.flush()
        with atomic_output(path) as stream:
            for text in (_liblinear_text if for_liblinear else libsvm_text)(model, labels):
                stream.write(text.encode())
    if obstacle:
        is_stale = is_file and os.path.isfile(range_path)
        if is_stale:  # it belongs to the model that was just replaced
            os.unlink(range_path)
        removed = f" The old {range_path} was removed." if is_stale else ""
        listener.warn(f"There is no range file, because {obstacle}.{removed}")
    if labels and not model.labels.are_integers:
        pairs = [f"{number} is {quoted(name)}" for number, name in zip(labels, model.labels.names, strict=True)]
        more = ", and so on as `svmcli inspect` lists them" if len(pairs) > _MOST_LABELS_SHOWN else ""
        listener.note(f"The stock programs' labels are whole numbers: {', '.join(pairs[:_MOST_LABELS_SHOWN])}{more}.")
    return Exported("liblinear-predict" if for_liblinear else "svm-predict", None if obstacle else range_path)


def _check_exportable(model: Model) -> None:
    if model.is_stock:
        raise SvmcliError(
            "This is a stock model already.", hint="Give it to svm-predict or liblinear-predict as it is."
        )
    if model.deciding_costs:
        raise SvmcliError("The stock files cannot hold costs for more than two classes.", hint="Use --to onnx.")
    if model.function.only(HiddenLayer):
        raise SvmcliError("LIBSVM's and LIBLINEAR's files cannot hold a neural network.", hint="Use --to onnx.")
    if model.function.only(Strangeness):
        raise SvmcliError(
            "LIBSVM's and LIBLINEAR's files cannot hold the default model of outliers.",
            hint="Use --to onnx, or train a one-class SVM, with --kernel gaussian.",
        )
    term = model.function.only(KernelTerm)
    if model.scaler.bend is not None or not (term or model.function.only(LinearTerm)):
        raise SvmcliError(
            "LIBSVM's and LIBLINEAR's files cannot hold a model with learned shapes, or with bounds on its answers.",
            hint="Use --to onnx, or train with --kernel gaussian or --kernel linear, and no --scale learned.",
        )
    if term and term.kernel.stock_name is None:
        others = "|".join(kernel.name for kernel in STOCK_KERNELS.values())
        raise SvmcliError(
            f"LIBSVM has no {term.kernel.name} kernel.",
            hint=f"Use `svmcli predict` or --to onnx, or train with --kernel {others}.",
        )


def _obstacle_to_ranges(model: Model) -> str | None:
    scaler, indices = model.scaler, model.encoder.indices
    if scaler.knee.any() or scaler.unit_rows:
        return f"svm-scale cannot do this model's {scaler.method} scaling (train with --scale standard if it must)"
    if indices[0] == 0 and (scaler.offset[0] or not scaler.factor[0]):
        return "svm-scale neither fills in nor drops index 0"
    if indices[-1] > LARGEST_DENSE_INDEX:
        return f"svm-scale would step through all {indices[-1]:,} indices for each row"
    return None


def _ranges(model: Model) -> Ranges:
    (low, high), kept = ends_of(model.scaler), model.scaler.factor != 0
    return Ranges(-1.0, 1.0, model.encoder.indices[kept], low[kept], high[kept])


def _fits_liblinear(model: Model) -> bool:
    """Other linear models go to LIBSVM's linear kernel. Only LIBLINEAR 2.40 and later know outliers."""
    function, indices = model.function, model.encoder.indices
    is_plain = function.only(LinearTerm) and function.decision != "one-vs-one" and model.task.is_supervised
    return bool(is_plain and indices[0] > 0 and indices[-1] * len(function.bias) <= LARGEST_DENSE_INDEX)


def _liblinear_text(model: Model, labels: list[int]) -> Iterator[str]:
    function, summary, indices = model.function, model.summary, model.encoder.indices
    table = np.zeros((indices[-1] + 1, len(function.bias)))
    table[indices - 1], table[-1] = function.terms[0].weights, function.bias
    order = function.tie_order
    if function.decision == "sign":  # above zero is the first label, and zero itself the second
        order = order[::-1]
        table *= 1 if order[0] == 1 else -1
    elif function.decision == "one-vs-all":
        table = table[:, order]
    solver = next(name for name, kind in SOLVERS.items() if kind == (model.task, summary.loss, summary.penalty))
    yield f"solver_type {solver}\nnr_class {max(len(labels), 2)}\n"
    if labels:
        yield f"label {numbers_line(np.array(labels)[order])}\n"
    yield f"nr_feature {indices[-1]}\nbias 1\nw\n"
    for run in spans(len(table), 4096):
        yield "".join(f"{numbers_line(row)}\n" for row in table[run])
