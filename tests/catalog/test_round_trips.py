"""Seeded random tables through every writer and reader, whole and in many pieces."""

import re
from collections import OrderedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table

from cluster_cli.catalog import table as table_module
from cluster_cli.catalog.formats import OUTPUT_FORMATS, extension
from cluster_cli.catalog.schema import ID_CLUSTER, SEP, Column
from cluster_cli.catalog.writing import as_table, free_names, write_table
from tests.catalog.catalog_files import RECORD, label, opened, positions, saved, tool

WORDS = ["NGC 1", "a,b", 'say "x"', "é 銀河", "=1+1", "'=x", "-72 04 51", "#7", "<b>&", "a;b", "NA", "x\\y"]
ASTROPY_NAMES = {"csv": "ascii.csv", "ecsv": "ascii.ecsv"}


def random_table(seed, format):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(13, 60))
    table = Table({"ra": rng.uniform(0, 360, n), "dec": rng.uniform(-90, 90, n).astype(">f4")})
    table["ra"].unit, table["ra"].meta["ucd"], table["ra"].description = "deg", "pos.eq.ra", "Rïght: {a}"
    table["id"] = rng.integers(2**62, 2**63, n)
    table["small"] = rng.integers(0, 200, n).astype(rng.choice(["u1", "i2", "u2", "u4"]))
    table["any"] = rng.choice([np.nan, np.inf, -0.0, 5e-324, 1e300, 0.1], n)
    table["good"] = rng.random(n) < 0.5
    table["name, é" if format != "fits" else "name"] = rng.choice(WORDS, n)
    table["padded"] = [f"{number:04d}" for number in rng.integers(0, 99, n)]
    if format != "npy":
        table["blank"] = MaskedColumn(rng.integers(-(2**62), 2**62, n), mask=np.arange(n) % 5 == 1)
    if format != "csv":
        table["vector"] = rng.random((n, 3, 2)).astype("f4")
    return table


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_every_value_comes_back(format, seed, tmp_path, monkeypatch):
    if seed:
        monkeypatch.setattr(table_module, "_PIECE_CELLS", 100 * seed)
    table = random_table(seed, format)
    first = label(table, tmp_path / f"first{extension(format)}")
    catalog = opened(label(first, tmp_path / f"second{extension(format)}"))
    assert catalog.format == format
    assert catalog.names == (*table.colnames, "ID_CLUSTER", "SEP", "ID_CLUSTER_2", "SEP_2")
    for name in table.colnames:
        if table[name].dtype.kind == "f":
            values = np.ma.filled(catalog.column(name), np.nan).astype(table[name].dtype)
            np.testing.assert_array_equal(values, table[name])
        else:
            assert catalog.column(name).tolist() == table[name].tolist()
    assert catalog.column("id", slice(3, None, 7)).tolist() == table["id"][3::7].tolist()
    if format not in ("npy", "csv"):
        assert catalog.record == RECORD
        assert (catalog.heading("ra").unit, catalog.heading("ra").ucd) == ("deg", "pos.eq.ra")


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_other_programs_read_what_we_write(format, tmp_path):
    table = random_table(7, "csv" if format != "npy" else "npy")["ra", "id", "small", "good"]
    table["name"] = "a b"
    path = label(table, tmp_path / f"out{extension(format)}")
    back = Table(np.load(path)) if format == "npy" else Table.read(path, format=ASTROPY_NAMES.get(format, format))
    for name in ("ra", "id", "small", "name"):
        assert back[name].tolist() == table[name].tolist()
    assert back["SEP"][2] == 2 / 3
    assert format in ("npy", "csv") or back["SEP"].unit == "deg"


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_a_table_of_no_clusters_keeps_its_schema(format, tmp_path):
    columns = [ID_CLUSTER.holding(np.empty(0, int)), SEP, Column("FIELD", np.empty(0, "U4"))]
    write_table(columns, path := tmp_path / f"none{extension(format)}", format, RECORD)
    back = Table(np.load(path)) if format == "npy" else Table.read(path, format=ASTROPY_NAMES.get(format, format))
    assert (back.colnames, len(back)) == (["ID_CLUSTER", "SEP", "FIELD"], 0)


def test_as_table_is_what_the_file_holds(tmp_path):
    columns = [SEP.holding(np.array([0.5, 1.5])), Column("EDGE", np.array([True, False]))]
    write_table(columns, tmp_path / "s.ecsv", "ecsv", RECORD)
    table, read = as_table(columns, RECORD), Table.read(tmp_path / "s.ecsv")
    assert (table == read).all()
    assert table.meta == read.meta
    assert (table["SEP"].unit, table["SEP"].meta) == (read["SEP"].unit, read["SEP"].meta)


@pytest.mark.parametrize("more", [{}, {"radius": 2 * units.deg}])
def test_ecsv_keeps_metadata_formats_and_coordinates(more, tmp_path):
    table = QTable({"coord": SkyCoord([1, 2], [3, 4], unit="deg"), "cz": [900, 1000] * units.km / units.s})
    table["cz"].info.format = ".1f"
    table.meta = {"survey": {"depth": 1e-05, "bands": ["g", "r"]}, "note": "a: b", "n": 3}
    table.meta |= {"lines": "a\n\né", "ordered": OrderedDict(b=1, a=2), **more}
    table.write(tmp_path / "in.ecsv")
    assert positions(table).chosen == {"ra": "coord.ra", "dec": "coord.dec", "cz": "cz"}
    back = QTable.read(label(tmp_path / "in.ecsv", tmp_path / "out.ecsv"))
    assert back["coord"].dec.deg.tolist() == [3, 4]
    assert back["cz"].info.format == ".1f"
    assert {key: back.meta[key] for key in table.meta} == table.meta


