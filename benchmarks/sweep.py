"""`find` on random kinds of field, and where it does worst: python -m benchmarks.sweep [COUNT [FIRST_SEED]]"""

import math
import sys
from dataclasses import dataclass, fields

import numpy as np

from cluster_cli import Finder, cluster
from cluster_cli.sky.cosmology import LIGHT_SPEED, Cosmology
from cluster_cli.sky.mock import Mock, MockSettings, mock_catalog
from cluster_cli.sky.mock.census import area_per_cluster
from cluster_cli.sky.sphere import unit_vectors

FEWEST_ROWS, MOST_ROWS = 30, 5000
AMPLE_SIGMA = 7  # a search of the whole field turns up about 4.5 by chance
CLEAR_SHARE = 0.7  # a match needs a half
BLENDED_SHARE = 0.15
WORST_LISTED = 10


@dataclass(frozen=True)
class Field:
    seed: int
    settings: MockSettings
    mock: Mock
    columns: dict[str, np.ndarray]  # all that a finder may see: RA, DEC, and perhaps Z and Z_ERR
    is_findable: np.ndarray  # for each true cluster

    def __str__(self) -> str:
        given = [(each.name, getattr(self.settings, each.name), each.default) for each in fields(MockSettings)]
        settings = ", ".join(f"{name}={value!r}" for name, value, default in given if value != default)
        return f"{len(self.mock.ra)} rows of {' '.join(self.columns)}; {settings}"


@dataclass(frozen=True)
class Tally:
    found: int
    missed: int
    false: int

    @property
    def f1(self) -> float:
        """1 where there was nothing to find and nothing was claimed."""
        total = 2 * self.found + self.missed + self.false
        return 2 * self.found / total if total else 1.0


def random_field(seed: int) -> Field:
    """A field in which most members, if there are any, are in clusters that an ideal finder would find."""
    rng = np.random.default_rng(seed)
    # Drawn once, so that the kinds which are often too hard stay as common as the others.
    layout = rng.choice(["none", "one", "cutout", "giant", "many"], p=[0.15, 0.08, 0.1, 0.07, 0.6])
    redshifts = rng.choice(["none", "photometric", "spectroscopic"], p=[0.24, 0.38, 0.38])
    names = ["RA", "DEC"] if redshifts == "none" else ["RA", "DEC", "Z", "Z_ERR"][: rng.integers(3, 5)]
    while True:
        sky = _random_sky(layout, redshifts, rng)
        settings = MockSettings(**sky, **_random_flaws(MockSettings(**sky), redshifts, rng))
        mock = mock_catalog(settings)
        if not FEWEST_ROWS <= len(mock.ra) <= MOST_ROWS:
            continue
        is_findable = findable(mock, settings, redshifts != "none")
        hosts = mock.truth[mock.truth >= 0]
        if layout == "none" or 2 * is_findable[hosts].sum() > len(hosts):
            columns = {name: getattr(mock, name.lower()) for name in names}
            return Field(seed, settings, mock, columns, is_findable)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(f"{low * (high / low) ** rng.random():.2g}")


