"""From tiles to outputs: members are gathered by cluster to be measured, and then by row to be written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, PMEM, SEP, UNUSABLE_ROW, Columns
from cluster_cli.methods.clustering import Clustering, on_rows
from cluster_cli.parts.tables import stacked
from cluster_cli.parts.tiles.fragments import LabelledTile, TileFragments, some_clusters
from cluster_cli.parts.tiles.records import Records, SortedFile, SortedFiles, in_order, joined, records_of
from cluster_cli.parts.tiles.store import TASK_GALAXIES, Store
from cluster_cli.parts.tiles.survey import TiledSurvey
from cluster_cli.report.summary import joined_shares, outline_for, summarise
from cluster_cli.sky.footprint import OUTLINE_SAMPLE
from cluster_cli.sky.outline import Outline
from cluster_cli.sky.sphere import normalised

LARGEST_WHOLE = 2 * TASK_GALAXIES  # A larger cluster is measured in shares, each a sample of its members.
_SHARES = 1021  # A member's key is its label times this, plus its row's remainder: a prime, to be fair.


@dataclass(frozen=True)
class Bundle:
    """Some whole clusters, or a share of one."""

    keys: tuple[int, int]
    clusters: Clustering  # their centres, flags and columns

    def read(self, members: SortedFiles) -> tuple[Records, Clustering]:
        """The galaxies in the catalog's order, and the clusters with their labels."""
        galaxies = in_order(members.read(*self.keys), "row")
        labels = galaxies[ID_CLUSTER.name] - self.keys[0] // _SHARES
        membership = galaxies[PMEM.name] if PMEM.name in (galaxies.dtype.names or ()) else None
        return galaxies, replace(self.clusters, labels=labels, membership=membership)


def gather(
    survey: TiledSurvey, found: Clustering, n_rows: int, repeats: SortedFiles | None, photometric: bool
) -> tuple[Clustering, Columns, Columns]:
    """The clustering of the survey's overview; the summary; and the catalog's new columns, which stay on disk."""
    fragments = found.fragments
    assert isinstance(fragments, TileFragments)
    members, others, sizes = by_cluster(survey, found)
    columns = fragments.tiles[0].columns
    names = [column.name for column in columns]
    summary, measured = _measure(survey, members, found, sizes, names, photometric)
    rows = by_row(survey, [*others.files, *measured], repeats, n_rows)

    notes = found.notes
    if n_giants := np.count_nonzero(sizes > LARGEST_WHOLE):
        notes += (
            f"For the clusters of over {LARGEST_WHOLE:,} members ({n_giants:,}), "
            "R50, the shape and the redshifts are those of a sample.",
        )
    labels = rows.read(survey.overview["row"], survey.overview["row"] + 1)[ID_CLUSTER.name]
    statistics = {**found.statistics, "n_tiles": len(fragments.tiles)}
    return (
        replace(found, labels=labels, statistics=statistics, notes=notes, fragments=None),
        summary,
        on_disk(rows, columns),
    )


def by_cluster(survey: TiledSurvey, found: Clustering) -> tuple[SortedFiles, SortedFiles, Ints]:
    """The members, for `Bundle.read`; the other galaxies' new columns, by row; and the clusters' sizes."""
    store, fragments = survey.store, found.fragments
    assert isinstance(fragments, TileFragments)
    final = SortedFile.write(store.path("labels"), records_of({"key": fragments.keys, "label": found.labels}))
    relabelled = survey.workers.map(partial(_relabel, store, final), fragments.tiles, "Gathering")
    members, others = map(SortedFiles, zip(*relabelled, strict=True))
    return members, others, np.bincount(found.labels - FIELD_GALAXY, fragments.sizes, minlength=1)[1:].astype(np.int64)


def bundles(clustering: Clustering, sizes: Ints, first: int = 0) -> list[Bundle]:
    """Of whole clusters, from the `first` on."""
    passed = (np.cumsum(sizes) - sizes)[first:] // TASK_GALAXIES
    firsts = [first, *(first + 1 + np.flatnonzero(np.diff(passed))).tolist(), len(sizes)]
    return [
        Bundle((start * _SHARES, stop * _SHARES), some_clusters(clustering, slice(start, stop)))
        for start, stop in pairwise(firsts)
    ]


def by_row(survey: TiledSurvey, files: Sequence[SortedFile], repeats: SortedFiles | None, n_rows: int) -> SortedFiles:
    """A record for every row of the catalog, from the galaxies' new columns."""
    merge = partial(_merge_rows, survey.store, SortedFiles(files), repeats, n_rows)
    return SortedFiles(survey.workers.map(merge, range(0, n_rows, TASK_GALAXIES), "Ordering"))


def on_disk(rows: SortedFiles, columns: Columns) -> Columns:
    return [column.holding(cast(NDArray[Any], _OnDisk(rows, column.name))) for column in columns]


