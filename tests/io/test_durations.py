"""A duration is the same number in every format."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import svmcli as api

pytestmark = pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")


def forms(frame, folder):
    frame.to_csv(folder / "pandas.csv", index=False)
    frame.to_parquet(folder / "t.parquet")
    clocks = [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in frame.took.dt.total_seconds().astype(int)]
    frame.assign(took=clocks).to_csv(folder / "excel.csv", index=False)
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.itertuples(index=False)]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return [frame, *(folder / name for name in ("pandas.csv", "t.parquet", "excel.csv", "t.xlsx"))]


@pytest.mark.parametrize("step", [601, 200_003, 86_400], ids=["under a day", "months", "whole days"])
def test_a_model_of_any_form_scores_every_other(tmp_path, step):
    steps = np.random.default_rng(0).integers(1, 100, 40)
    data = forms(pd.DataFrame({"took": pd.to_timedelta(steps * step, "s"), "target": steps / 7}), tmp_path)

    for source in data:
        model = api.train(source, task="regress", C=100, sigma=3, jobs=1)
        answers = [model.predict(other) for other in data]
        assert np.allclose(answers, answers[0]) and np.corrcoef(answers[0], steps)[0, 1] > 0.99


def test_a_duration_may_be_the_label(tmp_path):
    x = np.random.default_rng(0).random(40)
    for source in forms(pd.DataFrame({"x": x, "took": pd.to_timedelta((x * 1e6).round(), "s")}), tmp_path):
        assert np.allclose(api.train(source, kernel="linear", C=100, jobs=1).predict(source), x * 1e6, atol=5e4)


def test_a_stray_clock_among_numbers_is_an_error(svmcli):
    rows = "".join(f"{i}.5,{i % 2}\n" for i in range(30))

    assert "line 32" in svmcli("train", "-", stdin=f"x,label\n{rows}36:00:00,1\n", code=1).stderr
