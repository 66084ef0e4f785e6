import time

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.cosmology import Planck18
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest, norm

from cluster_cli import match
from cluster_cli.report.matching.assignment import best_pairs
from cluster_cli.report.matching.bins import Bins, round_edges


def by_trying_all(costs, row=0, taken=()):
    """Minus the number of pairs, and their cost."""
    if row == len(costs):
        return 0, 0.0
    choices = [by_trying_all(costs, row + 1, taken)]
    for column in set(np.flatnonzero(np.isfinite(costs[row]))) - set(taken):
        count, cost = by_trying_all(costs, row + 1, (*taken, column))
        choices.append((count - 1, cost + costs[row, column]))
    return min(choices)


def by_dense_assignment(costs):
    chosen = costs[linear_sum_assignment(np.where(np.isfinite(costs), costs, 1e6))]
    return -np.isfinite(chosen).sum(), chosen[np.isfinite(chosen)].sum()


@pytest.mark.parametrize(("oracle", "size"), [(by_trying_all, 6), (by_dense_assignment, 120)])
def test_the_assignment_is_the_best(oracle, size):
    rng = np.random.default_rng(1)
    for trial in range(120):
        shape = rng.integers(1, size + 1, 2)
        costs = rng.integers(0, 3, shape) / 2 if trial % 2 else rng.random(shape)  # with ties, and without
        costs[rng.random(shape) > rng.uniform(0.5, 5) / shape.max()] = np.inf
        left, right = np.nonzero(np.isfinite(costs))
        chosen = best_pairs(left, right, costs[left, right])
        assert len({*left[chosen]}) == len({*right[chosen]}) == len(chosen)
        assert (-len(chosen), costs[left, right][chosen].sum()) == pytest.approx(oracle(costs))


def scattered(rng, n, ra=150, dec=2, degrees=1.0):
    centre = SkyCoord(ra, dec, unit="deg")
    places = centre.directional_offset_by(rng.uniform(0, 360, n) * u.deg, degrees * np.sqrt(rng.random(n)) * u.deg)
    return {"RA": places.ra.deg, "DEC": places.dec.deg, "Z": rng.uniform(0.05, 0.3, n)}


@pytest.mark.parametrize("centre", [(150, 2), (0, -30), (10, 89.9)])
@pytest.mark.parametrize("radius", [6 * u.arcmin, 1 * u.Mpc])
def test_pairs_on_the_sphere_are_those_of_a_brute_force(centre, radius):
    rng = np.random.default_rng(2)
    found, known = scattered(rng, 230, *centre), scattered(rng, 200, *centre)
    found["Z"][:30] = known["Z"][:30] = np.nan
    ours, theirs = (SkyCoord(side["RA"], side["DEC"], unit="deg") for side in (found, known))
    offsets = ours[:, None].separation(theirs)
    if radius.unit == u.Mpc:
        of_found, of_known = (Planck18.kpc_proper_per_arcmin(np.nan_to_num(side["Z"])) for side in (found, known))
        scale = np.where(of_known > 0, of_known, of_found[:, None])
        offsets = np.where(scale > 0, offsets * scale, np.inf * u.Mpc)
    across, along = (offsets / radius).to_value(""), (found["Z"][:, None] - known["Z"]) / (1 + known["Z"]) / 0.05
    costs = np.where((across <= 1) & ~(abs(along) > 1), across**2 + np.nan_to_num(along**2, nan=1 / 3), np.inf)

    result = match(found, known, radius=radius, dz=0.05)
    pairs = result.table[result.table["STATUS"] == "pair"]
    rows = pairs["FOUND_ROW"], pairs["KNOWN_ROW"]
    assert (-result.n_matched, costs[rows].sum()) == pytest.approx(by_dense_assignment(costs))
    measured = pairs["SEP_MPC" if radius.unit == u.Mpc else "SEP"].quantity
    assert u.allclose(measured, offsets[rows], rtol=1e-5)
    assert np.allclose(np.ma.filled(pairs["DZ"], np.nan), 0.05 * along[rows], equal_nan=True)
    assert (result.completeness, result.purity) == (len(pairs) / 200, len(pairs) / 230)
    assert sorted(result.table["FOUND_ROW"])[-230:] == [*range(230)] and len(result.table) == 430 - len(pairs)


@pytest.mark.parametrize("radius", ["3arcmin", "0.5Mpc"])
def test_chance_is_what_unrelated_lists_give(radius):
    rng = np.random.default_rng(3)
    found, known = (scattered(rng, 20_000, degrees=10) for _ in range(2))
    unrelated = match(found, known, radius=radius)
    assert unrelated.n_chance == pytest.approx(unrelated.n_matched, rel=0.06)
    itself = match(known, known, radius=radius)
    assert itself.n_matched == 20_000 and itself.n_chance == pytest.approx(unrelated.n_matched, rel=0.06)


def test_long_and_crowded_lists_take_seconds():
    rng = np.random.default_rng(4)
    found, known = (scattered(rng, 100_000, degrees=20) for _ in range(2))
    started = time.process_time()
    assert match(found, known, radius="0.1deg", no_z=True).completeness > 0.6  # 2.5 rivals for each cluster
    assert time.process_time() - started < 20


def test_round_edges_hold_every_value_in_a_few_bins():
    rng = np.random.default_rng(5)
    for _ in range(300):
        values = (rng.random(rng.integers(1, 300)) * 30).round(rng.integers(0, 3)) * 10.0 ** rng.integers(-3, 15)
        for some, logarithmic in ((values, False), (-values, False), (values + values.max() / 500 + 1e-9, True)):
            edges = round_edges(some, logarithmic)
            assert edges[0] <= some.min() < edges[1] and some.max() <= edges[-1] and len(edges) < 16


def test_the_interval_is_wilson_s():
    bins = Bins("purity", "Z", np.arange(4.0), np.array([7, 3, 40]), np.array([2, 3, 0]))
    for n, k, *interval in zip(bins.n, bins.n_matched, *bins.interval, strict=True):
        assert interval == pytest.approx([*binomtest(k, n).proportion_ci(2 * norm.cdf(1) - 1, "wilson")])
