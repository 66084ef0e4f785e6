"""Mean shift beside its peers, the Gaussian kernel beside the flat one, and accelerated climbs beside plain ones."""

from functools import partial

import numpy as np

from benchmarks.harness import Case
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.meanshift import MeanShift
from cluster_cli.methods.meanshift.constants import EXACT_UP_TO, FLAT_SUPPORT, Stage
from cluster_cli.methods.meanshift.kde import KernelDensity, Smoothing
from cluster_cli.sky.field import SkyField, TableField
from cluster_cli.sky.mock import MockSettings, mock_catalog

RADIUS = 0.05  # degrees; a Gaussian of half this has the same variance
PER_SQUARE_DEGREE = 1100


def survey(galaxies):
    """A mock on one plane, since the peers know nothing of the sphere."""
    side = (galaxies / PER_SQUARE_DEGREE) ** 0.5
    mock = mock_catalog(MockSettings(galaxies=galaxies, size=(side, side), dec=0))
    return TableField.of(SkyField.of(mock.ra, mock.dec).points[:, :2])


def ours(bandwidth, kernel, field):
    return lambda: MeanShift(bandwidth, kernel).fit(field, 0).centres


def mlpack_flat(field):
    import mlpack

    return lambda: mlpack.mean_shift(field.points, radius=RADIUS, labels_only=True, copy_all_inputs=True)["centroid"]


def sklearn_flat(field):
    from sklearn.cluster import MeanShift as Peer

    return lambda: Peer(bandwidth=RADIUS, bin_seeding=True).fit(field.points).cluster_centers_


def plain_step(galaxies, places):
    """The mean of the galaxies within the radius of each place."""
    from scipy.spatial import KDTree

    pairs = KDTree(places).sparse_distance_matrix(galaxies, RADIUS * FLAT_SUPPORT, output_type="ndarray")
    sums = [np.bincount(pairs["i"], along) for along in galaxies.data[pairs["j"]].T]
    return np.transpose(sums / np.bincount(pairs["i"]))


def has_every_mode(count, modes, theirs):
    """Our modes are all fixed points, and a peer has no other that draws the galaxies around it.

    The peers climb from a grid, so they also list fixed points that no galaxy reaches.
    """
    from scipy.spatial import KDTree

    galaxies, our_modes = KDTree(survey(count).points), KDTree(modes)
    only_theirs = theirs[our_modes.query(theirs)[0] > RADIUS]
    places = galaxies.data[KDTree(only_theirs).query(galaxies.data, distance_upper_bound=RADIUS)[0] < RADIUS]
    while not np.allclose(stepped := plain_step(galaxies, places), places, rtol=0, atol=1e-12):
        places = stepped
    are_fixed = np.allclose(plain_step(galaxies, modes), modes, rtol=0, atol=1e-6 * RADIUS)
    return are_fixed and bool(np.all(our_modes.query(places)[0] <= RADIUS * FLAT_SUPPORT))


def climbs(accelerated, field):
    """Each galaxy's own climb to its peak, with nothing shared."""
    smoothing = Smoothing.of(field, RADIUS / 2, "gaussian")
    galaxies = build_tree(smoothing.in_bandwidths(field.points)).points
    return lambda: KernelDensity(build_tree(galaxies), smoothing, accelerated).climb(galaxies, Stage(max_steps=10**5))


def climbs_compared(field):
    """Times the accelerated climbs, and returns them with the plain ones."""
    plain, accelerated = climbs(False, field)(), climbs(True, field)
    return lambda: (accelerated(), plain)


def share_alike(quick, plain):
    return np.mean(np.linalg.norm(quick.positions - plain.positions, axis=1) < 0.1)


def steps_saved(pair):
    quick, plain = pair
    return f"{quick.steps.mean():.1f} steps for {plain.steps.mean():.0f}; {share_alike(*pair):.2%} in the same basin"


our_flat = partial(ours, RADIUS, "flat")
our_gaussian = partial(ours, RADIUS / 2, "gaussian")

CASES = [
    Case(
        "Flat mean shift, 10^5 galaxies",
        partial(survey, 10**5),
        our_flat,
        {"mlpack": mlpack_flat, "scikit-learn": sklearn_flat},
        target=5,
        as_good=partial(has_every_mode, 10**5),
    ),
    Case(
        "Flat mean shift, 10^6 galaxies",
        partial(survey, 10**6),
        our_flat,
        {"mlpack": mlpack_flat},
        target=30,
        as_good=partial(has_every_mode, 10**6),
    ),
    *(
        Case(
            f"Gaussian mean shift at like smoothing, 10^{power} galaxies",
            partial(survey, 10**power),
            our_gaussian,
            {"our flat kernel": our_flat},
            target=1 / 3,
        )
        for power in (5, 6)
    ),
    Case(
        "Mean shift with the automatic bandwidth, 10^6 galaxies",
        partial(survey, 10**6),
        partial(ours, "auto", "gaussian"),
        remark=lambda modes: f"{len(modes):,} modes",
    ),
    *(
        Case(
            f"Accelerated mean shift climbs, {galaxies:,} galaxies",
            partial(survey, galaxies),
            climbs_compared,
            {"plain climbs": partial(climbs, False)},
            as_good=lambda pair, plain: share_alike(pair[0], plain) >= 0.998,
            remark=steps_saved,
        )
        for galaxies in (EXACT_UP_TO, 50_000)
    ),
]
