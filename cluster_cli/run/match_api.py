"""`match` as a Python function. Its keywords are the command's options."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from astropy.table import Table

from cluster_cli.arrays import plain
from cluster_cli.catalog.safe import check_outputs
from cluster_cli.catalog.selection import FRAMES
from cluster_cli.catalog.table import Labelled
from cluster_cli.catalog.writing import as_table
from cluster_cli.methods.checks import require_choice
from cluster_cli.report.matching.outcome import MatchScores
from cluster_cli.run.api import Result
from cluster_cli.run.arguments import PathLike, as_astropy, as_path, as_text
from cluster_cli.run.matching import READING, Matching, MatchPaths, MatchRequest
from cluster_cli.run.requirement import Requirement
from cluster_cli.sky.lengths import LENGTH, without_unit


@dataclass(frozen=True)
class Match(MatchScores):
    table: Table = field(repr=False)  # the pairs and the unmatched
    bins: Table = field(repr=False)
    notes: tuple[str, ...]
    record: Mapping[str, Any] = field(repr=False)
    _matching: Matching = field(repr=False)
    _inputs: Sequence[Path] = field(repr=False)

    def write(
        self,
        output: PathLike | None = None,
        *,
        out_dir: PathLike = ".",
        format: str | None = None,
        plot: PathLike | None = None,
        title: str | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the files that the command would, and return their paths."""
        paths = MatchPaths.checked(
            self._matching.request, as_path(output), Path(out_dir), format, as_path(plot), overwrite
        )
        check_outputs(paths.all, self._inputs, overwrite)
        self._matching.write(paths, overwrite, title)
        return paths.all


def match(
    found: Any,
    known: Any,
    *,
    radius: Any = None,
    dz: float | None = None,
    no_z: bool = False,
    by: str | Sequence[str] | None = None,
    bins: Sequence[float] | None = None,
    z_bins: Sequence[float] | None = None,
    cosmology: Any = None,
    mask: PathLike | None = None,
    randoms: PathLike | None = None,
    require: str | None = None,
    **reading: Any,
) -> Match:
    """Pair two lists of clusters one to one. Each is a `Result`, or a file or table as `cluster` takes them.

    `reading` takes ra, dec, angle_unit, frame, z, cz, hdu and where of the found list, and known_ra and so on.
    """
    if unknown := sorted(name for name in reading if name.removeprefix("known_") not in READING):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    for name in ("frame", "known_frame"):
        require_choice(name, reading.get(name) or "icrs", FRAMES)
    requirement = Requirement.of(require)
    options = {
        **{name: as_text(value) for name, value in reading.items()},
        "radius": without_unit("radius", radius, LENGTH),
        "dz": plain(dz),
        "no_z": no_z,
        "by": by,
        "bins": bins,
        "z_bins": z_bins,
        "cosmology": cosmology,
        "mask": mask,
        "randoms": randoms,
    }
    matching = MatchRequest.of(_content(found), _content(known), options).run()
    scores, record = asdict(matching.outcome.scores), matching.record
    requirement.enforce(scores)
    clustered = [path for source in (found, known) if isinstance(source, Result) for path in source._inputs]
    return Match(
        **scores,
        table=Labelled(matching.table, (), record).to_table(),
        bins=as_table(matching.bins, record),
        notes=matching.notes,
        record=record,
        _matching=matching,
        _inputs=[*clustered, *(path.absolute() for path in matching.request.inputs)],
    )


def _content(source: Any) -> Path | Table:
    if isinstance(source, Result):
        return source.summary
    return Path(source) if isinstance(source, str | os.PathLike) else as_astropy(source)
