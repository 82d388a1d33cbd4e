"""svmcli report"""

from typing import Annotated

import typer

from svmcli.cli.command import Cost, Data, Jobs, ModelPath, Restore, Threshold, by_label, command
from svmcli.cli.console import Console
from svmcli.cli.read_flags import SETTLED_IN_TRAINING, read_flags_without
from svmcli.core.errors import require_extra
from svmcli.core.read_options import ReadOptions


@command(read=read_flags_without(*SETTLED_IN_TRAINING))
def report(
    model_path: ModelPath,
    data: Data,
    read: ReadOptions,
    console: Console,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The page to write, or - for stdout.")
    ] = "report.html",
    cost: Cost = None,
    threshold: Threshold = None,
    restore: Restore = None,
    jobs: Jobs = None,
) -> None:
    """Write one self-contained HTML page: how good a model is, what drives it, what it misses, and what has drifted.

    \b
    Examples:
      svmcli report penguins.model sample_data/penguins_new.csv -o report.html
    """
    require_extra("plot", "svmcli report", "matplotlib", "jinja2")
    from svmcli.io.files import atomic_output, check_output
    from svmcli.model.costs import with_decision
    from svmcli.model.load import open_model
    from svmcli.report.page import make_page

    check_output(output, [model_path, data, restore])
    model = with_decision(open_model(model_path, restore), by_label("--cost", cost), threshold)
    page = make_page(model, model_path, data, read, console)
    with atomic_output(output) as stream:
        stream.write(page.encode())
    if output != "-":
        console.note(f"Wrote {output}")
