import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.cosmology import Planck18
from matplotlib import style
from matplotlib.text import Text

from cluster_cli.catalog.schema import Column, by_name
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.report.figures import page, panels
from cluster_cli.report.figures.portrait import portrait
from cluster_cli.run.labelled import view_of_groups
from cluster_cli.sky.field import SkyField

Z, SIGMA, C = 0.05, 700, 299_792.458
MPC_PER_DEGREE = Planck18.kpc_proper_per_arcmin(Z).to_value("Mpc/deg")
N_MEMBERS, BACKGROUND = 400, 4000  # the latter to a square degree, all at the cluster's redshift


def cluster_view(ra=0.0, dec=60.0, west_edge=-1.0):
    """A disc of 0.2 degrees in a uniform square, which ends `west_edge` degrees east of it."""
    rng = np.random.default_rng(0)
    radii, angles = 0.2 * np.sqrt(rng.random(N_MEMBERS)), rng.uniform(0, 2 * np.pi, N_MEMBERS)
    field = rng.uniform([west_edge, -1], [1, 1], (int(BACKGROUND * 2 * (1 - west_edge)), 2))
    east, north = np.vstack([np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]), field]).T
    places = SkyCoord(ra, dec, unit="deg").spherical_offsets_by(east * units.deg, north * units.deg)
    speeds = np.append(rng.normal(0, SIGMA, N_MEMBERS), rng.uniform(-SIGMA, SIGMA, len(field)))
    galaxies = SkyField.of(places.ra.deg, places.dec.deg, Z + (1 + Z) * speeds / C)
    return view_of_groups("mock", "truth", galaxies, np.where(np.arange(len(east)) < N_MEMBERS, 0, -1))


def with_summary(view, **columns):
    kept = [own for own in view.summary if own.name not in columns]
    return replace(view, summary=[*kept, *(Column(name, np.array(values)) for name, values in columns.items())])


def axes_of(view):
    return page.compose("", portrait(view, 0)).axes


def line(axes, label):
    (found,) = (own for own in axes.lines if own.get_label() == label)
    return found


@pytest.mark.parametrize("halo_mpc", [0.2, 0.7, 2])
def test_no_words_on_the_sky_cover_a_member(halo_mpc):
    with style.context(["default", page._STYLE]):
        sky = axes_of(with_summary(cluster_view(), R_HALO_MPC=[halo_mpc]))[0]
        sky.figure.draw_without_rendering()
    words = [text for text in sky.findobj(Text) if text.get_text().endswith("Mpc")]
    members = sky.transData.transform(sky.collections[-1].get_offsets())
    assert (len(words), len(members)) == (2, N_MEMBERS)
    assert not any(text.get_window_extent().count_contains(members) for text in words)


def test_lengths_and_the_central_are_true_across_ra_0():
    view = cluster_view()
    places = SkyCoord(*view.field.vectors[:N_MEMBERS].T, representation_type="cartesian").spherical
    places = SkyCoord(places.lon, places.lat)
    view = with_summary(view, R_HALO_MPC=[0.9], RA_CENTRAL=[places.ra.deg[7]], DEC_CENTRAL=[places.dec.deg[7]])
    summary = by_name(view.summary)
    radii = places.separation(SkyCoord(summary["RA"], summary["DEC"], unit="deg")).deg * MPC_PER_DEGREE
    speeds = C * (view.field.z[:N_MEMBERS] - summary["Z"]) / (1 + summary["Z"])
    sky, phase_space, *_ = axes_of(view)

    (rim,) = (own for own in sky.lines if own.get_linestyle() == "--")
    assert np.hypot(*rim.get_data()) * MPC_PER_DEGREE == pytest.approx(0.9, rel=0.01)
    assert sky.texts[-1].get_text() == "0.5 Mpc"
    assert np.ptp(sky.lines[-1].get_xdata()) * MPC_PER_DEGREE == pytest.approx(0.5, rel=0.01)
    expected = np.column_stack([radii, speeds])
    assert np.array(phase_space.collections[0].get_offsets()) == pytest.approx(expected, rel=0.01)
    assert line(phase_space, "central").get_xydata()[0] == pytest.approx(expected[7], rel=0.01)


