"""The YAML in which astropy describes a table's columns and metadata, in ECSV and in Parquet."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml  # type: ignore[import-untyped]

from cluster_cli.catalog.table import Heading


def parse_header(text: str) -> dict[str, Any]:
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_constructor("tag:yaml.org,2002:omap", _ordered_mapping)
    try:
        return dict(yaml.load(text, loader))
    except yaml.constructor.ConstructorError:  # Only astropy's own objects need its slow import.
        from astropy.table.meta import get_header_from_yaml

        return dict(get_header_from_yaml(text.splitlines()))


def _ordered_mapping(loader: Any, node: Any) -> dict[Any, Any]:
    return {key: value for pair in loader.construct_sequence(node, deep=True) for key, value in pair.items()}


def described_heading(entry: Mapping[str, Any], dtype: np.dtype[Any]) -> Heading:
    """From one entry of a header's `datatype`."""
    meta = dict(entry.get("meta") or {})
    about = entry.get("unit"), meta.pop("ucd", None), entry.get("description")
    unit, ucd, description = (str(text or "") for text in about)
    extras = {"meta": meta, "format": entry.get("format")}
    return Heading(str(entry["name"]), dtype, (), unit, ucd, description, extras=extras)
