"""The panels of a portrait. A galaxy has the same mark in them all."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cluster_cli.arrays import Bools, Floats, Ints, spread_rows
from cluster_cli.report.colours import PALETTE
from cluster_cli.report.figures.curves import label_logarithms
from cluster_cli.report.figures.graticule import HALO, draw_graticule
from cluster_cli.report.figures.maps import MOST_VECTORS
from cluster_cli.report.figures.page import INK, printable
from cluster_cli.report.figures.subject import SLICE_WIDTHS, SURROUNDINGS, Subject

_MEMBER, _NEIGHBOUR, _FIT, _GREY = PALETTE[0], PALETTE[1], PALETTE[3], "#b4b4b4"
_PROBABILITY = ListedColormap(colormaps["Blues"](np.linspace(0.08, 1, 256)))
_FRAME = 1.2  # times the cluster's extent
_SHOWN_WIDTHS = 5.0  # of its dispersions, either way
_MOST_DOTS = 20_000  # of a kind
_LEAST_OBSERVED = 0.25  # of an annulus, for its density to be shown
_ABOVE: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "borderaxespad": 0.1,
    "frameon": False,
    "ncols": 4,
}
_KEY = {**_ABOVE, "fontsize": 7.5, "handlelength": 1.3, "handletextpad": 0.3, "columnspacing": 0.8, "borderpad": 0.1}
_IN_MARGIN = {"loc": "upper left", "borderaxespad": 0.7, "handlelength": 2}


def sky(axes: Axes, subject: Subject) -> None:
    chart = subject.chart
    half = float(np.abs(chart.place(subject.circles(np.array([min(_FRAME * subject.extent, 150)])))).max())
    draw_graticule(axes, chart, half * np.array([[-1.0, -1.0], [1.0, 1.0]]))
    x, y = chart.place(subject.galaxies.vectors).T
    _galaxies(axes, subject, x, y, np.maximum(abs(x), abs(y)) <= half)
    axes.plot(0, 0, "+", color=INK, ms=7, mew=0.8, zorder=4)
    if (radius := subject["R_HALO_MPC"] / subject.mpc_per_degree) > 0:
        rim = chart.place(subject.circles(np.array([radius]))[0])
        circle = axes.plot(*np.vstack([rim, rim[:1]]).T, "--", color=INK, lw=0.8, zorder=3)
        # Its key is in the margin of the frame, where no member lies.
        name = f"R{subject.mass_def} = {subject['R_HALO_MPC']:.2f} Mpc"
        key = axes.legend(circle, [name], **{**_KEY, **_IN_MARGIN})
        key.get_texts()[0].set(path_effects=HALO)
        axes.add_artist(key)
    _scale_bar(axes, subject, half)
    axes.legend(**_KEY)
    if subject.membership is not None:
        bar = axes.figure.colorbar(ScalarMappable(Normalize(), _PROBABILITY), axes.inset_axes((1.015, 0, 0.03, 1)))
        bar.set_ticks([0, 1])
        bar.set_label("Membership probability", size=8, labelpad=-6)


def phase_space(axes: Axes, subject: Subject) -> None:
    (unit, per_degree), (along, name, middle, width) = subject.length_unit, _line_of_sight(subject)
    reach, (low, high) = _FRAME * subject.extent, _limits(subject, along, middle, width)
    shown = (subject.degrees <= reach) & (along >= low) & (along <= high)
    axes.axhline(middle, color=INK, lw=0.5, zorder=0)
    _galaxies(axes, subject, subject.degrees * per_degree, along, shown)
    axes.set(xlim=(0, reach * per_degree), ylim=(low, high))
    axes.set(xlabel=f"Projected radius ({unit})", ylabel=name)
    if halo := _halo_radius(axes, subject):
        axes.legend(handles=halo, **_KEY)


def histogram(axes: Axes, subject: Subject) -> None:
    along, name, middle, width = _line_of_sight(subject)
    (low, high), near = _limits(subject, along, middle, width), subject.degrees <= subject.extent
    half = high - middle
    members = along[subject.is_member & np.isfinite(along)]
    step = max(2.5 * width / np.cbrt(len(members)), half / 40)  # a little finer than Scott's rule
    steps = np.ceil(half / step)
    edges = middle + step * (np.arange(-steps, steps + 2) - 0.5)
    counts, others = (np.histogram(values, edges)[0] for values in (members, along[near & ~subject.is_member]))
    if others.any():
        axes.stairs(counts + others, edges, fill=True, color="#d9d9d9", label="others")
    axes.stairs(counts, edges, fill=True, color="#7fb2dc", label="members")
    deviations = np.linspace(-half, half, 401) / width
    gaussian = len(members) * step / width * np.exp(-(deviations**2) / 2) / np.sqrt(2 * np.pi)
    spread = f"{subject['SIGMA_V']:.0f} km/s" if subject.has_velocities else f"{width:.2g}"
    label = f"Gaussian, \N{GREEK SMALL LETTER SIGMA} = {spread}"
    axes.plot(middle + deviations * width, gaussian, color=_FIT, lw=1.2, label=label)
    axes.set(xlim=(low, high), xlabel=name, ylabel="Galaxies")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.legend(**_KEY)


def profile(axes: Axes, subject: Subject) -> None:
    """Galaxies at the cluster's redshift, to each unit of the area that was observed."""
    (unit, per_degree), extent = subject.length_unit, subject.extent
    members = np.sort(subject.degrees[subject.is_member])
    rings = int(np.clip(np.sqrt(len(members)) * 0.7, 3, 10))
    # The first circle holds a few members, and the rings widen in equal ratios from there.
    first = np.clip(members[max(2, len(members) // rings**2)], extent / 50, extent / 2)
    inner, outer = np.geomspace(first, extent * (1 + 1e-6), rings), extent * SURROUNDINGS ** np.array([0.5, 1])
    edges = np.minimum(np.hstack([0, inner, outer]), 180)
    shares = subject.observed_shares(edges)
    caps = 4 * np.pi * (np.degrees(np.sin(np.radians(edges) / 2)) * per_degree) ** 2
    areas = np.where(shares >= _LEAST_OBSERVED, np.diff(caps) * shares, np.nan)
    areas[areas == 0] = np.nan
    counts = np.histogram(subject.degrees[subject.in_slice], edges)[0]
    own = np.histogram(subject.degrees[subject.in_slice & subject.is_member], edges)[0]
    radii = per_degree * np.append(edges[1] / np.sqrt(2), np.sqrt(edges[1:-1] * edges[2:]))

    axes.set(xscale="log", yscale="log", xlabel=f"Projected radius ({unit})", ylabel=f"Galaxies per {unit}²")
    axes.plot(radii, np.where(own > 0, own / areas, np.nan), ".-", color=_MEMBER, lw=1.2, ms=4, label="members")
    # Wilson's interval, which stays above zero for a count of one.
    errors = np.sqrt(counts + 0.25) + np.array([[-0.5], [0.5]])
    density = np.where(counts > 0, counts / areas, np.nan)
    axes.errorbar(radii, density, errors / areas, fmt="o", color=INK, ms=3, lw=0.8, label=_slice_name(subject))
    beyond = np.isfinite(areas) & (edges[:-1] > extent)
    if count := counts[beyond].sum():
        level = count / areas[beyond].sum()
        axes.axhline(level, color=_FIT, lw=1, label="background")
        axes.axhspan(*level * (1 + 1 / np.sqrt(count)) ** np.array([-1, 1]), color=_FIT, alpha=0.12, lw=0)
    axes.set_xlim(radii[0] / 1.4, edges[-1] * per_degree)
    axes.legend(**_KEY)
    _halo_radius(axes, subject)
    for axis in (axes.xaxis, axes.yaxis):
        decades = np.ptp(np.log10(axis.get_view_interval()))
        label_logarithms(axis, (1,) if decades > 2.3 else (1, 2, 5) if decades > 0.7 else (1, 1.5, 2, 3, 5, 7))


def colour_magnitude(axes: Axes, subject: Subject) -> None:
    columns, names = subject.galaxies.columns, subject.view.column_names
    magnitudes, colours = columns["mag" if "mag" in columns else "abs_mag"], columns["colour"]
    shown = (subject.degrees <= subject.extent) | subject.is_member
    shown &= np.isfinite(magnitudes + colours)
    _galaxies(axes, subject, magnitudes, colours, shown)
    # A few wild colours should not squash the red sequence.
    low, high = np.quantile(colours[shown & subject.is_member], [0.01, 0.99])
    low, high = np.quantile(colours[shown], [0.03, 0.97]).clip([-np.inf, high], [low, np.inf])
    margin = max(0.2 * (high - low), 0.1)
    axes.set(ylim=(low - margin, high + margin), xlabel=printable(f"Magnitude, {names.get('mag', '')}".rstrip(", ")))
    axes.set_ylabel(printable(f"Colour, {names.get('colour', '')}".rstrip(", ")))


def _galaxies(axes: Axes, subject: Subject, x: Floats, y: Floats, shown: Bools) -> None:
    def some(kind: Bools) -> Ints:
        rows = np.flatnonzero(kind & shown)
        return rows[spread_rows(len(rows), _MOST_DOTS)]

    members = some(subject.is_member)
    size = float(np.clip(50 / np.sqrt(max(len(members), 1)), 1.2, 5))
    is_neighbour = (subject.labels >= 0) & ~subject.is_member & subject.in_slice
    for kind, colour, name in ((~is_neighbour, _GREY, "others"), (is_neighbour, _NEIGHBOUR, "neighbours")):
        if len(rows := some(kind & ~subject.is_member)):
            dot: dict[str, Any] = {
                "ms": min(float(np.clip(70 / np.sqrt(len(rows)), 1, 2.6)), size),
                "mew": 0,
                "zorder": 1,
            }
            axes.plot(x[rows], y[rows], "o", color=colour, label=name, rasterized=len(rows) > MOST_VECTORS, **dot)
    shades: str | Floats = _MEMBER
    if subject.membership is not None:
        members = members[np.argsort(subject.membership[members], kind="stable")]
        # A galaxy that a method placed by position alone has no probability, and is left open.
        shades = _PROBABILITY(subject.membership[members])
    outline: dict[str, Any] = {
        "edgecolors": PALETTE[-1],
        "linewidths": 0.3 * (size > 2),
        "rasterized": len(members) > MOST_VECTORS,
    }
    axes.scatter(x[members], y[members], size**2, facecolors=shades, zorder=2, **outline)
    axes.plot([], [], "o", color=_MEMBER, ms=4, mew=0, label="members")
    if len(central := some(subject.is_central)):
        star: dict[str, Any] = {"ms": 10, "mec": "white", "mew": 0.5, "zorder": 5, "clip_on": False}
        axes.plot(x[central], y[central], "*", color=_FIT, label="central", **star)


def _line_of_sight(subject: Subject) -> tuple[Floats, str, float, float]:
    """Each galaxy's place along it, the axis's name, and the cluster's middle and width."""
    if not subject.has_velocities:
        return subject.redshifts, "Redshift", subject["Z"], subject.z_width
    speed = subject.speed_per_redshift
    return (subject.redshifts - subject["Z"]) * speed, "Rest-frame velocity (km/s)", 0, subject.z_width * speed


def _limits(subject: Subject, along: Floats, middle: float, width: float) -> tuple[float, float]:
    """They hold the members, but for the interlopers of a method that ignored redshifts."""
    offsets = np.abs(along[subject.is_member] - middle)
    half = float(max(_SHOWN_WIDTHS * width, 1.1 * offsets[offsets < 2 * _SHOWN_WIDTHS * width].max(initial=0)))
    may_be_negative = subject.has_velocities or (along <= 0).any()
    return middle - half if may_be_negative else max(middle - half, 0), middle + half


def _slice_name(subject: Subject) -> str:
    half = SLICE_WIDTHS * subject.z_width
    if not subject.is_sliced:
        return "all galaxies"
    if subject.has_velocities:
        return f"all in ±{half * subject.speed_per_redshift:.0f} km/s"
    return f"all in z ± {half:.2g}"


def _halo_radius(axes: Axes, subject: Subject) -> list[Line2D]:
    if not (subject["R_HALO_MPC"] > 0 and subject.mpc_per_degree > 0):
        return []
    return [axes.axvline(subject["R_HALO_MPC"], color=INK, ls="--", lw=0.8, label=f"R{subject.mass_def}")]


def _scale_bar(axes: Axes, subject: Subject, half: float) -> None:
    unit, per_degree = subject.length_unit
    most = 0.6 * half * per_degree
    length = max(step for step in 10 ** np.floor(np.log10(most)) * np.array([1, 2, 5]) if step <= most)
    ends, height = 0.92 * half - np.array([0, length / per_degree]), -0.92 * half
    axes.plot(ends, [height, height], color=INK, lw=1.6, solid_capstyle="butt", zorder=6)
    note = axes.annotate(f"{length:g} {unit}", (ends.mean(), height), (0, 2), textcoords="offset points")
    note.set(size=8, ha="center", va="bottom", path_effects=HALO, zorder=6)
