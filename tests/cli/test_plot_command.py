from xml.etree import ElementTree

import numpy as np
import pytest
from astropy.table import Table
from matplotlib import rc_context

from cluster_cli import Finder, cluster, plot
from tests.support import DATA, ROOT

SAMPLE = ROOT / "sample_data" / "across_ra0.fits"
FAITHFUL = DATA / "faithful.csv", "--columns", "eruptions,waiting"


def succeed(result):
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize(
    ("words", "picture"),
    [
        (("meanshift", SAMPLE, "--use-z"), "Density and climbs"),
        (("mst", SAMPLE), "Minimum spanning tree"),
        (("gmm", SAMPLE, "-k", "2:4", "--model", "VVV,EII"), "Covariance models"),
        (("gap", *FAITHFUL, "--scale", "std", "--k-max", 5), "tibshirani: K = 2"),
        (("meanshift", *FAITHFUL, "--bandwidth", "self-coverage"), "chosen: 0.28"),
        (("meanshift", SAMPLE, "--group-by", "TRUE_ID"), "Redshifts"),
    ],
)
def test_plot_redraws_the_runs_own_figure(run, tmp_path, words, picture):
    succeed(run(*words, "-o", "out.csv", "--plot", "direct.svg"))
    succeed(run("plot", "out.csv", "-o", "later.svg"))
    # matplotlib notes each text in a comment. Apart from those, the figures differ only in their titles.
    direct, later = ((tmp_path / name).read_text() for name in ("direct.svg", "later.svg"))
    assert picture in direct
    assert drawn(direct) == drawn(later)


