"""A match of two lists: the shares that are matched, the pairs' offsets, and one list's sizes against the other's."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from scipy.stats import spearmanr

from cluster_cli.arrays import Floats
from cluster_cli.catalog.cluster_lists import Size
from cluster_cli.report.colours import PALETTE
from cluster_cli.report.figures import page
from cluster_cli.report.matching.bins import Bins, is_wide
from cluster_cli.report.matching.outcome import Outcome
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.precision import PHOTOMETRIC_ERROR

_WIDTH, _HEIGHT = 2.7, 2.3
_STYLES = {"completeness": (PALETTE[0], "o"), "purity": (PALETTE[1], "s")}
_MOST_VECTOR_POINTS = 5000
_HEADROOM = 1.35  # above a histogram, for its legend
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def write_match(outcome: Outcome, path: Path, title: str, z_edges: Sequence[float], edges: Sequence[float]) -> None:
    """Panels that have no data are left out."""
    scores, found, known = outcome.scores, outcome.found.clusters.size, outcome.known.clusters.size
    overall = {"completeness": scores.completeness, "purity": scores.purity}
    drawings = []
    if by_redshift := outcome.by_redshift(z_edges):
        drawings.append(("Matched, by redshift", partial(_draw_shares, by_redshift, overall, "Redshift", False)))
    for bins in outcome.by_size(edges):
        role, size = ("known", known) if bins.score == "completeness" else ("found", found)
        label, is_log = _label(size, role) if size else "", is_wide(bins.edges)
        caption = f"{bins.score.capitalize()}: {scores.n_matched:,} of {getattr(scores, f'n_{role}'):,} {role}"
        drawings.append((caption, partial(_draw_shares, [bins], overall, label, is_log)))
    caption = f"Centres: {scores.n_matched:,} pairs, {scores.n_chance:,.1f} by chance"
    if scores.n_matched or not drawings:
        drawings.append((caption, partial(_draw_separations, outcome)))
    if np.isfinite(scores.dz_bias):
        drawings.append((f"Redshifts: {_limit_of(outcome)}", partial(_draw_redshift_offsets, outcome)))
    if found and known and np.isfinite(found.values[outcome.pairs.found] + known.values[outcome.pairs.known]).any():
        drawings.append(("Found against known", partial(_draw_sizes, outcome, found, known)))
    panels = [page.Panel(caption, _WIDTH, _HEIGHT, draw) for caption, draw in drawings]
    across = 2 if len(panels) == 4 else 3
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    page.write(path, title, [[page.Sheet("", rows)]])


def _limit_of(outcome: Outcome) -> str:
    return f"within {outcome.tolerance.dz:g} (1 + z)" if np.isfinite(outcome.tolerance.dz) else "with no limit"


def _draw_shares(all_bins: Sequence[Bins], overall: dict[str, float], label: str, is_log: bool, axes: Axes) -> None:
    for number, bins in enumerate(all_bins):
        (colour, marker), (low, high) = _STYLES[bins.score], bins.interval
        starts, stops = bins.edges[:-1], bins.edges[1:]
        along = 0.5 + 0.16 * (number - (len(all_bins) - 1) / 2)  # so that error bars do not hide each other
        x = starts * (stops / starts) ** along if is_log else starts + along * (stops - starts)
        errors = np.maximum([bins.share - low, high - bins.share], 0)
        name = bins.score.capitalize()
        axes.errorbar(x, bins.share, errors, [x - starts, stops - x], marker, color=colour, ms=4, lw=0.9, label=name)
        axes.axhline(overall[bins.score], color=colour, lw=0.8, ls=":", label="Overall" if len(all_bins) == 1 else None)
    if is_log:
        axes.set_xscale("log")
    axes.set(xlabel=label, ylabel="Share matched", xlim=all_bins[0].edges[[0, -1]], ylim=(-0.04, 1.2))
    axes.set_yticks(np.linspace(0, 1, 6))
    _tick(axes.xaxis)
    axes.legend(loc="upper center", ncols=2, frameon=False, columnspacing=1, borderaxespad=0.2)


def _draw_separations(outcome: Outcome, axes: Axes) -> None:
    radius = outcome.tolerance.radius
    if radius.is_physical:
        unit, values, limit = "Mpc", outcome.mpc, radius.mpc
    else:
        unit, per_degree = ("arcsec", 3600) if radius.degrees <= 1 / 60 else ("arcmin", 60)
        values, limit = outcome.pairs.degrees * per_degree, radius.degrees * per_degree
    edges = np.linspace(0, limit, _bar_count(values) + 1)
    median = f"Median {np.median(values):.2g} {unit}" if len(values) else "No pairs"
    chance = outcome.n_chance * np.diff((edges / limit) ** 2)
    axes.stairs(chance, edges, color=page.INK, ls="--", lw=0.9, label="By chance", zorder=3)
    _draw_histogram(axes, values, edges, median, f"Offset of centres ({unit})", chance.max())


def _draw_redshift_offsets(outcome: Outcome, axes: Axes) -> None:
    values, bias, scatter = outcome.pairs.dz, outcome.scores.dz_bias, outcome.scores.dz_scatter
    if max(abs(bias), scatter) < PHOTOMETRIC_ERROR:
        values, bias, scatter = values * LIGHT_SPEED, bias * LIGHT_SPEED, scatter * LIGHT_SPEED
        xlabel, label = "Velocity, found less known (km/s)", f"Median {bias:z.0f}, scatter {scatter:.0f}"
    else:
        xlabel, label = "Δz / (1 + z), found less known", f"Median {bias:z.4f}, scatter {scatter:.4f}"
    values = values[np.isfinite(values)]
    # The core would lie in one bar, if the axis reached every outlier.
    limit = min(abs(values).max(), abs(bias) + 8 * scatter) or abs(values).max() or 1
    if beyond := np.count_nonzero(abs(values) > limit):
        label += f"\n{beyond:,} beyond the axis"
    axes.vlines(0, 0, 1 / _HEADROOM, color=page.INK, lw=0.6, transform=axes.get_xaxis_transform())
    edges = np.linspace(-limit, limit, _bar_count(values) // 2 * 2 + 2)
    _draw_histogram(axes, values, edges, label.replace("-", "\N{MINUS SIGN}"), xlabel)


def _bar_count(values: Floats) -> int:
    return int(np.clip(1.5 * np.sqrt(len(values)), 5, 40))


def _draw_histogram(axes: Axes, values: Floats, edges: Floats, label: str, xlabel: str, tallest: float = 0) -> None:
    counts = np.histogram(values, edges)[0]
    axes.stairs(counts, edges, fill=True, color=PALETTE[0], alpha=0.6, label=label)
    axes.set(xlabel=xlabel, ylabel="Pairs", xlim=edges[[0, -1]], ylim=(0, _HEADROOM * max(counts.max(), tallest, 1)))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    _tick(axes.xaxis)
    axes.legend(loc="upper right", frameon=False)


def _draw_sizes(outcome: Outcome, found: Size, known: Size, axes: Axes) -> None:
    both = np.array([known.values[outcome.pairs.known], found.values[outcome.pairs.found]])
    x, y = both[:, np.isfinite(both).all(axis=0)]
    area, is_dense = np.clip(3000 / len(x), 1, 14), len(x) > _MOST_VECTOR_POINTS
    axes.scatter(x, y, area, PALETTE[0], alpha=0.2 if is_dense else 0.75, linewidths=0, rasterized=is_dense)
    axes.set(xlabel=_label(known, "known"), ylabel=_label(found, "found"))
    axes.set(xscale="log" if is_wide(known.values) else "linear", yscale="log" if is_wide(found.values) else "linear")
    if (found.name.lower(), found.unit) == (known.name.lower(), known.unit):
        ends = np.geomspace if min(x.min(), y.min()) > 0 else np.linspace
        line = ends(min(x.min(), y.min()), max(x.max(), y.max()), 100)
        axes.plot(line, line, color=page.INK, lw=0.8, ls="--", label="Equal")
        axes.legend(loc="upper left", frameon=False)
    if len(x) > 2 and np.ptp(x) and np.ptp(y):
        axes.set_title(f"Pairs: rank correlation {spearmanr(x, y).statistic:.2f}", y=1)
    _tick(axes.xaxis)
    _tick(axes.yaxis)


def _label(size: Size, role: str) -> str:
    return page.printable(f"{size.name}, {role}" + (size.unit and f" ({size.unit})"))


def _tick(axis: Axis) -> None:
    """Few enough not to touch, and with no mathtext, which the page turns off."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log":
        axis.set_major_locator(LogLocator(subs=_multiples(low, high)))
        axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter(lambda value, _: _short(value))
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def _multiples(low: float, high: float) -> tuple[int, ...]:
    return (1,) if high > 200 * low else (1, 3) if high > 1e4 else (1, 2, 5)


def _short(value: float) -> str:
    if 1e-3 <= value < 1e5:
        return f"{value:g}"
    digit, _, power = f"{value:.0e}".partition("e")
    return f"{digit}\N{MULTIPLICATION SIGN}" * (digit != "1") + "10" + str(int(power)).translate(_SUPERSCRIPTS)
