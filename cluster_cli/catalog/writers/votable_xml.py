"""The text of VOTable elements, and their place in a document that is otherwise copied untouched."""

import math
import re
from collections.abc import Iterable
from html import escape

from cluster_cli.catalog.table import Heading, on_one_line

_DATATYPES = {"b1": "boolean", "u1": "unsignedByte", "i1": "short", "i2": "short", "u2": "int", "i4": "int"}
_DATATYPES |= {"u4": "long", "i8": "long", "u8": "long", "f2": "float", "f4": "float", "f8": "double"}
# XML folds white space, and has no way to hold other control characters.
_CONTROLS = {code: f"&#{code};" if chr(code) in "\t\n\r" else f"\\x{code:02x}" for code in range(32)}
_SYSTEMS = {"icrs": "ICRS", "fk4": "eq_FK4", "fk5": "eq_FK5", "galactic": "galactic", "supergalactic": "supergalactic"}
_HIDDEN = rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>"
_TABLE = re.compile(rb"(?s)%b|(<TABLE\b[^>]*/>|<TABLE\b.*?</TABLE>)" % _HIDDEN)
_PART = re.compile(rb"(?s)%b|<(DATA)\b.*</DATA>|<(FIELD)\b(?:[^>\"]|\"[^\"]*\")*?(?:/>|>.*?</FIELD>)\s*" % _HIDDEN)


def escaped(text: str) -> str:
    return escape(text).translate(_CONTROLS) if re.search(r'[&<>"\x00-\x1f]', text) else text


def encoded(elements: Iterable[str]) -> bytes:
    """In ASCII, which suits a document of any encoding."""
    return "".join(f"{element}\n" for element in elements).encode("ascii", "xmlcharrefreplace")


def field(heading: Heading, is_unicode: bool = False) -> str:
    datatype = _DATATYPES.get(heading.dtype.str[1:], "unicodeChar" if is_unicode else "char")
    is_open = heading.is_ragged or datatype in ("char", "unicodeChar")
    arraysize = "*" if is_open else "x".join(map(str, reversed(heading.shape)))
    attributes = {"name": on_one_line(heading.name), "datatype": datatype, "arraysize": arraysize}
    attributes |= {"unit": heading.unit, "ucd": heading.ucd, "ref": _system_id(heading)}
    tag = " ".join(f'{key}="{escaped(value)}"' for key, value in attributes.items() if value)
    description = f"<DESCRIPTION>{escaped(heading.description)}</DESCRIPTION>" if heading.description else ""
    return f"<FIELD {tag}>{description}</FIELD>"


def coordinate_system(heading: Heading) -> str:
    """The COOSYS that the column's FIELD refers to, if it has a frame."""
    if not (name := _system_id(heading)):
        return ""
    meta = heading.extras["meta"]
    equinox = f' equinox="{escaped(str(meta["equinox"]))}"' if meta.get("equinox") else ""
    return f'<COOSYS ID="{name}" system="{_SYSTEMS[meta["frame"]]}"{equinox}/>'


def _system_id(heading: Heading) -> str:
    meta = heading.extras.get("meta", {})
    return (
        re.sub(r"\W", "_", f"{meta['frame']}_{meta.get('equinox', '')}") if str(meta.get("frame")) in _SYSTEMS else ""
    )


def parameter(name: str, value: object) -> str:
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    datatype = f'"{"char" if text.isascii() else "unicodeChar"}" arraysize="*"'
    if type(value) in (int, float) and math.isfinite(float(text)):
        datatype = '"long"' if type(value) is int else '"double"'
    return f'<PARAM name="{escaped(name)}" datatype={datatype} value="{escaped(text)}"/>'


def around_data(document: bytes, number: int, elements: Iterable[str]) -> tuple[bytes, bytes] | None:
    """What stands before and after the DATA of a table, with `elements` after its last FIELD, if it has one."""
    tables = [match.span() for match in _TABLE.finditer(document) if match[1]]
    parts = [part for span in tables[number - 1 : number] for part in _PART.finditer(document, *span)]
    if not (end := max((part.end() for part in parts if part[2]), default=0)):
        return None
    start, stop = next((part.span() for part in parts if part[1]), (end, end))
    return document[:end] + encoded(elements) + document[end:start], document[stop:]
