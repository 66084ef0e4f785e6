"""A test of each row, as --where takes it. It is parsed, never run as Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from cluster_cli.arrays import Bools
from cluster_cli.catalog.expression.evaluation import Piece
from cluster_cli.catalog.expression.syntax import Mistake, Node, parse
from cluster_cli.catalog.table import ALL_ROWS, Catalog
from cluster_cli.errors import UsageError

_CONTEXT = 50  # Characters shown on each side of a mistake.


@dataclass(frozen=True)
class Expression:
    text: str
    option: str
    tree: Node = field(repr=False, compare=False)

    @classmethod
    def parse(cls, text: str, option: str = "--where") -> "Expression":
        with _pointing(text, option):
            return cls(text, option, parse(text))

    def holds(self, catalog: Catalog, rows: slice = ALL_ROWS) -> Bools:
        """Whether each row passes. With no rows, it still checks the names and types of the columns."""
        start, stop, step = rows.indices(catalog.n_rows)
        passed = []
        with _pointing(self.text, self.option), np.errstate(all="ignore"):
            for first, last in [*catalog.pieces(start, stop)] or [(0, 0)]:
                test = Piece(catalog, slice(first, last)).test(self.tree)
                passed.append(np.broadcast_to(test.data & test.known, last - first))
        return np.concatenate(passed)[::step]


@contextmanager
def _pointing(text: str, option: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        first = max(0, mistake.place - _CONTEXT)
        shown = "".join(c if c.isprintable() else " " for c in text[first : mistake.place + _CONTEXT])
        raise UsageError(f"{option}: {mistake}\n  {shown}\n  {' ' * (mistake.place - first)}^") from None
