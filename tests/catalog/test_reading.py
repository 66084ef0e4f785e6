"""Containers, the choice among their tables, and files that must be refused."""

import gzip
import io
import lzma
import pickle
import re
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from cluster_cli.catalog import formats, source
from cluster_cli.catalog.reading import catalog_stem
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.kernels.threads import using_threads
from tests.catalog.catalog_files import label, opened, positions

SKY = np.array([[10.0, -5.0, 0.1], [11.0, -6.0, 0.2], [12.0, -7.0, 0.3], [13.0, -8.0, 0.4]])
TABLE = Table(SKY, names=["ra", "dec", "z"])


def is_sky(path, **selected):
    read = positions(path, **selected)
    return np.column_stack([read.ra, read.dec, read.columns["z"]]).tolist() == SKY.tolist()


def bytes_of(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("array", [SKY, SKY.astype(">f8"), np.asfortranarray(SKY), TABLE.as_array()])
def test_npy_of_any_layout(array, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_SMALL_FILE", 0)  # Mapped, as a large file is.
    np.save(tmp_path / "a.npy", array)
    assert is_sky(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "arrays",
    [{"galaxies": TABLE.as_array(), "bins": np.arange(9)}, {**TABLE.columns, "seed": 3}, {"arr_0": SKY}],
)
def test_npz_and_hdf5_hold_tables_or_loose_columns(arrays, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("survey").update(arrays)
    assert is_sky(tmp_path / "a.npz")
    assert is_sky(tmp_path / "a.h5")


@pytest.mark.parametrize(("name", "options"), [("a.hdf5", {"path": "t", "serialize_meta": True}), ("a.parquet", {})])
def test_astropys_units_and_masks_are_honoured(name, options, tmp_path):
    ra = MaskedColumn(np.radians([10.0, 20.0]), mask=[False, True], unit="rad")
    Table({"ra": ra, "dec": [1.0, 2.0]}).write(tmp_path / name, **options)
    np.testing.assert_allclose(positions(tmp_path / name).ra, [10, np.nan])


@pytest.mark.parametrize("size", [512, 1024, 1 << 16])
def test_hdf5_behind_a_user_block(size, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=size) as file:
        file["galaxies"] = TABLE.as_array()
    with (tmp_path / "a.h5").open("r+b") as file:
        file.write(b'<?xml version="1.0"?><about/>')
    assert is_sky(tmp_path / "a.h5")


def test_an_hdf5_columns_unit_is_honoured(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"ra": [np.pi], "dec": [1.0]})
        file["ra"].attrs["Units"] = np.bytes_("rad")
    assert positions(tmp_path / "a.h5").ra.tolist() == [180]


@pytest.mark.parametrize("encoding", ["tabledata", "binary", "binary2"])
def test_votable_encodings(encoding, tmp_path):
    table = Table({"name": np.array(["a b", "", "long name", "x"], object), **TABLE.columns})
    table.update({"fixed": [b"ab", b"c", b"", b"de"], "wide": ["é", "銀河", "", "a"], "good": [True, False] * 2})
    table.update({kind: np.array([1, 2, 3, 200], kind) for kind in ("u1", "i2", "i4", "i8")})
    table["blank"] = MaskedColumn([0.5, 1, 2, 3], mask=[0, 1, 0, 0], dtype="f4")
    table["id"] = MaskedColumn([-(2**62), 1, 2, 3], mask=[0, 0, encoding != "binary", 0])
    table = table[np.arange(40) % 4]
    table.write(tmp_path / "a.xml", format="votable", tabledata_format=encoding)
    for catalog in opened(tmp_path / "a.xml"), opened(label(tmp_path / "a.xml", tmp_path / "b.xml")):
        expected = {name: table[name].tolist() for name in table.colnames}
        assert {name: catalog.column(name).tolist() for name in table.colnames} == expected


def test_votables_of_vectors(tmp_path):
    Table({**TABLE.columns, "v": np.eye(4)}).write(tmp_path / "a.xml", format="votable", tabledata_format="binary2")
    assert is_sky(tmp_path / "a.xml")
    assert opened(tmp_path / "a.xml").column("v").tolist() == np.eye(4).tolist()


def test_a_votables_rows_in_every_spelling(tmp_path):
    xml = """<?xml version="1.0" encoding="ISO-8859-1"?><VOTABLE version="1.4"><RESOURCE><TABLE nrows="4">
    <FIELD name="x" datatype="double"/><FIELD name="n" datatype="short"><VALUES null="-1"/></FIELD>
    <FIELD name="good" datatype="boolean"/><FIELD name="name" datatype="unicodeChar" arraysize="*"/><DATA><TABLEDATA>
    <TR><TD> +1.5E2 </TD><TD>0x1F</TD><TD>T</TD><TD>é &amp;lt; &#x9280;&#65;</TD></TR>
    <TR ID="a"><TD>NaN</TD><TD>-1</TD><TD>?</TD><!-- <TD>no</TD> --><TD><![CDATA[<TD> &amp;]]></TD></TR>
    <TR><TD>-Inf</TD><TD/><TD >false</TD><TD /></TR><TR><TD>bad</TD><TD>+7</TD><TD/><TD/></TR>
    </TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"""
    (tmp_path / "a.xml").write_text(xml, "latin-1")
    for catalog in opened(tmp_path / "a.xml"), opened(label(tmp_path / "a.xml", tmp_path / "b.xml")):
        assert [catalog.column(name).tolist() for name in catalog.names[:4]] == [
            [150, None, -np.inf, None],
            [31, None, None, 7],
            [True, None, False, None],
            ["é &lt; 銀A", "<TD> &amp;", "", ""],
        ]


def test_a_hats_folder_is_one_catalog_in_pixel_order(tmp_path):
    leaves = tmp_path / "survey" / "dataset" / "Norder=1" / "Dir=0"
    leaves.mkdir(parents=True)
    whole = pa.table({name: TABLE[name].data for name in TABLE.colnames})
    pq.write_table(whole[:3], leaves / "Npix=9.parquet", row_group_size=2)
    pq.write_table(whole[3:], leaves / "Npix=10.parquet")
    pq.write_table(whole[:1], leaves.parents[1] / "data_thumbnail.parquet")
    assert is_sky(tmp_path / "survey")
    assert opened(tmp_path / "survey").numbers("ra", slice(1, 4)).tolist() == [11, 12, 13]
    assert is_sky(label(tmp_path / "survey", tmp_path / "out.parquet"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_standard_input_of_any_format(pack, monkeypatch):
    content = pack(bytes_of(lambda file: TABLE.write(file, format="fits")))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert is_sky(Path("-"))


@pytest.mark.parametrize("extension", ["fits", "csv", "ecsv", "vot", "npy", "parquet"])
def test_a_large_packed_file_is_not_held_in_memory(extension, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_SMALL_FILE", 16)
    packed = label(TABLE, tmp_path / f"a.{extension}.gz")
    unpacked = source.Source.of(packed)
    assert not isinstance(unpacked.content, bytes)
    assert unpacked.head() == gzip.decompress(packed.read_bytes())
    assert is_sky(label(packed, tmp_path / f"b.{extension}"))


def test_tables_that_are_alike_need_hdu(tmp_path):
    path = tmp_path / "two.fits"
    halves = [fits.BinTableHDU(TABLE[:1], name="NORTH"), fits.BinTableHDU(TABLE, name="SOUTH")]
    fits.HDUList([fits.PrimaryHDU(), *halves]).writeto(path)
    with pytest.raises(ClusterError, match=r"--hdu: 1 \(NORTH, 1 rows\), 2 \(SOUTH"):
        opened(path)
    with pytest.raises(ClusterError, match="no table '3'"):
        opened(path, hdu="3")
    assert is_sky(path, hdu="south")
    assert is_sky(path, hdu="2")


FITS, NPY = bytes_of(lambda file: TABLE.write(file, format="fits")), bytes_of(lambda file: np.save(file, SKY))
VOTABLE = bytes_of(lambda file: TABLE.write(file, format="votable"))
STREAM = bytes_of(lambda file: TABLE.write(file, format="votable", tabledata_format="binary"))
COUNTED_STREAM = STREAM.replace(b"<TABLE>", b'<TABLE nrows="4">')
BAD_FILES = {
    "empty": (b"", "empty"),
    "fits cut in its data": (FITS[:5800], "truncated"),
    "fits cut in its header": (FITS[:3000], "truncated"),
    "fits with too many rows": (
        FITS.replace(b"NAXIS2  =" + b"4".rjust(21), b"NAXIS2  =" + b"999999999999".rjust(21)),
        "truncated",
    ),
    "tile-compressed": (
        bytes_of(lambda file: Table(TABLE, meta={"ZTABLE": True}).write(file, format="fits")),
        "funpack",
    ),
    "fits image": (bytes_of(fits.PrimaryHDU(SKY).writeto), "no table"),
    "no rows": (bytes_of(lambda file: TABLE[:0].write(file, format="fits")), "no rows"),
    "cut npy": (NPY[:-8], "truncated"),
    "cut gzip": (gzip.compress(FITS)[:-20], "cannot read"),
    "cut parquet": (b"PAR1" + bytes(40), "cannot read it as parquet"),
    "cut votable": (VOTABLE[:-90], "cannot read it as votable"),
    "votable with too many rows": (VOTABLE.replace(b"<TABLE>", b'<TABLE nrows="999999999999">'), "truncated"),
    "votable with a long row": (VOTABLE.replace(b"</TR>", b"<TD>1</TD></TR>", 1), "more columns than are defined"),
    "votable with a cut stream": (re.sub(rb"\S{4}(?=\s*</STREAM)", b"", COUNTED_STREAM), "3 of its 4 rows"),
    "linked votable": (b'<VOTABLE><STREAM href="rows.fits"/></VOTABLE>', "only links"),
    "pickle": (pickle.dumps(SKY), "pickle"),
    "objects": (bytes_of(lambda file: np.save(file, np.array([{}]))), "pickled"),
    "cube": (bytes_of(lambda file: np.save(file, np.ones((2, 2, 2)))), "N x 2"),
    "spreadsheet": (bytes_of(lambda file: zipfile.ZipFile(file, "w").close()), "save it as CSV"),
}


@pytest.mark.parametrize(("content", "words"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_gets_one_line(content, words, tmp_path):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(ClusterError, match=words) as raised:
        opened(tmp_path / "bad")
    assert "\n" not in str(raised.value)


def test_missing_files_and_plain_folders(tmp_path):
    with pytest.raises(ClusterError, match="no such file"):
        opened(tmp_path / "absent.fits")
    with pytest.raises(ClusterError, match="no Parquet files"):
        opened(tmp_path)


def test_an_archive_that_unpacks_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_ALWAYS_UNPACKED", 1 << 20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(1 << 22)))
    np.savez_compressed(tmp_path / "a.npz", np.zeros((1 << 18, 2)))
    for name in ("a.gz", "a.npz"):
        with pytest.raises(ClusterError, match="unpacks to more than 1 MB"):
            opened(tmp_path / name)


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    (tmp_path / "a.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    with pytest.raises(ClusterError, match=r"pip install 'cluster-cli\[hdf5\]'"):
        opened(tmp_path / "a.h5")


def test_names_give_stems_and_formats():
    stems = [catalog_stem(Path(name)) for name in ("a/f.v2.fits.gz", "f.CSV", "f", "-")]
    assert stems == ["f.v2", "f", "f", "stdin"]
    named = [formats.output_format(Path(name), None) for name in ("a.FIT", "a.xml", "a.csv.gz", "-")]
    assert named == ["fits", "votable", "csv", "csv"]
    with pytest.raises(UsageError, match="--format"):
        formats.output_format(Path("a.docx"), None)


@pytest.mark.parametrize("format", ["fits", "parquet", "csv"])
@pytest.mark.parametrize("rows", [slice(None), slice(37, 911, 7), slice(5, 5)])
def test_threads_read_a_column_in_order(tmp_path, monkeypatch, format, rows):
    monkeypatch.setattr("cluster_cli.catalog.table._PIECE_CELLS", 64)
    values = np.random.default_rng(0).random((2, 1000))
    Table(list(values), names=["RA", "DEC"]).write(path := tmp_path / f"a.{format}")
    with using_threads(4):
        np.testing.assert_array_equal(opened(path).numbers("DEC", rows), values[1, rows])
