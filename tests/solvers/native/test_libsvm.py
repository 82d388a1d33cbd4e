"""LIBSVM's iteration limit is noticed, and reported in our words alone."""

import numpy as np
import pytest
from helpers import warnings, write_csv

from svmcli.solvers.native import libsvm


def test_the_iteration_limit_gives_our_warning_and_no_line_from_c(svmcli, tmp_path):
    random = np.random.default_rng(0)
    write_csv(tmp_path / "noise.csv", 100 * random.normal(size=(20, 2)), np.arange(20) % 2)

    done = svmcli(
        "train", "noise.csv", "--route", "exact", "--kernel", "linear", "--scale", "none", "-C", 1e4, "--json"
    )

    assert not done.json["converged"] and warnings(done)
    assert all(line.startswith(("note:", "warning:", "progress:")) for line in done.stderr.splitlines())


@pytest.mark.parametrize(
    ("svm_type", "millions"),
    [(libsvm.C_SVC, [10, 21, 22]), (libsvm.ONE_CLASS, [23]), (libsvm.EPSILON_SVR, [46]), (libsvm.NU_SVR, [46])],
)
def test_the_limit_counts_the_variables_of_each_problem(svm_type, millions):
    y = np.repeat([0, 1, 2], [10_000, 20_000, 200_000])

    assert (libsvm._iteration_limits(y, svm_type) / 1e6).tolist() == millions
