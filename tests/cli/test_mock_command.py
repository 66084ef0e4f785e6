import re
import shlex

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.cli.mock import mock
from tests.support import ROOT

SAMPLES = ROOT / "sample_data"
RECIPES = [shlex.split(line) for line in re.findall(r"(?m)^cluster-cli (.*)", (SAMPLES / "README.md").read_text())]


def read(path):
    return Table(np.load(path)) if path.suffix == ".npy" else Table.read(path)


def assert_alike(one, other, is_survey=False):
    of_surveys = ["MAG", "COLOUR", "TRUE_LOG_M", "TRUE_CENTRAL"] * is_survey
    assert one.colnames == other.colnames == ["RA", "DEC", "Z", "Z_ERR", "TRUE_ID", *of_surveys]
    for name in one.colnames:
        np.testing.assert_allclose(one[name], other[name], rtol=0, atol=1e-5)


def test_the_samples_are_what_their_commands_make(run, tmp_path):
    assert {words[1] for words in RECIPES} == {path.name for path in SAMPLES.iterdir()} - {"README.md", "xray.csv"}
    for words in RECIPES:
        assert run(*words).exit_code == 0
        assert_alike(read(tmp_path / words[1]), read(SAMPLES / words[1]), "--mag-limit" in words)


def test_the_help_states_the_real_defaults(run, tmp_path):
    stated = [
        (option.opts[-1], re.search(r"\[default: (.*)\]", getattr(option, "help", None) or ""))
        for option in mock.params
    ]
    words = [f"{name}={found[1]}" for name, found in stated if found]
    of_surveys = words[words.index("--k-correction=0.3") : words.index("--seed=0")]
    assert run("mock", "survey.fits", "--mag-limit=19.8", "--size=2", *of_surveys).exit_code == 0
    assert_alike(read(tmp_path / "survey.fits"), read(SAMPLES / "survey.fits"), is_survey=True)
    assert run("mock", "stated.fits", *(word for word in words if word not in of_surveys)).exit_code == 0
    assert_alike(read(tmp_path / "stated.fits"), read(SAMPLES / "field.fits"))


@pytest.mark.parametrize("name", ["mock.csv", "mock.ecsv", "mock.vot", "mock.fits.gz"])
def test_other_formats(run, tmp_path, name):
    run("mock", name, "-n", 50)
    run("mock", "mock.npy", "-n", 50)
    assert_alike(read(tmp_path / name), read(tmp_path / "mock.npy"))


def test_a_size_may_have_units(run, tmp_path):
    run("mock", "strip.npy", "-n", 2000, "--size", "2x6arcmin", "--dec", 0)
    strip = np.load(tmp_path / "strip.npy")
    assert (np.ptp(strip["RA"]), np.ptp(strip["DEC"])) == pytest.approx((2, 0.1), rel=0.01)


def test_an_existing_file_is_kept(run, tmp_path):
    (tmp_path / "mine.fits").write_text("precious")
    result = run("mock", "mine.fits")
    assert (result.exit_code, (tmp_path / "mine.fits").read_text()) == (1, "precious")
    assert "--overwrite" in result.stderr


@pytest.mark.parametrize(("option", "value"), [("--size", "3Mpc"), ("--richness", "a:b"), ("--galaxies", 0)])
def test_wrong_usage(run, tmp_path, option, value):
    result = run("mock", "mock.fits", option, value)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert option in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--satellites 2", "--satellites needs --mag-limit"),
        ("--mag-limit 19 --clusters 3", "--clusters does not go with --mag-limit"),
        ("--mag-limit 19 --extent 9", "--extent must be from"),
        ("--mag-limit 25 --size 100", "lower --size"),
        ("--mag-limit 10 --size 0.01", "no galaxy is bright enough"),
    ],
)
def test_wrong_usage_of_a_survey(run, words, message):
    result = run("mock", "mock.fits", *words.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_flaws_reach_the_file(run, tmp_path):
    assert run("mock", "flawed.npy", "-n", 500, "--repeats", 1, "--z-step", 0.01, "--lumpiness", 0.3).exit_code == 0
    z = np.load(tmp_path / "flawed.npy")["Z"]
    assert len(z) == 1000
    assert np.array_equal(z, z.round(2))
