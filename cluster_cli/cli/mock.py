from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import FILE, format_option, overwrite_option, quiet_option, seed_option
from cluster_cli.errors import UsageError

if TYPE_CHECKING:
    from cluster_cli.sky.mock import MockSettings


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


_survey_option = partial(click.option, type=float)


def _settings(given: dict[str, Any]) -> "MockSettings":
    from dataclasses import fields

    from cluster_cli.sky.mock import MockSettings, SurveySettings
    from cluster_cli.sky.mock.survey_settings import NOT_OF_SURVEYS

    is_survey = "mag_limit" in given
    idle = given.keys() & NOT_OF_SURVEYS if is_survey else given.keys() - {own.name for own in fields(MockSettings)}
    if idle:
        fault = "does not go with --mag-limit, under which haloes settle it" if is_survey else "needs --mag-limit"
        raise UsageError(f"--{min(idle).replace('_', '-')} {fault}")
    return (SurveySettings if is_survey else MockSettings)(**given)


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
@click.option("--ra", type=float, metavar="DEG", help="Of the field's centre.  [default: 150]")
@click.option("--dec", type=float, metavar="DEG", help="Of the field's centre.  [default: 2]")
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
@_survey_option("--mag-limit", metavar="MAG", help="Make a survey of haloes, with magnitudes, to this limit.")
@_survey_option("--k-correction", metavar="K", help="Galaxies are dimmed by K z.  [default: 0.3]")
@_survey_option("--central-slope", metavar="A", help="A heavy halo's central shines as M^A.  [default: 0.25]")
@_survey_option("--central-scatter", metavar="DEX", help="The scatter in that light.  [default: 0.16]")
@_survey_option("--miscentring", metavar="F", help="Centrals' offsets, in R200c.  [default: 0.03]")
@_survey_option("--satellites", metavar="F", help="Times the usual number.  [default: 1]")
@_survey_option("--satellite-slope", metavar="A", help="Their number grows as M^A.  [default: 0.9]")
@_survey_option("--satellite-scatter", metavar="DEX", help="The scatter in that number.  [default: 0.1]")
@_survey_option("--satellite-light", metavar="F", help="Their L* over a central's light.  [default: 0.3]")
@_survey_option("--faint-slope", metavar="A", help="Their Schechter function's.  [default: -1.15]")
@_survey_option("--concentration", metavar="F", help="Theirs over the dark matter's.  [default: 1]")
@_survey_option("--extent", metavar="F", help="How far they reach, in R200c.  [default: 1.6]")
@_survey_option("--velocity-bias", metavar="F", help="Times their usual dispersion.  [default: 1]")
@_survey_option("--quenching", metavar="F", help="The share that clusters turn red.  [default: 0.8]")
@_survey_option("--clustering", metavar="F", help="Times the haloes' usual bias.  [default: 1]")
@seed_option
@format_option
@overwrite_option
@quiet_option
def mock(output: Path, format: str | None, overwrite: bool, quiet: bool, **given: Any) -> None:
    """Simulate a field, with its true clusters in TRUE_ID.

    Give any of --galaxies, --clusters and --size, and the others follow at the default field's crowding.

    --mag-limit makes a flux-limited survey with true masses and centrals instead, which the options after it shape.
    It defaults to --size 3, --z-range 0.005:1 and --z-err 0.0001.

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
    from cluster_cli.sky.mock import MockSurvey, SurveySettings, mock_catalog, mock_survey

    settings = _settings({name: value for name, value in given.items() if value is not None})
    format = output_format(output, format)
    check_outputs([output], [], overwrite)
    with showing_progress(not quiet), staged(overwrite) as stage:
        field = mock_survey(settings) if isinstance(settings, SurveySettings) else mock_catalog(settings)
        columns = [
            Column("RA", field.ra, "deg", "pos.eq.ra;meta.main", "Right ascension"),
            Column("DEC", field.dec, "deg", "pos.eq.dec;meta.main", "Declination"),
            Column("Z", field.z, "", "src.redshift", "Measured redshift"),
            Column("Z_ERR", field.z_err, "", "stat.error;src.redshift", "Its standard error"),
            Column("TRUE_ID", field.truth, "", "meta.id.parent", "True cluster by falling size; -1 field"),
        ]
        if isinstance(field, MockSurvey):
            columns += [
                Column("MAG", field.mag, "mag", "phot.mag;em.opt.R", "Apparent magnitude, like r"),
                Column("COLOUR", field.colour, "mag", "phot.color", "Observed colour, like g - r"),
                Column("TRUE_LOG_M", field.log_mass, "", "phys.mass", "log10 of the halo's M200c, solar, Planck18"),
                Column("TRUE_CENTRAL", field.is_central, "", "meta.code", "Whether it is its halo's central"),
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
