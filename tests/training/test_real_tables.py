"""The headline accuracy: with no options, less error than boosted trees, from a small file."""

from statistics import geometric_mean

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from svmcli import train

# CatBoost's error on each test file, as benchmarks/trees.py measures it.
CATBOOST = {"campaign": 0.0804, "polish": 0.0577, "dropout": 0.2291, "fiat": 0.3706}


@pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")
def test_four_small_tables_beat_catboost(real_data, tmp_path):
    ratios = []
    for name, theirs in CATBOOST.items():
        model = train(real_data / f"tables/arena/{name}.train.csv", target="target")
        new = real_data / f"tables/arena/{name}.test.csv"
        truth, summary = pd.read_csv(new)["target"], model.summary
        if not summary["classes"]:
            error = np.sqrt(np.mean((model.predict(new) - truth) ** 2)) / truth.std(ddof=0)
        elif len(model.classes) == 2:
            error = 1 - roc_auc_score(truth == model.classes[1], model.predict_proba(new)[:, 1])
        else:
            error = np.mean(model.predict(new) != truth)
        ratios.append((error + 0.005) / (theirs + 0.005))
        model.save(tmp_path / "m")
        assert summary["training_rows_held"] == 0 and (tmp_path / "m").stat().st_size < 500_000

    assert geometric_mean(ratios) < 0.975 and max(ratios) < 1.08
