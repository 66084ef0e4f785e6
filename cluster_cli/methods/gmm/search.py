"""The search for the best K and covariance model.

A pilot model climbs in K by births and comes down by merges. A few unlike models, the primary ones, take over its
fit and refine it by split and merge: components are added, and the least useful merged away. The other models start
from those fits, and whichever then lead are refined until they stop improving.
"""

from functools import cached_property, partial

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.checks import count_distinct
from cluster_cli.methods.gmm.constants import (
    CYCLES,
    EFFORTS,
    FEW_COLUMNS,
    FEWEST_TRIED,
    FULL_GRID_WORK,
    GIVEN_K_HASTE,
    PILOT_MODELS,
    ROUGH_CUTOFF,
    SITE_LEAF,
    SMALL_CATALOG,
    TINY_CATALOG,
)
from cluster_cli.methods.gmm.duplicates import Duplicates
from cluster_cli.methods.gmm.em import MixtureFit, converge, evaluated, finish, step
from cluster_cli.methods.gmm.expectation import weighted_sums
from cluster_cli.methods.gmm.grid import Grid, GridCell
from cluster_cli.methods.gmm.mixture import Space, moments_of
from cluster_cli.methods.gmm.moves import BirthSites, Merges, k_means_start, split
from cluster_cli.methods.kmeans.fitting import Lloyd
from cluster_cli.progress import Advance


