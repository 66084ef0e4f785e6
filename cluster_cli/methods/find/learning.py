"""Empirical Bayes: guess the population, find haloes, learn the population from them, and repeat.

A patch of galaxies may be a pointing, a cluster in an empty sky, or a deeper part of the field. A fit that sets out
with one of these readings keeps it, so one sets out with each, and the most probable is taken.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cluster_cli import progress
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.find.constants import (
    EDGE_ERROR,
    HUGGING_COST,
    LEARNING_ROUNDS,
    MOST_RADIUS,
    OTHER_WINDOW,
    PATCH_COST,
    SETTLED,
    UNEVEN_GALAXIES,
)
from cluster_cli.methods.find.estimates import clumping, first_guess, relearned, without_field
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.subclumps import subclump_rate
from cluster_cli.methods.find.survey_volume import SurveyVolume
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.cosmology import Cosmology


@dataclass
class _Rival:
    fit: HaloFit
    volume: SurveyVolume
    log_posterior: float = -np.inf
    last_gain: float = np.inf
    is_settled: bool = False

    def learn(self, is_contested: bool) -> None:
        """One round."""
        if self.is_settled:
            return
        fit, before = self.fit, self.log_posterior
        density, lone_share = fit.galaxies["density"].copy(), fit.population.lone_share
        improve(fit, MOST_RADIUS if before == -np.inf else 0.0)
        self.log_posterior = fit.log_posterior - (_window_cost(fit, self.volume) if is_contested else 0)
        self.last_gain = max(self.log_posterior - before, 0)

        fit.find_gaps()
        fit.measure_surroundings()
        fit.adopt(relearned(fit, self.volume))
        fit.searched_density[:] = 0
        change = np.sqrt(np.mean(np.log(fit.galaxies["density"] / density) ** 2))
        self.is_settled = bool(max(change, abs(fit.population.lone_share - lone_share)) < SETTLED)

    def may_reach(self, log_posterior: float) -> bool:
        """At its present pace, with something in hand."""
        return self.log_posterior + 5 * self.last_gain + 10 > log_posterior


def learn(galaxies: Tracers, cosmology: Cosmology) -> HaloFit:
    """The most probable fit, with the population that was learned from it."""
    guess, volume = first_guess(galaxies, cosmology)
    rivals = thread_map(lambda start: _Rival(HaloFit(galaxies, start), volume), (guess, without_field(guess)))
    # Two readings that agree on the window lead to the same fit.
    if rivals[1].fit.window.area < OTHER_WINDOW * rivals[0].fit.window.area:
        rivals.pop()
    for done in progress.track(range(LEARNING_ROUNDS), "Learning the clusters' scales"):
        thread_map(partial(_Rival.learn, is_contested=done == 0 or len(rivals) > 1), rivals)
        # Only a halo with many members that could be the field's may instead be a deeper part of it.
        haloes = rivals[0].fit.haloes
        if done == 0 and np.any(haloes["richness"] * haloes["ambiguity"] > UNEVEN_GALAXIES / 3):
            rivals.append(_Rival(_field_first(HaloFit(galaxies, guess)), volume))
        best = max(rivals, key=lambda rival: rival.log_posterior)
        rivals = [rival for rival in rivals if rival.may_reach(best.log_posterior)]
        if all(rival.is_settled for rival in rivals):
            break
    fit = best.fit
    widest = float(fit.haloes["radius"].max(initial=0))
    fit.population = replace(fit.population, widest=widest, margin=_margin(fit), subclump_rate=subclump_rate(fit))
    return fit


def _window_cost(fit: HaloFit, volume: SurveyVolume) -> float:
    """In log odds. A window of many small patches that are full of haloes is more likely their outlines."""
    window = fit.window
    hugging = volume.cluster_likeness(window.area / window.patches) * (1 - fit.lone.mean()) * (1 - 1 / window.patches)
    return float(window.outline_cost * (1 + hugging) + (PATCH_COST + HUGGING_COST * hugging) * window.patches)


def _field_first(fit: HaloFit) -> HaloFit:
    """The surroundings explain what they can before any halo is sought."""
    fit.measure_surroundings()
    fit.adopt(replace(fit.population, clumping=clumping(fit, fit.population.objects)))
    return fit


def _margin(fit: HaloFit) -> float:
    """Degrees: across the largest halo, and as far as the surroundings matter to all but the nearest galaxies."""
    widest = np.max(fit.haloes["radius"] * fit.haloes["stretch"], initial=0) * fit.population.prior.reach
    typical = np.array([np.quantile(radii, 0.9) for radii, _ in fit.surrounding_kernels()])
    # A kernel loses about (1 - x)^2 / 2 of its weight beyond an edge that is x of its radius away.
    needed = 1 - np.sqrt(2 * EDGE_ERROR / fit.population.clumping[1:])
    return float(np.degrees(max(2 * widest, *(needed * typical))))
