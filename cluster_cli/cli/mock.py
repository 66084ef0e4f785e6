from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cluster_cli.cli.options import FILE, format_option, overwrite_option, quiet_option, seed_option


def _pair(number: Callable[[str], float], separator: str) -> Callable[..., tuple[float, float] | None]:
    """Reads two numbers, or one that stands for both."""

    def parse(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[float, float] | None:
        if text is None:
            return None
        first, found, second = text.lower().partition(separator)
        try:
            return number(first), number(second if found else first)
        except ValueError:
            raise click.BadParameter(f"{text!r} is not of the form {param.metavar}") from None

    return parse


def _degrees(text: str) -> float:
    from cluster_cli.sky.lengths import Length

    if (length := Length.parse(text)).is_physical:
        raise ValueError(text)
    return length.degrees


@click.command
@click.argument("output", type=FILE)
@click.option("-n", "--galaxies", type=int, metavar="N", help="The exact number, before any is lost or repeated.")
@click.option("--clusters", type=int, metavar="N", help="The number of clusters.  [default: 24]")
@click.option(
    "--size",
    metavar="WIDTH[xHEIGHT]",
    callback=_pair(_degrees, "x"),
    help="Degrees, up to 360x180.  [default: 0.8]",
)
@click.option("--ra", type=float, metavar="DEG", help="The field's centre.  [default: 150]")
@click.option("--dec", type=float, metavar="DEG", help="[default: 2]")
@click.option("--holes", type=int, metavar="N", help="Round gaps that galaxies avoid.  [default: 0]")
@click.option("--field-fraction", type=float, metavar="F", help="The share of field galaxies.  [default: 0.6]")
@click.option("--richness", metavar="MIN:MAX", callback=_pair(int, ":"), help="Members.  [default: 20:300]")
@click.option("--richness-slope", type=float, metavar="A", help="dN/dn falls as n^-A.  [default: 1.5]")
@click.option("--radius", type=float, metavar="MPC", help="Of a cluster of 100 members.  [default: 1]")
@click.option("--profile", metavar="NAME", help="nfw, king, plummer, gaussian or mixed.  [default: mixed]")
@click.option("--ellipticity", type=float, metavar="E", help="The largest 1 - b/a.  [default: 0.5]")
@click.option("--z-range", metavar="MIN:MAX", callback=_pair(float, ":"), help="Of the clusters.  [default: 0.15:0.6]")
@click.option("--z-err", "z_error", type=float, metavar="S", help="Errors of S (1 + z).  [default: 0.015]")
@click.option("--outliers", type=float, metavar="F", help="The share of wild redshifts.  [default: 0]")
@click.option("--missing", type=float, metavar="F", help="The share of blank redshifts.  [default: 0]")
@click.option("--lumpiness", type=float, metavar="F", help="The share of members in subclumps.  [default: 0]")
@click.option("--pointings", type=int, metavar="N", help="Observe only N separate circles.  [default: 0]")
@click.option("--masked", type=float, metavar="F", help="The share of sky lost, with its members.  [default: 0]")
@click.option("--mask-radius", type=float, metavar="ARCMIN", help="Of each such mask.  [default: 2]")
@click.option("--cutout", type=float, metavar="MPC", help="Observe only this far around the richest cluster.")
@click.option(
    "--shallow", type=float, metavar="F", help="The share of distant galaxies lost in the west.  [default: 0]"
)
@click.option("--shallow-area", type=float, metavar="F", help="That part's share of the field.  [default: 0.5]")
@click.option("--repeats", type=float, metavar="F", help="The share of galaxies listed twice.  [default: 0]")
@click.option("--repeat-offset", type=float, metavar="ARCSEC", help="Between the two listings.  [default: 0.1]")
@click.option("--position-step", type=float, metavar="DEG", help="Round RA and Dec to this.  [default: 0]")
@click.option("--z-step", type=float, metavar="DZ", help="Round redshifts to this.  [default: 0]")
@click.option("--pile", type=float, metavar="F", help="The share of redshifts piled at one value.  [default: 0]")
@click.option("--pile-z", type=float, metavar="Z", help="That value.  [default: 0.4]")
@click.option("--pile-width", type=float, metavar="DZ", help="The scatter about it.  [default: 0.004]")
@seed_option
@format_option
@overwrite_option
@quiet_option
def mock(output: Path, format: str | None, overwrite: bool, quiet: bool, **given: Any) -> None:
    """Simulate a field, with its true clusters in TRUE_ID.

    Give any of --galaxies, --clusters and --size, and the others follow at the default field's crowding.

    \b
    Example:
      cluster-cli mock field.fits --galaxies 100000 --ra 0 --dec -30
    """
    from dataclasses import asdict

    import numpy as np

    from cluster_cli import __version__
    from cluster_cli.catalog.formats import output_format
    from cluster_cli.catalog.safe import check_outputs, staged
    from cluster_cli.catalog.schema import Column
    from cluster_cli.catalog.writing import write_table
    from cluster_cli.cli.terminal import showing_progress, tell
    from cluster_cli.sky.mock import MockSettings, mock_catalog

    settings = MockSettings(**{name: value for name, value in given.items() if value is not None})
    format = output_format(output, format)
    check_outputs([output], [], overwrite)
    with showing_progress(not quiet), staged(overwrite) as stage:
        field = mock_catalog(settings)
        columns = [
            Column("RA", field.ra, "deg", "pos.eq.ra;meta.main", "Right ascension"),
            Column("DEC", field.dec, "deg", "pos.eq.dec;meta.main", "Declination"),
            Column("Z", field.z, "", "src.redshift", "Measured redshift"),
            Column("Z_ERR", field.z_err, "", "stat.error;src.redshift", "Its standard error"),
            Column("TRUE_ID", field.truth, "", "meta.id.parent", "True cluster by falling size; -1 field"),
        ]
        record = {
            "version": __version__,
            "method": "mock",
            "parameters": asdict(settings),
            "seed": settings.seed,
        }
        write_table(columns, stage(output), format, record)
    if not quiet:
        observed = np.count_nonzero(np.bincount(field.truth[field.truth >= 0]))
        counts = f"clusters: {observed:,}, field galaxies: {(field.truth < 0).sum():,}"
        tell(f"Wrote {output} (rows: {len(field.truth):,}, {counts})")
