"""A population as JSON, so that many fields can share one selection."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli.errors import UsageError
from cluster_cli.methods.find.constants import SURROUNDINGS
from cluster_cli.methods.find.population import LOG_RICHNESS, Population, Relation
from cluster_cli.methods.find.profile import Profile

_FORMAT = {"format": "cluster-cli find model", "format_version": 1}
_SIGNED = ("log_z_grid", "median_log_z", "table", "slope")
_MAY_BE_ZERO = ("typical_error", "most_error", "lumpiness", "subclump_rate", "widest", "margin", "has_redshifts")


def model_text(population: Population) -> str:
    """A line for each part, with every digit, so that it gives the same labels when loaded."""
    parts = {**_FORMAT, "summary": population.described(), **asdict(population)}
    lines = (
        f"  {json.dumps(name)}: {json.dumps(part, default=lambda array: array.tolist())}"
        for name, part in parts.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_model(path: Path) -> Population:
    try:
        parts = json.loads(path.read_bytes())
        if not isinstance(parts, dict) or parts.get("format") != _FORMAT["format"]:
            raise ValueError("it was not written by --save-model")
        if parts["format_version"] != _FORMAT["format_version"]:
            raise ValueError(f"its format is version {parts['format_version']}, which needs a later cluster-cli")
        return _checked(_built(Population, parts))
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
        raise UsageError(f"--load-model {path}: {cause}") from None


def _built(kind: Any, parts: Any) -> Any:
    values = {}
    for field in fields(kind):
        name, part = field.name, parts[field.name]
        if field.type in (Profile, Relation):
            values[name] = _built(field.type, part)
            continue
        numbers = np.array(part, float)
        is_allowed = (name in _SIGNED) | (numbers > 0) | (numbers == 0) & (name in _MAY_BE_ZERO)
        is_scalar = field.type in (float, bool)
        if numbers.ndim != (not is_scalar) or not np.all(np.isfinite(numbers) & is_allowed):
            raise ValueError(f"its {name} is out of range")
        values[name] = bool(numbers) if field.type is bool else float(numbers) if is_scalar else numbers
    return kind(**values)


def _checked(population: Population) -> Population:
    """The kernels trust the lengths of these tables."""
    grid = population.log_z_grid
    lengths = {
        "nz": (population.nz, len(grid)),
        "radius": (population.radius.table, len(grid)),
        "dispersion": (population.dispersion.table, len(grid)),
        "abundance": (population.abundance, len(LOG_RICHNESS)),
        "profile": (population.profile.shares, len(Profile.usual().shares)),
        "clumping": (population.clumping, len(SURROUNDINGS) + 2),
    }
    if len(grid) < 2 or grid[1] <= grid[0]:
        raise ValueError("its log_z_grid does not rise")
    for name, (table, length) in lengths.items():
        if len(table) != length:
            raise ValueError(f"its {name} has {len(table)} values, not {length}")
    return population
