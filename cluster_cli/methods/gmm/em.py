"""Expectation and maximisation in turn, sped up by extrapolation (SQUAREM; Varadhan and Roland 2008)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.gmm.expectation import Gaussians, Sums
from cluster_cli.methods.gmm.mixture import Mixture, Space, centred

# The E step over all the galaxies, wherever they are: `weighted_sums`, whose results add over parts.
Expectation = Callable[[Gaussians], Sums]


class MixtureFit(NamedTuple):
    mixture: Mixture
    log_likelihood: float
    log_certainty: float  # the sum of the logarithms of the galaxies' largest responsibilities
    moments: Floats  # of the galaxies as this mixture shares them out
    converged: bool = False


def step(expect: Expectation, space: Space, model: str, moments: Floats) -> MixtureFit:
    return evaluated(expect, space.maximise(model, moments))


def evaluated(expect: Expectation, mixture: Mixture) -> MixtureFit:
    sums = expect(mixture.gaussians)
    return MixtureFit(mixture, sums.log_likelihood, sums.log_certainty, centred(sums.products, mixture.gaussians.means))


def converge(expect: Expectation, space: Space, fit: MixtureFit, tolerance: float, max_cycles: int) -> MixtureFit:
    """Go on until a cycle of three steps gains less than `tolerance` in log-likelihood."""
    model, longest = fit.mixture.model, 4.0
    for _ in range(max_cycles):
        first = step(expect, space, model, fit.moments)
        second = step(expect, space, model, first.moments)
        moments, stride = _extrapolated(fit.moments, first.moments, second.moments, longest)
        leap = step(expect, space, model, moments)
        if leap.log_likelihood >= second.log_likelihood:
            best, longest = leap, max(longest, 2 * stride)
        else:
            best, longest = second, max(stride / 2, 1.5)
        gain, fit = best.log_likelihood - fit.log_likelihood, best
        if not gain > tolerance:
            return fit._replace(converged=True)
    return fit


def finish(expect: Expectation, space: Space, fit: MixtureFit, n: int) -> MixtureFit:
    """Converge on `n` galaxies as tightly as is worth the time: a small catalog to the last digits that matter."""
    fit = step(expect, space, fit.mixture.model, fit.moments)
    return converge(expect, space, fit, min(1e-15 * n**3, 1e-4 * n), int(np.clip(2e7 // n, 12, 300)))


def _extrapolated(before: Floats, between: Floats, after: Floats, longest: float) -> tuple[Floats, float]:
    """Where three successive moments are heading, and the stride that it takes."""
    change = between - before
    bend = after - between - change
    # The stride is judged from the counts alone, which have no units.
    speed, turn = (float(np.sum(part[:, 0, 0] ** 2)) for part in (change, bend))
    stride = min(max((speed / turn) ** 0.5, 1.0), longest) if turn > 1e-18 else 1.0
    ahead = before + 2 * stride * change + stride**2 * bend
    # A component whose count or variance would more than halve is not hurried towards collapse.
    hurried = (2 * ahead < after).diagonal(0, 1, 2).any(axis=1)
    ahead[hurried] = after[hurried]
    return ahead, stride