def _random_sky(layout: str, redshifts: str, rng: np.random.Generator) -> dict:
    is_spectroscopic = redshifts == "spectroscopic"
    near = _log_uniform(0.02, 0.3, rng) if is_spectroscopic else _log_uniform(0.1, 0.5, rng)
    sky = {
        "seed": int(rng.integers(10**6)),
        "ra": float(rng.choice([0, rng.integers(360)], p=[0.15, 0.85])),
        "dec": float(rng.choice([90, rng.integers(-80, 80)], p=[0.05, 0.95])),
        "z_range": (near, round(near * rng.uniform(1.5, 4), 2)),
        "z_error": _log_uniform(3e-5, 3e-4, rng) if is_spectroscopic else _log_uniform(0.005, 0.04, rng),
    }
    if layout == "none":
        galaxies = int(_log_uniform(200, MOST_ROWS, rng))
        return sky | {"clusters": 0, "galaxies": galaxies, "size": _size(galaxies / _log_uniform(30, 3e4, rng), rng)}
    poorest = int(_log_uniform(6, 40, rng) if layout == "many" else _log_uniform(30, 600, rng))
    sky |= {
        "clusters": 1,
        "richness": (poorest, poorest),
        "field_fraction": 0.0 if rng.random() < 0.25 else round(rng.uniform(0.1, 0.9), 2),
        "radius": _log_uniform(0.5, 1.6, rng) if rng.random() < 0.85 else _log_uniform(0.1, 5, rng),
        "ellipticity": round(rng.uniform(0, 0.7), 1),
        "lumpiness": 0.0 if rng.random() < 0.6 else round(rng.uniform(0.1, 0.4), 2),
    }
    if layout == "many":
        richness = (poorest, int(poorest * _log_uniform(2, 30, rng)))
        sky |= {"clusters": int(_log_uniform(2, 80, rng)), "richness": richness}
    elif layout == "giant":
        sky |= {"clusters": int(rng.integers(10, 40)), "richness": (12, 3000), "richness_slope": 1.8}
    elif layout == "cutout":
        cutout = round(sky["radius"] * _log_uniform(0.7, 3, rng), 2)
        side = round(2.01 * cutout / float(Cosmology().mpc_per_degree(near)), 3)
        return sky | {"cutout": cutout, "size": (side, side)}
    area = sky["clusters"] * area_per_cluster(MockSettings(**sky)) * _log_uniform(0.7, 10, rng)
    return sky | {"size": _size(area, rng)}


def _size(area: float, rng: np.random.Generator) -> tuple[float, float]:
    stretch = 1 if rng.random() < 0.6 else _log_uniform(1, 3, rng)
    return round(min(area**0.5 * stretch, 360), 3), round(min(area**0.5 / stretch, 180), 3)


def _random_flaws(sky: MockSettings, redshifts: str, rng: np.random.Generator) -> dict:
    def share(low: float, high: float) -> float:
        return round(rng.uniform(low, high), 2)

    narrowest = min(sky.size)
    reach = sky.radius / float(Cosmology().mpc_per_degree(sky.z_range[1]))
    steps = [step for step in (0.01, 0.001, 0.0001) if step <= min(reach / 4, narrowest / 20)]
    flaws = [
        {"masked": share(0.05, 0.3), "mask_radius": round(min(narrowest * _log_uniform(1, 5, rng), 600), 3)},
        {"shallow": share(0.3, 0.7), "shallow_area": share(0.3, 0.7)},
        # Never both: among rounded positions, nothing tells a repeat from a neighbour.
        {"repeats": _log_uniform(0.05, 1, rng), "repeat_offset": float(rng.choice([0, 0.1, 0.3]))}
        if rng.random() < 0.5
        else {"position_step": max(steps, default=0.0)},
    ]
    if sky.clusters != 1:
        flaws.append({"pointings": int(rng.integers(2, 13))})
    if redshifts != "none":
        flaws += [{"outliers": share(0.02, 0.1)}, {"missing": share(0.05, 0.3)}]
        flaws.append({"z_step": float(rng.choice([0.01, 0.02] if redshifts == "photometric" else [1e-4, 1e-3]))})
    if redshifts == "photometric":
        pile = {"pile": share(0.05, 0.15), "pile_z": share(*sky.z_range)}
        flaws.append(pile if rng.random() < 0.8 else pile | {"pile": 1.0, "pile_width": 0.0})
    rate = rng.choice([0, 0.2, 0.4], p=[0.15, 0.55, 0.3])
    return {name: value for flaw in flaws if rng.random() < rate for name, value in flaw.items()}


