"""Clusters as DS9 regions."""

from pathlib import Path

import numpy as np

from cluster_cli.catalog.schema import by_name
from cluster_cli.errors import UsageError
from cluster_cli.report.colours import PALETTE, cluster_colours
from cluster_cli.report.view import View

_HEADER = "# Region file format: DS9 version 4.1\nglobal width=2\nicrs\n"
_ELLIPSE = 'ellipse(%.7f,%.7f,%.2f",%.2f",%.2f) # color=%s text={%d}\n'
_BLOCK_ROWS = 10_000
_LEAST_ARCSEC = 2.0  # so that a lone galaxy or a row of them still shows


def require_sky(has_sky: bool) -> None:
    if not has_sky:
        raise UsageError("--regions marks places on the sky, so it cannot go with --columns")


def write_regions(view: View, path: Path) -> None:
    """An ellipse a cluster, of its own shape and as long as its farthest member is far."""
    require_sky(view.field.is_sky)
    summary = by_name(view.summary)
    major = np.fmax(summary["R_MAX"] * 3600, _LEAST_ARCSEC)
    minor = np.fmax(major * (1 - np.nan_to_num(summary["ELLIPTICITY"])), _LEAST_ARCSEC)
    angle = (np.nan_to_num(summary["PA"]) + 90) % 180  # DS9 counts from west, through north
    colours = np.array(PALETTE, object)[cluster_colours(view)]
    every = summary["RA"], summary["DEC"], major, minor, angle, colours, summary["ID"]
    n_filled = np.count_nonzero(summary["N"])  # Empty targets come last.
    columns = [column[:n_filled] for column in every]
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write(_HEADER)
        for start in range(0, n_filled, _BLOCK_ROWS):
            block = (column[start : start + _BLOCK_ROWS].tolist() for column in columns)
            file.writelines(_ELLIPSE % row for row in zip(*block, strict=True))
