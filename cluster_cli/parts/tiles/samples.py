"""Samples and medians of galaxies that stay in their files."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.parts.tiles.records import SortedFile, SortedFiles
from cluster_cli.parts.workers import Workers

_COARSE_BITS = 42  # dropping these from a float leaves three digits


def skimmed(galaxies: SortedFiles, rows: Ints | slice, workers: Workers) -> SortedFiles:
    """These `spread_rows` of the galaxies."""
    if isinstance(rows, slice):
        return galaxies
    ends = np.cumsum([file.count for file in galaxies.files])
    shares = zip(galaxies.files, np.split(rows, np.searchsorted(rows, ends[:-1])), ends, strict=True)
    wanted = [(file, own - (end - file.count)) for file, own, end in shares]
    return SortedFiles(workers.map(partial(_skim_file, f"sample-{len(rows)}"), wanted))


def _skim_file(name: str, wanted: tuple[SortedFile, Ints]) -> SortedFile:
    file, ranks = wanted
    records = file.mapped()
    path = file.path.with_name(f"{file.path.name}-{name}")
    return SortedFile.write(path, records.compress(np.isin(records["rank"], ranks)))


def middle_redshifts(galaxies: SortedFiles, workers: Workers) -> Floats:
    """The middle two of those above zero: first their leading digits, then among those that have them."""
    files = galaxies.files
    tallies = workers.map(partial(_tally_redshifts, None), files)
    ranks = sum(int(counts.sum()) for _, counts in tallies) - np.array([1, 0])
    if not ranks[1]:
        return np.empty(0)
    coarse, before = _ranked(tallies, ranks // 2)
    exact, _ = _ranked(workers.map(partial(_tally_redshifts, coarse), files), ranks // 2 - before)
    return exact.view(np.float64)


def _tally_redshifts(coarse: Ints | None, file: SortedFile) -> tuple[Ints, Ints]:
    """Distinct values and their counts. The bits of positive floats sort as the floats do."""
    z = file.mapped()["z"]
    bits = z[z > 0].view(np.int64)
    leading = bits >> _COARSE_BITS
    return np.unique(leading if coarse is None else bits[np.isin(leading, coarse)], return_counts=True)


def _ranked(tallies: Sequence[tuple[Ints, Ints]], ranks: Ints) -> tuple[Ints, int]:
    """The values of these ranks, and how many are below the first of them."""
    values, counts = np.hstack(tallies)
    order = np.argsort(values)
    found = values[order][np.searchsorted(np.cumsum(counts[order]), ranks, side="right")]
    return found, int(counts[values < found[0]].sum())
