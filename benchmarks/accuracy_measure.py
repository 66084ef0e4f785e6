"""`measure` against its targets: python -m benchmarks.accuracy_measure [LETTER...], of the ECO mocks to use.

Its constants were chosen on mock a alone.
"""

import sys
import time

import numpy as np
from astropy.table import Table

from benchmarks.accuracy_real import read
from benchmarks.finding import mpc_from, places
from benchmarks.tables import judged, row, targets_heading
from cluster_cli import Finder, Measurer, cluster
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.kinematics import kinematics
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.haloes import Haloes
from cluster_cli.sky.mock import MockSettings, mock_catalog

ABELL = Table(
    rows=[("Abell 2052", 229.190, 7.000, 0.035, 666), ("Abell 2063", 230.758, 8.639, 0.035, 862)],
    names=("NAME", "RA", "DEC", "Z", "PUBLISHED"),
)
ECO_COSMOLOGY, LEAST_LOG_MASS = "H0=100,Om0=0.31", 13.6


def print_measure(letters: str = "a") -> None:
    targets_heading("measure")
    _abell()
    _eco(letters)
    _million()


def _abell() -> None:
    field = read("fields/A2052_nsa.fits")
    for target, centre in zip(ABELL, places(ABELL), strict=True):
        cut_out = field[mpc_from(places(field), centre, target["Z"]) < 1.5]
        for name, galaxies in (("the whole field", field), ("a 1.5 Mpc cut-out", cut_out)):
            sigma = cluster(galaxies, Measurer(at=(target["RA"], target["DEC"]))).summary["SIGMA_V"][0]
            found = cluster(galaxies, Finder()).summary
            blind = found["SIGMA_V"][np.argmax(places(found) @ centre)]
            is_met = abs(sigma / target["PUBLISHED"] - 1) < 0.1 and np.isclose(sigma, blind)
            measured = f"{sigma:.0f} km/s (find: {blind:.0f})"
            judged(f"{target['NAME']}, from {name}", measured, f"{target['PUBLISHED']} within 10%", is_met)


def _eco(letters: str) -> None:
    misses = np.hstack([_eco_misses(read(f"truth/eco_haloes_{letter}.fits")) for letter in letters])
    (dynamical, _, _), name = misses, f"ECO {', '.join(letters)}, {misses.shape[1]} haloes"
    scatter, bias, n_wild = _scatter(dynamical), np.nanmedian(dynamical), np.count_nonzero(~(abs(dynamical) < 1))
    judged(f"{name}: scatter of LOG_MASS_DYN", f"{scatter:.2f}", "0.17", scatter <= 0.17)
    judged("Its bias", f"{bias:+.2f}", "within 0.1", abs(bias) <= 0.1)
    judged("Blank, or missed by 1 dex", n_wild, "0", n_wild == 0)
    for name, values in zip(("The same from the true members' motions", "LOG_MASS"), misses[1:], strict=True):
        row(f"{name}: scatter, bias", f"{_scatter(values):.2f}, {np.nanmedian(values):+.2f}", "", "")


def _eco_misses(mock: Table) -> np.ndarray:
    """In dex, by halo: of LOG_MASS_DYN, of the same relation given the true members, and of LOG_MASS."""
    centrals = mock[(mock["TRUE_CENTRAL"] > 0) & (mock["TRUE_LOG_M"] > LEAST_LOG_MASS)]
    method = Measurer(targets=centrals["RA", "DEC", "Z"], mass_def="200m")
    summary = cluster(mock["RA", "DEC", "Z", "ABSMAG_R"], method, cosmology=ECO_COSMOLOGY).summary
    summary.sort("TARGET")
    members = [np.flatnonzero(mock["TRUE_ID"] == halo) for halo in centrals["TRUE_ID"]]
    true = kinematics(
        np.array(mock["Z"], float), None, Grouped(np.hstack(members), np.array([*map(len, members)])), False
    )
    ideal = Haloes(Cosmology.of(ECO_COSMOLOGY)).dynamical_mass(true.sigma_v, true.z, "200m")
    return np.array([summary["LOG_MASS_DYN"], ideal, summary["LOG_MASS"]]) - np.array(centrals["TRUE_LOG_M"])


def _scatter(misses: np.ndarray) -> float:
    """Half of the 16 to 84% range."""
    return float(np.ptp(np.nanquantile(misses, [0.16, 0.84])) / 2)


def _million() -> None:
    mock = mock_catalog(MockSettings(galaxies=10**6, z_error=1e-4))
    galaxies = Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z})
    chosen = np.random.default_rng(0).choice(mock.truth.max() + 1, 1000, replace=False)
    members = galaxies[np.isin(mock.truth, chosen)]
    targets = members.group_by(mock.truth[np.isin(mock.truth, chosen)]).groups.aggregate(np.median)
    started = time.perf_counter(), time.process_time()
    result = cluster(galaxies, Measurer(targets=targets))
    seconds, cpu = time.perf_counter() - started[0], time.process_time() - started[1]
    measured = f"{seconds:.1f} s ({cpu:.1f} of CPU), {result.statistics['n_detected']} detected"
    judged("A thousand targets in a million galaxies", measured, "under 20 s", seconds < 20)


if __name__ == "__main__":
    print_measure("".join(sys.argv[1:]) or "a")
