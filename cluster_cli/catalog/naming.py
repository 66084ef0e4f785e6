"""What the names, units and UCDs of columns suggest that they hold."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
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
_NAMED_UNIT = re.compile(r"(rad(ian)?s?|hours?|hrs?|(?<=^ra)h)(j?2000|icrs|fk5)?$")
_DESCRIBED_UNIT = re.compile(r"(?:\bin |[Dd]ecimal |[(\[,] ?)([Rr]ad(ian)?s?|[Hh]ours?|hrs?|h)(?= ?[)\],.;(]|$)")
_NO_UNIT = re.compile(r"-*|\d+|none|null|n/?a|z|redshift|dimensionless|unitless")

# An angle may be spread over columns: RAh, RAm and RAs; DE-, DEd, DEm and DEs.
SPLIT_ANGLE = re.compile(r"(ra|dec?)(?:h|hr|hours?|d|deg)")
SIGN = re.compile(r"(dec?)?(si?gn)?")
_RA = re.compile(r"rightascension|alpha|ra")
_DEC = re.compile(r"declination|delta|decl|dec|de(?!g)")
# Endings that tell the frame or the notation, and so do not make it another position.
_NOTATION = re.compile(r"j?2000|icrs|fk5|deg(ree)?s?|rad(ian)?s?|hours?|hrs?|[hd]ms|sex|str|^[hj]$")
_OWN = re.compile(r"target|obj(ect)?|gal(axy)?|src|source|coords?|sky(coord)?|s|win|psf|model|mean|obs")
_NOT_A_POSITION = re.compile(r"^(e|d|mu|delta)$|err|sig|var|std|rms|unc|off|diff|corr|cov|flag|pm|min|max")

_SPECTROSCOPIC = r"(spec(tro)?|sp|s)(z|redshift)|(z|redshift)(spec(tro)?|sp|s|hel(io)?|h|cmb|obs|tonry|ugc)"
_PHOTOMETRIC = r"(photo?|ph|p|dnf|bpz)(z|redshift)(mean|median)?|(z|redshift)(photo?|ph|p|red|b|bpz)(mean|median)?"
_VELOCITY = r"cz|(cz|v|vel|velocity)(hel(io)?|h|cmb|r|rad|obs|opt|los|lsr)?(kms)?|h?rv(el)?|radialvelocity"
_ERROR_FORMS = ["{}err", "{}error", "{}e", "{}sig", "{}sigma", "{}std", "{}unc", "{}uncertainty"]
_ERROR_FORMS += ["e{}", "err{}", "sig{}", "sigma{}", "d{}"]


@lru_cache(4096)
def _split(name: str) -> tuple[str, str]:
    """A name without its case, punctuation and number (1:ra), and the unit in brackets at its end."""
    match = re.fullmatch(r"(?:\d+:)?(.+?)\s*(?:[(\[]([^()\[\]]*)[)\]])?", name.strip(), re.DOTALL)
    return (re.sub(r"[\W_]", "", match[1].lower()), match[2] or "") if match else ("", "")


def plain_name(heading: Heading) -> str:
    return _split(heading.name)[0]


def unit_of(heading: Heading) -> str:
    """Lower case and unspaced; empty for a pure number."""
    bracketed = _split(heading.name)[1]
    unit = re.sub(r"[\s\"']", "", heading.unit or ("" if _is_frame(bracketed) else bracketed)).lower()
    return "" if _NO_UNIT.fullmatch(unit) else unit


def _is_frame(text: str) -> bool:
    return bool(re.search(r"(?i)2000|1950|icrs|helio|cmb|spec|phot|^z$", text))


def _look_up(units: dict[str, float], unit: str) -> float | None:
    return next((factor for spelling, factor in units.items() if re.fullmatch(spelling, unit)), None)


def degrees_per_unit(heading: Heading) -> float | None:
    """From the unit, or else the name, or else the description. None where none tells of an angle."""
    named = _NAMED_UNIT.search(plain_name(heading))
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


def _ucd_words(heading: Heading) -> list[str]:
    """The older style, POS_EQ_RA_MAIN, is brought to the present one."""
    return heading.ucd.lower().replace("_main", ";meta.main").replace("_", ".").replace(" ", "").split(";")


def is_old_equinox(heading: Heading) -> bool:
    return bool(re.search(r"19[05]0|1875", heading.name))


def position_pairs(
    headings: Sequence[Heading], given_ra: str | None = None, given_dec: str | None = None
) -> list[tuple[str, str]]:
    """The likeliest (RA, Dec) columns: several where names and UCDs give no ground for choosing."""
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
    return _best_ranked(partners) or [(ra, dec) for ra in sure_ras for dec in sure_decs]


@dataclass(frozen=True)
class _Coordinate:
    name: str
    whose: str  # What the name adds to "RA": nothing, "target", "plate", "1".
    rank: int
    is_sure: bool  # It cannot be another word that happens to hold the same letters.


def _coordinates(headings: Sequence[Heading], word: re.Pattern[str], ucd: str) -> list[_Coordinate]:
    found = []
    for heading in filter(_may_hold_numbers, headings):
        name, words = plain_name(heading), _ucd_words(heading)
        has_ucd = words[0] == ucd
        if (has_ucd and "meta.main" in words) or (name in ("rah", "ded", "decd") and word.match(name)):
            owners = [""]
        else:
            parts = [(name[: at.start()], _NOTATION.sub("", name[at.end() :])) for at in word.finditer(name)]
            owners = ["".join(part) for part in parts if not any(map(_NOT_A_POSITION.search, part))]
        if words[0].startswith(("stat", "pos.pm", "phys", "phot")) or heading.name.upper() in ("DE-", "DE_", "DEC-"):
            continue
        for whose in dict.fromkeys(owners or [name] * has_ucd):
            rank = 3 if is_old_equinox(heading) else 0 if not whose else 1 if _OWN.fullmatch(whose) else 2
            found.append(_Coordinate(heading.name, whose, rank, has_ucd or rank < 2))
    return found


def _may_hold_numbers(heading: Heading) -> bool:
    return heading.is_scalar and heading.dtype.kind in "iufSU"


@dataclass(frozen=True)
class RedshiftName:
    heading: Heading
    is_velocity: bool
    is_photometric: bool = False


def redshift_names(headings: Sequence[Heading]) -> list[tuple[int, RedshiftName]]:
    """Columns that may hold redshifts or velocities, each with a rank: the lower the likelier."""
    found = []
    for heading in filter(_may_hold_numbers, headings):
        name, words = plain_name(heading), _ucd_words(heading)
        is_value = not any(word.startswith(("stat.", "meta.n", "meta.code", "arith")) for word in words)
        has_ucd = is_value and words[0].startswith(("src.redshift", "redshift"))
        is_photometric = bool(re.fullmatch(_PHOTOMETRIC, name)) or words[0].endswith("redshift.phot")
        if name in ("z", "redshift", "zbest", "bestz") or (has_ucd and "meta.main" in words):
            found.append((0, RedshiftName(heading, False, is_photometric)))
        elif is_photometric or re.fullmatch(_SPECTROSCOPIC, name):
            found.append((1, RedshiftName(heading, False, is_photometric)))
        elif re.fullmatch(_VELOCITY, name):
            found.append((2 if name == "cz" else 3, RedshiftName(heading, True)))
        elif has_ucd or re.fullmatch(r"z(gal|mean|med(ian)?|peak|ml|final|true|cos|[12])|.+redshift", name):
            found.append((4, RedshiftName(heading, False)))
        elif is_value and re.fullmatch(r"spect\.dopplerveloc.*|(src\.)?veloc(\.hc|\.cmb)?", words[0]):
            found.append((5, RedshiftName(heading, True)))
    return found


def error_of(value: Heading, headings: Sequence[Heading]) -> Heading | None:
    """The column of a redshift's errors, by the usual ways of naming one after its value."""
    name = plain_name(value)
    by_name = {plain_name(h): h for h in headings if h.is_scalar and not h.ucd.startswith("phot")}
    forms = [form.format(name) for form in _ERROR_FORMS]
    if name.startswith("z"):  # ZERR_SPEC for Z_SPEC, and Z_PHOT_STD for Z_PHOT_MEDIAN.
        forms += [f"zerr{name[1:]}", re.sub("(mean|median)$", "std", name)]
    if name == "redshift" or re.fullmatch(r"z(hel(io)?|cmb|obs)", name):
        forms.append("zerr")
    return next((by_name[form] for form in forms if form != name and form in by_name), None)
