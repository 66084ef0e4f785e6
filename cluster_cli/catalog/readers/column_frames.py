"""The frame that a FITS or Parquet file declares for one column, as `frame` and `equinox` in its heading's meta."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cluster_cli.catalog.table import Heading

Frame = dict[str, str]  # In astropy's words: fk4, B1950.0.

# FITS 4.0, sections 8.1 and 8.3.
_AXIS_FRAMES = {
    **dict.fromkeys(("GLON", "GLAT"), "galactic"),
    **dict.fromkeys(("SLON", "SLAT"), "supergalactic"),
    **dict.fromkeys(("ELON", "ELAT"), "barycentricmeanecliptic"),
}
_FIRST_FK5_EQUINOX = 1984
_BEGIN, _END = "--BEGIN-ASTROPY-SERIALIZED-COLUMNS--", "--END-ASTROPY-SERIALIZED-COLUMNS--"
_FOLD = 70  # astropy folds longer lines, with a backslash after this many characters.


def with_frame(heading: Heading, frame: Frame | None) -> Heading:
    if not frame:
        return heading
    return replace(heading, extras={**heading.extras, "meta": {**heading.extras.get("meta", {}), **frame}})


def keyword_frame(header: Mapping[str, Any], column: int) -> Frame:
    """From TCTYPn, RADEn and EQUIn; the table's own RADESYS and EQUINOX complete the last two."""
    axis, system, equinox = (header.get(f"{root}{column}", "") for root in ("TCTYP", "RADE", "EQUI"))
    if frame := _AXIS_FRAMES.get(str(axis)[:4]):
        return {"frame": frame}
    if not system and not equinox:
        return {}
    table_system = header.get("RADESYS") or header.get("RADECSYS")
    system = system or table_system
    if not equinox and table_system == system:
        equinox = header.get("EQUINOX", "")
    year = str(equinox).lstrip("BJ")
    system = system or ("FK4" if float(year) < _FIRST_FK5_EQUINOX else "FK5")
    frame = str(system).lower().replace("fk4-no-e", "fk4noeterms")
    calendar = "B" if frame.startswith("fk4") else "J"
    return {"frame": frame, **({"equinox": calendar + year} if year and frame != "icrs" else {})}


def frame_keywords(heading: Heading) -> dict[str, str | float]:
    """What `keyword_frame` reads back, without the column's number."""
    meta = heading.extras.get("meta", {})
    if not isinstance(frame := meta.get("frame"), str):
        return {}
    keywords: dict[str, str | float] = {"RADE": frame.replace("fk4noeterms", "fk4-no-e").upper()}
    if (year := str(meta.get("equinox")).lstrip("BJ")).replace(".", "", 1).isdecimal():
        keywords["EQUI"] = float(year)
    return keywords


def serialized_frames(meta: Mapping[str, Any]) -> dict[str, Frame]:
    """By column, from astropy's account of the SkyCoords that it took apart."""
    frames: dict[str, Frame] = {}
    for name, parts in meta.get("__serialized_columns__", {}).items():
        if isinstance(parts.get("frame"), str):
            frame = {"frame": parts["frame"]}
            if (equinox := parts.get("equinox")) is not None:
                frame["equinox"] = str(equinox.byear_str if parts["frame"].startswith("fk4") else equinox.jyear_str)
            frames |= {f"{name}.{part}": frame for part, stored in parts.items() if isinstance(stored, Mapping)}
    return frames


def commented_frames(comments: list[str]) -> dict[str, Frame]:
    """The same, where the account is in a FITS header's comments."""
    if _BEGIN not in comments or _END not in comments:
        return {}
    lines = comments[comments.index(_BEGIN) + 1 : comments.index(_END)]
    text = "".join(line[:_FOLD] if len(line) > _FOLD else f"{line}\n" for line in lines)
    if "SkyCoord" not in text:  # Only they are worth the slow import.
        return {}
    from astropy.table.meta import get_header_from_yaml

    return serialized_frames(get_header_from_yaml(text.splitlines()).get("meta", {}))
