"""The HDUs of a FITS file. The text of their cards is kept, so that it can be copied untouched.

Plain cards are read here and the rest by astropy, whose import would be a quarter of a small run.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, BinaryIO

from cluster_cli.catalog.source import Source
from cluster_cli.errors import ClusterError

BLOCK = 2880
RECORD_CARD = "CLRECORD"

# FITS 4.0, section 4.2: a keyword, a value of one of the usual kinds, and perhaps a comment.
_PLAIN_CARD = re.compile(
    r"(?!.*&')"  # A long text that never ends is not plain.
    r"(?=.{8}= )(?P<keyword>[A-Z0-9_-]+) *= +"
    r"(?:'(?P<text>(?:[^']|\b''\b)*)'|(?P<truth>[TF])|(?P<whole>[-+]?\d+)|(?P<real>[-+]?\d+\.\d*(?:E[-+]?\d+)?))"
    r" *(?:/(?P<comment>.*))?"
)
_KINDS: dict[str, Callable[[str], Any]] = {
    "text": lambda text: text.replace("''", "'").rstrip(),
    "truth": "T".__eq__,
    "whole": int,
    "real": float,
}
_COMMENTARY = ("", "COMMENT", "HISTORY")
_STRUCTURAL = re.compile(
    r"SIMPLE|EXTEND|END|CONTINUE|XTENSION|BITPIX|NAXIS\d*|[PG]COUNT|TFIELDS|THEAP|CHECKSUM|DATASUM|LONGSTRN|"
    r"(T(TYPE|FORM|UNIT|NULL|SCAL|ZERO|DISP|DIM|BCOL|B?UCD|COMM)|UCD__|RADE|EQUI)\d+|"
    r"CL(RECORD|VERS|METHOD|CMD|PARAMS|SEED|TANRA|TANDEC|LABEL)"
)


@dataclass(frozen=True)
class Hdu:
    cards: list[str]  # As they stand in the file, each with its CONTINUE cards, and without END.
    values: dict[str, Any]
    comments: dict[str, str]
    data_start: int

    @property
    def data_size(self) -> int:
        """In bytes, without padding."""
        values = self.values
        axes = [values[f"NAXIS{axis + 1}"] for axis in range(values["NAXIS"])]
        count = values.get("GCOUNT", 1) * (values.get("PCOUNT", 0) + math.prod(axes or [0]))
        return int(abs(values["BITPIX"]) // 8 * count)

    def meta(self) -> dict[str, Any]:
        """What the header says beyond the layout of the data, named as in an astropy Table."""
        meta = {keyword: value for keyword, value in self.values.items() if not is_structural(keyword)}
        for name, keyword in (("comments", "COMMENT"), ("HISTORY", "HISTORY")):
            if lines := self.lines(keyword):
                meta[name] = lines
        return meta

    def lines(self, keyword: str) -> list[str]:
        """The text of the COMMENT or HISTORY cards."""
        return [card[8:].rstrip() for card in self.cards if card.startswith(f"{keyword} ")]


def is_structural(keyword: str) -> bool:
    """Whether a card tells how the file is laid out or made, and so means nothing in another file."""
    return bool(_STRUCTURAL.fullmatch(keyword))


def read_hdus(source: Source) -> list[Hdu]:
    hdus: list[Hdu] = []
    start = 0
    with source.open() as file:
        while file.read(8) in (b"SIMPLE  ", b"XTENSION"):
            file.seek(start)
            cards = _read_cards(file)
            entries = list(filter(None, map(_parse, cards)))
            values = {keyword: value for keyword, value, _ in entries}
            hdu = Hdu(cards, values, {keyword: comment for keyword, _, comment in entries}, file.tell())
            if hdu.data_size < 0:
                raise ClusterError(f"the header of HDU {len(hdus)} gives a negative size")
            source.require(hdu.data_start + hdu.data_size, f"HDU {len(hdus)}")
            hdus.append(hdu)
            start = file.seek(hdu.data_start + hdu.data_size + -hdu.data_size % BLOCK)
    return hdus


def _read_cards(file: BinaryIO) -> list[str]:
    """A byte that no header may hold, and on which other programs stop, becomes a space."""
    blocks = []
    while len(block := file.read(BLOCK)) == BLOCK:
        blocks.append(re.sub(rb"[^ -~]", b" ", block).decode())
        if end := re.match(r"((?:.{80})*?)END {5}", blocks[-1]):
            return re.findall(r".{80}(?:CONTINUE.{72})*", "".join([*blocks[:-1], end[1]]))
    raise ClusterError("truncated: a FITS header has no end")


@lru_cache(4096)  # The files of a batch share most of their cards.
def _parse(text: str) -> tuple[str, Any, str] | None:
    """The keyword, value and comment of a card that has a value."""
    if text[:8].rstrip() in _COMMENTARY:
        return None
    joined, n_joins = re.subn(r"&' *CONTINUE  '", "", text)
    if n_joins == (len(text) - 1) // 80 and (plain := _PLAIN_CARD.fullmatch(joined)):
        (value,) = (read(plain[kind]) for kind, read in _KINDS.items() if plain[kind] is not None)
        return (plain["keyword"], value, (plain["comment"] or "").strip()) if value != "" else None
    return _parse_unusual(text)


def _parse_unusual(text: str) -> tuple[str, Any, str] | None:
    from astropy.io.fits import Card, VerifyError

    card = Card.fromstring(text)
    if card.keyword in _COMMENTARY:
        return None
    try:
        value = card.rawvalue
    except VerifyError:  # Such as text without its quotes.
        card.verify("silentfix+ignore")
        value = card.rawvalue
    return (card.rawkeyword, value, card.comment) if isinstance(value, str | int | float) and value != "" else None
