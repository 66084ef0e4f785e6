import json
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.catalog.targets import Targets
from tests.support import ROOT


def test_a_cluster_s_redshift_comes_before_its_central_s():
    lists = Table({"RA": [10.0, 11.0], "DEC": [5.0, 6.0], "Z_SPEC": [-1, 0.31], "Z_LAMBDA": [0.2, 0.3]})
    assert Targets.read(lists).z.tolist() == [0.2, 0.3]


@pytest.mark.parametrize(("factor", "options"), [(1, ["--frame", "fk4"]), (299_792.458, ["--cz", "Z"])])
def test_a_summary_is_not_read_as_its_galaxies_were(run, factor, options):
    galaxies = Table.read(ROOT / "sample_data/across_ra0.fits")
    Table({"RA": galaxies["RA"].data, "DEC": galaxies["DEC"].data, "Z": galaxies["Z"].data * factor}).write("a.csv")
    assert run("kmeans", "a.csv", "-k", 12, "--summary", "clusters.ecsv", *options).exit_code == 0
    summary, targets = Table.read("clusters.ecsv"), Targets.read(Path("clusters.ecsv"))
    np.testing.assert_allclose([targets.ra, targets.dec, targets.z], [summary[name] for name in ("RA", "DEC", "Z")])

    again = json.loads(run("kmeans", "clusters.ecsv", "-k", 1, "--json").stdout)
    assert Table.read(again["summary"])["DEC"][0] == pytest.approx(np.mean(summary["DEC"]), abs=0.01)
