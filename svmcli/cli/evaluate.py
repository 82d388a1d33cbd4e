"""svmcli evaluate"""

import math
from dataclasses import replace
from typing import Annotated, Any

import typer

from svmcli.cli.command import Cost, Data, Jobs, Json, ModelPath, Output, Restore, Threshold, Weight, by_label, command
from svmcli.cli.console import Console, json_lines, table, write
from svmcli.cli.read_flags import SETTLED_IN_TRAINING, read_flags_without
from svmcli.core.errors import UsageError
from svmcli.core.read_options import ReadOptions

MOST_CLASSES_IN_MATRIX, MOST_COLUMNS = 30, 10


@command(read=read_flags_without(*SETTLED_IN_TRAINING))
def evaluate(
    model_path: ModelPath,
    data: Data,
    read: ReadOptions,
    console: Console,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIGURE=X", help="Exit 1 if a figure is worse than X, as in auc=0.9 or drift=0.2. Repeatable."
        ),
    ] = None,
    output: Output = "-",
    cost: Cost = None,
    threshold: Threshold = None,
    weight: Weight = None,
    restore: Restore = None,
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Score a model beside the baseline of one constant answer, and show how far DATA has drifted from training.

    Drift needs no labels. It runs from 0 (as in training) to 1 (nothing in common).

    \b
    Examples:
      svmcli evaluate penguins.model sample_data/penguins_new.csv
      svmcli evaluate penguins.model sample_data/penguins_new.csv --require accuracy=0.9 --json
      svmcli evaluate penguins.model sample_data/penguins_new.csv --require drift=0.5
    """
    from svmcli.io.files import check_output
    from svmcli.io.table_output import check_name, is_named
    from svmcli.model.costs import with_decision
    from svmcli.model.evaluate import evaluate_data, missed_requirement
    from svmcli.model.load import open_model

    requirements = dict(map(_requirement, require or ()))
    check_name(output, "json")
    check_output(output, [model_path, data, restore])
    model = with_decision(open_model(model_path, restore), by_label("--cost", cost), threshold)
    figures = evaluate_data(model, data, replace(read, weight=weight), console)
    missed = missed_requirement(figures, requirements)
    figures |= {"passed": not missed} if requirements else {}
    try:
        as_json = json or is_named(output, "json")
        # To make, a new file would mean that the gate was passed.
        write(
            json_lines(figures) if as_json else _overall(figures) + _by_class(figures) + _drift(figures),
            "-" if missed else output,
        )
    except BrokenPipeError:  # which must not open the gate
        if not missed:
            raise
    if missed:
        raise missed


def _requirement(text: str) -> tuple[str, float]:
    from svmcli.model.evaluate import DRIFTS
    from svmcli.model.metrics import metric_named

    name, _, bound = text.partition("=")
    key = name.strip().lower().replace("-", "_")
    try:
        if math.isfinite(float(bound)):
            return key if key in DRIFTS else metric_named("--require", name, *DRIFTS).key, float(bound)
    except ValueError:
        pass
    raise UsageError(f"--require is {text!r}.", "Write it like accuracy=0.9.")


def _overall(figures: dict[str, Any]) -> list[str]:
    from svmcli.model.metrics import METRICS

    rows = [["Rows", f"{figures['rows']:,}"]]
    if "outlier_share" in figures:
        rows.append(["Called outliers", f"{figures['outlier_share']:.2%}"])
    for metric in METRICS.values():
        if (value := figures.get(metric.key)) is None:
            continue
        text = metric.spell(value)
        if metric is METRICS["accuracy"]:
            text += f" ({sum(row[i] for i, row in enumerate(figures['confusion'])):,.10g} right)"
        if metric.key in next(iter(figures.get("per_class", {}).values()), ()):
            text += " (mean over classes)" if figures["positive"] is None else f" (of {figures['positive']})"
        if (baseline := figures.get(f"baseline_{metric.key}")) is not None:
            text += f"; baseline {metric.spell(baseline)} (always {figures['baseline_answers'][metric.key]})"
        rows.append([metric.title, text])
    return table(rows)


def _by_class(figures: dict[str, Any]) -> list[str]:
    if not (names := figures.get("classes")):
        return []
    rows = [
        [name, f"{of['support']:,}", *(f"{of[key]:.1%}" for key in ("precision", "recall", "f1"))]
        for name, of in figures["per_class"].items()
    ]
    lines = ["", *table([["Class", "Rows", "Precision", "Recall", "F1"], *rows], right=range(1, 5)), ""]
    if len(names) > MOST_CLASSES_IN_MATRIX:
        return [*lines, "The confusion matrix is too wide to show; --json has it."]
    counts = [
        [name, *(f"{count:.10g}" for count in row)] for name, row in zip(names, figures["confusion"], strict=True)
    ]
    return lines + table([["True \\ predicted", *names], *counts], right=range(1, len(names) + 1))


def _drift(figures: dict[str, Any]) -> list[str]:
    if not (columns := figures["columns"]):
        return []
    remarks = (
        " (time has only moved on)" if of["moved_on"] else "" if of["beyond_chance"] else " (may be chance)"
        for of in columns
    )
    rows = [
        [of["column"], f"{of['drift']:.2f}", of["change"] + remark * bool(of["drift"])]
        for of, remark in zip(columns, remarks, strict=True)
    ]
    more = [f"  and {len(rows) - MOST_COLUMNS:,} more columns (--json lists them)"] if len(rows) > MOST_COLUMNS else []
    answers = (
        []
        if figures["answer_drift"] is None
        else [["(the answers)", f"{figures['answer_drift']:.2f}", figures["answer_change"]]]
    )
    heading = f"Drift {figures['drift']:.2f}, on a scale from 0 (as in training) to 1 (nothing in common)"
    return ["", heading, *table(answers + rows[:MOST_COLUMNS], indent="  "), *more]
