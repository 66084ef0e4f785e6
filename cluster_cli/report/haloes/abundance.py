"""Abundance matching: bending a published relation until the mass function gives the counts that are seen."""

from collections.abc import Callable

import numpy as np

from cluster_cli.arrays import Floats

_SOFTENING = 0.5  # added to counts, so that an empty bin has a logarithm
_STEPS, _NUDGE, _SETTLED = 12, 0.01, 0.01
_LONGEST_STEP = 0.3


def matched(
    expected: Callable[[Floats], Floats], counts: Floats, systematic: Floats, prior: Floats
) -> tuple[Floats, Floats]:
    """The parameters, which are 0 give or take the covariance `prior`, and their covariance afterwards.

    `systematic` is the covariance of ln counts beyond Poisson's. It is vast for a small volume, whose parameters
    therefore stay at 0.
    """

    def ln_expected(parameters: Floats) -> Floats:
        """The mean of the softened logarithm of a Poisson count."""
        mean = expected(parameters)
        return np.log(mean + _SOFTENING) - mean / (2 * (mean + _SOFTENING) ** 2)

    parameters, covariance, ln_counts = np.zeros(len(prior)), prior, np.log(counts + _SOFTENING)
    for _ in range(_STEPS):
        model = ln_expected(parameters)
        slopes = np.array([ln_expected(parameters + nudge) - model for nudge in _NUDGE * np.eye(len(prior))]).T / _NUDGE
        noise = systematic + np.diag(np.exp(-(model + ln_counts) / 2))
        gain = np.linalg.solve(slopes @ prior @ slopes.T + noise, slopes @ prior).T
        step = gain @ (ln_counts - model + slopes @ parameters) - parameters
        longest, covariance = np.abs(step).max(), prior - gain @ slopes @ prior
        parameters = parameters + step / max(longest / _LONGEST_STEP, 1)
        if longest < _SETTLED:
            break
    return parameters, covariance


def smooth_prior(common: float, bending: Floats, places: Floats) -> Floats:
    """The covariance of a curve's offsets at its knots, which may move together and bend gently.

    `places` has a row for each knot, in units over which the curve can bend. Knots at one place move as one.
    """
    squares = ((places[:, None] - places) ** 2).sum(axis=-1)
    return np.asarray(common**2 + np.outer(bending, bending) * np.exp(-0.5 * squares))
