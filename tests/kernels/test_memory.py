"""On control groups laid out as SLURM does: the limit is on the job, above the task's own group."""

import subprocess
import sys

import proclimits
import pytest
from proclimits import _cgroup

from cluster_cli.kernels.memory import exceeds_memory, memory_limit

LIMIT = 256 << 20
VERSIONS = {
    1: ("4:memory:", "cgroup cgroup rw,memory", "memory.limit_in_bytes", "memory.usage_in_bytes", 2**63 - 4096),
    2: ("0::", "cgroup2 cgroup2 rw", "memory.max", "memory.current", "max"),
}


@pytest.fixture
def afresh():
    def forget():
        memory_limit.cache_clear()
        proclimits.clear_cache()

    forget()
    yield
    forget()


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize("version", VERSIONS)
def test_the_limit_of_an_enclosing_group_counts(tmp_path, monkeypatch, afresh, version):
    membership, mount, limit_file, usage_file, unlimited = VERSIONS[version]
    for group, limit in ("", unlimited), ("job", LIMIT), ("job/step", 2 * LIMIT), ("job/step/task", unlimited):
        folder = tmp_path / "groups" / group
        folder.mkdir()
        (folder / limit_file).write_text(f"{limit}\n")
        (folder / usage_file).write_text("4096\n")
        (folder / "memory.stat").write_text("inactive_file 0\ntotal_inactive_file 0\n")
    (tmp_path / "cgroup").write_text(f"{membership}/job/step/task\n")
    (tmp_path / "mountinfo").write_text(f"36 32 0:33 / {tmp_path}/groups rw - {mount}\n")
    monkeypatch.setattr(_cgroup, "_PROC_SELF_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr(_cgroup, "_PROC_SELF_MOUNTINFO", tmp_path / "mountinfo")
    assert memory_limit() == LIMIT
    assert exceeds_memory(LIMIT + 1) and not exceeds_memory(LIMIT)


def test_a_small_need_is_met_without_a_look_up():
    script = "import sys, cluster_cli.kernels.memory as m; print(m.exceeds_memory(10**6), 'proclimits' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False False\n"
