"""Text tables as people save them."""

import json

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astropy.time import Time

from cluster_cli.catalog.readers import text_span
from cluster_cli.errors import ClusterError
from cluster_cli.sky.cosmology import LIGHT_SPEED
from tests.catalog.catalog_files import RECORD, label, opened, positions, saved

HEADER, ROWS = "id,ra,dec,z\n", "1,150.125,-2.5,0.031\n2,150.25,2.25,0.045\n3,151.5,-0.5,0.1\n"
CLEAN = HEADER + ROWS
NAMES, CELLS = HEADER.strip().split(","), [json.loads(f"[{row}]") for row in ROWS.split()]
OBJECTS = [dict(zip(NAMES, row, strict=True)) for row in CELLS]
LATEX_ROWS = ROWS.replace(",", " & ").replace("-", "$-$").replace("\n", " \\\\\n")
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": '"' + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "pipes": CLEAN.replace(",", " | "),
    "markdown": "| " + (HEADER + "---,---,---,---\n" + ROWS).replace(",", " | ").replace("\n", " |\n| ")[:-2],
    "aligned": CLEAN.replace(",", " \t  "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" * 50 + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Abell 1, survey of 2020\n\n" + CLEAN,
    "padded title": "Members,,,\nVersion,2,,\n" + CLEAN,
    "spreadsheet's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded names": CLEAN.replace(",", " , "),
    "commented header": "# from my own run\n# " + CLEAN.replace(",", " "),
    "skyserver": "#Table1\n" + CLEAN,
    "units row": HEADER + ",deg,deg,\n" + ROWS,
    "dashes for units": HEADER + ",-,-,-\n" + ROWS,
    "repeated header": CLEAN.replace("\n3,", f"\n{HEADER}3,"),
    "trailing separators": HEADER + ROWS.replace("\n", ",\n"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "en dash for minus": CLEAN.replace("-", "\N{EN DASH}"),
    "blank line at the end": CLEAN + "\n",
    "totals": CLEAN + "Total,451.875,-0.75,0.176\nMean,150.6,-0.25,0.06\n\n",
    "single quotes": "'" + CLEAN.replace(",", "','").replace("\n", "'\n'")[:-1],
    "latex": "\\begin{tabular}{cccc}\n\\toprule\nid & ra & dec & $z$ \\\\ \\hline\n" + LATEX_ROWS + "\\end{tabular}",
    "aastex": "\\begin{deluxetable*}{cccc}\n\\tablehead{"
    + " & ".join(f"\\colhead{{{name}}}" for name in NAMES)
    + f"}}\n\\startdata\n{LATEX_ROWS}\\enddata\n\\end{{deluxetable*}}",
    "json objects": json.dumps(OBJECTS, indent=1),
    "json lines": "\n".join(map(json.dumps, OBJECTS)),
    "json rows": json.dumps({"header": NAMES, "data": CELLS}),
    "json of a TAP service": json.dumps({"metadata": [{"name": name} for name in NAMES], "data": CELLS}),
    "json columns": json.dumps({name: [row[name] for row in OBJECTS] for name in NAMES}),
    "json of pandas": json.dumps({name: dict(enumerate(row[name] for row in OBJECTS)) for name in NAMES}),
    "starlink's end mark": CLEAN.replace(",", "\t") + "[EOD]\n",
    "database's footer": CLEAN + "(3 rows)\n",
    "no last line break": CLEAN.strip(),
}


@pytest.fixture(params=[25, 10**6], ids=["in pieces", "whole"])
def any_piece_size(request, monkeypatch):
    monkeypatch.setattr(text_span, "_PIECE_SIZE", request.param)


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(text, tmp_path):
    catalog = opened(saved(tmp_path, text))
    assert {name: catalog.column(name).tolist() for name in catalog.names} == {
        "id": [1, 2, 3],
        "ra": [150.125, 150.25, 151.5],
        "dec": [-2.5, 2.25, -0.5],
        "z": [0.031, 0.045, 0.1],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Å", "5°", "Boötes", "“µ”"])
@pytest.mark.parametrize("n_plain", [0, 40, 4000])
def test_a_lone_accent_is_read_in_any_encoding(encoding, word, n_plain, tmp_path):
    (tmp_path / "a.csv").write_text("ra,dec,name\n" + "1.5,2.5,a\n" * n_plain + f"1.5,2.5,{word}\n", encoding)
    assert opened(tmp_path / "a.csv").column("name").tolist() == ["a"] * n_plain + [word]


@pytest.mark.parametrize("word", ["\N{MINUS SIGN}4.5", "M☉", "Ωm", "Å"])
@pytest.mark.parametrize("n_rows", [1, 4, 501])
def test_utf8_that_windows_1252_could_also_decode(word, n_rows, tmp_path):
    catalog = opened(saved(tmp_path, "ra,dec,name\n1.5,2.5,a\n" + f"1.5,2.5,a {word}\n" * n_rows))
    assert catalog.column("name")[-1] == f"a {word}"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_at_the_end_of_a_large_file(encoding, tmp_path):
    rows = f"1.5,2.5,{'a' * 100}\n" * 100_000  # Past 10 MB, charset_normalizer decodes lazily.
    (tmp_path / "a.csv").write_text(f"ra,dec,name\n{rows}1.5,2.5,Boötes\n", encoding)
    assert opened(tmp_path / "a.csv").column("name")[-1] == "Boötes"


def test_nan_among_an_ecsvs_integers_is_blank(tmp_path):
    Table({"n": [7, 88], "x": [1.5, np.nan]}).write(tmp_path / "a.ecsv")
    catalog = opened(saved(tmp_path, (tmp_path / "a.ecsv").read_text().replace("88", "nan")))
    assert catalog.column("n").tolist() == [7, None]


def test_latex_keeps_its_units_and_blanks(tmp_path):
    z = np.ma.masked_equal([0.1, 0], 0)
    Table({"ra": [1.0, 2], "dec": [3.0, 4], "z": z}, units={"ra": "rad", "dec": "deg"}).write(tmp_path / "a.tex")
    read = positions(tmp_path / "a.tex")
    np.testing.assert_allclose([read.ra, read.dec, read.columns["z"]], [np.degrees([1, 2]), [3, 4], [0.1, np.nan]])


def test_only_the_last_rows_are_totals(tmp_path):
    assert "skipped the totals" in opened(saved(tmp_path, SAVED["totals"])).notes[0]
    assert opened(saved(tmp_path, "kind,ra,dec\n" + "core,1.5,2.5\ntotal,1.5,2.5\n" * 2)).n_rows == 4


def test_fullwidth_digits_are_numbers(tmp_path):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "-2.5")
    assert positions(saved(tmp_path, CLEAN.replace("-2.5", wide))).dec.tolist() == [-2.5, 2.25, -0.5]


def test_a_row_of_units_may_say_hours(tmp_path):
    assert positions(saved(tmp_path, "id,ra,dec,z\n,hours,deg,\n1,10.1,2.5,0.1\n")).ra == pytest.approx([151.5])


def test_dashes_are_blanks_in_a_journals_table(tmp_path):
    Table({"ra": [1.5, 2.5], "z": [0.125, 0.375], "n": [100, 777]}).write(tmp_path / "a.txt", format="ascii.mrt")
    text = (tmp_path / "a.txt").read_text().replace("0.375 777", "  ---  --")
    catalog = opened(saved(tmp_path, text))
    assert [catalog.column(name).tolist() for name in ("z", "n")] == [[0.125, None], [100, None]]


def test_a_skycoord_declares_its_frame_and_is_written_back(tmp_path):
    table = Table({"c": SkyCoord([1], [2], unit="deg", frame="fk4"), "when": Time(["2020-01-01"])})
    table.write(tmp_path / "a.ecsv")
    for source in table, tmp_path / "a.ecsv":
        assert opened(source).heading("c.ra").extras["meta"] == {"frame": "fk4", "equinox": "B1950"}
    assert opened(tmp_path / "a.ecsv").names == ("c.ra", "c.dec", "when")
    back = Table.read(label(tmp_path / "a.ecsv", tmp_path / "b.ecsv"))
    assert (back["c"] == table["c"]).all()
    assert back["when"] == table["when"]


@pytest.mark.parametrize("extension", ["ecsv", "csv", "vot"])
@pytest.mark.parametrize("name", ["a\nb", "a\r\n\n#b", "a\x0cb", "a\u2028b", "a\0b", "a\x1ab", '#"a', "a, [b;c]", " a"])
def test_any_name_leaves_a_readable_file(name, extension, tmp_path):
    output = label(Table({name: [1.5, 2.5], "c": [3, 4]}), tmp_path / f"a.{extension}")
    assert opened(output).column(name).tolist() == Table.read(output).columns[0].tolist() == [1.5, 2.5]
    assert extension == "csv" or opened(output).record == RECORD


def test_an_ecsvs_cell_keeps_its_lines(tmp_path):
    notes = ["a\n\n# b \nc", "null"]
    assert opened(label(Table({"note": notes}), tmp_path / "a.ecsv")).column("note").tolist() == notes


def test_a_table_with_no_header_takes_column_numbers(tmp_path):
    path = saved(tmp_path, "# made by hand\n" + ROWS.replace(",", " "))
    with pytest.raises(ClusterError, match="--ra 2 --dec 3"):
        positions(path)
    read = positions(path, ra="2", dec="3", z="4")
    assert (read.ra.tolist(), read.columns["z"].tolist()) == ([150.125, 150.25, 151.5], [0.031, 0.045, 0.1])


def test_identifiers_keep_every_digit(tmp_path):
    text = "a,b,c,d,e\n1237671768542478711,007,18446744073709551615,12_3,1237671768542478711\nnull,12,1,4_5,nan\n"
    catalog = opened(saved(tmp_path, text))
    assert [catalog.column(name).tolist() for name in "abcde"] == [
        [1237671768542478711, None],
        ["007", "12"],
        [18446744073709551615, 1],
        ["12_3", "4_5"],
        [1237671768542478711, None],
    ]


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ('"ra" "dec"\n"1" 1.5 2.5\n"2" 1.6 2.6\n', "ra", [1.5, 1.6]),
        ("ra,dec,1,2,3\n1.5,2.5,7,8,9\n", "2", [8]),
        ("ra,dec,flags\n1,2,0x1F\n", "flags", ["0x1F"]),
        ('ra,dec,note\n1,2,"a\nb"\n1,2,c\n', "note", ["a\nb", "c"]),
        ('ra,dec,note\n1,2,c\n1,2, "a,\n\n# b"\n\n', "note", ["c", "a,\n\n# b"]),
        ('ra dec note\n1 2 "a\t ""é"""\n 1  2 3"\n1 2 ""\n', "note", ['a\t "é"', '3"', None]),
        ('"RA\r\n(deg)",dec\r\n1.5,2.5\r\n', "RA (deg)", [1.5]),
        ('# a "title\nra,dec,note\n1,2,"a\nb\nc"\n', "note", ["a\nb\nc"]),
        ("|  ra| dec|\n  1.5-12.25\n", "dec", [-12.25]),
        ("|  ra| dec|\n  1.5  2.125\n", "dec", [2.125]),
        ("# ra dec r[from the centre; deg] M (in 1.5 Mpc)\n1.5 2.5 3 4\n", "r[from the centre; deg]", [3]),
        ("ra,dec,r (deg, J2000)\n1.5,2.5,3\n", "r (deg, J2000)", [3]),
        ("# name ra dec\n'Gal 0' 1.5 2.5\n'Hoag''s 2\"' 1.5 2.5\n", "name", ["Gal 0", "Hoag's 2\""]),
        ("name,ra,dec\n'a',1.5,2.5\n", "name", ["'a'"]),
        ("ra dec size\n1.5 2.5 3'\n1.5 2.5 4'\n", "size", ["3'", "4'"]),
        ("ra,dec,n\n1,2,+5\n1,2,0\n", "n", [5, 0]),
    ],
)
def test_odd_headers_and_cells(text, name, values, tmp_path):
    assert opened(saved(tmp_path, text)).column(name).tolist() == values


