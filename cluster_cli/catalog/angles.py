"""An angle in degrees, from a column in any unit or notation, or from several that hold its parts."""

import re
from dataclasses import replace

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog import naming
from cluster_cli.catalog.cells import as_text, is_blank, parse_angles
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError

_FIRST_ROWS = slice(100)


def read_degrees(catalog: Catalog, name: str, rows: slice, is_ra: bool) -> Floats:
    """A sexagesimal RA is in hours, unless it or its column says otherwise."""
    sexagesimal_degrees = 15 if is_ra else 1
    heading = catalog.heading(name)
    unit = naming.degrees_per_unit(heading)
    if naming.plain_name(heading) == "rah" and "dech" in map(naming.plain_name, catalog.headings):
        unit = naming.degrees_per_unit(replace(heading, name="ra"))  # Beside DEC_H, the H is a band or a host.
    parts = _named_parts(catalog, name) or _numbered_parts(catalog, name, is_ra)
    if parts and _is_whole(catalog.numbers(name, _FIRST_ROWS)):
        is_degrees = naming.plain_name(heading).endswith(("d", "deg"))
        return _joined(catalog, name, parts, rows) * (1 if is_degrees else sexagesimal_degrees)
    if not (heading.is_text and heading.is_scalar):
        angles = catalog.numbers(name, rows)
        angles *= unit or 1
        return angles
    parsed, unread = [], []
    for text in map(as_text, catalog.parts(name, rows)):
        parsed.append(parse_angles(np.asarray(text), unit or 1, unit or sexagesimal_degrees))
        text = text[np.isnan(parsed[-1])]
        unread += text[~is_blank(text)].tolist()
    angles = np.concatenate(parsed)
    if len(unread) > max(2, len(angles) / 20):
        raise ClusterError(f"column {name} holds {unread[0][:40]!r}, which is no angle; see --ra and --dec")
    return angles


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
    """The sign is that of the first part, even of -0, or stands in the column before it."""
    leading = catalog.numbers(whole, rows)
    is_south = np.signbit(leading)
    if index := catalog.index(whole):
        before = catalog.headings[index - 1]
        if before.is_text and naming.SIGN.fullmatch(naming.plain_name(before)):
            is_south |= np.isin(np.asarray(catalog.column(before.name, rows)), ("-", "\N{MINUS SIGN}"))
    angle = abs(leading) + catalog.numbers(parts[0], rows) / 60
    if parts[1:]:
        angle += np.nan_to_num(catalog.numbers(parts[1], rows)) / 3600
    return np.where(is_south, -angle, angle)
