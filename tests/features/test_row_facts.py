"""Weights, groups and times."""

import numpy as np
import pytest

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.new_data import read_new
from svmcli.features.training_data import read_training

TABLE = "x,w,who,day,label / 1,2,ann,2024-01-02,a / 2,3,,2024-01-01,b / 5,1.5,ann,2024-01-03,a / 3,1,,2024-01-04,b"


def test_weight_and_group_are_no_features_and_the_time_is(write):
    path, options = write("d.csv", TABLE), ReadOptions(weight="w", group="who", time="day")
    data = read_training(path, options, Listener())

    assert [name for name, _ in data.encoder.groups()] == ["x", "day"]
    assert data.weights.tolist() == [2, 3, 1.5, 1]
    assert data.groups[0] == data.groups[2] and sorted(set(data.groups)) == [0, 1, 2]
    assert np.argsort(data.times).tolist() == [1, 0, 2, 3]
    [block] = read_new(path, data.encoder, data.labels, options, Listener(), labelled=True)
    assert block.weights.tolist() == [2, 3, 1.5, 1]


@pytest.mark.parametrize("cell", ["-1", "", "inf", "heavy"])
def test_a_bad_weight_is_refused_with_its_line(write, cell):
    with pytest.raises(SvmcliError, match=f"line 4.*'{cell}'"):
        read_training(write("d.csv", TABLE.replace("1.5", cell)), ReadOptions(weight="w"), Listener())


def test_columns_that_may_name_subjects_or_times_are_offered_though_ignored(write):
    rows = [f"{i * i % 31}.5,p{i // 4},{i // 3},2024-01-{i // 2 + 1:02},{'uv'[i % 2]},{'ab'[i % 2]}" for i in range(48)]
    path = write("d.csv", " / ".join(["x,patient,visit_id,day,kind,label", *rows]))
    data = read_training(path, ReadOptions(ignore=("patient", "day")), Listener())

    assert {name: np.bincount(codes).tolist() for name, codes in data.repeats.items()} == {
        "patient": [4] * 12,
        "visit_id": [3] * 16,
    }
    assert list(data.dates) == ["day"] and np.ptp(data.dates["day"]) == 23 * 86_400
