"""svmcli evaluate"""

import math
from typing import Annotated, Any

import typer

from svmcli.cli.command import Data, Jobs, Json, ModelPath, Restore, command
from svmcli.cli.console import Console, show, show_json, table
from svmcli.cli.read_flags import read_flags
from svmcli.core.errors import UsageError
from svmcli.core.read_options import ReadOptions

FIGURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
    "log_loss": "Log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
}
MOST_CLASSES_IN_MATRIX = 30


@command(read=read_flags)
def evaluate(
    model_path: ModelPath,
    data: Data,
    read: ReadOptions,
    console: Console,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="FIGURE=X", help=f"Exit 1 if a figure is worse than X. One of: {', '.join(FIGURES)}."),
    ] = None,
    restore: Restore = None,
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Score a model on labelled data, beside the baseline of always giving the commonest answer.

    \b
    Examples:
      svmcli evaluate penguins.model sample_data/penguins_new.csv
      svmcli evaluate penguins.model sample_data/penguins_new.csv --require accuracy=0.9 --json
    """
    from svmcli.model import evaluate as evaluating
    from svmcli.model.load import load

    requirements = dict(map(_requirement, require or ()))
    model = load(model_path, restore)
    results = evaluating.collect(model, evaluating.labelled_blocks(model, data, read, console))
    figures = evaluating.evaluate(model, results)
    for warning in evaluating.warnings_about(figures):
        console.warn(warning)
    try:
        if json:
            show_json(figures)
        else:
            show(_overall(figures) + (_by_class(figures) if "per_class" in figures else []))
    finally:  # a closed pipe must not open the gate
        evaluating.check_requirements(figures, requirements)


def _requirement(text: str) -> tuple[str, float]:
    name, _, bound = text.replace(" ", "").partition("=")
    name = name.replace("-", "_").lower()
    try:
        if name in FIGURES and math.isfinite(float(bound)):
            return name, float(bound)
    except ValueError:
        pass
    raise UsageError(f"--require is {text!r}.", f"Write it like accuracy=0.9, with one of: {', '.join(FIGURES)}.")


def _overall(figures: dict[str, Any]) -> list[str]:
    rows = [["Rows", f"{figures['rows']:,}"]]
    if "outlier_share" in figures:
        rows.append(["Called outliers", f"{figures['outlier_share']:.2%}"])
    for key, title in FIGURES.items():
        if (value := figures.get(key)) is None:
            continue
        text = f"{value:.2%}" if "accuracy" in key else f"{value:.4g}"
        if key == "accuracy":
            right = round(value * figures["rows"])
            text += f" ({right:,} right); baseline {figures['baseline_accuracy']:.2%} (always the majority class)"
        elif key == "rmse":
            text += f"; baseline {figures['baseline_rmse']:.4g} (always the mean)"
        elif key == "f1":
            text += " (mean over classes)" if figures["positive"] is None else f" (of {figures['positive']})"
        rows.append([title, text])
    return table(rows)


def _by_class(figures: dict[str, Any]) -> list[str]:
    names = figures["classes"]
    rows = [
        [name, f"{of['support']:,}", *(f"{of[key]:.1%}" for key in ("precision", "recall", "f1"))]
        for name, of in figures["per_class"].items()
    ]
    lines = ["", *table([["Class", "Rows", "Precision", "Recall", "F1"], *rows], right=range(1, 5)), ""]
    if len(names) > MOST_CLASSES_IN_MATRIX:
        return [*lines, "The confusion matrix is too wide to show; --json has it."]
    counts = [[name, *map(str, row)] for name, row in zip(names, figures["confusion"], strict=True)]
    return lines + table([["True \\ predicted", *names], *counts], right=range(1, len(names) + 1))
