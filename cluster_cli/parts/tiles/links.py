"""`mst --length` and `fof` on tiles. A tile links its galaxies with those of its margin, and fragments that
share a galaxy in this way are one cluster, however many tiles a chain runs through.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.kernels.components import connected_components
from cluster_cli.methods.base import Clustering
from cluster_cli.methods.fof import FriendsOfFriends, LinkingRule
from cluster_cli.methods.mst import SpanningTree
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.sphere import arc
from cluster_cli.parts.tiles.fragments import Part, Stitched, fragments_of
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFiles, SortedFile, in_order, joined, records_of
from cluster_cli.parts.tiles.store import Store
from cluster_cli.parts.tiles.survey import Survey

_MOST_FAR_REACHING = 20_000


def spanning_tree(method: SpanningTree, survey: Survey, seed: int) -> Stitched:
    degrees = survey.degrees(Length.parse(str(method.length)))
    method = replace(method, length=degrees)
    stitched = _friends(survey, method.link, degrees, None, method.smallest_cluster)
    parameters = method.parameters(survey.store.field(survey.sample[:1]).on_sphere())
    return replace(stitched, clustering=replace(stitched.clustering, parameters=parameters))


def friends_of_friends(method: FriendsOfFriends, survey: Survey, seed: int) -> Stitched:
    """The nearest galaxies link across degrees. Rather than set the margin, those few go to every tile."""
    sample = survey.sampled(method.sample_rows(survey.count))
    rule = method.calibrate(sample, survey.count)
    share = min(0.01, _MOST_FAR_REACHING / survey.count)
    margin = float(np.quantile(_reach(rule, sample), 1 - share))
    select = partial(_far_reaching, survey.store, rule, margin)
    everywhere = SortedFiles(survey.workers.map(select, survey.store.galaxies.files))
    stitched = _friends(survey, rule.link, margin, everywhere, method.min_members)
    clustering = replace(stitched.clustering, parameters=rule.parameters, notes=rule.notes)
    return replace(stitched, clustering=clustering)


def bridges(store: Store, tile: Tile, galaxies: Records, labels: Ints, n_own: int) -> SortedFile:
    """The galaxies through which a tile's labels reach into others: the foreign ones, and one of its own each."""
    is_foreign = np.arange(len(labels)) >= n_own
    own, foreign = (np.flatnonzero((is_foreign == side) & (labels >= 0)) for side in (False, True))
    envoys = np.full(labels.max() + 1, -1)
    envoys[labels[own]] = own
    foreign = foreign[envoys[labels[foreign]] >= 0]
    rows = np.append(foreign, envoys[np.unique(labels[foreign])])
    records = records_of({"key": galaxies["key"][rows], "row": galaxies["row"][rows], "label": labels[rows]})
    return SortedFile.write(store.path("bridges", tile.order, tile.pixel), records)


def stitch(survey: Survey, parts: Sequence[Part], listed: Records, crossings: Sequence[SortedFile]) -> Stitched:
    """Unranked. Fragments that their tiles thought too small to list are added if they are bridged."""
    found = SortedFiles([part.galaxies for part in parts])
    chains = survey.workers.map(partial(_bridged, found), [file for file in crossings if file.count])
    fragments = joined([listed, *chains])
    fragments = fragments.take(np.unique(fragments["key"], return_index=True)[1])
    ends = [np.empty((0, 2), np.int64)]
    for chain in chains:
        places = np.searchsorted(fragments["key"], chain["key"])
        ends.append(np.column_stack([places[:-1], places[1:]])[np.diff(chain["label"]) == 0])
    return Stitched(parts, fragments, Clustering(connected_components(len(fragments), np.vstack(ends))))


def _friends(
    survey: Survey, link: Callable[[SkyField], Ints], margin: float, everywhere: SortedFiles | None, least: int
) -> Stitched:
    results = survey.each_tile(partial(_link_tile, link, margin, everywhere, least), "Linking")
    parts, crossings = zip(*results, strict=True)
    return stitch(survey, parts, fragments_of(parts), crossings).ranked(least)


def _link_tile(
    link: Callable[[SkyField], Ints],
    margin: float,
    everywhere: SortedFiles | None,
    least: int,
    store: Store,
    tile: Tile,
    own: Records,
) -> tuple[Part, SortedFile]:
    galaxies = joined([own, store.around(tile, own, margin), everywhere.in_row_order() if everywhere else own[:0]])
    labels = link(store.field(galaxies))
    return Part.keep(store, tile, own, Clustering(labels), least), bridges(store, tile, galaxies, labels, len(own))


def _bridged(found: SortedFiles, crossing: SortedFile) -> Records:
    """The fragments that a tile's bridges belong to in their own tiles, in the order of this tile's labels."""
    galaxies = crossing.mapped()
    keys = np.unique(galaxies["key"])
    at_home = in_order(found.read(keys, keys + 1), "row")
    at_home = at_home.take(np.searchsorted(at_home["row"], galaxies["row"]))
    triples = np.column_stack([galaxies["label"], at_home["fragment"], at_home["size"]])
    labels, fragments, sizes = np.unique(triples[at_home["fragment"] != FIELD_GALAXY], axis=0).T
    return records_of({"key": fragments, "size": sizes, "label": labels})


def _reach(rule: LinkingRule, field: SkyField) -> Floats:
    """Degrees. Two galaxies link only within the greater of their reaches."""
    assert field.z is not None
    reach, known = np.zeros(len(field.z)), field.z > 0
    reach[known] = arc(rule.cylinders(field.z[known])[1])
    return reach


def _far_reaching(store: Store, rule: LinkingRule, margin: float, file: SortedFile) -> SortedFile:
    galaxies = file.mapped()
    is_far_reaching = _reach(rule, store.field(galaxies)) > margin
    return SortedFile.write(store.path("far", file.path.name), galaxies.compress(is_far_reaching))
