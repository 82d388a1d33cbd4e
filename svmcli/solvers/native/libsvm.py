"""One call of LIBSVM's `svm_train`."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence
from ctypes import POINTER, byref, c_double, c_int, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.machine import require_room
from svmcli.core.threads import job_count
from svmcli.model.kernels import Kernel
from svmcli.solvers.native import library
from svmcli.solvers.native.nodes import Nodes

C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR = range(5)
PRECOMPUTED = 4
LEAST_ITERATION_LIMIT = 10**7  # from svm.cpp


class _Problem(ctypes.Structure):
    _fields_ = (("l", c_int), ("y", c_void_p), ("x", c_void_p))


class _Parameter(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("svm_type", "kernel_type", "degree")),
        *((name, c_double) for name in ("gamma", "coef0", "cache_size", "eps", "C")),
        ("nr_weight", c_int),
        ("weight_label", c_void_p),
        ("weight", c_void_p),
        ("nu", c_double),
        ("p", c_double),
        ("shrinking", c_int),
        ("probability", c_int),
    )


class _Model(ctypes.Structure):
    _fields_ = (
        ("param", _Parameter),
        ("nr_class", c_int),
        ("l", c_int),
        ("SV", c_void_p),
        ("sv_coef", POINTER(POINTER(c_double))),
        *((name, POINTER(c_double)) for name in ("rho", "probA", "probB", "prob_density_marks")),
        *((name, POINTER(c_int)) for name in ("sv_indices", "label", "nSV")),
        ("free_sv", c_int),
    )


@dataclass(frozen=True)
class Solution:
    """Signed as `DecisionFunction` signs them: a positive score means the later class."""

    support: Array  # rows of the problem, class by class
    weights: Array  # (support vectors, classes - 1)
    bias: Array
    objective: float
    converged: bool
    effort: float  # the solver's steps for each row of a class pair: a measure of time that repeats


@cache
def _library() -> ctypes.CDLL:
    loaded = library.load("libsvm", 337)
    loaded.svm_train.restype = POINTER(_Model)
    loaded.svm_check_parameter.restype = ctypes.c_char_p
    return loaded


def solve(
    nodes: Nodes,
    y: Array,
    kernel: Kernel | None,
    *,
    svm_type: int,
    C: float,
    class_weights: Sequence[float],
    nu: float,
    epsilon: float,
    tolerance: float,
    cache_bytes: int,
    shrinking: bool,
) -> Solution:
    """Without a kernel, `nodes` are rows of a `Gram`. Classes are 0..k-1, and each must occur."""
    classifying = svm_type in (C_SVC, NU_SVC)
    # LIBSVM numbers classes as it meets them, so sorting the rows makes its numbers ours.
    order = np.argsort(y, kind="stable") if classifying else np.arange(len(y))
    targets, addresses = y[order].astype(np.float64), nodes.addresses[order]
    weights, labels = np.array(class_weights, np.float64), np.arange(len(class_weights), dtype=np.intc)
    problem = _Problem(len(y), targets.ctypes.data, addresses.ctypes.data)
    parameter = _Parameter(
        svm_type=svm_type,
        kernel_type=kernel.stock_type if kernel else PRECOMPUTED,
        cache_size=max(cache_bytes / 2**20, 1),
        eps=tolerance,
        C=C,
        nr_weight=len(weights),
        weight_label=labels.ctypes.data,
        weight=weights.ctypes.data,
        nu=nu,
        p=epsilon,
        shrinking=shrinking,
        **(kernel.parameters() if kernel else {}),
    )
    solver = _library()
    if refusal := solver.svm_check_parameter(byref(problem), byref(parameter)):
        raise SvmcliError(
            f"LIBSVM refuses these settings: {refusal.decode()}.",
            hint="Lower --nu: it cannot exceed twice the smaller class's share of any pair of classes.",
        )
    # The cache holds at most a float32 for each pair of rows, and the solver a few numbers for each row.
    require_room(min(cache_bytes, 4 * len(y) ** 2) + 300 * len(y))
    if hasattr(solver, "omp_set_num_threads"):  # the limit belongs to the calling thread
        solver.omp_set_num_threads(job_count() if kernel else 1)
    with library.listening(solver, "svm_set_print_string_function") as lines, library.muted_stderr():
        pointer = solver.svm_train(byref(problem), byref(parameter))
    try:
        model = pointer.contents
        columns = model.nr_class - 1
        support = order[_copy(model.sv_indices, model.l).astype(np.intp) - 1]
        coefficients = np.column_stack([_copy(model.sv_coef[column], model.l) for column in range(columns)])
        rho = _copy(model.rho, model.nr_class * columns // 2)
    finally:
        solver.svm_free_and_destroy_model(byref(pointer))
    if not (np.isfinite(coefficients).all() and np.isfinite(rho).all()):
        raise SvmcliError(
            "LIBSVM found no finite model for these settings.",
            hint="Scale the features (--scale standard), or change -C, --nu or the kernel's parameters.",
        )
    log = b"".join(lines)
    iterations = [int(count) for count in re.findall(rb"#iter = (\d+)", log)]
    sign = -1 if classifying else 1
    return Solution(
        support,
        sign * coefficients,
        -sign * rho,
        # The dual's value, which at the optimum is the primal's.
        objective=-sum(map(float, re.findall(rb"obj = (\S+),", log))),
        converged=bool((iterations < _iteration_limits(y, svm_type)).all()),
        effort=sum(iterations) / (len(y) * columns),
    )


def _iteration_limits(y: Array, svm_type: int) -> Array:
    """For each class pair, LIBSVM allows 100 steps a variable. Regression has two variables a row."""
    if svm_type in (C_SVC, NU_SVC):
        counts = np.unique(y, return_counts=True)[1]
        variables = np.add.outer(counts, counts)[np.triu_indices(len(counts), 1)]
    else:
        variables = np.array([len(y) if svm_type == ONE_CLASS else 2 * len(y)])
    return np.asarray(np.maximum(100 * variables, LEAST_ITERATION_LIMIT))


def _copy(pointer: Any, count: int) -> Array:
    dtype = np.dtype(pointer._type_)
    return np.frombuffer(ctypes.string_at(pointer, count * dtype.itemsize), dtype)
