"""Choosing the two columns of positions, with their unit and frame."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.catalog import naming
from cluster_cli.catalog.angles import AngleColumn, are_packed
from cluster_cli.catalog.frames import GALACTIC, ICRS, Frame, frame_of_column, frame_of_table
from cluster_cli.catalog.selection import ANGLE_UNITS, Selection
from cluster_cli.catalog.table import Catalog, listed
from cluster_cli.errors import ClusterError

_SAME_POSITION = 1 / 60  # Degrees: rounded sexagesimal positions agree with their originals to this.


@dataclass(frozen=True)
class Coordinates:
    """A longitude and a latitude, called RA and Dec whatever their frame."""

    ra: AngleColumn
    dec: AngleColumn
    frame: Frame
    angle_unit: str | None  # of the numbers, if it is one of ANGLE_UNITS

    @classmethod
    def of(cls, catalog: Catalog, names: tuple[str, str], selection: Selection) -> "Coordinates":
        frame = _frame(catalog, names, selection)
        bare = ANGLE_UNITS[selection.angle_unit or "deg"]
        ra, dec = AngleColumn(names[0], frame.is_equatorial, bare[0]), AngleColumn(names[1], False, bare[1])
        if ra.is_sexagesimal(catalog):
            return cls(ra, dec, frame, selection.angle_unit)
        if frame.is_equatorial and are_packed(*map(catalog.sample, names)):
            return cls(replace(ra, is_packed=True), replace(dec, is_packed=True), frame, None)
        degrees = tuple(column.stated_degrees(catalog) or column.bare_degrees for column in (ra, dec))
        return cls(ra, dec, frame, next((unit for unit, its in ANGLE_UNITS.items() if its == degrees), None))

    def __str__(self) -> str:
        return f"{self.ra.name} and {self.dec.name}"

    @property
    def names(self) -> tuple[str, str]:
        return self.ra.name, self.dec.name

    @property
    def chosen(self) -> dict[str, str]:
        """With the unit and frame, which a copy of the columns in another format may lose."""
        unit = {"angle_unit": self.angle_unit} if self.angle_unit and self.angle_unit != "deg" else {}
        frame = {} if self.frame == ICRS else {"frame": str(self.frame)}
        return {"ra": self.ra.name, "dec": self.dec.name, **unit, **frame}

    def angles(self, catalog: Catalog, rows: slice) -> tuple[Floats, Floats]:
        """Degrees, in their own frame."""
        return self.ra.degrees(catalog, rows), self.dec.degrees(catalog, rows)

    def sample(self, catalog: Catalog) -> tuple[Floats, Floats]:
        ra, dec = np.hstack([self.angles(catalog, rows) for rows in catalog.sample_rows])
        return ra, dec

    def overruled(self, asked: Selection) -> list[str]:
        """Notes on the options that gave way to the file's own word."""
        is_used = {
            f"--angle-unit {asked.angle_unit}": asked.angle_unit in (None, self.angle_unit),
            f"--frame {asked.frame}": asked.frame in (None, self.frame.name, str(self.frame)),
        }
        return [f"{option} is not used: the file says otherwise of {self}" for option in is_used if not is_used[option]]


def choose_coordinates(catalog: Catalog, selection: Selection, notes: list[str]) -> Coordinates:
    pair = _choose_pair(catalog, selection)
    notes += _check(catalog, pair)
    if selection.angle_unit is None and pair.ra.is_bare(catalog):
        _check_degrees(catalog, pair)
    if pair.ra.is_packed:
        notes.append(f"{pair} are read as hhmmss.s and ddmmss.s")
    if pair.frame != ICRS:
        notes.append(f"{pair} are {pair.frame}; the positions that are worked out from them are ICRS")
    return pair


def _frame(catalog: Catalog, names: tuple[str, str], selection: Selection) -> Frame:
    """The columns' own word, then the table's, which is only of equatorial columns, and then the user's."""
    headings = {heading.name: heading for heading in naming.without_stale_ucds(catalog.headings)}
    own = [frame_of_column(headings[name]) for name in names]
    if sum(not frame.is_equatorial for frame in own if frame) == 1:  # Columns a and b, or alpha and beta.
        own = [frame if frame and frame.is_equatorial else None for frame in own]
    if all(own) and own[0] != own[1]:
        raise ClusterError(f"{names[0]} is {own[0]} and {names[1]} is {own[1]}; see --ra and --dec")
    given = Frame.parse(selection.frame) if selection.frame else None
    if given and not given.is_equatorial:
        return own[0] or own[1] or given
    return own[0] or own[1] or frame_of_table(catalog.meta, given) or given or ICRS


