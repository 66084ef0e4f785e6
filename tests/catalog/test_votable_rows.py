"""The rows of VOTables that are written in rare but legal ways, and in illegal ones."""

import struct
from base64 import b64encode

import pytest

from cluster_cli.catalog.readers import votable_binary, votable_text
from cluster_cli.errors import ClusterError
from tests.catalog.catalog_files import label, opened, saved

INTEGER = '<FIELD name="x" datatype="int"/>'
TEXT = '<FIELD name="x" datatype="char" arraysize="*"/>'
PACKED = [struct.pack(">i", number) for number in range(6)]
LETTERS = b64encode(b"".join(PACKED)).decode()


@pytest.fixture(params=[1, 10**6], ids=["in pieces", "whole"], autouse=True)
def any_piece_size(request, monkeypatch):
    for reader in votable_text, votable_binary:
        monkeypatch.setattr(reader, "_PIECE_SIZE", request.param)


def document(field, data):
    return f'<VOTABLE version="1.4"><RESOURCE><TABLE>{field}<DATA>{data}</DATA></TABLE></RESOURCE></VOTABLE>'


def rows(field, *cells):
    return document(field, "<TABLEDATA>" + "".join(f"<TR><TD>{cell}</TD></TR>" for cell in cells) + "</TABLEDATA>")


def stream(field, letters, tag="BINARY"):
    return document(field, f'<{tag}><STREAM encoding="base64">{letters}</STREAM></{tag}>')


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
    "a stream in parts": (stream(INTEGER, b"\n".join(map(b64encode, PACKED)).decode()), [*range(6)]),
    "text flagged as null": (
        stream(TEXT.replace("*", "2"), b64encode(b"\x80xx\0ab").decode(), "BINARY2"),
        ["", "ab"],
    ),
}


@pytest.mark.parametrize(("xml", "values"), LEGAL.values(), ids=LEGAL)
def test_rare_spellings_are_read_and_written_back(xml, values, tmp_path):
    path = saved(tmp_path, xml)
    assert opened(path).column("x").tolist() == values
    assert opened(label(path, tmp_path / "out.vot")).column("x").tolist() == values


def test_topcats_latin_1_in_a_stream(tmp_path):
    xml = stream(TEXT.replace("*", "6"), b64encode("Boötes".encode("latin-1")).decode())
    assert opened(saved(tmp_path, xml)).column("x").tolist() == ["Boötes"]


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (rows(TEXT, "<0.5"), "not well-formed"),
        (rows(TEXT, "A&A"), "not well-formed"),
        (rows(INTEGER, "1.5"), "column x .*1.5"),
        (stream(INTEGER, LETTERS[:19]), "truncated"),
    ],
)
def test_bad_rows_are_refused_rather_than_blanked(xml, words, tmp_path):
    with pytest.raises(ClusterError, match=words):
        opened(saved(tmp_path, xml))
