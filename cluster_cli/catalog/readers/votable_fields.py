"""What a VOTable's FIELD, as astropy gives it, says of its cells in any encoding."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster_cli.catalog.readers.arrow import from_numbers

NUMBERS = {"boolean": pa.bool_(), "unsignedByte": pa.uint8(), "short": pa.int16(), "int": pa.int32()}
NUMBERS |= {"long": pa.int64(), "float": pa.float32(), "double": pa.float64()}


class UnusualRowsError(Exception):
    """The rows need a full XML parser, to be read or to be refused."""


def is_scalar(field: Any) -> bool:
    if field.datatype in ("char", "unicodeChar"):
        return "x" not in (field.arraysize or "")
    return field.datatype in NUMBERS and not field.arraysize


def without_null_value(values: Any, field: Any) -> Any:
    if field.values.null is None or field.datatype == "boolean":
        return values
    null = from_numbers(np.array([field.values.null])).cast(values.type)[0]
    return pc.if_else(pc.equal(values, null), pa.NA, values)
