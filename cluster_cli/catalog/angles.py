"""An angle in degrees, from a column in any unit or notation, or from several that hold its parts."""

import re
from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.catalog import naming
from cluster_cli.catalog.cells import as_text, is_blank, parse_angles
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError

_FIRST_ROWS = slice(100)


@dataclass(frozen=True)
class AngleColumn:
    name: str
    is_ra: bool  # If so, it is in hours when sexagesimal, unless it or its column says otherwise.
    bare_degrees: float = 1.0  # in a unit of its numbers, where the file does not say
    is_packed: bool = False  # as hhmmss.s or ddmmss.s

    def stated_degrees(self, catalog: Catalog) -> float | None:
        heading = catalog.heading(self.name)
        if naming.plain_name(heading) == "rah" and "dech" in map(naming.plain_name, catalog.headings):
            heading = replace(heading, name="ra")  # Beside DEC_H, the H is a band or a host.
        return naming.degrees_per_unit(heading)

    def is_sexagesimal(self, catalog: Catalog) -> bool:
        is_text = catalog.heading(self.name).is_text and np.isnan(catalog.numbers(self.name, _FIRST_ROWS)).all()
        return bool(is_text or self.is_packed or self._parts(catalog))

    def is_bare(self, catalog: Catalog) -> bool:
        """Whether nothing in the file shows the unit."""
        return not (self.stated_degrees(catalog) or self.is_sexagesimal(catalog))

    def degrees(self, catalog: Catalog, rows: slice, excluded: Bools | None = None) -> Floats:
        """The `excluded` rows may hold any text."""
        sexagesimal_degrees = 15 if self.is_ra else 1
        heading, unit = catalog.heading(self.name), self.stated_degrees(catalog)
        if self.is_packed:
            return unpacked(catalog.numbers(self.name, rows), self.is_ra)
        if parts := self._parts(catalog):
            is_degrees = naming.plain_name(heading).endswith(("d", "deg"))
            return _joined(catalog, self.name, parts, rows) * (1 if is_degrees else sexagesimal_degrees)
        if heading.is_text and heading.is_scalar:
            return _parsed(catalog, self.name, rows, unit or self.bare_degrees, unit or sexagesimal_degrees, excluded)
        angles = catalog.numbers(self.name, rows)
        angles *= unit or self.bare_degrees
        return angles

    def _parts(self, catalog: Catalog) -> tuple[str, ...]:
        parts = _named_parts(catalog, self.name) or _numbered_parts(catalog, self.name, self.is_ra)
        return parts if parts and _is_whole(catalog.numbers(self.name, _FIRST_ROWS)) else ()


def unpacked(numbers: Floats, is_ra: bool) -> Floats:
    """Degrees from hhmmss.s or ddmmss.s; NaN from a number that cannot be one."""
    with np.errstate(invalid="ignore"):
        whole, rest = np.divmod(abs(numbers), 10_000)
        minutes, seconds = np.divmod(rest, 100)
    angles = np.copysign(whole + minutes / 60 + seconds / 3600, numbers) * (15 if is_ra else 1)
    is_in_range = (angles >= 0) & (angles <= 360) if is_ra else abs(angles) <= 90
    return np.where(is_in_range & (minutes < 60) & (seconds <= 60), angles, np.nan)


def are_packed(ra: Floats, dec: Floats) -> bool:
    """Whether nearly all read as hhmmss.s and ddmmss.s, and some are too large for degrees or for hhmm.m."""
    is_filled = (ra > 0) & np.isfinite(dec)
    ra, dec = ra[is_filled], dec[is_filled]
    is_large = (ra > 2400) | ((ra > 360) & (abs(dec) > 9000))
    is_valid = np.isfinite(unpacked(ra, True) + unpacked(dec, False))
    n_valid = np.count_nonzero(is_valid)
    n_large, n_invalid = (len(np.unique(ra[rows])) for rows in (is_large & is_valid, ~is_valid))
    return bool(n_large > min(4, n_valid / 2) and n_invalid <= 1 + n_valid / 20)  # Sentinels take few values.


