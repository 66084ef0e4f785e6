"""Which columns are called as redshifts and their errors are, going by the words that make up their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from cluster_cli.catalog import naming
from cluster_cli.catalog.table import Heading

_SPELLINGS = {
    "spec": "s sp spe spect spectro spectroscopic",
    "phot": "p ph photo photometric",
    "hel": "h helio heliocentric",
    "obs": "observed",
    "gal": "galaxy",
    "median": "med 50 500",
    "v": "vel velocity rv hrv hrvel",
    "rad": "radial",
    "err": "e d error sig sigma std unc uncertainty",
    "low": "l lo lower min inf int1",
    "high": "u hi up upp upper max sup int2",
    "phot z": "phz",
    "68": "70",
    "low 68": "16 160",
    "high 68": "84 840",
}
_SAME_AS = {spelling: word.split() for word, spellings in _SPELLINGS.items() for spelling in spellings.split()}

# What each word adds to a name's rank. The lowest rank is the likeliest to be the galaxy's own, measured redshift.
_STRANGE, _DOUBTFUL = 8, 40
_VELOCITIES = {"cz": 20, "v": 30}
_STANDARDS_OF_REST = {"hel": 1, "cmb": 1, "obs": 1, "tonry": 1, "lg": 3, "ls": 3, "gsr": 3}
_ESTIMATES = {"median": 1, "mean": 2, "pdf": 2, "mode": 3, "peak": 3, "ml": 4, "minchi2": 4, "mc": 6}
_PHOTOMETRIC = dict.fromkeys(("phot", "red", "redmagic", "b", "bpz", "dnf", "lp", "lephare", "eazy", "annz"), 1)
_PHOTOMETRIC |= dict.fromkeys(("fzboost", "knn", "cmnn", "gpz", "tpz"), 1)
_PLAIN = {"best": 0, "spec": 1, "value": 2, "final": 2, "app": 2, "gal": 2, "rvz": 2, "ugc": 2, "uncorr": 5}
_PLAIN |= dict.fromkeys(("ned", "simbad", "leda", "lit", "sdss", "desi", "gama", "grism"), 4)  # Where it came from.
_SECONDARY = dict.fromkeys(("true", "cos", "1", "2", "cluster", "group", "host", "lens"), _DOUBTFUL)
_OF_REDSHIFTS = {"z": 0, "redshift": 0} | _PLAIN | _STANDARDS_OF_REST | _ESTIMATES | _PHOTOMETRIC | _SECONDARY
_OF_VELOCITIES = _VELOCITIES | _PLAIN | _STANDARDS_OF_REST | {"kms": 0}
_OF_VELOCITIES |= dict.fromkeys(("r", "rad", "opt", "los", "lsr", "sun"), 1) | dict.fromkeys(("sys", "rec"), 3)
_OF_ERRORS = {"err", "low", "high", "68"}
_VOCABULARY = {*_SAME_AS, *_OF_REDSHIFTS, *_OF_VELOCITIES, *_OF_ERRORS}

# Words that make it a thing said of a redshift, or of the z band.
_ANOTHER_QUANTITY = re.compile(
    r"mag|flux|flag|qual|warn|conf|prob|odds|risk|chi|weight|type|class|origin|prec|area|width|bias|diff|delta"
    r"|offset|scatter|err|mass|sfr|depth|snr|dist"
    r"|^(\d+|i?var|rms|rel|bin|id|ref|num|n|q|w|wt|use|has|is|log|lim|age|ra|dec|sep|source|survey)$"
)
_UNMISTAKABLE = re.compile(r"(redshift|photo?z|specz|zspec|zphot)")


@dataclass(frozen=True)
class RedshiftName:
    heading: Heading
    is_velocity: bool = False
    is_photometric: bool = False
    is_spectroscopic: bool = False  # A plain `z` is neither.
    rank: int = 0

    @property
    def is_doubtful(self) -> bool:
        """It may be a simulation's truth, a second solution or the redshift of something else."""
        return self.rank >= _DOUBTFUL


