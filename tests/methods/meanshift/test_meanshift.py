import json

import numpy as np
import pytest
from astropy.table import Table
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import MeanShift as SklearnMeanShift

from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.meanshift import MeanShift, basins, dense_cells, density, scale, tracks
from cluster_cli.methods.meanshift.ascent import Ascent
from cluster_cli.methods.meanshift.basins import ascend, find_basins
from cluster_cli.methods.meanshift.constants import Stage
from cluster_cli.methods.meanshift.kde import KernelDensity, Smoothing
from cluster_cli.methods.meanshift.lattice import find_dense_cells
from cluster_cli.report.scores import score
from cluster_cli.sky.field import SkyField, TableField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.order import canonical_sample
from tests.support import DATA, classic, partition, real_catalog

KERNELS = ["gaussian", "flat"]
# From R's LPCM 0.47-6 (Einbeck and Evers): how many of Old Faithful's 272 rows each bandwidth covers.
LPCM_COVERED = [88, 31, 54, 82, 107, 134, 163, 191, 209, 222, 240, 251, 257, 262]
LPCM_COVERED += [167, 168, 172, 174, 174, 174, 175, 176, 177, 183, 185]


def mock(**settings):
    catalog = mock_catalog(MockSettings(**settings))
    return SkyField.of(catalog.ra, catalog.dec), catalog.truth


def naive_climb(points, starts, bandwidth, kernel, on_sphere=False):
    ends, moving = starts.copy(), np.arange(len(starts))
    while len(moving):
        r2 = cdist(ends[moving], points, "sqeuclidean") / bandwidth**2
        weights = np.exp(-np.minimum(r2, 200) / 2) if kernel == "gaussian" else 1.0 * (r2 <= 1)
        means = weights @ points / weights.sum(axis=1, keepdims=True)
        if on_sphere:
            means *= np.degrees(1) / np.linalg.norm(means, axis=1, keepdims=True)
        steps = np.linalg.norm(means - ends[moving], axis=1)
        ends[moving] = means
        moving = moving[steps > 1e-7 * bandwidth]
    return ends


def galaxy_peaks(points, smoothing):
    ascent = ascend(points, smoothing)
    return ascent.peaks[ascent.peak_of] * smoothing.bandwidth


@pytest.mark.parametrize("bandwidth", [0.008, 0.02, 0.06])
def test_gaussian_basins_are_those_of_a_naive_climb(bandwidth):
    field, _ = mock(galaxies=500, clusters=6, field_fraction=0.3)
    ends = naive_climb(field.points, field.points, bandwidth, "gaussian")
    result = MeanShift(bandwidth).fit(field, 0)
    assert partition(result.labels) == partition(connected_components(cdist(ends, ends) < bandwidth / 100)[1])
    np.testing.assert_allclose(result.centres[result.labels], ends, atol=bandwidth / 100)
    assert not result.unconverged.any()


@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 1.8), ("flat", 7.5)])
def test_many_columns_climb_as_a_naive_climb_does(kernel, bandwidth):
    rng = np.random.default_rng(0)
    field = TableField.of(rng.normal(size=(200, 30)) + rng.normal(0, 2, (4, 30)).repeat(50, axis=0))
    ends = naive_climb(field.points, field.points, bandwidth, kernel)
    peaks = galaxy_peaks(field.points, Smoothing.of(field, bandwidth, kernel))
    np.testing.assert_allclose(peaks, ends, atol=bandwidth / 1000)


@pytest.mark.parametrize("columns", [1, 5])
def test_gaussian_leaps_in_other_dimensions_end_where_a_naive_climb_does(columns):
    rng = np.random.default_rng(0)
    field = TableField.of(rng.normal(size=(200, columns)) + rng.normal(0, 6 / columns, (8, columns)).repeat(25, axis=0))
    ends = naive_climb(field.points, field.points, 0.8, "gaussian")
    np.testing.assert_allclose(galaxy_peaks(field.points, Smoothing.of(field, 0.8, "gaussian")), ends, atol=1e-3)


