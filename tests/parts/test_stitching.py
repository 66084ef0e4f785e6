"""A toy method whose answer is known, searched in one piece, in blocks and in tiles."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from astropy.table import Table
from scipy.spatial import KDTree

from cluster_cli import cluster
from cluster_cli.catalog.masks import read_mask
from cluster_cli.catalog.schema import ID_CLUSTER, ROW, Column, by_name
from cluster_cli.methods.base import SurveyMethod
from cluster_cli.methods.clustering import Clustering
from cluster_cli.parts import blocks
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import ra_dec
from tests.survey_support import write_window

RADIUS, GIANT_Z = 0.05, 0.9
CENTRES = np.stack(np.meshgrid(np.arange(10.1, 12, 0.2), np.arange(-0.9, 1, 0.2)), -1).reshape(-1, 2)


@dataclass(frozen=True)
class Discs(SurveyMethod):
    """A cluster around each of the CENTRES, with candidates out to twice its radius; and one all over the field."""

    name = "discs"

    def check(self):
        pass

    def fit_survey(self, survey, seed):
        assert survey.sample(50).mask.name == survey.neighbourhoods(500).mask.name == "mask.fits"
        return survey.search(self.label, 4 * RADIUS).ranked()

    def label(self, field):
        assert field.mask.name == "mask.fits" and len(field.points) < getattr(self, "most", np.inf)
        distances, nearest = KDTree(CENTRES).query(np.column_stack(ra_dec(field.vectors)))
        labels = np.where(field.z > GIANT_Z, len(CENTRES), np.where(distances < RADIUS, nearest, -1))
        clusters, near = np.arange(len(CENTRES) + 1), np.flatnonzero(distances < 2 * RADIUS)
        return Clustering(
            labels,
            membership=1 / (1 + distances),
            identities=np.where(clusters == len(CENTRES), 7, -1),
            cluster_columns=[Column("CENTRE", clusters)],
            tables={
                "members": [ROW.holding(field.catalog_rows(near)), ID_CLUSTER.holding(nearest[near])],
                "clusters": [ID_CLUSTER.holding(clusters), Column("CENTRE", clusters)],
            },
        )


@pytest.mark.parametrize("options", [{}, {"tile_size": 0.5, "jobs": 1}], ids=["blocks", "tiles"])
def test_columns_tables_and_identities_survive_stitching(monkeypatch, tmp_path, options):
    write_window("--mask", mask := tmp_path / "mask.fits", (10, 12), (-1, 1))
    ra, dec, z = np.random.default_rng(0).uniform([10, -1, 0.1], [12, 1, 1], (8000, 3)).T
    whole = Discs().fit(replace(SkyField.of(ra, dec, z), mask=read_mask(mask)), 0)
    for name, value in {"FEWEST_GALAXIES": 300, "MOST_GALAXIES": 300, "_CRAMPED": 0}.items():
        monkeypatch.setattr(blocks, name, value)
    monkeypatch.setattr(Discs, "most", 4000, raising=False)  # The giant must widen no margin.
    table = Table({"RA": [np.nan, *ra], "DEC": [0, *dec], "Z": [0.5, *z]})
    found = cluster(table, Discs(), mask=mask, **options)

    assert found.catalog["ID_CLUSTER"][1:].tolist() == whole.labels.tolist()
    assert found.summary["N"][0] == np.sum(z > GIANT_Z) and len(found.summary) == len(CENTRES) + 1
    assert found.summary["CENTRE"].tolist() == whole.cluster_columns[0].values.tolist()
    assert sorted(map(tuple, found.tables["clusters"])) == list(enumerate(found.summary["CENTRE"]))
    members = by_name(whole.tables["members"])
    expected = sorted(zip(members["ROW"] + 1, members["ID_CLUSTER"], strict=True))
    assert sorted(map(tuple, found.tables["members"])) == expected
