"""The field's distribution in redshift."""

import numpy as np

from cluster_cli.arrays import Floats

_AGREEMENT = 2.5  # standard errors


def blurred(values: Floats, width: float) -> Floats:
    """By a Gaussian of this many rows."""
    reach = min(int(5 * width) + 1, len(values) - 1)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2) / (np.sqrt(2 * np.pi) * width)
    return np.convolve(values, bell)[reach:-reach]


def redshift_distributions(grid: Floats, log_z: Floats, weights: Floats, least_width: float) -> tuple[Floats, Floats]:
    """Kernel estimates of n(z) on an even grid: a smooth one, and one that is as sharp as the counts demand.

    The second takes at each place the widest kernel that agrees with all narrower ones (Goldenshluger and
    Nemirovski 1997). Neither sags where the redshifts end, unless `least_width` spreads them beyond.
    """
    known, step = ~np.isnan(log_z), grid[1] - grid[0]
    bins = np.rint((log_z[known] - grid[0]) / step).astype(int)
    counts: Floats = np.bincount(bins, weights[known], len(grid)).astype(float) + 1e-3 / len(grid)
    spanned = (np.arange(len(grid)) >= bins.min(initial=len(grid))) & (np.arange(len(grid)) <= bins.max(initial=0))
    low, high = np.interp([0.25, 0.75], np.cumsum(counts) / counts.sum(), np.arange(len(grid)))
    widest = max(0.7 * (high - low) * counts.sum() ** -0.2, 1.0)  # Silverman's
    floor, ceiling, sharp = np.zeros(len(grid)), np.full(len(grid), np.inf), counts
    for width in widest / 1.5 ** np.arange(int(np.log(widest) / np.log(1.5)), -1, -1):
        smooth = blurred(counts, width) / np.maximum(blurred(spanned.astype(float), width), 0.01)
        # The root of a count has an error of 1/2.
        root, doubt = np.sqrt(smooth), _AGREEMENT / 2 / np.sqrt(2 * np.sqrt(np.pi) * width)
        floor, ceiling = np.maximum(floor, root - doubt), np.minimum(ceiling, root + doubt)
        sharp = np.where(floor <= ceiling, np.clip(root, floor, ceiling) ** 2, sharp)
    spread = [blurred(estimate * spanned, max(least_width / step, 0.5)) + 1 / len(grid) for estimate in (smooth, sharp)]
    return spread[0] / spread[0].sum() / step, spread[1] / spread[1].sum() / step
