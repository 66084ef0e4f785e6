"""A redshift survey as a wedge: redshift outwards from the observer, and the sky's longer side around."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.catalog.schema import by_name
from cluster_cli.report.figures.charts import Plain, unwrapped
from cluster_cli.report.figures.graticule import HALO, degree_labels, round_angles
from cluster_cli.report.figures.maps import draw_points, mark_places
from cluster_cli.report.figures.page import INK, inches
from cluster_cli.report.figures.scene import Scene
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.photometric import looks_photometric
from cluster_cli.sky.sphere import ra_dec

_LEAST_SURVEY = 3.0  # degrees; a smaller field is a pencil beam
_LEAST_OPENING = 16.0  # degrees on the page, to which a thinner wedge is opened out
_MARKED = 10  # clusters; more would hide the structure
_UPRIGHT = 60.0  # a wider one stands on its point
_MOST_BLUESHIFTED = 0.02  # with more, redshifts are motions rather than distances


@dataclass(frozen=True)
class Wedge:
    scene: Scene
    coordinate: str  # RA or DEC
    angles: Floats  # of the scene's galaxies
    z: Floats
    span: tuple[float, float]  # of the angles
    depth: tuple[float, float]  # of the redshifts

    @classmethod
    def of(cls, scene: Scene) -> "Wedge | None":
        """None unless the field is a spectroscopic survey."""
        field, (width, height) = scene.view.field, scene.box[1] - scene.box[0]
        if not isinstance(field, SkyField) or field.z is None or max(width, height) < _LEAST_SURVEY:
            return None
        z = field.z[scene.rows]
        known = z[np.isfinite(z)]
        known = known[spread_rows(len(known), 100_000)]
        if not len(known) or np.mean(known <= 0) > _MOST_BLUESHIFTED or looks_photometric(field):
            return None
        ra, dec = ra_dec(field.take(scene.rows).vectors)
        coordinate, angles = ("DEC", dec) if height > 1.5 * width else ("RA", _unwrapped(scene, ra))
        # A few stray redshifts should not squash the rest.
        near, far = np.quantile(known, [0.002, 0.99])
        far = 1.04 * np.nanmax(np.append(by_name(scene.view.summary)["Z"][:_MARKED], far))
        if np.ptp(angles) < 1:  # A few galaxies in a line leave no width.
            return None
        return cls(scene, coordinate, angles, z, (angles.min(), angles.max()), (0.9 * near * (3 * near > far), far))

    @property
    def stretch(self) -> int:
        return max(round(_LEAST_OPENING / (self.span[1] - self.span[0])), 1)

    @property
    def title(self) -> str:
        name = "right ascension" if self.coordinate == "RA" else "declination"
        return f"Redshift and {name}" + f" (angles widened {self.stretch} times)" * (self.stretch > 1)

    def place(self, angles: Floats | float, z: Floats | float) -> Floats:
        low, high = self.span
        turn = np.radians((angles - (low + high) / 2) * self.stretch + 90 * (high - low > _UPRIGHT))
        return np.stack([z * np.cos(turn), z * np.sin(turn)], axis=-1)

    @property
    def outline(self) -> Floats:
        rim = np.linspace(*self.span, 181)
        near, far = self.place(rim, self.depth[0]), self.place(rim[::-1], self.depth[1])
        return np.vstack([near, far, near[:1]])

    @property
    def box(self) -> Floats:
        """With room for the labels."""
        corners = np.array([self.outline.min(axis=0), self.outline.max(axis=0)])
        return np.asarray(corners + np.array([[-0.02], [0.03]]) * np.ptp(corners, axis=0).max())

    @property
    def aspect(self) -> float:
        width, height = np.ptp(self.box, axis=0)
        return float(width / height)

    def draw(self, axes: Axes) -> None:
        scene, (near, far) = self.scene, self.depth
        axes.set(xlim=self.box[:, 0], ylim=self.box[:, 1], xticks=[], yticks=[], frame_on=False)
        axes.plot(*self.outline.T, color=INK, lw=0.8, zorder=3)
        self._draw_grid(axes)
        shown = (self.z >= near) & (self.z <= far)
        draw_points(axes, self.place(self.angles[shown], self.z[shown]), scene.shades[scene.labels[shown]])
        summary = by_name(scene.view.summary)
        angles = _unwrapped(scene, summary["RA"]) if self.coordinate == "RA" else summary["DEC"]
        marked = np.flatnonzero((summary["Z"] >= near) & (summary["Z"] <= far))[:_MARKED]
        mark_places(axes, self.place(angles[marked], summary["Z"][marked]), marked)

    def _draw_grid(self, axes: Axes) -> None:
        (low, high), (near, far) = self.span, self.depth
        per_inch = np.ptp(self.box[:, 0]) / inches(axes)[0]
        rim_inches = np.radians((high - low) * self.stretch) * far / per_inch
        angles = round_angles(low, high, min(rim_inches / 0.6, 13))
        angles = angles[(angles >= low) & (angles <= high) & (angles < low + 355)]
        names = degree_labels(angles.round(9) % 360) if self.coordinate == "RA" else degree_labels(angles, True)
        for angle, name in zip(angles, names, strict=True):
            axes.plot(*self.place(angle, np.array(self.depth)).T, color="#d9d9d9", lw=0.5, zorder=0)
            _write(axes, name, self.place(angle, far + 0.22 * per_inch))
        levels = np.asarray(MaxNLocator(int((far - near) / per_inch / 0.9) + 2, steps=[1, 2, 5]).tick_values(near, far))
        outwards = self.place(low, 1.0)
        beside = np.array([outwards[1], -outwards[0]]) * per_inch
        turn = (np.degrees(np.arctan2(outwards[1], outwards[0])) + 90) % 180 - 90
        for z in levels[(levels > near) & (levels < far)]:
            axes.plot(*self.place(np.linspace(low, high, 181), z).T, color="#d9d9d9", lw=0.5, zorder=0)
            _write(axes, f"{z:.6g}", z * outwards + 0.12 * beside, turn)
        _write(axes, "Redshift", (near + far) / 2 * outwards + 0.32 * beside, turn)


def _write(axes: Axes, text: str, place: Floats, turn: float = 0) -> None:
    axes.text(place[0], place[1], text, ha="center", va="center", rotation=turn, path_effects=HALO, zorder=6)


def _unwrapped(scene: Scene, ra: Floats) -> Floats:
    assert not isinstance(scene.chart, Plain)
    return unwrapped(scene.chart, ra)
