from pathlib import Path
from typing import Any

import click

from cluster_cli.cli.options import (
    FILE,
    Command,
    output_option,
    overwrite_option,
    quiet_option,
    running_option,
    selection_options,
    space_options,
    threads_option,
    title_option,
)
from cluster_cli.cli.scoring import field_value_option, min_members_option, naming


@click.command(cls=Command)
@click.argument("catalog", type=FILE)
@click.option("--truth", metavar="COL", help="Score against this column.  [default: compare the methods]")
@min_members_option
@field_value_option
@click.option("--methods", metavar="A,B,...", help="Run only these.  [default: all]")
@click.option("--no-z", is_flag=True, help="Hide the redshifts from every method.")
@selection_options
@space_options
@output_option("-o", "--output", type=FILE, metavar="FILE", help="The table.  [default: STEM.compare.ecsv]")
@output_option("--plot", type=FILE, metavar="FILE", help="The figure.  [default: STEM.compare.png]")
@title_option
@output_option("--out-dir", type=FILE, default=".", metavar="DIR", help="The folder for those defaults.")
@overwrite_option
@threads_option
@running_option("--json", "as_json", is_flag=True, help="Print one line of JSON in place of the table.")
@quiet_option
def compare(catalog: Path, output: Path | None, plot: Path | None, out_dir: Path, **options: Any) -> None:
    """Run every method on one catalog, and show them side by side.

    \b
    Example:
      cluster-cli compare field.fits --truth TRUE_ID
    """
    import json

    from cluster_cli.catalog.reading import catalog_stem
    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.terminal import print_table, showing_progress, tell
    from cluster_cli.kernels.threads import using_threads
    from cluster_cli.run.comparison import METHODS, ComparisonRequest, compare_file

    methods = [name.strip().lower() for name in options["methods"].split(",")] if options["methods"] else METHODS
    scoring = (options[name] for name in ("truth", "field_value", "min_members", "no_z"))
    request = ComparisonRequest(Selection.of(options), options["seed"], tuple(dict.fromkeys(methods)), *scoring)
    output = output or out_dir / f"{catalog_stem(catalog)}.compare.ecsv"
    plot = plot or out_dir / f"{catalog_stem(catalog)}.compare.png"
    with naming(catalog), using_threads(options["threads"]), showing_progress(not options["quiet"]):
        result = compare_file(catalog, request, output, plot, options["overwrite"], options["title"])

    if not options["quiet"]:
        for note in result.notes:
            tell(f"Note: {note}")
        tell(f"Wrote {output}, {plot}")
    if options["as_json"]:
        files = {"input": str(catalog), "output": str(output), "plot": str(plot), "truth": request.truth}
        click.echo(
            json.dumps({**files, "n_excluded": result.n_excluded, "methods": [*map(result.facts, result.entries)]})
        )
    elif not options["quiet"] and str(output) != "-":
        print_table(result.table())
