"""What --resume goes by: a small hidden file for each field and batch, saying what its outputs were made from.

It is a line of JSON and then the summary in NPY format, so that a skipped field still joins its batch's table.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cluster_cli.catalog.schema import Column
from cluster_cli.run.analysis import Report
from cluster_cli.run.outputs import beside

FOLDER = ".cluster-cli"
LAYOUT = 2  # Layout 1 names no inputs. A receipt of a later layout is ignored.


class Origin(NamedTuple):
    """Where an input was, and what it held."""

    absolute: str
    relative: str  # from the outputs' folder
    content: str

    @classmethod
    def of(cls, source: Path, folder: Path, content: str = "") -> "Origin":
        # A link to a file keeps its own name, as it may be pointed at each new version.
        path = os.path.realpath(source) if source.is_dir() else str(Path(os.path.realpath(source.parent), source.name))
        return cls(path, os.path.relpath(path, os.path.realpath(folder)), content)

    def is_now(self, other: "Origin") -> bool:
        """Whether that is the same input, still in its place or taken along with the outputs."""
        if self.absolute == other.absolute:
            return True
        return self.relative == other.relative and (self.content == other.content or not os.path.lexists(self.absolute))


@dataclass(frozen=True)
class Receipt:
    """Outputs go by `name_in` a folder: that of the labelled catalog, or of a batch's tables."""

    origins: Sequence[Origin]
    digests: Mapping[str, str]
    # Of our earlier files: those not asked for this time, and those that a kill could leave in the new ones' place.
    earlier: Mapping[str, str] = field(default_factory=dict)
    recipe: str = ""
    report: Report = Report({}, ())  # noqa: RUF009

    def intact(self, folder: Path, trusted_until_ns: int = 0) -> dict[str, str]:
        """The digests of the files that are still as they were written. Those no newer than the date pass unread."""
        found = {}
        for name, written in {**self.earlier, **self.digests}.items():
            if (path := folder.resolve() / name).is_file():
                found[name] = written if 0 < path.stat().st_mtime_ns <= trusted_until_ns else digest(path)
        return {name: now for name, now in found.items() if now in (self.digests.get(name), self.earlier.get(name))}

    def write(self, path: Path) -> None:
        summary = self.report.summary
        head = {
            "layout": LAYOUT,
            "origins": self.origins,
            "recipe": self.recipe,
            "digests": self.digests,
            "earlier": {name: old for name, old in self.earlier.items() if old != self.digests.get(name)},
            "facts": self.report.facts,
            "columns": [(column.name, column.unit, column.ucd, column.description) for column in summary],
        }
        with path.open("wb") as file:
            file.write(json.dumps(head).encode() + b"\n")
            np.save(file, np.rec.fromarrays([column.values for column in summary]) if summary else [])

    @classmethod
    def read(cls, path: Path) -> "Receipt | None":
        try:
            with path.open("rb") as file:
                head: dict[str, Any] = json.loads(file.readline())
                if head["layout"] > LAYOUT:
                    return None
                rows = np.load(file)
            summary = [Column(name, rows[f"f{i}"], *about) for i, (name, *about) in enumerate(head["columns"])]
            origins = [Origin(*origin) for origin in head.get("origins", ())]
            report = Report(head["facts"], summary)
            return cls(origins, head["digests"], head.get("earlier", {}), head["recipe"], report)
        except (OSError, EOFError, ValueError, KeyError, TypeError):
            return None


def receipt_beside(table: Path) -> Path:
    named = beside(table, "resume")
    return named.parent / FOLDER / named.stem


def name_in(folder: Path, output: Path) -> str:
    return os.path.relpath(output.parent.resolve() / output.name, folder.resolve())


def draft_digests(folder: Path, outputs: Iterable[Path], stage: Callable[[Path], Path]) -> dict[str, str]:
    return {name_in(folder, path): digest(stage(path)) for path in outputs}


def digest(path: Path) -> str:
    """Of a file or of a folder's files; empty if there is none."""
    if path.is_dir():
        contents = [(part.name, digest(part)) for part in sorted(path.iterdir())]
        return hashlib.sha256(ascii(contents).encode()).hexdigest()
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