class Search:
    def __init__(self, points: Floats, space: Space, grid: Grid, rng: np.random.Generator, advance: Advance) -> None:
        self.space, self.grid, self.rng, self.advance = space, grid, rng, advance
        self.n = len(points)
        size = self.n if grid.least < grid.most or self.n <= SMALL_CATALOG else GIVEN_K_HASTE * self.n
        self.effort = next(effort for effort in EFFORTS if size <= effort.galaxies)
        self.tolerance = self.effort.tolerance * self.n
        self.tree = build_tree(points, SITE_LEAF)
        self.exposure = space.log_exposure(self.tree.points)
        self.expect = partial(weighted_sums, self.tree, cutoff=ROUGH_CUTOFF, exposure=self.exposure)
        self.duplicates = Duplicates.of(points, space.floor)
        self.whole = moments_of(points)
        self.pilot = min(grid.models, key=lambda model: (*PILOT_MODELS, model).index(model))
        # Whether every model is tried at every K on the way, or only at the best.
        self.every_k = (
            self.n <= SMALL_CATALOG if grid.open_ended else 0 < (grid.most - grid.least) * self.n <= FULL_GRID_WORK
        )

    def run_pilot(self, start: Floats | None = None) -> GridCell | None:
        """Fit the pilot model along K, and return its best."""
        if cell := self.settle(self.pilot, self.whole if start is None else start):
            self.descend(self.climb(cell))
        return self.grid.best()

    def winner(self) -> GridCell:
        """Complete the search that `run_pilot` began."""
        grid = self.grid
        primary_models = [model for model in self.effort.primary_models if model in grid.models] or [self.pilot]
        if self.space.dimensions > FEW_COLUMNS and 1 < grid.least == grid.most:
            self.settle(self.pilot, k_means_start(Lloyd(self.tree.points), self.space, grid.least, self.rng, 5))
        piloted = grid.best()
        for model in primary_models:
            for _ in range(self.effort.restarts if grid.least == grid.most or not piloted else 0):
                self.settle(model, self.divided(grid.least))
            if piloted and model != self.pilot:
                self.descend(self.settle(model, piloted.fit.moments))
            self.split_and_merge(model)
        for model in primary_models if self.every_k else ():
            self.sweep(model)
        for k in sorted({cell.k for cell in (grid.cells() if self.every_k else grid.leaders()[:1])}):
            if k <= self.reach():
                self.fill(k)
        for _ in range(self.effort.rounds):
            if not self.improve():
                break
        if grid.open_ended and (best := grid.best()) and max(k for k, _ in grid.found) < self.reach():
            self.climb(best)
        grid.trim(self.reach())
        return self.polished()

    def improve(self) -> bool:
        """Offer the best fit to every model, and refine the leaders of equal and of variable volume."""
        if (before := self.grid.best()) is None:
            return False
        for model in self.grid.models:
            self.settle(model, before.fit.moments, hasty=True)
        for model in {cell.model[0]: cell.model for cell in reversed(self.grid.leaders())}.values():
            if self.n <= SMALL_CATALOG or model == self.grid.leaders()[0].model:
                self.split_and_merge(model)
        return self.grid.score(self.grid.leaders()[0]) > self.grid.score(before) + 5 * self.tolerance

    def polished(self) -> GridCell:
        grid = self.grid
        points, best = self.tree.points, grid.best()
        if best is None or (grid.least > 1 and count_distinct(points, 2 * grid.least) < 2 * grid.least):
            # The K that was asked for leaves no sound fit, or only those that stack one component on another.
            grid.trim(0)
            start = k_means_start(Lloyd(points), self.space, grid.least, self.rng)
            return grid.overwrite(self.cell(self.begin(grid.models[0], start)))
        for cell in grid.cells():
            if grid.score(cell) > grid.score(best) - self.effort.margin:
                fit = finish(self.expect, self.space, cell.fit, self.n)
                if not self.collapsed(fit).any():
                    grid.offer(self.cell(fit))
        return grid.leaders()[0]

    # Along K

    def reach(self) -> int:
        """The K to climb to: a little past the best so far."""
        if not self.grid.open_ended:
            return self.grid.most
        k = best.k if (best := self.grid.best()) else 0
        return min(max(k + max(4, k // 4), FEWEST_TRIED), self.grid.most)

    def stride(self, k: int) -> int:
        if k < self.grid.least:
            return min(max(k, 1), self.grid.least - k)
        if self.every_k:
            return max(1, k // 20) if self.grid.open_ended else 1
        return max(1, k // 2)

    def climb(self, cell: GridCell) -> GridCell:
        stalls = 0
        while cell.k < self.reach() and stalls < 4:
            count = min(self.stride(cell.k), self.grid.most - cell.k)
            higher = self.grown(cell, count, by_splitting=stalls % 2 == 1)
            # Most newcomers collapsed. One that does may be unlucky; a hundred are not.
            stalls += count * (higher.k < cell.k + (count + 1) // 2)
            cell = higher
        return cell

    def descend(self, cell: GridCell | None) -> None:
        """Merge until K is in range and the criterion has stopped rising."""
        grid = self.grid
        while cell and cell.k > grid.least:
            merges = Merges.of(self.tree, self.exposure, self.space, cell.fit)
            saved = cell.degrees_of_freedom - self.space.degrees_of_freedom(cell.model, cell.k - 1)
            worthwhile = int(np.count_nonzero(2 * merges.costs < saved * np.log(self.n)))
            surplus = cell.k - grid.most  # Half of it goes at a time, or all if that is a small part of K.
            count = min(max(1, worthwhile, (surplus + 1) // 2, min(surplus, cell.k // 100)), cell.k - grid.least)
            higher, cell = cell, self.settle(cell.model, merges.made(count))
            if cell and higher.k <= grid.most and grid.score(cell) < grid.score(higher) + 2 * self.tolerance:
                return

    def sweep(self, model: str) -> None:
        """Carry a model's best fit to every K, up and down."""
        if cell := self.grid.best(model):
            self.climb(cell)
        while cell and cell.k > self.grid.least:
            lower = self.settle(
                model, Merges.of(self.tree, self.exposure, self.space, cell.fit).made(self.stride(cell.k))
            )
            cell = lower and self.grid.found.get((lower.k, model))

    def split_and_merge(self, model: str) -> None:
        """In turn: split half the components, add a quarter more, split them all."""
        for turn in range(self.effort.split_merges):
            if cell := self.grid.best(model):
                count = max(3, cell.k // (2, 4, 1)[turn % 3])
                self.descend(self.grown(cell, count, by_splitting=turn % 3 != 1))

    def grown(self, cell: GridCell, count: int, by_splitting: bool) -> GridCell:
        if by_splitting and cell.k:
            start = split(cell.fit, count, self.rng)
        else:
            start = self.sites.grown(self.tree, self.exposure, cell.fit, count, self.rng)
        return self.settle(cell.model, start, hasty=not self.every_k and self.n > SMALL_CATALOG) or cell

    # At one K

    def fill(self, k: int) -> None:
        """Start each model from the best fit of its kind: those of equal and of variable volume lie far apart."""
        grid = self.grid
        fresh = self.divided(k) if self.n <= TINY_CATALOG and k else None
        for model in grid.models:
            if fresh is not None:
                self.settle(model, fresh)
                if below := grid.found.get((k - 1, model)):
                    self.grown(below, 1, by_splitting=True)
            others = [cell for other in grid.models if other != model and (cell := grid.found.get((k, other)))]
            if kin := [cell for cell in others if cell.model[0] == model[0]] or others:
                self.settle(model, max(kin, key=grid.score).fit.moments, hasty=True)

    def divided(self, k: int) -> Floats:
        """A random start of even components, made by halving them again and again."""
        model = ("EII", "EEI")[self.rng.integers(2)]
        fit = self.begin(model, np.repeat(self.whole, 1 + self.space.has_background, axis=0))
        while fit.mixture.k < k:
            fit = self.begin(model, split(fit, k - fit.mixture.k, self.rng))
            fit = converge(self.expect, self.space, fit, self.tolerance, 2)
        return fit.moments

    def settle(self, model: str, start: Floats, hasty: bool = False) -> GridCell | None:
        """Run EM and record the result, less any component that collapses."""
        self.advance(1)
        fit, tolerance = self.begin(model, start), self.tolerance
        if hasty and self.n > TINY_CATALOG:
            # A fit far behind the best need not be exact: EM rests once it gains a small part of the deficit.
            tolerance = max(tolerance, (self.grid.best_bic - self.cell(fit).bic) / 100)
        cycles = CYCLES
        while True:
            fit = converge(self.expect, self.space, fit, tolerance, cycles)
            cycles //= 2  # Among thousands of components some are always collapsing, so in the end no step is taken.
            collapsed = np.flatnonzero(self.collapsed(fit))
            if not len(collapsed):
                return self.grid.offer(self.cell(fit))
            if len(collapsed) == len(fit.moments):
                return None
            if cycles:
                fit = self.begin(model, np.delete(fit.moments, collapsed, axis=0))
            else:
                fit = evaluated(self.expect, fit.mixture.without(collapsed))

    def collapsed(self, fit: MixtureFit) -> Bools:
        collapsed = self.space.collapsed(fit.mixture, self.n)
        return collapsed | self.duplicates.trapping(fit) if self.duplicates else collapsed

    def begin(self, model: str, moments: Floats) -> MixtureFit:
        return step(self.expect, self.space, model, moments)

    def cell(self, fit: MixtureFit) -> GridCell:
        return GridCell(fit, self.n, self.space.degrees_of_freedom(fit.mixture.model, fit.mixture.k))

    @cached_property
    def sites(self) -> BirthSites:
        return BirthSites.of(self.tree, self.space)
