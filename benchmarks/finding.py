"""`find` as users run it, and its results beside the truth."""

import numpy as np
from astropy.table import Table

from cluster_cli import Finder, Result, cluster, match
from cluster_cli.report.scores import score
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.mock import Mock
from cluster_cli.sky.sphere import separation, unit_vectors


def find(ra: np.ndarray, dec: np.ndarray, z: np.ndarray | None = None, **options: object) -> Result:
    """It sees no other column."""
    columns = {"RA": ra, "DEC": dec} | ({} if z is None else {"Z": z})
    return cluster({name: np.asarray(values, float) for name, values in columns.items()}, Finder(), **options)


def labels_of(result: Result) -> np.ndarray:
    return np.asarray(result.catalog[result.label_column])


def f1(truth: np.ndarray, result: Result, min_members: int = 1) -> float:
    return score(np.asarray(truth, int), labels_of(result), min_members).f1


def mock_f1(mock: Mock, use_z: bool = True) -> float:
    """Second listings are given to `find`, but not scored."""
    labels = labels_of(find(mock.ra, mock.dec, mock.z if use_z else None))
    return score(mock.truth[~mock.is_repeat], labels[~mock.is_repeat]).f1


def matched(truth: np.ndarray, result: Result) -> tuple[np.ndarray, Table]:
    """The true clusters that share over half of both sides with a found one, and those ones' rows of the summary."""
    labels = np.maximum(labels_of(result), -1)
    shared = np.zeros((labels.max() + 2, truth.max() + 2), int)
    np.add.at(shared, (labels + 1, truth + 1), 1)
    is_match = 2 * shared > np.maximum(shared.sum(axis=1, keepdims=True), shared.sum(axis=0))
    found, true = np.nonzero(is_match[1:, 1:])
    return true, result.summary[found]


def places(table: Table) -> np.ndarray:
    return unit_vectors(np.asarray(table["RA"], float), np.asarray(table["DEC"], float))


def mpc_from(vectors: np.ndarray, centre: np.ndarray, z: float) -> np.ndarray:
    return separation(vectors, centre) * Cosmology().mpc_per_degree(z)


def recovered(known: Table, found: Table) -> np.ndarray:
    """Whether each known cluster has a found one of its own within 0.5 Mpc and 0.02 (1 + z)."""
    table = match(found, known, radius="0.5Mpc", dz=0.02).table
    return np.isin(np.arange(len(known)), table["KNOWN_ROW"][table["STATUS"] == "pair"])
