"""One call of LIBLINEAR's `train`, for one output."""

from __future__ import annotations

import ctypes
import threading
from contextlib import nullcontext
from ctypes import POINTER, byref, c_bool, c_double, c_int, c_void_p
from dataclasses import dataclass
from functools import cache

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.machine import require_room
from svmcli.solvers.native import library
from svmcli.solvers.native.nodes import Nodes

# LIBLINEAR's -s, by loss and penalty.
SOLVERS = {
    ("logistic", "l2"): 0,
    ("squared-hinge", "l2"): 2,
    ("squared-hinge", "l1"): 5,
    ("logistic", "l1"): 6,
    ("squared-epsilon", "l2"): 11,
    ("one-class", "l2"): 21,
}
ONE_CLASS = 21
_L1_SOLVERS = (5, 6)
# These draw from the process's one rand(), so they repeat only when they run one at a time.
_RANDOM_SOLVERS = (*_L1_SOLVERS, ONE_CLASS)
_random_lock = threading.Lock()


class _Problem(ctypes.Structure):
    _fields_ = (("l", c_int), ("n", c_int), ("y", c_void_p), ("x", c_void_p), ("bias", c_double))


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("solver_type", c_int),
        ("eps", c_double),
        ("C", c_double),
        ("nr_weight", c_int),
        ("weight_label", c_void_p),
        ("weight", c_void_p),
        ("p", c_double),
        ("nu", c_double),
        ("init_sol", c_void_p),
        ("regularize_bias", c_int),
        ("w_recalc", c_bool),
    )


class _Model(ctypes.Structure):
    _fields_ = (
        ("param", _Parameter),
        ("nr_class", c_int),
        ("nr_feature", c_int),
        ("w", c_void_p),
        ("label", c_void_p),
        ("bias", c_double),
        ("rho", c_double),
    )


@dataclass(frozen=True)
class Solution:
    theta: Array  # the weights, then the bias
    converged: bool


@cache
def _library() -> ctypes.CDLL:
    loaded = library.load("liblinear", 250)
    loaded.train.restype = POINTER(_Model)
    return loaded


def solve(
    nodes: Nodes,
    y: Array,
    *,
    solver_type: int,
    C: float,
    class_weights: tuple[float, ...],
    nu: float,
    epsilon: float,
    tolerance: float,
    seed: int,
) -> Solution:
    """Classes are -1 and +1, and `class_weights` are theirs. The bias is not penalised (`-B 1 -R`).

    `nodes` end in the bias feature, except for the one-class solver, which has an offset of its own.
    """
    one_class = solver_type == ONE_CLASS
    targets = np.ascontiguousarray(y, np.float64)
    weights, labels = np.array(class_weights, np.float64), np.array([-1, 1], np.intc)
    problem = _Problem(len(y), nodes.features, targets.ctypes.data, nodes.addresses.ctypes.data, -1 if one_class else 1)
    parameter = _Parameter(
        solver_type=solver_type,
        eps=tolerance,
        C=C,
        nr_weight=len(weights),
        weight_label=labels.ctypes.data,
        weight=weights.ctypes.data,
        p=epsilon,
        nu=nu,
        regularize_bias=one_class,
    )
    solver = _library()
    # The L1 solvers copy the rows by column, and every solver keeps a few numbers for each row and feature.
    require_room(nodes.memory.nbytes * (solver_type in _L1_SOLVERS) + 100 * (len(y) + nodes.features))
    random = solver_type in _RANDOM_SOLVERS
    with _random_lock if random else nullcontext(), library.listening(solver, "set_print_string_function") as log:
        if random:
            ctypes.CDLL(None).srand(ctypes.c_uint(seed + 1))
        pointer = solver.train(byref(problem), byref(parameter))
    try:
        # Labels -1 and +1 are always stored as [+1, -1], so a positive score means +1.
        theta = np.frombuffer(ctypes.string_at(pointer.contents.w, 8 * nodes.features))
        if one_class:
            theta = np.append(theta, -pointer.contents.rho)
    finally:
        solver.free_and_destroy_model(byref(pointer))
    if not np.isfinite(theta).all():
        raise SvmcliError(
            "LIBLINEAR found no finite model for these settings.",
            hint="Scale the features (--scale standard), or lower -C.",
        )
    stalls = (b"max number of Newton iter", b"max number of iterations", b"line search fails")
    return Solution(theta, converged=not any(stall in line for line in log for stall in stalls))
