"""The record in an output is enough to make it again, whatever the options."""

import json
import shlex
from pathlib import Path

import click
import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.cli import COMMANDS, cli
from cluster_cli.sky.mock import MockSettings, SurveySettings, mock_catalog, mock_survey
from tests.survey_support import write_window

OPTIONS = {
    name: [param for param in cli.get_command(None, name).params if isinstance(param, click.Option)]
    for name in COMMANDS
}
CLUSTERING = [name for name, options in OPTIONS.items() if any(option.name == "resume" for option in options)]
QUICK = {"kmeans": "-k 3", "gmm": "-k 2 --model VII", "gap": "--k-max 3 --references 2"}
# What follows each option: a value that is not its default, and what else it needs. Flags need no entry.
VALUES = {
    "--ra": "'other ra' --dec other_dec",
    "--dec": "other_dec --ra 5",
    "--z": "other_z",
    "--cz": "speed",
    "--z-err": "0.002",
    "--z-phot": "other_z --z Z",
    "--z-phot-err": "0.02 --z-phot other_z --z Z",
    "--mag": "dim",
    "--colour": "dim-bright",
    "--mask": "mask.fits",
    "--randoms": "randoms.csv",
    "--hdu": "1",
    "--angle-unit": "rad --ra x --dec y",
    "--frame": "galactic",
    "--columns": "'x, other ra'",
    "--where": "'Z > 0.15 and half in (0, 1)'",
    "--scale": "std --columns x,speed",
    "--cosmology": "H0=50,Om0=0.9",
    "--seed": "7",
    "--group-by": "half",
    "--tile-size": "0.5deg --jobs 1",
    "--output": "named.fits",
    "--summary": "clusters.fits",
    "--out-dir": "folder",
    "--format": "ecsv",
    "--regions": "ds9.reg",
    "--threads": "1",
    "--jobs": "1",
    "--min-members": "9",
    "--members": "members.fits",
    "--save-model": "saved.json",
    "--load-model": "model.json",
    "--mass-def": "500c",
    "--at": "150,1,0.3",
    "--targets": "field.fits",
    "--b0": "0.11",
    "--r0": "5",
    "--area": "3.5",
    "--density": "density.csv",
    "-k": "4",
    "gmm -k": "3:4",
    "--restarts": "2",
    "--bandwidth": "2arcmin",
    "--kernel": "flat",
    "--model": "'eii, VVV'",
    "--criterion": "ICL",
    "--bayesian": "-k 3",
    "--responsibilities": "shares.fits",
    "--length": "40arcsec",
    "--percentile": "70",
    "mst --tile-size": "0.5deg --jobs 1 --length 1arcmin",
    "--edges": "edges.fits",
    "--k-max": "4",
    "--references": "3",
    "--method": "mst",
    "--reference": "field.fits",
    "--rule": "first-max",
    "--metric": "cityblock",
}
UNTRIED = ("--scheduler", "--plot", "--title")  # Slow, and they leave the labels alone, as their own tests show.
REFUSED = {"find --columns", "find --scale", "fof --columns", "fof --scale", "gap --tile-size"}
REFUSED |= {f"measure {word}" for word in ("--columns", "--scale", "--group-by", "--tile-size")}
MOCK_VALUES = {
    "--galaxies": "250",
    "--clusters": "3",
    "--size": "0.3x0.2",
    "--ra": "10",
    "--dec": "-30",
    "--holes": "2",
    "--field-fraction": "0.3",
    "--richness": "10:40",
    "--richness-slope": "2",
    "--radius": "0.5",
    "--seed": "7",
    "--profile": "king",
    "--ellipticity": "0.1",
    "--z-range": "0.1:0.2",
    "--z-err": "0.001",
    "--outliers": "0.1",
    "--missing": "0.1",
    "--format": "fits",
    "--cutout": "1",
    "--pointings": "2",
    **dict.fromkeys(["--lumpiness", "--masked", "--shallow", "--shallow-area", "--repeats", "--pile"], "0.2"),
    **dict.fromkeys(["--mask-radius", "--repeat-offset", "--pile-z"], "0.5"),
    **dict.fromkeys(["--position-step", "--z-step", "--pile-width"], "0.01"),
}
SURVEY = [f"--{name.replace('_', '-')}" for name in SurveySettings.__annotations__ if not hasattr(MockSettings, name)]


def spellings(command):
    return [(word, option) for option in OPTIONS[command] for word in (option.opts[-1], *option.secondary_opts)]


