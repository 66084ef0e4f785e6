"""`find` with no options, beside peers that are tuned against the truth, and on other kinds of mock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from astropy.io import fits
from sklearn.cluster import HDBSCAN, MeanShift

from benchmarks.finding import find, labels_of
from benchmarks.harness import Skipped, real_catalog
from benchmarks.tables import heading, row
from cluster_cli import Result
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.fof import FriendsOfFriends
from cluster_cli.report.scores import score
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.footprint import sky_area
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import ra_dec
from tests.support import is_in_own_cluster

PEER_SEEDS, OWN_SEEDS, UNIFORM_SEEDS = 5, 5, 20
Trials = Iterator[tuple[str, np.ndarray]]  # a peer's settings and labels


@dataclass(frozen=True)
class Catalog:
    field: SkyField
    truth: np.ndarray
    min_members: int = 1


def mocks(seeds: int, use_z: bool = True, first_seed: int = 0, **settings: object) -> list[Catalog]:
    drawn = [mock_catalog(MockSettings(seed=first_seed + seed, **settings)) for seed in range(seeds)]
    return [Catalog(SkyField.of(mock.ra, mock.dec, mock.z if use_z else None), mock.truth) for mock in drawn]


def des() -> list[Catalog]:
    table = np.load(real_catalog("truth/des_field.npy"))
    return [Catalog(SkyField.of(table["RA"], table["DEC"]), table["MEM_MATCH_ID"].astype(int))]


def eco() -> list[Catalog]:
    table = fits.getdata(real_catalog("truth/eco_mock.fits"))
    return [Catalog(SkyField.of(table["RA"], table["DEC"], table["Z"].astype(float)), table["HALO_ID"].astype(int), 5)]


def spaces(field: SkyField) -> Iterator[tuple[str, np.ndarray]]:
    """Positions alone, and with a line-of-sight coordinate at several scales."""
    yield "no z", field.points
    for scale in () if field.z is None else (0.9, 1.3, 2.0):
        yield f"line of sight {scale} ln(1+z)", np.column_stack([field.points, scale * np.log1p(field.z)])


def mean_shift(field: SkyField) -> Trials:
    for (space, points), bandwidth in product(spaces(field), (0.04, 0.05)):
        model = MeanShift(bandwidth=bandwidth, bin_seeding=True, min_bin_freq=2).fit(points)
        is_near = np.linalg.norm(points - model.cluster_centers_[model.labels_], axis=1) <= bandwidth
        yield f"mean shift, {space}, bandwidth {bandwidth}", model.labels_
        for least in (15, 25, 40):
            labels = Clustering(np.where(is_near, model.labels_, -1)).ranked(least).labels
            yield f"mean shift, {space}, bandwidth {bandwidth}, {least} or more within it", labels


def hdbscan(field: SkyField) -> Trials:
    for (space, points), size in product(spaces(field), (7, 10, 14, 20)):
        yield f"HDBSCAN, {space}, size {size}", HDBSCAN(min_cluster_size=size, copy=True).fit_predict(points)


def nessie(field: SkyField) -> Trials:
    try:
        from nessie import FlatCosmology, RedshiftCatalog
    except ModuleNotFoundError:
        raise Skipped("no nessie-py") from None

    # At h = 1 the extra 1/h in Nessie's lengths drops out.
    at_unit_h = replace(field, cosmology=Cosmology("H0=100,Om0=0.3"))
    density = FriendsOfFriends(area=sky_area(field.vectors)).calibrate(at_unit_h, len(field.z)).density
    catalog = RedshiftCatalog(
        *ra_dec(field.vectors), field.z, lambda z: density.spacing(z) ** -3, FlatCosmology(1, 0.3)
    )
    catalog.set_completeness()
    for b0, r0 in product((0.06, 0.07, 0.08, 0.09, 0.1, 0.11, 0.12), (14, 18, 22, 27, 32)):
        catalog.run_fof(b0, r0)
        yield f"Nessie, b0 {b0}, R {r0}", np.array(catalog.group_ids)


def mean_scores(catalogs: list[Catalog], labellings: list[np.ndarray]) -> np.ndarray:
    """F1, ARI and S."""
    scores = [score(c.truth, labels, c.min_members) for c, labels in zip(catalogs, labellings, strict=True)]
    return np.mean([(each.f1, each.ari, each.s) for each in scores], axis=0)


def tuned(peer: Callable[[SkyField], Trials], catalogs: list[Catalog]) -> list[tuple[str, np.ndarray]]:
    """The settings with the best mean F1, without redshifts and with them."""
    runs = [dict(peer(catalog.field)) for catalog in catalogs]
    scores = {setting: mean_scores(catalogs, [run[setting] for run in runs]) for setting in runs[0]}
    kinds = [[setting for setting in scores if ("no z" in setting) == is_flat] for is_flat in (True, False)]
    best = [max(kind, key=lambda setting: scores[setting][0]) for kind in kinds if kind]
    return [(setting, scores[setting]) for setting in best]


def found(catalogs: list[Catalog]) -> list[Result]:
    return [find(*ra_dec(catalog.field.vectors), catalog.field.z) for catalog in catalogs]


TARGETS = [
    ("DES field, positions only", des, "F1 0.95, ARI 0.93", (mean_shift, hdbscan)),
    ("Mocks, members only", lambda: mocks(PEER_SEEDS, field_fraction=0), "F1 0.95", (mean_shift, hdbscan)),
    ("Mocks, 60% field", lambda: mocks(PEER_SEEDS), "F1 0.92", (mean_shift, hdbscan)),
    ("ECO mock, haloes of 5 or more", eco, "F1 0.84, S 0.45", (nessie,)),
]
VARIATIONS = {
    "60% field": {},
    "The same from positions alone": {"use_z": False},
    "90% field": {"field_fraction": 0.9},
    "Spectroscopic, 100 groups of 5 to 100": {"z_error": 0.0001, "richness": (5, 100), "clusters": 100},
    "10% outliers, 20% with no redshift, holes": {"outliers": 0.1, "missing": 0.2, "holes": 15},
    "Ellipticity up to 0.8": {"ellipticity": 0.8},
    "Ten times larger, at the pole": {"radius": 10.0, "dec": -90.0},
    "Ten times smaller": {"radius": 0.1},
}
UNIFORM = {
    "1,920 galaxies with redshifts": {},
    "The same from positions alone": {"use_z": False},
    "200 galaxies with redshifts": {"galaxies": 200},
    "5,000 positions, a fifth of the area in holes": {"use_z": False, "galaxies": 5000, "holes": 20},
}


def print_targets(targets: list = TARGETS) -> None:
    heading("Catalog", "Method", "F1", "ARI", "S")
    for name, load, target, peers in targets:
        try:
            catalogs = load()
            ours = "**find**" + f" (target: {target})" * bool(target)
            row(name, ours, *mean_scores(catalogs, [*map(labels_of, found(catalogs))]))
            for peer in peers:
                for setting, scores in tuned(peer, catalogs):
                    row("", setting, *scores)
        except Skipped as reason:
            row(name, f"skipped: {reason}", "", "", "")


def print_variations() -> None:
    heading("Mocks", "F1", "ARI", "S")
    claimed, is_right = [], []
    for name, settings in VARIATIONS.items():
        catalogs = mocks(OWN_SEEDS, **settings)
        results = found(catalogs)
        row(name, *mean_scores(catalogs, [*map(labels_of, results)]))
        for catalog, result in zip(catalogs, results, strict=True):
            labels = labels_of(result)
            claimed.append(result.catalog["PMEM"][labels >= 0])
            is_right.append(is_in_own_cluster(catalog.truth, labels)[labels >= 0])

    heading("PMEM", "Galaxies", "Share that are members")
    claimed, is_right = np.concatenate(claimed), np.concatenate(is_right)
    for low, high in ((0.55, 0.65), (0.65, 0.75), (0.75, 0.85), (0.85, 0.95), (0.95, 1)):
        within = (claimed > low) & (claimed <= high)
        row(f"{low} to {high}", f"{within.sum():,}", is_right[within].mean())


def print_false_clusters() -> None:
    heading("Uniform fields", f"Clusters in {UNIFORM_SEEDS} fields (target: at most {UNIFORM_SEEDS // 5})")
    for name, settings in UNIFORM.items():
        row(name, sum(len(result.summary) for result in found(mocks(UNIFORM_SEEDS, field_fraction=1, **settings))))
