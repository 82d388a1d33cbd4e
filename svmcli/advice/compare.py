"""The workflow of `advise --compare`: the rule put to the test on the user's own data."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from svmcli.advice.common import CommonFolds, model_options
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.options import TrainOptions, flag_of
from svmcli.features.scaler import LEARNED
from svmcli.solvers.base import Solver
from svmcli.solvers.kernel_svm import KernelSVM
from svmcli.solvers.linear import LinearSVM
from svmcli.solvers.mlp import MLP
from svmcli.solvers.nystroem import Nystroem
from svmcli.training.candidates import Candidate
from svmcli.training.rule import MANY_EXAMPLES, possible_tasks
from svmcli.validation.bootstrap import standard_error
from svmcli.validation.scoring import CVResult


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
LEARNED_TITLE = "learned kernel"


def check_comparable(options: TrainOptions) -> None:
    for name in model_options(options).keys() - {"C", "scale", "tolerance", "multiclass"}:
        raise UsageError(f"--compare tries every kind of model, so {flag_of(name)} does not apply.", "Leave it out.")
    if not (task := possible_tasks(options)[0]).is_supervised:
        raise UsageError(f"--compare does not apply to --task {task.name}.", "Leave one of them out.")


def compare_models(common: CommonFolds) -> dict[str, Any]:
    """The keys that --compare adds to the JSON object of `advise`. `better` holds the options of a better model."""
    training, own = common.training, {_title(candidate): candidate for candidate in common.candidates}
    others = {model.title: model for model in MODELS if model.loss in (None, *training.task.losses)}
    rule, started = next(iter(own)), time.time()
    selection = common.selection()
    seconds, by_train = (time.time() - started) / len(selection.tuned), _title(selection.winner)
    scored: dict[str, tuple[Candidate, CVResult]] = {}
    rows: dict[str, dict[str, Any]] = {
        title: {"model": title, "route": model.route.route} for title, model in others.items()
    }
    rows |= {title: {"model": title, "route": candidate.plan.route.route} for title, candidate in own.items()}

    def score(title: str, share_of_time: float) -> tuple[Candidate, CVResult]:
        if (candidate := own.get(title)) in selection.tuned:
            return candidate, common.score(selection.tuned[candidate])
        contest = [candidate] if candidate else common.variant(**_options(others[title], common.options))
        return contest[0], common.score(common.select(contest[:1], share_of_time).chosen)

    # The quick models come first, and leave their spare time to the slow ones.
    for number, (title, row) in enumerate(rows.items()):
        row |= {"by_rule": title == rule, "by_train": title == by_train}
        row |= dict.fromkeys(("score", "uncertainty", "seconds", "skipped"))
        started, is_tuned = time.time(), own.get(title) in selection.tuned
        work = partial(score, title, 0.6 / min(len(rows) - number, 3))
        try:
            found = work() if is_tuned or title == rule else common.in_time(work)
        except SvmcliError as error:
            if title in own:
                raise
            found, row["skipped"] = None, str(error)
        if found is None:
            row["skipped"] = row["skipped"] or "out of time"
            continue
        scored[title], row["seconds"] = found, time.time() - started + seconds * is_tuned
        row |= {"score": found[1].score, "uncertainty": standard_error(training.validation, found[1])}

    results = {title: result for title, (_, result) in scored.items()}
    ranked = sorted(results, key=lambda title: (-common.goodness(results[title]), title != rule))
    # The rule avoids an exact kernel on many rows for its time, which a sample does not show.
    best = next(title for title in ranked if title != EXACT.title or training.data.rows < MANY_EXAMPLES)
    stands, overrules = not common.beats(results[best], results[rule]), common.beats(results[best], results[by_train])
    lead = common.metric.spell(abs(results[best].score - results[rule].score))
    if len(results) == 1:
        conclusion = "The rule's choice is untested: no other model was scored. Raise --time-limit."
    elif best == rule:
        conclusion = (
            f"The rule's choice stands: no other {'' if best == ranked[0] else 'practical '}model scores better."
        )
    elif stands:
        conclusion = f"The rule's choice stands: {best} leads it by {lead}, which may be luck."
    else:
        conclusion = f"The rule's choice does not stand: {best} leads it by {lead}, more than luck would."
    if best != ranked[0]:
        conclusion += f" The {EXACT.title} leads on this sample, but would be slow on all the rows (--route exact)."
    if not stands and training.rows.count < training.data.rows:
        conclusion += " With all the rows, the order may change."
    winner = best if overrules else by_train
    why = ", since `train` takes any lead over the rule's model" * (stands and winner == by_train != rule)
    # On a sample, `train` may yet choose otherwise, so the command then names the model.
    names_it = overrules or (len(own) > 1 and training.rows.count < training.data.rows)
    return {
        "comparison": list(rows.values()),
        "metric": common.metric.name,
        "baseline": results[best].baseline,
        "rows_used": training.rows.count,
        "rule_stands": stands,
        "winner": winner,
        "conclusion": f"{conclusion} The command below gives the {winner}{why}.",
    } | ({"better": _naming(scored[winner][0])} if names_it else {})


def _title(candidate: Candidate) -> str:
    if candidate.scalings == [LEARNED] and not candidate.options.fixes_model:
        return LEARNED_TITLE
    return next(model.title for model in MODELS if model.route is candidate.plan.route and not model.loss)


def _options(model: _Model, given: TrainOptions) -> dict[str, Any]:
    kept = {name: value for name, value in model_options(given).items() if name not in model.route.refuses}
    kernel = model.route.default_kernel
    return kept | {"route": model.route.route, "loss": model.loss, "kernel": kernel and kernel.name}


def _naming(candidate: Candidate) -> dict[str, Any]:
    """The options with which no other model competes."""
    options, kernel = candidate.options, candidate.plan.kernel
    return model_options(options if options.names_model or not kernel else replace(options, kernel=kernel.name))
