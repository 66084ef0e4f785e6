import numpy as np
import pytest
from astropy.wcs import WCS
from matplotlib.collections import LineCollection
from scipy.spatial import Delaunay

from cluster_cli.methods.gmm import GaussianMixture
from cluster_cli.report.colours import cluster_colours
from cluster_cli.report.figures import page, panels, scene
from cluster_cli.report.figures.charts import Hammer, Stereographic, chart_of
from cluster_cli.report.summary import summarise
from cluster_cli.report.view import View
from cluster_cli.run.labelled import view_of_groups
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import ra_dec, unit_vectors


def mock_view(**settings):
    mock = mock_catalog(MockSettings(**settings))
    return view_of_groups("mock", "truth", SkyField.of(mock.ra, mock.dec, mock.z), mock.truth)


def axes_of(view):
    return page.compose(view.title, page.Sheet("", panels.of_run(view))).axes


def test_a_sampled_map_shows_clusters_whose_rows_are_interleaved(monkeypatch):
    monkeypatch.setattr(scene, "_MOST_GALAXIES", 1000)
    field = SkyField.of(*np.random.default_rng(0).random((2, 5000)))
    assert set(scene.Scene.of(view_of_groups("", "", field, np.arange(5000) % 10)).labels) == set(range(10))


def test_the_field_comes_first_though_its_edge_cuts_the_close_up():
    ra, dec = np.random.default_rng(0).random((2, 20_000))
    labels = np.where((abs(ra - 0.5) < 0.1) & (dec < 0.005), 0, np.arange(len(ra)) // 10 + 1)
    titles = [axes.get_title() for axes in axes_of(view_of_groups("", "truth", SkyField.of(ra, dec), labels))]
    assert titles[0].startswith("truth")
    assert "in the box" in titles[1]


def wcslib(projection, ra, dec):
    """Pixels are degrees east and north."""
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.crpix = (
        [f"RA---{projection}", f"DEC--{projection}"],
        [ra, dec],
        [1, 1],
    )
    return wcs


@pytest.mark.parametrize(
    ("chart", "wcs"),
    [
        (
            Stereographic.around(unit_vectors(np.array([350.0]), np.array([-70.0]))[0]),
            wcslib("STG", 350, -70),
        ),
        (Hammer(30), wcslib("AIT", 30, 0)),
    ],
)
def test_charts_are_wcslibs(chart, wcs):
    ra, dec = np.random.default_rng(0).uniform([0, -90], [360, 50], (200, 2)).T
    xy = chart.place(unit_vectors(ra, dec))
    assert pytest.approx(np.array(wcs.wcs_world2pix(ra, dec, 0))) == xy.T
    assert chart.locate(xy) == pytest.approx(unit_vectors(ra, dec))


@pytest.mark.parametrize(
    ("ra", "dec", "size"),
    [(0, -30, (1, 1)), (30, -88, (2, 2)), (150, 89.9, (1, 1)), (350, 10, (90, 1)), (80, 40, (0.01, 0.03))],
)
def test_ticks_are_true_and_east_is_left_in_equal_aspect(ra, dec, size):
    view = mock_view(ra=ra, dec=dec, size=size, galaxies=300)
    axes, wcs = axes_of(view)[0], wcslib("STG", *ra_dec(view.field.projection.centre))
    (origin, step), left, bottom = (
        axes.transData.transform([[0, 0], [1, 1]]),
        axes.get_xlim()[0],
        axes.get_ylim()[0],
    )
    assert origin[0] - step[0] == pytest.approx(step[1] - origin[1])
    assert step[1] > origin[1]
    for axis, place in ((axes.xaxis, lambda x: (x, bottom)), (axes.yaxis, lambda y: (left, y))):
        assert len(axis.get_ticklocs()) >= 2
        coordinate = ["Right ascension", "Declination"].index(axis.get_label_text())
        for at, label in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True):
            stated = float(label.get_text().replace("\N{MINUS SIGN}", "-").rstrip("°"))
            error = wcs.wcs_pix2world(*place(at), 0)[coordinate] - stated
            assert abs((error + 180) % 360 - 180) < 1e-3 * max(size)


@pytest.mark.parametrize(("dec", "sign"), [(90, "+"), (-90, "\N{MINUS SIGN}")])
def test_the_circles_around_a_pole_are_labelled(dec, sign):
    field = SkyField.of(np.array([0.0, 90, 180, 270]), np.full(4, dec * 89.5 / 90))
    names = [text.get_text().strip() for text in axes_of(view_of_groups("", "", field, np.full(4, -1)))[0].texts]
    assert f"{sign}89.6°" in names
    assert len(names) < 10


def test_a_long_strip_is_not_cut_by_the_seam():
    assert chart_of(mock_view(ra=0, size=(240, 5), galaxies=500).field) == Hammer(0)


def test_neighbours_differ_in_colour():
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 3, (300, 2))
    places = rng.uniform(0, 3, (20_000, 2))
    labels = np.argmin(np.linalg.norm(places[:, None] - centres, axis=-1), axis=1)
    view = view_of_groups("", "", SkyField.of(*places.T), labels)
    corners = Delaunay(places).simplices
    one, other = corners[np.ptp(places[corners], axis=1).max(axis=1) < 0.06, :2].T
    colours = cluster_colours(view)[view.labels]
    assert np.array_equal(colours[one] == colours[other], labels[one] == labels[other])


def test_field_galaxies_are_grey_and_every_galaxy_is_drawn():
    view = mock_view()
    dots = [line for line in axes_of(view)[0].lines if line.get_marker() == "o"]
    assert sum(len(line.get_xdata()) for line in dots) == len(view.labels)
    assert [len(line.get_xdata()) for line in dots if np.ptp(line.get_color()[:3]) == 0] == [np.sum(view.labels < 0)]


def test_a_large_field_is_painted_in_place_and_gets_a_close_up():
    view = mock_view(galaxies=70_000)
    whole, close_up, _ = axes_of(view)
    pixels, (left, right, bottom, top) = whole.images[0].get_array(), whole.images[0].get_extent()
    x, y = chart_of(view.field).place(view.field.vectors[view.labels >= 0]).T
    rows, columns = (
        (y - bottom) / (top - bottom) * pixels.shape[0],
        (x - left) / (right - left) * pixels.shape[1],
    )
    assert np.all(np.ptp(pixels[rows.astype(int), columns.astype(int), :3], axis=1) > 0)
    assert (left, right) == whole.get_xlim()
    assert "0" in [text.get_text() for text in close_up.texts]


def test_an_ellipse_lies_along_its_cluster():
    east, north = np.random.default_rng(0).multivariate_normal([0, 0], [[4e-4, 3e-4], [3e-4, 9e-4]], 2000).T
    field = SkyField.of(20 + east / np.cos(np.radians(60)), 60 + north)
    result = GaussianMixture(k=1, models=("VVV",)).fit(field, 0)
    view = View("", "gmm", field, result.labels, summarise(field, result).columns, result.tables, result.parameters)
    _, one_sigma, _ = (lines for lines in axes_of(view)[1].collections if isinstance(lines, LineCollection))
    rim = one_sigma.get_segments()[0][:-1]
    assert 2 * np.cov(rim.T, ddof=0) == pytest.approx(np.cov(east, north), rel=0.01)
