"""The grid of K by covariance model, and the criteria that rank its cells."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.methods.gmm.em import MixtureFit

CRITERIA = ("bic", "icl")


def bic(log_likelihood: float, degrees_of_freedom: int, n: int) -> float:
    """Larger is better, as in mclust."""
    return 2 * log_likelihood - degrees_of_freedom * math.log(n)


@dataclass(frozen=True)
class GridCell:
    fit: MixtureFit
    n: int  # galaxies
    degrees_of_freedom: int

    @cached_property
    def k(self) -> int:
        return self.fit.mixture.k

    @cached_property
    def model(self) -> str:
        return self.fit.mixture.model

    @cached_property
    def bic(self) -> float:
        return bic(self.fit.log_likelihood, self.degrees_of_freedom, self.n)

    @cached_property
    def icl(self) -> float:
        return self.bic + 2 * self.fit.log_certainty


@dataclass
class Grid:
    models: tuple[str, ...]
    criterion: str
    least: int  # K
    most: int
    open_ended: bool  # whether K stops a little past the best, rather than at `most`
    found: dict[tuple[int, str], GridCell] = field(default_factory=dict)  # the likeliest fit so far in each cell
    best_bic: float = -np.inf

    def offer(self, cell: GridCell) -> GridCell:
        held = self.found.get((cell.k, cell.model))
        if self.least <= cell.k <= self.most and (held is None or cell.bic > held.bic + 1e-7):
            self.overwrite(cell)
        return cell

    def overwrite(self, cell: GridCell) -> GridCell:
        self.found[cell.k, cell.model] = cell
        self.best_bic = max(self.best_bic, cell.bic)
        return cell

    def trim(self, most: int) -> None:
        self.found = {key: cell for key, cell in self.found.items() if cell.k <= most}

    def score(self, cell: GridCell) -> float:
        return cell.icl if self.criterion == "icl" else cell.bic

    def cells(self) -> list[GridCell]:
        return sorted(self.found.values(), key=lambda cell: (cell.k, self.models.index(cell.model)))

    def leaders(self) -> list[GridCell]:
        """Each model's best cell, best first. Of those that tie, as at K = 1, the simplest model leads."""
        best: dict[str, GridCell] = {}
        for cell in sorted(self.cells(), key=lambda cell: -round(self.score(cell), 4)):
            best.setdefault(cell.model, cell)
        return list(best.values())

    def best(self, model: str | None = None) -> GridCell | None:
        return max((cell for cell in self.found.values() if model in (None, cell.model)), key=self.score, default=None)

    def table(self) -> Columns:
        cells = self.cells()
        return [
            Column(name, np.array(values), "", ucd, description)
            for name, values, ucd, description in [
                ("K", [cell.k for cell in cells], "meta.number", "Gaussian components"),
                ("MODEL", [cell.model for cell in cells], "meta.code", "Volume, shape and orientation"),
                ("LOG_LIKELIHOOD", [cell.fit.log_likelihood for cell in cells], "stat.likelihood", ""),
                ("DF", [cell.degrees_of_freedom for cell in cells], "stat.fit.dof", "Free parameters"),
                ("BIC", [cell.bic for cell in cells], "stat.fit.goodness", "Larger is better"),
                ("ICL", [cell.icl for cell in cells], "stat.fit.goodness", "Larger is better"),
            ]
        ]
