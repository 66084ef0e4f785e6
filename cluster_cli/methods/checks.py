"""Checks that several methods make of their settings and their field."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.errors import ClusterError, UsageError


def require_between(option: str, value: float | None, least: float, most: float = np.inf) -> None:
    if value is not None and not least <= value <= most:
        allowed = f"at least {least:,}" if most == np.inf else f"between {least:,} and {most:,}"
        raise UsageError(f"{option} must be {allowed}, not {value:,}")


def require_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def count_distinct(points: Floats, enough: int) -> int:
    """The number of distinct positions, or `enough` if there are at least that many."""
    for rows in (points[: 2 * enough], points):
        in_order = rows[np.lexsort(rows.T)]
        distinct = 1 + np.count_nonzero(np.any(in_order[1:] != in_order[:-1], axis=1))
        if distinct >= enough:
            return enough
    return int(distinct)


def require_distinct(points: Floats, k: int) -> None:
    if (distinct := count_distinct(points, k)) < k:
        positions = "is only 1 distinct position" if distinct == 1 else f"are only {distinct:,} distinct positions"
        raise ClusterError(f"{k:,} clusters were asked for but there {positions}; lower -k")
