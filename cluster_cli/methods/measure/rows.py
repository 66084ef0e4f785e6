"""From all the clusters around the targets to a row for each target."""

from dataclasses import replace

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, best_of_each
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, PMEM, ROW, Column, by_name
from cluster_cli.catalog.targets import Targets
from cluster_cli.methods.clustering import Clustering, on_rows
from cluster_cli.methods.find.method import listed_members
from cluster_cli.methods.measure.hosts import TARGET
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import ra_dec, separation, unit_vectors

_STATUSES = {
    "detected": "detected",
    "weak": "too weak for a blind search",
    "empty": "where no halo fits",
    "outside": "outside the survey",
    "duplicate": "on another target's cluster",
    "unplaced": "with no position",
}


def of_targets(found: Clustering, field: SkyField, targets: Targets, is_observed: Bools) -> Clustering:
    """The targets' clusters by falling size, and then the targets that have none, in their own order."""
    hosts, owners = _pairs(found, len(targets))
    sizes = np.bincount(found.labels - FIELD_GALAXY, minlength=found.n_labels + 1)[1:]
    owners = owners[np.lexsort((owners, -sizes[hosts[owners]]))]
    order = np.append(owners, np.setdiff1d(np.arange(len(targets)), owners))
    has_cluster, is_observed = np.arange(len(order)) < len(owners), is_observed[order]
    ids = np.full(found.n_labels + 1, FIELD_GALAXY)
    ids[hosts[owners]] = np.arange(len(owners))
    kept = found.keeping(hosts[owners])
    assert kept.centres is not None

    own = {column.name: column.holding(on_rows(column.values, has_cluster)) for column in kept.cluster_columns}
    causes = {
        "detected": own["LOG_ODDS"].values > 0,
        "weak": has_cluster,
        "duplicate": hosts[order] >= 0,
        "unplaced": np.isnan(targets.ra[order]),
        "outside": ~is_observed,
    }
    status = np.select([*causes.values()], [*causes], "empty")
    for name in ("RICHNESS", "SIGNIFICANCE"):
        own[name].values[status == "empty"] = 0
    own["COVERAGE"].values[status == "outside"] = 0

    ra, dec, centres = targets.ra[order], targets.dec[order], field.positions(kept.centres)
    offsets = on_rows(separation(centres, unit_vectors(ra[has_cluster], dec[has_cluster])), has_cluster)
    ra[has_cluster], dec[has_cluster] = ra_dec(centres)
    same_as = np.where(has_cluster, FIELD_GALAXY, ids[hosts[order]])
    members = listed_members(kept.tables["members"])
    return Clustering(
        labels=kept.labels,
        centres=np.vstack([kept.centres, np.repeat(field.points[:1], len(order) - len(owners), axis=0)]),
        membership=_surest(by_name(members), field),
        cluster_columns=[
            Column("RA", ra),
            Column("DEC", dec),
            TARGET.holding(order),
            Column("STATUS", status, "", "meta.code.status", ", ".join(_STATUSES)),
            Column("OFFSET", offsets, "deg", "pos.angDistance", "From the target to the cluster's centre"),
            Column("SAME_AS", same_as, "", "meta.id.cross", "For a duplicate, the ID of its cluster; else -1"),
            *own.values(),
        ],
        carried=[column.holding(column.values[order]) for column in targets.columns],
        tables={"members": members},
        statistics={"n_targets": len(order), **{f"n_{name}": int(np.sum(status == name)) for name in _STATUSES}},
        notes=targets.notes + _notes(status),
    )


def richest(found: Clustering, field: SkyField) -> tuple[Clustering, Targets]:
    """As if its centre had been the target. A catalog with no cluster has none."""
    assert found.centres is not None
    richness = by_name(found.cluster_columns)["RICHNESS"]
    best = np.argsort(-richness, kind="stable")[:1]
    ra, dec = ra_dec(field.positions(found.centres[best]))
    hosts = [ID_CLUSTER.holding(best), TARGET.holding(best * 0), Column("DENSITY", richness[best])]
    return replace(found, tables={**found.tables, "hosts": hosts}), Targets(ra, dec, ra * np.nan, ra * np.nan)


def _pairs(found: Clustering, n_targets: int) -> tuple[Ints, Ints]:
    """Each target's cluster or -1; and the targets that own one, as the nearest to its heart of all that mean it."""
    table = by_name(found.tables["hosts"])
    best = best_of_each(table[TARGET.name], table["DENSITY"])
    clusters, targets, hosts = table[ID_CLUSTER.name][best], table[TARGET.name][best], np.full(n_targets, FIELD_GALAXY)
    hosts[targets] = clusters
    return hosts, targets[best_of_each(clusters, table["DENSITY"][best])]


def _surest(members: dict[str, np.ndarray], field: SkyField) -> Floats:
    """Each galaxy's greatest probability of being in a target's cluster."""
    surest = np.zeros(len(field.points))
    galaxies = np.searchsorted(field.catalog_rows(np.arange(len(surest))), members[ROW.name])
    np.maximum.at(surest, galaxies, members[PMEM.name])
    return surest


def _notes(status: np.ndarray) -> tuple[str, ...]:
    if np.all(status == "detected"):
        return ()
    counts = [f"{count:,} {words}" for name, words in _STATUSES.items() if (count := np.sum(status == name))]
    return (f"Targets: {', '.join(counts)}. Each keeps its row; see STATUS.",)
