"""`find` on mocks with flawed measurements and windows, and whether its errors are honest."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.finding import find, matched, mock_f1
from benchmarks.hard_fields import EMPTY_FIELDS, HARMLESS_FLAWS, giant_among_groups, holed_cluster, mock, write_mask
from benchmarks.tables import heading, judged, row, targets_heading
from cluster_cli.sky.mock import Mock
from cluster_cli.sky.sphere import unit_vectors

SEEDS = range(100, 105)
HOLE_SEEDS = range(100, 115)  # What a hole takes varies much.
ERROR_MOCKS = {
    "60% field": {},
    "90% field": {"field_fraction": 0.9},
    "Members only": {"field_fraction": 0},
    "Spectroscopic": {"z_error": 0.0001},
    "A quarter of the sky in holes, no mask": {"masked": 0.25},
}


def print_flaws() -> None:
    def mean_f1(use_z: bool = True, **settings: object) -> float:
        return float(np.mean([mock_f1(mock(seed=seed, **settings), use_z) for seed in SEEDS]))

    def judge_beside(name: str, flawed: float, clean: float) -> None:
        judged(f"{name}: F1", flawed, f"{clean:.3f}, to 0.03", flawed >= clean - 0.03)

    targets_heading("Flawed mocks")
    for name, (settings, flaw) in HARMLESS_FLAWS.items():
        judge_beside(name, mean_f1(**settings, **flaw), mean_f1(**settings))
    judge_beside("One redshift for all", mean_f1(pile=1.0, pile_width=0.0), mean_f1(use_z=False))
    for name, flaw in EMPTY_FIELDS.items():
        fields = [mock(seed=seed, field_fraction=1, galaxies=8000, **flaw) for seed in SEEDS]
        count = sum(len(find(field.ra, field.dec, field.z).summary) for field in fields)
        judged(f"{name}: clusters in {len(fields)} random fields", count, "0", count == 0)
    for members in (30_000, 60_000):
        galaxies, truth = giant_among_groups(members)
        result = find(*galaxies)
        right, listed = len(matched(truth, result)[0]), len(result.summary)
        judged(f"{members:,} members among 100 groups", f"{right} right of {listed}", "101", right == listed == 101)


def richness_kept(seeds: Iterable[int], folder: Path | None) -> float:
    """The same clusters' richness with a quarter of the sky in holes, over that without. Masks go in the folder."""
    totals = np.zeros(2)
    for seed in seeds:
        whole, holed = mock(seed=seed), mock(seed=seed, masked=0.25)
        mask = folder and write_mask(folder / "mask.fits", holed, holed.window.coverage)
        true, before = matched(whole.truth, find(whole.ra, whole.dec, whole.z))
        still_true, after = matched(holed.truth, find(holed.ra, holed.dec, holed.z, mask=mask))
        totals += (
            after["RICHNESS"][np.isin(still_true, true)].sum(),
            before["RICHNESS"][np.isin(true, still_true)].sum(),
        )
    return float(totals[0] / totals[1])


def under_a_hole(seed: int, folder: Path | None) -> tuple[float, float, bool]:
    """RICHNESS, COVERAGE and EDGE of a cluster of 90, or zeros if it is lost. The mask goes in the folder."""
    drawn, shares = holed_cluster(seed)
    is_seen = shares(unit_vectors(drawn.ra, drawn.dec)) > 0
    mask = folder and write_mask(folder / "mask.fits", drawn, shares)
    result = find(drawn.ra[is_seen], drawn.dec[is_seen], drawn.z[is_seen], mask=mask)
    true, rows = matched(drawn.truth[is_seen], result)
    return tuple(rows["RICHNESS", "COVERAGE", "EDGE"][true == 0][0]) if 0 in true else (0.0, 0.0, False)


def print_window() -> None:
    targets_heading("Holes")
    with TemporaryDirectory() as scratch:
        for name, folder in (("with the mask", Path(scratch)), ("with no mask", None)):
            kept = richness_kept(HOLE_SEEDS, folder)
            judged(f"A quarter of the sky, {name}: richness kept", kept, "1, to 5%", abs(kept - 1) <= 0.05)
            found = [measures for seed in HOLE_SEEDS if (measures := under_a_hole(seed, folder))[0]]
            richness, coverage, edge = np.mean(found, axis=0)
            measured = f"{len(found)} of {len(HOLE_SEEDS)} found; RICHNESS {richness:.0f}, COVERAGE {coverage:.2f}"
            measured += f", EDGE in {edge:.0%}"
            is_met = abs(richness / 90 - 1) <= 0.15 and edge == 1
            judged(f"2 arcminutes on a cluster of 90, {name}", measured, "90, to 15%, and flagged", is_met)


def _is_within_box(drawn: Mock) -> np.ndarray:
    """A cluster on a mock's edge has all its members inside, so its true richness is not that of a whole one."""
    clusters, box = drawn.clusters, drawn.window.box
    rim = [clusters.centre + side * axis for axis in (clusters.major, clusters.minor) for side in (1, -1)]
    return np.all([box.holds(vectors @ box.frame.T) for vectors in rim], axis=0)


def pulls(seeds: Iterable[int], **settings: object) -> np.ndarray:
    """Rows of RICHNESS and of Z, less the truth and over their errors."""
    parts = []
    for seed in seeds:
        drawn = mock(seed=seed, **settings)
        true, rows = matched(drawn.truth, find(drawn.ra, drawn.dec, drawn.z))
        is_whole = _is_within_box(drawn)[true]
        true, rows = true[is_whole], rows[is_whole]
        truths = {"RICHNESS": drawn.clusters.richness[true], "Z": drawn.clusters.z[true]}
        parts.append([np.asarray((rows[name] - values) / rows[f"{name}_ERR"]) for name, values in truths.items()])
    return np.hstack(parts)


def print_errors() -> None:
    heading("Truth within one error (target: 0.68)", "Clusters", "RICHNESS", "Z")
    for name, settings in ERROR_MOCKS.items():
        both = pulls(SEEDS, **settings)
        row(name, both.shape[1], *np.mean(np.abs(both) <= 1, axis=1))
