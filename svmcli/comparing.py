"""The workflow of `advise --compare`: the rule put to the test on the user's own data."""

from __future__ import annotations

import time
from typing import Any

from svmcli.advice import MANY_EXAMPLES
from svmcli.errors import SvmcliError, UsageError
from svmcli.options import TrainOptions
from svmcli.study import Study
from svmcli.tuning.judge import Verdict
from svmcli.wording import figure

# Each model's options. The rule's own choice for a route is listed under the route's name.
MODELS: dict[str, tuple[str, dict[str, str]]] = {
    "logistic": ("logistic regression", {"route": "linear", "loss": "logistic"}),
    "linear": ("linear SVM", {"route": "linear"}),
    "exact": ("Gaussian SVM", {"route": "exact"}),
    "landmarks": ("landmarks", {"route": "landmarks"}),
    "neural": ("neural network", {"route": "neural"}),
}


def check_comparable(options: TrainOptions) -> None:
    plain = TrainOptions()
    for name in ("route", "kernel", "loss", "penalty", "gamma", "degree", "coef0", "landmarks", "nu", "epsilon"):
        if getattr(options, name) != getattr(plain, name):
            flag = "--sigma or --gamma" if name == "gamma" else f"--{name}"
            raise UsageError(f"--compare tries every kind of model, so {flag} does not apply.", "Leave it out.")
    if options.task == "outliers":
        raise UsageError("--compare does not apply to --task outliers.", "Leave one of them out.")


def compare(study: Study) -> dict[str, Any]:
    """The keys that --compare adds to the JSON object of `advise`. `better` holds the options of a better model."""
    job, advised = study.job, study.job.plan.route
    keys = [key for key in MODELS if key != "logistic" or job.options.task == "classify"]
    # The rule's choice is always scored. The quick models follow, and leave their spare time to the slow ones.
    order = sorted(keys, key=lambda key: key != advised)
    verdicts: dict[str, Verdict] = {}
    rows: dict[str, dict[str, Any]] = {}
    for number, key in enumerate(order):
        row = rows[key] = {"model": MODELS[key][0], "route": MODELS[key][1]["route"], "by_rule": key == advised}
        row |= dict.fromkeys(("score", "uncertainty", "seconds", "skipped"))
        if key != advised and not study.has_time():
            row["skipped"] = "out of time"
            continue
        try:
            variant = study.variant(**_options(key, job.options))
            started = time.time()
            # Part of each model's time is left for scoring it on the common folds.
            setting = study.tune(variant, 0.6 / min(len(order) - number, 3)).setting
            verdict = verdicts[key] = study.cross_validate(variant, setting)
        except SvmcliError as error:
            if key == advised:
                raise
            row["skipped"] = str(error)
            continue
        row |= {"seconds": time.time() - started, "score": verdict.score, "uncertainty": study.uncertainty(verdict)}
    best = max(verdicts, key=lambda key: verdicts[key].score)
    stands = not study.beats(verdicts[best], verdicts[advised])
    return {
        "comparison": [rows[key] for key in keys],
        "metric": job.metric,
        "baseline": study.baseline(verdicts[best]),
        "rows_used": len(job.sample),
        "rule_stands": stands,
        "winner": MODELS[advised if stands else best][0],
        "conclusion": _conclusion(study, verdicts, best, stands),
    } | ({} if stands else {"better": _options(best, job.options)})


def _options(key: str, given: TrainOptions) -> dict[str, Any]:
    kept = {"C": given.C, "scale": given.scale, "tolerance": given.tolerance}
    return MODELS[key][1] | kept | ({} if key == "neural" else {"multiclass": given.multiclass})


def _conclusion(study: Study, verdicts: dict[str, Verdict], best: str, stands: bool) -> str:
    job, advised = study.job, study.job.plan.route
    if len(verdicts) == 1:
        return "The rule's choice is untested: no other model was scored. Raise --time-limit."
    if best == advised:
        return "The rule's choice stands: no other model scores higher."
    lead = f"{MODELS[best][0]} leads it by {figure(job.metric, verdicts[best].score - verdicts[advised].score)}"
    if stands:
        return f"The rule's choice stands: {lead}, which may be luck."
    finding = f"The rule's choice does not stand: {lead}, more than luck would."
    if len(job.sample) < job.data.rows:
        finding += f" That is on a sample: with all {job.data.rows:,} rows the order may change"
        finding += ", and an exact kernel is slow." if best == "exact" and job.data.rows >= MANY_EXAMPLES else "."
    return finding
