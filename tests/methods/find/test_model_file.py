import json
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from sklearn.metrics import adjusted_rand_score

from cluster_cli.report.scores import score
from tests.methods.find.fields import drawn
from tests.survey_support import assert_refused, assert_same_tables, contents, facts_of, mock_table, statuses

LOAD = "--load-model", "model.json"


@pytest.fixture
def model(run):
    for seed, name in enumerate(["a.fits", "b.fits"]):
        mock_table(600, clusters=5, seed=seed).write(name)
    facts_of(run("find", "a.fits", "--save-model", "model.json", "--out-dir", "learned", "--json"))
    return Path("model.json")


def labels(path):
    return np.asarray(Table.read(path)["ID_CLUSTER"])


def test_a_loaded_model_gives_the_same_results_and_is_saved_the_same(run, model):
    facts_of(run("find", "a.fits", *LOAD, "--save-model", "again.json", "--json"))
    assert labels("a.find.fits").max() >= 3
    for name in ("a.find.fits", "a.find.summary.ecsv"):
        assert_same_tables(name, f"learned/{name}", rtol=0)
    assert Path("again.json").read_text() == model.read_text()


def test_a_batch_shares_it_and_resumes_by_its_content(run, model):
    words = "find", "a.fits", "b.fits", *LOAD, "--resume", "--jobs", 1, "--json"
    first, second = facts_of(run(*words))
    assert first["parameters"] == second["parameters"]
    assert score(drawn(galaxies=600, clusters=5, seed=1)[0].truth, labels("b.find.fits")).f1 >= 0.9
    assert statuses(run(*words)) == ["skipped"] * 2
    facts_of(run("find", "b.fits", "--save-model", model, "--out-dir", "learned", "--overwrite", "--json"))
    assert statuses(run(*words)) == ["done"] * 2


def test_a_batch_saves_one_for_each_input(run, model):
    facts_of(run("find", "a.fits", "b.fits", "--save-model", model, "--jobs", 1, "--json"))
    assert Path("a.model.json").read_text() == model.read_text() != Path("b.model.json").read_text()


def test_tiles_save_and_load_it(run, model):
    tiles = "--tile-size", 0.2, "--jobs", 1, "--json"
    facts_of(run("find", "a.fits", "--save-model", "tiled.json", "--out-dir", "tiled", *tiles))
    assert json.loads(Path("tiled.json").read_text())["summary"] == json.loads(model.read_text())["summary"]
    assert facts_of(run("find", "a.fits", *LOAD, *tiles))[0]["n_tiles"] > 1
    assert adjusted_rand_score(labels("a.find.fits"), labels("learned/a.find.fits")) > 0.99


def test_it_is_not_overwritten_unasked_nor_ever_as_an_input(run, model):
    assert_refused(run, "find", "b.fits", "--save-model", model)
    before = contents(".")
    for words in ((*LOAD, "--save-model", model), ("--save-model", "b.fits")):
        result = run("find", "b.fits", *words, "--overwrite")
        assert result.exit_code == 1 and "is an input" in result.stderr
    assert contents(".") == before


def test_groups_cannot_save_one_model(run, model):
    result = run("find", "a.fits", "--group-by", "Z", "--save-model", "many.json")
    assert result.exit_code == 2 and "--save-model" in result.stderr


def test_a_model_with_redshifts_needs_them(run, model):
    assert "--no-z" in run("find", "a.fits", *LOAD, "--no-z").stderr


def test_damaged_and_foreign_files_are_refused_with_the_cause(run, model):
    text = model.read_text()
    parts = json.loads(text)
    edits = {
        "version 2": {"format_version": 2},
        "objects": {"objects": -1},
        "margin": {"margin": float("nan")},
        "lone_share": {"lone_share": [0.5]},
        "nz has 3 values": {"nz": [1, 1, 1]},
        "does not rise": {"log_z_grid": parts["log_z_grid"][::-1]},
        "lacks 'shares'": {"profile": {}},
    }
    files = [(json.dumps(parts | edit).encode(), cause) for cause, edit in edits.items()]
    files += [(b"[1]", "not written by"), (b'{"a": 1}', "not written by")]
    files += [(content, "") for content in (b"", text[: len(text) // 2].encode(), Path("a.fits").read_bytes())]
    for content, cause in files:
        model.write_bytes(content)
        result = run("find", "a.fits", *LOAD)
        assert result.exit_code == 2 and "--load-model model.json: " in result.stderr and cause in result.stderr
    model.unlink()
    assert "No such file" in run("find", "a.fits", *LOAD).stderr
    assert not Path("a.find.fits").exists()
