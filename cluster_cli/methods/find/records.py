"""Making the kernels' records of galaxies, gaps and haloes."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.methods.find.density import GALAXY, GAP, Records
from cluster_cli.methods.find.population import Population
from cluster_cli.sky.wide_tree import WideTree, widened
from cluster_cli.sky.window import Window

CENTRE, MAJOR_AXIS = ("x", "y", "z"), ("major_x", "major_y", "major_z")
NO_REDSHIFT = -1e9  # the tree's fourth coordinate for a galaxy with no redshift


@dataclass(frozen=True)
class Indexed:
    """Galaxies or gaps, in the order of their trees."""

    tree: Tree
    wide: WideTree
    records: Records


def vectors_of(records: Records, names: tuple[str, ...] = CENTRE) -> Floats:
    return np.column_stack([records[name] for name in names])


def set_vectors(records: Records, vectors: Floats, names: tuple[str, ...] = CENTRE) -> None:
    for name, values in zip(names, vectors.T, strict=True):
        records[name] = values


def indexed(kind: np.dtype[np.void], vectors: Floats, log_z: Floats | float = np.nan, scale: float = 1.0) -> Indexed:
    every_log_z = np.broadcast_to(log_z, len(vectors))
    tree = build_tree(np.column_stack([vectors, np.nan_to_num(every_log_z * scale, nan=NO_REDSHIFT)]), overwrite=True)
    records = np.zeros(len(vectors), kind)
    set_vectors(records, tree.points[:, :3])
    records["log_z"] = every_log_z[tree.order]
    if kind == GALAXY:
        records["affinity"] = 1
    return Indexed(tree, widened(tree, records["log_z"]), records)


def indexed_galaxies(vectors: Floats, log_z: Floats, error: Floats, population: Population) -> Indexed:
    index = indexed(GALAXY, vectors, log_z, population.line_of_sight_scale)
    error = np.nan_to_num(error[index.tree.order], nan=population.typical_error)
    index.records["variance"] = np.minimum(error, population.most_error) ** 2
    index.records["inverse_nz"] = population.inverse_nz(index.records["log_z"])
    return index


def indexed_gaps(window: Window) -> Indexed:
    cells = np.flatnonzero(np.append(True, window.shares[1:] < 1))  # An index cannot be empty.
    gaps = indexed(GAP, window.mesh.vectors[cells])
    cells = cells[gaps.tree.order]
    gaps.records["area"] = window.mesh.areas[cells] * (1 - window.shares[cells])
    gaps.records["blur"] = window.mesh.areas[cells] / 6
    return gaps
