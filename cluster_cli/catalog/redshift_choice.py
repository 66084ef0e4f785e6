"""Choosing the columns of redshifts and of their errors."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog import naming
from cluster_cli.catalog.cells import is_blank, parse_number, parse_numbers
from cluster_cli.catalog.redshift_names import (
    RedshiftName,
    error_of,
    limits_of,
    redshift_names,
    unexplained_names,
    words_of,
)
from cluster_cli.catalog.redshift_values import MAX_MEDIAN_REDSHIFT, doubt, typical
from cluster_cli.catalog.redshifts import Limits, RedshiftColumn, Redshifts
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog, listed
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.precision import PHOTOMETRIC_ERROR

_USUAL_SCATTER = 0.03  # in z / (1 + z), of broad-band photometric redshifts
_WORST_SCATTER = 0.15
_LEAST_OVERLAP = 5
_SIGMA_PER_MAD = 1.4826


class AmbiguousRedshiftError(ClusterError):
    pass


@dataclass(frozen=True, eq=False)
class _Candidate:
    name: RedshiftName
    z: Floats  # of the sample rows

    @classmethod
    def of(cls, catalog: Catalog, name: RedshiftName) -> "_Candidate":
        return cls(name, _column(name).sample(catalog))

    def __str__(self) -> str:
        return self.name.heading.name

    @property
    def count(self) -> int:
        return int(np.count_nonzero(np.isfinite(self.z)))


def choose_redshifts(catalog: Catalog, selection: Selection, notes: list[str]) -> Redshifts | None:
    """None where the catalog has no redshifts. Columns that were passed over are explained in `notes`."""
    if selection.z and selection.cz:
        raise UsageError("give --z or --cz, not both")
    options = {"--z": selection.z, "--cz": selection.cz, "--z-phot": selection.z_phot}
    named = [_named(catalog, option, name) for option, name in options.items() if name]
    choice = named or _likeliest(catalog, notes)
    if not choice:
        return None
    notes += filter(None, (_unread_cells(catalog, str(candidate)) for candidate in choice))
    main, rough = choice[0], choice[-1]
    error, rough_error = selection.z_err, selection.z_phot_err
    if main is rough:
        is_rough = error is None and main.name.is_photometric
        if rough_error is not None and not is_rough:
            notes.append(f"--z-phot-err is not used, since {main} is the only redshift; see --z-phot and --z-err")
        return Redshifts(_with_error(catalog, main.name, rough_error if is_rough else error))

    if not named and rough_error is None and _is_photometric_error(catalog, main.name, error):
        error, rough_error = None, error
    second, scatter = _with_error(catalog, rough.name, rough_error), _scatter(main.z, rough.z)
    note = f"took {main} where a galaxy has one, and else the photometric {rough}"
    if second.error is None:
        source = "as the two differ" if scatter else "as is usual; --z-phot-err gives them"
        note += f", with errors of {scatter or _USUAL_SCATTER:.2g} (1 + z), {source}"
    notes.append(note)
    return Redshifts(_with_error(catalog, main.name, error), second, scatter or _USUAL_SCATTER)


def _named(catalog: Catalog, option: str, name: str) -> _Candidate:
    """The user's word is taken, unless the values cannot be what it says."""
    heading = catalog.heading(name)
    is_velocity = option == "--cz" or (option == "--z" and bool(naming.km_per_s_per_unit(heading)))
    if not is_velocity and naming.has_other_unit(heading):
        raise ClusterError(f"{option} {heading.name} is in {naming.unit_of(heading)}, so it is no redshift")
    middle = typical(catalog.sample(name))
    if not is_velocity and middle > MAX_MEDIAN_REDSHIFT:
        raise ClusterError(f"{option} {heading.name} is typically {middle:.4g}: no redshift; --cz takes velocities")
    if is_velocity and middle < 1:
        raise ClusterError(f"--cz {heading.name} is typically {middle:.4g}: no velocity; --z takes redshifts")
    is_photometric = option == "--z-phot" or any(known.is_photometric for known in redshift_names([heading]))
    return _Candidate.of(catalog, RedshiftName(heading, is_velocity, is_photometric))


def _likeliest(catalog: Catalog, notes: list[str]) -> list[_Candidate]:
    """The best column whose values bear out its name, and then a photometric one if that fills its gaps."""
    headings = naming.without_stale_ucds(catalog.headings)
    doubts = {name: doubt(catalog, name) for name in redshift_names(headings)}
    candidates = [_Candidate.of(catalog, name) for name, reason in doubts.items() if not reason]
    if not candidates:
        notes += [f"{name.heading.name} is not taken for a redshift: {why}" for name, why in doubts.items()][:2]
        if unsure := [h.name for h in unexplained_names(headings) if not doubt(catalog, RedshiftName(h))]:
            notes.append(f"the name does not show whether {listed(unsure)} is a redshift; if so, give it to --z")
        return []
    sure = max((candidate.count for candidate in candidates if not candidate.name.is_doubtful), default=0)
    candidates = [one for one in candidates if not (one.name.is_doubtful and 0 < one.count <= 2 * sure)]
    photometric = [candidate for candidate in candidates if candidate.name.is_photometric]
    others = [one for one in candidates if one not in photometric and not _is_belied(one, photometric)]
    if not others:
        return [_best_photometric(catalog, photometric, notes)]

    main = _best(others)
    for spectra in (
        candidate for candidate in others if candidate.name.is_spectroscopic and not candidate.name.is_velocity
    ):
        # A plain z shows itself photometric by how it differs from the spectra.
        if not main.name.is_spectroscopic and _scatter(spectra.z, main.z, only_differing=False) > PHOTOMETRIC_ERROR:
            main, photometric = spectra, [_Candidate(replace(main.name, is_photometric=True), main.z)]
    if filling := [rough for rough in photometric if (np.isnan(main.z) & np.isfinite(rough.z)).any()]:
        return [main, _best_photometric(catalog, filling, notes)]
    if photometric and main.name.is_spectroscopic:
        notes.append(f"took the spectroscopic redshift {main} over {listed([*map(str, photometric)])}; --z chooses")
    return [main]


