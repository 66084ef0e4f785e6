"""How well a result recovers each galaxy's role, and the masses of the haloes."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.report.scores import Scores

_LEAST_LOG_MASS, _LEAST_MEMBERS = 13.0, 5


@dataclass(frozen=True)
class HaloScores(Scores):
    """None where its truth was not given, and NaN where there is nothing to judge by."""

    wrong_roles: float | None = None
    mass_error: float | None = None
    mass_bias: float | None = None
    n_haloes: int | None = None
    n_masses: int | None = None


def wrong_roles(true_central: Floats, central: Floats) -> float:
    """Roles are 1, 0 or NaN. Galaxies whose true role is blank are left out, and a blank answer is wrong."""
    is_known = np.isfinite(true_central)
    return float(np.mean(central[is_known] != true_central[is_known])) if is_known.any() else np.nan


def mass_scores(groups: Ints, true_central: Floats, true_mass: Floats, mass: Floats) -> dict[str, float]:
    """At the true centrals of the haloes that are heavy and rich enough to be weighed."""
    is_rich = (groups >= 0) & (np.bincount(groups + 1)[groups + 1] >= _LEAST_MEMBERS)
    offsets = (mass - true_mass)[is_rich & (true_central == 1) & (true_mass > _LEAST_LOG_MASS)]
    known = offsets[np.isfinite(offsets)]
    low, middle, high = np.percentile(known, [16, 50, 84]).tolist() if len(known) else [np.nan] * 3
    return {"mass_error": (high - low) / 2, "mass_bias": middle, "n_haloes": len(offsets), "n_masses": len(known)}
