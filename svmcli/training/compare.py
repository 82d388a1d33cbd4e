"""The workflow of `advise --compare`: the rule put to the test on the user's own data."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.options import TrainOptions
from svmcli.model.describe import figure
from svmcli.training.judge import Verdict
from svmcli.training.plan import MANY_EXAMPLES
from svmcli.training.study import Study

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
        # Part of each model's time is left for scoring it on the common folds.
        started, share = time.time(), 0.6 / min(len(order) - number, 3)
        try:
            work = partial(study.tune_and_score, study.variant(**_options(key, job.options)), share)
            verdict = work() if key == advised else study.in_time(work)
        except SvmcliError as error:
            if key == advised:
                raise
            row["skipped"] = str(error)
            continue
        if verdict is None:
            row["skipped"] = "out of time"
            continue
        verdicts[key] = verdict
        row |= {"seconds": time.time() - started, "score": verdict.score, "uncertainty": study.uncertainty(verdict)}
    # The rule avoids an exact kernel on many rows for its time, which a sample does not show.
    too_slow = "exact" if job.data.rows >= MANY_EXAMPLES else None
    best = max((key for key in verdicts if key != too_slow), key=lambda key: verdicts[key].score)
    stands = not study.beats(verdicts[best], verdicts[advised])
    return {
        "comparison": [rows[key] for key in keys],
        "metric": job.metric,
        "baseline": study.baseline(verdicts[best]),
        "rows_used": len(job.sample),
        "rule_stands": stands,
        "winner": MODELS[advised if stands else best][0],
        "conclusion": " ".join([_conclusion(study, verdicts, best, stands), *_cautions(study, verdicts, best, stands)]),
    } | ({} if stands else {"better": _options(best, job.options)})


def _options(key: str, given: TrainOptions) -> dict[str, Any]:
    kept = {"C": given.C, "scale": given.scale, "tolerance": given.tolerance}
    return MODELS[key][1] | kept | ({} if key == "neural" else {"multiclass": given.multiclass})


def _conclusion(study: Study, verdicts: dict[str, Verdict], best: str, stands: bool) -> str:
    job, advised = study.job, study.job.plan.route
    if len(verdicts) == 1:
        return "The rule's choice is untested: no other model was scored. Raise --time-limit."
    if best == advised:
        exact_leads = "exact" in verdicts and verdicts["exact"].score > verdicts[best].score
        return f"The rule's choice stands: no other {'practical ' * exact_leads}model scores higher."
    lead = f"{MODELS[best][0]} leads it by {figure(job.metric, verdicts[best].score - verdicts[advised].score)}"
    if stands:
        return f"The rule's choice stands: {lead}, which may be luck."
    return f"The rule's choice does not stand: {lead}, more than luck would."


def _cautions(study: Study, verdicts: dict[str, Verdict], best: str, stands: bool) -> Iterator[str]:
    rows = study.job.data.rows
    if "exact" in verdicts and verdicts["exact"].score > verdicts[best].score:
        yield f"The Gaussian SVM leads on this sample, but would be slow on all {rows:,} rows (--route exact)."
    if not stands and len(study.job.sample) < rows:
        yield "With all the rows, the order may change."
