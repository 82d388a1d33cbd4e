"""The workflow of `report`: a model and its data to one self-contained page."""

from __future__ import annotations

import os
import re
from importlib import resources
from zlib import crc32

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from svmcli import __version__
from svmcli.core.listener import Listener, Relay
from svmcli.core.read_options import ReadOptions
from svmcli.io.files import input_name
from svmcli.model.drift import what_is_lacking
from svmcli.model.evaluate import blocks_to_judge
from svmcli.model.model import Model
from svmcli.report import score_plots, tables
from svmcli.report.boundary import boundary_picture
from svmcli.report.drawing import Picture, amount, figure_bytes, house_style, percent, shown
from svmcli.report.drift_plots import moved
from svmcli.report.drivers import drivers, measure
from svmcli.report.evidence import Evidence, gather
from svmcli.report.rate_plots import calibration_picture, curve_pictures
from svmcli.report.search_plot import search_picture
from svmcli.report.verdict import verdict


def make_page(model: Model, model_path: str, data_path: str, read: ReadOptions, listener: Listener) -> str:
    relay = Relay(listener)  # the page repeats the warnings, since its reader never saw the terminal
    data_name = os.path.basename(input_name(data_path))
    listener.progress("Scoring the rows")
    evidence = gather(model, blocks_to_judge(model, data_path, read, relay))
    listener.progress("Drawing")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"shown": shown, "percent": percent, "amount": amount, "svg": _inline_svg, "name": _name}
    template = environment.from_string(resources.files("svmcli.report").joinpath("page.html").read_text("utf-8"))
    with house_style():
        return template.render(
            version=__version__,
            # Folders say nothing to the reader, and may say too much about the sender.
            model_name=os.path.basename(input_name(model_path)),
            data_name=data_name,
            data_warnings=[text.replace(input_name(data_path), data_name) for text in relay.warnings],
            model=model,
            evidence=evidence,
            verdict=verdict(evidence),
            tiles=tables.tiles(evidence),
            drivers=drivers(evidence),
            measure=measure(evidence),
            moved=moved(evidence),
            lacking=what_is_lacking(model),
            thresholds=tables.thresholds(evidence),
            scores=_score_pictures(evidence),
            classes=tables.classes(evidence),
            choice=tables.choice(model.summary),
            boundary=boundary_picture(evidence),
            weights=tables.weights(evidence),
            margins=score_plots.margins_picture(evidence),
            search=search_picture(model.summary),
        )


def _score_pictures(evidence: Evidence) -> list[Picture]:
    pictures = [score_plots.outlier_picture(evidence)]
    if evidence.has_labels and evidence.model.task.has_classes:
        curves = curve_pictures(evidence)
        pictures = [*curves[:1], calibration_picture(evidence), *pictures, *curves[1:]]
    elif evidence.has_labels:
        pictures = [*score_plots.error_pictures(evidence), score_plots.interval_picture(evidence)]
    return [picture for picture in pictures if picture]


def _name(text: str) -> Markup:
    """A long name may break where its words meet."""
    return Markup("<wbr>").join(map(escape, re.split(r"(?<=[_./])|(?<=[a-z])(?=[A-Z])", text)))


def _inline_svg(figure: Figure) -> Markup:
    """matplotlib has escaped all text. Its ids repeat from figure to figure, which one page does not allow."""
    svg = figure_bytes(figure, "svg").decode()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    prefix = f"f{crc32(svg.encode()):x}"
    # Only inside tags: a user's text may look like an id too.
    return Markup(re.sub(r"<[^>]*>", lambda tag: re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", tag[0]), svg))
