"""svmcli inspect"""

from itertools import zip_longest
from typing import Annotated, Any

import typer

from svmcli.cli.command import Json, ModelPath, Restore, command
from svmcli.cli.console import Console, show, show_json, table
from svmcli.cli.summary_text import column_lines, summary_lines

BEST_TRIALS_SHOWN = 8


@command()
def inspect(
    model_path: ModelPath,
    console: Console,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many columns, and weights of each sign.")] = 10,
    names: Annotated[
        str | None, typer.Option(metavar="FILE", help="Names for LIBSVM indices: lines of `INDEX NAME`, or of `NAME`.")
    ] = None,
    restore: Restore = None,
    json: Json = False,
) -> None:
    """Show which columns matter, how they are read, the settings and tuning record, and a linear model's weights.

    \b
    Examples:
      svmcli inspect penguins.model
      svmcli inspect penguins.model --json
    """
    from svmcli.model.inspect import describe_model, read_names, weights_legend
    from svmcli.model.load import open_model

    model = open_model(model_path, restore)
    described = describe_model(model, top, None if names is None else read_names(names, model, console))
    if json:
        show_json(described)
        return
    lines = summary_lines(model.summary) + _importance_lines(described["importance"], top)
    lines += column_lines(list(map(_with_width, described["columns"]))) + _trial_lines(described)
    for output in described["top_weights"] or ():
        lines += _weight_lines(output)
    if legend := weights_legend(described["top_weights"] or []):
        lines += ["", legend]
    show(lines + [line for warning in model.summary.warnings for line in ("", f"Warning in training: {warning}")])


def _with_width(column: dict[str, Any]) -> dict[str, Any]:
    if "sigma" not in column:
        return column
    sigma = column["sigma"]
    width = f"sigma {float(f'{sigma:.3g}'):g}" if sigma else "not in the kernel"
    return column | {"detail": f"{column['detail']}; {width}"}


def _importance_lines(ranked: list[dict[str, Any]], top: int) -> list[str]:
    rows = [[f"{of['importance']:.1%}", of["column"]] for of in ranked[:top]]
    if rest := ranked[top:]:
        rows.append([f"{sum(of['importance'] for of in rest):.1%}", f"({len(rest):,} more; --top shows them)"])
    return ["", "Importance: each column's share in what moves the score", *table(rows, right=(0,), indent="  ")]


def _trial_lines(described: dict[str, Any]) -> list[str]:
    from svmcli.model.metrics import METRICS

    trials = described["trials"]
    if len(trials) < 2:
        return []

    def is_chosen(trial: dict[str, Any]) -> bool:
        """The final fit may learn its own C, and have more rows for its landmarks and cells."""
        fixed = trial.keys() - {"rows", "score", "landmarks", "cells"} - ({"C"} if "sigma" not in trial else set())
        plain = described["cv_plain_score"]
        is_same = bool(trial.get("cells")) == bool(described["cells"]) and (
            plain is None or trial["score"] == round(plain, 6)
        )
        return is_same and all(described.get(key) in (None, trial[key]) for key in fixed)

    sign = 1 if METRICS[described["metric"]].is_error else -1
    best = sorted(trials, key=lambda trial: (-trial["rows"], not is_chosen(trial), sign * trial["score"]))[
        :BEST_TRIALS_SHOWN
    ]
    # Under --nu, and for outliers, the record's C is a placeholder.
    filled = dict.fromkeys(
        key for trial in best for key, value in trial.items() if value is not None and key != "score"
    )
    keys = [*(key for key in filled if key != "C" or described["C"]), "score"]
    rows = [
        [
            f"{t[key]:.5g}" if isinstance(t.get(key), float) else str("" if t.get(key) is None else t[key])
            for key in keys
        ]
        + ["chosen" if t is best[0] and is_chosen(t) else ""]
        for t in best
    ]
    heading = f"Tuning: the best {len(best)} of {len(trials)} trials, largest sample first"
    if any(trial.get("scaling") == "learned" and trial.get("sigma") for trial in best):
        heading += " (under learned scaling, sigma is a factor on each column's own)"
    return ["", heading, *table([[*keys, ""], *rows], right=range(len(keys)), indent="  ")]


def _weight_lines(output: dict[str, Any]) -> list[str]:
    sides = ([[f"{w['weight']:+.4g}", w["feature"]] for w in output[side]] for side in ("for", "against"))
    rows = [[*one, *other] for one, other in zip_longest(*sides, fillvalue=["", ""])]
    heading = f"Top weights for {output['output']!r}, on scaled features (bias {output['bias']:+.4g})"
    return ["", heading, *table(rows, right=(0, 2), indent="  ")]
