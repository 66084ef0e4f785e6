"""Working out from its first lines how a delimited table is laid out: separator, header, units, data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.catalog import naming
from cluster_cli.catalog.cells import MINUS_SIGNS, is_sexagesimal, unguard_formula
from cluster_cli.catalog.table import Heading, distinct_names

# Blank rows, rules, comments, and the marks that end a table. Spreadsheets write #N/A or #REF! for a missing cell.
COMMENT = r"#(?!N/A|[A-Z/0]{3,5}[!?])"
SKIPPED_LINE = rf'[-=+ \t,;|:"`\x1a]*|[ \t]*{COMMENT}.*|\(\d+ rows?.*\)|\[EOD\]'

_SEPARATORS = "\t;|, "  # In order of preference: a comma or a space may also stand inside a cell.
_SAMPLE_LINES, _SAMPLE_COLUMNS = 60, 100
_NUMBER = re.compile(rf"[-+{MINUS_SIGNS}]?(\d+(?:[.,]\d*)?|[.,]\d+)([eED][-+]?\d+)?")
_UNIT = re.compile(r"(?i)[(\[\"]?(deg(rees?)?|°|rad(ians?)?|h(ours?)?|[hd]:m:s|km/s|mag|[kM]pc|arc(sec|min))[)\]\"]?")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


@dataclass(frozen=True)
class Layout:
    separator: str  # A space stands for any run of white space.
    has_single_quotes: bool
    decimal: str
    names: list[str]
    named: list[bool]
    units: list[str]
    header_line: str
    comments: list[str]  # Titles and comments above the rows.
    data_start: int  # In bytes.


_Scored = tuple[tuple[bool, ...], Layout]


@dataclass(frozen=True)
class _Line:
    text: str
    end: int
    is_skipped: bool

    def cells(self, separator: str) -> list[str]:
        text = re.sub(r"^ *#+ *", "", self.text) if self.is_skipped else self.text
        if not _BRACKETS.search(text) or re.search(r"\d\.\d", _BRACKETS.sub("", text)):
            return split_line(text, separator)
        # Among names, brackets belong to the name before them, whatever they hold: RA (deg), r[from the centre; deg].
        if separator == " ":
            text = re.sub(rf"(?<=[\w.]) (?={_BRACKETS.pattern})", "", text)
        text = re.sub(rf"(?<=[\w.]) ?(?:{_BRACKETS.pattern})", lambda name: name[0].replace(separator, "\0"), text)
        return [cell.replace("\0", separator) for cell in split_line(text, separator)]


def with_double_quotes(text: str, separator: str) -> str:
    """In the place of single ones round a whole cell."""
    edge, padding = (r"\s", "") if separator == " " else (rf"\n{separator}", " *")
    cell = rf"""(?<![^{edge}]){padding}(?:"[^"\n]*"|'([^'\n]*(?:''[^'\n]*)*)'{padding}(?![^{edge}]))"""
    return re.sub(
        cell, lambda m: m[0] if m[1] is None else '"' + m[1].replace("''", "'").replace('"', '""') + '"', text
    )


def split_line(line: str, separator: str) -> list[str]:
    line = line.replace("\n", " ")
    if separator == " ":
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def find_layout(text: Iterable[tuple[str, int]]) -> Layout | None:
    """From lines and the places where they end. None where there is nothing but comments."""
    lines: list[_Line] = []
    wanted = _SAMPLE_LINES
    for line, end in text:
        is_skipped = bool(re.fullmatch(f"{SKIPPED_LINE}|sep=.", line))
        lines.append(_Line(line, end, is_skipped))
        if not (wanted := wanted - (not is_skipped)):
            break
    if wanted == _SAMPLE_LINES:
        return None
    present = [mark for mark in _SEPARATORS if any(mark in line.text for line in lines)]
    layouts = (scored for separator in present or " " for scored in _layouts(lines, separator))
    return max(layouts, key=lambda scored: scored[0])[1]


def _layouts(lines: list[_Line], separator: str) -> list[_Scored]:
    """With either kind of quote. Between spaces, single ones are likelier to be quotes than a part of the text."""
    layouts = [_layout(lines, separator, has_single_quotes=False)]
    requoted = [
        replace(line, text=with_double_quotes(line.text, separator)) if "'" in line.text else line for line in lines
    ]
    if requoted != lines:
        layouts.insert(separator != " ", _layout(requoted, separator, has_single_quotes=True))
    return layouts