@pytest.mark.parametrize(
    "text",
    [
        ",id,ra,dec\n0,7,1.5,2.5\n4,8,1.6,2.6\n",
        "   id   ra  dec\n0   7  1.5  2.5\n4   8  1.6  2.6\n",
        '"id" "ra" "dec"\n"2" 7 1.5 2.5\n"9" 8 1.6 2.6\n',
        "id\tra\tdec\n2\t7\t1.5\t2.5\n9\t8\t1.6\t2.6\n",
        "ra dec id\n2 1.5 2.5 7\n9 1.6 2.6 8\n",
    ],
)
def test_row_labels_from_pandas_and_r_shift_no_column(text, tmp_path):
    catalog = opened(saved(tmp_path, text))
    assert [catalog.column(name).tolist() for name in ("id", "ra", "dec")] == [[7, 8], [1.5, 1.6], [2.5, 2.6]]


@pytest.mark.parametrize(
    ("header", "selected"),
    [
        ("RAh RAm RAs DEd DEm DEs z", {}),
        ("RAH RAM RAS DECD DECM DECS z", {}),
        ("RA_hr RA_min RA_sec Dec_deg Dec_min Dec_sec z", {"ra": "RA_hr", "dec": "Dec_deg"}),
        ("RA_h RA_m RA_s Dec_d Dec_m Dec_s z", {}),
        ("RA Dec z", {}),
        ("", {"ra": "1", "dec": "4"}),
    ],
)
def test_sexagesimal_parts_are_joined_with_the_sign_of_minus_zero(header, selected, tmp_path):
    read = positions(saved(tmp_path, f"{header}\n1 30 36.0 -0 30 36 0.1\n2 0 0.0 10 6 0 0.2\n"), **selected)
    assert [*read.ra, *read.dec] == pytest.approx([22.65, 30, -0.51, 10.1])