def redshift_names(headings: Sequence[Heading]) -> list[RedshiftName]:
    """The columns that may hold redshifts or velocities, the likeliest first."""
    found = map(_as_redshift, filter(naming.may_hold_numbers, headings))
    return sorted(filter(None, found), key=lambda name: name.rank)


def unexplained_names(headings: Sequence[Heading]) -> list[Heading]:
    """Such as z_qso or Z_gas: a z with a word after it that could make it anything."""
    return [
        heading
        for heading in filter(naming.may_hold_numbers, headings)
        if (words := words_of(heading))[:1] == ("z",) and not _is_another_quantity(heading, words)
        if len(words[-1]) > 1 and not _as_redshift(heading)
    ]


def _as_redshift(heading: Heading) -> RedshiftName | None:
    words, ucd = words_of(heading), naming.ucd_words(heading)
    is_value = not any(word.startswith(("stat.", "meta.n", "meta.code", "arith")) for word in ucd)
    has_ucd = is_value and ucd[0].startswith(("src.redshift", "redshift")) and _OF_ERRORS.isdisjoint(words)
    rank = None if _is_another_quantity(heading, words) else _redshift_rank(words)
    if has_ucd and "meta.main" in ucd:
        rank = 0
    if rank is None and _is_velocity(words):
        return RedshiftName(heading, True, is_spectroscopic=True, rank=sum(map(_OF_VELOCITIES.__getitem__, words)))
    if rank is not None or has_ucd:
        is_photometric = ucd[0].endswith("redshift.phot") or not {*_PHOTOMETRIC, *_ESTIMATES}.isdisjoint(words)
        is_spectroscopic = "spec" in words or not (is_photometric or {"hel", "cmb"}.isdisjoint(words))
        rank = _DOUBTFUL if rank is None else rank
        return RedshiftName(heading, False, is_photometric and not is_spectroscopic, is_spectroscopic, rank)
    if is_value and re.fullmatch(r"spect\.dopplerveloc.*|(src\.)?veloc(\.hc|\.cmb)?", ucd[0]):
        return RedshiftName(heading, True, is_spectroscopic=True, rank=2 * _DOUBTFUL)
    return None


def _redshift_rank(words: tuple[str, ...]) -> int | None:
    """A lone z is also a band, a height and a metallicity, so a strange word beside it needs a telling one too."""
    if {"z", "redshift", "bpz"}.isdisjoint(words) or words.count("z") > 1:
        return None
    # An estimate tells only beside the z: z_seeing_median is the z band's.
    beside = {word for pair in pairwise(words) if not {"z", "redshift"}.isdisjoint(pair) for word in pair}
    is_of_a_kind = bool({"spec", *_PHOTOMETRIC} & {*words} or _ESTIMATES.keys() & beside)
    if not (is_of_a_kind or "redshift" in words or _OF_REDSHIFTS.keys() >= {*words}):
        return None
    rank = sum(_OF_REDSHIFTS.get(word, _STRANGE if is_of_a_kind else _DOUBTFUL) for word in words)
    if {*words} - {"z", "redshift"} in ({"mean"}, {"median"}):  # As likely a group's.
        return _DOUBTFUL
    return rank - 1 if "best" in words and is_of_a_kind else rank


def _is_velocity(words: tuple[str, ...]) -> bool:
    """Most that is called V is a rotation, a dispersion (sV) or a band, so no strange word is allowed."""
    return len(_VELOCITIES.keys() & words) == 1 and _OF_VELOCITIES.keys() >= {*words} and words[0] != "spec"


def _is_another_quantity(heading: Heading, words: tuple[str, ...]) -> bool:
    """A letter in front makes a colour (r_z), or one of VizieR's flags and limits (q_zspec, b_zphot)."""
    is_lettered = len(words[0]) == 1 and words[0] != "z" if words else True
    is_colour = bool(re.fullmatch(r"(?i)\w-z|z-\w", heading.name))
    strange = (word for word in words if word not in _OF_REDSHIFTS)
    return is_lettered or is_colour or any(word in _OF_ERRORS or _ANOTHER_QUANTITY.search(word) for word in strange)


