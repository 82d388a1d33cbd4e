"""svmcli predict"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli.command import Cluster, Cost, Data, Jobs, ModelPath, Output, Restore, Threshold, by_label, command
from svmcli.cli.console import Console
from svmcli.cli.read_flags import SETTLED_IN_TRAINING, read_flags_without
from svmcli.core.errors import UsageError
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted

if TYPE_CHECKING:
    from svmcli.core.dataset import Array
    from svmcli.model.model import Model
    from svmcli.model.predict import Answers


@command(read=read_flags_without("target", *SETTLED_IN_TRAINING))
def predict(
    model_path: ModelPath,
    data: Data,
    read: ReadOptions,
    console: Console,
    output: Output = "-",
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Copy a column to the output. Repeat it, or use commas.")
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add each class's probability.")] = False,
    scores: Annotated[bool, typer.Option("--scores", help="Add decision values.")] = False,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Regression: add bounds that hold this share of true values.")
    ] = None,
    explain: Annotated[
        int | None, typer.Option(metavar="K", min=1, max=100, help="Add the K columns that moved each answer most.")
    ] = None,
    name: Annotated[str, typer.Option(metavar="COL", help="The name of the answer's column.")] = "prediction",
    plain: Annotated[bool, typer.Option("--plain", help="Write bare labels, one a line.")] = False,
    no_escape: Annotated[bool, typer.Option("--no-escape", help="Do not guard cells that look like formulas.")] = False,
    cost: Cost = None,
    threshold: Threshold = None,
    restore: Restore = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Write one CSV row for each row of DATA, in order. Columns are matched by name; the label may be absent.

    -o NAME.parquet writes Parquet, and -o NAME.tsv parts the cells by tabs.
    Text that starts with =, +, - or @ gets an apostrophe, so that a spreadsheet does not run it.

    \b
    Examples:
      svmcli predict penguins.model sample_data/penguins_new.csv
      svmcli predict penguins.model sample_data/penguins_new.csv --keep island --probabilities -o scored.csv
      svmcli predict penguins.model sample_data/penguins_new.csv --explain 2
    """
    from svmcli.core.workers import open_workers
    from svmcli.features.new_data import read_new
    from svmcli.io.files import atomic_output, check_output
    from svmcli.io.table_output import TABLES, check_name, is_named, table_writer
    from svmcli.model.costs import with_decision
    from svmcli.model.drift import Watch
    from svmcli.model.load import open_model
    from svmcli.model.predict import answer_blocks, require_intervals, require_probabilities, texts_of, warn_of_far_rows

    if plain and (keep or probabilities or scores or explain or interval is not None):
        raise UsageError("--plain writes labels alone.", "Leave out --plain, or the options that add columns.")
    check_name(output, *TABLES)
    check_output(output, [model_path, data, restore])
    model = with_decision(open_model(model_path, restore), by_label("--cost", cost), threshold)
    if probabilities:
        require_probabilities(model)
        _note_what_decides(model, console)
    intervals = None if interval is None else require_intervals(model, interval)
    blocks = read_new(
        data,
        model.encoder,
        model.labels,
        read,
        console,
        keep=tuple(keep or ()),
        with_empty_rows=True,
        with_cells=bool(explain),
    )
    rows, far, watch, explainer = 0, 0, Watch(model), None
    if explain:
        from svmcli.model.reasons.explain import Explainer

        explainer = Explainer(model)
    is_parquet = is_named(output, "parquet")
    types = _column_types(model, data, name) if is_parquet else None
    with (
        open_workers(cluster) as workers,
        atomic_output(output) as stream,
        table_writer(stream, output, escape=not no_escape, types=types) as write,
    ):
        for block, answers in answer_blocks(model, blocks, workers, detailed=probabilities or scores):
            added = {}
            if intervals and interval:
                bounds = (texts_of(model, b) for b in intervals.bounds(block.X, answers.predicted, interval))
                added = dict(zip(("lower", "upper"), bounds, strict=True))
            added |= _figures(model, answers, probabilities, scores)
            added |= explainer.reasons(block, explain) if explainer and explain else {}
            if name in added or not name.strip():
                raise UsageError(f"--name is {name!r}, which {'another column has' if name in added else 'is empty'}.")
            added = {name: texts_of(model, answers.predicted)} | added
            columns = {title: block.blanked(cells) for title, cells in added.items()}
            if plain and not is_parquet:
                stream.write("".join(label.replace("\n", " ") + "\n" for label in columns[name]).encode())
            else:
                # A kept column gives way, so that scripts always find the answer under its own name.
                names = [f"{kept}_input" if kept in columns else kept for kept in block.kept] + list(columns)
                write(names, [*block.kept.values(), *columns.values()])
            rows, far = rows + len(answers.predicted), far + answers.far
            watch.add(block, answers.predicted)
            if output != "-":
                console.progress(f"Predicted {rows:,} rows")
    warn_of_far_rows(far, console)
    watch.warn(console)
    if output != "-":
        console.note(f"Wrote {counted(rows, 'prediction')} to {output}.")


def _note_what_decides(model: "Model", console: Console) -> None:
    """Beside probabilities, a label that is not the likeliest class needs a word."""
    from svmcli.model.describe import decision_in_words

    if words := decision_in_words(model.summary):
        console.note(f"The answer is {words}.")
    elif model.is_stock and model.summary.solver == "libsvm":
        console.note("The labels are those of svm-predict without -b 1, so one may not be the likelier class.")
    elif model.summary.class_weights and model.calibration and not model.calibration.follows_label:
        console.note(
            "Class weights decide the label, while the probabilities describe the real frequencies, "
            "so the predicted class may not be the likeliest."
        )


def _column_types(model: "Model", data: str, name: str) -> dict[str, Any]:
    """For Parquet. They follow the model, so that the files of two runs fit together."""
    from svmcli.io.formats.parquet import column_types
    from svmcli.io.formats.parquet_output import type_of_labels

    classes = model.summary.classes or ()
    figures = ["score", *(f"{kind}_{label}" for kind in ("probability", "score") for label in classes)]
    # A kept column may be called score too. Where floats do not fit its cells, it is written as text.
    return dict.fromkeys([*figures, "lower", "upper"], "float64") | column_types(data) | {name: type_of_labels(classes)}


def _figures(model: "Model", answers: "Answers", probabilities: bool, scores: bool) -> dict[str, list[str]]:
    from svmcli.model.predict import shown_scores

    numbers: dict[str, Array] = {}
    if probabilities and answers.probabilities is not None:
        names = (f"probability_{name}" for name in model.summary.classes or ())
        numbers |= dict(zip(names, answers.probabilities.T, strict=True))
    if scores and answers.class_scores is not None:
        numbers |= shown_scores(model, answers.class_scores)
    return {name: [f"{value:.9g}" for value in values.tolist()] for name, values in numbers.items()}
