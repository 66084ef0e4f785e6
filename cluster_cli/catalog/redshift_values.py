"""Whether a column's unit and values bear out a name that suggests redshifts."""

from collections.abc import Sequence

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog import naming
from cluster_cli.catalog.redshift_names import RedshiftName, sibling
from cluster_cli.catalog.redshifts import NINES, RedshiftColumn
from cluster_cli.catalog.table import Catalog, Heading

MAX_MEDIAN_REDSHIFT = 8.0  # Galaxies' z-band magnitudes lie above this.
_MIN_MEDIAN_VELOCITY = 50.0  # km/s; V-band magnitudes lie below this.


def doubt(catalog: Catalog, candidate: RedshiftName) -> str:
    """Why a column is not what its name suggests; empty if it may be."""
    heading = candidate.heading
    has_velocity_unit = bool(naming.km_per_s_per_unit(heading))
    if naming.unit_of(heading) and not (candidate.is_velocity and has_velocity_unit):
        return f"it is in {heading.unit or naming.unit_of(heading)}"
    if heading.ucd.lower().startswith(("phot", "pos", "phys.abund", "stat.error")):
        return f"its UCD is {heading.ucd}"
    values = catalog.sample(heading.name)
    is_blueshift = RedshiftColumn(heading.name, candidate.is_velocity).sample(catalog) < 0
    if np.isnan(middle := typical(np.where(is_blueshift, -values, values))):
        return "every value is missing"
    if candidate.is_velocity:
        return "" if has_velocity_unit or middle > _MIN_MEDIAN_VELOCITY else "its values look like magnitudes"
    if heading.dtype.kind in "iu" or _are_codes(values):
        return "it holds whole numbers"
    if middle > MAX_MEDIAN_REDSHIFT:
        return f"its values are typically {middle:.4g}"
    if len(np.unique(values[values < -0.02])) > max(3, 0.1 * len(np.unique(values[values > 0]))):
        return "it has many negative values"
    for letters in ("ri", "gr"):
        if (bands := _beside(catalog, heading, letters)) and 1 / 3 < middle / typical(bands[1]) < 3:
            return f"it is a flux beside {' and '.join(letters)}"
    return "it is a coordinate beside X and Y" if _is_cartesian(_beside(catalog, heading, "xy"), values) else ""


def typical(values: Floats) -> float:
    """The median of the distinct positive values, in which a sentinel counts only once; NaN if none."""
    distinct = np.unique(values[values > 0])
    distinct = distinct[~np.isin(distinct.round(1), (9.9, 10, 99, 99.9, 100, 999, 9999, *NINES))]
    return float(distinct[len(distinct) // 2]) if len(distinct) else np.nan


def _are_codes(values: Floats) -> bool:
    """Flags become floats where some are blank. One value for all may be a simulation's snapshot."""
    distinct = np.unique(values[np.isfinite(values)])
    return len(distinct) > 1 and np.array_equal(distinct, distinct.round())


def _beside(catalog: Catalog, heading: Heading, letters: str) -> list[Floats]:
    """Samples of the columns that have these letters for the heading's z, if all are there."""
    siblings = [found for letter in letters if (found := sibling(heading, letter, catalog.headings))]
    return [catalog.sample(found.name) for found in siblings] if len(siblings) == len(letters) else []


def _is_cartesian(axes: Sequence[Floats], z: Floats) -> bool:
    """Whether X, Y, Z are a unit vector, or lengths of one scale that is too large for redshifts."""
    if not axes:
        return False
    across = np.hypot(*axes)
    is_unit_vector = np.mean(abs(np.hypot(across, z) - 1) < 1e-3) > 0.9
    return bool(is_unit_vector or (typical(z) > 2 and typical(across) < 20 * typical(z)))