def _choose_pair(catalog: Catalog, selection: Selection) -> Coordinates:
    def pairs_of(names: list[tuple[str, str]]) -> list[Coordinates]:
        return [Coordinates.of(catalog, pair, selection) for pair in names]

    ra, dec = (catalog.heading(name).name if name else None for name in (selection.ra, selection.dec))
    if not (ra or dec):
        declared = catalog.meta.get("hats_col_ra"), catalog.meta.get("hats_col_dec")
        if selection.frame == GALACTIC.name and (galactic := naming.galactic_pairs(catalog.headings)):
            ra, dec = galactic[0]
        elif all(name in catalog.names for name in declared):
            ra, dec = declared
    pairs = pairs_of([(ra, dec)] if ra and dec else naming.position_pairs(catalog.headings, ra, dec))
    if not pairs:
        shown = listed([h.name if h.is_scalar else f"{h.name} ({h.type_name})" for h in catalog.headings])
        numbered = all(name == f"col{number}" for number, name in enumerate(catalog.names, 1))
        hint = "give their numbers, as in --ra 2 --dec 3" if numbered else "name them with --ra and --dec"
        raise ClusterError(f"no RA and Dec among the columns {shown}; {hint}, or use --columns")
    best = pairs[0] if len(pairs) == 1 else _better_pair(catalog, pairs)
    others = naming.position_pairs([h for h in catalog.headings if h.name not in best.names])
    if ra or dec or not others or not _is_constant(catalog, best):
        return best
    # One position for every row is the centre of the field, where other columns have the galaxies'.
    pairs = [pair for pair in pairs_of(others) if not _is_constant(catalog, pair)]
    return _better_pair(catalog, pairs) if pairs else best


def _is_constant(catalog: Catalog, pair: Coordinates) -> bool:
    return all((angles == angles[:1]).all() for angles in pair.sample(catalog))


def _better_pair(catalog: Catalog, pairs: list[Coordinates]) -> Coordinates:
    """Of pairs that describe the same positions: the fullest, then the most precise, then the first."""
    samples, filled = {}, {}
    for pair in pairs:
        ra, dec = pair.sample(catalog)
        filled[pair] = on_sky(ra, dec) & ((ra != 0) | (dec != 0))
        samples[pair] = pair.frame.to_icrs(ra, np.where(filled[pair], dec, np.nan))

    def merit(pair: Coordinates) -> tuple[int, int]:
        dtypes = [catalog.heading(name).dtype for name in pair.names]
        return int(filled[pair].sum()), sum(dtype.itemsize for dtype in dtypes if dtype.kind == "f")

    best = max(pairs, key=merit)
    for pair in pairs:
        (ra, dec), (best_ra, best_dec) = (np.compress(filled[pair] & filled[best], samples[p], 1) for p in (pair, best))
        apart = np.hypot(wrapped(ra - best_ra) * np.cos(np.radians(dec)), dec - best_dec)
        if np.count_nonzero(apart > _SAME_POSITION) > len(apart) / 4:
            rivals = listed(["/".join(pair.names) for pair in pairs])
            raise ClusterError(f"several columns hold different positions ({rivals}); choose with --ra and --dec")
    return best


def _check(catalog: Catalog, pair: Coordinates) -> list[str]:
    """Refuse columns that cannot be positions, and tell of those that may be misread."""
    if pair.ra.name == pair.dec.name:
        raise ClusterError(f"--ra and --dec are both column {pair.ra.name}")
    notes = []
    for heading in map(catalog.heading, pair.names):
        name, unit = heading.name, naming.unit_of(heading)
        if naming.has_other_unit(heading):
            raise ClusterError(f"column {name} is in {unit}, which is no angle; see --ra, --dec and --columns")
        if unit and not (naming.degrees_per_unit(heading) or heading.is_text) and pair.ra.bare_degrees == 1:
            notes.append(f"{name} has the unknown unit {unit!r} and is read as degrees")
    ra, dec = pair.sample(catalog)
    known = np.isfinite(ra) & np.isfinite(dec)
    ra, dec = ra[known], dec[known]
    off_sky = ~on_sky(ra, dec)
    if len(set((ra + dec)[off_sky].tolist())) > max(4, len(ra) / 20):  # Sentinels take few values.
        example = f"({ra[off_sky][0]:g}, {dec[off_sky][0]:g})"
        raise ClusterError(f"{pair} are no RA and Dec: {example} is off the sky; see --ra, --dec and --angle-unit")
    if len(ra) > 10 and not (ra % 1).any() and not (dec % 1).any():
        notes.append(f"{pair} hold only whole degrees; are minutes and seconds elsewhere?")
    return notes


def _check_degrees(catalog: Catalog, pair: Coordinates) -> None:
    """Refuse bare numbers that would cover much of the sky in another unit."""
    ra, dec = pair.sample(catalog)
    ra, dec = np.compress(on_sky(ra, dec) & (ra != dec), [ra, dec], 1)  # Placeholders are alike in both.
    if not len(ra) or np.ptp(ra) <= 4:
        return
    if ra.min() >= -12 and 0 < ra.max() <= 24 and np.ptp(dec) > 60 and pair.frame.is_equatorial:
        raise ClusterError(
            f"{pair.ra.name} has no unit and stays within 24 hours while {pair.dec.name} spans {np.ptp(dec):.0f} "
            "degrees; give --angle-unit hours, or deg if the field is such a strip"
        )
    west, east, pole = np.round(np.array([ra.min(), ra.max(), abs(dec).max()]) / np.pi, 2)  # A file may hold 3.142.
    if west >= -1 and east <= (1 if west < 0 else 2) and pole <= 0.5:
        raise ClusterError(
            f"{pair} have no unit and would go round most of the sky in radians; "
            "give --angle-unit rad, or deg if the field is this small"
        )


def on_sky(ra: Floats, dec: Floats) -> Bools:
    """RA may run from -180, or past 360 in a field that straddles it."""
    return (ra >= -360) & (ra <= 540) & (dec >= -90) & (dec <= 90)


def wrapped(degrees: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return (degrees + 180) % 360 - 180
