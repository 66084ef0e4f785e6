"""A catalog's galaxies in scratch files, from which any worker reads a tile, its margin or a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cluster_cli.arrays import row_type
from cluster_cli.catalog.galaxies import place_on_sky
from cluster_cli.catalog.roles import ROLES
from cluster_cli.catalog.selection import Selection
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFiles
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.redshifts import with_line_of_sight
from cluster_cli.sky.rounding import Z_SPREAD

COLUMNS = (*(name for names in ROLES for name in names), Z_SPREAD)
LISTED = "listed_"
TASK_GALAXIES = 1_000_000  # about the most that one task holds


@dataclass(frozen=True)
class Store:
    """A galaxy's record has its HEALPix `key`, its catalog `row`, its `vector`, and its `columns`.

    A file is a run of rows, within which `rank` counts the usable ones. Where mending changed a field, the catalog's
    own value is kept under the same name after `listed_`.
    """

    folder: Path
    galaxies: SortedFiles
    projection: Projection
    selection: Selection
    line_of_sight_scale: float | None = None

    def path(self, *name: object) -> Path:
        return self.folder / "-".join(map(str, name))

    def field(self, records: Records, as_listed: bool = False) -> SkyField:
        """Some galaxies, in the space of the whole catalog."""
        fields = {name: records[name] for name in records.dtype.names or ()}
        if as_listed:
            fields |= {name.removeprefix(LISTED): values for name, values in fields.items() if name.startswith(LISTED)}
        columns = {name: np.ascontiguousarray(fields[name]) for name in COLUMNS if name in fields}
        vectors = np.array(fields["vector"], order="C")
        field = place_on_sky(vectors, records["row"], columns, self.projection, self.selection)
        return with_line_of_sight(field, self.line_of_sight_scale) if self.line_of_sight_scale else field

    def field_of(self, files: SortedFiles) -> SkyField:
        """In the catalog's order. Its rows are a copy, which lets the records go."""
        field = self.field(records := files.in_row_order())
        return replace(field, rows=records["row"].astype(row_type(int(records["row"].max(initial=0)) + 1)))

    def within(self, tiles: Sequence[Tile]) -> Records:
        return self.galaxies.read(*np.transpose([tile.keys for tile in tiles]))

    def around(self, tile: Tile, records: Records, degrees: float) -> Records:
        """Galaxies of other tiles, among them all that are within `degrees` of any of `records`."""
        return self.galaxies.read(*tile.margin(records["key"], degrees))
