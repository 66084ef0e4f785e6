"""What every method is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar

from cluster_cli.arrays import plain
from cluster_cli.errors import UsageError
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.survey import OnePiece, Survey, Tiles
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.lengths import without_unit


class Method(ABC):
    """A frozen dataclass of settings that can be run."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    name: ClassVar[str]
    # A method that models redshifts reads `field.z` itself and needs the sky; the others see only `points`.
    models_redshifts: ClassVar[bool] = False
    # The settings that may be astropy quantities, each with its unit or LENGTH.
    units: ClassVar[Mapping[str, str]] = {}
    # Whether labels found in tiles may differ from those of one piece by more than rounding.
    depends_on_tiles: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name in (setting.name for setting in fields(self)):
            value = plain(getattr(self, name))
            object.__setattr__(self, name, without_unit(name, value, self.units[name]) if name in self.units else value)
        self.check()

    @abstractmethod
    def check(self) -> None:
        """Raise UsageError on bad settings."""

    @abstractmethod
    def fit(self, field: Field, seed: int) -> Clustering:
        """Cluster the field. The result is `ranked`, and the same at any thread count."""

    def fit_tiles(self, tiles: Tiles, seed: int) -> Clustering:
        """The same, for a method that has no `obstacle_to_tiles`."""
        raise NotImplementedError

    @property
    def obstacle_to_tiles(self) -> str:
        """What of it needs the whole catalog at once, if anything."""
        return self.name

    @property
    def obstacle_to_groups(self) -> str:
        """Why groups could not share its tables, if they could not."""
        return ""

    @property
    def needs_redshifts(self) -> bool:
        """Whether the result depends on which column is the redshift, even without --use-z."""
        return self.models_redshifts or any(str(getattr(self, name)).lower().endswith("pc") for name in self.units)

    @property
    def halo_definition(self) -> str:
        """Of masses, if its clusters are haloes. They are then weighed, and given centrals."""
        return ""

    @property
    def side_tables(self) -> tuple[str, ...]:
        """The names of the tables that `fit` will return, known beforehand so that their paths can be checked."""
        return ()

    def options(self) -> dict[str, Any]:
        """The settings that are not at their defaults, by the names of the command's options."""
        return {
            setting.name: value
            for setting in fields(self)
            if type(value := getattr(self, setting.name)) is not type(setting.default) or value != setting.default
        }


class SurveyMethod(Method):
    """One that learns from samples and then searches part by part, in blocks of memory as in tiles."""

    models_redshifts = True
    depends_on_tiles = True

    @abstractmethod
    def fit_survey(self, survey: Survey, seed: int) -> Clustering:
        """The result is `ranked`."""

    def fit(self, field: Field, seed: int) -> Clustering:
        if not isinstance(field, SkyField):
            raise UsageError(f"{self.name} needs positions on the sky, not --columns")
        return self.fit_survey(OnePiece(field), seed)

    def fit_tiles(self, tiles: Tiles, seed: int) -> Clustering:
        return self.fit_survey(tiles, seed)

    @property
    def obstacle_to_tiles(self) -> str:
        return ""