def _measure(
    survey: TiledSurvey,
    members: SortedFiles,
    clustering: Clustering,
    sizes: Ints,
    names: Sequence[str],
    photometric: bool,
) -> tuple[Columns, list[SortedFile]]:
    """The summary, and the members' new columns, which have these `names`."""
    sample = survey.store.field(survey.sample_records(OUTLINE_SAMPLE), as_listed=True)
    outline = outline_for(clustering, sample, survey.count, int(sizes.sum()))
    measure = partial(_measure_bundle, survey.store, members, photometric, outline, names)

    summaries, files = [], []
    n_giants = int(np.count_nonzero(sizes > LARGEST_WHOLE))
    for label in range(n_giants):
        results = survey.workers.map(measure, _shares(survey, members, clustering, label, sizes[label]))
        summaries.append(joined_shares([summary for summary, _ in results]))
        files += [file for _, file in results]
    for summary, file in survey.workers.map(measure, bundles(clustering, sizes, n_giants), "Measuring"):
        summaries.append(summary)
        files.append(file)
    ids, *columns = stacked(summaries)
    return [ids.holding(np.arange(len(sizes))), *columns], files


def _shares(survey: TiledSurvey, members: SortedFiles, clustering: Clustering, label: int, size: int) -> list[Bundle]:
    """All about the one centre."""
    n_shares = min(-(-size // TASK_GALAXIES), _SHARES)
    keys = [*pairwise((label * _SHARES + np.arange(n_shares + 1) * _SHARES // n_shares).tolist())]
    cluster = some_clusters(clustering, slice(label, label + 1))
    if cluster.centres is None:
        centre = normalised(np.sum(survey.workers.map(partial(_vector_sum, members), keys), axis=0))
        cluster = replace(cluster, centres=survey.store.projection.project(centre[None]))
    return [Bundle(pair, cluster) for pair in keys]


def _relabel(store: Store, final: SortedFile, part: LabelledTile) -> tuple[SortedFile, SortedFile]:
    """A tile's members by cluster, and its other galaxies by row."""
    found = part.galaxies.mapped()
    galaxies = in_order(store.within([part.tile]), "key")
    fragments, fragment_of = np.unique(found["fragment"], return_inverse=True)
    listed = final.read(fragments, fragments + 1)
    labels = np.full(len(fragments), FIELD_GALAXY)
    labels[np.searchsorted(fragments, listed["key"])] = listed["label"]
    labels = labels[fragment_of]

    new = {**{column.name: found[column.name] for column in part.columns}, ID_CLUSTER.name: labels}
    old = {name: galaxies[name] for name in galaxies.dtype.names or () if name != "rank"}
    members = {**old, **new, "key": labels * _SHARES + found["row"] % _SHARES}
    others = {"key": found["row"], **new}
    files = [
        SortedFile.write(
            store.path(name, part.tile.order, part.tile.pixel),
            records_of({field: values[rows] for field, values in fields.items()}),
        )
        for name, fields, rows in (("members", members, labels >= 0), ("others", others, labels < 0))
    ]
    return files[0], files[1]


def _vector_sum(members: SortedFiles, keys: tuple[int, int]) -> Floats:
    return np.asarray(members.read(*keys)["vector"].sum(axis=0))


def _measure_bundle(
    store: Store, members: SortedFiles, photometric: bool, outline: Outline, names: Sequence[str], bundle: Bundle
) -> tuple[Columns, SortedFile]:
    galaxies, clusters = bundle.read(members)
    summary = summarise(store.field(galaxies, as_listed=True), clusters, photometric, outline)
    new = {"key": galaxies["row"], **{name: galaxies[name] for name in names}, SEP.name: summary.separations}
    return summary.columns, SortedFile.write(store.path("measured", bundle.keys[0]), records_of(new))


def _merge_rows(
    store: Store, galaxies: SortedFiles, repeats: SortedFiles | None, n_rows: int, start: int
) -> SortedFile:
    rows = np.arange(start, min(start + TASK_GALAXIES, n_rows))
    found = galaxies.read(start, start + len(rows))
    if repeats and len(again := repeats.read(start, start + len(rows))):
        originals, original_of = np.unique(again["original"], return_inverse=True)
        copies = in_order(galaxies.read(originals, originals + 1), "key").take(original_of)
        copies["key"] = again["key"]
        found = joined([found, copies])
    found = in_order(found, "key")
    usable = np.bincount(found["key"] - start, minlength=len(rows)) > 0
    columns = {name: on_rows(found[name], usable) for name in found.dtype.names or ()}
    labels = np.where(usable, columns[ID_CLUSTER.name], UNUSABLE_ROW)
    return SortedFile.write(store.path("new", start), records_of({**columns, "key": rows, ID_CLUSTER.name: labels}))


class _OnDisk:
    """As much of an array as a writer asks for: its type, its length and runs of its rows."""

    def __init__(self, rows: SortedFiles, name: str) -> None:
        self._rows, self._name = rows, name
        self.dtype, self.shape = rows.dtype[name], (rows.count,)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        return self._rows.read(*rows.indices(len(self))[:2])[self._name].copy()