def findable(mock: Mock, settings: MockSettings, has_z: bool) -> np.ndarray:
    """Whether some cylinder of each cluster's true place, shape and depth picks it out, cleanly and beyond doubt."""
    once, clusters = ~mock.is_repeat, mock.clusters
    vectors, z, truth = unit_vectors(mock.ra[once], mock.dec[once]), mock.z[once], mock.truth[once]
    depth = np.hypot(np.hypot(clusters.dispersion / LIGHT_SPEED, settings.z_error), settings.z_step / 12**0.5)
    is_findable = np.zeros(len(clusters.z), bool)
    for number in np.unique(truth[truth >= 0]):
        axes = np.array([clusters.major[number], clusters.minor[number]])
        radius = np.hypot(*(axes @ vectors.T / (axes**2).sum(axis=1, keepdims=True)))
        is_near = vectors @ clusters.centre[number] > 0
        if has_z and settings.pile < 1:
            is_near &= ~(np.abs(z - clusters.z[number]) > 2.5 * depth[number] * (1 + clusters.z[number]))
        inside = is_near & (radius <= np.linspace(0.3, 1.1, 9)[:, None])
        total, own = inside.sum(axis=1), (inside & (truth == number)).sum(axis=1)
        blended = (inside & (truth >= 0)).sum(axis=1) - own
        others = total - own + 1  # An empty cylinder does not show that none were to be expected.
        log_ratio = (own + others) * np.log1p(own / others) - own
        is_clear = (own >= CLEAR_SHARE * np.maximum(total, np.sum(truth == number))) & (blended <= BLENDED_SHARE * own)
        is_findable[number] = np.any(is_clear & (2 * log_ratio >= AMPLE_SIGMA**2))
    return is_findable


def tally(field: Field, labels: np.ndarray) -> Tally:
    """A match shares over half of both sides. A claim that owes a third to unfindable clusters is not judged."""
    once = ~field.mock.is_repeat
    truth, labels = field.mock.truth[once], np.maximum(np.asarray(labels)[once], -1)
    shared = np.zeros((labels.max() + 2, len(field.is_findable) + 1), int)
    np.add.at(shared, (labels + 1, truth + 1), 1)
    claimed, members, shared = shared.sum(axis=1)[1:], shared.sum(axis=0)[1:], shared[1:, 1:]
    is_right = (2 * shared > np.maximum(claimed[:, None], members))[:, field.is_findable].any(axis=1)
    is_excused = 3 * shared[:, ~field.is_findable].sum(axis=1) >= claimed
    found = int(is_right.sum())
    return Tally(found, int(field.is_findable.sum()) - found, int(np.sum(~is_right & ~is_excused)))


def found_labels(field: Field) -> np.ndarray:
    result = cluster(field.columns, Finder())
    return np.asarray(result.catalog[result.label_column])


def mean_and_worst_tenth(tallies: list[Tally]) -> tuple[float, float]:
    scores = np.sort([each.f1 for each in tallies])
    return float(scores.mean()), float(scores[: math.ceil(len(scores) / 10)].mean())


def print_sweep(count: int = 300, first_seed: int = 0) -> None:
    drawn = map(random_field, range(first_seed, first_seed + count))
    results = [(tally(field, found_labels(field)), field.seed, str(field)) for field in drawn]
    mean, worst = mean_and_worst_tenth([result[0] for result in results])
    print("\n| Random fields | Mean F1 | Mean of the worst tenth |\n| --- | --- | --- |")
    print(f"| {count} | {mean:.3f} | {worst:.3f} |")
    print("\n| Seed | F1 | Found | Missed | False | Field |\n|" + " --- |" * 6)
    for each, seed, field in sorted(results, key=lambda result: result[0].f1)[:WORST_LISTED]:
        print(f"| {seed} | {each.f1:.2f} | {each.found} | {each.missed} | {each.false} | {field} |")


if __name__ == "__main__":
    print_sweep(*map(int, sys.argv[1:]))
