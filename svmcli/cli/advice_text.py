"""The findings of `advise` in words."""

from typing import Any

from svmcli.cli.console import table
from svmcli.cli.summary_text import column_lines
from svmcli.core.machine import size_in_words
from svmcli.model.describe import SOLVERS, candidate_in_words, figure


def advice_lines(advice: dict[str, Any]) -> list[str]:
    memory = size_in_words(advice["estimated_memory_bytes"])
    rows = [
        ("Data", f"m = {advice['examples']:,} examples, n = {advice['features']:,} features"),
        ("Route", f"{advice['route']}. {advice['reason']}"),
        ("Model", _models(advice)),
        ("Cost", f"roughly {_duration(advice['estimated_seconds'])} to train, and {memory} of memory"),
    ]
    if advice.get("classes"):
        counts = [f"{name} ({rows:,})" for name, rows in zip(advice["classes"], advice["class_counts"], strict=True)]
        rows.insert(1, ("Classes", ", ".join(counts[:10]) + (f" and {len(counts) - 10} more" if counts[10:] else "")))
    if advice.get("target"):
        rows.insert(1, ("Label", advice["target"]))
    lines = table(rows) + (column_lines(advice["columns"]) if advice.get("columns") else [])
    if advice.get("findings"):
        lines += ["", "Found", *(f"  - {finding}" for finding in advice["findings"])]
    if "comparison" in advice:
        lines += _comparison_lines(advice)
    if "diagnosis" in advice:
        lines += _diagnosis_lines(advice)
    return [*lines, "", "To train:", f"  {advice['command']}"]


def _models(advice: dict[str, Any]) -> str:
    """One phrase for each candidate, whatever scalings it may choose among."""
    rule, *others = dict.fromkeys(map(candidate_in_words, advice.get("candidates") or [advice]))
    if advice.get("candidates", [advice])[0]["kernel"] == advice["kernel"]:
        rule += f", solved by {SOLVERS.get(advice['solver'], advice['solver'])}"
    return "; or, if it scores better, ".join([rule, *others])


def _comparison_lines(advice: dict[str, Any]) -> list[str]:
    metric = advice["metric"]
    rows = [
        [row["model"], "-", "-", "-", row["skipped"]]
        if row["score"] is None
        else [
            row["model"],
            figure(metric, row["score"]),
            figure(metric, row["uncertainty"]),
            f"{row['seconds']:.1f} s",
            ", ".join(["the rule's choice"] * row["by_rule"] + ["train's choice"] * row["by_train"]),
        ]
        for row in advice["comparison"]
    ]
    rows.append(["baseline", figure(metric, advice["baseline"]), "", "", ""])
    lines = table([["Model", metric, "Standard error", "Time", ""], *rows], right=(1, 2, 3), indent="  ")
    return ["", f"Each model tuned, then scored on the same folds{_sample(advice)}", *lines, "", advice["conclusion"]]


def _diagnosis_lines(advice: dict[str, Any]) -> list[str]:
    metric, lines = advice["metric"], []
    curves = [("Learning curve", "rows", "rows", advice["learning_curve"])]
    curves += [("Validation curve", name, "value", curve) for name, curve in advice["validation_curves"].items()]
    for title, name, key, curve in curves:
        rows = [
            [
                f"{point[key]:,}" if key == "rows" else f"{point[key]:.4g}",
                *(figure(metric, point[score]) for score in ("train_score", "cv_score")),
                "<- in use" if point[key] == advice["setting"].get(name) else "",
            ]
            for point in curve
        ]
        lines += ["", f"{title}: {metric}{_sample(advice)}"]
        lines += table([[name, "training", "held out", ""], *rows], right=range(3), indent="  ")
    lines += ["", f"Diagnosis: {advice['diagnosis'].replace('-', ' ')}. {advice['explanation']}"]
    return lines + [f"  - {remedy}" for remedy in advice["remedies"]]


def _sample(advice: dict[str, Any]) -> str:
    return f", on a sample of {advice['rows_used']:,} rows" if advice["rows_used"] < advice["examples"] else ""


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return "a second" if seconds < 1.5 else f"{seconds:.0f} seconds"
