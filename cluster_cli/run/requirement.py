"""--require: a test of scores, in the language of --where."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cluster_cli.catalog.expression import Expression
from cluster_cli.catalog.expression.syntax import Node
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.catalog.table import MemoryCatalog
from cluster_cli.errors import ClusterError, UsageError


def score_columns(*rows: Mapping[str, float]) -> Columns:
    return [Column(name.upper(), np.array([row[name] for row in rows])) for name in rows[0]]


@dataclass(frozen=True)
class Requirement:
    expression: Expression | None

    @classmethod
    def of(cls, text: str | None) -> "Requirement":
        if not isinstance(text, str | None):
            raise UsageError('require is a test as text, such as "F1 > 0.9"')
        return cls(None if text is None else Expression.parse(text, "--require"))

    def failure(self, scores: Mapping[str, float]) -> str:
        """Empty if it holds. A mistake in it is a usage error."""
        table = MemoryCatalog.of(score_columns(scores))
        if self.expression is None or self.expression.holds(table)[0]:
            return ""
        names = dict.fromkeys(table.heading(name).name for name in _names(self.expression.tree))
        values = ", ".join(f"{name} is {table.numbers(name)[0]:.6g}" for name in names).replace("is nan", "is blank")
        return f"--require {self.expression.text!r} does not hold" + (values and f": {values}")

    def enforce(self, scores: Mapping[str, float]) -> None:
        if failure := self.failure(scores):
            raise ClusterError(failure)


def _names(node: Node) -> Iterator[str]:
    if node.kind == "column":
        yield str(node.value)
    for operand in node.operands:
        yield from _names(operand)