def _layout(lines: list[_Line], separator: str, has_single_quotes: bool) -> _Scored:
    """The layout under one separator, after the signs that it is the right one, the weightiest first."""
    cells = [line.cells(separator) for line in lines]
    rows = [place for place, line in enumerate(lines) if not line.is_skipped]
    widths = Counter(len(cells[place]) for place in reversed(rows) if any(map(_is_value, cells[place])))
    width, agreeing = (widths or Counter(len(cells[place]) for place in rows)).most_common(1)[0]
    sample = [cells[place] for place in rows if len(cells[place]) == width]
    first = _first_data_row(cells, rows, sample)
    header = _header_row(lines[:first], cells, width)
    names, units, above = [""] * width, [], first
    if header is not None:
        names, above = _aligned(cells[header], sample), header + 1
        if len(names) == width - 1 and _has_row_labels(lines[header], lines[min(first, rows[-1])], sample, separator):
            names = ["", *names]
        if above < first and len(cells[above]) == len(names) and any(map(_UNIT.fullmatch, cells[above])):
            units = [unit.strip("()[]").replace("°", "deg") if _UNIT.fullmatch(unit) else unit for unit in cells[above]]
            above += 1
    layout = Layout(
        separator,
        has_single_quotes,
        _decimal_mark([cell for row in sample for cell in row[:_SAMPLE_COLUMNS]]),
        distinct_names(map(unguard_formula, names)),
        [bool(name) or header is None for name in names],
        units or [""] * len(names),
        "" if header is None else lines[header].text,
        [line.text.strip("# \t,;") for line in lines[: first if header is None else header]],
        lines[above - 1].end if above else 0,
    )
    is_even = len(names) == width and agreeing >= 0.8 * sum(place >= first for place in rows)
    return (width > 1, _names_positions(names), bool(widths), is_even, header is not None), layout


def _aligned(names: list[str], sample: list[list[str]]) -> list[str]:
    """A header as wide as the rows, where what differs is harmless; otherwise the rows will be refused."""
    width = len(sample[0])
    is_harmless = not any(names[width:]) and not any(cell for row in sample for cell in row[len(names) :])
    return (names + [""] * width)[:width] if is_harmless else names


def _has_row_labels(header: _Line, row: _Line, sample: list[list[str]], separator: str) -> bool:
    """Whether the rows begin with a number that has no name, as R and pandas write them.

    A name missing from the header's end looks much the same, and would shift every column, so it takes a sign.
    """
    if len(sample) < 2 or not all(cells[0].isdecimal() for cells in sample):
        return False
    is_quoted_alone = row.text.startswith('"') and not all(cell.startswith('"') for cell in row.text.split(separator))
    is_under_nothing = header.text[: row.text.find(sample[0][0]) + len(sample[0][0])].isspace()
    is_before_id = separator != " " and all(cells[1].isdecimal() or not _is_value(cells[1]) for cells in sample)
    return is_quoted_alone or is_under_nothing or is_before_id or _names_positions(header.cells(separator)[:2])


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or is_sexagesimal(cell)


def _first_data_row(cells: list[list[str]], rows: list[int], sample: list[list[str]]) -> int:
    """The first row with numbers in most of the columns that have them; the second, if none does."""
    share = np.mean([[_is_value(cell) for cell in row[:_SAMPLE_COLUMNS]] for row in sample], axis=0)
    numeric = np.flatnonzero(share >= max(share.max() / 2, 1e-9))
    for place in rows:
        row = cells[place]
        is_numeric = len(row) == len(sample[0]) and 2 * sum(_is_value(row[c]) for c in numeric) > len(numeric)
        if is_numeric and not _names_positions(row):
            return place
    return rows[0] + 1


def _header_row(lines: list[_Line], cells: list[list[str]], width: int) -> int | None:
    """Of the lines above the data, the one most like a row of names. It may be a comment."""

    def merit(place: int) -> tuple[int, ...]:
        row = cells[place]
        is_units = any(map(_UNIT.fullmatch, row))
        signs = _names_positions(row), len(row) == width, not lines[place].is_skipped, not is_units
        return *signs, sum(map(bool, row)), place

    def fits(place: int) -> bool:
        row, is_comment = cells[place], lines[place].is_skipped
        if len(row) < width or any(row[width:]):
            return not is_comment and _names_positions(row)
        return 2 * sum(any(map(str.isalpha, cell)) for cell in row) > is_comment * width

    return max(filter(fits, range(len(lines))), key=merit, default=None)


def _names_positions(names: list[str]) -> bool:
    likely = [name for name in names if re.search(r"(?i)r\W?a|de|alpha|right", name)]
    return bool(naming.position_pairs([Heading(name, np.dtype(float)) for name in likely]))


def _decimal_mark(cells: list[str]) -> str:
    """A comma, unless every comma could be marking thousands in a table that also has decimal points."""
    commas = [cell for cell in cells if "," in cell and _NUMBER.fullmatch(cell)]
    points = [cell for cell in cells if "." in cell and _NUMBER.fullmatch(cell)] if commas else []
    if all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        return "," if commas and not points else "."
    return "," if len(commas) > len(points) else "."