def test_whole_numbers_with_no_header_are_not_taken_for_parts_of_an_angle(tmp_path):
    assert positions(saved(tmp_path, "1 2 0.1\n3 4 0.2\n"), ra="1", dec="2").ra.tolist() == [1, 3]


@pytest.mark.parametrize("header", ["# RA [rad]  Dec [rad]", "ra (rad) dec (rad)", "# 1:ra_rad 2:dec_rad"])
def test_units_and_numbers_in_a_spaced_header_belong_to_the_names(header, tmp_path):
    assert positions(saved(tmp_path, f"{header}\n1.0 0.5\n")).ra == pytest.approx([57.29578])


def test_a_spreadsheets_error_is_a_blank_and_no_comment(tmp_path):
    catalog = opened(saved(tmp_path, "z,ra,dec\n0.1,1.5,2.5\n#DIV/0!,1.5,2.5\n#REF!,1.5,2.5\n"))
    assert catalog.column("z").tolist() == [0.1, None, None]


@pytest.mark.parametrize("piece_size", [20, 33, 50, 10**6])
def test_a_table_reads_the_same_in_pieces_of_any_size(piece_size, tmp_path, monkeypatch):
    monkeypatch.setattr(text_span, "_PIECE_SIZE", piece_size)
    rows = '1,,7,1,"a\nb"\n' * 9 + '1.5,2.5,007,x,"é \\n ""銀"""\n'
    catalog = opened(saved(tmp_path, "ra,dec,id,flag,note\n" + rows))
    assert [catalog.column(name).tolist() for name in catalog.names] == [
        [1] * 9 + [1.5],
        [None] * 9 + [2.5],
        ["7"] * 9 + ["007"],
        ["1"] * 9 + ["x"],
        ["a\nb"] * 9 + ['é \\n "銀"'],
    ]


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["NA", "3"], [None, 3]),
        (["007", "1.5"], [7.0, 1.5]),
        (["True", ""], [True, None]),
        (["1", str(2**64 - 1)], [1, 2**64 - 1]),
        (["-1", str(2**64 - 1)], ["-1", str(2**64 - 1)]),
        (["1237671768542478711", "-999.0"], ["1237671768542478711", "-999.0"]),
        (["1e20", "3"], [1e20, 3.0]),
        (["12E3", "451"], ["12E3", "451"]),
        (["7", "12e3"], ["7", "12e3"]),
        (["1E3", "0.5"], [1000.0, 0.5]),
        (["1.50", "x"], ["1.50", "x"]),
    ],
)
def test_a_columns_type_suits_its_first_and_its_last_rows(cells, values, tmp_path):
    text = "ra,dec,x\n" + "".join(f"1.5,2.5,{cell}\n" * 9 for cell in cells)
    assert repr(opened(saved(tmp_path, text)).column("x").tolist()) == repr([values[0]] * 9 + [values[1]] * 9)


