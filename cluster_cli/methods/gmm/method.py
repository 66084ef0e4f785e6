"""The `gmm` method: choose a mixture on a sample, finish it on every galaxy, and label them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cluster_cli import progress
from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.schema import Columns
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between, require_choice, require_distinct
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.gmm import bayesian
from cluster_cli.methods.gmm.constants import (
    CLEAR_COUNT,
    CLEAR_FIELD,
    FEWEST_FOR_FIELD,
    GIVEN_K_ROWS,
    ROWS_PER_COMPONENT,
    SEARCH_ROWS,
    SLIGHT_COUNT,
    SLIGHT_FIELD,
    STRONG_EVIDENCE,
)
from cluster_cli.methods.gmm.em import Expectation, finish, step
from cluster_cli.methods.gmm.expectation import BLOCK, Gaussians, Sums, weighted_sums
from cluster_cli.methods.gmm.grid import CRITERIA, Grid, GridCell, bic
from cluster_cli.methods.gmm.mixture import MODELS, Space
from cluster_cli.methods.gmm.modes import Modes, merged_modes
from cluster_cli.methods.gmm.search import Search
from cluster_cli.methods.gmm.solution import Solution
from cluster_cli.methods.survey import Tiles
from cluster_cli.sky.coverage import Coverage
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.footprint import MAX_HULL_DIMENSIONS, footprint
from cluster_cli.sky.order import canonical_order, canonical_sample, canonical_tree

MAX_COMPONENTS = 50_000
MAX_COLUMNS = 100
MAX_RESPONSIBILITIES = 200_000_000


@dataclass(frozen=True)
class Outcome:
    """All that is known of a fit before the galaxies are labelled. It is small, and can be pickled."""

    solution: Solution
    grid: Columns
    parameters: dict[str, object]
    statistics: dict[str, object]
    notes: tuple[str, ...]

    def reported(self, ranked: Clustering, field: Field, ranked_groups: Ints) -> Clustering:
        idle = len(np.unique(self.solution.groups)) - len(ranked_groups)
        notes = (f"Not every component makes a cluster: no galaxy prefers {idle:,} of them.",) * (idle > 0)
        tables = {"bic": self.grid, **self.solution.tables(field, ranked_groups)}
        return replace(
            ranked, tables=tables, parameters=self.parameters, statistics=self.statistics, notes=self.notes + notes
        )


@dataclass(frozen=True)
class GaussianMixture(Method):
    """Left as None, `background` and `merge_modes` are off, unless the task is to find clusters on the sky."""

    k: int | tuple[int, int] | None = None
    models: tuple[str, ...] = MODELS
    criterion: str = "bic"
    background: bool | None = None
    merge_modes: bool | None = None
    bayesian: bool = False
    responsibilities: bool = False

    name = "gmm"

    def check(self) -> None:
        least, most = self.k_range
        require_between("-k", least, 1, MAX_COMPONENTS)
        require_between("-k", most, 1, bayesian.MAX_COMPONENTS if self.bayesian and self.k else MAX_COMPONENTS)
        if least > most:
            raise UsageError(f"-k {least}:{most} is an empty range; give MIN:MAX")
        for model in self.models or ("",):
            require_choice("--model", model, MODELS)
        require_choice("--criterion", self.criterion, CRITERIA)
        if self.bayesian and self.background:
            raise UsageError("--bayesian has no uniform component; leave it out, or --background")
        if self.bayesian and self.models != MODELS:
            require_choice("with --bayesian, --model", ",".join(self.models), tuple(bayesian.COVARIANCE_TYPES))

    @property
    def k_range(self) -> tuple[int, int]:
        if self.k is None:
            return 1, MAX_COMPONENTS
        return self.k if isinstance(self.k, tuple) else (self.k, self.k)

    @property
    def side_tables(self) -> tuple[str, ...]:
        return ("bic", "components", "modes") + ("responsibilities",) * self.responsibilities

    def fit(self, field: Field, seed: int) -> Clustering:
        n = len(field.points)
        self._require_room(n, self.k_range[0])
        require_distinct(field.points, self.k_range[0])
        order = canonical_order(field.points)
        tree, sample = canonical_tree(field.points, order, BLOCK), field.take(order[spread_rows(n, self.sample_size)])
        del order
        outcome = self.solve(sample, n, partial(_expectation, tree), seed)
        solution = outcome.solution
        self._require_room(n, solution.fit.mixture.k)
        clustering = solution.clustering(tree)
        shares = solution.responsibilities(tree) if self.responsibilities else None
        del tree  # Ranking needs its room.
        ranked_groups = clustering.by_size()
        clustering = outcome.reported(clustering.keeping(ranked_groups), field, ranked_groups)
        if shares is None:
            return clustering
        return replace(
            clustering, galaxy_tables={"responsibilities": solution.responsibility_columns(shares, ranked_groups)}
        )

    @property
    def obstacle_to_tiles(self) -> str:
        return "--bayesian" if self.bayesian else "--responsibilities" if self.responsibilities else ""

    @property
    def obstacle_to_groups(self) -> str:
        return "--responsibilities has a column for each component" if self.responsibilities else ""

    def fit_tiles(self, tiles: Tiles, seed: int) -> Clustering:
        """Each round, every part sums its statistics and the mixture is updated from them all."""
        sample = tiles.on_sample(canonical_sample, self.sample_size, "Sampling")
        require_distinct(sample.points, self.k_range[0])
        on_parts = tiles.indexed(_tree)

        def expect(space: Space, gaussians: Gaussians) -> Sums:
            likelihoods, certainties, products = zip(*on_parts(partial(_sums, space, gaussians)), strict=True)
            return Sums(sum(likelihoods), sum(certainties), np.asarray(sum(products)))

        outcome = self.solve(sample, tiles.count, lambda space: partial(expect, space), seed)
        assigned = tiles.assign(partial(_likeliest, outcome.solution))
        anyone = _likeliest(outcome.solution, sample.take(slice(1)))  # It has the centres and columns of them all.
        groups = replace(
            anyone, labels=assigned.labels, fragments=assigned.fragments, membership=None, galaxy_columns=()
        )
        return outcome.reported(groups.ranked(), sample, groups.by_size())

    def options(self) -> dict[str, Any]:
        options = super().options()
        if isinstance(self.k, tuple):
            options["k"] = "{}:{}".format(*self.k)
        return {
            "model" if name == "models" else name: value
            for name, value in options.items()
            if name != "responsibilities"
        }

    @property
    def sample_size(self) -> int:
        """Of the rows that the search sees."""
        least, most = self.k_range
        return min(max(GIVEN_K_ROWS, ROWS_PER_COMPONENT * most), SEARCH_ROWS) if least == most else SEARCH_ROWS

    def solve(self, sample: Field, n: int, expectation: Callable[[Space], Expectation], seed: int) -> Outcome:
        """Fit a catalog of `n` galaxies, given a `sample` of them and the E step over all of it."""
        with progress.task("Trying mixtures") as advance:
            search = self._search(sample, np.random.default_rng(seed), advance)
            best = search.winner()
        space, expect = search.space, expectation(search.space)
        if self.bayesian:
            most = self.k_range[1] if self.k else min(best.k * 3 // 2 + 2, bayesian.MAX_COMPONENTS)
            moments, converged = bayesian.variational(sample.points, best.fit, most, seed)
            fit = step(expect, space, best.model, moments)._replace(converged=converged)
        else:
            with progress.task("Fitting") as advance:
                fit = finish(lambda gaussians: (advance(1), expect(gaussians))[1], space, best.fit, n)
            if n == search.n:
                search.grid.overwrite(search.cell(fit))

        mixture = fit.mixture
        merged = self._finds_clusters(sample) if self.merge_modes is None else self.merge_modes
        collapsed = space.collapsed(mixture, n) & (not self.bayesian)  # Its priors keep a component open.
        modes, groups = Modes.of(mixture, sample.points), np.arange(mixture.k)
        if merged:
            groups = merged_modes(modes, mixture) if self._finds_clusters(sample) else modes.of_component
        solution = Solution(space, fit, collapsed, modes, merged, groups)
        freedom = space.degrees_of_freedom(mixture.model, mixture.k)
        parameters = {
            "k": mixture.k,
            "model": mixture.model,
            "criterion": self.criterion,
            "background": space.has_background,
            "merge_modes": merged,
            "bayesian": self.bayesian,
        }
        statistics = {
            "model": mixture.model,
            "log_likelihood": fit.log_likelihood,
            "bic": bic(fit.log_likelihood, freedom, n),
            "df": freedom,
            "n_components": mixture.k,
            "n_modes": len(solution.modes.points),
        }
        return Outcome(solution, search.grid.table(), parameters, statistics, tuple(self._notes(search, solution, n)))

    def _finds_clusters(self, field: Field) -> bool:
        return self.k is None and field.is_sky

    def _search(self, sample: Field, rng: np.random.Generator, advance: progress.Advance) -> Search:
        """A search whose pilot model has been fitted, with a background or without."""
        points, (least, most) = sample.points, self.k_range
        n, d = points.shape
        if d > MAX_COLUMNS:
            raise ClusterError(f"gmm takes at most {MAX_COLUMNS} columns, not {d}; shorten --columns")
        models = tuple(model for model in MODELS if model in self.models)
        if self.bayesian:
            models, least, most = models[-1:], 1, min(most, bayesian.MAX_COMPONENTS)
        plain = Space.of(points, sample.is_curved, one_unit=sample.is_sky)
        if self.background and plain.flatness:
            raise ClusterError("the galaxies cover no area for a background to fill; leave out --background")

        def searched(space: Space, least: int, start: Floats | None = None) -> tuple[Search, GridCell | None]:
            grid = Grid(models, self.criterion, least, min(most, n), open_ended=self.k is None or self.bayesian)
            search = Search(points, space, grid, rng, advance)
            return search, search.run_pilot(start)

        is_open = self.background is None and self._finds_clusters(sample) and not self.bayesian
        if not (self.background or (is_open and n >= FEWEST_FOR_FIELD and not plain.flatness)):
            return searched(plain, least)[0]
        search, best = searched(_with_background(plain, sample), least if self.k else 0)
        field_share = best.fit.mixture.weights[-1] if best else 0
        if self.background or (field_share * n > max(CLEAR_FIELD * n, CLEAR_COUNT)):
            return search
        if best and field_share < min(max(SLIGHT_FIELD, SLIGHT_COUNT / n), CLEAR_FIELD):
            return searched(plain, least, best.fit.moments[:-1])[0]
        rival, without = searched(plain, least)
        is_better = best and without and best.bic > without.bic + STRONG_EVIDENCE
        return search if is_better else rival

    def _require_room(self, n: int, k: int) -> None:
        if self.responsibilities and n * k > MAX_RESPONSIBILITIES:
            raise ClusterError(
                f"{n:,} galaxies by {k:,} components is more than {MAX_RESPONSIBILITIES:,} responsibilities; "
                "leave out --responsibilities and use PMEM"
            )

    def _notes(self, search: Search, solution: Solution, n: int) -> Iterator[str]:
        k, (least, most) = solution.fit.mixture.k, self.k_range
        if self.bayesian and n * k > bayesian.MAX_RESPONSIBILITIES:
            yield "The variational mixture was fitted to a sample of the galaxies."
        elif search.n < n and least < most:
            yield f"K and the BIC table come from {search.n:,} of the galaxies, so poor clusters are missed; see find."
        elif search.n < n and len(search.grid.found) > 1:
            yield f"The model and the BIC table come from {search.n:,} of the galaxies."
        if least < most <= k + most // 100:  # A few of many components collapse.
            yield f"The best K is the largest tried, {k:,}; a larger one may be better."
        if search.space.has_background and self.background is None:
            yield "A uniform background fits better, so field galaxies are labelled -1 (see --no-background)."
        if self.merge_modes is None and (n_peaks := len(np.unique(solution.groups))) < k:
            yield f"{k:,} components were merged under {n_peaks:,} peaks (see --no-merge-modes)."
        if solution.collapsed.any():
            yield "Components flagged DEGENERATE hold too few distinct positions for a likelihood to mean much."
        if not solution.fit.converged:
            yield "The fit was stopped while its likelihood still crept up."


def _tree(field: Field) -> Tree:
    return build_tree(field.points, BLOCK)


def _expectation(tree: Tree, space: Space) -> Expectation:
    return partial(weighted_sums, tree, exposure=space.log_exposure(tree.points))


def _sums(space: Space, gaussians: Gaussians, tree: Tree) -> Sums:
    return _expectation(tree, space)(gaussians)


def _likeliest(solution: Solution, field: Field) -> Clustering:
    return solution.clustering(_tree(field))


def _with_background(space: Space, field: Field) -> Space:
    if isinstance(field, SkyField):
        coverage, has_line_of_sight = Coverage.of(field), field.line_of_sight_scale is not None
        return replace(space, volume=coverage.volume, has_line_of_sight=has_line_of_sight, exposure=coverage.exposure)
    if field.points.shape[1] > MAX_HULL_DIMENSIONS:
        return replace(space, volume=float(np.ptp(field.points, axis=0).prod()))
    return replace(space, volume=footprint(field).volume)
