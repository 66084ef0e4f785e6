"""Galaxies and cluster centres, on the sky and against redshift."""

import numpy as np
from matplotlib.axes import Axes

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.schema import by_name
from cluster_cli.report.figures.charts import Plain, trace, unwrapped
from cluster_cli.report.figures.graticule import HALO, degree_labels, draw_graticule, label_inches, round_angles
from cluster_cli.report.figures.page import DPI, inches, printable
from cluster_cli.report.figures.scene import SHADES, Scene
from cluster_cli.sky.field import SkyField

MOST_MARKED = 150  # centres
_FEW, _RICHEST = 40, 20  # centres that are numbered
_FIELD = len(SHADES) - 1
_MOST_DOTS = 60_000  # more are painted pixel by pixel
_FAINTEST = 0.25  # so that a lone galaxy shows beside a dense cluster
MOST_VECTORS = 5000  # more would make a PDF or SVG slow to open


def draw_field(axes: Axes, scene: Scene, numbered: bool = True) -> None:
    draw_frame(axes, scene)
    draw_galaxies(axes, scene)
    mark_centres(axes, scene, numbered)


def draw_frame(axes: Axes, scene: Scene) -> None:
    chart, box = scene.chart, scene.box
    if isinstance(chart, Plain):
        axes.set(xlim=box[:, 0], ylim=box[:, 1], xlabel=printable(chart.names[0]))
        axes.set(ylabel=printable(chart.names[1])) if len(chart.names) > 1 else axes.set(yticks=[])
    else:
        draw_graticule(axes, chart, box)


def draw_galaxies(axes: Axes, scene: Scene, strength: float = 1.0) -> None:
    draw_points(axes, scene.xy, scene.shades[scene.labels], strength)


def mark_centres(axes: Axes, scene: Scene, numbered: bool = True) -> None:
    """The richest that are in view."""
    shown = scene.marked(MOST_MARKED)
    mark_places(axes, scene.centres()[shown], shown, numbered)


def mark_places(axes: Axes, centres: Floats, numbers: Ints, numbered: bool = True) -> None:
    """The richest come first. All are numbered if they are few, and otherwise the first."""
    count = numbered * (len(numbers) if len(numbers) <= _FEW else _RICHEST)
    # A halo would blot out the small clusters of a crowded field.
    axes.plot(*centres[count:].T, "+", color="black", ms=4, mew=0.6, zorder=5)
    axes.plot(*centres[:count].T, "+", color="black", ms=6.5, mew=1, path_effects=HALO, zorder=5)
    _number_centres(axes, centres[:count], numbers[:count])


def _number_centres(axes: Axes, centres: Floats, numbers: Ints) -> None:
    """Each number goes in the nearest place that is clear of the other centres and numbers, and the frame."""
    to_points = 72 / DPI
    taken, frame = axes.transData.transform(centres) * to_points, axes.bbox.get_points() * to_points
    corners = np.array([[1, 0.8], [-1, 0.8], [1, -0.9], [-1, -0.9], [0, 1.3], [0, -1.4], [1.5, 0], [-1.5, 0]])
    offsets = np.vstack([corners * distance for distance in (8, 16, 25)])
    for index, number in enumerate(numbers):
        places = taken[index] + offsets
        others = np.delete(taken, index, axis=0)
        # In heights of a number, which is wider than it is high.
        apart = np.abs(places[:, None] - others) / [max(len(str(numbers.max())) * 5 + 3, 10), 9.5]
        room = apart.max(axis=-1).min(axis=1, initial=1)
        room = np.minimum(room, np.minimum(places - frame[0], frame[1] - places).min(axis=1) / 6)
        best = np.argmax(room)
        taken = np.vstack([taken, places[best]])
        leader = {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "shrinkB": 3} if best >= len(corners) else None
        name = axes.annotate(str(number), centres[index], offsets[best], textcoords="offset points", arrowprops=leader)
        name.set(size=8, ha="center", va="center", path_effects=HALO, zorder=6, bbox={"pad": 0, "alpha": 0})