@pytest.mark.parametrize("most", [1, 4, 40])
def test_dense_cells_are_those_of_a_plain_count(most):
    points = np.random.default_rng(0).standard_cauchy((5000, 2))
    corners = np.floor(points * 2) / 2
    _, cell_of, counts = np.unique(corners, axis=0, return_inverse=True, return_counts=True)
    cells, members, own = find_dense_cells(points, 0.5, most)
    assert len(cells) == np.sum(counts > most) > 0
    np.testing.assert_array_equal(members, np.flatnonzero(counts[cell_of] > most))
    np.testing.assert_array_equal(cells[own], corners[members])


def test_flat_modes_are_scikit_learns_but_labels_follow_the_climb():
    field, _ = mock(galaxies=400, clusters=6, field_fraction=0.2)
    result = MeanShift(0.04, "flat").fit(field, 0)
    peer = SklearnMeanShift(bandwidth=0.04).fit(field.points)
    assert result.n_clusters == len(peer.cluster_centers_)
    assert cdist(result.centres, peer.cluster_centers_).min(axis=1).max() < 1e-4
    ends = naive_climb(field.points, field.points, 0.04, "flat")
    assert np.linalg.norm(result.centres[result.labels] - ends, axis=1).max() <= 0.04
    assert partition(result.labels) != partition(peer.labels_)


@pytest.mark.parametrize(("kernel", "degrees"), [("gaussian", 8), ("gaussian", 30), ("flat", 25)])
def test_climbs_on_the_whole_sky_stay_on_the_sphere(kernel, degrees):
    rng = np.random.default_rng(0)
    field = SkyField.of(rng.uniform(0, 360, 300), np.degrees(np.arcsin(rng.uniform(-1, 1, 300))))
    smoothing = Smoothing.of(field, field.projection.distance(degrees), kernel)
    ends = naive_climb(field.points, field.points, smoothing.bandwidth, kernel, on_sphere=True)
    np.testing.assert_allclose(galaxy_peaks(field.points, smoothing), ends, atol=degrees / 100)


@pytest.mark.parametrize("stuck", [[[0, 0]], [[0, 0], [0, 0]]])
@pytest.mark.parametrize("arms", [[[1.5, 0]], [[1.1, 1.1]], [[1.1, -1.1]], [[2, 0], [0, 2]]])
def test_a_galaxy_on_a_saddle_or_in_a_pit_is_no_mode(arms, stuck):
    heaps = np.repeat(np.concatenate([arms, np.negative(arms)]), 20, axis=0)
    result = MeanShift(1).fit(TableField.of(np.concatenate([stuck, heaps])), 0)
    assert result.n_clusters == 2 * len(arms)
    assert np.linalg.norm(result.centres, axis=1).min() > 1


def test_accelerated_climbs_end_where_plain_ones_do_in_fewer_steps():
    field, _ = mock(galaxies=3000)
    smoothing = Smoothing.of(field, 0.015, "gaussian")
    galaxies = smoothing.in_bandwidths(field.points)
    plain = KernelDensity(build_tree(galaxies), smoothing, accelerated=False).climb(galaxies, Stage(max_steps=10**5))
    quick = KernelDensity(build_tree(galaxies), smoothing).climb(galaxies, Stage())
    np.testing.assert_allclose(quick.positions, plain.positions, atol=0.01)
    assert 3 * quick.steps.sum() < plain.steps.sum()


