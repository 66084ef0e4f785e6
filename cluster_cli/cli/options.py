"""The options that commands share, each defined once."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(path_type=Path, readable=False)
TABLES = "cluster_cli.tables"  # the key, in the context's `meta`, of the side tables that were asked for


def _group(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda done, option: option(done), reversed(options), command)


def _split_names(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",")) if text else ()


hdu_option = click.option("--hdu", metavar="N|NAME", help="The table to read, where the file has several.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each input.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors (and --json).")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace existing outputs; never the input.")
format_option = click.option("--format", metavar="NAME", help="fits, npy, csv, ecsv, votable or parquet.")
seed_option = click.option("--seed", type=int, default=0, metavar="N", help="The random seed.  [default: 0]")
threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), metavar="N", help="Threads to use.  [default: every core]"
)

# These are the fields of a `Selection`.
selection_options = _group(
    click.option("--ra", metavar="COL", help="The right ascension column, by name or number."),
    click.option("--dec", metavar="COL", help="The declination column."),
    click.option(
        "--angle-unit", type=click.Choice(["deg", "hours", "rad"]), help="Of bare numbers; hours are of RA alone."
    ),
    click.option("--frame", type=click.Choice(["icrs", "fk5", "fk4", "galactic"]), help="Where the file does not say."),
    click.option("--z", metavar="COL", help="The redshift column."),
    click.option("--cz", metavar="COL", help="A velocity column, in place of --z."),
    click.option("--z-err", metavar="COL|VALUE", help="The redshifts' errors."),
    click.option("--z-phot", metavar="COL", help="Photometric redshifts, for the galaxies with no --z."),
    click.option("--z-phot-err", metavar="COL|VALUE", help="Their errors."),
    hdu_option,
    click.option("--columns", metavar="A,B,...", callback=_split_names, help="Cluster these columns, with no sky."),
)
# With the selection, these are all that a `Job` takes.
space_options = _group(
    click.option("--scale", type=click.Choice(["none", "range", "std"]), default="none", help="Rescale --columns."),
    click.option("--use-z", is_flag=True, help="Cluster in redshift too (find and fof always do)."),
    click.option("--cosmology", metavar="NAME", help="An astropy name, or H0=70,Om0=0.3.  [default: Planck18]"),
    seed_option,
)
_output_options = _group(
    click.option("-o", "--output", type=FILE, metavar="FILE", help="The labelled catalog; - is standard output."),
    click.option("--summary", type=FILE, metavar="FILE", help="The table of clusters."),
    click.option("--out-dir", type=FILE, default=".", metavar="DIR", help="The folder for STEM.METHOD.EXT."),
    format_option,
    click.option("--plot", type=FILE, metavar="FILE", help="Draw a figure: .png, .pdf or .svg."),
    click.option("--regions", type=FILE, metavar="FILE", help="Write DS9 regions."),
    overwrite_option,
)
_running_options = _group(
    threads_option,
    click.option("--jobs", type=click.IntRange(1), metavar="N", help="Processes to share fields or tiles between."),
    click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, which shares the files."),
    click.option("--resume", is_flag=True, help="Skip the inputs whose outputs are whole and up to date."),
    click.option("--group-by", metavar="COL", help="Cluster each value of this column as a field of its own."),
    click.option("--tile-size", metavar="ANGLE", help="Work on HEALPix tiles no wider than this."),
    json_option,
    quiet_option,
)


def table_option(name: str, help: str) -> Decorator:
    """`--NAME FILE` asks for the method's side table of that name. The command sees only whether it was given."""

    def remember(ctx: click.Context, param: click.Parameter, path: Path | None) -> bool:
        if path is not None:
            ctx.meta.setdefault(TABLES, {})[name] = path
        return path is not None

    return click.option(f"--{name}", type=FILE, metavar="FILE", callback=remember, help=help)


def clustering_command(build_method: Callable[..., "Method"]) -> click.Command:
    """Make a command of a function that turns the method's own options into a `Method`."""
    command = click.command(build_method)
    own = [param.name for param in command.params]

    @click.command
    @click.argument("catalogs", nargs=-1, required=True, metavar="CATALOG...")
    @_group(selection_options, space_options, _output_options, _running_options)
    def shared(**options: Any) -> None:
        from cluster_cli.cli.running import run_command

        method = build_method(**{name: options.pop(name) for name in own if name})
        run_command(method, options)

    command.params += shared.params
    command.callback = shared.callback
    return command
