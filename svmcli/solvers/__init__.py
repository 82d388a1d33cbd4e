"""The ways from scaled rows to a decision function. A new one is a `Solver` and its entry here."""

from svmcli.solvers.base import Solver
from svmcli.solvers.kernel_svm import KernelSVM
from svmcli.solvers.linear import LinearSVM
from svmcli.solvers.mlp import MLP
from svmcli.solvers.nystroem import Nystroem

ROUTES: dict[str, type[Solver]] = {solver.route: solver for solver in (LinearSVM, KernelSVM, Nystroem, MLP)}