@pytest.mark.parametrize("separator", ", ")
def test_floats_are_rounded_as_python_rounds_them(separator, tmp_path):
    rng = np.random.default_rng(0)
    cells = [f"{rng.integers(2**62)}.{rng.integers(2**62)}e{rng.integers(-340, 280)}" for _ in range(500)]
    text = "".join(f"{cell}{separator}1\n" for cell in ["x", *cells])
    assert opened(saved(tmp_path, text)).column("x").tolist() == list(map(float, cells))


def test_a_first_row_of_blanks_is_still_a_row(tmp_path):
    assert positions(saved(tmp_path, "name\tra\tdec\nx\t\t\n\t1.5\t2.5\n")).usable.tolist() == [False, True]


@pytest.mark.parametrize(
    "text",
    ['ra,dec,cz\n1.5,2.5,"15,056"\n', "ra;dec;cz\n1,5;2,5;15.056\n", "ra;dec;cz\n1,5;2,5;15 056\n"],
)
def test_thousands_marks_are_not_decimal_marks(text, tmp_path):
    assert positions(saved(tmp_path, text)).columns["z"] == pytest.approx([15056 / LIGHT_SPEED])


def test_rows_that_were_commented_out_are_counted(tmp_path):
    read = positions(saved(tmp_path, CLEAN.replace("\n2,", "\n#2,") + "#N/A,1.5,2.5,0.1\n"))
    assert read.ra.tolist() == [150.125, 151.5, 1.5]
    assert "skipped 1 " in read.notes[0]


