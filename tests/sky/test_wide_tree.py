import numpy as np
import pytest

from cluster_cli.kernels.jit import kernel
from cluster_cli.methods.find.density import GALAXY
from cluster_cli.methods.find.records import indexed, vectors_of
from cluster_cli.sky.sphere import normalised
from cluster_cli.sky.wide_tree import gather, narrowed


@kernel
def gathered(tree, centre, radius, length, scratch):
    return gather(tree, centre, radius, length, scratch)


def rows_in(tree, centre, radius, length):
    scratch = np.empty(tree.size, np.int64)
    return sorted(scratch[: gathered(tree, tuple(centre), radius, length, scratch)])


def galaxies(count, blank_share, rng):
    """On every scale from the whole sky down, so that the tree is lopsided, and with some in one place."""
    vectors = normalised([0, 0, 1] + rng.normal(size=(count, 3)) * 10 ** rng.uniform(-9, 1, (count, 1)))
    log_z = np.where(rng.random(count) < blank_share, np.nan, rng.random(count))
    vectors[: count // 10], log_z[: count // 10] = vectors[0], log_z[0]
    return indexed(GALAXY, vectors, log_z, 0.01)


@pytest.mark.parametrize("blank_share", [0, 0.2, 1])
@pytest.mark.parametrize("count", [1, 32, 33, 1025, 30_000])
def test_a_cylinder_holds_what_brute_force_finds(count, blank_share):
    rng = np.random.default_rng(count)
    index = galaxies(count, blank_share, rng)
    places = np.column_stack([vectors_of(index.records), index.records["log_z"]])
    for centre in rng.choice(places, 30):
        radius, length = 10 ** rng.uniform(-8, 0.5), rng.choice([np.nan, 0.001, 0.1])
        steps = places - centre
        is_held = (np.linalg.norm(steps[:, :3], axis=1) <= radius) & ~(np.abs(steps[:, 3]) > length)
        assert rows_in(index.wide, centre, radius, length) == np.flatnonzero(is_held).tolist()


@pytest.mark.parametrize("count", [5, 5000])
@pytest.mark.parametrize("wanted", [0, 3])
def test_a_narrowed_tree_holds_just_the_rows_that_it_names(count, wanted):
    rng = np.random.default_rng(0)
    is_wanted = rng.permutation(count) < wanted
    tree, rows = narrowed(galaxies(count, 0.2, rng).wide, is_wanted)
    assert rows_in(tree, (0.0, 0.0, 1.0, 0.5), 3.0, np.nan) == rows.tolist()
    assert is_wanted[rows].sum() == wanted and len(rows) <= 32 * wanted
