"""The curves by which methods choose, and the clusters' sizes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from cluster_cli.catalog.schema import by_name
from cluster_cli.report.colours import PALETTE
from cluster_cli.report.figures.page import INK
from cluster_cli.report.figures.scene import Scene

_CHOSEN = PALETTE[3]
_MOST_BARS = 150
_LONG_SWEEP = 60  # beyond this K, a linear axis would squeeze the start of the curve


def draw_sizes(axes: Axes, scene: Scene) -> None:
    sizes = by_name(scene.view.summary)["N"]
    axes.set(xlabel="Cluster", ylabel="Members")
    if len(sizes) <= _MOST_BARS:
        axes.bar(np.arange(len(sizes)), sizes, color=scene.colours(np.arange(len(sizes))))
        for axis in (axes.xaxis, axes.yaxis):
            _label_counts(axis)
        return
    members, counts = np.unique(sizes, return_counts=True)
    axes.loglog(members, np.cumsum(counts[::-1])[::-1], ".-", color=PALETTE[0], drawstyle="steps-pre", ms=3)
    axes.set(xlabel="Members", ylabel="Clusters at least as rich")
    for axis, largest in ((axes.xaxis, members[-1]), (axes.yaxis, len(sizes))):
        label_logarithms(axis, (1,))
        axis.set_view_interval(0.8, 1.5 * largest, ignore=True)


def draw_criterion(axes: Axes, scene: Scene) -> None:
    grid, parameters = by_name(scene.view.tables["bic"]), scene.view.parameters
    criterion = parameters["criterion"].upper()
    k, values = grid["K"], np.where(np.isfinite(grid[criterion]), grid[criterion], np.nan)
    for number, model in enumerate(dict.fromkeys(grid["MODEL"])):
        own, is_chosen = grid["MODEL"] == model, model == parameters["model"]
        colour = INK if is_chosen else PALETTE[number % len(PALETTE)]
        style = "o-" if number < len(PALETTE) else "s--"
        axes.plot(
            k[own],
            values[own],
            style,
            color=colour,
            lw=0.7 + is_chosen,
            ms=2.5,
            label=model,
            zorder=2 + is_chosen,
        )
    axes.set(xlabel="Components", ylabel=f"{criterion} (larger is better)")
    _label_counts(axes.xaxis)
    axes.legend(ncols=4, loc="lower right", columnspacing=1, handlelength=1.6)
    if np.isfinite(values).any():
        best = np.nanargmax(values)
        axes.plot(k[best], values[best], "o", mfc="none", mec=_CHOSEN, ms=11, mew=1.3, zorder=4)
        # The first few K lie so far below that they would flatten the contest.
        depth = values[best] - np.nanquantile(values, 0.25)
        if depth > 0:
            axes.set_ylim(values[best] - 1.3 * depth, values[best] + 0.08 * depth)


def draw_coverage(axes: Axes, scene: Scene) -> None:
    curve, unit = by_name(scene.view.tables["coverage"]), scene.view.field.length_unit
    bandwidth = scene.view.parameters["bandwidth"]
    axes.plot(curve["BANDWIDTH"], curve["COVERAGE"], "o-", color=INK, ms=3, lw=1)
    axes.axvline(bandwidth, color=_CHOSEN, lw=1, label=f"chosen: {bandwidth:.3g} {unit}")
    axes.set(xlabel=f"Bandwidth ({unit})" if unit else "Bandwidth", ylabel="Share within a bandwidth of a mode")
    axes.legend(loc="lower right")


def draw_gap(axes: Axes, scene: Scene) -> None:
    from cluster_cli.methods.gap.rules import RULES

    curve = by_name(scene.view.tables["gap"])
    k, gap = curve["K"], np.where(np.isfinite(curve["GAP"]), curve["GAP"], np.nan)
    errors = np.where(np.isfinite(curve["GAP_ERR"]), curve["GAP_ERR"], 0)
    axes.errorbar(k, gap, errors, fmt="o-", color=INK, ms=2.5, lw=0.9, elinewidth=0.6, capsize=1.5, zorder=3)
    picks = {rule: row for row, rules in enumerate(curve["RULES"]) for rule in str(rules).split()}
    # Open markers of falling size, so that rules that agree all show.
    for number, (rule, marker) in enumerate(zip(RULES, "osD^v", strict=True)):
        rows = [picks[rule]] if rule in picks else []
        name = f"{rule}: {f'K = {k[rows[0]]}' if rows else 'undecided'}"
        axes.plot(
            k[rows],
            gap[rows],
            marker,
            mfc="none",
            mec=PALETTE[number],
            mew=1.3,
            ms=17 - 2.5 * number,
            label=name,
        )
    axes.axvline(scene.view.parameters["k"], color="#999999", lw=0.8, ls="--", zorder=1, label="labelled")
    axes.set(xlabel="Clusters, K", ylabel="Gap")
    axes.margins(0.05, 0.08)
    if k[-1] > _LONG_SWEEP:
        axes.set_xscale("log")
        label_logarithms(axes.xaxis, (1, 2, 5) if k[-1] <= 1000 else (1,))
    else:
        _label_counts(axes.xaxis)
    axes.legend(markerscale=0.6, labelspacing=0.7)


def _label_counts(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def label_logarithms(axis: Axis, multiples: tuple[float, ...]) -> None:
    """In plain digits, since the usual powers of ten are mathtext."""
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(NullFormatter())
