"""The methods' own pictures of the field: ellipses, contours and climbs, the tree."""

from dataclasses import replace
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.schema import by_name
from cluster_cli.report.figures.charts import trace
from cluster_cli.report.figures.maps import MOST_VECTORS, draw_frame, draw_galaxies, mark_centres
from cluster_cli.report.figures.page import INK
from cluster_cli.report.figures.scene import Scene
from cluster_cli.report.view import table_positions
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.redshifts import with_line_of_sight
from cluster_cli.sky.sphere import east_north, normalised

_MOST_ELLIPSES = 1000
_MOST_TRACKS = 300
_MOST_EDGES = 50_000
_GRID_CELLS = 200**2
_CONTOURS = 7


def draw_ellipses(axes: Axes, scene: Scene) -> None:
    draw_frame(axes, scene)
    draw_galaxies(axes, scene, strength=0.35)
    field, table = scene.view.field, scene.view.tables["components"]
    components, centres = by_name(table), table_positions(field, table)
    shown = np.flatnonzero(scene.holds(scene.chart.place(centres)))[:_MOST_ELLIPSES]
    centres = centres[shown]
    major, minor, angle = (components[name][shown, None] for name in ("SIGMA_MAJOR", "SIGMA_MINOR", "PA"))
    phase = np.linspace(0, 2 * np.pi, 73)
    # Complex offsets: north and east on the sky, the first and second column of a table.
    rim = (major * np.cos(phase) + 1j * minor * np.sin(phase)) * np.exp(1j * np.radians(angle))
    for sigmas, width in ((1, 1.3), (2, 0.6)):
        first, second = sigmas * rim.real[..., None], sigmas * rim.imag[..., None]
        if field.is_sky:
            east, north = east_north(centres[:, None])
            lines = trace(scene.chart, normalised(centres[:, None] + np.radians(first * north + second * east)))
        else:
            lines = scene.chart.place(centres)[:, None] + np.concatenate([first, second], axis=-1)
        colours = scene.colours(components["ID_CLUSTER"][shown])
        axes.add_collection(LineCollection(list(lines), colors=colours, linewidths=width, zorder=3), autolim=False)
    modes = scene.chart.place(table_positions(field, scene.view.tables["modes"]))
    axes.plot(*modes[scene.holds(modes)].T, "x", color=INK, ms=3.5, mew=0.8, zorder=4)


def draw_climbs(axes: Axes, scene: Scene) -> None:
    from cluster_cli.methods.meanshift import tracks

    draw_frame(axes, scene)
    field, labels = _as_clustered(scene)
    parameters = scene.view.parameters
    # Self-coverage gives each column a bandwidth in proportion to its range.
    stretch = np.array(parameters.get("column_ranges", np.ones(field.points.shape[1])))
    smoothed = replace(field, points=field.points / stretch)
    _draw_density(axes, scene, smoothed, stretch)
    rows = np.arange(len(labels))[spread_rows(len(labels), _MOST_TRACKS)]
    paths = tracks(smoothed, parameters["bandwidth"], parameters["kernel"], rows)
    lines = [trace(scene.chart, field.positions(path * stretch)) for path in paths]
    colours = scene.colours(labels[rows])
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.6, zorder=3), autolim=False)
    x, y = np.transpose([line[0] for line in lines])
    axes.scatter(x, y, s=4, c=colours, linewidths=0, zorder=3)
    mark_centres(axes, scene, numbered=False)


def _draw_density(axes: Axes, scene: Scene, field: Field, stretch: Floats) -> None:
    """Of the two coordinates that are drawn."""
    from cluster_cli.methods.meanshift import density

    columns = round(np.sqrt(_GRID_CELLS * scene.aspect))
    (left, bottom), (right, top) = scene.box
    x, y = np.linspace(left, right, columns), np.linspace(bottom, top, _GRID_CELLS // columns)
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    places = scene.chart.locate(grid)
    if isinstance(field, SkyField):
        queries = field.projection.project(places)
        is_on_map = np.isclose(scene.chart.place(places), grid, atol=1e-6).all(axis=1)
    else:
        queries, is_on_map = (
            (places - field.offset[:2]) / (field.scale * stretch)[:2],
            np.ones(len(grid), bool),
        )
    drawn = replace(field, points=np.ascontiguousarray(field.points[:, : queries.shape[1]]))
    heights = density(drawn, scene.view.parameters["bandwidth"], scene.view.parameters["kernel"], queries)
    heights = np.where(is_on_map, heights, np.nan).reshape(len(y), len(x))
    # From the sparse parts to the highest peak, in equal ratios.
    highest = np.nanmax(heights)
    lowest = max(float(np.nanquantile(heights, 0.3)), highest / 100)
    if lowest < highest:
        levels = np.geomspace(lowest, highest * 1.001, _CONTOURS + 1)
        greys = [str(shade) for shade in np.linspace(0.97, 0.72, _CONTOURS)]
        axes.contourf(x, y, heights, levels, colors=greys, zorder=0.5)
        axes.contour(x, y, heights, levels, colors="#909090", linewidths=0.35, zorder=0.6)


def draw_tree(axes: Axes, scene: Scene) -> None:
    from cluster_cli.methods.mst.spanning import spanning_tree

    draw_frame(axes, scene)
    draw_galaxies(axes, scene, strength=0.25)
    field, labels = _as_clustered(scene)
    ends, lengths = spanning_tree(field.points)
    ends = ends[lengths > 0]
    ends = ends[spread_rows(len(ends), _MOST_EDGES)]
    lines = trace(scene.chart, field.positions(field.points[ends]))
    one, other = labels[ends].T
    is_cut, is_many = one != other, len(ends) > MOST_VECTORS
    widths = np.where(one[~is_cut] < 0, 0.5, 0.9)
    cut = {"color": "black", "linewidth": 0.8, "linestyle": (0, (1.5, 1.2))}
    for edges in (
        LineCollection(list(lines[~is_cut]), colors=scene.colours(one[~is_cut]), linewidths=widths),
        LineCollection(list(lines[is_cut]), **cut),  # type: ignore[arg-type]
    ):
        edges.set_rasterized(is_many)
        axes.add_collection(edges, autolim=False)
    key = Line2D([], [], label="cut", **cut)  # type: ignore[arg-type]
    axes.legend(handles=[key], loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, frameon=False)


def _as_clustered(scene: Scene) -> tuple[Field, Ints]:
    """The scene's galaxies in the space that the method saw, and their labels."""
    field, labels = scene.view.field.take(scene.rows), scene.labels
    if field.z is None or not (scale := scene.view.parameters.get("depth_scale")):
        return field, labels
    known = np.isfinite(field.z)
    return with_line_of_sight(cast(SkyField, field.take(known)), scale), labels[known]
