"""The YAML by which astropy knows a table's columns and metadata, in ECSV and in Parquet."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any

import yaml  # type: ignore[import-untyped]

from cluster_cli.catalog.table import Catalog, Heading


def described(table: Catalog, headings: Sequence[Heading] = ()) -> list[str]:
    """As lines. `headings` stand in for the table's own."""
    columns = [(_column if heading.extras else _plain_column)(heading) for heading in headings or table.headings]
    rest = _dumped({"meta": dict(table.meta), "schema": "astropy-2.0"})
    return "".join(["datatype:\n", *columns, rest]).splitlines()


def _dumped(value: object) -> str:
    dump = partial(yaml.dump, value, default_flow_style=None, sort_keys=False, width=1 << 30)
    try:
        text: str = dump(Dumper=_dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)))
    except yaml.representer.RepresenterError:  # Only an input's own metadata needs astropy's slow import.
        from astropy.io.misc.yaml import AstropyDumper

        text = dump(Dumper=_dumper(AstropyDumper))
    return text


def _column(heading: Heading) -> str:
    datatype = heading.dtype.name if heading.dtype.kind in "biufc" else "string"
    entry: dict[str, Any] = {"name": heading.name, "unit": heading.unit, "datatype": datatype}
    if not heading.is_scalar:
        axes = "null" if heading.is_ragged else ",".join(map(str, heading.shape))
        subtype = f"{'str' if datatype == 'string' else datatype}[{axes}]" if axes else "json"
        entry |= {"datatype": "string", "subtype": subtype}
    meta = {**heading.extras.get("meta", {}), **({"ucd": heading.ucd} if heading.ucd else {})}
    entry |= {"description": heading.description, "format": heading.extras.get("format"), "meta": meta}
    return _dumped([{key: value for key, value in entry.items() if value}])


_plain_column = lru_cache(1024)(_column)  # The summaries of a batch share their columns.


@cache
def _dumper(base: type) -> Any:
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(OrderedDict, dumper.represent_dict)
    dumper.add_representer(str, _on_one_line)
    return dumper


def _on_one_line(dumper: Any, text: str) -> Any:
    """ECSV's readers drop the blank lines by which YAML would write a line break."""
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if "\n" in text else None)
