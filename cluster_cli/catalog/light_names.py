"""Which columns are called as magnitudes and fluxes are, going by the words of their names, their units and UCDs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cluster_cli.catalog import naming
from cluster_cli.catalog.table import Heading

# The AB magnitude of one of each unit.
_ZERO_POINTS = {
    r"nanomagg(y|ies)|nmgy|nmaggy": 22.5,
    r"magg(y|ies)|mgy": 0.0,
    r"jy|janskys?": 8.9,
    r"mjy|millijy": 16.4,
    r"([uµμ]|mu|micro)jy|microjanskys?": 23.9,
    r"(n|nano)jy|nanojanskys?": 31.4,
}
_COUNTS = re.compile(r"(counts?|cts?|adu|electrons?|e-?)(/s|[.*]?s-1)?")
_MAGNITUDE_UNIT = re.compile(r"(ab|vega|st)?mag(nitude)?s?(\(?(ab|vega|st)\)?)?")

# What each word adds to a name's rank. The lowest rank is the likeliest to be all of a galaxy's light, in a red band.
_NO_BAND, _STRANGE, _FLUX, _ABSOLUTE, _PART = 6, 3, 0.5, 5, 20
_BANDS = {"ref": 0, "r": 2, "i": 3} | dict.fromkeys(
    ("vis", "rc", "rp", "ic", "ip", "f606w", "f625w", "f775w", "f814w"), 4
)
_BANDS |= dict.fromkeys(("z", "v", "vt", "y", "j", "h", "k", "ks", "kt", "w1"), 8)
_BANDS |= dict.fromkeys(("g", "b", "bt", "bj"), 9) | dict.fromkeys(("u", "w2", "w3", "w4", "nuv", "fuv"), 14)
_TOTALS = dict.fromkeys(("auto", "petro", "kron", "cmodel", "sersic", "total", "tot", "best"), 0.0) | {"model": 0.1}
_TOTALS |= {"dered": -0.2, "isocor": 0.3, "iso": 0.4}
_PARTS = dict.fromkeys(("psf", "fiber", "fibre", "fib", "aper", "ap", "fwhm", "bulge", "disk", "disc", "true"), _PART)
_PLAIN = dict.fromkeys(("app", "apparent", "obs", "ab", "vega", "mean", "band", "gal", "sdss", "des", "lsst"), 0.0)
_PLAIN |= dict.fromkeys(("m", "2mass", "twomass", "ext", "cm", "detection"), 0.0)
_PLAIN |= dict.fromkeys(("corr", "corrected", "0"), -0.2)
_MAGNITUDES, _FLUXES, _ABSOLUTES = (
    {"magnitude", "mag", "mpro", "dered"},
    {"flux", "nmgy", "counts"},
    {"absolute", "abs"},
)
_RANKS = _TOTALS | _PARTS | _PLAIN | dict.fromkeys(_MAGNITUDES - {"dered"} | _FLUXES | _ABSOLUTES, 0)
_OF_ANYTHING = {"gal", "mean", "obs", "best", "corr", "fwhm"}  # gal_b, v_obs and k_corr are no magnitudes
_RUN_TOGETHER = re.compile(
    "(magnitude|mag(?!g[yi])|mpro|fwhm|flux|absolute|abs|cmodel|model|petro|kron|auto|sersic|psf|fiber|aper|total|tot|ref|dered|err)"
)
# Words that make it a thing said of a magnitude, or the light of something else.
_ANOTHER_QUANTITY = re.compile(
    r"err|sig|unc|ivar|flag|lim|depth|zero|extin|redden|colou?r|surf|diff|delta|offset|rad|mass|chi|weight|thresh"
    r"|^(e|d|n|q|f|a|var|std|rms|snr|sn|ebv|kcorr?|mu|sb|zpt?|sky|bkg|min|max|gap|bin|id|dm|mod|dist|log|frac"
    r"|ratio|r?[589]0|th[59]0|theta|bcg|cen|central|cluster|group|host|star|neighbou?r)$"
)


@dataclass(frozen=True)
class LightName:
    heading: Heading
    rank: float
    is_sure: bool  # A bare `r` or `M_B` may as well be a radius or a mass.


def light_names(headings: Sequence[Heading]) -> list[LightName]:
    """The columns that may hold magnitudes or fluxes, vectors among them, the likeliest first."""
    headings = [heading for heading in naming.without_stale_ucds(headings) if heading.dtype.kind in "iufSU"]
    # One letter is a band only in the company of others; x, y and z, or u, v and w, make no such company.
    letters = {naming.plain_name(heading) for heading in headings} & set("grijhk")
    found = (_as_light(heading, len(letters) > 1) for heading in headings)
    return sorted(filter(None, found), key=lambda name: name.rank)


def _as_light(heading: Heading, letters_are_bands: bool) -> LightName | None:
    words, ucd, unit = _words(heading), naming.ucd_words(heading), naming.unit_of(heading)
    bands = [word for word in words if word in _BANDS]
    strange = [word for word in words if word not in _BANDS and word not in _RANKS and _zero_point(word) is None]
    if "fwhm" in words:  # Euclid's apertures, as in FLUX_VIS_2FWHM_APER.
        strange = [word for word in strange if not word.isdecimal()]
    is_derived = any(word.startswith(("stat.e", "arith", "meta.code", "phot.col", "phot.mag.")) for word in ucd)
    if is_derived or any(map(_ANOTHER_QUANTITY.search, strange)):
        return None
    rank = min((_BANDS[band] for band in bands), default=_NO_BAND) + sum(_RANKS.get(word, 0) for word in words)
    rank += _STRANGE * (len(strange) + len(bands[1:])) + _ABSOLUTE * is_called_absolute(heading)
    if is_flux(heading):  # A strange word may name a spectral line, or a radio or X-ray band.
        is_light = not strange and (not unit or zero_point(heading) is not None or _COUNTS.fullmatch(unit))
        return LightName(heading, rank + _FLUX, True) if is_light else None
    if unit and not _MAGNITUDE_UNIT.fullmatch(unit):
        return None
    if not _MAGNITUDES.isdisjoint(words) or ucd[0] in ("phot.mag", "phys.magabs") or (unit and len(bands) == 1):
        return LightName(heading, rank, True)
    if strange or len(bands) > 1 or not _OF_ANYTHING.isdisjoint(words) or heading.dtype.kind in "iu":
        return None
    is_named = (bands and words[1:]) or is_called_absolute(heading) or (letters_are_bands and bands)
    return LightName(heading, rank + 1, False) if is_named else None


def _words(heading: Heading) -> list[str]:
    name = re.sub(r"(?<=[a-z])(?<!^c)(?=[A-Z])(?!Jy)|(?<=^[Mm])(?=[ugrizBVRIK]$)", " ", naming.without_unit(heading))
    name = re.sub(r"(?i)(?<=_c) (?=model)", "", name)
    pieces = re.findall(r"[^\W_]+", name.lower())
    return [word for piece in pieces for word in _RUN_TOGETHER.split(piece) if word]


def is_flux(heading: Heading) -> bool:
    words, unit = _words(heading), naming.unit_of(heading)
    if _MAGNITUDE_UNIT.fullmatch(unit) or not _MAGNITUDES.isdisjoint(set(words) - {"dered"}):
        return False
    is_named = not _FLUXES.isdisjoint(words) or naming.ucd_words(heading)[0].startswith("phot.flux")
    return is_named or zero_point(heading) is not None


def is_called_absolute(heading: Heading) -> bool:
    return not _ABSOLUTES.isdisjoint(_words(heading)) or naming.ucd_words(heading)[0] == "phys.magabs"


def is_called_measured(heading: Heading) -> bool:
    """As SExtractor's are, which are negative where it was given no zero point."""
    return not {"auto", "iso", "isocor", "aper", "best", "inst", "instrumental"}.isdisjoint(_words(heading))


def zero_point(heading: Heading) -> float | None:
    """Of a flux, from its unit or else its name."""
    points = map(_zero_point, [naming.unit_of(heading), *_words(heading)])
    return next((point for point in points if point is not None), None)


def _zero_point(unit: str) -> float | None:
    return next((point for spelling, point in _ZERO_POINTS.items() if re.fullmatch(spelling, unit)), None)
