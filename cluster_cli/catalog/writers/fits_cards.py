"""FITS headers as lists of cards in text. Those of an input pass through untouched.

Plain cards are laid out here just as astropy lays out the rest, since its import would be a quarter of a small run.
"""

import json
import math
import re
import warnings
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.readers.fits_header import BLOCK, RECORD_CARD, is_structural
from cluster_cli.catalog.table import RECORD_KEY, Record

Cards = list[str]
Bytes = NDArray[np.uint8]
CARD_LENGTH = 80
_PLAIN_KEYWORD = re.compile(r"(?!CONTINUE|END$)[A-Z0-9_-]{1,8}")
_LONGEST_COMMENT = 63  # that one CONTINUE card holds
_LINE_OF_TEXT = re.compile(r".{1,66}$|.{0,66} |.{67}")  # It ends after a space, if it has one.


def escaped(text: str) -> str:
    """Anything but printable ASCII becomes its Python escape."""
    return re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], text)


@lru_cache(1024, typed=True)  # The files of a batch share most of their cards.
def card(keyword: str, value: str | float, comment: str = "") -> str:
    """With CONTINUE cards where it is long."""
    if isinstance(value, str):
        value = escaped(value)
    text = _plain_card(keyword, value, comment) or _unusual_card(keyword, value, comment)
    if "'&'CONTINUE  ''" in text:  # A doubled quote has been split, which the standard forbids.
        return card(keyword, str(value).replace("'", r"\x27"), comment)
    return text


def _plain_card(keyword: str, value: str | float, comment: str) -> str | None:
    """FITS 4.0, section 4.2, in its fixed format."""
    if keyword in ("COMMENT", "HISTORY"):
        return "".join(f"{keyword} {line:72}" for line in re.findall(".{1,72}", str(value)))
    if not _PLAIN_KEYWORD.fullmatch(keyword) or len(comment) > _LONGEST_COMMENT or value == "":
        return None
    start, end = f"{keyword:8}= ", comment and f" / {comment}"
    if not isinstance(value, str):
        text = "FT"[value] if type(value) is bool else str(value)
        is_plain = re.fullmatch(r"[TF]|-?\d{1,19}(\.\d+)?", text)  # Only decimals may be cut from the 20 columns.
        return f"{start}{text:>20.20}{end}".ljust(CARD_LENGTH)[:CARD_LENGTH] if is_plain else None
    value = value.replace("'", "''")
    if len(short := start + f"'{value:8}'".ljust(20)) <= CARD_LENGTH:
        return (short + end).ljust(CARD_LENGTH)[:CARD_LENGTH]
    *lines, last = _LINE_OF_TEXT.findall(value) + [""] * bool(comment)
    first, *others = *(f"'{line}&'" for line in lines), f"'{last}'{end}"
    return "".join(text.ljust(CARD_LENGTH) for text in (start + first, *(f"CONTINUE  {text}" for text in others)))


def _unusual_card(keyword: str, value: str | float, comment: str) -> str:
    from astropy.io.fits import Card

    with warnings.catch_warnings(action="ignore"):  # Of a comment cut short, or a keyword that needs HIERARCH.
        return str(Card(keyword, value, comment).image)


def with_values(cards: Cards, **values: int) -> Cards:
    """With new values in the cards that have these keywords, and their comments kept."""
    return [
        card(keyword, values[keyword], text.partition("/")[2].strip())
        if (keyword := text[:8].rstrip()) in values
        else text
        for text in cards
    ]


def without(cards: Cards, keywords: Container[str]) -> Cards:
    return [text for text in cards if text[:8].rstrip() not in keywords]


def with_record(cards: Cards, record: Record) -> Cards:
    """The run's record, whole and as the cards that people look for, in the place of an earlier one."""
    ra, dec = record.get("tangent_point") or (None, None)
    entries = {
        "CLVERS": (record.get("version"), "cluster-cli version"),
        "CLMETHOD": (record.get("method"), "clustering method"),
        "CLCMD": (record.get("command"), "command"),
        "CLPARAMS": (json.dumps(record.get("parameters", {})), "resolved parameters"),
        "CLSEED": (record.get("seed"), "random seed"),
        "CLTANRA": (ra and float(ra), "[deg] RA of the tangent point"),
        "CLTANDEC": (dec and float(dec), "[deg] Dec of the tangent point"),
        "CLLABEL": (record.get("label_column"), "column of cluster labels"),
        RECORD_CARD: (json.dumps(record).replace("'", r"\u0027"), ""),
    }
    new = [card(keyword, value, comment) for keyword, (value, comment) in entries.items() if value is not None]
    return without(cards, entries) + new


