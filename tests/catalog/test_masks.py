import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

from cluster_cli.catalog import mask_formats, masks, source, table
from cluster_cli.catalog.masks import read_mask
from cluster_cli.errors import ClusterError
from cluster_cli.sky.mask import check_covers
from cluster_cli.sky.sphere import normalised, ra_dec

healpy = pytest.importorskip("healpy")
healsparse = pytest.importorskip("healsparse")
mocpy = pytest.importorskip("mocpy")

NSIDE = 32
VECTORS = normalised(np.random.default_rng(0).normal(size=(5000, 3)))
SHARES = np.random.default_rng(1).choice([0, 0, 0.25, 1, 1, 1], 12 * NSIDE**2)


def expected(shares, nest=True, vectors=VECTORS):
    return shares[healpy.vec2pix(NSIDE, *vectors.T, nest=nest)].astype(float).tolist()


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_PIECE_CELLS", 4096)
    monkeypatch.setattr(source, "_SMALL_FILE", 4096)
    return tmp_path / "mask.fits"


@pytest.mark.parametrize("nest", [False, True])
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(("blank", "dtype"), [(0, "f8"), (np.nan, "f4"), (-1.6375e30, "f4"), (-1.6375e30, "f8")])
def test_healpy_maps(path, nest, partial, blank, dtype):
    healpy.write_map(path, np.where(SHARES, SHARES, blank), nest=nest, partial=partial, dtype=dtype)
    assert read_mask(path)(VECTORS).tolist() == expected(SHARES, nest)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32])
def test_packed_maps_of_ones(path, dtype):
    healpy.write_map(path := path.with_suffix(".fits.gz"), (SHARES > 0).astype(dtype), dtype=dtype)
    assert read_mask(path)(VECTORS).tolist() == expected(SHARES > 0, nest=False)


@pytest.mark.parametrize(("letter", "frame"), [("G", "galactic"), ("E", "barycentricmeanecliptic"), ("C", "icrs")])
def test_frames(path, letter, frame):
    healpy.write_map(path, SHARES, nest=True, coord=letter, dtype="f4")
    turned = SkyCoord(*ra_dec(VECTORS), unit="deg").transform_to(frame).cartesian.xyz.value.T
    assert read_mask(path)(VECTORS).tolist() == expected(SHARES, vectors=turned)


def test_unsorted_and_bare_lists_of_pixels(path):
    pixels = np.random.default_rng(2).permutation(np.flatnonzero(SHARES))
    columns = {"EXPTIME": pixels * 9.0, "HPIX": pixels, "FRACGOOD": SHARES[pixels]}
    Table(columns, meta={"NSIDE": NSIDE, "NEST": 0}).write(path)
    assert read_mask(path)(VECTORS).tolist() == expected(SHARES, nest=False)
    Table({"PIXEL": np.tile(pixels, 2)}, meta={"NSIDE": NSIDE, "ORDERING": "NESTED"}).write(path, overwrite=True)
    assert read_mask(path)(VECTORS).tolist() == expected(SHARES > 0)


@pytest.mark.parametrize("kind", ["float", "boolean", "packed", "integer", "record"])
def test_healsparse_maps(path, kind):
    pixels, shares = np.flatnonzero(SHARES), SHARES if kind in ("float", "record") else SHARES > 0
    values = shares[pixels].astype({"float": "f4", "integer": "i2"}.get(kind, shares.dtype))
    if kind == "record":
        values = np.rec.fromarrays([values + 23, values], names="depth,fracgood").view(np.ndarray)
    options = {"packed": {"bit_packed": True}, "record": {"primary": "depth"}}.get(kind, {})
    sparse = healsparse.HealSparseMap.make_empty(2, NSIDE, values.dtype, **options)
    sparse[pixels] = values
    sparse.write(str(path))
    assert read_mask(path)(VECTORS).tolist() == expected(shares)


def test_healsparse_is_an_extra(path, monkeypatch):
    healsparse.HealSparseMap.make_empty(2, NSIDE, bool).write(str(path))
    monkeypatch.setattr(mask_formats, "find_spec", lambda name: None)
    with pytest.raises(ClusterError, match=r"cluster-cli\[healsparse\]"):
        read_mask(path)


@pytest.mark.parametrize("is_nuniq", [False, True])
@pytest.mark.parametrize("depth", [4, 10])
def test_mocs(path, is_nuniq, depth):
    moc = mocpy.MOC.from_cone(0 * units.deg, 60 * units.deg, radius=50 * units.deg, max_depth=depth)
    moc.save(str(path), v1_compatible=is_nuniq)
    inside = moc.contains_lonlat(*(angle * units.deg for angle in ra_dec(VECTORS)))
    assert read_mask(path)(VECTORS).tolist() == inside.tolist()


