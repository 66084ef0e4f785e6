"""What the names, units and UCDs of columns suggest that they hold."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import lru_cache
from itertools import pairwise
from typing import TypeVar

from cluster_cli.catalog.table import Heading

Item = TypeVar("Item")

_DEGREES = {
    r"d|deg(ree)?s?|decimaldegrees?|°|d+:?m+(:?s+(\.s*)?)?": 1.0,
    r"h|hrs?|hours?|hourangle|h+:?m+(:?s+(\.s*)?)?": 15.0,
    r"rad(ian)?s?": 180 / math.pi,
    r"arcmin": 1 / 60,
    r"arcsec": 1 / 3600,
    r"mas": 1 / 3.6e6,
}
_KM_PER_S = {r"km(/s(ec)?|[.*]?s(\*\*|\^)?\(?-1\)?)|kms": 1.0, r"m(/s(ec)?|[.*]?s(\*\*|\^)?\(?-1\)?)": 1e-3}
_OTHER_UNIT = re.compile(r"pix(els?)?|[kmg]?pc.*|[ck]?m|mag|.*/(yr|s)|.*yr-1")
_NAMED_UNIT = re.compile(r"(rad(ian)?s?|hours?|hrs?|(?<=^ra)h|deg)(j?2000|b?1950|icrs|fk[45])?$")
_DESCRIBED_UNIT = re.compile(r"(?:\bin |[Dd]ecimal |[(\[,] ?)([Rr]ad(ian)?s?|[Hh]ours?|hrs?|h)(?= ?[)\],.;(]|$)")
_NO_UNIT = re.compile(r"-*|\d+|none|null|n/?a|z|redshift|dimensionless|unitless")

# An angle may be spread over columns: RAh, RAm and RAs; DE-, DEd, DEm and DEs.
SPLIT_ANGLE = re.compile(r"(ra|dec?)(?:h|hr|hours?|d|deg)")
SIGN = re.compile(r"(dec?)?(si?gn)?")
# HyperLEDA has al2000, in hours, and SExtractor X_WORLD and Y_WORLD.
_RA = re.compile(r"rightascension|alpha|ra|^al(?=2000$|1950$)|^x(?=(win)?world$)")
_DEC = re.compile(r"declination|delta|decl|dec|de(?!g)|^y(?=(win)?world$)")
# Endings that tell the frame or the notation, and so do not make it another position.
_NOTATION = re.compile(r"j?2000|icrs|fk5|deg(ree)?s?|rad(ian)?s?|hours?|hrs?|[hd]ms|sex|str|^[hj]$")
_OWN = re.compile(r"target|obj(ect)?|gal(axy)?|src|source|coords?|sky(coord)?|s|win|psf|model|mean|obs")
_NOT_A_POSITION = re.compile(r"^(e|d|mu|delta)$|err|sig|var|std|rms|unc|off|diff|corr|cov|flag|pm|min|max")
_OLD_EQUINOX = re.compile(
    r"(?<!\d)(B1[89]\d\d|J19[0-8]\d|1855|1875|1900|1950)(?!\d)|FK4|(?:RA|DEC?|ALPHA|DELTA)[_(]?B?50\b"
)
_GALACTIC = r"(?:(?:sky)?coords?|obj|target)?(?:g(?:al(?:actic)?)?(?:{0}|{1})|(?:{0}|{1})gal|{0}(?:ii|2))(?:deg|rad)?"
_LONGITUDE, _LATITUDE = (
    re.compile(_GALACTIC.format(*axis)) for axis in [("l", "lon(?:g|gitude)?"), ("b", "lat(?:itude)?")]
)
_AXIS = r"(?:l|b|lon|long|longitude|lat|latitude|lambda|beta)"
# By astropy's names: what a column is called, and how its UCD begins.
_OTHER_FRAMES = {
    "supergalactic": (rf"(?:sg|sgal|supergal(?:actic)?){_AXIS}|{_AXIS}sg|slon|slat", "pos.supergalactic"),
    "barycentricmeanecliptic": (
        rf"ecl(?:ip|iptic)?{_AXIS}|{_AXIS}ecl(?:iptic)?|elong?|elat|lambda|beta",
        "pos.ecliptic",
    ),
}


class _Rank(IntEnum):
    """How likely a column is to be the position that is wanted: the lowest is taken."""

    PLAIN = auto()
    OWN = auto()
    MAIN_UCD = auto()
    OTHER = auto()
    WORLD = auto()
    OLD_EQUINOX = auto()


@lru_cache(4096)
def _split(name: str) -> tuple[str, str, str]:
    """A name without its number (1:ra), the unit in brackets at its end, and the name without case or punctuation."""
    match = re.fullmatch(r"(?:\d+:)?(.+?)\s*(?:[(\[]([^()\[\]]*)[)\]])?", name.strip(), re.DOTALL)
    return (match[1], match[2] or "", re.sub(r"[\W_]", "", match[1].lower())) if match else ("", "", "")


def plain_name(heading: Heading) -> str:
    return _split(heading.name)[2]


def without_unit(heading: Heading) -> str:
    """What is in brackets stays if it tells a frame or a kind of redshift."""
    name, bracketed, _ = _split(heading.name)
    return f"{name} {bracketed}" if _is_frame(bracketed) and bracketed.lower() != "z" else name


def unit_of(heading: Heading) -> str:
    """Lower case and unspaced; empty for a pure number."""
    bracketed = _split(heading.name)[1]
    unit = re.sub(r"[\s\"']", "", heading.unit or ("" if _is_frame(bracketed) else bracketed)).lower()
    return "" if _NO_UNIT.fullmatch(unit) else unit


def _is_frame(text: str) -> bool:
    return bool(re.search(r"(?i)2000|19[05]0|icrs|fk[45]|helio|cmb|spec|phot|^z$", text))


def _look_up(units: dict[str, float], unit: str) -> float | None:
    return next((factor for spelling, factor in units.items() if re.fullmatch(spelling, unit)), None)


def degrees_per_unit(heading: Heading) -> float | None:
    """From the unit, or else the name, or else the description. None where none tells of an angle."""
    named = _NAMED_UNIT.search(re.sub(r"^al(?=2000$|1950$)", "rah", plain_name(heading)))
    described = _DESCRIBED_UNIT.search(heading.description) if "deg" not in heading.description.lower() else None
    return _look_up(_DEGREES, unit_of(heading) or next((m[1].lower() for m in (named, described) if m), ""))


def has_other_unit(heading: Heading) -> bool:
    """Whether the unit is plainly of a length, a magnitude or a motion, and not merely unknown."""
    return bool(_OTHER_UNIT.fullmatch(unit_of(heading)))


def km_per_s_per_unit(heading: Heading) -> float | None:
    return _look_up(_KM_PER_S, unit_of(heading))


def _best_ranked(ranked: Iterable[tuple[int, Item]]) -> list[Item]:
    ranked = list(ranked)
    lowest = min((rank for rank, _ in ranked), default=0)
    return [item for rank, item in ranked if rank == lowest]


def ucd_words(heading: Heading) -> list[str]:
    """The older style, POS_EQ_RA_MAIN, is brought to the present one."""
    return heading.ucd.lower().replace("_main", ";meta.main").replace("_", ".").replace(" ", "").split(";")


def without_stale_ucds(headings: Sequence[Heading]) -> Sequence[Heading]:
    """astropy leaves UCDs in place when it drops columns. Where RA or Dec has another's, none can be trusted."""
    ucds = {plain_name(heading): ucd_words(heading)[0] for heading in headings}
    has_both = {"ra", "dec"} <= ucds.keys()
    is_stale = has_both and any(not f"pos.eq.{name}".startswith(ucds[name]) for name in ("ra", "dec"))
    return [replace(heading, ucd="") for heading in headings] if is_stale else headings


