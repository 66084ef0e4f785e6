"""`find` beside HDBSCAN, the nearest thing among the peers, which is handed a good redshift scale and least size."""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.harness import Case
from cluster_cli.methods.find import Finder
from cluster_cli.parts.blocks import Blocks
from cluster_cli.report.scores import score
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog

LINE_OF_SIGHT_SCALE, LEAST_SIZE = 0.9, 14  # HDBSCAN's best in benchmarks.accuracy


def survey(galaxies):
    mock = mock_catalog(MockSettings(galaxies=galaxies))
    return SkyField.of(mock.ra, mock.dec, mock.z), mock.truth


def ours(data):
    field, truth = data
    return lambda: (truth, Finder().fit_survey(Blocks(field), 0).labels)


def hdbscan(module, settings, data):
    field, truth = data
    model = import_module(module).HDBSCAN(min_cluster_size=LEAST_SIZE, **settings)
    return lambda: (truth, model.fit_predict(np.column_stack([field.points, LINE_OF_SIGHT_SCALE * np.log1p(field.z)])))


FAST = {"fast_hdbscan": partial(hdbscan, "fast_hdbscan", {})}
CASES = [
    Case(
        f"find, 10^{power} galaxies",
        partial(survey, 10**power),
        ours,
        peers,
        as_good=lambda ours, theirs: score(*ours).f1 >= score(*theirs).f1,
        remark=lambda ours: f"F1 {score(*ours).f1:.2f}",
    )
    # scikit-learn's is quadratic.
    for power, peers in [(5, {**FAST, "scikit-learn": partial(hdbscan, "sklearn.cluster", {"copy": True})}), (6, FAST)]
]
