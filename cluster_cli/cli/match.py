from pathlib import Path
from typing import Any

import click

from cluster_cli.cli.options import (
    FILE,
    Command,
    cosmology_option,
    format_option,
    json_option,
    list_options,
    output_option,
    overwrite_option,
    quiet_option,
    window_options,
)
from cluster_cli.cli.scoring import json_line, require_option

_BRIEF = ("COMPLETENESS", "PURITY", "N_MATCHED", "N_CHANCE", "OFFSET_*", "DZ_*")


@click.command(cls=Command)
@click.argument("found", type=FILE)
@click.argument("known", type=FILE)
@click.option("--radius", metavar="LENGTH", help="The largest offset.  [default: 0.5Mpc; with no redshifts, 2arcmin]")
@click.option("--dz", type=float, metavar="DZ", help="Redshifts agree within DZ (1 + z).  [default: 0.03]")
@click.option("--no-z", is_flag=True, help="Read no redshifts.")
@click.option("--by", metavar="COL|A,B", help="Bin by this column, or by A of FOUND and B of KNOWN.  [default: a size]")
@click.option("--bins", metavar="A,B,...", help="The edges of those bins.")
@click.option("--z-bins", metavar="A,B,...", help="The edges of the bins of redshift.")
@require_option
@cosmology_option(click.option)
@list_options("", "FOUND")
@list_options("known-", "KNOWN")
@window_options
@output_option("-o", "--output", type=FILE, metavar="FILE", help="Pairs and unmatched.  [default: STEM.match.ecsv]")
@output_option("--out-dir", type=FILE, default=".", metavar="DIR", help="The folder for it.")
@format_option
@output_option("--plot", type=FILE, metavar="FILE", help="Draw a figure: .png, .pdf or .svg.")
@output_option("--title", metavar="TEXT", help="The figure's title; '' for none.  [default: the files]")
@overwrite_option
@json_option
@quiet_option
def match(found: Path, known: Path, as_json: bool, quiet: bool, overwrite: bool, **options: Any) -> None:
    """Pair two lists of clusters, for completeness and purity.

    \b
    Example:
      cluster-cli match field.find.summary.ecsv xray.fits --radius 1Mpc --plot match.png
    """
    from dataclasses import asdict

    from cluster_cli.catalog.formats import STANDARD_STREAM
    from cluster_cli.cli.terminal import print_table, tell
    from cluster_cli.errors import ClusterError, UsageError
    from cluster_cli.run.matching import MatchPaths, MatchRequest
    from cluster_cli.run.requirement import Requirement, score_columns

    is_piped = options["output"] == STANDARD_STREAM
    if is_piped and as_json:
        raise UsageError("--json needs standard output to itself; give -o a file")
    requirement, request = Requirement.of(options["require"]), MatchRequest.of(found, known, options)
    paths = MatchPaths.checked(
        request, options["output"], options["out_dir"], options["format"], options["plot"], overwrite
    )
    matching = request.run()
    scores = asdict(matching.outcome.scores)
    failure = requirement.failure(scores)  # A mistake in it leaves no files.
    matching.write(paths, overwrite, options["title"])

    if not quiet:
        for note in matching.notes:
            tell(f"Note: {note}")
        tell(matching.outcome.story)
        tell(f"Wrote {', '.join(map(str, paths.all))}")
    if as_json:
        files = {"input": found, "known": known, "output": paths.pairs, "bins": paths.bins, "plot": paths.plot}
        facts = {name: path and str(path) for name, path in files.items()} | scores
        settings = {"parameters": matching.record["parameters"], "notes": matching.notes}
        excluded = {"n_excluded": matching.outcome.found.clusters.n_excluded}
        excluded["n_known_excluded"] = matching.outcome.known.clusters.n_excluded
        click.echo(json_line(facts | excluded | settings | ({"error": failure} if failure else {})))
    elif not (quiet or is_piped):
        print_table(score_columns(scores), brief=_BRIEF)
    if failure:
        raise ClusterError(failure)
