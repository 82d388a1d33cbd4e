"""The workflow of `advise --compare`: the rule put to the test on the user's own data."""

from __future__ import annotations

import time
from functools import partial
from typing import Any, NamedTuple

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.options import TrainOptions, flag_of
from svmcli.solvers.base import Solver
from svmcli.solvers.kernel_svm import KernelSVM
from svmcli.solvers.linear import LinearSVM
from svmcli.solvers.mlp import MLP
from svmcli.solvers.nystroem import Nystroem
from svmcli.training.common_folds import CommonFolds
from svmcli.training.plan import MANY_EXAMPLES, possible_tasks
from svmcli.training.scoring import CVResult


class _Model(NamedTuple):
    title: str
    route: type[Solver]
    loss: str | None = None  # None for the rule's own choice on this route


EXACT = _Model("Gaussian SVM", KernelSVM)
MODELS = (
    _Model("logistic regression", LinearSVM, "logistic"),
    _Model("linear SVM", LinearSVM),
    EXACT,
    _Model("landmarks", Nystroem),
    _Model("neural network", MLP),
)


def check_comparable(options: TrainOptions) -> None:
    for name in (
        "route",
        "kernel",
        "loss",
        "penalty",
        "gamma",
        "sigma",
        "degree",
        "coef0",
        "landmarks",
        "nu",
        "epsilon",
    ):
        if options.given(name):
            raise UsageError(
                f"--compare tries every kind of model, so {flag_of(name)} does not apply.", "Leave it out."
            )
    if not (task := possible_tasks(options)[0]).is_supervised:
        raise UsageError(f"--compare does not apply to --task {task.name}.", "Leave one of them out.")


def compare_models(common: CommonFolds) -> dict[str, Any]:
    """The keys that --compare adds to the JSON object of `advise`. `better` holds the options of a better model."""
    experiment = common.experiment
    models = [model for model in MODELS if model.loss in (None, *experiment.plan.task.losses)]
    advised = next(model for model in models if model.route is experiment.plan.route and not model.loss)
    # The rule's choice is always scored. The quick models follow, and leave their spare time to the slow ones.
    order = sorted(models, key=lambda model: model != advised)
    results: dict[_Model, CVResult] = {}
    rows: dict[_Model, dict[str, Any]] = {}
    for number, model in enumerate(order):
        row = rows[model] = {"model": model.title, "route": model.route.route, "by_rule": model == advised}
        row |= dict.fromkeys(("score", "uncertainty", "seconds", "skipped"))
        # Part of each model's time is left for scoring it on the common folds.
        started, share = time.time(), 0.6 / min(len(order) - number, 3)
        try:
            work = partial(common.tune_and_score, common.variant(**_options(model, experiment.options)), share)
            result = work() if model == advised else common.in_time(work)
        except SvmcliError as error:
            if model == advised:
                raise
            row["skipped"] = str(error)
            continue
        if result is None:
            row["skipped"] = "out of time"
            continue
        results[model] = result
        row |= {"seconds": time.time() - started, "score": result.score, "uncertainty": common.uncertainty(result)}
    ranked = sorted(results, key=lambda model: -common.goodness(results[model]))
    # The rule avoids an exact kernel on many rows for its time, which a sample does not show.
    best = next(model for model in ranked if model != EXACT or experiment.data.rows < MANY_EXAMPLES)
    stands = not common.beats(results[best], results[advised])
    lead = common.metric.spell(abs(results[best].score - results[advised].score))
    if len(results) == 1:
        conclusion = "The rule's choice is untested: no other model was scored. Raise --time-limit."
    elif best == advised:
        rival = "model" if best == ranked[0] else "practical model"
        conclusion = f"The rule's choice stands: no other {rival} scores better."
    elif stands:
        conclusion = f"The rule's choice stands: {best.title} leads it by {lead}, which may be luck."
    else:
        conclusion = f"The rule's choice does not stand: {best.title} leads it by {lead}, more than luck would."
    if best != ranked[0]:
        conclusion += f" The {EXACT.title} leads on this sample, but would be slow on all the rows (--route exact)."
    if not stands and len(experiment.sample) < experiment.data.rows:
        conclusion += " With all the rows, the order may change."
    return {
        "comparison": [rows[model] for model in models],
        "metric": common.metric.name,
        "baseline": results[best].baseline,
        "rows_used": len(experiment.sample),
        "rule_stands": stands,
        "winner": (advised if stands else best).title,
        "conclusion": conclusion,
    } | ({} if stands else {"better": _options(best, experiment.options)})


def _options(model: _Model, given: TrainOptions) -> dict[str, Any]:
    kept = {
        name: getattr(given, name)
        for name in ("C", "scale", "tolerance", "multiclass")
        if name not in model.route.refuses
    }
    return {"route": model.route.route, "loss": model.loss} | kept
