"""Text tables that follow a standard, as astropy reads them: ECSV, IPAC, SExtractor, CDS and the journals', LaTeX."""

import csv
import io
import re
from typing import Any

from astropy.io import ascii
from astropy.utils.data_info import serialize_context_as

from cluster_cli.catalog.cells import NULL_WORDS
from cluster_cli.catalog.readers.astropy_table import from_astropy
from cluster_cli.catalog.readers.text_rows import commented_note
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.table import Catalog

_READERS = {"cds": ascii.Cds, "ecsv": ascii.Ecsv, "ipac": ascii.Ipac, "sextractor": ascii.SExtractor}
_BLANKS = {spelled for word in NULL_WORDS - {"nan"} for spelled in (word, word.upper(), word.title())}
_LATEX_TABLE = re.compile(r"(?s)\\begin\{(tabular|deluxetable)\*?\}.*?\\end\{\1\*?\}")
_LATEX_RULE = re.compile(r"\\(?:hline|tableline|(?:top|mid|bottom)rule)\b")
_LATEX_SPELLINGS = {
    r"\\(?:circ|degr|arcdeg)\b": "°",
    r"(?<!\\)[${}^]|\\(?:math\w\w|text\w*|rm|bf|it|ph[nsd]|nodata|[lc]?dots)\b": "",
    r"\\[,; ]|~": " ",
    r"\\(?=[_%#$])": "",
    r"^--(?=[\d.])": "-",
}


def read_standard(text: Span, format: str) -> Catalog:
    base = _READERS[format]

    class Header(base.header_class):  # type: ignore[misc, name-defined]
        def get_cols(self, lines: list[str]) -> None:
            super().get_cols(lines)
            if numbers := [column.name for column in self.cols if _is_declared_number(column)]:
                self.data.fill_values += [(word, "0", *numbers) for word in _BLANKS]
            if integers := [column.name for column in self.cols if _is_declared_integer(column)]:
                self.data.fill_values += [(word, "0", *integers) for word in ("nan", "NaN", "NAN")]
            if format == "ecsv" and sum(not line.lstrip().startswith("#") for line in lines) == 1:
                for column in self.cols:  # With no row to show an array's shape, astropy would refuse the column.
                    column.shape, column.subtype = [], None
            if format == "ipac":  # A value that is too long for its column runs past the last bar,
                self.cols[-1].end = None

    options = {"definition": "right"} if format == "ipac" else {}  # or under the bar before it.
    reader = type("Reader", (base,), {"header_class": Header})(**options)
    reader.data.fill_values = [("", "0")]
    # astropy would look for comments and blank lines even within the quotes of an ECSV's cell.
    lines = [line for line, _ in (text.rows() if format == "ecsv" else text.lines())]
    with serialize_context_as("ecsv"):  # So that a Time is one column, as in the file.
        catalog = from_astropy(reader.read([*filter(str.strip, lines)]), format)
    if format in ("ecsv", "sextractor"):
        first_row = next((place for place, line in enumerate(lines) if line.strip()[:1] not in "#"), len(lines))
        catalog.notes = commented_note(sum(bool(re.match(r"#\S", line)) for line in lines[first_row:]))
    return catalog


def _is_declared_number(column: Any) -> bool:
    return issubclass(column.type, ascii.NumType) or column.dtype not in (None, "str")


def _is_declared_integer(column: Any) -> bool:
    return issubclass(column.type, ascii.IntType) or "int" in str(column.dtype)


def latex_as_csv(text: Span) -> list[bytes]:
    """Each table's cells without their markup. Its rows of units and its blanks are then those of any text table."""
    return [_as_csv(table[0]) for table in _LATEX_TABLE.finditer(_LATEX_RULE.sub("", text.read().decode()))]


def _as_csv(latex: str) -> bytes:
    format = "aastex" if latex.startswith(r"\begin{deluxetable") else "latex"
    lines = re.sub(r"(?m)^(\\(?:begin|end)\{\w+)\*", r"\1", latex).split("\n")
    table = ascii.read(lines, format=format, guess=False, converters={"*": str}, fill_values=None)
    csv.writer(rows := io.StringIO()).writerows(map(_plain, row) for row in (table.colnames, *table.iterrows()))
    return rows.getvalue().encode()


def _plain(cell: str) -> str:
    for markup, meaning in _LATEX_SPELLINGS.items():
        cell = re.sub(markup, meaning, cell)
    return cell
