"""The look that all plots share, how text and figures are written, and turning a plot into repeatable bytes."""

from __future__ import annotations

import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from svmcli.core.dataset import Array
from svmcli.features.columns import Date
from svmcli.model.drift import spelled
from svmcli.model.model import Model
from svmcli.model.profile import Part

# Okabe and Ito's palette for colour-blind readers, then three of Paul Tol's. Shapes and dashes repeat the message.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#882255", "#999933", "#332288")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "<", ">", "p")
DASHES = ("-", "--", "-.", ":")
BLUE, ORANGE = COLOURS[:2]
INK, GREY, PALE, YELLOW = "#1f2933", "#66717e", "#c3cad2", "#f0c566"
WIDTH = 4.7  # inches, at which a plot can still be read on a phone
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "dashes": (6, 4)}
Keys = list[tuple[Artist, str]]  # a legend's entries

_STYLE: dict[str, Any] = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": PALE,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 140,
    "svg.fonttype": "none",  # text stays text, so the viewer's fonts supply every script
    "svg.hashsalt": "svmcli",
}
# Control codes, marks that reverse the direction of text, and what XML cannot hold.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Picture:
    """`caption` says how to read it."""

    title: str
    figure: Figure
    caption: str


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this. It also sets aside the user's matplotlibrc."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """PNG or SVG, with no date inside."""
    buffer = io.BytesIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type") if kind == "svg" else ("Software",))
    figure.savefig(buffer, format=kind, metadata=blank)
    return buffer.getvalue()


def shown(text: str, width: int = 60) -> str:
    """A user's text, with control codes spelt out. Past `width` letters it loses its middle, as ends tend to differ."""
    text = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    if any(unicodedata.east_asian_width(letter) in "WF" for letter in text[:width]):
        width = width * 3 // 5
    tail = width // 3
    return text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}"


def percent(share: float) -> str:
    """With the digits that it takes to tell nearly all from all, and nearly none from none."""
    gap = min(share, 1 - share)
    return f"{share:.{max(math.ceil(-math.log10(gap)) - 2, 1) if gap > 1e-12 else 1}%}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:z.3g}"


def half_page(xlabel: str, ylabel: str, *, shares: bool = False) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, 3.6))
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    if shares:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def small_plot() -> tuple[Figure, Axes]:
    """One of many, whose title is the page's text."""
    figure = Figure(figsize=(3.2, 1.9))
    axes = figure.subplots()
    axes.set_axisbelow(True)
    return figure, axes


def value_ticks(axes: Axes, model: Model, part: Part | None, quantiles: Array) -> bool:
    """Along the bottom: a column's values, as the user writes them. True if a long tail made the axis logarithmic."""
    is_date = part and isinstance(part.column, Date)
    if has_tail := bool(not is_date and quantiles.min() > 0 and quantiles.max() > 10 * np.median(quantiles)):
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, quantiles.ravel().tolist(), 4)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(2 if is_date else 4, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: spelled(model, part, value)))
    return has_tail


def legend(owner: Axes | Figure, entries: Keys, **placement: Any) -> None:
    """The names go in afterwards, because matplotlib may hide one that starts with an underscore."""
    box = owner.legend([handle for handle, _ in entries], ["-"] * len(entries), **placement)
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set_text(name)


def plain_log_ticks(axis: Axis, values: Sequence[float], most: int = 7) -> None:
    """Label a logarithmic axis 0.1, 0.3, 1, 3, as the course writes such values."""
    span = (max(values) / min(values)) ** (7 / most)
    steps = (1,) if span > 300 else (1, 3) if span > 12 else (1, 2, 5) if span > 3 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps, numticks=most if span > 300 else 20))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
