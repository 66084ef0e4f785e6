"""Choosing the columns of magnitudes and of colours."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog import light_names
from cluster_cli.catalog.light import MAX_MAGNITUDE, Colours, Magnitudes, Numbers, Scale
from cluster_cli.catalog.light_names import LightName
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog, Heading
from cluster_cli.errors import ClusterError

# Where the median of a catalog of galaxies may lie. Errors, extinctions and colours lie between the two.
_APPARENT, _ABSOLUTE = (5.0, 32.0), (-28.0, -13.0)
_FULL_ENOUGH = 0.8  # of the galaxies that the fullest column covers


@dataclass(frozen=True, eq=False)
class _Candidate:
    reader: Magnitudes
    sample: Floats  # the magnitudes of the sample rows, less the blanks
    coverage: float

    @classmethod
    def of(cls, catalog: Catalog, source: Numbers) -> "_Candidate":
        heading, values = catalog.heading(source.column), source.sample(catalog)
        reader = Magnitudes(source, _scale(source, heading, values), light_names.zero_point(heading))
        magnitudes = reader.magnitudes(values)
        is_known = np.isfinite(magnitudes)
        return cls(reader, magnitudes[is_known], float(is_known.mean()))

    def bears_out(self, name: LightName) -> bool:
        if not self.coverage or np.ptp(self.sample) == 0:
            return False
        middle, scale = float(np.median(self.sample)), self.reader.scale
        if light_names.is_called_absolute(name.heading):
            return scale is Scale.ABSOLUTE
        if scale is Scale.FLUX:
            return light_names.is_flux(name.heading)
        if scale is Scale.INSTRUMENTAL:
            return name.is_sure and middle < 0 and light_names.is_called_measured(name.heading)
        low, high = _ABSOLUTE if scale is Scale.ABSOLUTE else _APPARENT
        return low < middle < high and (name.is_sure or _is_like_magnitudes(self.sample))


def _is_like_magnitudes(values: Floats) -> bool:
    """Most galaxies lie within a few magnitudes of each other, and crowd to the faint end. Radii and masses do not."""
    bright, middle, faint = np.percentile(values, [5, 50, 95])
    return bool(faint - bright < 8 and faint - middle < middle - bright)


def _scale(source: Numbers, heading: Heading, values: Floats) -> Scale:
    if light_names.is_flux(heading):
        return Scale.FLUX
    known = Magnitudes(source, Scale.INSTRUMENTAL).magnitudes(values)
    known = known[np.isfinite(known)]
    # Codes for a blank are few, however many rows have them.
    if len(np.unique(values[values >= MAX_MAGNITUDE])) > max(len(known), 3):
        return Scale.FLUX
    middle = float(np.median(known)) if len(known) else np.inf
    if middle > _APPARENT[0]:
        return Scale.APPARENT
    is_bright = middle < _ABSOLUTE[1] and not light_names.is_called_measured(heading)
    is_absolute = is_bright or (middle < 0 and light_names.is_called_absolute(heading))
    return Scale.ABSOLUTE if is_absolute else Scale.INSTRUMENTAL


def choose_magnitudes(catalog: Catalog, selection: Selection, notes: list[str]) -> Magnitudes | None:
    """None where the catalog has none. A column that the user names is taken at their word."""
    if selection.no_mag:
        return None
    named = selection.mag and _Candidate.of(catalog, Numbers.named(catalog, selection.mag))
    if not (choice := named or _likeliest(catalog, notes)):
        return None
    reader = choice.reader
    if not choice.coverage and not np.isfinite(reader.magnitudes(reader.source.read(catalog, slice(None)))).any():
        notes.append(f"{reader.source} is blank in every row, so no magnitudes are used")
        return None
    if reader.scale is Scale.ABSOLUTE:
        notes.append(f"took {reader.source} for absolute magnitudes, in the run's cosmology")
    elif reader.is_relative:
        kind = "fluxes in no known unit" if reader.scale is Scale.FLUX else "instrumental magnitudes"
        notes.append(f"took {reader.source} for {kind}; the zero point is unknown, so L* is taken to be the r band's")
    return reader


def _likeliest(catalog: Catalog, notes: list[str]) -> _Candidate | None:
    """The best named of the columns whose values bear out their names, unless another is much fuller."""
    names, candidates = light_names.light_names(catalog.headings), []
    for name in (name for name in names if name.heading.is_scalar):
        candidate = _Candidate.of(catalog, Numbers(name.heading.name))
        if candidate.bears_out(name):
            candidates.append(candidate)
            if candidate.coverage >= _FULL_ENOUGH:  # A wide table has hundreds more, which need not be read.
                break
    if candidates:
        fullest = max(candidate.coverage for candidate in candidates)
        return next(candidate for candidate in candidates if candidate.coverage >= _FULL_ENOUGH * fullest)
    if vectors := [name.heading.name for name in names if name.is_sure and not name.heading.is_scalar]:
        notes.append(f"the bands of {vectors[0]} have no names; to use one, give it as in --mag '{vectors[0]}[0]'")
    return None


def choose_colours(catalog: Catalog, selection: Selection, notes: list[str]) -> Colours | None:
    if not selection.colour:
        return None
    first, *second = _colour_columns(catalog, selection.colour)
    if second:
        blue, red = (_Candidate.of(catalog, source).reader for source in (first, *second))
        if (blue.scale is Scale.ABSOLUTE) != (red.scale is Scale.ABSOLUTE):
            raise ClusterError(f"--colour {selection.colour} mixes an absolute magnitude with an apparent one")
        return Colours((blue, red))
    band = _Candidate.of(catalog, first)
    if band.coverage and band.reader.scale in (Scale.APPARENT, Scale.ABSOLUTE):
        middle = np.median(band.sample)
        raise ClusterError(f"--colour {first} is typically {middle:.3g}: no colour; give two bands as A-B")
    return Colours(first)


def _colour_columns(catalog: Catalog, text: str) -> list[Numbers]:
    """A name may hold a hyphen itself, so each is tried as the minus sign only if the whole names nothing."""
    readings = [[text], *([text[:at], text[at + 1 :]] for at, letter in enumerate(text) if letter == "-")]
    for names in readings[:-1]:
        with suppress(ClusterError):
            return [Numbers.named(catalog, name.strip()) for name in names]
    return [Numbers.named(catalog, name.strip()) for name in readings[-1]]
