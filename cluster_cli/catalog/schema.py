"""The columns that a run adds to a catalog or writes as a table of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

FIELD_GALAXY = -1
UNUSABLE_ROW = -2


@dataclass(frozen=True)
class Column:
    """Numbers (NaN where blank), booleans or text, with what a reader needs to know of them."""

    name: str
    values: NDArray[Any]
    unit: str = ""
    ucd: str = ""
    description: str = ""

    def holding(self, values: NDArray[Any]) -> "Column":
        return replace(self, values=values)


Columns = Sequence[Column]


def by_name(columns: Columns) -> dict[str, NDArray[Any]]:
    return {column.name: column.values for column in columns}


_NONE = np.empty(0)
ID_CLUSTER = Column("ID_CLUSTER", _NONE, "", "meta.id.parent", "Cluster by falling size; -1 field, -2 unusable")
PMEM = Column("PMEM", _NONE, "", "stat.probability", "Probability of belonging to the cluster")
ROW = Column("ROW", _NONE, "", "meta.record", "The galaxy's row in the catalog, from 0")
SEP = Column("SEP", _NONE, "deg", "pos.angDistance", "Distance to the cluster's centre")
CENTRAL = Column("CENTRAL", _NONE, "", "meta.code", "The central galaxy of its group, or alone in its halo")
LOG_MASS = Column("LOG_MASS", _NONE, "", "phys.mass", "log10 of its halo's M{} in solar masses")
