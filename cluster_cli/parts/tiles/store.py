"""A catalog's galaxies in scratch files, from which any worker reads a tile, its margin or a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.redshifts import with_line_of_sight
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFiles


@dataclass(frozen=True)
class Store:
    """A galaxy's record has its HEALPix `key`, its catalog `row`, its `vector`, and any `z` and `z_err`.

    A file is a run of rows, within which `rank` counts the usable ones.
    """

    folder: Path
    galaxies: SortedFiles
    projection: Projection
    cosmology: Cosmology
    line_of_sight_scale: float | None = None

    def path(self, *name: object) -> Path:
        return self.folder / "-".join(map(str, name))

    def field(self, records: Records) -> SkyField:
        """Some galaxies, in the space of the whole catalog."""
        vectors, z, z_err = (
            np.ascontiguousarray(records[name]) if name in (records.dtype.names or ()) else None
            for name in ("vector", "z", "z_err")
        )
        assert vectors is not None
        field = SkyField(self.projection.project(vectors), self.projection, z, z_err, self.cosmology)
        return with_line_of_sight(field, self.line_of_sight_scale) if self.line_of_sight_scale else field

    def within(self, tiles: Sequence[Tile]) -> Records:
        return self.galaxies.read(*np.transpose([tile.keys for tile in tiles]))

    def around(self, tile: Tile, records: Records, degrees: float) -> Records:
        """Galaxies of other tiles, among them all that are within `degrees` of any of `records`."""
        return self.galaxies.read(*tile.margin(records["key"], degrees))
