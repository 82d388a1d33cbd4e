"""The workflow of `advise --compare`: the rule put to the test on the user's own data."""

from __future__ import annotations

import importlib.util
import time
from typing import Any

from svmcli.errors import UsageError
from svmcli.options import TrainOptions
from svmcli.study import Study
from svmcli.tuning.judge import Verdict

# Each model's options. The rule's own choice for a route is listed under the route's name.
MODELS: dict[str, tuple[str, dict[str, str]]] = {
    "logistic": ("logistic regression", {"route": "linear", "loss": "logistic"}),
    "linear": ("linear SVM", {"route": "linear"}),
    "exact": ("Gaussian SVM", {"route": "exact"}),
    "landmarks": ("landmarks", {"route": "landmarks"}),
    "neural": ("neural network", {"route": "neural"}),
}
# A lead of fewer standard errors than this may be luck.
CONVINCING = 2


def check_comparable(options: TrainOptions) -> None:
    plain = TrainOptions()
    for name in ("route", "kernel", "loss", "penalty", "gamma", "degree", "coef0", "landmarks", "nu", "epsilon"):
        if getattr(options, name) != getattr(plain, name):
            flag = "--sigma or --gamma" if name == "gamma" else f"--{name}"
            raise UsageError(f"--compare tries every kind of model, so {flag} does not apply.", "Leave it out.")
    if options.task == "outliers":
        raise UsageError("--compare does not apply to --task outliers.", "Leave one of them out.")


def compare(study: Study) -> dict[str, Any]:
    """The keys that --compare adds to the JSON object of `advise`. `winner_options` are its flags."""
    options, advised = study.job.options, study.job.plan.route
    unavailable = {"logistic": options.task != "classify", "neural": not importlib.util.find_spec("sklearn")}
    keys = sorted((key for key in MODELS if not unavailable.get(key)), key=lambda key: key != advised)
    verdicts: dict[str, Verdict] = {}
    rows: dict[str, dict[str, Any]] = {}
    for number, key in enumerate(keys):
        name, chosen = MODELS[key]
        rows[key] = {"model": name, "route": chosen["route"], "score": None, "uncertainty": None, "seconds": None}
        if key == advised or study.has_time():
            started = time.time()
            kept = {"C": options.C, "scale": options.scale, "tolerance": options.tolerance}
            job = study.variant(**chosen, **kept, multiclass=None if key == "neural" else options.multiclass)
            # Part of each model's time is left for scoring it on the common folds.
            verdict = verdicts[key] = study.cross_validate(job, study.tune(job, 0.6 / (len(keys) - number)).setting)
            rows[key] |= {"score": verdict.score, "uncertainty": study.uncertainty(verdict)}
            rows[key]["seconds"] = time.time() - started
    best = max(verdicts, key=lambda key: verdicts[key].score)
    lead = verdicts[best].score - verdicts[advised].score
    stands = lead <= CONVINCING * study.uncertainty(verdicts[best], against=verdicts[advised])
    winner = advised if stands else best
    if not stands:
        finding = f"The rule's choice does not stand: {MODELS[best][0]} leads it by {lead:.3f}, more than luck would."
    elif lead:
        finding = f"The rule's choice stands: {MODELS[best][0]} leads it by {lead:.3f}, which may be luck."
    else:
        finding = "The rule's choice stands: no other model scores higher."
    return {
        "comparison": [rows[key] | {"by_rule": key == advised} for key in MODELS if key in rows],
        "metric": study.job.metric,
        "rows_used": len(study.job.sample),
        "rule_stands": stands,
        "winner": MODELS[winner][0],
        "winner_options": {} if stands else MODELS[winner][1],
        "conclusion": finding,
    }
