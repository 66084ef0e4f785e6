"""The `canonical_sample` of galaxies that stay in their files: each task ranks one stretch of the order."""

from functools import partial

import numpy as np

from cluster_cli.arrays import Ints, spread_rows
from cluster_cli.parts.tiles.records import Records, SortedFile, SortedFiles, in_order, records_of
from cluster_cli.parts.tiles.store import TASK_GALAXIES, Store
from cluster_cli.parts.workers import Workers
from cluster_cli.sky.order import slant

_LAST_KEY = np.iinfo(np.int64).max


def canonical_rows(store: Store, overview: Records, most: int, workers: Workers) -> Ints | slice:
    """Their places among the catalog's usable rows, rising."""
    ranks = spread_rows(store.galaxies.count, most)
    if isinstance(ranks, slice):
        return ranks
    files, seen = store.galaxies.files, np.sort(_keys(store, overview))
    step = max(len(seen) * TASK_GALAXIES // store.galaxies.count, 1)
    edges = np.concatenate([[-_LAST_KEY], seen[step::step], [_LAST_KEY]])
    firsts = np.cumsum([0, *(file.count for file in files[:-1])])
    keyed, counts = zip(*workers.map(partial(_key_file, store, edges), [*zip(files, firsts, strict=True)]), strict=True)
    below = np.sum(counts, axis=0)
    shares = np.split(ranks, np.searchsorted(ranks, below[1:-1]))
    stretches = [(edges[place], edges[place + 1], own - below[place]) for place, own in enumerate(shares)]
    return np.sort(np.concatenate(workers.map(partial(_rows_at, SortedFiles(keyed)), stretches)))


def _keys(store: Store, galaxies: Records) -> Ints:
    """Whole numbers that sort as the slants do."""
    bits = slant(store.field(galaxies).points).view(np.int64)
    return np.where(bits < 0, bits ^ _LAST_KEY, bits)


def _key_file(store: Store, edges: Ints, source: tuple[SortedFile, int]) -> tuple[SortedFile, Ints]:
    """With the number of its galaxies below each edge."""
    file, first = source
    galaxies = file.mapped()
    keys = _keys(store, galaxies)
    order = np.argsort(keys)
    records = records_of({"key": keys[order], "row": first + galaxies["rank"][order]})
    keyed = SortedFile.write(file.path.with_name(f"{file.path.name}-slants"), records)
    return keyed, np.searchsorted(records["key"], edges)


def _rows_at(keyed: SortedFiles, stretch: tuple[int, int, Ints]) -> Ints:
    start, stop, ranks = stretch
    return np.asarray(in_order(keyed.read(start, stop), "key")["row"][ranks])
