"""The tables of a match: the pairs and the unmatched, and the bins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.cells import nulls_of, with_nulls
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.catalog.table import Catalog, MemoryCatalog, distinct_names
from cluster_cli.report.matching.bins import Bins
from cluster_cli.report.matching.outcome import Outcome
from cluster_cli.sky.cosmology import LIGHT_SPEED


def pairs_table(outcome: Outcome) -> Catalog:
    """The pairs, then the known clusters that were missed, then the found ones that are new."""
    pairs, found, known = outcome.pairs, outcome.found.clusters, outcome.known.clusters
    missed, new, order = outcome.known.unmatched, outcome.found.unmatched, np.argsort(pairs.found)
    of_found = np.concatenate([pairs.found[order], np.full(len(missed), -1), new])
    of_known = np.concatenate([pairs.known[order], missed, np.full(len(new), -1)])

    def of_pairs(values: Floats) -> Floats:
        return np.append(values[order], np.full(len(missed) + len(new), np.nan))

    def of_either(name: str) -> Floats:
        ours, theirs = np.append(getattr(found, name), np.nan), np.append(getattr(known, name), np.nan)
        return np.asarray(np.where(np.isnan(ours[of_found]), theirs[of_known], ours[of_found]))

    status = np.repeat(["pair", "missed", "new"], [len(pairs), len(missed), len(new)])
    found_rows, known_rows = np.append(found.rows, -1)[of_found], np.append(known.rows, -1)[of_known]
    own = MemoryCatalog.of(
        [
            Column("STATUS", status, "", "meta.code", "pair; missed if only known; new if only found"),
            Column("FOUND_ROW", found_rows, "", "meta.record", "The row in the found list, from 0; -1 if none"),
            Column("KNOWN_ROW", known_rows, "", "meta.record", "The row in the known list, from 0; -1 if none"),
            Column("RA", of_either("ra"), "deg", "pos.eq.ra;meta.main", "ICRS; as found, or else as known"),
            Column("DEC", of_either("dec"), "deg", "pos.eq.dec;meta.main", "ICRS; as found, or else as known"),
            Column("Z", of_either("z"), "", "src.redshift;meta.main", "As found, or else as known"),
            Column("SEP", of_pairs(pairs.degrees), "deg", "pos.angDistance", "Between the two centres"),
            Column("SEP_MPC", of_pairs(outcome.mpc), "Mpc", "pos.distance", "The same, as a proper length"),
            Column("DZ", of_pairs(pairs.dz), "", "arith.diff", "Found less known redshift, over 1 + the known"),
            Column("DV", of_pairs(pairs.dz * LIGHT_SPEED), "km/s", "arith.diff", "The same, as a velocity"),
        ]
    )
    headings, arrays = [*own.headings], [own.column(name) for name in own.names]
    for suffix, catalog, rows in (("FOUND", found.catalog, found_rows), ("KNOWN", known.catalog, known_rows)):
        for heading in (heading for heading in catalog.headings if heading.is_scalar):
            arrays.append(values := _cells(catalog.column(heading.name), rows))
            ucd = heading.ucd.replace(";meta.main", "")
            headings.append(replace(heading, name=f"{heading.name}_{suffix}", dtype=values.dtype, ucd=ucd))
    names = distinct_names(heading.name for heading in headings)
    return MemoryCatalog("table", [replace(h, name=name) for h, name in zip(headings, names, strict=True)], arrays)


def _cells(column: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """Blank at row -1."""
    nulls = np.append(np.broadcast_to(nulls_of(column), len(column)), True)
    return with_nulls(np.append(np.asarray(column), np.zeros(1, column.dtype))[rows], nulls[rows])


def bins_table(all_bins: Sequence[Bins]) -> Columns:
    def stacked(parts: list[Any], dtype: type = float) -> NDArray[Any]:
        return np.concatenate([np.empty(0, dtype), *parts])

    return [
        Column("SCORE", stacked([[b.score] * len(b.n) for b in all_bins], str), description="completeness or purity"),
        Column("BY", stacked([[b.column] * len(b.n) for b in all_bins], str), description="The column that is binned"),
        Column("FROM", stacked([b.edges[:-1] for b in all_bins]), description="The bin's lower edge, which it holds"),
        Column("TO", stacked([b.edges[1:] for b in all_bins]), description="Its upper edge, which only the last holds"),
        Column("N", stacked([b.n for b in all_bins], int), description="Clusters in the bin"),
        Column("N_MATCHED", stacked([b.n_matched for b in all_bins], int), description="Those that are in a pair"),
        Column("SHARE", stacked([b.share for b in all_bins]), description="N_MATCHED / N"),
        Column("SHARE_LOW", stacked([b.interval[0] for b in all_bins]), description="Wilson's 68% interval"),
        Column("SHARE_HIGH", stacked([b.interval[1] for b in all_bins]), description="Wilson's 68% interval"),
    ]
