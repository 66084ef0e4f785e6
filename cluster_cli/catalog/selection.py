"""What the user has said about how a catalog is read and placed."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cluster_cli.arrays import Bools
from cluster_cli.catalog.subset import Subset
from cluster_cli.catalog.table import ALL_ROWS, Catalog
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.sky.cosmology import Cosmology

if TYPE_CHECKING:
    from cluster_cli.catalog.expression import Expression
    from cluster_cli.catalog.masks import MaskFile

# Degrees in a unit of RA and of Dec.
ANGLE_UNITS = {"deg": (1.0, 1.0), "hours": (15.0, 1.0), "rad": (180 / math.pi, 180 / math.pi)}
FRAMES = ("icrs", "fk5", "fk4", "galactic")
SCALES = ("none", "range", "std")
_NOTATION = ("angle_unit", "frame")
_WINDOWS = ("mask", "randoms")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Columns go by name in any letter case, or by number from 1. None leaves the choice to the reader."""

    ra: str | None = None
    dec: str | None = None
    angle_unit: str | None = None  # These two hold where the file does not say.
    frame: str | None = None  # A record may add the equinox: "fk5 J1975".
    z: str | None = None
    cz: str | None = None
    z_err: str | float | None = None  # A column, or one value for every row.
    z_phot: str | None = None  # For the galaxies that `z` or `cz` leaves out.
    z_phot_err: str | float | None = None
    mag: str | None = None  # Magnitudes or fluxes; an element of a vector is NAME[2].
    no_mag: bool = False
    colour: str | None = None  # A column, or A-B.
    hdu: str | None = None
    columns: tuple[str, ...] = ()
    where: str | None = None
    scale: str = "none"
    use_z: bool = False
    cosmology: Cosmology = Cosmology()  # noqa: RUF009
    mask: "MaskFile | None" = None
    randoms: "MaskFile | None" = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Selection":
        """From those of the options that are its fields."""
        own = {field.name: options[field.name] for field in fields(cls) if field.name in options}
        if files := {name: own[name] for name in _WINDOWS if own.get(name) is not None}:
            own |= _opened(files)
        return cls(**{**own, "cosmology": Cosmology.of(own.get("cosmology"))})

    def __post_init__(self) -> None:
        if self.angle_unit not in (None, *ANGLE_UNITS):
            raise UsageError(f"--angle-unit is one of {', '.join(ANGLE_UNITS)}, not {self.angle_unit!r}")
        if self.where is not None:
            _parsed(self.where)

    def options(self) -> dict[str, Any]:
        """The fields that are not at their defaults. An object is given by its name."""
        given = {own.name: value for own in fields(self) if (value := getattr(self, own.name)) != own.default}
        return {name: getattr(value, "name", value) for name, value in given.items()}

    def check(self) -> None:
        """Raise unless a method can be run on it."""
        if self.scale not in SCALES:
            raise UsageError(f"--scale must be one of {', '.join(SCALES)}, not {self.scale!r}")
        if self.z and self.cz:
            raise UsageError("give --z or --cz, not both")
        if self.mag and self.no_mag:
            raise UsageError("give --mag or --no-mag, not both")
        if not self.columns and self.scale != "none":
            raise UsageError("--scale applies only to --columns")
        if self.columns and (self.use_z or self.ra or self.dec or self.z or self.cz):
            raise UsageError("--columns clusters plain numbers, so it takes no --ra, --dec, --z, --cz or --use-z")
        if self.columns and (self.angle_unit or self.frame or self.z_phot):
            raise UsageError("--columns clusters plain numbers, so it takes no --angle-unit, --frame or --z-phot")
        if self.columns and self.window:
            raise UsageError(f"--columns clusters plain numbers, so it takes no {self.window.option}")
        if self.cosmology != Cosmology():
            self.cosmology.check()

    @property
    def window(self) -> "MaskFile | None":
        """Where the survey looked, by whichever file says so."""
        return self.mask or self.randoms

    @property
    def files(self) -> list[Path]:
        """Those that are read beside the catalog."""
        return [self.window.path] if self.window else []

    @property
    def cut(self) -> dict[str, str]:
        """For the record."""
        return {} if self.where is None else {"where": self.where}

    def excludes(self, catalog: Catalog, rows: slice = ALL_ROWS) -> Bools:
        """Which of these rows fail `where`."""
        if self.where is None:
            return np.zeros(len(range(catalog.n_rows)[rows]), bool)
        return ~_parsed(self.where).holds(catalog, rows)

    def kept(self, catalog: Catalog) -> Catalog:
        """The catalog as it would be, had it been cut beforehand."""
        if self.where is None:
            return catalog
        subset = Subset(catalog, lambda rows: ~self.excludes(catalog, rows))
        self.require_kept(subset.n_rows)
        return subset

    def require_testable(self, catalog: Catalog) -> None:
        """Among many catalogs, one that lacks what `where` tests fails alone. A usage error would stop them all."""
        try:
            self.excludes(catalog, slice(0))
        except UsageError as error:
            raise ClusterError(str(error)) from None

    def require_kept(self, n_kept: int) -> None:
        if not n_kept and self.where is not None:
            raise ClusterError(f"no row passes --where {self.where!r}")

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
        if not self.no_mag and str(columns.get("mag")).rsplit("[", 1)[0] in names:
            was["mag"] = columns["mag"]
            roles.append("mag")
        return replace(self, **{role: was[role] for role in roles if role in was and getattr(self, role) is None})


def _opened(files: Mapping[str, Any]) -> dict[str, "MaskFile"]:
    from cluster_cli.catalog.masks import read_mask, read_randoms

    if len(files) > 1:
        raise UsageError("give --mask or --randoms, not both")
    ((name, path),) = files.items()
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"{name} is the path of a file, not {type(path).__name__}")
    return {name: (read_mask if name == "mask" else read_randoms)(Path(path))}


def _parsed(where: str) -> "Expression":
    from cluster_cli.catalog.expression import Expression

    return Expression.parse(where)


def columns_and_settings(chosen: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Of how a catalog was read: the names of columns, and all else."""
    others = (*_NOTATION, "where")
    settings = {role: value for role, value in chosen.items() if role in others or isinstance(value, float)}
    return {role: value for role, value in chosen.items() if role not in settings}, settings
