"""FITS in, FITS out, with astropy, fitsverify and STILTS as the judges."""

import gzip
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from cluster_cli.errors import ClusterError
from tests.catalog.catalog_files import RECORD, label, opened, positions, tool
from tests.support import ROOT, partition, real_catalog

IDS = [1237671768542478711, 1237671768542478713, 2**63 - 1]


def faults(path):
    """How many warnings and errors fitsverify finds."""
    counts = re.search(r"Verification found (\d+) warning\(s\) and (\d+) error\(s\)", tool("fitsverify", path))
    return {"warnings": int(counts[1]), "errors": int(counts[2])}


FAULTLESS = {"warnings": 0, "errors": 0}


@pytest.fixture
def awkward(tmp_path):
    """Every kind of column and card that a plain read and write would damage."""
    columns = [
        fits.Column("ra", "D", unit="deg", array=[10.0, 10.1, 10.2]),
        fits.Column("dec", "E", unit="deg", array=[-5.0, -5.5, np.nan]),
        fits.Column("objid", "K", array=IDS),
        fits.Column("big", "K", bzero=2**63, array=np.array([0, 5, 2**64 - 1], np.uint64)),
        fits.Column("count", "I", null=-99, array=[1, -99, 3]),
        fits.Column("scaled", "J", array=[2, 4, 6]),
        fits.Column("flux", "6E", unit="nanomaggies/odd", dim="(3,2)", array=np.arange(18).reshape(3, 2, 3)),
        fits.Column("epochs", "PJ()", array=[[1], [], [2, 3, 4]]),
        fits.Column("name", "5A", array=["a", "b c", ""]),
        fits.Column("good", "L", array=[True, False, True]),
        fits.Column("bits", "11X", array=np.eye(3, 11, 8, bool)),
    ]
    table = fits.BinTableHDU.from_columns(columns, name="GALAXIES")
    table.header["TUCD1"] = "pos.eq.ra"
    table.header["SURVEY"] = ("x", "a card's comment")
    table.header["HIERARCH ESO DET CHIP"] = 4
    primary = fits.PrimaryHDU(np.ones((2, 3), np.int16))
    primary.header["OBSERVER"] = ("Zwicky", "who")
    other = fits.BinTableHDU(Table({"exposure": [1.0, 2.0]}), name="EXPOSURES")
    path = tmp_path / "awkward é.fits"
    fits.HDUList([primary, other, table, fits.ImageHDU(np.eye(2))]).writeto(path, checksum=True)
    fits.setval(path, "TSCAL6", value=0.5, ext=2)
    fits.setval(path, "TZERO6", value=100, ext=2)
    return path


def test_columns_are_read_as_the_standard_says(awkward):
    catalog = opened(awkward)
    assert (catalog.number, catalog.title) == (2, "GALAXIES")
    assert catalog.column("OBJID").tolist() == IDS
    assert catalog.column("big").tolist() == [0, 5, 2**64 - 1]
    assert catalog.column("count").tolist() == [1, None, 3]
    assert catalog.column("scaled").tolist() == [101, 102, 103]
    assert catalog.column("flux").tolist() == np.arange(18).reshape(3, 2, 3).tolist()
    assert [cell.tolist() for cell in catalog.column("epochs")] == [[1], [], [2, 3, 4]]
    assert catalog.column("name").tolist() == ["a", "b c", ""]
    assert catalog.column("good").tolist() == [True, False, True]
    assert catalog.column("bits").tolist() == np.eye(3, 11, 8, bool).tolist()


def test_cards_have_the_values_that_astropy_wrote(tmp_path):
    cards = {"TEXT": "it's / = &x", "LONG": "a long, 'quoted' text " * 9 + "end", "NUMBER": -3, "REAL": 1.5e-30}
    cards |= {"YES": True, "NO": False, "DIGITS": "12", "ESO DET CHIP": "four"}
    table = fits.BinTableHDU(Table({"ra": [1.0]}))
    table.header.update({f"HIERARCH {key}" if " " in key else key: (cards[key], "a / b") for key in cards})
    table.header.add_comment("= 'no value'")
    table.writeto(tmp_path / "cards.fits")
    assert opened(tmp_path / "cards.fits").meta == {**cards, "comments": ["= 'no value'"]}


def test_text_without_its_quotes_is_still_a_unit(tmp_path):
    Table({"ra": [1.0], "dec": [0.5]}, units={"ra": "rad"}).write(path := tmp_path / "bare.fits")
    path.write_bytes(path.read_bytes().replace(b"'rad     '", b"rad       "))
    assert positions(path).ra == pytest.approx([np.degrees(1)])


def test_a_quote_anywhere_in_a_long_card_gives_valid_fits(tmp_path):
    meta = {f"NOTE{place}": "x" * place + "'" + "y" * 70 for place in range(60, 72)}
    assert faults(label(Table({"a": [1]}, meta=meta), tmp_path / "o.fits")) == FAULTLESS


