"""svmcli export"""

import shlex
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from svmcli.cli.command import ModelPath, Restore, command
from svmcli.cli.console import Console
from svmcli.core.errors import require_extra

if TYPE_CHECKING:
    from svmcli.model.export.stock import Exported
    from svmcli.model.model import Model


@command()
def export(
    model_path: ModelPath,
    to: Annotated[
        Literal["libsvm", "onnx"],
        typer.Option(help="libsvm is for svm-predict or liblinear-predict, with PATH.range for svm-scale."),
    ],
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="The file to write.")],
    console: Console,
    restore: Restore = None,
) -> None:
    """Write a model for other programs, which then give the same labels.

    A table's default model may go only to ONNX. For the stock programs, train with --kernel gaussian or linear.

    \b
    Examples:
      svmcli export penguins.model --to onnx -o penguins.onnx
      svmcli train sample_data/rings.libsvm -o rings.model
      svmcli export rings.model --to libsvm -o rings.svm
    """
    from svmcli.io.files import check_output
    from svmcli.model.load import open_model

    if to == "onnx":
        require_extra("onnx", "Exporting to ONNX", "onnx")
    check_output(output, [model_path, restore])
    model = open_model(model_path, restore)
    if to == "onnx":
        from svmcli.model.export.onnx import export_onnx

        export_onnx(model, output, console)
    else:
        from svmcli.model.export.stock import export_stock

        _say_how_to_run(model, model_path, output, export_stock(model, output, [model_path], console), console)


def _say_how_to_run(model: "Model", model_path: str, output: str, exported: "Exported", console: Console) -> None:
    from svmcli.model.kernels import KERNELS

    convert = f"svmcli convert DATA --model {shlex.quote(model_path)}"
    steps, data = [], "DATA"
    is_scaled = model.scaler.method != "none"
    # An index that training never saw would add to a distance, so something must drop it.
    drops_indices = model.encoder.format != "csv" and KERNELS[model.summary.kernel or ""].is_euclidean
    if exported.range_path is None or (drops_indices and not is_scaled):
        steps, data = [f"{convert} --scaled -o DATA.scaled"], "DATA.scaled"
    elif model.encoder.format == "csv":
        steps, data = [f"{convert} -o DATA.libsvm"], "DATA.libsvm"
    # svm-scale prints six digits, too few for unscaled data.
    if exported.range_path and is_scaled:
        steps.append(f"svm-scale -r {shlex.quote(exported.range_path)} {data} > DATA.scaled")
        data = "DATA.scaled"
    steps.append(f"{exported.program} {data} {shlex.quote(output)} DATA.out")
    written = " and ".join(filter(None, ["standard output" if output == "-" else output, exported.range_path]))
    # Without a range file the stock programs would take raw data and be silently wrong, so -q keeps this.
    (console.note if exported.range_path else console.warn)(f"Wrote {written}. To predict: {' && '.join(steps)}")
