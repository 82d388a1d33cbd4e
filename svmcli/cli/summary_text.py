"""A model's summary in words, for `train` and `inspect`."""

from typing import TYPE_CHECKING, Any

from svmcli.cli.console import table

if TYPE_CHECKING:
    from svmcli.model.model import Summary

MOST_CLASSES_SHOWN = 30


def summary_lines(summary: "Summary") -> list[str]:
    from svmcli.features.scaler import METHODS
    from svmcli.model import describe
    from svmcli.model.tasks import TASKS

    size, task = f"n = {summary.features:,} features", TASKS[summary.task]
    rows = [
        ("Score", describe.score_in_words(summary)),
        ("Or", describe.alternative_in_words(summary)),
        ("Error", describe.errors_in_words(summary)),
        ("Against", describe.baseline_in_words(summary)),
        ("Judged by", describe.judging_in_words(summary)),
        ("Answers", describe.decision_in_words(summary) if task.is_supervised else _outlier_answers(summary)),
        ("Data", f"m = {summary.examples:,} examples, {size}" if summary.examples else size),
        ("Route", f"{summary.route}. {summary.reason}"),
        ("Chosen", describe.choice_in_words(summary)),
        ("Model", describe.model_in_words(summary)),
        ("Scaling", f"{summary.scaling}: {METHODS[summary.scaling]}"),
        ("Settings", describe.settings_in_words(summary)),
        ("Fit", _fit(summary, summary.positive if task.is_supervised else None)),
    ]
    lines = table([row for row in rows if row[1]])
    return lines + _classes(summary)


def column_lines(columns: list[dict[str, Any]]) -> list[str]:
    """Wide tables are cut short, but never at the cost of a column that is not a plain number."""
    plain = [number for number, column in enumerate(columns) if column["kind"] == "number"]
    hidden = set(plain[20:]) if len(columns) > 60 else set()
    rows = [[str(c["name"]), c["kind"], c["detail"]] for number, c in enumerate(columns) if number not in hidden]
    more = [f"  and {len(hidden):,} more numeric columns (--json lists them)"] if hidden else []
    return ["", "Columns", *table(rows, indent="  "), *more]


def _fit(summary: "Summary", positive: str | None) -> str:
    facts = (
        (summary.support_vectors, "{:,} support vectors"),
        (summary.objective, "objective {:.5g}"),
        (summary.margin, "margin {:.4g}"),
        (positive, "a positive score means {!r}"),
    )
    return ", ".join(template.format(value) for value, template in facts if value is not None)


def _outlier_answers(summary: "Summary") -> str:
    labelled = "" if summary.normal_label is None else f" (labelled {summary.normal_label!r})"
    return f"1 for an ordinary row{labelled}, -1 for an outlier"


def _classes(summary: "Summary") -> list[str]:
    if not (summary.classes and summary.class_counts and summary.recall):
        return []
    rows = [
        [name, f"{count:,}", "-" if recall is None else f"{recall:.1%}"]
        for name, count, recall in zip(summary.classes, summary.class_counts, summary.recall, strict=True)
    ]
    heading = [
        "Class",
        "Rows",
        "Recall on training rows (1,000 at most)" if summary.cv_score is None else "Held-out recall",
    ]
    more = [f"and {len(rows) - MOST_CLASSES_SHOWN} more classes"] if len(rows) > MOST_CLASSES_SHOWN else []
    return ["", *table([heading, *rows[:MOST_CLASSES_SHOWN]], right=(1, 2)), *more]