VOTABLE = """<?xml version="1.0" encoding="ISO-8859-1"?>
<VOTABLE version="1.3" xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE>
<COOSYS ID="frame" system="eq_FK5" equinox="J2000"/><!-- <TABLE> -->
<TABLE name="notes"><FIELD name="n" datatype="int"/><DATA><TABLEDATA><TR><TD>5</TD></TR></TABLEDATA></DATA></TABLE>
<TABLE name="galaxies"><DESCRIPTION>é</DESCRIPTION>
<FIELD ID="a" name="ra" datatype="double" ref="frame"/><FIELD name="dec" datatype="float"><LINK title="x"/></FIELD>
<FIELD name="n" datatype="short"><VALUES null="-1"/></FIELD><FIELD name="bits" datatype="bit" arraysize="3"/>
<FIELD name="name" datatype="unicodeChar" arraysize="*"/><GROUP name="g"><FIELDref ref="a"/></GROUP>
<DATA><TABLEDATA><TR><TD>1.5</TD><TD>2.1</TD><TD>-1</TD><TD>101</TD><TD>é&lt;</TD></TR></TABLEDATA></DATA>
<INFO name="after" value="x"/></TABLE></RESOURCE></VOTABLE>"""


def test_a_votable_keeps_its_whole_document(tmp_path):
    (tmp_path / "in.vot").write_text(VOTABLE, "latin-1")
    output = label(label(tmp_path / "in.vot", tmp_path / "first.vot"), tmp_path / "second.vot")
    text = output.read_text("latin-1")
    assert all(part in text for part in re.split(r"\n|(?=<GROUP)", VOTABLE) if not part.startswith("<DATA"))
    assert text.count('name="cluster_cli"') == 1
    catalog = opened(output)
    assert [catalog.column(name).tolist()[0] for name in ("n", "bits", "name", "ID_CLUSTER_2")] == [
        None,
        [True, False, True],
        "é<",
        0,
    ]
    assert catalog.record == RECORD
    assert tool("stilts", "votlint", output) == ""
    shown = tool("stilts", "tpipe", f"in={output}#1", "cmd=keepcols 'ra n ID_CLUSTER_2'", "ofmt=csv")
    assert shown.splitlines() == ["ra,n,ID_CLUSTER_2", "1.5,,0"]


def test_csv_cells_keep_their_spelling(tmp_path):
    rows = ["ra,dec,id,flux", '1.50,+02.0,007,"1,500"', "1.6E0,2,NULL,"]
    lines = label(saved(tmp_path, "\n".join(rows)), tmp_path / "out.csv").read_text().splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines] == rows


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_floats_of_any_bits_are_written_exactly(dtype, tmp_path):
    values = np.frombuffer(np.random.default_rng(0).bytes(8000), dtype)
    values = np.append(values[np.isfinite(values)], [1, -0.0, np.inf, -np.inf]).astype(dtype)
    write_table([Column("x", values)], tmp_path / "x.csv", "csv", None)
    assert np.loadtxt(tmp_path / "x.csv", dtype, skiprows=1).tobytes() == values.tobytes()


def test_no_csv_cell_is_a_formula(tmp_path):
    path = saved(tmp_path, "ra,dec,=name\n1,-2,=1+1\n1,-2,@SUM(A1)\n1,-2,-A1\n1,-2,-12:30:00\n")
    cells = [line.split(",")[1:3] for line in label(path, tmp_path / "out.csv").read_text().splitlines()]
    assert [cell for _, cell in cells] == ["'=name", "'=1+1", "'@SUM(A1)", "'-A1", "-12:30:00"]
    assert cells[1][0] == "-2"


def test_parquet_keeps_types_that_numpy_lacks(tmp_path):
    extra = {"nested": [{"a": 1}, None], "when": pa.array([1, None], pa.timestamp("ms", "UTC"))}
    extra |= {"kind": pa.array(["a", "b"]).dictionary_encode(), "names": [["x"], None]}
    table = pa.table({"ra": [1.0, None], "dec": [2.0, 3.0], **extra}, metadata={"origin": "x"})
    pq.write_table(table, tmp_path / "in.parquet")
    assert positions(tmp_path / "in.parquet").usable.tolist() == [True, False]
    back = pq.read_table(label(tmp_path / "in.parquet", tmp_path / "out.parquet"))
    assert back.select(table.column_names).equals(table)
    assert back.schema.metadata[b"origin"] == b"x"


def test_a_wide_npy_has_a_header_that_numpy_reads(tmp_path):
    table = Table({f"column_{number}_é": [1.0, 2.0] for number in range(300)})
    path = label(table, tmp_path / "wide.npy")
    assert np.load(path, max_header_size=10**6).dtype.names == opened(path).names
    assert opened(path).names[:300] == tuple(table.colnames)


def test_new_names_never_clash():
    catalog = opened(Table({"id_cluster": [1], "Id_Cluster_2": [1], "sep": [1.0]}))
    added = free_names(catalog, [ID_CLUSTER, SEP, Column("PMEM", SEP.values)])
    assert [column.name for column in added] == ["ID_CLUSTER_3", "SEP_3", "PMEM"]
