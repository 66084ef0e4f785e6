"""What the user has said about where things are in a catalog."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cluster_cli.errors import UsageError

# Degrees in a unit of RA and of Dec.
ANGLE_UNITS = {"deg": (1.0, 1.0), "hours": (15.0, 1.0), "rad": (180 / math.pi, 180 / math.pi)}
FRAMES = ("icrs", "fk5", "fk4", "galactic")
_NOTATION = ("angle_unit", "frame")


@dataclass(frozen=True)
class Selection:
    """Columns go by name in any letter case, or by number from 1. None leaves the choice to the reader."""

    ra: str | None = None
    dec: str | None = None
    z: str | None = None
    cz: str | None = None
    z_err: str | float | None = None  # A column, or one value for every row.
    hdu: str | None = None
    columns: tuple[str, ...] = ()
    z_phot: str | None = None  # For the galaxies that `z` or `cz` leaves out.
    z_phot_err: str | float | None = None
    angle_unit: str | None = None  # These two hold where the file does not say.
    frame: str | None = None  # A record may add the equinox: "fk5 J1975".

    def __post_init__(self) -> None:
        if self.angle_unit not in (None, *ANGLE_UNITS):
            raise UsageError(f"--angle-unit is one of {', '.join(ANGLE_UNITS)}, not {self.angle_unit!r}")

    def following(self, record: Mapping[str, Any] | None, names: Sequence[str]) -> "Selection":
        """With what is left open settled as in the recorded run, as far as its columns are among `names`."""
        columns, parameters = ((record or {}).get(key) for key in ("columns", "parameters"))
        if not isinstance(columns, dict):
            return self
        was = {**parameters} if isinstance(parameters, dict) else {}
        was |= {role: name for role, name in columns.items() if name in names}
        roles: list[str] = []
        if not (self.ra or self.dec):
            roles += ["ra", "dec"]
        is_same_pair = all(role in was and (getattr(self, role) or was[role]) == was[role] for role in ("ra", "dec"))
        if is_same_pair:
            was = {"angle_unit": "deg", "frame": "icrs"} | was
            roles += _NOTATION
        if not (self.z or self.cz or self.z_phot):
            roles += ["z", "cz", "z_err", "z_phot", "z_phot_err"]
        return replace(self, **{role: was[role] for role in roles if role in was and getattr(self, role) is None})


def columns_and_settings(chosen: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Of how a catalog was read: the names of columns, and all else."""
    settings = {role: value for role, value in chosen.items() if role in _NOTATION or isinstance(value, float)}
    return {role: value for role, value in chosen.items() if role not in settings}, settings
