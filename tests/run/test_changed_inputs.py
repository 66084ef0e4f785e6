"""Labels go only onto the rows that they came from."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.catalog import source
from cluster_cli.errors import ClusterError
from cluster_cli.methods.kmeans import KMeans
from cluster_cli.run import analysis, api, comparison, single
from tests.survey_support import statuses

MST = "mst", "--length", "3arcmin", "--out-dir", "out", "--json"


def write(path, seed, rows=400):
    ra, dec = np.random.default_rng(seed).uniform(1, 2, (2, rows))
    table = Table({"RA": ra, "DEC": dec, "HALF": np.arange(rows) % 2})
    Path(path).parent.mkdir(exist_ok=True)
    np.save(path, table.as_array()) if path.endswith(".npy") else table.write(path)


def renamed(new, old):
    Path(new).replace(old)


def rewritten(new, old):
    """Keeping its size and date."""
    before = Path(old).stat()
    shutil.copyfile(new, old)
    os.utime(old, ns=(before.st_atime_ns, before.st_mtime_ns))


def emptied(new, old):
    os.truncate(old, 0)


@pytest.fixture(autouse=True)
def read_in_pieces(monkeypatch):
    monkeypatch.setattr(source, "_SMALL_FILE", 100)


def before(monkeypatch, module, name, act):
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments, **named: (act(), function(*arguments, **named))[1])


def assert_nothing_written(result):
    assert result.exit_code == 1 and "changed during the run" in result.stderr
    assert not list(Path("out").rglob("*"))


@pytest.mark.parametrize("change", [renamed, rewritten])
@pytest.mark.parametrize("moment", [(single, "run"), (analysis, "write_labelled")])
@pytest.mark.parametrize("words", [(), ("--resume",), ("--group-by", "HALF"), ("--tile-size", "1deg", "--jobs", 1)])
@pytest.mark.parametrize("ending", ["fits", "npy", "parquet"])
def test_a_changed_input_fails_the_run(run, monkeypatch, change, moment, words, ending):
    write(f"old.{ending}", 1)
    write(f"new.{ending}", 2)
    before(monkeypatch, *moment, lambda: change(f"new.{ending}", f"old.{ending}"))
    assert_nothing_written(run(*MST, f"old.{ending}", *words))


@pytest.mark.parametrize("ending", ["fits", "npy", "parquet"])
def test_an_input_emptied_during_the_fit_is_named_as_the_cause(run, monkeypatch, ending):
    write(f"old.{ending}", 1)
    before(monkeypatch, single, "staged", lambda: emptied(None, f"old.{ending}"))
    assert_nothing_written(run(*MST, f"old.{ending}"))


@pytest.mark.parametrize("part", ["parts/1.parquet", "parts/0.parquet", "linked/2.parquet"])
def test_a_part_replaced_or_added_fails_the_run(run, monkeypatch, part):
    for seed, path in enumerate(["parts/1.parquet", "linked/2.parquet", "new.parquet"]):
        write(path, seed)
    Path("parts/more").symlink_to("../linked")
    before(monkeypatch, single, "run", lambda: renamed("new.parquet", part))
    assert_nothing_written(run(*MST, "parts"))


def test_compare_fails_too(run, monkeypatch):
    write("old.fits", 1)
    write("new.fits", 2)
    before(monkeypatch, comparison, "read_galaxies", lambda: renamed("new.fits", "old.fits"))
    assert_nothing_written(run("compare", "old.fits", "--truth", "HALF", "--methods", "mst", "--out-dir", "out"))


def test_the_python_call_fails_too(run, monkeypatch):
    write("old.fits", 1)
    write("new.fits", 2)
    before(monkeypatch, KMeans, "fit", lambda: renamed("new.fits", "old.fits"))
    with pytest.raises(ClusterError, match="changed during the run"):
        api.cluster("old.fits", KMeans(2))


def test_a_log_in_the_folder_is_no_change(run, monkeypatch):
    write("parts/1.parquet", 1)
    before(monkeypatch, single, "run", Path("parts/run.log").touch)
    assert statuses(run(*MST, "parts")) == ["done"]