def test_the_gaussian_holds_the_members_and_has_their_dispersion():
    histogram = axes_of(cluster_view())[2]
    counts, edges, _ = histogram.patches[-1].get_data()
    speeds, heights = histogram.lines[0].get_data()
    assert counts.sum() == N_MEMBERS
    assert np.trapezoid(heights, speeds) / np.diff(edges)[0] == pytest.approx(N_MEMBERS, rel=0.01)
    assert np.sqrt(np.average(speeds**2, weights=heights)) == pytest.approx(SIGMA, rel=0.1)


@pytest.mark.parametrize("west_edge", [-1, -0.2])
def test_the_background_is_true_even_at_the_surveys_edge(west_edge):
    profile = axes_of(cluster_view(west_edge=west_edge))[3]
    assert line(profile, "background").get_ydata()[0] * MPC_PER_DEGREE**2 == pytest.approx(BACKGROUND, rel=0.08)
    assert line(profile, "members").get_ydata()[-3] * MPC_PER_DEGREE**2 == pytest.approx(
        N_MEMBERS / (np.pi * 0.2**2), rel=0.15
    )


def test_a_mask_gives_the_area():
    view = cluster_view()
    view = replace(view, field=replace(view.field, mask=lambda vectors: np.full(len(vectors), 0.5)))
    level = line(axes_of(view)[3], "background").get_ydata()[0]
    assert level * MPC_PER_DEGREE**2 == pytest.approx(2 * BACKGROUND, rel=0.08)


def test_likelier_members_are_darker():
    view = cluster_view()
    chances = np.random.default_rng(0).random(len(view.labels))
    dots = axes_of(replace(view, membership=chances))[1].collections[0]
    by_speed = np.argsort(dots.get_offsets()[:, 1])
    darkness = -dots.get_facecolors()[by_speed, :3].sum(axis=1)
    assert np.corrcoef(darkness, chances[np.argsort(view.field.z[:N_MEMBERS])])[0, 1] > 0.98


def test_panels_without_data_are_left_out():
    view = cluster_view()

    def names(**columns):
        regrouped = view_of_groups("", "", view.field.with_columns(**columns), view.labels)
        return [axes.get_ylabel() for axes in axes_of(regrouped)]

    ones = np.ones(len(view.labels))
    assert names(z=None) == ["Declination", "Galaxies per arcmin²"]
    assert names(z=Z * ones) == ["Declination", "Galaxies per Mpc²"]
    assert names(z_err=0.02 * ones)[1] == "Redshift"
    assert names(mag=ones, colour=ones)[-1] == "Colour"
    assert len(names(mag=ones, colour=np.where(view.labels < 0, 1, np.nan))) == 4


def pages(path):
    return len(re.findall(rb"/Type /Page\b", path.read_bytes()))


def test_measure_draws_the_targets_that_have_members(tmp_path):
    field = SkyField.of(*np.random.default_rng(0).random((2, 5)))
    view = replace(view_of_groups("", "", field, np.arange(5)), method="measure")
    view = replace(view, summary=[own.holding(np.append(own.values, 0)) for own in view.summary])
    view.draw(tmp_path / "all.pdf", None)
    view.draw(tmp_path / "first.svg", None)
    assert pages(tmp_path / "all.pdf") == 5
    assert re.findall(r"Cluster\s(\d)", (tmp_path / "first.svg").read_text()) == list("0123")
    with pytest.raises(ClusterError, match="5 has no members"):
        view.draw(tmp_path / "empty.png", None, clusters=[range(5, 6)])

    nothing = replace(with_summary(view, N=[0] * 6, RA=[np.nan] * 6), labels=np.full(5, -1))
    nothing.draw(tmp_path / "none.svg", None)
    assert "measure: 0 clusters" in (tmp_path / "none.svg").read_text()
    assert "Sizes" not in (tmp_path / "none.svg").read_text()


