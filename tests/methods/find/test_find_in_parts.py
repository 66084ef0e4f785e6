from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks import finding
from benchmarks.hard_fields import giant_among_groups
from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.find.search import search
from cluster_cli.parts.blocks import Blocks
from cluster_cli.sky.field import SkyField
from tests.methods.find.fields import drawn, find, learned, search_in_blocks_of


def test_a_part_with_its_margin_is_labelled_as_in_the_whole():
    mock, field = drawn(clusters=60, richness=(20, 80), size=(4, 0.5))
    population = learned(field)
    whole = search(field, population, None, False).labels
    part = mock.ra < 150 + population.margin
    assert part.mean() < 0.8
    labels = search(SkyField.of(mock.ra[part], mock.dec[part], mock.z[part]), population, None, False).labels
    core = mock.ra[part] < 150
    assert adjusted_rand_score(whole[part][core], labels[core]) >= 0.99


def searched(field, population):
    return Blocks(field).search(
        partial(search, population=population, giants=None, list_members=False), population.margin
    )


@pytest.mark.parametrize("size", [(2, 1), (60, 40)])
def test_blocks_agree_with_one_piece_at_any_thread_count(size, monkeypatch):
    field = drawn(clusters=60, richness=(20, 80), size=size, radius=size[1])[1]
    population = learned(field)
    whole = searched(field, population).ranked()
    search_in_blocks_of(800, monkeypatch)
    in_blocks = searched(field, population).ranked()
    assert in_blocks.n_clusters == whole.n_clusters
    assert adjusted_rand_score(whole.labels, in_blocks.labels) > 0.995
    assert np.mean(np.abs(in_blocks.membership - whole.membership) > 0.05) < 0.01
    assert np.sort(in_blocks.cluster_columns[0].values) == pytest.approx(np.sort(whole.cluster_columns[0].values), 0.05)
    with using_threads(1):
        assert np.array_equal(searched(field, population).ranked().labels, in_blocks.labels)


def test_a_block_widens_its_margin_for_a_cluster_that_crosses_it(monkeypatch):
    field = drawn()[1]
    whole = find(field)
    population = replace(learned(field), margin=0.02)
    search_in_blocks_of(1000, monkeypatch)
    assert adjusted_rand_score(whole.labels, searched(field, population).labels) > 0.98


@pytest.mark.parametrize("parts", ["blocks", "tiles"])
def test_a_giant_and_its_neighbours_are_the_same_in_parts(parts, monkeypatch):
    for module in ("method", "giants"):
        monkeypatch.setattr(f"cluster_cli.methods.find.{module}.LEARNING_GALAXIES", 3000)
    galaxies, truth = giant_among_groups(6000, 20)
    whole = finding.find(*galaxies)
    if parts == "blocks":
        search_in_blocks_of(1000, monkeypatch)
    divided = finding.find(*galaxies, **({"tile_size": "0.5deg", "jobs": 1} if parts == "tiles" else {}))
    assert finding.f1(truth, whole) == finding.f1(truth, divided) == 1
    assert adjusted_rand_score(finding.labels_of(whole), finding.labels_of(divided)) > 0.99
    assert divided.summary["RICHNESS"][0] == pytest.approx(6000, rel=0.05)


def test_a_margin_that_would_hold_the_whole_catalog_is_narrowed(monkeypatch):
    field, sizes = drawn(galaxies=20_000)[1], []
    search_in_blocks_of(2000, monkeypatch)
    monkeypatch.setattr("cluster_cli.parts.blocks._MOST_IN_MARGIN", 1000)

    def nothing(part):
        sizes.append(len(part.points))
        return Clustering(np.full(len(part.points), -1))

    assert len(Blocks(field).search(nothing, 90.0).labels) == 20_000
    assert min(sizes) >= 1000 and max(sizes) <= 3001
