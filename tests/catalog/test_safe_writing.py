"""Files appear whole or not at all, and never in the place of one that should stay."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cluster_cli.catalog.safe import check_outputs, discard_drafts, staged
from cluster_cli.errors import ClusterError, UsageError


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.fits").write_text("old")
    return tmp_path / "old.fits"


def test_an_input_is_never_replaced_under_any_name(old, tmp_path):
    (tmp_path / "soft").symlink_to(old)
    (tmp_path / "hard").hardlink_to(old)
    for name in ("old.fits", "soft", "hard", "new/../old.fits"):
        with pytest.raises(ClusterError, match="is an input"):
            check_outputs([tmp_path / name], [old], overwrite=True)


def test_paths_that_cannot_be_written_are_found_beforehand(old, tmp_path):
    check_outputs([old, tmp_path / "new" / "a.fits", Path("-"), Path(os.devnull)], [], overwrite=True)
    faults = {
        old: "--overwrite",
        tmp_path: "is a folder",
        old / "a": "not a folder",
        tmp_path / ("a" * 300): "long",
    }
    for path, words in faults.items():
        with pytest.raises(ClusterError, match=words):
            check_outputs([path], [], overwrite=False)
    with pytest.raises(UsageError, match="two outputs"):
        check_outputs([tmp_path / "a", tmp_path / "b" / ".." / "a"], [], overwrite=False)


def test_drafts_land_together(old, tmp_path, capsysbinary):
    new = tmp_path / "folder" / "new.summary.ecsv"
    old.chmod(0o640)
    with staged(overwrite=True) as stage:
        for path in (old, new, Path("-")):
            stage(path).write_text("new")
        assert stage(new).suffix == ".ecsv"
        assert (old.read_text(), new.exists()) == ("old", False)
    assert (old.read_text(), new.read_text(), capsysbinary.readouterr().out) == ("new", "new", b"new")
    assert old.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", new.name, old.name]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), ClusterError)],
)
def test_a_failure_leaves_the_old_file_and_no_litter(old, tmp_path, failure, raised):
    with pytest.raises(raised), staged(overwrite=True) as stage:
        stage(old).write_text("new")
        stage(tmp_path / "second.fits").write_text("half")
        stage(tmp_path / "new" / "folders" / "third.fits").write_text("half")
        raise failure
    assert ([*tmp_path.iterdir()], old.read_text()) == ([old], "old")


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    with pytest.raises(ClusterError, match="--overwrite"), staged(overwrite=False) as stage:
        stage(tmp_path / "a").write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"


def test_a_kill_in_mid_write_leaves_the_old_file(old):
    script = """
import os, pathlib, sys
from cluster_cli.catalog.safe import staged
with staged(True) as stage:
    stage(pathlib.Path(sys.argv[1])).write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script, old], check=False).returncode == 9
    assert old.read_text() == "old"
    discard_drafts([old.with_name("another.fits")])
    assert len([*old.parent.iterdir()]) == 2
    discard_drafts([old])
    assert [*old.parent.iterdir()] == [old]


def test_the_drafts_of_a_live_run_are_not_discarded(old):
    with staged(overwrite=True) as stage:
        stage(old).write_text("new")
        discard_drafts([old])
    assert old.read_text() == "new"