def _is_belied(candidate: _Candidate, photometric: list[_Candidate]) -> bool:
    """A V or an RV that has nothing to do with the photometric redshifts is a flux, or a star's velocity."""
    is_bare_velocity = candidate.name.is_velocity and "cz" not in words_of(candidate.name.heading)
    return is_bare_velocity and any(_scatter(candidate.z, rough.z) > _WORST_SCATTER for rough in photometric[:1])


def _best_named(candidates: list[_Candidate]) -> list[_Candidate]:
    """Of those that cover at least half as many galaxies as any does."""
    fullest = max(candidate.count for candidate in candidates)
    full = [candidate for candidate in candidates if 2 * candidate.count >= fullest]
    return [candidate for candidate in full if candidate.name.rank == full[0].name.rank]


def _best(candidates: list[_Candidate]) -> _Candidate:
    first, *rivals = _best_named(candidates)
    if all(np.array_equal(first.z, rival.z, equal_nan=True) for rival in rivals):
        return first
    names, option = listed([*map(str, (first, *rivals))]), "--cz" if first.name.is_velocity else "--z"
    raise AmbiguousRedshiftError(f"several columns could be the redshift ({names}); choose with {option}")


def _best_photometric(catalog: Catalog, candidates: list[_Candidate], notes: list[str]) -> _Candidate:
    """Surveys give several estimates, of which any will serve."""
    best = max(_best_named(candidates), key=lambda one: _with_error(catalog, one.name, None).error is not None)
    if others := [str(candidate) for candidate in candidates if candidate is not best]:
        notes.append(f"took the photometric redshift {best} over {listed(others, 3)}; --z chooses")
    return best


def _scatter(z: Floats, rough: Floats, only_differing: bool = True) -> float:
    """In z / (1 + z), robustly; 0 if too few galaxies have both. Some surveys copy spectra into the rough column."""
    offsets = abs(rough - z) / (1 + z)
    offsets = offsets[offsets > 1e-6 if only_differing else np.isfinite(offsets)]
    return _SIGMA_PER_MAD * float(np.median(offsets)) if len(offsets) >= _LEAST_OVERLAP else 0.0


def _unread_cells(catalog: Catalog, name: str) -> str:
    if not catalog.heading(name).is_text:
        return ""
    text = catalog.column(name, catalog.sample_rows[0])
    unread = text[np.isnan(parse_numbers(np.asarray(text))) & ~is_blank(text)]
    return f"cells of {name} such as {str(unread[0])[:20]!r} count as missing redshifts" if len(unread) else ""


def _column(name: RedshiftName, error: str | float | Limits | None = None) -> RedshiftColumn:
    return RedshiftColumn(name.heading.name, name.is_velocity, error, name.is_photometric)


def _with_error(catalog: Catalog, name: RedshiftName, given: str | float | None) -> RedshiftColumn:
    if given is not None:
        return _column(name, _given_error(catalog, name, given))
    headings = naming.without_stale_ucds(catalog.headings)
    if heading := error_of(name.heading, headings):
        return _column(name, heading.name)
    if limits := limits_of(name, headings):
        value, high = catalog.sample(name.heading.name), catalog.sample(limits[1].name)
        around, beside = ((value > 0) & (high > 0) & is_so for is_so in (high >= value, high < value))
        return _column(name, Limits(limits[0].name, limits[1].name, bool(beside.sum() > around.sum())))
    return _column(name)


def _given_error(catalog: Catalog, name: RedshiftName, given: str | float) -> str | float:
    value = parse_number(str(given))
    is_column_number = isinstance(given, str) and given.isdecimal() and 1 <= value <= len(catalog.names)
    if np.isnan(value) or is_column_number:
        return catalog.heading(str(given)).name
    if name.is_velocity and value >= 1:
        value /= LIGHT_SPEED
    if not 0 <= value < 1:
        raise UsageError(f"--z-err {given} is neither a column nor an error in redshift, from 0 to 1")
    return value


def _is_photometric_error(catalog: Catalog, main: RedshiftName, given: str | float | None) -> bool:
    """Of two columns that the user did not name, --z-err is of the one that its size suits."""
    if given is None:
        return False
    error = _given_error(catalog, main, given)
    return PHOTOMETRIC_ERROR < (typical(catalog.sample(error)) if isinstance(error, str) else error) < 1
