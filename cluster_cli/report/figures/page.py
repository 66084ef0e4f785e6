"""Panels laid out on a page and saved. Sizes are in inches."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cluster_cli.arrays import Floats

DPI = 150
INK = "#222222"
_LEFT, _RIGHT, _TOP, _BOTTOM = 0.92, 0.28, 0.35, 0.6  # around each panel
_HEADING = 0.35
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.edgecolor": INK,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
    "legend.fontsize": 8,
    "legend.edgecolor": "none",
    "xtick.direction": "in",
    "ytick.direction": "in",
    "text.parse_math": False,  # names of files and columns may hold $
    "svg.hashsalt": "cluster-cli",  # or the ids are random
    "pdf.fonttype": 42,  # journals refuse Type 3
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Panel:
    title: str
    width: float
    height: float
    draw: Callable[[Axes], None]


PanelRows = Sequence[Sequence[Panel]]


def row_width(widths: Sequence[float]) -> float:
    """From the left edge of the first panel to the right edge of the last."""
    return sum(widths) + (len(widths) - 1) * (_LEFT + _RIGHT)


def inches(axes: Axes) -> Floats:
    """A panel's width and height."""
    return np.array([axes.bbox.width / DPI, axes.bbox.height / DPI])


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def write(path: Path, title: str, rows: PanelRows) -> None:
    """The same bytes every time, whatever the user's matplotlibrc."""
    kind = path.suffix.lower().lstrip(".")
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        compose(title, rows).savefig(path, format=kind, dpi=DPI, metadata=_UNDATED.get(kind))


def compose(title: str, rows: PanelRows) -> Figure:
    heights = [max(panel.height for panel in row) + _TOP + _BOTTOM for row in rows]
    width = max(row_width([panel.width for panel in row]) for row in rows) + _LEFT + _RIGHT
    height = sum(heights) + _HEADING
    figure = Figure(figsize=(width, height), dpi=DPI)
    figure.text(_LEFT / width, 1 - 0.15 / height, printable(title), size=11, weight="bold", va="top")
    top = height - _HEADING - _TOP
    for row, row_height in zip(rows, heights, strict=True):
        left = _LEFT
        for panel in row:
            box = left / width, (top - panel.height) / height, panel.width / width, panel.height / height
            axes = figure.add_axes(box)
            axes.set_title(printable(panel.title), y=1)
            panel.draw(axes)
            left += panel.width + _LEFT + _RIGHT
        top -= row_height
    return figure
