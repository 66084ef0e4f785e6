"""The `info` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import FILE, Command, json_option, selection_options
from cluster_cli.errors import ClusterError, UsageError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cluster_cli.catalog.selection import Selection


@click.command(cls=Command)
@click.argument("catalogs", nargs=-1, required=True, type=FILE, metavar="CATALOG...")
@selection_options
@json_option
def info(catalogs: tuple[Path, ...], as_json: bool, **selected: Any) -> None:
    """Show what a catalog holds and how it would be read.

    \b
    Example:
      cluster-cli info field.fits
    """
    import json

    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.terminal import printable, tell

    selection, failed = Selection(**selected), False
    for path in catalogs:
        facts: dict[str, Any] = {"input": str(path)}
        try:
            _gather(facts, path, selection, len(catalogs) > 1)
        except UsageError:
            raise
        except ClusterError as error:
            facts["error"], failed = f"{path}: {error}", True
        if as_json:
            click.echo(json.dumps(facts))
        elif "tables" in facts:
            for label, text in _lines(facts):
                click.echo(f"{label:11}{printable(text).replace(chr(10), ' ')}".rstrip())
        if "error" in facts:
            tell(f"Error: {facts['error']}")
    click.get_current_context().exit(int(failed))


def _gather(facts: dict[str, Any], path: Path, selection: "Selection", is_one_of_many: bool) -> None:
    """Step by step, so that a file whose columns are in doubt still shows what there is to choose from."""
    from dataclasses import asdict

    from cluster_cli.catalog.overview import overview
    from cluster_cli.catalog.positions import choose_columns
    from cluster_cli.catalog.reading import choose_table, read_tables
    from cluster_cli.catalog.selection import columns_and_settings

    tables = read_tables(path)
    facts["format"] = tables[0].format
    facts["tables"] = [
        {"hdu": table.number, "name": table.title, "n_rows": table.n_rows, "n_columns": len(table.names)}
        for table in tables
    ]
    catalog = choose_table(tables, selection)
    facts |= {"hdu": catalog.number, "n_rows": catalog.n_rows, "record": catalog.record}
    facts["schema"] = [{"name": h.name, "type": h.type_name, "unit": h.unit, "ucd": h.ucd} for h in catalog.headings]
    if is_one_of_many:
        selection.require_testable(catalog)
    if selection.columns:
        facts["columns"] = {f"axis {n}": catalog.heading(name).name for n, name in enumerate(selection.columns, 1)}
        facts["n_excluded"] = int(selection.excludes(catalog).sum())
        return
    columns = choose_columns(catalog, selection, need_redshifts=False)
    seen = overview(catalog, columns)
    names, settings = columns_and_settings(columns.chosen)
    facts |= {"columns": names, **({"parameters": settings} if settings else {}), **asdict(seen), "extent": seen.extent}
    facts["n_skipped"] = catalog.n_rows - seen.n_usable - seen.n_excluded


def _lines(facts: dict[str, Any]) -> "Iterator[tuple[str, str]]":
    yield "File", f"{facts['input']} ({facts['format']})"
    for table in facts["tables"]:
        size = f"{table['n_rows']:,} rows, {table['n_columns']} columns"
        taken = " (taken)" if table["hdu"] == facts.get("hdu") and len(facts["tables"]) > 1 else ""
        yield f"Table {table['hdu']}", f"{table['name'] + ': ' if table['name'] else ''}{size}{taken}"
    rows = [[str(number), *column.values()] for number, column in enumerate(facts.get("schema", ()), 1)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        yield "Columns" if row is rows[0] else "", "  ".join(map(str.ljust, row, widths))
    if record := facts.get("record"):
        yield "Made by", str(record.get("command") or f"cluster-cli {record.get('method')}")
    if "columns" in facts:
        chosen = facts["columns"] | facts.get("parameters", {})
        shown = {role: " to ".join(value) if isinstance(value, list) else value for role, value in chosen.items()}
        yield "Read as", ", ".join(f"{role} = {value}" for role, value in shown.items())
    if facts.get("n_excluded"):
        yield "Excluded", f"{facts['n_excluded']:,} rows, by --where"
    if "n_usable" not in facts:
        return
    yield "Rows", f"{facts['n_usable']:,} usable, {facts['n_skipped']:,} unusable"
    if facts["extent"]:
        box = "RA {:.4f} to {:.4f}, Dec {:+.4f} to {:+.4f} ({:.3g} x {:.3g} degrees)"
        yield "Footprint", box.format(*facts["ra_range"], *facts["dec_range"], *facts["extent"])
    span = facts["z_range"] and "{:.4g} to {:.4g}, for {:,} rows".format(*facts["z_range"], facts["n_redshifts"])
    yield "Redshifts", span or "none taken"
    for note in facts["notes"]:
        yield "Note", note
