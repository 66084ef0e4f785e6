"""--mask and --randoms: what reaches a method, and their being inputs."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from cluster_cli import ClusterError, cluster
from cluster_cli.methods.base import SurveyMethod
from cluster_cli.methods.clustering import Clustering
from tests.survey_support import contents, facts_of, mock_table, statuses, write_window

BOX = (149, 151), (1, 3)
either = pytest.mark.parametrize("option", ["--mask", "--randoms"])


def observed(field):
    labels = np.where(field.mask(field.vectors) > 0.5, 0, -1)
    return Clustering(labels, identities=np.zeros(1, np.int64))


@dataclass(frozen=True)
class Observed(SurveyMethod):
    """Its one cluster is the galaxies that the mask covers."""

    name = "observed"

    def check(self):
        pass

    def fit_survey(self, survey, seed):
        return survey.search(observed, 0).ranked()


@pytest.fixture
def galaxies(run):
    table = mock_table(600, clusters=4, size=(1.5, 1.5), z_error=0.0003)
    table["half"] = np.arange(600) % 2
    table.write("a.fits")
    table.write("b.fits")
    return table


@either
@pytest.mark.parametrize("parts", [{}, {"group_by": "half"}, {"tile_size": "0.5deg", "jobs": 2}], ids=str)
def test_it_reaches_the_method(galaxies, option, parts):
    write_window(option, "window.fits", (149, 151), (1.6, 3))
    result = cluster("a.fits", Observed(), **{option[2:]: "window.fits"}, **parts)
    is_member = result.catalog["ID_CLUSTER"] >= 0
    assert is_member[galaxies["DEC"] > 1.7].all()
    assert set(is_member[galaxies["DEC"] < 1.3]) == {False}
    assert result.parameters[option[2:]] == "window.fits"
    assert result.record["command"].startswith(f"cluster-cli observed a.fits {option} window.fits")
    with pytest.raises(ClusterError, match="is an input"):
        result.write("window.fits", overwrite=True)


@either
@pytest.mark.parametrize("words", ["-o a.fof.fits", "--summary a.fof.fits -o x.fits", "", "b.fits", "--resume"])
def test_it_is_never_replaced(run, galaxies, option, words):
    write_window(option, "a.fof.fits", *BOX)
    before, result = contents("."), run("fof", "a.fits", *words.split(), option, "a.fof.fits", "--overwrite")
    assert result.exit_code == 1 and "a.fof.fits is an input" in result.stderr
    assert contents(".") == before


@either
def test_resuming_goes_by_its_content_and_plot_does_without_it(run, galaxies, option):
    words = "fof", "a.fits", "b.fits", option, "window.fits", "--resume", "--json"
    write_window(option, "window.fits", *BOX)
    assert statuses(run(*words)) == ["done"] * 2
    os.utime("window.fits", (1, 1))
    assert statuses(run(*words)) == ["skipped"] * 2
    write_window(option, "window.fits", (149, 151), (1, 2.9))
    assert statuses(run(*words)) == ["done"] * 2
    Path("window.fits").unlink()
    assert run("plot", "a.fof.fits").exit_code == 0


@either
@pytest.mark.parametrize("parts", ["", "--group-by half", "--tile-size 1deg"])
def test_that_of_another_field_is_refused(run, galaxies, option, parts):
    write_window(option, "window.fits", (10, 12), (1, 3))
    (facts,) = facts_of(run("fof", "a.fits", option, "window.fits", "--json", *parts.split()), 1)
    assert f"100% of the galaxies lie where {option} window.fits says" in facts["error"]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("fof --mask m.fits --randoms m.fits", 2, "not both"),
        ("gap --mask m.fits --columns RA,DEC", 2, "takes no --mask"),
        ("kmeans -k 2 --mask m.fits", 2, "No such option"),
        ("find --mask none.fits", 1, "--mask none.fits"),
        ("find --mask b.fits", 1, "--mask b.fits"),
    ],
)
def test_refusals(run, galaxies, words, status, cause):
    write_window("--mask", "m.fits", *BOX)
    result = run(*words.split(), "a.fits")
    assert result.exit_code == status and cause in result.stderr
