"""What a method may ask of a catalog that is worked in parts. The package `parts` answers.

All that is passed to a survey may run in another process, and so must be fit to pickle.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

from cluster_cli.arrays import Bools, Ints, Rows, spread_rows
from cluster_cli.methods.clustering import Clustering
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.patches import PATCH_SAMPLE, Patches
from cluster_cli.sky.projection import Projection

Result = TypeVar("Result")
Labeller = Callable[[SkyField], Clustering]
Chooser = Callable[[SkyField], Bools]
OVERVIEW = 100_000  # galaxies: a sample of this size is always at hand


class Survey(ABC):
    """A catalog to learn from and then to search, whole or in tiles. Every field has the whole's projection."""

    count: int

    @abstractmethod
    def sample(self, most: int) -> SkyField:
        """Its `spread_rows`."""

    @abstractmethod
    def neighbourhoods(self, most: int, among: Chooser | None = None) -> SkyField:
        """About `most` galaxies in a few `Patches`, or all of a smaller catalog. They may be `among` a choice."""

    def patches(self, most: int, among: Chooser | None = None) -> Patches:
        sample = self.sample(PATCH_SAMPLE)
        chosen = sample.take(among(sample)) if among else sample
        count = self.count * len(chosen.points) // len(sample.points)
        return Patches.of((chosen if count > most else sample).vectors, count, most)

    @abstractmethod
    def search(self, label: Labeller, margin: float) -> Clustering:
        """What `label` would find in the whole, unranked, if galaxies over `margin` degrees away have no say.

        It is called on each part with its margin, and `parts.stitching` has the rules that join the answers.
        """


class OnePiece(Survey):
    def __init__(self, field: SkyField) -> None:
        self.field, self.count = field, len(field.points)

    def sample(self, most: int) -> SkyField:
        return self.field.take(spread_rows(self.count, most))

    def neighbourhoods(self, most: int, among: Chooser | None = None) -> SkyField:
        field = self.field.take(self.patches(most, among).hold(self.field.vectors))
        return field.take(among(field)) if among else field

    def only(self, rows: Rows) -> Self:
        """These galaxies, to be searched in the same way."""
        return type(self)(self.field.take(rows))

    def search(self, label: Labeller, margin: float) -> Clustering:
        return label(self.field)


class Part(Protocol):
    """A tile, and a margin that starts empty."""

    n_own: int
    projection: Projection

    def field(self) -> SkyField:
        """Its own galaxies, and then the margin's."""

    def widen(self, degrees: float, around: Rows = slice(None)) -> bool:
        """Take in all that lies so near these of its own galaxies, and say whether any of it is new."""


class Tiles(Survey):
    """A catalog that no process holds. Its clusterings are unranked, and have `fragments` in place of galaxies."""

    @abstractmethod
    def degrees(self, length: Length) -> float:
        """As `SkyField.degrees` would give for the whole catalog."""

    @abstractmethod
    def on_sample(self, work: Callable[[SkyField], Result], most: int, title: str) -> Result:
        """`work` on the galaxies of the `canonical_sample`, which may be too many for the caller to hold."""

    @abstractmethod
    def each(self, work: Callable[[SkyField], Result], title: str) -> list[Result]:
        """`work` on every tile's own galaxies."""

    @abstractmethod
    def indexed(self, index: Callable[[SkyField], Any]) -> Callable[[Callable[[Any], Result]], list[Result]]:
        """Builds an `index` of each part once, and gives a function that runs work on them all, round after round."""

    @abstractmethod
    def assign(self, label: Labeller) -> Clustering:
        """For labels that mean the same in every tile, and need no margin."""

    @abstractmethod
    def divide(self, work: Callable[[Part], tuple[Ints, Result]], title: str) -> tuple[Clustering, list[Result]]:
        """`work` labels a part's own galaxies from 0. Labels run on through the parts, and none is joined."""

    @abstractmethod
    def link(
        self,
        link: Callable[[SkyField], Ints],
        margin: float,
        min_members: int,
        reaches_further: Callable[[SkyField], Bools] | None = None,
    ) -> Clustering:
        """Chains of friends, who are within `margin` degrees but for those that `reaches_further` sends everywhere."""
