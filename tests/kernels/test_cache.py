import numpy as np
import pytest

from cluster_cli.kernels import cache
from tests.shipped import compute_into


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    return tmp_path


def test_any_damage_makes_an_entry_missing_until_it_is_kept_again(folder):
    rng = np.random.default_rng(0)
    content = rng.bytes(20_000)
    cache.keep("table", 1, content)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for at in [0, 1, 4, len(whole) - 1, *rng.integers(len(whole), size=30)]:
        zeroed = whole[:at] + bytes(len(whole[at : at + 4096])) + whole[at + 4096 :]
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for damaged in zeroed, flipped, whole[:at], bytes(at), whole + b"\0":
            entry.write_bytes(damaged)
            assert cache.recall("table", 1) is None
            cache.keep("table", 1, content)
            assert cache.recall("table", 1) == content


def test_one_entry_cannot_pass_for_another(folder):
    cache.keep("table", 1, b"one")
    cache.keep("table", 2, b"two")
    one, other = folder.iterdir()
    one.replace(other)
    assert cache.recall("table", 1) is cache.recall("table", 2) is None


def test_a_folder_that_cannot_be_written_is_no_error(folder):
    folder.rmdir()
    cache.keep("table", 1, b"one")
    assert cache.recall("table", 1) is None


def test_the_tables_that_come_with_the_package_are_current(tmp_path):
    compute_into(tmp_path)
    fresh, shipped = (sorted(folder.iterdir()) for folder in (tmp_path, cache.SHIPPED))
    assert [path.name for path in fresh] == [path.name for path in shipped], "run `make reference`"
    for paths in zip(fresh, shipped, strict=True):
        np.testing.assert_allclose(*(np.fromfile(path, "<f8", offset=4) for path in paths), rtol=1e-6, atol=1e-6)
