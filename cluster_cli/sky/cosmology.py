"""Distances from redshifts. astropy computes them once; later runs read its table and skip its import."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.errors import UsageError
from cluster_cli.kernels.cache import keep, recall

LIGHT_SPEED = 299_792.458  # km/s
DEFAULT_COSMOLOGY = "Planck18"
MAX_REDSHIFT = 20.0

_LOG_GRID = np.linspace(0, np.log1p(MAX_REDSHIFT), 4097)  # ln(1 + z)
_FLAT = re.compile(r"H0=(\d+\.?\d*),Om0=(0?\.\d+|1\.?0*)", re.IGNORECASE)


@dataclass(frozen=True)
class Cosmology:
    """One of astropy's named cosmologies, flat Lambda-CDM written as H0=70,Om0=0.3, or any flat one of astropy's
    classes written as FlatwCDM:H0=70,Om0=0.3,w0=-0.9.

    A blueshift is a nearby galaxy's own motion, so it counts as z = 0: no distance, and today's H.
    """

    name: str = DEFAULT_COSMOLOGY

    @classmethod
    def of(cls, model: Any) -> "Cosmology":
        """From a name, or from an astropy cosmology, which is spelled out so that a record can hold it."""
        if model is None or isinstance(model, str):
            return cls(model or DEFAULT_COSMOLOGY)
        from astropy import cosmology

        if not isinstance(model, cosmology.FLRW):
            raise UsageError(f"a cosmology is a name or one of astropy's, not {type(model).__name__}")
        if model.name in cosmology.realizations.available and model == getattr(cosmology, model.name):
            return cls(model.name)
        given = {name: value for name, value in model.parameters.items() if value is not None}
        terms = (f"{name}={'/'.join(map(str, np.ravel(np.asarray(value))))}" for name, value in given.items())
        return cls(f"{type(model).__name__}:{','.join(terms)}")

    def check(self) -> None:
        _table(self.name)

    def hubble(self, z: Floats | float) -> Floats:
        """H(z) in km/s/Mpc."""
        return np.asarray(np.interp(np.log1p(np.maximum(z, 0)), _LOG_GRID, _table(self.name)[0]))

    def comoving_distance(self, z: Floats | float) -> Floats:
        """In Mpc."""
        z = np.maximum(z, 0)
        return np.asarray(z * np.interp(np.log1p(z), _LOG_GRID, _table(self.name)[1]))

    def mpc_per_degree(self, z: Floats | float) -> Floats:
        """The proper length across one degree of sky."""
        return np.asarray(np.radians(self.comoving_distance(z)) / (1 + np.maximum(z, 0)))


@cache
def _table(name: str) -> Floats:
    """H(z), and the comoving distance over z, which is smooth enough at z = 0 to interpolate."""
    key = name.lower(), MAX_REDSHIFT, len(_LOG_GRID)
    if stored := recall("cosmology", key):
        return np.frombuffer(stored, "<f8").reshape(2, -1)
    model, z = astropy_model(name), np.expm1(_LOG_GRID)
    distance_over_z = np.append(model.hubble_distance.value, model.comoving_distance(z[1:]).value / z[1:])
    table = np.array([model.H(z).value, distance_over_z])
    keep("cosmology", key, table.astype("<f8").tobytes())
    return table


def astropy_model(name: str) -> Any:
    from astropy import cosmology

    if (flat := _FLAT.fullmatch(name.replace(" ", ""))) and float(flat[1]) > 0:
        return cosmology.FlatLambdaCDM(H0=float(flat[1]), Om0=float(flat[2]))
    if ":" in name:
        return _spelled_out(name)
    names = {known.lower(): known for known in cosmology.realizations.available}
    if name.lower() not in names:
        choices = ", ".join(sorted(names.values()))
        raise UsageError(f"unknown --cosmology {name!r}; choose {choices}, or a flat model as H0=70,Om0=0.3")
    return getattr(cosmology, names[name.lower()])


def _spelled_out(name: str) -> Any:
    from astropy import cosmology

    kind, _, terms = name.partition(":")
    try:
        if not issubclass(model_class := getattr(cosmology, kind, object), cosmology.FLRW):
            raise ValueError(f"astropy has no model {kind}")
        pairs = (term.split("=") for term in terms.split(","))
        model: Any = model_class(**{key: np.array(text.split("/"), float).squeeze()[()] for key, text in pairs})
    except (TypeError, ValueError) as error:
        raise UsageError(f"cannot use --cosmology {name}: {error}") from None
    if not model.is_flat:
        raise UsageError(f"--cosmology must be flat, and {name} is not")
    return model