def test_fitsverifys_errors_are_counted_in_full(tmp_path):
    table = Table({f"c{number}": [1.0] for number in range(10)})
    table.write(path := tmp_path / "bad.fits")
    for number in range(10):
        fits.setval(path, f"TNULL{number + 1}", value=0, ext=1)
    assert faults(path)["errors"] == 10


def test_nothing_is_lost(awkward, tmp_path):
    output = label(awkward, tmp_path / "out.fits")
    with fits.open(awkward) as before, fits.open(output, checksum=True) as after:
        assert len(after) == len(before)
        for old, new in zip(before, after, strict=True):
            changing = ("CHECKSUM", "DATASUM", "NAXIS1", "TFIELDS")
            kept = [card.image for card in old.header.cards if card.keyword not in changing]
            assert [card.image for card in new.header.cards if card.keyword not in changing][: len(kept)] == kept
        for number in (0, 1, 3):
            assert np.array_equal(before[number].data, after[number].data)
        for name in before[2].columns.names:
            np.testing.assert_equal(list(after[2].data[name]), list(before[2].data[name]))
        assert after[2].columns.names[-2:] == ["ID_CLUSTER", "SEP"]
        assert after[2].data["ID_CLUSTER"].tolist() == [0, 1, 2]
        header = after[2].header
    assert (header["CLSEED"], header["CLTANRA"], header["CLTANDEC"]) == (0, 0.0, -1e-07)
    assert json.loads(header["CLRECORD"]) == RECORD
    assert (header["TUNIT13"], header["TUCD13"]) == ("deg", "pos.angDistance")
    assert faults(output) == FAULTLESS


def test_an_output_is_an_input_and_reruns_are_identical(awkward, tmp_path):
    first = label(awkward, tmp_path / "first.fits")
    assert first.read_bytes() == label(awkward, tmp_path / "again.fits").read_bytes()
    second = opened(label(first, tmp_path / "second.fits"))
    assert second.names[-4:] == ("ID_CLUSTER", "SEP", "ID_CLUSTER_2", "SEP_2")
    assert second.record == RECORD
    assert faults(tmp_path / "second.fits") == FAULTLESS


@pytest.mark.parametrize(("record", "history"), [({"command": "a"}, ["Earlier run: a"]), ({"seed": 0}, [])])
def test_only_an_earlier_command_is_kept_as_history(tmp_path, record, history):
    Table({"RA": [1.0], "DEC": [2.0]}, meta={"CLRECORD": json.dumps(record)}).write(path := tmp_path / "in.fits")
    assert list(fits.getheader(label(path, tmp_path / "out.fits"), 1).get("HISTORY", [])) == history


@pytest.mark.parametrize("name", ["out.ecsv", "out.parquet"])
def test_other_formats_bring_every_column_back_to_fits(awkward, tmp_path, name):
    back = label(label(awkward, tmp_path / name), tmp_path / "back.fits")
    before, after = opened(awkward), opened(back)
    for column in before.names:
        np.testing.assert_equal(after.column(column).tolist(), before.column(column).tolist())
    assert after.meta["SURVEY"] == "x"
    assert faults(back)["errors"] == 0


@pytest.mark.parametrize(("name", "words"), [("o.csv", "vector columns .flux"), ("o.npy", "blank integers")])
def test_a_format_that_would_lose_a_column_says_so(awkward, tmp_path, name, words):
    with pytest.raises(ClusterError, match=f"{words}.*--format fits"):
        label(awkward, tmp_path / name)
    assert not (tmp_path / name).exists()


def test_a_gap_before_the_heap_is_kept(tmp_path):
    table = fits.BinTableHDU.from_columns([fits.Column("v", "PI()", array=[[1, 2], [3]])])
    table.header["THEAP"] = 40
    table.writeto(tmp_path / "gap.fits")
    assert [v.tolist() for v in fits.getdata(label(tmp_path / "gap.fits", tmp_path / "o.fits"))["v"]] == [
        [1, 2],
        [3],
    ]


def test_an_ascii_table_stays_one_with_its_blanks(tmp_path):
    columns = [
        fits.Column("RAJ2000", "F9.4", array=[1.5, 2.5, 3.5]),
        fits.Column("DEJ2000", "D14.6", array=[-1.0, 2.0, 3.0]),
        fits.Column("n", "I4", array=[7, 4321, 9]),
    ]
    path = tmp_path / "ascii.fits"
    fits.TableHDU.from_columns(columns).writeto(path)
    path.write_bytes(path.read_bytes().replace(b"4321", b"    "))
    assert positions(path).dec.tolist() == [-1, 2, 3]
    output = label(path, tmp_path / "out.fits")
    assert opened(output).column("n").tolist() == [7, None, 9]
    assert fits.getdata(output)["SEP"][1:].tolist() == [1 / 3, 2 / 3]
    assert faults(output) == FAULTLESS


