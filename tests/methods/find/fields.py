"""Fields for the tests of `find`, and short ways to search them."""

import numpy as np

from cluster_cli.methods.find import Finder
from cluster_cli.methods.survey import OnePiece
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog


def drawn(**settings):
    mock = mock_catalog(MockSettings(**settings))
    return mock, SkyField.of(mock.ra, mock.dec, mock.z)


def find(field, **settings):
    return Finder(**settings).fit(field, 0)


def learned(field):
    return Finder().learn(OnePiece(field))


def blobs(count, members, field=0, groups=0):
    """Gaussian clusters in a row, on a uniform field with tight groups of 60. Returns the field and the truth."""
    rng = np.random.default_rng(0)
    low, high = np.array([[9.5, -0.5, 0.05], [9.5 + count, 0.5, 0.5]])
    centres = np.column_stack([10.0 + np.arange(count), np.zeros(count), np.full(count, 0.3)])
    parts = (
        rng.normal(np.repeat(centres, members, axis=0), [0.08, 0.08, 0.003]),
        rng.normal(np.repeat(rng.uniform(low, high, (groups, 3)), 60, axis=0), [0.003, 0.003, 0.001]),
        rng.uniform(low, high, (field, 3)),
    )
    truth = np.repeat([*range(count + groups), -1], [*[members] * count, *[60] * groups, field])
    return SkyField.of(*np.vstack(parts).T), truth


def search_in_blocks_of(size, monkeypatch):
    for name in ("FEWEST_GALAXIES", "MOST_GALAXIES"):
        monkeypatch.setattr(f"cluster_cli.parts.blocks.{name}", size)
    monkeypatch.setattr("cluster_cli.parts.blocks._CRAMPED", 0)
