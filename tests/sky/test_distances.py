import numpy as np
from astropy.cosmology import Planck18

from cluster_cli.sky.cosmology import Cosmology


def test_a_blueshift_is_at_no_distance_and_a_blank_stays_blank():
    z, cosmology = np.array([-9999, -1, -0.001, 0, np.nan]), Cosmology()
    for distances in cosmology.comoving_distance(z), cosmology.mpc_per_degree(z):
        np.testing.assert_array_equal(distances, [0, 0, 0, 0, np.nan])
    np.testing.assert_allclose(cosmology.hubble(z), [*[Planck18.H0.value] * 4, np.nan])