def test_an_ascii_tables_reals_are_fortrans(tmp_path):
    reals = {"1501234": 150.1234, "-25": -0.0025, "12.5": 12.5, "15E3": 1.5, "1.5D2": 150, "1.5-2": 0.015, "": None}
    path = tmp_path / "ascii.fits"
    fits.TableHDU.from_columns([fits.Column("x", "A9", array=list(reals))]).writeto(path)
    path.write_bytes(path.read_bytes().replace(b"'A9  ", b"'F9.4"))
    assert opened(path).column("x").tolist() == list(reals.values())


def test_gzip_in_and_out(awkward, tmp_path):
    (tmp_path / "in.fits.gz").write_bytes(gzip.compress(awkward.read_bytes()))
    packed = label(tmp_path / "in.fits.gz", tmp_path / "out.fits.gz")
    assert gzip.decompress(packed.read_bytes()) == label(awkward, tmp_path / "out.fits").read_bytes()


def test_line_breaks_in_a_header_do_not_spoil_the_output(awkward, tmp_path):
    awkward.write_bytes(awkward.read_bytes().replace(b"a card's comment", b"a card's\ncomment"))
    with fits.open(label(awkward, tmp_path / "out.fits"), checksum=True) as hdus:
        assert hdus[2].header.comments["SURVEY"] == "a card's comment"


def test_topcat_reads_what_we_write(tmp_path):
    """STILTS falls back on the plain table, and loses the description, if FITS-plus has gone stale."""
    table = Table({"ra": [1.0, 2.0], "dec": [3.0, 4.0], "name": ["a<b", "c"]})
    table["ra"].description = "kept in the VOTable"
    plus = tmp_path / "plus.fits"
    tool("stilts", "tcopy", f"in={label(table, tmp_path / 'in.vot')}", f"out={plus}", "ofmt=fits-plus")
    shown = tool("stilts", "tpipe", f"in={label(plus, tmp_path / 'out.fits')}", "ofmt=votable")
    assert b'name="ID_CLUSTER_2"' in fits.getdata(tmp_path / "out.fits", 0).tobytes()
    for text in ("kept in the VOTable", "SEP_2", "a&lt;b", 'name="cluster_cli"'):
        assert text in shown
    assert "WARNING" not in shown


def test_a_table_stored_as_one_row_of_columns_is_read_upright(tmp_path):
    columns = {"ra": [[[1.0], [2.0]]], "dec": [[3.0, 4.0]], "name": [["a", "bc"]], "flux": np.ones((1, 2, 3))}
    Table(columns, units={"ra": "h"}).write(path := tmp_path / "columns.fits")
    assert positions(path).ra.tolist() == [15, 30]
    back = Table.read(label(path, tmp_path / "out.fits"))
    assert (back["name"].tolist(), back["flux"].shape) == (["a", "bc"], (2, 3))


@pytest.mark.parametrize("name", ["fields/A2052_nsa.fits", "wild/desi_zall_iron.fits", "wild/sextractor_ldac.fits"])
@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
def test_real_tables_read_as_in_astropy_and_verify(name, tmp_path):
    catalog = opened(real_catalog(name))
    expected = fits.getdata(real_catalog(name), catalog.number)
    for column in catalog.names:
        assert catalog.heading(column).unit == (expected.columns[column].unit or "")
        np.testing.assert_array_equal(np.asarray(catalog.column(column)), expected[column])
    assert faults(label(real_catalog(name), tmp_path / "out.fits"))["errors"] == 0


def test_fits_and_npy_are_read_and_written_without_importing_astropys_tables(awkward, tmp_path):
    script = """
import sys, pathlib
from tests.catalog.catalog_files import label, positions
source = pathlib.Path(sys.argv[1])
positions(label(source, source.with_name("out.fits")))
positions(label(source, source.with_name("out.npy"), hdu="EXPOSURES"), ra="1", dec="2")
sys.exit("astropy.table" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script, awkward], cwd=ROOT, check=False).returncode == 0


def test_stilts_internal_match_confirms_a_cut_tree(run, tmp_path):
    rng = np.random.default_rng(5)
    Table({"ra": rng.uniform(-1, 1, 1500) % 360, "dec": rng.uniform(59, 60, 1500)}).write(tmp_path / "f.fits")
    assert run("mst", "f.fits", "--length", "1arcmin", "--min-members", 2).exit_code == 0
    match = ("matcher=sky", "values=ra dec", "params=60", "action=identify", "progress=none")
    tool("stilts", "tmatch1", "in=f.mst.fits", "out=matched.fits", "ofmt=fits-basic", *match)
    matched = opened(tmp_path / "matched.fits")
    groups = partition(np.ma.filled(matched.column("GroupID"), -1))
    assert len(groups) > 100
    assert partition(matched.column("ID_CLUSTER")) == groups