def meta_cards(meta: Mapping[str, Any]) -> Cards:
    """Another format's metadata: as keywords where they fit, and as comments where they do not."""
    cards: Cards = []
    for key, value in meta.items():
        keyword = str(key).upper()
        is_simple = isinstance(value, str | int) or (type(value) is float and math.isfinite(value))
        if key in (RECORD_KEY, "__serialized_columns__"):
            continue
        if keyword in ("COMMENTS", "COMMENT", "HISTORY"):
            cards += [card(keyword[:7], str(line)) for line in (value if isinstance(value, list) else [value])]
        elif is_simple and re.fullmatch(r"[A-Z0-9_-]{1,40}", keyword) and _is_free(keyword, value):
            cards.append(card(keyword, value))
        else:
            cards.append(card("COMMENT", f"{key}: {value}"))
    return cards


def _is_free(keyword: str, value: object) -> bool:
    """Whether the standard leaves a table free to give this keyword this value."""
    if keyword in ("EQUINOX", "EPOCH"):
        return not isinstance(value, str)
    if keyword.startswith("DATE"):
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?)?", str(value)))
    return not is_structural(keyword) and keyword not in ("BSCALE", "BZERO", "BUNIT", "BLANK")


def write_hdu(file: BinaryIO, cards: Cards, data: Iterable[Bytes], padding: bytes = b"\0") -> None:
    """A header and its data, with fresh checksums (FITS 4.0, appendix J)."""
    cards = without(cards, ("CHECKSUM", "DATASUM"))
    if any(text.startswith("CONTINUE", CARD_LENGTH) for text in cards) and cards == without(cards, ["LONGSTRN"]):
        cards.append(card("LONGSTRN", "OGIP 1.0", "long strings go on in CONTINUE cards"))

    def header(checksum: str, datasum: int) -> bytes:
        sums = card("CHECKSUM", checksum, "HDU checksum"), card("DATASUM", str(datasum), "data checksum")
        text = "".join([*cards, *sums, "END"]).encode()
        return text + b" " * (-len(text) % BLOCK)

    start = file.tell()
    file.write(header("0" * 16, 0))
    size = datasum = 0
    for piece in data:
        file.write(piece.data)
        datasum, size = _add_words(datasum, piece, size), size + len(piece)
    fill = padding * (-size % BLOCK)
    file.write(fill)
    datasum, end = _add_words(datasum, np.frombuffer(fill, np.uint8), size), file.tell()
    total = _add_words(datasum, np.frombuffer(header("0" * 16, datasum), np.uint8), 0)
    file.seek(start)
    file.write(header(_encode_checksum(total ^ 0xFFFFFFFF), datasum))
    file.seek(end)


def _add_words(total: int, piece: Bytes, offset: int) -> int:
    """The ones' complement sum of 32-bit words, with `piece` lying `offset` bytes into the stream."""
    whole = len(piece) & ~3
    words = int(piece[:whole].view(">u4").sum(dtype=np.uint64))
    words += int.from_bytes(piece[whole:].tobytes().ljust(4, b"\0"))
    total += words << 8 * (-offset % 4)  # Carries wrap around, so a shift is a rotation.
    return total and (total - 1) % 0xFFFFFFFF + 1


def _encode_checksum(value: int) -> str:
    """Each byte is spread over four letters or digits that sum to it."""
    quarters = []
    for byte in value.to_bytes(4):
        codes = [byte // 4 + byte % 4 + ord("0"), *[byte // 4 + ord("0")] * 3]
        for first in (0, 2):
            while not bytes(codes[first : first + 2]).isalnum():
                codes[first] += 1
                codes[first + 1] -= 1
        quarters.append(codes)
    text = "".join(chr(codes[place]) for place in range(4) for codes in quarters)
    return text[-1] + text[:-1]