@pytest.mark.parametrize(
    ("columns", "header", "cause"),
    [
        ({"T": [24.5] * 12}, {}, "such as 24.5"),
        ({"T": [-1] * 12}, {}, "such as -1"),
        ({"T": [0] * 12}, {}, "nothing was observed"),
        ({"T": [1] * 11}, {}, "needs 12"),
        ({"T": [1] * 108}, {"NSIDE": 3}, "power of 2"),
        ({"A": [1] * 12, "B": [1] * 12}, {}, "any of A, B"),
        ({"PIXEL": [12]}, {}, "no pixels at NSIDE 1"),
        ({"PIXEL": [3, 3], "T": [1, 0.5]}, {}, "twice"),
        ({"T": [1] * 12}, {"ORDERING": ""}, "RING or NESTED"),
        ({"T": [1] * 12}, {"COORDSYS": "Z"}, "COORDSYS"),
        ({"RANGE": [0, 4]}, {"ORDERING": "RANGE", "MOCDIM": "TIME"}, "covers TIME"),
    ],
)
def test_what_is_no_mask_is_refused(path, columns, header, cause):
    Table(columns, meta={"NSIDE": 1, "ORDERING": "RING"} | header).write(path)
    with pytest.raises(ClusterError, match=f"^--mask .*mask.fits: .*{cause}"):
        read_mask(path)


def test_other_files_are_refused(path):
    with pytest.raises(ClusterError, match="no such file"):
        read_mask(path)
    path.write_text("ra,dec\n1,2\n")
    with pytest.raises(ClusterError, match="use --randoms"):
        read_mask(path)


def test_workers_get_a_path_and_notice_a_change(path):
    healpy.write_map(path, SHARES, nest=True, dtype="f4")
    message = pickle.dumps(read_mask(path))
    assert len(message) < 1000
    masks._read.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: pickle.loads(message)(VECTORS).tolist(), range(4))) == [expected(SHARES)] * 4
    masks._read.cache_clear()
    healpy.write_map(path, SHARES, dtype="f8", overwrite=True)
    with pytest.raises(ClusterError, match="changed"):
        pickle.loads(message)


def test_a_map_that_is_rewritten_in_use_is_noticed_and_one_that_is_deleted_still_serves(path):
    healpy.write_map(path, SHARES, nest=True, dtype="f4")
    mask = read_mask(path)
    path.unlink()
    assert mask(VECTORS).tolist() == expected(SHARES)
    healpy.write_map(path, SHARES, dtype="f8")
    mask = read_mask(path)
    path.write_bytes(b"")
    with pytest.raises(ClusterError, match="changed"):
        mask(VECTORS)


@pytest.mark.parametrize("blank", [-99.9, 1e300, -1e300])
def test_a_map_may_name_any_blank(path, blank):
    shares = np.where(SHARES > 0, SHARES, blank)
    Table({"T": shares}, meta={"ORDERING": "NESTED", "BAD_DATA": blank}).write(path)
    assert read_mask(path)(VECTORS).tolist() == expected(SHARES)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), (bool, 1), ("i2", 0.25)])
def test_a_full_map_is_not_copied(path, dtype, scale):
    stored = (np.random.default_rng(0).integers(5, size=12 * 512**2) / 4 / scale).astype(dtype)
    healpy.write_map(path, stored, dtype=dtype, extra_header=[("TSCAL1", scale)] * (scale != 1))
    read_mask(path)(VECTORS)  # for the imports
    masks._read.cache_clear()
    tracemalloc.start()
    found, peak = read_mask(path)(VECTORS), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.tolist() == (scale * stored[healpy.vec2pix(512, *VECTORS.T)]).tolist()
    assert peak < stored.size / 4


def test_a_veto_mask_is_caught(path):
    healpy.write_map(path, SHARES, nest=True, dtype="f4")
    mask, is_seen = read_mask(path), np.array(expected(SHARES)) > 0
    check_covers(mask, np.vstack([VECTORS, np.full((9000, 3), np.nan)]))
    assert mask(np.full((1, 3), np.nan)).tolist() == [0]
    with pytest.raises(ClusterError, match=r"100% of the galaxies .* veto"):
        check_covers(mask, VECTORS[~is_seen])
