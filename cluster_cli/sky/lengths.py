"""Lengths as users write them: 3arcmin, 0.05deg, 0.5Mpc or a bare number."""

import math
import re
from dataclasses import dataclass
from typing import Any

from cluster_cli.errors import UsageError

_DEGREES = {"": 1.0, "deg": 1.0, "arcmin": 1 / 60, "arcsec": 1 / 3600, "rad": 180 / math.pi}
LENGTH = "deg or Mpc"
_MPC = {"Mpc": 1.0, "kpc": 1e-3}
_SPELLINGS = {unit.lower(): unit for unit in (*_DEGREES, *_MPC)}


@dataclass(frozen=True)
class Length:
    value: float
    unit: str = ""

    @classmethod
    def parse(cls, text: "str | float | Length") -> "Length":
        number, unit = re.split(r"\s*([A-Za-z]*)$", str(text).strip(), maxsplit=1)[:2]
        try:
            length = cls(float(number), _SPELLINGS[unit.lower()])
        except (ValueError, KeyError):
            raise UsageError(f"{text!r} is not a length such as 3arcmin, 0.05deg, 10arcsec or 0.5Mpc") from None
        if not 0 < length.value < math.inf:
            raise UsageError(f"a length must be above zero and finite, not {text}")
        return length

    @property
    def is_physical(self) -> bool:
        return self.unit in _MPC

    @property
    def degrees(self) -> float:
        return self.value * _DEGREES[self.unit]

    @property
    def mpc(self) -> float:
        return self.value * _MPC[self.unit]

    def __str__(self) -> str:
        return f"{self.value!r}{self.unit}"


def without_unit(name: str, value: Any, unit: str) -> Any:
    """An astropy quantity as a number in `unit`, or as the text of a LENGTH. Any other value stays as it is."""
    if not hasattr(value, "to_value"):
        return value
    fitting = [one for one in unit.split(" or ") if value.isscalar and value.unit.is_equivalent(one)]
    if not fitting:
        raise UsageError(f"{name} must be one value that converts to {unit}, not {value}")
    if unit != LENGTH:
        return float(value.to_value(unit))
    spelling = str(value.unit) if str(value.unit) in _SPELLINGS.values() else fitting[0]
    return str(Length(float(value.to_value(spelling)), spelling))