def outline_close_up(axes: Axes, scene: Scene, close_up: Scene) -> None:
    corners = close_up.box[[[0, 0], [0, 1], [1, 1], [1, 0], [0, 0]], [0, 1]]
    rim = np.linspace(corners[:-1], corners[1:], 20, axis=1).reshape(-1, 2)
    if not isinstance(scene.chart, Plain):
        rim = trace(scene.chart, close_up.chart.locate(rim))
    axes.plot(*rim.T, color="black", lw=1, path_effects=HALO, zorder=7)


def draw_redshifts(axes: Axes, scene: Scene) -> None:
    """Redshift against right ascension."""
    field, chart = scene.view.field, scene.chart
    assert isinstance(field, SkyField) and field.z is not None and not isinstance(chart, Plain)
    axes.set(xlabel="Right ascension", ylabel="Redshift")
    shown = scene.holds(scene.xy) & np.isfinite(field.z[scene.rows])
    if not shown.any():
        return
    x, y, _ = field.take(scene.rows).vectors.T
    ra, z = unwrapped(chart, np.degrees(np.arctan2(y, x))[shown]), field.z[scene.rows][shown]
    summary, marked = by_name(scene.view.summary), scene.marked(MOST_MARKED)
    marked = marked[np.isfinite(summary["Z"][marked])]
    centres = unwrapped(chart, summary["RA"][marked]), summary["Z"][marked]
    # A few stray redshifts should not squash the rest.
    z_span = np.append(np.quantile(z[spread_rows(len(z), 100_000)], [0.002, 0.99]), centres[1])
    ra_span = _padded(ra.min(), ra.max())
    ticks = round_angles(*ra_span, inches(axes)[0] / 0.7)
    names = degree_labels(ticks.round(9) % 360)
    every = int(np.ceil(label_inches(names) / inches(axes)[0] * np.ptp(ra_span) / (ticks[1] - ticks[0])))
    axes.set_xticks(ticks[::every], names[::every])
    axes.set(xlim=ra_span[::-1], ylim=_padded(np.nanmin(z_span), np.nanmax(z_span)))
    draw_points(axes, np.column_stack([ra, z]), scene.shades[scene.labels[shown]])
    mark_places(axes, np.column_stack(centres), marked)


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = max(0.03 * (high - low), 1e-3)
    return low - margin, high + margin


def draw_points(axes: Axes, xy: Floats, shades: Ints, strength: float = 1.0) -> None:
    """Members over field galaxies, within limits that are already set."""
    if len(xy) > _MOST_DOTS:
        _paint(axes, xy, shades, strength)
        return
    square_points = np.prod(72 * inches(axes))
    size = float(np.clip(0.45 * np.sqrt(square_points / max(len(xy), 1)), 1.0, 3.5))
    # One line of markers a colour draws many times faster than a scatter of mixed colours.
    for shade in np.unique(shades):
        is_field = shade == _FIELD
        axes.plot(
            *xy[shades == shade].T,
            "o",
            color=SHADES[shade],
            ms=size * (0.7 if is_field else 1),
            mew=0,
            alpha=strength,
            zorder=1 if is_field else 2,
            rasterized=len(xy) > MOST_VECTORS,
        )


def _paint(axes: Axes, xy: Floats, shades: Ints, strength: float) -> None:
    """Each pixel takes the colour of a member in it, or else grey, and is paler where galaxies are few."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    # Lone pixels are too faint to see, so a sparse field is painted in larger ones.
    pixels = DPI * inches(axes)
    width, height = (pixels / (2 if len(xy) < pixels.prod() else 1)).astype(int)
    column, row = (
        (xy[:, 0] - left) * (width / (right - left)),
        (xy[:, 1] - bottom) * (height / (top - bottom)),
    )
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    pixel, shades = (row.astype(np.int64) * width + column.astype(np.int64))[inside], shades[inside]
    counts = np.bincount(pixel, minlength=width * height)
    painted, is_member = np.full(width * height, _FIELD), shades != _FIELD
    painted[pixel[is_member]] = shades[is_member]
    image = SHADES[painted]
    full = np.quantile(counts[counts > 0], 0.9) if len(pixel) else 1
    image[:, 3] = strength * np.clip((counts / full) ** 0.7, _FAINTEST * (counts > 0), 1)
    image = image.reshape(height, width, 4)
    axes.imshow(
        image,
        extent=(left, right, bottom, top),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=1,
    )
