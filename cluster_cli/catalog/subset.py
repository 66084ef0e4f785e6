"""Some rows of a catalog, seen as the file that would hold them alone."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools
from cluster_cli.catalog.cells import joined
from cluster_cli.catalog.table import Catalog, Record


class Subset(Catalog):
    """It keeps a bit for each row of the `base`, since that may be far larger than memory."""

    def __init__(self, base: Catalog, is_kept: Callable[[slice], Bools]) -> None:
        self._base, self._pieces = base, []
        self.format, self.headings, self.notes, self.n_rows = base.format, base.headings, base.notes, 0
        for start, stop in base.pieces():
            kept = is_kept(slice(start, stop))
            own = range(self.n_rows, self.n_rows + int(np.count_nonzero(kept)))
            self._pieces.append((own, start, np.packbits(kept)))
            self.n_rows = own.stop

    @property
    def meta(self) -> Mapping[str, Any]:
        return self._base.meta

    @property
    def record(self) -> Record | None:
        return self._base.record

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        parts = []
        for own, first_row, bits in self._pieces:
            if max(start, own.start) < min(stop, own.stop):
                rows = first_row + np.flatnonzero(np.unpackbits(bits))[max(start - own.start, 0) : stop - own.start]
                parts.append(self._base.stored(index, int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]])
        return joined(parts) if parts else self._base.stored(index, 0, 0)
