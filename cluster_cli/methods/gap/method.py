"""The settings of `gap`, the sweep over K, and the labels at the K that it picks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import count_distinct, require_between, require_choice
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.gap.constants import (
    DEFAULT_K_LIMIT,
    MOST_DEFAULT_RESTARTS,
    PILOT_REFERENCES,
    RESTART_BUDGET,
    SAMPLE_ROWS,
)
from cluster_cli.methods.gap.dispersion import CLUSTERERS, Clusterer
from cluster_cli.methods.gap.pair_distances import METRICS
from cluster_cli.methods.gap.ranges import MAX_K, around, default_ends, k_grid
from cluster_cli.methods.gap.references import SHAPES, Randoms, Sampler, reference_sampler
from cluster_cli.methods.gap.rules import DEFAULT_RULE, RULES, Curve
from cluster_cli.sky.field import Field
from cluster_cli.sky.order import canonical_sample

MAX_REFERENCES, MAX_RESTARTS = 10_000, 1000


@dataclass(frozen=True)
class Gap(Method):
    k_max: int | None = None
    references: int = 20
    method: str = "kmeans"
    reference: str | Randoms | None = None  # by default the hull on the sky, and pca for plain columns
    rule: str | None = None  # by default global-se, or K = 1 where the curve is flat
    metric: str = METRICS[0]
    restarts: int | None = None
    mean_of_restarts: bool = False

    name = "gap"

    def check(self) -> None:
        require_between("--k-max", self.k_max, 1, MAX_K)
        require_between("--references", self.references, 1, MAX_REFERENCES)
        require_between("--restarts", self.restarts, 1, MAX_RESTARTS)
        require_choice("--method", self.method, CLUSTERERS)
        require_choice("--rule", self.rule or DEFAULT_RULE, RULES)
        require_choice("--metric", self.metric, METRICS)
        if isinstance(self.reference, str):
            require_choice("--reference", self.reference, SHAPES)

    @property
    def side_tables(self) -> tuple[str, ...]:
        return ("gap",)

    def fit(self, field: Field, seed: int) -> Clustering:
        curve = self.curve(field, seed)
        picks = {rule: curve.pick(rule) for rule in RULES}
        answer = curve.pick(self.rule)
        k = answer or int(curve.k[-1])
        k_range = curve.plausible(self.rule)
        labelled = Clusterer(self.method, self.metric).at(k).fit(field, seed)
        reference = self._reference(field)
        return replace(
            labelled,
            unconverged=labelled.unconverged if answer else np.ones(labelled.n_clusters, bool),
            tables={"gap": _table(curve, picks)},
            parameters={
                **vars(self),
                "k": k,
                "k_range": list(k_range),
                "k_max": int(curve.k[-1]),
                "reference": reference.name if isinstance(reference, Randoms) else reference,
                "rule": self.rule or DEFAULT_RULE,
                "restarts": self._restarts(field),
            },
            statistics={"picks": picks, "still_rising": answer is None},
            notes=(*self._notes(picks, answer, k, len(field.points), k_range), *labelled.notes),
        )

    def options(self) -> dict[str, Any]:
        return super().options() | ({"reference": self.reference.name} if isinstance(self.reference, Randoms) else {})

    def curve(self, field: Field, seed: int) -> Curve:
        field = canonical_sample(field)
        points = field.points
        if len(points) > SAMPLE_ROWS:
            points = points[np.random.default_rng(seed).choice(len(points), SAMPLE_ROWS, replace=False)]
        if count_distinct(points, 2) == 1:
            return Curve(np.array([1]), np.array([-np.inf]), np.zeros((1, 1)))
        setting = field, points, reference_sampler(field, self._reference(field)), seed
        sweep = partial(self._sweep, *setting)
        if self.k_max:
            # At K = N even the references have no scatter left to compare.
            return sweep(np.arange(1, 1 + count_distinct(points, min(self.k_max, len(points) - 1))))

        def with_more(curve: Curve, ks: Ints) -> Curve:
            ks = np.setdiff1d(ks, curve.k)
            return curve.joined(sweep(ks)) if len(ks) else curve

        first_end, last_end = default_ends(points, DEFAULT_K_LIMIT[self.method])
        curve, beyond = sweep(k_grid(1, first_end)), k_grid(first_end, last_end)[1:]
        if curve.pick(self.rule) is None:
            curve = with_more(curve, beyond)
        elif (
            len(beyond)
            and replace(self, references=PILOT_REFERENCES)._sweep(*setting, beyond).gap.max() > curve.gap.max()
        ):
            # Among a few galaxies a piece, rounded values and close pairs lift the curve: only a peak counts there.
            longer = with_more(curve, beyond)
            curve = longer if longer.peaks_beyond(first_end) else curve
        return with_more(curve, around(curve.k, curve.pick(self.rule)))

    def _sweep(self, field: Field, points: Floats, draw: Sampler, seed: int, ks: Ints) -> Curve:
        clusterer, restarts = Clusterer(self.method, self.metric), self._restarts(field)

        def dispersions(task: int) -> Floats:
            which, restart = divmod(task, restarts)  # Set 0 is the data.
            sample = draw(len(points), np.random.default_rng([seed, 0, which])) if which else points
            return clusterer.dispersions(field, sample, ks, np.random.default_rng([seed, 1 + restart, which]))

        runs = thread_map(dispersions, range((1 + self.references) * restarts), "Gap")
        with np.errstate(divide="ignore"):
            logs = np.log(runs).reshape(-1, restarts, len(ks))
        log_w = logs.mean(axis=1) if self.mean_of_restarts else logs.min(axis=1)
        return Curve(ks, log_w[0], log_w[1:])

    def _reference(self, field: Field) -> str | Randoms:
        return self.reference or ("hull" if field.is_sky else "pca")

    def _restarts(self, field: Field) -> int:
        """The same for data and references: more starts for the data alone would pass for clustering."""
        return self.restarts or (
            min(MOST_DEFAULT_RESTARTS, 1 + RESTART_BUDGET // len(field.points)) if self.method == "kmeans" else 1
        )

    def _notes(
        self, picks: dict[str, int | None], answer: int | None, k: int, n_rows: int, k_range: tuple[int, int | None]
    ) -> list[str]:
        notes, rule = [], self.rule or DEFAULT_RULE
        if n_rows > SAMPLE_ROWS:
            notes.append(f"The gap curve is that of {SAMPLE_ROWS:,} galaxies drawn at random.")
        if answer is None:
            notes.append(
                f"The gap is still rising at K = {k:,}, the end of the range: a lower bound, not an answer. "
                "The catalog is labelled there and flagged UNCONVERGED; raise --k-max, or use find."
            )
        notes += _range_notes(k, *k_range)
        is_overruled = answer != picks[rule]
        if is_overruled:
            notes.append("No K beats K = 1 by more than chance would, so the catalog is taken as unclustered.")
        if len(set(picks.values())) > 1:
            verdicts = ", ".join(f"{name} {pick or 'still rising'}" for name, pick in picks.items())
            followed = "" if is_overruled else f" The labels follow {rule}; --rule chooses another."
            notes.append(f"The rules disagree: {verdicts}.{followed}")
        return notes


def _range_notes(k: int, least: int, most: int | None) -> list[str]:
    if most is None:
        return [f"The gap cannot tell K = {k:,} from any K of {least:,} or more."] if least < k else []
    return [f"The gap cannot tell K = {k:,} from others between {least:,} and {most:,}."] if least < most else []


def _table(curve: Curve, picks: dict[str, int | None]) -> Columns:
    picked_by = [" ".join(rule for rule, pick in picks.items() if pick == k) for k in curve.k]
    return [
        Column("K", curve.k, "", "meta.number", "Number of clusters"),
        Column("LOG_W", curve.log_w, description="ln W of the data"),
        Column("LOG_W_REF", curve.reference_log_w.mean(axis=0), description="Mean ln W of the references"),
        Column("GAP", curve.gap, "", "stat.value", "LOG_W_REF - LOG_W"),
        Column("GAP_ERR", curve.error, "", "stat.error", "The references' scatter times sqrt(1 + 1/B)"),
        Column("RULES", np.array(picked_by), "", "meta.note", "The rules that pick this K"),
    ]