def old_equinox(heading: Heading) -> str:
    """Such as B1950, where the name has one. A later year in a name is the epoch of an ICRS position."""
    match = _OLD_EQUINOX.search(heading.name.upper())
    return (match[1] or "B1950") if match else ""


def is_galactic(heading: Heading) -> bool:
    name = plain_name(heading)
    is_letter = re.fullmatch(r"(?i)(.*\.)?[lb](_?deg)?", without_unit(heading))
    if is_letter or _LONGITUDE.fullmatch(name) or _LATITUDE.fullmatch(name):
        return True
    return ucd_words(heading)[0].startswith("pos.gal") and not (_RA.match(name) or _DEC.match(name))


def other_frame(heading: Heading) -> str | None:
    """Supergalactic or ecliptic. Such columns are read only when the user names them."""
    name = plain_name(heading)
    ucd = "" if _RA.match(name) or _DEC.match(name) else ucd_words(heading)[0]
    for frame, (spelling, its_ucd) in _OTHER_FRAMES.items():
        if re.fullmatch(rf"(?:{spelling})(?:[bj]?\d{{4}})?(?:deg|rad)?", name) or ucd.startswith(its_ucd):
            return frame
    return None


def galactic_pairs(headings: Sequence[Heading]) -> list[tuple[str, str]]:
    """Neighbours are asked of l and b, since L and B are as likely a luminosity and a magnitude."""
    headings = [heading for heading in headings if may_hold_numbers(heading) and not has_other_unit(heading)]
    longitudes, latitudes = (
        [h.name for h in headings if word.fullmatch(plain_name(h)) or re.fullmatch(ucd, ucd_words(h)[0])]
        for word, ucd in ((_LONGITUDE, r"pos\.gal(actic)?\.lon"), (_LATITUDE, r"pos\.gal(actic)?\.lat"))
    )
    return [*zip(longitudes, latitudes, strict=False)][:1] or [
        (first.name, second.name)
        for first, second in pairwise(headings)
        if re.fullmatch(r"(.*\.)?l(_?deg)? \1?b(_?deg)?", f"{without_unit(first)} {without_unit(second)}")
        or (plain_name(first), plain_name(second), bool(degrees_per_unit(second))) == ("l", "b", True)
    ]


