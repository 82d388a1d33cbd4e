"""Outside its own file, no code tests a task, kernel or route by its name: it asks the member."""

import ast

import pytest
from harness import ROOT

from svmcli.model.kernels import KERNELS
from svmcli.model.tasks import TASKS
from svmcli.solvers import ROUTES

NAMES = {*TASKS, *KERNELS, *ROUTES}
CLASSES = {member.__name__ for table in (KERNELS, ROUTES) for member in table.values()} | set(map(str.upper, TASKS))
HOMES = {f"{member.__module__.replace('.', '/')}.py" for table in (TASKS, KERNELS) for member in table.values()}
HOMES.add("svmcli/training/rule.py")  # whose job is to choose among the routes


def lines_by_name(source):
    """The lines that compare with a name, match on one, or look a value up in a table of them."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare(left, _, comparators):
                sides = [item for side in (left, *comparators) for item in getattr(side, "elts", [side])]
            case ast.MatchValue(value):
                sides = [value]
            case ast.Subscript(ast.Dict(keys)) | ast.Attribute(ast.Dict(keys), "get"):
                sides = keys
            case _:
                continue
        if any(getattr(side, "value", None) in NAMES or getattr(side, "id", None) in CLASSES for side in sides):
            yield node.lineno


@pytest.mark.parametrize(
    "line",
    [
        'task == "regress"',
        'kernel in ("sigmoid", "x")',
        '{"exact": 1}[route]',
        '{"exact": 1}.get(route)',
        "route is KernelSVM",
    ],
)
def test_a_test_by_name_is_found(line):
    assert list(lines_by_name(line)) == [1]


def test_no_source_file_has_one():
    files = {str(path.relative_to(ROOT)): path for path in ROOT.glob("svmcli/**/*.py")}

    found = [f"{name}:{line}" for name in files.keys() - HOMES for line in lines_by_name(files[name].read_text())]

    assert len(files) > 50 and not found
