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


class Option(click.Option):
    """One that commands share, which help lists under a heading."""

    def __init__(self, *names: Any, section: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.section = section


class Command(click.Command):
    """Its help has its own options first, and then the shared ones by section."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *_SECTIONS)}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections[getattr(param, "section", "Options" if param in self.params else "Running")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


_SECTIONS = "Reading the catalog", "Clustering", "Outputs", "Many fields and large surveys", "Running"
_reading, _clustering, output_option, _surveys, running_option = (
    functools.partial(click.option, cls=Option, section=title) for title in _SECTIONS
)


def _group(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda done, option: option(done), reversed(options), command)


def _split_names(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",")) if text else ()


hdu_option = _reading("--hdu", metavar="N|NAME", help="The table to read, where the file has several.")
where_option = _reading("--where", metavar="EXPR", help='Use only these rows, as in "mag_r < 21 and flags == 0".')
json_option = running_option("--json", "as_json", is_flag=True, help="Print one line of JSON for each input.")
quiet_option = running_option("-q", "--quiet", is_flag=True, help="Print no progress, notes or tables.")
overwrite_option = output_option("--overwrite", is_flag=True, help="Replace existing outputs; never the input.")
title_option = output_option("--title", metavar="TEXT", help="The figure's title; '' for none.  [default: the file]")
format_option = output_option("--format", metavar="NAME", help="fits, npy, csv, ecsv, votable or parquet.")
seed_option = _clustering("--seed", type=int, default=0, metavar="N", help="The random seed.  [default: 0]")
threads_option = running_option(
    "--threads", type=click.IntRange(1, 1024), metavar="N", help="Threads to use.  [default: every core]"
)


def cosmology_option(option: Callable[..., Decorator]) -> Decorator:
    return option("--cosmology", metavar="NAME", help="An astropy name, or H0=70,Om0=0.3.  [default: Planck18]")


def list_options(prefix: str, name: str) -> Decorator:
    """How one of several lists of clusters is read."""
    units, frames = click.Choice(["deg", "hours", "rad"]), click.Choice(["icrs", "fk5", "fk4", "galactic"])
    return _group(
        _reading(f"--{prefix}ra", metavar="COL", help=f"{name}'s right ascension column, by name or number."),
        _reading(f"--{prefix}dec", metavar="COL", help="Its declination column."),
        _reading(f"--{prefix}angle-unit", type=units, help="Of its bare positions."),
        _reading(f"--{prefix}frame", type=frames, help="Used if it names none."),
        _reading(f"--{prefix}z", metavar="COL", help="Its redshift column."),
        _reading(f"--{prefix}cz", metavar="COL", help="A velocity column, in place of that."),
        _reading(f"--{prefix}hdu", metavar="N|NAME", help="Its table, where the file has several."),
        _reading(f"--{prefix}where", metavar="EXPR", help='Use only these rows of it, as in "Z < 0.5".'),
    )


# Each is named after a field of `Selection` or of `Request`.
selection_options = _group(
    _reading("--ra", metavar="COL", help="The right ascension column, by name or number."),
    _reading("--dec", metavar="COL", help="The declination column."),
    _reading(
        "--angle-unit", type=click.Choice(["deg", "hours", "rad"]), help="Of bare positions; hours are of RA alone."
    ),
    _reading("--frame", type=click.Choice(["icrs", "fk5", "fk4", "galactic"]), help="Used if the file names none."),
    _reading("--z", metavar="COL", help="The redshift column."),
    _reading("--cz", metavar="COL", help="A velocity column, in place of --z."),
    _reading("--z-err", metavar="COL|VALUE", help="The redshifts' errors."),
    _reading("--z-phot", metavar="COL", help="Photometric redshifts, for the galaxies with no --z."),
    _reading("--z-phot-err", metavar="COL|VALUE", help="Their errors."),
    hdu_option,
    _reading("--columns", metavar="A,B,...", callback=_split_names, help="Cluster these columns, with no sky."),
    where_option,
)
window_options = _group(
    _reading(
        "--mask", type=FILE, metavar="FILE", help="Where the survey looked: a HEALPix or HealSparse map, or a MOC."
    ),
    _reading("--randoms", type=FILE, metavar="FILE", help="The same, as a catalog of random points."),
)
light_options = _group(
    _reading("--mag", metavar="COL", help="Magnitudes or fluxes; MAG[2] picks from a vector.  [default: by name]"),
    _reading("--no-mag", is_flag=True, help="Use no magnitudes, even if there are some."),
    _reading("--colour", metavar="COL|A-B", help="A colour, or the two bands that make it."),
)
mass_option = click.option(
    "--mass-def",
    type=click.Choice(["200c", "200m", "500c"]),
    default="200c",
    help="Masses are within so many times the critical or the mean density.  [default: 200c]",
)
space_options = _group(
    _clustering("--scale", type=click.Choice(["none", "range", "std"]), default="none", help="Rescale --columns."),
    _clustering("--use-z", is_flag=True, help="Cluster in redshift too."),
    cosmology_option(_clustering),
    seed_option,
)
_output_options = _group(
    output_option("-o", "--output", type=FILE, metavar="FILE", help="The labelled catalog; - is standard output."),
    output_option("--summary", type=FILE, metavar="FILE", help="The table of clusters.  [default: beside the catalog]"),
    output_option(
        "--out-dir", type=FILE, default=".", metavar="DIR", help="The folder for the catalog, STEM.METHOD.EXT."
    ),
    format_option,
    output_option("--plot", type=FILE, metavar="FILE", help="Draw a figure: .png, .pdf or .svg."),
    title_option,
    output_option("--regions", type=FILE, metavar="FILE", help="Write DS9 regions."),
    overwrite_option,
)
_running_options = _group(
    threads_option,
    _surveys("--jobs", type=click.IntRange(1), metavar="N", help="Processes to share fields or tiles between."),
    _surveys("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, which shares the files."),
    _surveys("--resume", is_flag=True, help="Skip the inputs whose outputs are whole and up to date."),
    _surveys("--group-by", metavar="COL", help="Cluster each value of this column as a field of its own."),
    _surveys("--tile-size", metavar="ANGLE", help="Work on HEALPix tiles no wider than this."),
    json_option,
    quiet_option,
)


def table_option(name: str, help: str, flag: str = "") -> Decorator:
    """`--NAME FILE` asks for the method's side output of that name. The command sees only whether it was given."""

    def remember(ctx: click.Context, param: click.Parameter, path: Path | None) -> bool:
        if path is not None:
            ctx.meta.setdefault(TABLES, {})[name] = path
        return path is not None

    return click.option(flag or f"--{name}", name, type=FILE, metavar="FILE", callback=remember, help=help)


def clustering_command(
    *unused: str, window: bool = False, light: bool = False
) -> Callable[[Callable[..., "Method"]], click.Command]:
    """Makes a command of a function that turns the method's own options into a `Method`.

    The `unused` shared options are of no use to it. Its help leaves them out, but it parses them as the others do.
    A method that uses the survey's `window` also takes --mask and --randoms, and one that uses `light`
    takes --mag, --no-mag and --colour.
    """

    def decorate(build_method: Callable[..., "Method"]) -> click.Command:
        command = click.command(cls=Command)(build_method)
        own = [param.name for param in command.params]

        @click.command
        @(window_options if window else _group())
        @(light_options if light else _group())
        @click.argument("catalogs", nargs=-1, required=True, metavar="CATALOG...")
        @_group(selection_options, space_options, _output_options, _running_options)
        def shared(**options: Any) -> None:
            from cluster_cli.cli.running import run_command

            method = build_method(**{name: options.pop(name) for name in own if name})
            run_command(method, options)

        for param in shared.params:
            if isinstance(param, Option):
                param.hidden = param.opts[-1] in unused
        command.params += shared.params
        command.callback = shared.callback
        return command

    return decorate
