"""The part of a result that a map shows, placed on the page."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.colors import to_rgba_array

from cluster_cli.arrays import Bools, Floats, Ints, Rows, spread_rows
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.report.colours import PALETTE, cluster_colours
from cluster_cli.report.figures.charts import Chart, Plain, Stereographic, chart_of
from cluster_cli.report.view import View, table_positions

SHADES = to_rgba_array([*PALETTE, "#b4b4b4"])  # the last is for field galaxies
_ASPECTS = 0.45, 8.0  # a thinner strip is given empty sky beside it
_LEAST_DEGREES = 0.002
_SURROUNDINGS = 1.4  # a close-up keeps galaxies out to this many times its size, for trees and climbs
_CANDIDATES = 5  # times its count: the nearest galaxies, among which those are sought
_MIDDLE_SAMPLE = 10_000
_MOST_GALAXIES = 2_000_000  # several to a pixel; more would not change the picture


@dataclass(frozen=True)
class Scene:
    view: View
    chart: Chart
    box: Floats  # the lowest corner, and the highest
    rows: Rows  # of the field: those in and around the box
    xy: Floats  # of those rows
    shades: Ints  # by label: places in SHADES, the last being the field's

    @classmethod
    def of(cls, view: View) -> "Scene":
        chart, rows = chart_of(view.field), spread_rows(len(view.labels), _MOST_GALAXIES)
        xy = _galaxies_on(chart, view.field.positions(view.field.points[rows]))
        return cls(view, chart, _frame(xy, chart), rows, xy, _shades(view))

    def showing(self, view: View) -> "Scene":
        """Other labels for the same field."""
        return replace(self, view=view, shades=_shades(view))

    @property
    def labels(self) -> Ints:
        return self.view.labels[self.rows]

    def colours(self, labels: Ints) -> Floats:
        """As RGBA."""
        return np.asarray(SHADES[self.shades[labels]])

    @property
    def aspect(self) -> float:
        """Width over height."""
        width, height = self.box[1] - self.box[0]
        return 1.15 if isinstance(self.chart, Plain) else float(width / height)

    def holds(self, xy: Floats) -> Bools:
        (left, bottom), (right, top), (x, y) = *self.box, xy.T
        return np.asarray((x >= left) & (x <= right) & (y >= bottom) & (y <= top))

    def centres(self) -> Floats:
        return self.chart.place(table_positions(self.view.field, self.view.summary))

    def marked(self, most: int) -> Ints:
        """The richest clusters in the box."""
        return np.flatnonzero(self.holds(self.centres()))[:most]

    def close_up(self, count: int) -> "Scene":
        """A square of about `count` galaxies around the richest cluster, or else the field's middle."""
        positions = self.view.field.positions(self.view.field.points)
        middle = self._middle(positions)
        if isinstance(self.chart, Plain):
            chart: Chart = self.chart
            rows, shape = np.arange(len(positions)), self.box[1] - self.box[0]
        else:
            chart, shape = Stereographic.around(middle), np.ones(2)
            enough = min(_CANDIDATES * count, len(positions) - 1)
            rows = np.sort(np.argpartition(positions @ -middle, enough)[: enough + 1])
        xy = _galaxies_on(chart, positions[rows])
        reach = np.maximum(*(np.abs(xy - chart.place(middle)) / shape).T)
        half = np.partition(reach, count)[count]
        kept = reach <= _SURROUNDINGS * half
        # Where the field's edge cuts the square, it must not take more of the page than the field.
        box = _frame(xy[reach <= half], chart, (min(self.aspect, 1), max(self.aspect, 1)))
        return replace(self, chart=chart, box=box, rows=rows[kept], xy=xy[kept])

    def _middle(self, positions: Floats) -> Floats:
        """A galaxy's position, since the centre of a ring or an arc is empty."""
        own = np.flatnonzero(self.view.labels == (0 if self.view.n_clusters else FIELD_GALAXY))
        near = positions[own[spread_rows(len(own), _MIDDLE_SAMPLE)]] if len(own) else positions[:1]
        return np.asarray(near[np.argmin(np.sum((near - near.mean(axis=0)) ** 2, axis=1))])


def _shades(view: View) -> Ints:
    return np.append(cluster_colours(view), len(PALETTE))


def _galaxies_on(chart: Chart, positions: Floats) -> Floats:
    xy = chart.place(positions)
    if isinstance(chart, Plain) and len(chart.names) == 1:
        xy[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(xy))  # spread out, to show their density
    return xy


def _frame(xy: Floats, chart: Chart, aspects: tuple[float, float] = _ASPECTS) -> Floats:
    extent = np.array([[x.min(), x.max()] for x in xy.T]).T
    size = extent[1] - extent[0]
    if isinstance(chart, Plain):
        size = np.where(size > 0, size, np.maximum(np.abs(extent[0]), 1)) * 1.08
    else:
        size = size + max(0.04 * size.max(), _LEAST_DEGREES)
        size = np.maximum(size, [size[1] * aspects[0], size[0] / aspects[1]])
    return np.asarray(extent.mean(axis=0) + np.outer([-0.5, 0.5], size))