def test_gaias_ecsv_has_words_for_blanks(tmp_path):
    types = "".join(f"# - {{name: {name}, datatype: {name}}}\n" for name in ("int64", "float32", "bool"))
    rows = "int64,float32,bool\n4237671768542478711,0.5,True\nnull,null,null\n1,2,False\n"
    catalog = opened(saved(tmp_path, f"# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:\n{types}{rows}"))
    assert [catalog.column(name).tolist() for name in catalog.names] == [
        [4237671768542478711, None, 1],
        [0.5, None, 2],
        [True, None, False],
    ]


def test_vizier_gives_units_ucds_and_several_tables(tmp_path):
    table = (
        "#Table\t{0}:\n#Column\tA\t(A8)\tRight ascension\t[ucd=pos.eq.ra;meta.main]\n"
        "#Column\tB\t(A8)\tDeclination\t[ucd=pos.eq.dec;meta.main]\n"
        'A|B|{0}\n"h:m:s"|"d:m:s"|kpc\n--------|--------|--\n{1}\n'
    )
    row = "01 00 00|-00 30.0| 2\n"
    path = saved(tmp_path, "#\n#  VizieR\n\n" + table.format("X", row) + table.format("Z", row * 2))
    read = positions(path)
    assert (read.ra.tolist(), read.dec.tolist(), read.columns.get("z")) == ([15, 15], [-0.5, -0.5], None)
    assert opened(path, hdu="X").n_rows == opened(path, hdu="1").n_rows == 1


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize("format", ["ipac", "mrt", "ecsv"])
@pytest.mark.parametrize("word", ["------LP 704", "é 007", "a\tb"])
def test_what_astropy_writes_comes_back(format, word, tmp_path):
    table = Table({"name": [word, "x"] * 5, "ra": np.arange(10) / 8, "n": np.ma.masked_equal([2**60, 0] * 5, 0)})
    table["ra"].unit = "deg"
    table.write(tmp_path / "table.txt", format=f"ascii.{format}")
    catalog = opened(tmp_path / "table.txt")
    assert [catalog.column(name).tolist() for name in table.colnames] == [c.tolist() for c in table.itercols()]
    assert catalog.heading("ra").unit == "deg"


