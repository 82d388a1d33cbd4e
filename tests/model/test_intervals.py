"""`predict --interval`, on data whose errors have a known size and shape."""

import numpy as np
import pandas as pd
import pytest
from helpers import numbers

NOISES = {
    "with the answer": lambda table, random: (0.2 + table.a) ** 2 * random.normal(size=len(table)),
    "with a column": lambda table, random: np.where(table.kind == "wild", 1, 0.2) * random.normal(size=len(table)),
    "skewed": lambda table, random: random.exponential(size=len(table)),
}


def bounds_on_new_rows(svmcli, folder, noise, *flags, level=0.9, slope=10):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((5500, 3)), columns=["a", "b", "c"])
    table["kind"], table["day"] = random.choice(["calm", "plain", "wild"], len(table)), np.arange(len(table))
    table["y"] = slope * table.a + noise(table, random)
    table[:1500].to_csv(folder / "old.csv", index=False)
    (new := table[1500:]).to_csv(folder / "new.csv", index=False)
    flags = flags or ["--ignore", "day"]
    svmcli("train", "old.csv", "--task", "regress", "--route", "linear", "-C", 1, "--folds", 5, *flags)
    done = svmcli("predict", "old.model", "new.csv", "--interval", level)
    assert list(done.rows[0]) == ["prediction", "lower", "upper"]
    predicted, lower, upper = numbers(done, "").T
    assert (lower <= predicted).all() and (predicted <= upper).all()
    return new.assign(predicted=predicted, lower=lower, upper=upper, inside=(lower <= new.y) & (new.y <= upper))


@pytest.mark.parametrize("noise", NOISES)
def test_intervals_hold_their_share_in_every_kind_of_row(svmcli, tmp_path, noise):
    new = bounds_on_new_rows(svmcli, tmp_path, NOISES[noise])

    assert new.inside.mean() == pytest.approx(0.9, abs=0.025)
    assert (new.y < new.lower).mean() == pytest.approx(0.05, abs=0.02)
    for kinds in (new.kind, new.a // 0.25):
        assert new.groupby(kinds).inside.mean().to_numpy() == pytest.approx(0.9, abs=0.05)


def test_even_normal_errors_give_the_textbook_width(svmcli, tmp_path):
    new = bounds_on_new_rows(svmcli, tmp_path, lambda table, random: 2 * random.normal(size=len(table)), level=0.8)
    assert np.quantile(new.upper - new.lower, [0.05, 0.95]) == pytest.approx(2 * 2 * 1.2816, rel=0.15)


def test_folds_in_time_keep_the_answers_level(svmcli, tmp_path):
    def noise(table, random):
        return 1000 + NOISES["with the answer"](table, random)

    new = bounds_on_new_rows(svmcli, tmp_path, noise, "--time", "day", "--ignore", "day")
    assert new.groupby(new.a // 0.5).inside.mean().to_numpy() == pytest.approx(0.9, abs=0.05)


def test_a_target_that_is_never_negative_gets_no_negative_bound(svmcli, tmp_path):
    new = bounds_on_new_rows(svmcli, tmp_path, lambda t, r: np.maximum(r.normal(1, 1, len(t)), -t.a), slope=1)
    assert new.lower.min() == 0 and new.inside.mean() > 0.87


def test_a_model_that_cannot_give_them_says_how_to_get_them(svmcli, write):
    data = write("few.csv", "x,y / " + " / ".join(f"{x},{x + x % 3 / 7}" for x in range(30)))

    def refusal(level, *flags, code=1):
        svmcli("train", data, "--route", "linear", "-C", 1, *flags)
        done = svmcli("predict", "few.model", data, "--interval", level, code=code)
        assert not done.stdout
        return done.stderr

    assert "--folds 5" in refusal(0.9, "--task", "regress")
    assert "199 held-out rows, and this model had 30" in refusal(0.99, "--task", "regress", "--folds", 5, "--shuffle")
    assert "0.9" in refusal(90, "--task", "regress", code=2)
    svmcli("train", write("kinds.csv", "x,y / 1,a / 2,a / 8,b / 9,b"), "-C", 1, "--route", "linear")
    assert "regression" in svmcli("predict", "kinds.model", "kinds.csv", "--interval", 0.9, code=1).stderr
