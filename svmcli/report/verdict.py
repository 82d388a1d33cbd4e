"""The sentences that open the report: how good the model is, against what, and what it misses."""

from __future__ import annotations

import numpy as np

from svmcli.core.wording import counted
from svmcli.model.metrics import METRICS
from svmcli.report.drawing import amount, percent, shown
from svmcli.report.evidence import LEVEL, Evidence


def verdict(evidence: Evidence) -> list[str]:
    if not (alarms := evidence.watch.alarms()):
        return _how_good(evidence)
    name, move = alarms[0]
    others = f", and {counted(len(alarms) - 1, 'more column')} of importance changed" * (len(alarms) > 1)
    return [
        *_how_good(evidence),
        f"These rows differ from training's: in {evidence.feature(name)}, {shown(move.change, 200)}{others}.",
    ]


def _how_good(evidence: Evidence) -> list[str]:
    figures, model = evidence.figures, evidence.model
    if "task" not in figures:
        return [f"These {figures['rows']:,} rows have no labels, so the answers cannot be scored."]
    if not model.task.has_classes:
        return _of_amounts(evidence)
    names = [f"“{evidence.called(label)}”" for label in range(evidence.every.classes)]
    if model.task.is_supervised:
        return [*_cost(evidence, names), _accuracy(evidence, names), _missed(evidence, names)]
    called = f"The model calls {percent(figures['outlier_share'])} of {figures['rows']:,} rows outliers."
    return [called, _missed(evidence, names)] if evidence.has_labels else [called]


def _cost(evidence: Evidence, names: list[str]) -> list[str]:
    costs, figures = evidence.every.costs, evidence.figures
    if costs is None:
        return []
    prices = [f"a missed {name} costs {cost:g}" for name, cost in zip(names, costs, strict=True) if cost != 1]
    if len(prices) < len(names):
        prices.append("any other mistake costs 1" if prices else "any mistake costs 1")
    cost, baseline = figures["cost"], figures["baseline_cost"]
    cheapest = names[METRICS["cost"].blind(evidence.every).predicted[0]]
    return [
        f"Where {' and '.join(prices)}, these answers cost {amount(cost)}. The cheapest single answer, always "
        f"{cheapest}, costs {amount(baseline)}, so the model saves "
        + (f"{1 - cost / baseline:.0%}." if cost < baseline else "nothing.")
    ]


def _accuracy(evidence: Evidence, names: list[str]) -> str:
    summary, y = evidence.model.summary, evidence.every.y
    accuracy, baseline = evidence.figures["accuracy"], evidence.figures["baseline_accuracy"]
    usual = names[METRICS["accuracy"].blind(evidence.every).predicted[0]]
    told = (
        f"The model is right on {round(accuracy * len(y)):,} of {len(y):,} rows ({percent(accuracy)}). "
        f"Always answering {usual} is right on {percent(baseline)}"
    )
    if accuracy > baseline:
        return f"{told}."
    if summary.costs or summary.class_weights or summary.threshold_reason:
        return f"{told}, but the model was not set to be right most often: judge it by what it finds."
    return f"{told}, so the model is no more accurate."


def _missed(evidence: Evidence, names: list[str]) -> str:
    counts, label = evidence.every.confusion(), evidence.sought
    rows, mistakes = counts.sum(axis=1), counts - np.diag(counts.diagonal())
    if not mistakes.any():
        return "It makes no mistake here."
    if label is None or not rows[label]:
        missed, (true, said) = mistakes.sum(axis=1), divmod(mistakes.argmax(), len(rows))
        worst = (missed / np.maximum(rows, 1)).argmax()
        return (
            f"It does worst on {names[worst]}, where it misses {missed[worst]:,} of {rows[worst]:,}. Its commonest "
            f"mistake is to take {names[true]} for {names[said]} ({mistakes.max():,} of {mistakes.sum():,} mistakes)."
        )
    found, flagged, name = counts[label, label], counts[:, label].sum(), names[label]
    told = f"It finds {found:,} of the {rows[label]:,} rows of {name} ({percent(found / rows[label])}) and misses "
    alarms = f" Of the {flagged:,} that it calls {name}, it is wrong about {flagged - found:,}." if flagged else ""
    return f"{told}{rows[label] - found:,}.{alarms}"


def _of_amounts(evidence: Evidence) -> list[str]:
    every, model = evidence.every, evidence.model
    errors, target = np.abs(every.y - every.predicted), shown(model.encoder.target or "the true value")
    own, baseline, worst = evidence.figures["mae"], evidence.figures["baseline_mae"], errors.argmax()
    gain = f"removes {1 - own / baseline:.0%} of that error" if own < baseline else "does no better"
    sentences = [
        f"Over {len(errors):,} rows, the model misses {target} by {amount(own)} on average. Always answering "
        f"{evidence.figures['baseline_answers']['mae']}, misses by {amount(baseline)}, so the model {gain}.",
        f"Nine answers in ten are within {amount(np.quantile(errors, 0.9))} of the truth. "
        f"The worst answer is {amount(every.predicted[worst])}, where the truth is {amount(every.y[worst])}.",
    ]
    if evidence.bounds:
        lower, upper = evidence.bounds
        held = float(np.mean((lower <= evidence.y) & (evidence.y <= upper)))
        sentences.append(
            f"Its {LEVEL:.0%} intervals hold the truth in {percent(held)} of rows, and are typically "
            f"{amount(np.median(upper - lower))} wide.{evidence.sample_note(len(lower))}"
        )
    return sentences