@pytest.mark.parametrize(
    ("kernel", "bandwidth"), [("gaussian", 0.02), ("gaussian", 0.1), ("flat", 0.05), ("flat", 0.2)]
)
def test_shortcuts_in_dense_cells_keep_the_basins(kernel, bandwidth):
    field, _ = mock(galaxies=12_000, clusters=12, field_fraction=0.2)
    ends = naive_climb(field.points, field.points[:100], bandwidth, kernel)
    peaks = galaxy_peaks(field.points, Smoothing.of(field, bandwidth, kernel))
    tolerance = 0.025 if kernel == "gaussian" else 0.01
    assert np.mean(np.linalg.norm(peaks[:100] - ends, axis=1) < tolerance * bandwidth) >= 0.99


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_size_of_batches_changes_nothing(kernel, monkeypatch):
    field, _ = mock(galaxies=12_000, clusters=12, field_fraction=0.2)
    smoothing = Smoothing.of(field, 0.03, kernel)
    expected = galaxy_peaks(field.points, smoothing)
    for module, name in [(basins, "_CHUNK"), (dense_cells, "_CELLS"), (dense_cells, "_MEMBERS")]:
        monkeypatch.setattr(module, name, 70)
    for module in ("ascent", "kde", "lattice"):
        monkeypatch.setattr(f"cluster_cli.methods.meanshift.{module}._CHUNK", 700)
    monkeypatch.setattr(basins, "_BATCH", 1000)
    np.testing.assert_array_equal(galaxy_peaks(field.points, smoothing), expected)


@pytest.mark.parametrize("curved", [False, True])
@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 0.015), ("flat", 0.04)])
def test_a_climb_depends_only_on_the_galaxies_in_its_reach(kernel, bandwidth, curved):
    field, _ = mock(galaxies=20_000, clusters=12, size=(2, 0.3), field_fraction=0.2)
    field = field.on_sphere() if curved else field
    points, smoothing = field.points, Smoothing.of(field, bandwidth, kernel)
    whole = ascend(points, smoothing)
    parts, owned = [], []
    for side in (-1, 1):
        across = side * points[:, 0]
        own, margin = np.flatnonzero(across > 0)[::-1], np.flatnonzero((across <= 0) & (across > -0.7))
        assert len(own) + len(margin) < len(points)
        part = ascend(points[np.append(own, margin)], smoothing, len(own))
        assert part.reach.max() * bandwidth < 0.7
        np.testing.assert_array_equal(part.peaks[part.peak_of], whole.peaks[whole.peak_of[own]])
        parts.append(part)
        owned.append(own)
    tiled = find_basins(Ascent.joined(parts), bandwidth, kernel).labels[np.argsort(np.concatenate(owned))]
    assert partition(tiled) == partition(find_basins(whole, bandwidth, kernel).labels)


@pytest.mark.parametrize("scaling", ["none", "range", "std"])
def test_self_coverage_of_old_faithful(run, scaling):
    names = (DATA / "faithful.csv").read_text().splitlines()[0].replace('"', "")
    options = "--columns", names, "--scale", scaling, "--bandwidth", "self-coverage", "--json"
    report = json.loads(run("meanshift", DATA / "faithful.csv", *options).stdout)
    assert report["parameters"]["bandwidth"] == 0.28
    summary, curve = Table.read(report["summary"]), Table.read("faithful.meanshift.coverage.ecsv")
    assert list(summary["N"]) == [178, 94]
    modes = np.transpose([summary[f"CENTRE_{name}"] for name in names.split(",")])
    np.testing.assert_allclose(modes, [[4.272559, 79.67307], [2.220243, 56.64877]], rtol=1e-5)
    np.testing.assert_allclose(curve["BANDWIDTH"], np.linspace(0.02, 0.5, 25))
    np.testing.assert_allclose(curve["COVERAGE"] * 272, LPCM_COVERED)


def test_self_coverage_without_a_bend_says_so():
    result = MeanShift("self-coverage").fit(TableField.of([[0, 0], [1, 1]]), 0)
    assert "no bend" in result.notes[0]


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_default_finds_the_des_clusters(kernel):
    table = np.load(real_catalog("truth/des_field.npy"))
    result = MeanShift(kernel=kernel).fit(SkyField.of(table["RA"], table["DEC"]), 0)
    assert score(table["MEM_MATCH_ID"], result.labels).f1 >= 0.88


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"radius": 0.1},
        {"radius": 10},
        {"clusters": 240},
        {"richness": (200, 3000)},
        {"richness": (3, 30)},
        {"field_fraction": 0.6},
        {"field_fraction": 0.8},
    ],
    ids=str,
)
def test_the_default_is_close_to_a_bandwidth_tuned_on_the_truth(settings):
    field, truth = mock(**{"field_fraction": 0, "seed": 21, **settings})
    members = truth >= 0
    chosen = MeanShift().choose(field).bandwidth
    f1 = [
        score(truth[members], MeanShift(chosen * factor).fit(field, 0).labels[members]).f1
        for factor in (1, 0.5, 0.7, 1.4, 2)
    ]
    assert f1[0] >= max(0.7, max(f1) - 0.1)