def position_pairs(
    headings: Sequence[Heading], given_ra: str | None = None, given_dec: str | None = None
) -> list[tuple[str, str]]:
    """The likeliest (RA, Dec) columns: several where names and UCDs give no ground for choosing."""
    headings = without_stale_ucds(headings)
    ras, decs = _coordinates(headings, _RA, "pos.eq.ra"), _coordinates(headings, _DEC, "pos.eq.dec")
    partners = [
        (max(ra.rank, dec.rank), (ra.name, dec.name))
        for ra in ras
        for dec in decs
        if ra.whose == dec.whose and given_ra in (None, ra.name) and given_dec in (None, dec.name)
    ]
    # Names that do not match each other still make a pair where each is sure by itself.
    sure_ras = [given_ra] if given_ra else [ra.name for ra in ras if ra.is_sure]
    sure_decs = [given_dec] if given_dec else [dec.name for dec in decs if dec.is_sure]
    return (
        _best_ranked(partners)
        or [(ra, dec) for ra in sure_ras for dec in sure_decs]
        or [(lon, lat) for lon, lat in galactic_pairs(headings) if given_ra in (None, lon) and given_dec in (None, lat)]
    )


@dataclass(frozen=True)
class _Coordinate:
    name: str
    whose: str  # What the name adds to "RA": nothing, "target", "plate", "1".
    rank: _Rank
    is_sure: bool  # It cannot be another word that happens to hold the same letters.


def _coordinates(headings: Sequence[Heading], word: re.Pattern[str], ucd: str) -> list[_Coordinate]:
    found = []
    for heading in filter(may_hold_numbers, headings):
        name, words = plain_name(heading), ucd_words(heading)
        if words[0].startswith(("stat", "pos.pm", "phys", "phot")) or heading.name.upper() in ("DE-", "DE_", "DEC-"):
            continue
        has_ucd = words[0] == ucd
        is_main = has_ucd and "meta.main" in words
        parts = [(name[: at.start()], _NOTATION.sub("", name[at.end() :])) for at in word.finditer(name)]
        owners = ["".join(part) for part in parts if not any(map(_NOT_A_POSITION.search, part))]
        if is_main or (name in ("rah", "ded", "decd") and word.match(name)):
            owners = [""]
        for whose in dict.fromkeys(owners or [name] * has_ucd):
            rank = _Rank.MAIN_UCD if is_main and not parts else _rank(whose)
            is_sure = has_ucd or rank <= _Rank.OWN
            if old_equinox(heading):
                rank, is_sure = _Rank.OLD_EQUINOX, has_ucd
            found.append(_Coordinate(heading.name, whose, rank, is_sure))
    return found


def _rank(whose: str) -> _Rank:
    if not whose:
        return _Rank.PLAIN
    return _Rank.OWN if _OWN.fullmatch(whose) else _Rank.WORLD if whose.endswith("world") else _Rank.OTHER


def may_hold_numbers(heading: Heading) -> bool:
    return heading.is_scalar and heading.dtype.kind in "iufSU"
