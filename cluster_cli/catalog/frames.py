"""The frame that a catalog's positions are in, and their conversion to ICRS."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog import naming
from cluster_cli.catalog.table import Heading
from cluster_cli.errors import ClusterError

_FIRST_JULIAN_YEAR = 1984  # FITS takes an earlier equinox for FK4, and a later one for FK5.
_OLD_EQUINOXES = (1855, 1875, 1900, 1950)
_SYSTEMS = {"ICRS": "icrs", "FK5": "fk5", "FK4": "fk4", "FK4-NO-E": "fk4noeterms"}
_DESCRIBED_EQUINOX = re.compile(r"(?:\bB|\(|[Ee]quinox[ =]*)(1[89]\d[05])(?:\.0*)?(?![-\d])")
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Frame:
    name: str  # astropy's
    equinox: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.equinox}".strip()

    @classmethod
    def parse(cls, text: str) -> "Frame":
        name, _, equinox = text.partition(" ")
        return cls(name, equinox or {"fk4": "B1950", "fk5": "J2000"}.get(name, ""))

    @classmethod
    def declared(cls, name: str, equinox: object = None) -> "Frame":
        """FK5 at J2000 is ICRS to 0.03 arcseconds, and archives write the one for the other."""
        year = _year(equinox)
        if name.startswith("fk4"):
            return cls(name, f"B{year or 1950:g}")
        if name == "icrs" or (name == "fk5" and year in (None, 2000)):
            return ICRS
        return cls(name, f"J{year:g}" if year and not name.endswith("galactic") else "")

    @property
    def is_equatorial(self) -> bool:
        return self.name.startswith(("icrs", "fk"))

    def to_icrs(self, longitude: Floats, latitude: Floats) -> tuple[Floats, Floats]:
        """In degrees. Each position is on the sky, or NaN."""
        if self == ICRS:
            return longitude, latitude
        from astropy.coordinates import SkyCoord

        ra, dec = np.full((2, len(longitude)), np.nan)
        known = np.flatnonzero(np.isfinite(longitude + latitude))
        equinox = {"equinox": self.equinox} if self.equinox else {}
        for start in range(0, len(known), _CHUNK):
            rows = known[start : start + _CHUNK]
            try:
                icrs = SkyCoord(longitude[rows], latitude[rows], unit="deg", frame=self.name, **equinox).icrs
            except (ValueError, TypeError, AttributeError) as error:
                raise ClusterError(f"positions in the frame {str(self)!r} cannot be converted to ICRS") from error
            ra[rows], dec[rows] = icrs.ra.deg, icrs.dec.deg
        return ra, dec


ICRS = Frame("icrs")
GALACTIC = Frame("galactic")


def frame_of_column(heading: Heading) -> Frame | None:
    """By its name, or else its metadata, or else its description."""
    if naming.is_galactic(heading):
        return GALACTIC
    meta = heading.extras.get("meta", {})
    if name := naming.other_frame(heading):
        return Frame.declared(name, meta.get("equinox") or naming.old_equinox(heading))
    if re.search(r"(?i)2000|icrs", heading.name):
        return ICRS
    if equinox := naming.old_equinox(heading):
        return Frame.declared("fk5" if equinox.startswith("J") else "fk4", equinox)
    if meta.get("frame"):
        return Frame.declared(str(meta["frame"]).lower(), meta.get("equinox"))
    if re.search(r"2000|ICRS", heading.description):
        return ICRS
    described = _DESCRIBED_EQUINOX.search(heading.description)
    return Frame.declared("fk4", described[1]) if described and int(described[1]) in _OLD_EQUINOXES else None


def frame_of_table(meta: Mapping[str, Any], given: Frame | None) -> Frame | None:
    """By the FITS keywords. EPOCH once meant EQUINOX, but is now more often the date of an observation."""
    keywords = {str(key).upper(): value for key, value in meta.items()}
    system = _SYSTEMS.get(str(keywords.get("RADESYS") or keywords.get("RADECSYS")).strip().upper())
    epoch = _year(keywords.get("EPOCH"))
    year = _year(keywords.get("EQUINOX")) or (epoch if epoch in _OLD_EQUINOXES else None)
    if system:
        return Frame.declared(system, year)
    if year is None or year == 2000:  # Many writers put 2000 in every header.
        return None
    if year < _FIRST_JULIAN_YEAR:
        return Frame.declared("fk4", year)
    if given is None:
        raise ClusterError(
            f"the header has EQUINOX = {year:g} and no RADESYS; give --frame icrs if that is the epoch of the "
            "positions, as Gaia's is, or --frame fk5 if they are precessed to it"
        )
    return Frame.declared("fk5", year) if given.name == "fk5" else given


def _year(equinox: object) -> float | None:
    match = re.fullmatch(r"[BJ]?((?:1[89]|20)\d\d(?:\.\d*)?)", str(equinox).strip().upper())
    return float(match[1]) if match else None