def drawn(svg):
    panels = ElementTree.fromstring(svg).iterfind(".//{*}g[@id='figure_1']/{*}g")
    marks = [mark for panel in panels if panel.get("id").startswith("axes") for mark in panel.iter()]
    return [(mark.get("d"), mark.get("x"), mark.get("style")) for mark in marks if "style" in mark.attrib]


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")])
def test_figures_are_reproducible(run, tmp_path, monkeypatch, suffix, magic):
    succeed(run("plot", SAMPLE, "--labels", "TRUE_ID", "-o", f"a.{suffix}"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    with rc_context({"text.usetex": True, "font.size": 30}):
        succeed(run("plot", SAMPLE, "--labels", "TRUE_ID", "-o", f"b.{suffix}"))
    first, second = ((tmp_path / f"{name}.{suffix}").read_bytes() for name in "ab")
    assert first.startswith(magic)
    assert first == second


def test_names_stay_plain_text(run, tmp_path):
    name, columns = "$\\oops$ 銀河 <&>.ecsv", ["$x_$", "\\bad{"]
    Table(np.random.default_rng(0).random((20, 2)), names=columns).write(name)
    succeed(run("kmeans", name, "-k", 2, "--columns", ",".join(columns), "--plot", "figure.svg"))
    ElementTree.parse(tmp_path / "figure.svg")
    assert "$x_$" in (tmp_path / "figure.svg").read_text()


@pytest.mark.parametrize(
    ("ra", "dec", "labels"),
    [
        ([10], [90], [0]),
        ([5, 5, 5], [1, 1, 1], [0, 0, 0]),
        ([0, 90, 180], [0, 0, 0], [-1, -1, -1]),
        ([1, 2, np.nan], [0, 0, 0], [7, 3, -2]),
    ],
)
def test_degenerate_fields(run, tmp_path, ra, dec, labels):
    Table({"RA": np.array(ra, float), "DEC": np.array(dec, float), "ID_CLUSTER": labels}).write("few.fits")
    succeed(run("plot", "few.fits", "--regions", "few.reg"))
    assert run("plot", "few.fits", "--cluster", 0).exit_code == (max(labels) < 0)
    assert (tmp_path / "few.png").exists()
    regions = (tmp_path / "few.reg").read_text()
    assert regions.count("ellipse") == len({label for label in labels if label >= 0})
    assert "nan" not in regions


def test_another_runs_summary_is_refused(run, tmp_path):
    run("kmeans", SAMPLE, "-k", 2, "-o", "two.fits")
    run("kmeans", SAMPLE, "-k", 3, "-o", "three.fits")
    result = run("plot", "two.fits", "--summary", "three.summary.ecsv")
    assert (result.exit_code, (tmp_path / "two.png").exists()) == (1, False)
    assert "--summary" in result.stderr


def test_an_unknown_kind_of_figure_is_refused_first(run):
    result = run("plot", "absent.fits", "-o", "figure.jpg")
    assert result.exit_code == 2
    assert ".png" in result.stderr


def test_portraits_are_alike_from_a_result_and_from_its_file(run, tmp_path):
    table = Table.read(SAMPLE)
    table["r"] = np.random.default_rng(0).uniform(15, 19, len(table))
    table["g"] = table["r"] + np.random.default_rng(1).normal(1, 0.1, len(table))
    table = table[np.r_[: len(table), 0 : len(table) : 3]]
    result = cluster(table, Finder(), mag="r", colour="g-r", where="r > 15.2")
    assert result.n_repeats
    result.write("out.fits")
    plot(result, "direct.svg", cluster=[1, 0], title="out.fits")
    succeed(run("plot", "out.fits", "--cluster", "1,0", "-o", "later.svg"))
    direct, later = ((tmp_path / name).read_text() for name in ("direct.svg", "later.svg"))
    assert all(words in later for words in ("Membership probability", "Colour, g-r", "central", "R200c"))
    assert drawn(direct) == drawn(later)


def test_several_portraits_go_into_one_pdf(run, tmp_path):
    succeed(run("kmeans", SAMPLE, "-k", 5, "-o", "out.csv"))
    succeed(run("plot", "out.csv", "--cluster", "3-4, 3"))
    succeed(run("plot", "out.csv", "--cluster", 2))
    assert b"/Count 2" in (tmp_path / "out.clusters.pdf").read_bytes()
    assert (tmp_path / "out.cluster2.png").exists()
    for ids, cause in {"5": "0 to 4", "0-99999999999": "0 to 4", "0-4": ".pdf", "-1": "0,2,5-8", "3-1": "3-1"}.items():
        result = run("plot", "out.csv", "--cluster", ids, "-o", "bad.png")
        assert result.exit_code
        assert cause in result.stderr
    assert not (tmp_path / "bad.png").exists()


@pytest.mark.parametrize(
    "words",
    [
        ("kmeans", SAMPLE, "-k", 2),
        ("plot", SAMPLE, "--labels", "TRUE_ID"),
        ("compare", SAMPLE, "--methods", "mst"),
    ],
)
def test_a_title_replaces_the_files_name(run, tmp_path, words):
    for title in ("Costs $5 & $6", ""):
        succeed(run(*words, "--plot", "figure.svg", "--title", title, "--overwrite"))
        figure = (tmp_path / "figure.svg").read_text()
        assert ("Costs $5" in figure) == bool(title)
        assert SAMPLE.name not in figure


def test_a_catalog_with_no_name_gives_no_title(run, tmp_path):
    words = "kmeans", "-", "-k", 2, "-o", "out.fits", "--overwrite", "--plot"
    succeed(run(*words, "default.svg", input=SAMPLE.read_bytes()))
    succeed(run(*words, "none.svg", "--title", "", input=SAMPLE.read_bytes()))
    assert (tmp_path / "default.svg").read_bytes() == (tmp_path / "none.svg").read_bytes()


def test_resuming_draws_a_new_title_and_a_title_needs_a_figure(run, tmp_path):
    for title in ("First", "Second"):
        succeed(run("kmeans", SAMPLE, "-k", 2, "--resume", "--plot", "figure.svg", "--title", title))
    assert "Second" in (tmp_path / "figure.svg").read_text()
    assert "--plot" in run("kmeans", SAMPLE, "-k", 2, "--title", "Lost").stderr
