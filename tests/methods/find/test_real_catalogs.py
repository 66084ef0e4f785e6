import numpy as np
import pytest
from astropy.io import fits

from benchmarks import finding
from benchmarks.accuracy_real import ABELL, abell_cutout, is_one_whole_cluster
from cluster_cli import cluster
from cluster_cli.methods.find import Finder
from cluster_cli.report.scores import score
from cluster_cli.sky.field import SkyField
from tests.methods.find.fields import find
from tests.support import real_catalog


def test_des_from_positions_alone():
    table = np.load(real_catalog("truth/des_field.npy"))
    scores = score(table["MEM_MATCH_ID"].astype(int), finding.labels_of(finding.find(table["RA"], table["DEC"])))
    assert scores.f1 >= 0.95
    assert scores.ari >= 0.93


def test_the_haloes_of_a_simulated_survey():
    table = fits.getdata(real_catalog("truth/eco_mock.fits"))
    labels = find(SkyField.of(table["RA"], table["DEC"], table["Z"].astype(float))).labels
    scores = score(table["HALO_ID"].astype(int), labels, 5)
    assert scores.f1 >= 0.84
    assert scores.s >= 0.45


@pytest.mark.parametrize("name", ["wild/sdss_skyserver.csv", "../cases/lone_cluster.csv"])
def test_a_file_of_one_cluster(name):
    assert is_one_whole_cluster(cluster(real_catalog(name), Finder()))


@pytest.mark.parametrize("name", ABELL)
def test_a_megaparsec_around_an_abell_cluster(name):
    real_catalog("fields/A2052_nsa.fits")
    assert is_one_whole_cluster(cluster(abell_cutout(name), Finder()))


def test_the_members_of_redmapper_clusters():
    members = fits.getdata(real_catalog("truth/sva1_members.fits"))
    assert finding.f1(members["cluster_id"], finding.find(members["ra"], members["dec"])) >= 0.98
