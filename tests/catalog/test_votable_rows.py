"""The rows of VOTables that are written in rare but legal ways, and in illegal ones."""

import struct
from base64 import b64encode

import pytest
from astropy.io import fits
from astropy.io.votable import parse_single_table

from cluster_cli.errors import ClusterError
from tests.catalog.catalog_files import label, opened, saved

INTEGER = '<FIELD name="x" datatype="int"/>'
TEXT = '<FIELD name="x" datatype="char" arraysize="*"/>'
PACKED = [struct.pack(">i", number) for number in range(6)]
LETTERS = b64encode(b"".join(PACKED)).decode()


def document(field, data):
    return f'<VOTABLE version="1.4"><RESOURCE><TABLE>{field}<DATA>{data}</DATA></TABLE></RESOURCE></VOTABLE>'


def rows(field, *cells):
    return document(field, "<TABLEDATA>" + "".join(f"<TR><TD>{cell}</TD></TR>" for cell in cells) + "</TABLEDATA>")


def stream(field, letters, tag="BINARY"):
    return document(field, f'<{tag}><STREAM encoding="base64">{letters}</STREAM></{tag}>')


def with_status(value, text=""):
    return rows(INTEGER, 1).replace("</TABLE>", f'</TABLE><INFO name="QUERY_STATUS" value="{value}">{text}</INFO>')


LEGAL = {
    "rows in a comment": (rows(INTEGER, "1</TD></TR><!--<TR><TD>2", "3</TD></TR>--><TR><TD>4"), [1, 4]),
    "rows in CDATA": (rows(TEXT, "<![CDATA[</TD></TR><TR><TD>]]>"), ["</TD></TR><TR><TD>"]),
    "an instruction in a cell": (rows(TEXT, "a<?keep this?>b"), ["ab"]),
    "CRLF in a cell": (rows(TEXT, "a\r\nb"), ["a\nb"]),
    "entities in numbers": (rows(INTEGER.replace("int", "double"), "&#45;1.5", "&#x2B;2"), [-1.5, 2]),
    "its own entity": ('<!DOCTYPE VOTABLE [<!ENTITY m "Messier">]>' + rows(TEXT, "&m; 87"), ["Messier 87"]),
    "a comment first": ("<!-- by hand -->\n" + rows(INTEGER, 1), [1]),
    "an empty null": (rows(INTEGER.replace("/>", '><VALUES null=""/></FIELD>'), 0, ""), [0, None]),
    "entities in a stream": (stream(INTEGER, f"{LETTERS[:16]}&#13;\n{LETTERS[16:]}&#13;\n"), [*range(6)]),
    "a stream in CDATA": (stream(INTEGER, f"<![CDATA[{LETTERS}]]>"), [*range(6)]),
    "an old version's blank": (rows(INTEGER, 0, "").replace("1.4", "1.1"), [0, None]),
    "text beyond its size": (rows(TEXT.replace("*", "2"), "NGC 1"), ["NGC 1"]),
    "text of no size": (rows(TEXT.replace(' arraysize="*"', ""), "NGC 1"), ["NGC 1"]),
    "text called string": (rows('<FIELD name="x" datatype="string"/>', "NGC 1"), ["NGC 1"]),
    "a vector of one": (rows(INTEGER.replace("/>", ' arraysize="1"/>'), 7, 8), [7, 8]),
    "text in a stream": (stream(TEXT.replace("*", "2"), b64encode(b"\x80\0\0\0ab").decode(), "BINARY2"), ["", "ab"]),
}


@pytest.mark.parametrize(("xml", "values"), LEGAL.values(), ids=LEGAL)
def test_rare_spellings_are_read_and_written_back(xml, values, tmp_path):
    path = saved(tmp_path, xml)
    assert opened(path).column("x").tolist() == values
    assert opened(label(path, tmp_path / "out.vot")).column("x").tolist() == values


@pytest.mark.parametrize("size", ["*", "3"])
def test_a_null_within_a_vector_stays(size, tmp_path):
    field = f'<FIELD name="x" datatype="int" arraysize="{size}"><VALUES null="-1"/></FIELD>'
    output = label(saved(tmp_path, rows(field, "1 -1 3", "4 5 0")), tmp_path / "out.vot")
    assert [cell.tolist() for cell in parse_single_table(output).array["x"]] == [[1, None, 3], [4, 5, 0]]


def test_a_null_within_a_ragged_cell_stays_in_fits(tmp_path):
    field = '<FIELD name="x" datatype="int" arraysize="*"><VALUES null="-1"/></FIELD>'
    output = label(saved(tmp_path, rows(field, f"1 -1 {-(2**31)}", "0")), tmp_path / "out.fits")
    cells, header = fits.getdata(output, header=True)
    assert [cell.tolist() for cell in cells["x"]] == [[1, header["TNULL1"], -(2**31)], [0]]
    assert header["TNULL1"] not in (1, 0, -(2**31))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("size", ["*", "9*", "9"])
