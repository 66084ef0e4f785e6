"""Cells of text as typed columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from cluster_cli.catalog.cells import NULL_WORDS, unguard_formula
from cluster_cli.catalog.readers.arrow import TEXT, text_array
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import thread_map

Piece = TypeVar("Piece")
Converter = Callable[[Any], Any]  # From an Arrow array of text to one of values.

_BLANKS = tuple(NULL_WORDS - {"nan"})  # NaN is a value that floats have.
_THOUSANDS_MARKS = {".": ",", ",": ". \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"}  # By decimal mark.
_LIKE_A_NUMBER = re.compile(r"(?i)[-+\N{MINUS SIGN}]?([\d.,\s]+([ed][-+]?\d+)?|nan|inf(inity)?)")


def parse_columns(
    pieces: Iterable[Piece], cells_of: Callable[[Piece], Sequence[Any]], converters: Mapping[str, Converter]
) -> list[Any]:
    """A chunked array for each converter. A column whose pieces differ in type is converted again, whole."""

    def parse(piece: Piece) -> list[Any]:
        return [_converted(*column, cells) for column, cells in zip(converters.items(), cells_of(piece), strict=True)]

    def mixed_cells(piece: Piece) -> list[Any]:
        return [cells for index, cells in enumerate(cells_of(piece)) if index in mixed]

    pieces = list(pieces)
    columns = list(zip(*thread_map(parse, pieces), strict=True))
    mixed = {index: convert for index, convert in enumerate(converters.values()) if len(_types(columns[index])) > 1}
    if mixed:
        for index, parts in zip(mixed, zip(*thread_map(mixed_cells, pieces), strict=True), strict=True):
            columns[index] = (mixed[index](pa.concat_arrays(parts)),)
    return list(map(_chunked, columns))


def _converted(name: str, convert: Converter, cells: Any) -> Any:
    try:
        return convert(cells)
    except pa.ArrowInvalid as error:
        raise ClusterError(f"column {name} does not hold what the header says: {error}") from None


def _types(parts: Sequence[Any]) -> set[Any]:
    return {part.type for part in parts} - {pa.null()}


def _chunked(parts: Sequence[Any]) -> Any:
    (kind,) = _types(parts) or {pa.float64()}
    return pa.chunked_array(part if part.type == kind else pa.nulls(len(part), kind) for part in parts)


def declared(cells: Any, kind: Any, nulls: tuple[str, ...] = ()) -> Any:
    """As the type that a header gives, where `nulls` are its words for a missing value."""
    if kind == TEXT:
        return _without(cells, _is_among(cells, ("", *nulls)))
    if nulls:
        cells = _without(cells, _is_among(cells, nulls))
    cells = _blanked(cells, _BLANKS if pa.types.is_floating(kind) else (*_BLANKS, "nan"))
    if kind == pa.bool_():
        cells = pc.replace_substring_regex(pc.replace_substring_regex(cells, "(?i)^t$", "1"), "(?i)^f$", "0")
    return _cast(_respelled(cells, "."), kind)


def guessed(cells: Any, decimal: str = ".") -> Any:
    """Numbers, if every cell is one or is blank and nothing is lost by it; otherwise the text."""
    known = _blanked(cells, _BLANKS)
    if known.null_count < len(known):
        with suppress(pa.ArrowInvalid):
            if (numbers := _numbers(known, decimal)) is not None:
                return numbers
    text = declared(cells, TEXT)
    if text.null_count == len(text):
        return pa.nulls(len(text))
    if pc.starts_with(cells, "'").true_count:
        return declared(text_array(unguard_formula(cell).encode() for cell in cells.to_pylist()), TEXT)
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
        return _floats(cells)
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
    if pa.types.is_integer(kind) and b"+" in letters_of(cells):  # Arrow allows a plus only in floats.
        cells = pc.replace_substring_regex(cells, r"^\+(\d)", r"\1")
    return cells.cast(kind)


def _ungrouped(cells: Any, decimal: str) -> Any:
    """Without the marks between thousands, where they can be nothing else."""
    letters = letters_of(cells)
    for mark in _THOUSANDS_MARKS[decimal]:
        if mark.encode() in letters:
            marked = cells.filter(pc.match_substring(cells, mark))
            grouped = rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$"
            if not pc.match_substring_regex(marked, grouped).false_count:
                cells = pc.replace_substring(cells, mark, "")
    return cells


def _respelled(cells: Any, decimal: str) -> Any:
    letters = letters_of(cells)
    for old, new in ((decimal, "."), ("\N{MINUS SIGN}", "-"), ("D+", "E+"), ("D-", "E-")):
        if old != new and old.encode()[0] in letters:
            cells = pc.replace_substring(cells, old, new)
    return cells


def letters_of(cells: Any) -> bytes:
    """Those of every cell, and perhaps more: a quick way to see that there is nothing to replace."""
    return bytes(cells.buffers()[2] or b"")


def _blanked(cells: Any, words: tuple[str, ...]) -> Any:
    return _without(cells, _is_among(pc.ascii_lower(cells), words))


def _without(cells: Any, unwanted: Any) -> Any:
    return pc.if_else(unwanted, pa.NA, cells) if unwanted.true_count else cells


def _is_among(cells: Any, words: tuple[str, ...]) -> Any:
    return pc.is_in(cells, options=_look_up(words))


@cache
def _look_up(words: tuple[str, ...]) -> Any:
    return pc.SetLookupOptions(text_array(map(str.encode, words)))
