"""The parts whose sum is a model's score. A new kind is a `Term` and its entry here."""

from svmcli.model.terms.base import Term
from svmcli.model.terms.cells import Cells
from svmcli.model.terms.kernel import KernelTerm
from svmcli.model.terms.landmarks import Landmarks
from svmcli.model.terms.linear import HiddenLayer, LinearTerm
from svmcli.model.terms.strangeness import Strangeness

__all__ = ["TERMS", "Cells", "HiddenLayer", "KernelTerm", "Landmarks", "LinearTerm", "Strangeness", "Term"]

TERMS: dict[str, type[Term]] = {
    kind.name: kind for kind in (LinearTerm, KernelTerm, Landmarks, Cells, HiddenLayer, Strangeness)
}
