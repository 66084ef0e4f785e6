"""Lines and labels of right ascension and declination."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from cluster_cli.arrays import Floats
from cluster_cli.report.figures.charts import Hammer, Stereographic, unwrapped
from cluster_cli.report.figures.page import inches
from cluster_cli.sky.sphere import ra_dec, unit_vectors

HALO = [withStroke(linewidth=2, foreground="white")]
_STEPS = 721  # along a line
_POLES = np.array([[0.0, 0.0, -1.0], [0.0, 0.0, 1.0]])


def draw_graticule(axes: Axes, chart: Stereographic | Hammer, box: Floats) -> None:
    """`box` holds the lowest and the highest corner of the panel."""
    axes.set(xlim=box[::-1, 0], ylim=box[:, 1])
    ra_range, dec_range = _ranges(chart, box)
    width, height = inches(axes)
    goes_round = ra_range[1] - ra_range[0] > 359
    ras = np.arange(0.0, 360, 30) if goes_round else round_angles(*ra_range, width / 0.7)
    # On the whole sky, a height on the page is nearly a declination.
    dec_shown = np.clip(box[:, 1], -90, 90) if isinstance(chart, Hammer) else np.array(dec_range)
    # A long strip curves through more declination than it is high, which must not spread the lines out.
    decs = round_angles(dec_shown[0], dec_shown[1], max(height / 0.6, 7) * np.ptp(dec_shown) / np.ptp(box[:, 1]))
    decs = decs[np.abs(decs) < 90]
    along_ra, along_dec = np.linspace(*ra_range, _STEPS), np.linspace(*dec_range, _STEPS)
    meridians, parallels = _lines(chart, ras[:, None], along_dec), _lines(chart, along_ra, decs[:, None])
    axes.add_collection(LineCollection([*meridians, *parallels], colors="#d9d9d9", linewidths=0.5, zorder=0))
    ra_names, dec_names = degree_labels(ras % 360), degree_labels(decs, signed=True)

    if isinstance(chart, Hammer):
        rim = _lines(chart, np.array(ra_range)[:, None], along_dec)
        axes.add_collection(LineCollection(list(rim), colors="#888888", linewidths=0.7))
        axes.set_frame_on(False)
        # Each line is named where it enters the panel: meridians from below, parallels from the left.
        inside = np.all((meridians >= box[0]) & (meridians <= box[1]), axis=-1) & (along_dec >= -30)
        _name_lines(axes, meridians, inside, ra_names, "center", "bottom")
        inside = np.all((parallels >= box[0]) & (parallels <= box[1]), axis=-1)
        # One that comes in through the top or the bottom would have its name in the title, or among the meridians'.
        entries = parallels[np.arange(len(parallels)), -1 - inside[:, ::-1].argmax(axis=1), 1]
        inside &= (np.abs(entries - box[:, 1].mean()) < (0.5 - 0.07 / height) * np.ptp(box[:, 1]))[:, None]
        _name_lines(axes, parallels[:, ::-1], inside[:, ::-1], dec_names, "right", "center")
        axes.set(xticks=[], yticks=[], xlabel="Right ascension")
        axes.set_ylabel("Declination", labelpad=30)
        return
    axes.set_xticks(*_crossings(meridians, ra_names, box, 0, box[0, 1], label_inches(ra_names) / width))
    axes.set_xlabel("Right ascension")
    if goes_round:  # Parallels circle the pole and need not reach the frame.
        axes.set_yticks(*_crossings(meridians, ra_names, box, 1, box[1, 0], 0.2 / height))
        axes.set_ylabel("Right ascension")
        inside = np.all(np.abs(parallels - box.mean(axis=0)) < 0.47 * (box[1] - box[0]), axis=-1)
        _name_lines(axes, parallels, inside & (along_ra > ra_range[0] + 135), dec_names, "center", "center")
    else:
        axes.set_yticks(*_crossings(parallels, dec_names, box, 1, box[1, 0], 0.2 / height))
        axes.set_ylabel("Declination")


def degree_labels(levels: Floats, signed: bool = False) -> list[str]:
    decimals = next((n for n in range(9) if np.allclose(levels, levels.round(n), rtol=0, atol=1e-10)), 9)
    rounded = levels.round(decimals) + 0.0
    return [f"{x:{'+' if signed and x else ''}.{decimals}f}°".replace("-", "\N{MINUS SIGN}") for x in rounded]


def label_inches(labels: list[str]) -> float:
    """The room that each needs along a horizontal axis."""
    return max(0.55, 0.075 * max(map(len, labels)) + 0.05)


def _ranges(chart: Stereographic | Hammer, box: Floats) -> tuple[tuple[float, float], tuple[float, float]]:
    """The RA and Dec that the panel spans. RA runs on past 0 or 360 rather than wrap."""
    if isinstance(chart, Hammer):
        return (chart.central_ra - 180 + 1e-6, chart.central_ra + 180 - 1e-6), (-90, 90)
    grid = np.stack(np.meshgrid(*np.linspace(box[0], box[1], 41).T), axis=-1)
    ra, dec = ra_dec(chart.locate(grid))
    middle = chart.central_ra
    ra = unwrapped(chart, ra)
    poles = chart.place(_POLES)
    # The far pole is never in view, though it has no proper place if it is exactly opposite.
    south, north = np.all((poles >= box[0]) & (poles <= box[1]), axis=1) & (_POLES @ chart.frame[2] > -0.99)
    # A little beyond the frame, so that every line crosses it.
    ra_range, (low, high) = (x.mean() + 1.02 * (x - x.mean()) for x in map(_extremes, (ra, dec)))
    dec_range = -90 if south else max(low, -90), 90 if north else min(high, 90)
    return (middle - 180, middle + 180) if south or north else tuple(ra_range), dec_range


def _extremes(values: Floats) -> Floats:
    return np.array([values.min(), values.max()])


def round_angles(low: float, high: float, count: float) -> Floats:
    steps = [1, 1.5, 3, 6, 10] if high - low > 12 * count else [1, 2, 5, 10]
    return np.asarray(MaxNLocator(max(int(count), 5), steps=steps).tick_values(low, high))


def _lines(chart: Stereographic | Hammer, ra: Floats, dec: Floats) -> Floats:
    ra, dec = np.broadcast_arrays(ra, dec)
    return chart.place(unit_vectors(ra.ravel(), dec.ravel())).reshape(*ra.shape, 2)


def _crossings(
    lines: Floats, names: list[str], box: Floats, axis: int, edge: float, room: float
) -> tuple[list[float], list[str]]:
    """Where lines cross the edge that runs along `axis`, at least the share `room` of it apart."""
    along, beyond = lines[..., axis], lines[..., 1 - axis] - edge
    line, step = np.nonzero((beyond[:, :-1] < 0) != (beyond[:, 1:] < 0))
    share = beyond[line, step] / (beyond[line, step] - beyond[line, step + 1])
    places = along[line, step] * (1 - share) + along[line, step + 1] * share
    low, high = box[:, axis]
    ticks: dict[float, str] = {}
    for place, number in sorted(zip(places, line, strict=True)):
        if low <= place <= high and place - max(ticks, default=-np.inf) > room * (high - low):
            ticks[place] = names[number]
    return list(ticks), list(ticks.values())


def _name_lines(axes: Axes, lines: Floats, may_hold: np.ndarray, names: list[str], ha: str, va: str) -> None:
    """Write each line's name at the first of its points that may hold it, unless another is in the way."""
    taken = [text.get_window_extent() for text in axes.texts]
    for line, places, name in zip(lines, may_hold, names, strict=True):
        if places.any():
            x, y = line[places.argmax()]
            text = axes.text(x, y, f"{name} ", size=8, color="#555555", ha=ha, va=va, path_effects=HALO, zorder=6)
            if (extent := text.get_window_extent()).count_overlaps(taken):
                text.remove()
            else:
                taken.append(extent)
