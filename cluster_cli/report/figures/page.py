"""Panels laid out on a page and saved. Sizes are in inches."""

import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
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
_ABOVE_TEXT, _LINE = 0.15, 0.19
_TITLE_LETTERS, _CAPTION_LETTERS = 9.5, 13.5  # to an inch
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


@dataclass(frozen=True)
class Sheet:
    caption: str
    rows: PanelRows


def row_width(widths: Sequence[float]) -> float:
    """From the left edge of the first panel to the right edge of the last."""
    return sum(widths) + (len(widths) - 1) * (_LEFT + _RIGHT)


def inches(axes: Axes) -> Floats:
    """A panel's width and height."""
    return np.array([axes.bbox.width / DPI, axes.bbox.height / DPI])


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\N{NO-BREAK SPACE}" else "?" for letter in text)


def write(path: Path, title: str, pages: Iterable[Sequence[Sheet]]) -> None:
    """The same bytes every time, whatever the user's matplotlibrc. Only a PDF takes several pages."""
    kind = path.suffix.lower().lstrip(".")
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        if kind != "pdf":
            (sheets,) = pages
            compose(title, *sheets).savefig(path, format=kind, dpi=DPI, metadata=_UNDATED.get(kind))
            return
        from matplotlib.backends.backend_pdf import PdfPages

        with PdfPages(path, metadata=_UNDATED[kind]) as document:
            for sheets in pages:
                document.savefig(compose(title, *sheets), dpi=DPI)


def compose(title: str, *sheets: Sheet) -> Figure:
    """One sheet under another."""
    rows = [row for sheet in sheets for row in sheet.rows]
    inner = max(row_width([panel.width for panel in row]) for row in rows)
    heading, *captions = (
        textwrap.wrap(printable(text), int(inner * letters), break_on_hyphens=False)
        for text, letters in ((title, _TITLE_LETTERS), *((sheet.caption, _CAPTION_LETTERS) for sheet in sheets))
    )
    width = inner + _LEFT + _RIGHT
    height = sum(map(_row_height, rows)) + sum(map(_text_height, (heading, *captions)))
    figure, top = Figure(figsize=(width, height), dpi=DPI), height

    def add_text(lines: list[str], **font: Any) -> float:
        if lines:
            figure.text(_LEFT / width, (top - _ABOVE_TEXT) / height, "\n".join(lines), va="top", **font)
        return _text_height(lines)

    top -= add_text(heading, size=11, weight="bold")
    for sheet, caption in zip(sheets, captions, strict=True):
        top -= add_text(caption, size=9.5, linespacing=1.4)
        for row in sheet.rows:
            left = _LEFT
            for panel in row:
                box = left / width, (top - _TOP - panel.height) / height, panel.width / width, panel.height / height
                axes = figure.add_axes(box)
                axes.set_title(printable(panel.title), y=1)
                panel.draw(axes)
                left += panel.width + _LEFT + _RIGHT
            top -= _row_height(row)
    return figure


def _row_height(row: Sequence[Panel]) -> float:
    return max(panel.height for panel in row) + _TOP + _BOTTOM


def _text_height(lines: Sequence[str]) -> float:
    return _ABOVE_TEXT + _LINE * len(lines) if lines else 0