@pytest.mark.parametrize("scaling", ["none", "range"])
def test_the_default_sees_past_rounded_columns(scaling):
    assert MeanShift().fit(TableField.of(classic("faithful"), scale=scaling), 0).n_clusters == 2


@pytest.mark.parametrize(("groups", "members", "copies"), [(1, 2000, 1), (9, 50, 1), (9, 50, 20), (2500, 5, 1)])
def test_the_default_on_plain_blobs(groups, members, copies):
    centres = 15.0 * np.indices((round(groups**0.5),) * 2).reshape(2, -1).T
    points = np.repeat(centres, members, axis=0) + np.random.default_rng(0).normal(size=(groups * members, 2))
    result = MeanShift().fit(TableField.of(np.tile(points, (copies, 1))), 0)
    assert result.n_clusters == pytest.approx(groups, rel=0.05)
    assert bool(result.notes) == (groups == 1)


def test_the_default_is_the_same_from_a_sample_and_counts_over_parts(monkeypatch):
    field, _ = mock(galaxies=20_000)
    unthinned = MeanShift().choose(field).bandwidth
    monkeypatch.setattr("cluster_cli.methods.meanshift.method.SAMPLE", 2000)
    monkeypatch.setattr("cluster_cli.methods.meanshift.pair_counts._PART", 3000)
    parts = np.array_split(field.points, 3)
    whole = scale.WholeCatalog(20_000, lambda counter: sum(counter.count_around(part) for part in parts))
    sample = canonical_sample(field, 2000)
    assert MeanShift().choose(sample, whole) == MeanShift().choose(field)
    assert MeanShift().choose(field).bandwidth == pytest.approx(unthinned, rel=0.15)


def test_small_basins_become_field_galaxies():
    points = [[0, 0], [0, 0.1], [0.1, 0], [9, 9], [9, 9.1], [20, 0]]
    assert list(MeanShift(1, min_members=2).fit(TableField.of(points), 0).labels) == [0, 0, 0, 1, 1, -1]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("bandwidth", "clusters"), [(1e-8, 6000), (1e300, 1)])
def test_extreme_bandwidths(kernel, bandwidth, clusters):
    field = TableField.of(np.random.default_rng(0).random((6000, 2)))
    assert MeanShift(bandwidth, kernel).fit(field, 0).n_clusters == clusters


def test_impossible_settings_are_refused():
    for settings in ({"bandwidth": "wide"}, {"bandwidth": 0}, {"kernel": "tophat"}, {"min_members": 0}):
        with pytest.raises(UsageError):
            MeanShift(**settings)
    with pytest.raises(ClusterError, match="--bandwidth"):
        MeanShift(1e-300).fit(TableField.of([[0, 0], [1, 1]]), 0)


@pytest.mark.parametrize("kernel", KERNELS)
def test_density_and_tracks_for_figures(kernel):
    field, _ = mock(galaxies=300, clusters=4)
    places = np.random.default_rng(0).uniform(-0.4, 0.4, (50, 2))
    r2 = cdist(places, field.points, "sqeuclidean") / 0.03**2
    expected = np.sum(np.exp(-r2 / 2) if kernel == "gaussian" else r2 <= 1, axis=1)
    np.testing.assert_allclose(density(field, 0.03, kernel, places), expected, atol=1e-4)
    paths = tracks(field, 0.03, kernel, np.arange(10))
    ends = naive_climb(field.points, field.points[:10], 0.03, kernel)
    np.testing.assert_allclose(
        [(path[0], path[-1]) for path in paths], np.stack([field.points[:10], ends], 1), atol=1e-4
    )
