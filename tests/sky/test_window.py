import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks.hard_fields import mock
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock.census import box_area
from cluster_cli.sky.sphere import unit_vectors
from cluster_cli.sky.window import Mesh

SQUARE_DEGREE = np.radians(1) ** 2


def surveyed(has_mask=False, size=(2, 2), **settings):
    """The window of a random field, the true area in steradians, and the mock."""
    drawn = mock(field_fraction=1, galaxies=5000, size=size, **settings)
    field, area = SkyField.of(drawn.ra, drawn.dec), box_area(*size) * SQUARE_DEGREE
    mesh = Mesh.around(field.vectors, field.projection.frame, drawn.window.coverage if has_mask else None)
    return mesh.window(5000 / area), area * len(drawn.window.randoms(100_000)) / 100_000, drawn


@pytest.mark.parametrize(("ra", "dec"), [(150, 2), (0, -40), (77, 90)])
@pytest.mark.parametrize("size", [(2, 2), (20, 1), (0.01, 0.01), (200, 60), (360, 180)])
def test_the_area_of_a_box_wherever_it_lies(size, ra, dec):
    window, area, _ = surveyed(size=size, ra=ra, dec=dec)
    assert window.mesh.areas.sum() == pytest.approx(4 * np.pi, rel=0.05)
    assert window.area == pytest.approx(area, rel=0.05)
    assert window.patches == 1


@pytest.mark.parametrize("pointings", [1, 4, 9])
def test_pointings_are_counted_and_measured(pointings):
    window, area, _ = surveyed(pointings=pointings)
    assert window.patches == pointings
    assert window.area == pytest.approx(area, rel=0.08)


def test_large_holes_are_inferred():
    window, area, drawn = surveyed(masked=0.25, mask_radius=10)
    probes = unit_vectors(*np.random.default_rng(0).uniform([149, 1], [151, 3], (5000, 2)).T)
    assert np.mean((window.shares[window.cells_at(probes)] > 0.5) == drawn.window.coverage(probes)) > 0.93
    assert window.area == pytest.approx(area, rel=0.08)


def test_a_mask_shows_holes_too_small_to_infer():
    window, area, _ = surveyed(has_mask=True, masked=0.25, mask_radius=0.5)
    assert window.area == pytest.approx(area, rel=0.03)


def test_a_shallow_part_is_no_gap():
    assert surveyed(shallow=0.8)[0].area == pytest.approx(4 * SQUARE_DEGREE, rel=0.05)


@pytest.mark.parametrize("count", [5, 300, 3000])
def test_voids_are_the_cells_whose_neighbours_all_lie_on_a_rim(count):
    drawn = mock(galaxies=max(count, 300), masked=0.2, mask_radius=3)
    field = SkyField.of(drawn.ra[:count], drawn.dec[:count])
    mesh = Mesh.around(field.vectors, field.projection.frame)
    inner, outer = KDTree(field.vectors).query(mesh.vectors, [1, min(len(field.points), 12)])[0].T
    assert np.all(outer > 2 * np.sqrt(mesh.areas))
    assert mesh.voids.tolist() == np.flatnonzero(11 * inner**2 > 3 * (outer**2 - inner**2)).tolist()
    assert mesh.void_radii == pytest.approx(inner[mesh.voids])