@pytest.fixture(scope="module")
def galaxies():
    mock = mock_catalog(MockSettings(galaxies=120, clusters=3, z_error=0.0005))
    columns = {"RA": mock.ra, "DEC": mock.dec / 2, "Z": mock.z, "half": np.arange(120) % 2}
    columns |= {"other ra": mock.ra[::-1], "other_dec": mock.dec, "other_z": mock.z[::-1], "speed": mock.z * 2e5}
    columns |= {"dim": 19 + np.arange(120) / 100, "bright": 18 + np.arange(120) % 7 / 10}
    return Table({**columns, "x": np.radians(mock.ra), "y": np.radians(mock.dec)})


def labels_and_record(run, *words):
    result = run(*words, "--json")
    assert result.exit_code == 0, result.output
    facts = json.loads(result.stdout)
    meta = Table.read(facts["summary"]).meta
    return Table.read(facts["output"])["ID_CLUSTER"].tolist(), json.loads(meta.get("cluster_cli") or meta["CLRECORD"])


@pytest.mark.parametrize(
    ("command", "word", "option"),
    [
        pytest.param(command, word, option, id=f"{command} {word}")
        for command in CLUSTERING
        for word, option in spellings(command)
        if word not in UNTRIED and f"{command} {word}" not in REFUSED
    ],
)
def test_the_recorded_command_replays(run, galaxies, command, word, option):
    galaxies.write("field.fits")
    Path("density.csv").write_text("z,n\n0.01,0.01\n3,0.001\n")
    if word in ("--mask", "--randoms"):
        write_window(word, VALUES[word], (149, 151), (0, 2))
    if word == "--load-model":
        run("find", "field.fits", "--save-model", "model.json", "--out-dir", "first")
    value = VALUES.get(f"{command} {word}") or (VALUES.get(word, "") if option.is_flag else VALUES[word])
    words = shlex.split(f"{command} field.fits {QUICK.get(command, '') * (word != '--bayesian')} {word} {value}")
    labels, record = labels_and_record(run, *words)
    replay = shlex.split(record["command"])[1:]
    assert labels_and_record(run, *replay, "--out-dir", "again") == (labels, record)

    # Tiny inputs may give the same labels under a wrong option, so what was parsed is compared too.
    given, replayed = (cli.get_command(None, command).make_context("", line[1:]).params for line in (words, replay))
    unrecorded = {"output", "summary", "out_dir", "format", "regions", "overwrite", "edges", "responsibilities"}
    unrecorded |= {"members", "model"} if command in ("find", "measure") else set()
    unrecorded |= {"threads", "jobs", "resume", "as_json", "quiet", *["tile_size"] * (command != "find")}
    assert {name for name in given if given[name] != replayed[name]} <= unrecorded


def test_a_range_and_a_negated_flag_are_recorded_as_typed(run, galaxies):
    galaxies.write("field.fits")
    words = "gmm field.fits -k 3:5 --model VII --no-background"
    assert labels_and_record(run, *words.split())[1]["command"] == f"cluster-cli {words}"


def test_a_name_like_an_option_replays(run, galaxies):
    galaxies.write("-30.fits")
    labels, record = labels_and_record(run, "kmeans", "./-30.fits", "-k", 3)
    assert labels_and_record(run, *shlex.split(record["command"])[1:], "--overwrite") == (labels, record)


@pytest.mark.parametrize(("word", "option"), [pair for pair in spellings("mock") if pair[0] not in SURVEY])
def test_a_mock_s_recorded_parameters_make_it_again(run, word, option):
    assert run("mock", "m.fits", "-n", 200, word, *([] if option.is_flag else [MOCK_VALUES[word]])).exit_code == 0
    table = Table.read("m.fits")
    again = mock_catalog(MockSettings(**json.loads(table.meta["CLRECORD"])["parameters"]))
    for name, values in {"RA": again.ra, "Z": again.z, "TRUE_ID": again.truth}.items():
        np.testing.assert_array_equal(np.asarray(table[name]), values)


def test_a_survey_s_recorded_parameters_make_it_again(run):
    values = dict.fromkeys(SURVEY, 0.5) | {"--mag-limit": 19, "--faint-slope": -1}
    assert run("mock", "m.fits", "--size", 1, *(f"{word}={value}" for word, value in values.items())).exit_code == 0
    table = Table.read("m.fits")
    parameters = json.loads(table.meta["CLRECORD"])["parameters"]
    assert {word: parameters[word[2:].replace("-", "_")] for word in SURVEY} == values
    np.testing.assert_array_equal(np.asarray(table["MAG"]), mock_survey(SurveySettings(**parameters)).mag)
