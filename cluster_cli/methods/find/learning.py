"""Empirical Bayes: guess the population, find haloes, learn the population from them, and repeat.

A patch of galaxies may be a pointing, a cluster in an empty sky, or a deeper part of the field. A fit that sets out
with one of these readings keeps it, so one sets out with each, and the most probable is taken.
"""

from dataclasses import replace

import numpy as np

from cluster_cli import progress
from cluster_cli.arrays import Floats
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.find.constants import (
    EDGE_ERROR,
    FAINT_HALO,
    HUGGING_COST,
    LEARNING_ROUNDS,
    MOST_RADIUS,
    OTHER_WINDOW,
    PATCH_COST,
    PIVOT_RICHNESS,
    SETTLED,
    SETTLED_SCALES,
)
from cluster_cli.methods.find.estimates import clumping, first_guess, relearned, without_field
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.subclumps import subclump_rate
from cluster_cli.methods.find.survey_volume import SurveyVolume
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.cosmology import Cosmology


class _Rival:
    """A fit under one reading. It is judged as it stood after its last search."""

    def __init__(self, fit: HaloFit, volume: SurveyVolume) -> None:
        self.fit, self.volume, self.is_settled = fit, volume, False
        self._window, self._member_share, self._scores = fit.window, 0.0, list[float]()

    def learn(self) -> None:
        """One round."""
        if self.is_settled:
            return
        fit = self.fit
        density, scales = fit.galaxies["density"].copy(), _scales(fit)
        improve(fit, 0.0 if self._scores else MOST_RADIUS)
        fit.tally()
        self._window, self._member_share = fit.window, float(1 - fit.lone.mean())
        self._scores.append(fit.log_posterior - fit.window.outline_cost)

        fit.find_gaps()
        fit.measure_surroundings()
        fit.adopt(relearned(fit, self.volume))
        fit.tried_at.clear()
        change = np.mean(np.abs(np.log(fit.galaxies["density"] / density)))
        is_still = change < SETTLED and np.abs(_scales(fit) - scales).max() < SETTLED_SCALES
        self.is_settled = bool(is_still) or len(self._scores) == LEARNING_ROUNDS

    @property
    def log_posterior(self) -> float:
        """A window of many small patches that are full of haloes is more likely their outlines, and pays for it."""
        window, patches = self._window, self._window.patches
        hugging = self.volume.cluster_likeness(window.area / patches) * self._member_share * (1 - 1 / patches)
        return self._scores[-1] - hugging * window.outline_cost - (PATCH_COST + HUGGING_COST * hugging) * patches

    @property
    def prospect(self) -> float:
        """What it may yet reach at its present pace, with something in hand."""
        gain = self._scores[-1] - self._scores[-2] if self._scores[1:] else np.inf
        return self.log_posterior + 5 * max(gain, 0) + 10


def _scales(fit: HaloFit) -> Floats:
    """The main things that are learned. Densities alone would hide a change in the few haloes of a large field."""
    population = fit.population
    radius, length, _ = population.kernel(PIVOT_RICHNESS, 1.0, 1.0)[int(population.grid_rows(population.median_log_z))]
    return np.array([*np.log([radius, length, 1 + len(fit.haloes)]), population.lone_share, population.lumpiness])


def learn(galaxies: Tracers, cosmology: Cosmology) -> HaloFit:
    """The most probable fit, with the population that was learned from it."""
    guess, volume = first_guess(galaxies, cosmology)
    rivals = thread_map(lambda start: _Rival(HaloFit(galaxies, start), volume), (guess, without_field(guess)))
    # Two readings that agree on the window lead to the same fit.
    best = _best_of(rivals if rivals[1].fit.window.area > OTHER_WINDOW * rivals[0].fit.window.area else rivals[:1])
    # Only a halo with many members that could be the field's may instead be a deeper part of it.
    if np.any(best.fit.haloes["richness"] * best.fit.haloes["ambiguity"] ** 2 > FAINT_HALO):
        best = _best_of([best, _Rival(_field_first(HaloFit(galaxies, guess)), volume)])
    fit = best.fit
    widest = float(fit.haloes["radius"].max(initial=0))
    fit.population = replace(fit.population, widest=widest, margin=_margin(fit), subclump_rate=subclump_rate(fit))
    return fit


def _best_of(rivals: list[_Rival]) -> _Rival:
    with progress.task("Learning the clusters' scales") as advance:
        while not all(rival.is_settled for rival in rivals):
            thread_map(_Rival.learn, rivals)
            if len(rivals) > 1:
                rivals.sort(key=lambda rival: -rival.log_posterior)
                rivals = [rival for rival in rivals if rival.prospect > rivals[0].log_posterior]
            advance(1)
    return rivals[0]


def _field_first(fit: HaloFit) -> HaloFit:
    """The surroundings explain what they can before any halo is sought."""
    fit.measure_surroundings()
    fit.adopt(replace(fit.population, clumping=clumping(fit, fit.population.objects)))
    return fit


def _margin(fit: HaloFit) -> float:
    """Degrees: across the largest halo, and as far as the surroundings matter to all but the nearest galaxies."""
    population = fit.population
    widest = np.max(fit.haloes["radius"] * fit.haloes["stretch"], initial=0) * population.prior.reach
    kernels = population.surrounding_kernels()
    typical = np.array([np.quantile(population.at(fit.likely_log_z, kernel[:, 0]), 0.9) for kernel in kernels])
    # A kernel loses about (1 - x)^2 / 2 of its weight beyond an edge that is x of its radius away.
    needed = 1 - np.sqrt(2 * EDGE_ERROR / population.clumping[1:])
    return float(np.degrees(max(2 * widest, *(needed * typical))))