def _parsed(
    catalog: Catalog, name: str, rows: slice, bare_degrees: float, sexagesimal_degrees: float, excluded: Bools | None
) -> Floats:
    parsed, unread, done = [], [], 0
    for text in map(as_text, catalog.parts(name, rows)):
        angles = parse_angles(np.asarray(text), bare_degrees, sexagesimal_degrees)
        again = np.flatnonzero(np.isnan(angles))
        if excluded is not None:
            again, done = again[~excluded[done + again]], done + len(text)
        again = again[~is_blank(text[again])]
        signed = np.array([*map(_sign_first, text[again].tolist())], str)
        angles[again] = parse_angles(signed, bare_degrees, sexagesimal_degrees)
        unread += text[again[np.isnan(angles[again])]].tolist()
        parsed.append(angles)
    angles = np.concatenate(parsed)
    if len(unread) > max(2, len(angles) / 20):
        raise ClusterError(f"column {name} holds {unread[0][:40]!r}, which is no angle; see --ra and --dec")
    return angles


def _sign_first(cell: str) -> str:
    """0:-29:16 and -1:-29:-16, as programs that print each part with its sign write them."""
    return "-" + cell.strip().replace("-", "") if re.match(r"\s*(0+|-\d+)[:\sd°].*-", cell) else cell


def _named_parts(catalog: Catalog, name: str) -> tuple[str, ...]:
    """The columns of minutes and seconds that go with a column such as RAh or Dec_deg."""
    if not (whole := naming.SPLIT_ANGLE.fullmatch(naming.plain_name(catalog.heading(name)))):
        return ()
    index = catalog.index(name)
    endings = zip(catalog.headings[index + 1 :], ("m|min", "s|sec"), strict=False)
    parts = tuple(h.name for h, ending in endings if re.fullmatch(f"{whole[1]}({ending})", naming.plain_name(h)))
    return parts if parts[:1] == catalog.names[index + 1 : index + 2] else ()


def _numbered_parts(catalog: Catalog, name: str, is_ra: bool) -> tuple[str, ...]:
    """With no header, a position such as 12 30 49.4 +12 23 28 falls into six columns."""
    first = catalog.index(name) - (0 if is_ra else 3)
    names = tuple(f"col{first + step}" for step in range(1, 7))
    if catalog.names[first : first + 6] != names:
        return ()
    parts = np.array([catalog.numbers(name, _FIRST_ROWS) for name in names])
    is_split = _is_whole(parts[[0, 1, 3, 4]]) and (abs(parts.T) <= (24, 60, 60, 90, 60, 60)).all()
    return (names[1:3] if is_ra else names[4:]) if is_split else ()


def _is_whole(values: Floats) -> bool:
    return np.array_equal(values, values.round(), equal_nan=True)


def _joined(catalog: Catalog, whole: str, parts: tuple[str, ...], rows: slice) -> Floats:
    """The sign is on any part, even on -0, or stands in the column before the first."""
    leading = catalog.numbers(whole, rows)
    is_south = np.signbit(leading)
    if index := catalog.index(whole):
        before = catalog.headings[index - 1]
        if before.is_text and naming.SIGN.fullmatch(naming.plain_name(before)):
            is_south |= np.isin(np.asarray(catalog.column(before.name, rows)), ("-", "\N{MINUS SIGN}"))
    minutes = catalog.numbers(parts[0], rows)
    seconds = np.nan_to_num(catalog.numbers(parts[1], rows)) if parts[1:] else np.zeros(len(minutes))
    is_south |= (leading == 0) & (np.signbit(minutes) | np.signbit(seconds))
    angle = abs(leading) + abs(minutes) / 60 + abs(seconds) / 3600
    angle[(minutes < -60) | (seconds < -60)] = np.nan  # -99 is no part of an angle.
    return np.where(is_south, -angle, angle)
