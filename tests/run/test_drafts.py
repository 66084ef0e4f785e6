"""On an SMB share a lock is mandatory: what it covers cannot be written through another descriptor."""

import sys

import pytest

from cluster_cli.catalog.safe import staged


@pytest.mark.skipif(sys.platform != "linux", reason="the lock is Linux's")
def test_no_lock_covers_the_content_of_a_draft(tmp_path):
    import fcntl

    with staged(overwrite=False) as stage, stage(tmp_path / "out.fits").open("wb") as draft:
        fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.lockf(draft, fcntl.LOCK_EX | fcntl.LOCK_NB, 1 << 50)
        with pytest.raises(BlockingIOError):
            fcntl.lockf(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
