"""Cells of text as typed columns."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from cluster_cli.catalog.cells import MINUS_SIGNS, NULL_WORDS, unguard_formula
from cluster_cli.catalog.readers.arrow import text_array
from cluster_cli.kernels.threads import thread_map

Piece = TypeVar("Piece")
Converter = Callable[[Any], Any]  # From an Arrow array of text to one of values.

_BLANKS = tuple(NULL_WORDS - {"nan"})  # NaN is a value that floats have.
_THOUSANDS_MARKS = {".": ",", ",": ". \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"}  # By decimal mark.
_LIKE_A_NUMBER = re.compile(rf"(?i)[-+{MINUS_SIGNS}]?([\d.,\s]+([ed][-+{MINUS_SIGNS}]?\d+)?|nan|inf(inity)?)")
_LIKE_AN_IDENTIFIER = r"^(\d+E|\d\d+e)\d+$"  # 12E3. Programs write 1.2E4, 12E+3 or 1e4.


def parse_columns(pieces: Iterable[Piece], cells_of: Callable[[Piece], Sequence[Any]], convert: Converter) -> list[Any]:
    """A chunked array for each column. A column whose pieces differ in type is converted again, whole."""

    def parse(piece: Piece) -> list[Any]:
        return list(map(convert, cells_of(piece)))

    def mixed_cells(piece: Piece) -> list[Any]:
        return [cells for index, cells in enumerate(cells_of(piece)) if index in mixed]

    pieces = list(pieces)
    columns = list(zip(*thread_map(parse, pieces), strict=True))
    mixed = [index for index, parts in enumerate(columns) if len(_types(parts)) > 1]
    if mixed:
        for index, parts in zip(mixed, zip(*thread_map(mixed_cells, pieces), strict=True), strict=True):
            columns[index] = (convert(pa.concat_arrays(parts)),)
    return list(map(_chunked, columns))


def _types(parts: Sequence[Any]) -> set[Any]:
    return {part.type for part in parts} - {pa.null()}


def _chunked(parts: Sequence[Any]) -> Any:
    (kind,) = _types(parts) or {pa.float64()}
    return pa.chunked_array(part if part.type == kind else pa.nulls(len(part), kind) for part in parts)


def guessed(cells: Any, decimal: str = ".") -> Any:
    """Numbers, if every cell is one or is blank and nothing is lost by it; otherwise the text."""
    known = _blanked(cells, _BLANKS)
    if known.null_count < len(known):
        with suppress(pa.ArrowInvalid):
            if (numbers := _numbers(known, decimal)) is not None:
                return numbers
    text = _blanked_text(cells)
    if text.null_count == len(text):
        return pa.nulls(len(text))
    if pc.starts_with(cells, "'").true_count:
        return _blanked_text(text_array(unguard_formula(cell).encode() for cell in cells.to_pylist()))
    return text


def _numbers(cells: Any, decimal: str) -> Any:
    first = cells.drop_null()[0].as_py()
    if first in ("True", "False") and _is_among(cells, ("True", "False")).true_count == len(cells) - cells.null_count:
        return cells.cast(pa.bool_())
    if not _LIKE_A_NUMBER.fullmatch(first):  # A cast that fails on every cell is slow.
        return None
    cells = _respelled(_ungrouped(cells, decimal), decimal)
    if decimal in first:
        return _floats(cells)
    whole = _blanked(cells, ("nan",))
    digits = pc.ascii_ltrim(whole, "+-")
    if not pc.all(pc.ascii_is_decimal(digits)).as_py():
        has_points = pc.match_substring(cells, ".").true_count
        return (
            _floats(cells)
            if has_points or not pc.match_substring_regex(cells, _LIKE_AN_IDENTIFIER).true_count
            else None
        )
    from_zero = whole.filter(pc.starts_with(digits, "0"))
    if _is_among(from_zero, ("0", "+0", "-0")).false_count:
        return None
    if _is_among(from_zero, ("-0",)).true_count:  # The degrees of a declination just south of the equator.
        return _floats(cells)
    with suppress(pa.ArrowInvalid):
        return _cast(whole, pa.int64())
    return _cast(whole, pa.uint64())


def _floats(cells: Any) -> Any:
    """None where a long identifier, among blanks such as -999.0, would lose digits."""
    floats = cells.cast(pa.float64())
    is_large = (pc.max(pc.abs(floats)).as_py() or 0) >= 2**53
    return None if is_large and pc.match_substring_regex(cells, r"^[-+]?\d{16,}$").true_count else floats


def _cast(cells: Any, kind: Any) -> Any:
    if b"+" in _letters_of(cells):  # Arrow allows a plus only in floats.
        cells = pc.replace_substring_regex(cells, r"^\+(\d)", r"\1")
    return cells.cast(kind)


def _ungrouped(cells: Any, decimal: str) -> Any:
    """Without the marks between thousands, where they can be nothing else."""
    letters = _letters_of(cells)
    for mark in _THOUSANDS_MARKS[decimal]:
        if mark.encode() in letters:
            marked = cells.filter(pc.match_substring(cells, mark))
            grouped = rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$"
            if not pc.match_substring_regex(marked, grouped).false_count:
                cells = pc.replace_substring(cells, mark, "")
    return cells


def _respelled(cells: Any, decimal: str) -> Any:
    letters = _letters_of(cells)
    for old, new in ((decimal, "."), ("D+", "E+"), ("D-", "E-")):
        if old != new and old.encode()[0] in letters:
            cells = pc.replace_substring(cells, old, new)
    return cells if letters.isascii() else pc.replace_substring_regex(cells, f"[{MINUS_SIGNS}]", "-")


def _letters_of(cells: Any) -> bytes:
    """Those of every cell, and perhaps more: a quick way to see that there is nothing to replace."""
    return bytes(cells.buffers()[2] or b"")


def _blanked(cells: Any, words: tuple[str, ...]) -> Any:
    return _without(cells, _is_among(pc.ascii_lower(cells), words))


def _blanked_text(cells: Any) -> Any:
    return _without(cells, _is_among(cells, ("",)))


def _without(cells: Any, unwanted: Any) -> Any:
    return pc.if_else(unwanted, pa.NA, cells) if unwanted.true_count else cells


def _is_among(cells: Any, words: tuple[str, ...]) -> Any:
    return pc.is_in(cells, options=_look_up(words))


@cache
def _look_up(words: tuple[str, ...]) -> Any:
    return pc.SetLookupOptions(text_array(map(str.encode, words)))
