"""The test of whether a column tells of the label."""

import numpy as np
import pytest

from svmcli.features.association import association


def test_the_share_is_that_of_answering_each_row_from_the_others():
    random = np.random.default_rng(0)
    codes = random.integers(0, 12, 200)
    y = (random.random(200) < codes / 12).astype(int)
    answers = np.array([np.delete(y, row)[np.delete(codes, row) == codes[row]].mean() for row in range(200)])

    found = association(codes, y)

    assert found.is_real and found.share == pytest.approx(np.corrcoef(answers, y)[0, 1] ** 2)


@pytest.mark.parametrize("label", ["even", "rare", "many", "amounts"])
@pytest.mark.parametrize("values", [2, 10, 150, None])
def test_noise_is_seldom_real(label, values):
    random = np.random.default_rng(0)
    y = {"even": np.arange(400) % 2, "rare": np.arange(400) // 388, "many": np.arange(400) % 7}
    y["amounts"] = random.lognormal(0, 2, 400)
    columns = random.normal(size=(100, 400)) if values is None else random.integers(0, values, (100, 400))

    assert sum(association(column, y[label]).is_real for column in columns) <= 2


def test_a_number_tells_by_a_faint_trend_a_sharp_rule_or_its_gaps():
    random = np.random.default_rng(0)
    x, y = random.normal(size=1000), random.integers(0, 2, 1000)

    assert association(x + 0.5 * y, y).is_real
    assert association(x, (x > 0.3).astype(int)).share > 0.98
    assert association(np.where(y, x, np.nan), y).share == pytest.approx(1)
