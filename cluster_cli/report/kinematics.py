"""Each cluster's redshift and velocity dispersion."""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.report.clumping import variance_inflation
from cluster_cli.report.grouped import Grouped
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.precision import is_photometric

# A member this far from the cluster's median, in robust sigmas and in km/s both, is a chance projection.
_INTERLOPER_SIGMAS, _INTERLOPER_SPEED = 4.0, 3000.0
_SIGMA_PER_MAD = 1.4826
_ENOUGH_SPECTRA = 3
# No bound cluster is hotter, in km/s. A wider spread is photometric error or projection.
MAX_DISPERSION = 2500.0
_MOST_STEPS, _TOLERANCE = 60, 1e-4


class Kinematics(NamedTuple):
    n_z: Ints
    z: Floats
    z_err: Floats
    z_scatter: Floats
    sigma_v: Floats
    sigma_v_err: Floats


def kinematics(z: Floats, z_err: Floats | None, rows: Grouped, photometric: bool) -> Kinematics:
    """`rows` are each cluster's, in `z` and `z_err`. `photometric` says it of the redshifts that state no error."""
    if z_err is not None:
        rows = _most_precise(z[rows.values], z_err[rows.values], rows, photometric)
    members = rows.sorting(z[rows.values])
    middle, window = _velocity_window(members)
    members = members.where(np.abs(members.values - members.spread(middle)) <= members.spread(window))
    redshift, scatter, counts = members.median(), members.gapper(), members.counts
    rest_frame = LIGHT_SPEED / (1 + redshift)

    if z_err is None:  # With no errors to weigh by, the gapper is nearly as efficient, and more robust.
        error, is_rough = np.zeros(len(counts)), np.full(len(counts), photometric)
        variance = observed = (scatter * rest_frame) ** 2
    else:
        rows = rows.where(np.abs(z[rows.values] - rows.spread(middle)) <= rows.spread(window))
        z, z_err = z[rows.values], z_err[rows.values]
        error = np.nan_to_num(rows.sorting(z_err.copy()).median())
        is_rough = rows.sums(is_photometric(z, z_err, photometric)) > 0
        fitted, wanted = np.full((2, len(counts)), np.nan), ~is_rough & (scatter > 0)
        if wanted.any():  # A photometric catalog is spared the kernel's compilation.
            _fit_variances(z, np.nan_to_num(z_err) ** 2, rows.bounds, wanted, *fitted)
        variance, observed = fitted * rest_frame**2

    is_measured = ~is_rough & (2 * variance > observed) & (observed < MAX_DISPERSION**2)
    sigma = np.sqrt(np.where(is_measured, variance, np.nan))
    sigma_err = observed / sigma / np.sqrt(2 * np.maximum(counts - 1, 1))
    return Kinematics(counts, redshift, _median_error(scatter, error, counts), scatter, sigma, sigma_err)


def clumping(z: Floats, points: Floats, rows: Grouped, found: Kinematics) -> Floats:
    """The factor by which subclumps widen the error of each cluster's redshift."""
    rows = rows.where(
        np.abs(z[rows.values] - rows.spread(found.z)) <= rows.spread(_INTERLOPER_SIGMAS * found.z_scatter)
    )
    return np.sqrt(variance_inflation(points.take(rows.values, axis=0)[:, :2], z[rows.values], rows))


def _most_precise(z: Floats, z_err: Floats, rows: Grouped, photometric: bool) -> Grouped:
    """Where a cluster has spectra, its photometric redshifts would only blur them."""
    is_rough = is_photometric(z, z_err, photometric)
    has_spectra = rows.sums(np.isfinite(z) & ~is_rough) >= _ENOUGH_SPECTRA
    return rows.where(~(rows.spread(has_spectra) & is_rough))


def _velocity_window(z: Grouped) -> tuple[Floats, Floats]:
    """The middle and the half-width, beyond which a member is an interloper."""
    middle = z.median()
    deviation = z.sorting(np.abs(z.values - z.spread(middle))).median()
    return middle, np.maximum(
        _INTERLOPER_SIGMAS * _SIGMA_PER_MAD * deviation, _INTERLOPER_SPEED / LIGHT_SPEED * (1 + middle)
    )


def _median_error(scatter: Floats, error: Floats, counts: Ints) -> Floats:
    """Half of the 68% interval. Members that share one redshift are one measurement, with its stated `error`."""
    n = np.maximum(counts, 2)
    # The median's variance over the mean's, from 1 for a pair to pi / 2; and Student's t, as the scatter is estimated.
    inefficiency, student = np.pi / 2 - (np.pi / 2 - 1) * np.where(n % 2, 1.2, 2) / n, 1 + 0.3 / (n - 1.4)
    # Members were chosen for agreeing, so they may scatter by less than their errors.
    of_median = np.maximum(scatter * student, error) * np.sqrt(inefficiency / n)
    return np.where(scatter > 0, of_median, np.where(error > 0, error, np.nan))


@kernel
def _fit_variances(z: Floats, noise: Floats, bounds: Ints, wanted: Bools, variances: Floats, observed: Floats) -> None:
    """Restricted maximum likelihood, each galaxy's variance being its cluster's plus its own `noise`.

    `observed` is the total variance at which as many galaxies of equal errors would tell as much.
    """
    for cluster in range(len(wanted)):
        if not wanted[cluster]:
            continue
        start, stop = bounds[cluster], bounds[cluster + 1]
        variance, low, high = 0.0, 0.0, np.inf
        for row in range(start, stop):
            variance += (z[row] - z[start]) ** 2 / (stop - start)
        for _ in range(_MOST_STEPS):
            score, information = _score(z, noise, start, stop, variance)
            low, high = (variance, high) if score > 0 else (low, variance)
            # Fisher's scoring, or bisection where that would overshoot. At the answer, the step may round to nothing.
            step = score / information
            variance = variance + step if low <= variance + step <= high else (low + min(high, 2 * variance)) / 2
            observed[cluster] = np.sqrt((stop - start - 1) / information)
            if min(abs(step), high - low) < _TOLERANCE * observed[cluster]:
                break
        variances[cluster] = variance


@inline
def _score(z: Floats, noise: Floats, start: int, stop: int, variance: float) -> tuple[float, float]:
    """Twice the slope of ln L in the variance, and twice its expected curvature."""
    weights = squares = cubes = mean = scatter = 0.0
    for row in range(start, stop):
        weight = 1 / (variance + noise[row])
        weights, squares, cubes = weights + weight, squares + weight**2, cubes + weight**3
        mean += weight * z[row]
    mean /= weights
    for row in range(start, stop):
        scatter += ((z[row] - mean) / (variance + noise[row])) ** 2
    return scatter - weights + squares / weights, squares - 2 * cubes / weights + (squares / weights) ** 2