def test_a_table_may_begin_just_where_a_piece_does(tmp_path, monkeypatch):
    monkeypatch.setattr(text_span, "_PIECE_SIZE", 1)
    path = saved(tmp_path, f"#Table1\n{CLEAN}#Table2\n{CLEAN}{ROWS}")
    assert [opened(path, hdu=hdu).n_rows for hdu in "12"] == [3, 6]


@pytest.mark.parametrize("name", ["a\tb", "a b", "1.0", "yes"])
def test_odd_names_in_an_ecsv(name, tmp_path):
    Table({name: [1], "c": [2]}).write(tmp_path / "a.ecsv")
    assert opened(tmp_path / "a.ecsv").names == (name, "c")


def test_an_ecsv_row_that_looks_like_a_comment_is_counted(tmp_path):
    Table({"name": ["#1", "b"], "ra": [1.5, 2.5]}).write(tmp_path / "a.ecsv")
    assert "skipped 1 " in opened(tmp_path / "a.ecsv").notes[0]


def test_an_ecsv_that_belies_its_header_is_refused(tmp_path):
    header = "# %ECSV 1.0\n# ---\n# datatype:\n# - {name: a, datatype: int8}\n# - {name: b, datatype: int8}\n"
    for rows, words in {"a b\n1 300\n": "column 'b'", "b a\n1 2\n": "names", "a b\n1\n": "inconsistent"}.items():
        with pytest.raises(ClusterError, match=words):
            opened(saved(tmp_path, header + rows))


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("\\a = 1\n|  ra |  dec |\n|double|double|\n   1.5    2.5\n".replace("|  ra |", "|   ra |"), "ipac"),
        ("|   ra |  dec |\n    1.5    2.5\n", "ipac"),
        ("#   1 ALPHA_J2000  RA  [deg]\n#   2 DELTA_J2000  Dec  [deg]\n 1.5 +2.5\n", "sextractor"),
    ],
)
def test_standard_text_formats(text, format, tmp_path):
    assert opened(saved(tmp_path, text)).format == format
    assert positions(saved(tmp_path, text)).dec.tolist() == [2.5]


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize(
    ("content", "words"),
    [
        ((CLEAN + "4,151.5\n").encode(), "line 5 has 2 cells where the table has 4"),
        (b"ra dec name\n1.5 2.5 NGC 1\n1.6 2.6 NGC 2\n", "line 2 has 4 cells where the table has 3"),
        (b"id,ra,dec,z\n1,1.5,2.5,0.1,17.5\n2,1.6,2.6,0.1,18.5\n", "line 2 has 5 cells where the table has 4"),
        (b"ra,dec,z,note\n1.5,2.5,0.1\n1.6,2.6,0.1\n", "line 2 has 3 cells where the table has 4"),
        (b'ra,dec,name\n1,2,a\n1,2,"b\n1,2,c\n', "quote opened in line 3"),
        (b'ra dec name\r\n1 2 a\r\n# "\r\n1 2 "b\r\n1 2 c\r\n', "quote opened in line 4"),
        (b'ra,dec,z\n1,2,0.1\n1,2,"\n1,2,"\n', "line 3 has a lone"),
        (b'name ra dec\nA1 1 2\n" 1 2\n" 1 2\nA2 1 2\n', "line 3 has a lone"),
        (bytes(range(256)), "save it as UTF-8"),
        (b'{"error": "timed out"}', "no table"),
        (b'{"header": ["ra", "dec"], "data": [[1, 2], [3]]}', "a cell for each name"),
        (b"<!DOCTYPE html><html>404</html>", "web page"),
        (HEADER.encode(), "no rows"),
        (b"# only a comment\n", "no table"),
    ],
)
def test_what_cannot_be_read_names_the_cause(content, words, tmp_path):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(ClusterError, match=words):
        opened(tmp_path / "bad.csv")
