"""Parquet files and folders, with pandas as the judge."""

import shutil
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import MaskedColumn, Table

from cluster_cli.catalog import table as table_module
from cluster_cli.catalog.positions import read_positions
from cluster_cli.catalog.selection import Selection
from cluster_cli.errors import ClusterError
from tests.catalog.catalog_files import label, opened


def galaxies(n=40, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"ra": rng.uniform(150, 151, n), "dec": rng.uniform(2, 3, n), "id": rng.integers(0, 2**62, n)})


def write(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path, index=False)


def cells(frame):
    return [
        (name, [None if pd.isna(cell) else cell for cell in column.astype(object)]) for name, column in frame.items()
    ]


def assert_reads_as(folder, expected):
    catalog = opened(folder)
    assert [(name, catalog.column(name).tolist()) for name in catalog.names] == cells(expected)
    output = label(folder, folder.with_name("out.parquet"))
    assert cells(pd.read_parquet(output))[:-2] == cells(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_partitioned_folder_has_pandas_rows_and_columns(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(table_module, "_PIECE_CELLS", 40)
    rng, folder = np.random.default_rng(seed), tmp_path / "run=7" / "_survey"
    frame = galaxies(60, seed).assign(tract=rng.choice([2, 9, 10], 60), field=rng.choice(["a b", "é/x", "7"], 60))
    frame.to_parquet(folder, partition_cols=["tract", "field"], row_group_size=3)
    for junk in ("_temporary/0", "tract=2/.ipynb_checkpoints"):
        shutil.copytree(folder / "tract=9", folder / junk)
    (folder / "_SUCCESS").touch()
    (folder / "tract=10").rename(tmp_path / "elsewhere")
    (folder / "tract=10").symlink_to(tmp_path / "elsewhere")
    expected = pd.read_parquet(folder)
    assert expected.shape == (60, 5)
    assert_reads_as(folder, expected)


def test_parts_go_in_pandas_order_whatever_their_names(tmp_path):
    for seed, name in enumerate(["part.2.parquet", "part.10.parquet", "000000_0"]):
        write(galaxies(3, seed), tmp_path / "parts" / name)
    expected = pd.read_parquet(tmp_path / "parts")
    (tmp_path / "parts" / "README.md").write_text("Three parts.")
    assert_reads_as(tmp_path / "parts", expected)


@pytest.mark.parametrize("name", ["a.parquet", "c.parquet"])
@pytest.mark.parametrize("known", [["x", "y"], [0.5, 1.5], [2**60 + 1, 2]])
@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_column_may_be_all_null_in_one_part(blank, known, name, tmp_path):
    parts = {name: galaxies(2).assign(note=blank), "b.parquet": galaxies(2, 1).assign(note=known)}
    for file, frame in parts.items():
        write(frame, tmp_path / "parts" / file)
    catalog = opened(tmp_path / "parts")
    expected = [None, None, *known] if name == "a.parquet" else [*known, None, None]
    assert catalog.column("note").tolist() == expected
    assert pq.read_table(label(tmp_path / "parts", tmp_path / "out.parquet"))["note"].to_pylist() == expected


def test_parts_may_differ_in_the_order_width_and_number_of_columns(tmp_path):
    write(galaxies(3).assign(z=0.1, kind=pd.Categorical(["E", "S0", "E"])), tmp_path / "parts" / "a.parquet")
    write(galaxies(3, 1)[["id", "dec", "ra"]].astype({"ra": "f4"}).assign(kind="Sc"), tmp_path / "parts" / "b.parquet")
    assert_reads_as(tmp_path / "parts", pd.read_parquet(tmp_path / "parts"))
    assert "lack z" in opened(tmp_path / "parts").notes[0]


def test_a_part_that_does_not_belong_is_named(tmp_path):
    write(galaxies(), (folder := tmp_path / "parts") / "a.parquet")
    write(galaxies().assign(id="x"), folder / "b.parquet")
    with pytest.raises(ClusterError, match="type of column id"):
        opened(folder)
    (folder / "b.parquet").write_bytes((folder / "a.parquet").read_bytes()[:-9])
    with pytest.raises(ClusterError, match=r"b\.parquet"):
        opened(folder)
    label(folder / "a.parquet", folder / "b.parquet")
    with pytest.raises(ClusterError, match=r"b\.parquet is an output"):
        opened(folder)
    (folder / "b.parquet").unlink()
    (folder / "loop").symlink_to(folder)
    with pytest.raises(ClusterError, match=r"a\.parquet more than once"):
        opened(folder)


@pytest.mark.parametrize("properties", ["properties", "hats.properties"])
@pytest.mark.parametrize("given", ["collection", "loose", "loose/main", "loose/main/dataset"])
def test_hats_names_its_positions_and_margins_are_left_out(given, properties, tmp_path):
    frame = galaxies().assign(x=10.0, y=20.0, Norder=np.uint8(1))
    for name, kind in (("main", "object"), ("a_margin", "margin")):
        catalog = tmp_path / "loose" / name
        write(frame[:30], catalog / "dataset/Norder=1/Dir=0/Npix=9.parquet")
        write(frame[30:], catalog / "dataset/Norder=1/Dir=0/Npix=10.parquet")
        write(frame[:2], catalog / "dataset/data_thumbnail.parquet")
        (catalog / properties).write_text(f"#HATS\ndataproduct_type={kind}\nhats_col_ra = x\r\nhats_col_dec=y\n")
    shutil.copytree(tmp_path / "loose", tmp_path / "collection")
    (tmp_path / "collection/collection.properties").write_text("hats_primary_table_url=main\n")
    for catalog in opened(tmp_path / given), opened(label(tmp_path / given, tmp_path / "out.parquet")):
        assert catalog.column("id").tolist() == frame["id"].tolist()
        read = read_positions(catalog, Selection(), need_redshifts=False)
        assert ({*read.ra}, {*read.dec}) == ({10}, {20})


def test_uuids_stay_in_parquet_and_are_spelled_out_elsewhere(run, tmp_path):
    ids = [uuid.UUID(int=255 * n << 64) for n in range(39)]
    column = pa.array([*(each.bytes for each in ids), None], pa.uuid())
    pq.write_table(pa.table({**galaxies(), "id": column}), "in.parquet")
    for name in ("out.parquet", "out.csv"):
        assert run("kmeans", "in.parquet", "-k", 2, "-o", name, "--overwrite").exit_code == 0
    assert pq.read_table("out.parquet")["id"].combine_chunks() == column
    assert cells(pd.read_csv("out.csv"))[2] == ("id", [*map(str, ids), None])


def test_raw_bytes_are_kept_or_refused(tmp_path):
    write(galaxies(2).assign(hash=[b"\xff\x00", b"a"]), path := tmp_path / "in.parquet")
    assert pd.read_parquet(label(path, tmp_path / "out.parquet"))["hash"].tolist() == [b"\xff\x00", b"a"]
    with pytest.raises(ClusterError, match=r"raw bytes \(hash\); use --format parquet"):
        label(path, tmp_path / "out.csv")


def test_blank_text_is_blank_in_astropy_and_pandas(run):
    flags = ["Y", "", "N", ""] * 10
    galaxies().assign(member=flags).to_csv("flags.csv", index=False)
    assert run("kmeans", "flags.csv", "-k", 2, "--format", "parquet").exit_code == 0
    assert Table.read("flags.kmeans.parquet")["member"].tolist() == flags
    assert pd.read_parquet("flags.kmeans.parquet")["member"].tolist() == flags


def test_astropy_cuts_no_text_short(tmp_path):
    table = Table({"bands": [["long name", "g"]] * 2, "flag": MaskedColumn(["Y", "N"], mask=[0, 1])})
    back = Table.read(label(table, tmp_path / "out.parquet"))
    assert (back["bands"].tolist(), back["flag"].tolist()) == (table["bands"].tolist(), ["Y", ""])
    write(galaxies(2).assign(flag=["Y", None]), tmp_path / "nulls.parquet")
    assert Table.read(label(tmp_path / "nulls.parquet", tmp_path / "kept.parquet"))["flag"].tolist() == ["Y", "None"]
