"""Which panels a result gets, and how they share the page."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from cluster_cli.report.figures import curves, maps, overlays
from cluster_cli.report.figures.page import Panel, PanelRows, row_width
from cluster_cli.report.figures.scene import Scene
from cluster_cli.report.figures.wedge import Wedge
from cluster_cli.report.view import View

_SIDE = 4.6  # inches
_TALLEST_WEDGE = 6.5
_WIDE = 1.7  # a map of a greater aspect takes a row of its own
_CLOSE_UP_CLUSTERS = 30
_CLOSE_UP_GALAXIES = 500, 200_000
_TREE_GALAXIES = 8000  # the edges between more cannot be told apart


@dataclass(frozen=True)
class _Picture:
    title: str
    draw: Callable[[Axes, Scene], None]
    tables: tuple[str, ...] = ()  # those that it needs

    def suits(self, view: View) -> bool:
        return all(table in view.tables for table in self.tables)


_OVERLAYS = {
    "gmm": _Picture("1 and 2 sigma ellipses, and modes", overlays.draw_ellipses, ("components", "modes")),
    "meanshift": _Picture("Density and climbs", overlays.draw_climbs),
    "mst": _Picture("Minimum spanning tree", overlays.draw_tree),
}
_CURVES = (
    _Picture("Covariance models", curves.draw_criterion, ("bic",)),
    _Picture("Self-coverage", curves.draw_coverage, ("coverage",)),
    _Picture("Gap statistic", curves.draw_gap, ("gap",)),
)
_REDSHIFTS = _Picture("Redshifts", maps.draw_redshifts)
_SIZES = _Picture("Sizes", curves.draw_sizes)


def of_run(view: View) -> PanelRows:
    scene = Scene.of(view)
    close_up = _close_up(scene)

    def draw_field(axes: Axes, scene: Scene) -> None:
        maps.draw_field(axes, scene)
        if close_up:
            maps.outline_close_up(axes, scene, close_up)

    def in_detail(picture: _Picture) -> tuple[_Picture, Scene]:
        return (replace(picture, title=f"{picture.title} (in the box)"), close_up) if close_up else (picture, scene)

    on_maps = [(_Picture(_census(view), draw_field), scene)]
    graphs = [(curve, scene) for curve in _CURVES if curve.suits(view) and _has_choices(view, curve)]
    if (overlay := _OVERLAYS.get(view.method)) and overlay.suits(view):
        return _arrange([*on_maps, in_detail(overlay)], graphs)
    if close_up:
        on_maps.append(in_detail(_Picture("Clusters", maps.draw_field)))
    wedge = Wedge.of(scene) if _shows_redshifts(view) else None
    if not graphs and _shows_redshifts(view) and (close_up or not wedge):
        graphs.append(in_detail(_REDSHIFTS))
    if not graphs and view.n_clusters and not (wedge and scene.aspect > _WIDE):
        graphs.append((_SIZES, scene))
    first, *rest = _arrange(on_maps, graphs)
    if not wedge:
        return [first, *rest]
    height = min(row_width([_SIDE, _SIDE]) / wedge.aspect, _TALLEST_WEDGE)
    return [first, [Panel(wedge.title, height * wedge.aspect, height, wedge.draw)], *rest]


def side_by_side(views: Mapping[str, View]) -> PanelRows:
    scene = Scene.of(next(iter(views.values())))
    most_across = 4 if scene.aspect <= _WIDE else 2 if scene.aspect <= 4 else 1
    across = math.ceil(len(views) / math.ceil(len(views) / most_across))
    width = max(13 / most_across, 3.25)
    height = min(width / scene.aspect, 5)
    draw = partial(maps.draw_field, numbered=False)
    panels = [
        Panel(caption, height * scene.aspect, height, partial(draw, scene=scene.showing(view)))
        for caption, view in views.items()
    ]
    return [panels[start : start + across] for start in range(0, len(panels), across)]


def _census(view: View) -> str:
    count = view.n_clusters
    marked = f" ({maps.MOST_MARKED} marked)" if count > maps.MOST_MARKED else ""
    galaxies = f"{'sample of' if view.is_sample else 'N ='} {len(view.labels):,}"
    return f"{view.method}: {count:,} cluster{'s' * (count != 1)}{marked}, {galaxies}"


def _has_choices(view: View, curve: _Picture) -> bool:
    """A curve of one point shows nothing."""
    return len(view.tables[curve.tables[0]][0].values) > 1


def _shows_redshifts(view: View) -> bool:
    if view.field.z is None:
        return False
    ignored_them = view.method == "kmeans" and not view.parameters.get("use_z")
    return not ignored_them and bool(np.isfinite(view.field.z).any())


def _close_up(scene: Scene) -> Scene | None:
    """Where the whole field is too crowded to show its clusters, or its tree, one by one."""
    view, n = scene.view, len(scene.view.labels)
    count = n
    if view.n_clusters > maps.MOST_MARKED:
        count = int(np.clip(n * _CLOSE_UP_CLUSTERS / view.n_clusters, *_CLOSE_UP_GALAXIES))
    if view.method == "mst" and n > _TREE_GALAXIES:
        count = min(count, _TREE_GALAXIES // 2)
    return scene.close_up(count) if count < n else None


def _arrange(on_maps: Sequence[tuple[_Picture, Scene]], graphs: Sequence[tuple[_Picture, Scene]]) -> PanelRows:
    """Wide maps one above the other, and then the rest in a row."""

    def panel(picture: _Picture, scene: Scene, width: float, height: float) -> Panel:
        return Panel(picture.title, width, height, lambda axes: picture.draw(axes, scene))

    full = row_width([_SIDE, _SIDE])
    wide = [[panel(picture, s, full, full / s.aspect)] for picture, s in on_maps if s.aspect > _WIDE]
    if wide:
        height = _SIDE * (0.6 if len(wide) == len(on_maps) else 0.8)
    else:  # A tall map keeps the area of a square one.
        height = _SIDE / math.sqrt(min(on_maps[0][1].aspect, 1))
    rest = [panel(picture, s, height * s.aspect, height) for picture, s in on_maps if s.aspect <= _WIDE]
    width = full - row_width([*(other.width for other in rest), 0]) if wide else _SIDE
    rest += [panel(picture, scene, width, height) for picture, scene in graphs]
    return [*wide, rest] if rest else wide