def test_accents_in_a_stream_are_read_and_written_back(size, encoding, tmp_path):
    names = ["Boötes", "", "M 87"]
    cells = [name.encode(encoding) for name in names]
    packed = [struct.pack(">i", len(cell)) + cell if "*" in size else cell.ljust(9, b"\0") for cell in cells]
    path = saved(tmp_path, stream(TEXT.replace("*", size), b64encode(b"".join(packed)).decode()))
    assert opened(path).column("x").tolist() == names
    assert parse_single_table(label(path, tmp_path / "out.vot")).array["x"].tolist() == names


@pytest.mark.parametrize(("tag", "flags"), [("BINARY", b""), ("BINARY2", b"\0")])
def test_a_stream_that_ends_within_a_row_is_refused(tag, flags, tmp_path):
    fields, row = INTEGER.replace('"x"', '"n"') + TEXT, flags + PACKED[5] + PACKED[2] + b"ab"
    assert opened(saved(tmp_path, stream(fields, b64encode(2 * row).decode(), tag))).n_rows == 2
    for size in range(1, len(row)):
        with pytest.raises(ClusterError, match="ends within a row"):
            opened(saved(tmp_path, stream(fields, b64encode(row + row[:size]).decode(), tag)))


def test_an_empty_vector_leaves_the_others_integers(tmp_path):
    catalog = opened(saved(tmp_path, rows(INTEGER.replace("/>", ' arraysize="*"/>'), "1 2", "")))
    assert repr([cell.tolist() for cell in catalog.column("x")]) == "[[1, 2], []]"
    assert catalog.heading("x").dtype.kind == "i"


def test_a_result_that_was_cut_short_gets_a_note(tmp_path):
    assert opened(saved(tmp_path, with_status("OK"))).notes == ()
    assert "cut this result short" in opened(saved(tmp_path, with_status("OVERFLOW"))).notes[0]


def test_no_other_file_is_read(tmp_path):
    other = saved(tmp_path, "elsewhere", "other.txt").as_uri()
    entity = f'<!DOCTYPE VOTABLE [<!ENTITY e SYSTEM "{other}">]>' + rows(TEXT, "a&e;")
    assert opened(saved(tmp_path, entity)).column("x").tolist() == ["a"]
    link = document(TEXT, f'<BINARY><STREAM title=">" href="{other}"/></BINARY>')
    with pytest.raises(ClusterError, match="only links"):
        opened(saved(tmp_path, link))


FK4 = {"frame": "fk4", "equinox": "B1950"}


@pytest.mark.parametrize(
    ("systems", "ref", "frame"),
    [
        ('<COOSYS ID="c" system="eq_FK4" equinox="B1950"/>', "", FK4),
        ('<COOSYS ID="b" system="ICRS"/><COOSYS ID="c" system="eq_FK4" equinox="1950."/>', 'ref="c"', FK4),
        ('<COOSYS ID="c" system="galactic"/>', 'ref="c"', {"frame": "galactic"}),
        ('<COOSYS ID="b" system="ICRS"/><COOSYS ID="c" system="eq_FK4"/>', "", {}),
    ],
)
def test_a_coosys_gives_the_frame_of_its_columns(systems, ref, frame, tmp_path):
    fields = "".join(f'<FIELD name="{name}" datatype="double" {ref}/>' for name in ("ra", "dec")) + INTEGER
    path = saved(tmp_path, rows(fields, "1</TD><TD>2</TD><TD>3").replace("<TABLE>", f"{systems}<TABLE>"))
    ecsv = label(path, tmp_path / "out.ecsv")
    for file in path, ecsv, label(ecsv, tmp_path / "out.vot"):
        assert [opened(file).heading(name).extras["meta"] for name in ("ra", "dec", "x")] == [frame, frame, {}]


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (rows(TEXT, "<0.5"), "not well-formed"),
        (rows(TEXT, "A&A"), "not well-formed"),
        (rows(INTEGER, "1.5"), "1.5.*col 'x'"),
        (rows(INTEGER, 2**40), "out of range"),
        (stream(INTEGER, LETTERS[:19]), "padding"),
        (stream(INTEGER, b"\n".join(map(b64encode, PACKED)).decode()), "in parts"),
        (with_status("ERROR", "query\n timed out"), "failed: 'query timed out'"),
    ],
)
def test_bad_rows_are_refused_rather_than_blanked(xml, words, tmp_path):
    with pytest.raises(ClusterError, match=words):
        opened(saved(tmp_path, xml))