@pytest.mark.parametrize(("log_odds", "name"), [(-2.0, "(target 3, weak)"), (2.0, "(target 3)")])
def test_a_caption_says_how_sure_the_cluster_is(log_odds, name):
    view = with_summary(cluster_view(), TARGET=[3], LOG_ODDS=[log_odds], SIGNIFICANCE=[2.54])
    caption = portrait(view, 0).caption.replace("\N{NO-BREAK SPACE}", " ")
    assert name in caption and "significance 2.5" in caption


def test_a_caption_breaks_only_between_measures():
    sheet = portrait(with_summary(cluster_view(), P_SUBSTRUCTURE=[0.5]), 0)
    for padding in range(0, 100, 8):
        (text,) = page.compose("", page.Sheet("x" * padding + sheet.caption, [sheet.rows[0]])).texts
        assert "Dressler-Shectman" in text.get_text()


def test_a_sample_is_not_passed_off_as_the_cluster(tmp_path):
    with pytest.raises(UsageError, match="plot the file"):
        with_summary(cluster_view(), N=[10 * N_MEMBERS]).draw(tmp_path / "a.png", None, clusters=[range(1)])


def survey(ra, dec, z_err=None):
    """Fifty groups of falling size, among as many field galaxies."""
    rng = np.random.default_rng(0)
    labels = np.append(np.repeat(np.arange(50), np.arange(55, 5, -1)), np.full(1500, -1))
    low, high = np.transpose([ra, dec, (0.01, 0.1)])
    places = rng.uniform(low, high, (len(labels), 3))
    places[labels >= 0] = rng.normal(places[-50:][labels[labels >= 0]], (high - low) * 0.002)
    errors = np.full(len(labels), z_err or 1e-4)
    return view_of_groups("", "truth", SkyField.of(places[:, 0] % 360, *places.T[1:], errors), labels)


def overview(view):
    with style.context(["default", page._STYLE]):
        figure = page.compose("", page.Sheet("", panels.of_run(view)))
        figure.draw_without_rendering()
    return figure.axes


@pytest.mark.parametrize(("ra", "dec", "along"), [((-20, 20), (0, 3), "RA"), ((50, 52), (-60, 30), "DEC")])
def test_a_wedge_is_polar_in_redshift_and_the_longer_side(ra, dec, along):
    view = survey(ra, dec)
    (wedge,) = (axes for axes in overview(view) if axes.get_title("left").startswith("Redshift and"))
    marks = {text.get_text(): complex(*text.xy) for text in wedge.texts if hasattr(text, "xy")}
    places, summary = np.array([marks[str(number)] for number in range(10)]), by_name(view.summary)
    assert abs(places) == pytest.approx(summary["Z"][:10])
    turns = (summary[along][:10] - summary[along][0] + 180) % 360 - 180
    assert np.angle(places / places[0], deg=True) == pytest.approx(turns)


@pytest.mark.parametrize(("side", "z_err"), [(1, None), (20, 0.02)])
def test_a_pencil_beam_or_a_photometric_survey_has_no_wedge_but_its_richest_are_numbered(side, z_err):
    sky, redshifts = overview(survey((0, side), (0, side), z_err))
    assert redshifts.get_title("left") == "Redshifts"
    assert [text.get_text() for text in sky.texts] == [*map(str, range(20))]


@pytest.mark.parametrize(
    ("ra", "dec"),
    [((123, 398), (-1, 1)), ((0, 360), (-3, 3)), ((100, 260), (40, 42)), ((200, 200.001), (0, 0.002))],
)
def test_no_tick_labels_overlap(ra, dec):
    for axes in overview(survey(ra, dec, 0.02)):
        left, right = sorted(axes.get_xlim())
        ticks = [own for own in axes.get_xticklabels() if left <= own.get_position()[0] <= right]
        names = [*ticks, *(text for text in axes.texts if "°" in text.get_text())]
        assert len(names) >= 2
        extents = [text.get_window_extent() for text in (*names, axes._left_title)]
        assert not any(one.overlaps(other) for one, other in combinations(extents, 2))