def error_of(value: Heading, headings: Sequence[Heading]) -> Heading | None:
    """The column of a redshift's errors, which has its words and one for an error."""
    by_words = _by_words(headings)
    return next((found for stem in _stems(value, by_words) if (found := by_words.get(stem | {"err"}))), None)


def limits_of(value: RedshiftName, headings: Sequence[Heading]) -> tuple[Heading, Heading] | None:
    """The columns of a 68% interval. Beside any but a photometric redshift, z_min and z_max are a survey's reach."""
    by_words = _by_words(headings)
    markings: list[set[str]] = [{"68"}, {"err", "68"}, {"err"}, *[set()] * value.is_photometric]
    for stem in _stems(value.heading, by_words):
        for marks in markings:
            low, high = (by_words.get(stem | marks | {side}) for side in ("low", "high"))
            if low and high:
                return low, high
    return None


def _by_words(headings: Sequence[Heading]) -> dict[frozenset[str], Heading]:
    return {
        frozenset(words_of(heading)): heading
        for heading in reversed(headings)
        if naming.may_hold_numbers(heading) and not heading.ucd.startswith("phot") and naming.unit_of(heading) != "mag"
    }


def _stems(value: Heading, by_words: dict[frozenset[str], Heading]) -> list[frozenset[str]]:
    """A name's words, then the fewer that its errors may go by: Z_PHOT_STD for Z_PHOT_MEDIAN."""
    words = frozenset(words_of(value))
    bare = words - {*_ESTIMATES, *_STANDARDS_OF_REST, "best", "value", "kms"}
    shorter = [bare, bare | {"pdf"}]
    if "redshift" in bare:
        shorter.append(bare - {"redshift"} | {"z"})
    if len(_PHOTOMETRIC.keys() & bare) > 1:
        shorter.append(bare - {"phot"})
    # Beside a column z, z_err is that one's.
    return [words, *(stem for stem in shorter if stem not in by_words or not _PHOTOMETRIC.keys().isdisjoint(stem))]


def sibling(heading: Heading, letter: str, headings: Sequence[Heading]) -> Heading | None:
    """The column that is named alike but for this letter in place of the z: another band, or another axis."""
    name = naming.plain_name(heading)
    alike = {name[:at] + letter + name[at + 1 :] for at, own in enumerate(name) if own == "z"}
    return next((h for h in headings if naming.plain_name(h) in alike and h.is_scalar and h.dtype.kind == "f"), None)


def words_of(heading: Heading) -> tuple[str, ...]:
    """DNF_ZMEAN_SOF is dnf, z, mean and sof. Each known word comes in one spelling."""
    return _words(naming.without_unit(heading))


@lru_cache(4096)
def _words(name: str) -> tuple[str, ...]:
    words: list[str] = []
    for part in re.findall(r"[^\W_]+", re.sub(r"(?i)^ez(?=_?z)", "eazy_", name)):
        humps = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", part).lower()
        pieces = [part.lower()] if _known_words(part.lower()) else _UNMISTAKABLE.sub(r" \1 ", humps).split()
        words += [word for piece in pieces for word in _known_words(piece) or [piece]]
    return tuple(same for word in words for same in _SAME_AS.get(word, [word]))


@lru_cache(4096)
def _known_words(text: str) -> tuple[str, ...]:
    """The fewest that spell the text, if any do. Besides z and v only one letter may stand alone."""
    if text in _VOCABULARY:
        return (text,)
    splits = [
        (text[:at], *rest)
        for at in range(min(len(text), 16), 0, -1)
        if len(text) < 40 and text[:at] in _VOCABULARY and (rest := _known_words(text[at:]))
    ]
    likely = [words for words in splits if sum(len(word) == 1 and word not in "zv" for word in words) < 2]
    return min(likely, key=len, default=())
