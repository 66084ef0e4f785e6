"""Figures of a result. matplotlib is imported only when one is drawn."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cluster_cli import progress
from cluster_cli.errors import UsageError
from cluster_cli.report.view import View

_SUFFIXES = (".png", ".pdf", ".svg")
PORTRAITS_ON_A_PAGE = 4


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"cannot draw {path}: a figure's name must end in {', '.join(_SUFFIXES)}")


def write_figure(view: View, path: Path) -> None:
    """The field, and beside it the method's own picture. The suffix of `path` picks the format."""
    from cluster_cli.report.figures import page, panels

    page.write(path, view.title, [[page.Sheet("", panels.of_run(view))]])


def holds_portraits(path: Path, count: int) -> bool:
    return count <= PORTRAITS_ON_A_PAGE or path.suffix.lower() == ".pdf"


def write_portraits(view: View, clusters: Sequence[int], path: Path) -> None:
    """A page each in a PDF, and otherwise one under another."""
    from cluster_cli.report.figures import page
    from cluster_cli.report.figures.portrait import portrait

    sheets = (portrait(view, number) for number in progress.track(clusters, "Portraits"))
    page.write(path, view.title, ([sheet] for sheet in sheets) if path.suffix.lower() == ".pdf" else [[*sheets]])


def write_comparison(title: str, views: Mapping[str, View], path: Path) -> None:
    """One field under several sets of labels, each with its caption."""
    from cluster_cli.report.figures import page, panels

    page.write(path, title, [[page.Sheet("", panels.side_by_side(views))]])
