"""Contenders that are whole processes: our commands, and the scripts that an astronomer would write in their place.

The data are a folder that holds one catalog, `field.*`. Each contender labels it in `labelled.fits`.
"""

import compileall
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from astropy.table import Table

import cluster_cli
from benchmarks.harness import Skipped, Timed, command

COMMAND = str(Path(sys.executable).with_name("cluster-cli"))
LARGE, SAMPLE = 100_000, 25_000  # galaxies
FRAME = """
import json, sys
import numpy as np
from astropy.table import Table
table, report = Table.read(sys.argv[1]), {{}}
ra, dec = np.asarray(table["RA"], float), np.asarray(table["DEC"], float)
points = np.column_stack([(ra - ra.mean()) * np.cos(np.radians(dec.mean())), dec - dec.mean()])
{fit}
table["ID_CLUSTER"] = labels
table.write("labelled.fits", overwrite=True)
summary = table["ID_CLUSTER", "RA", "DEC", "Z"].group_by("ID_CLUSTER").groups.aggregate(np.mean)
summary.write("summary.ecsv", overwrite=True)
print(json.dumps(report))
"""


@dataclass(frozen=True)
class Contender:
    """Its result is what `judge` makes of the labelled catalog and of the line of JSON that the process prints."""

    judge: Callable[[Table, dict], object] | None = None
    in_cpu_time: bool = False

    def words(self, catalog: str) -> list[str]:
        raise NotImplementedError

    def run(self, folder: Path) -> Timed:
        done = command(*self.words(next(folder.glob("field.*")).name), folder=folder)
        report = json.loads(done.result.splitlines()[-1])
        seconds = (done.cpu_seconds if self.in_cpu_time else done.seconds) - report.get("compiling", 0)
        result = self.judge and self.judge(Table.read(folder / "labelled.fits"), report)
        return replace(done, seconds=seconds, result=result)

    def __call__(self, folder: TemporaryDirectory) -> Callable[[], Timed]:
        """A large catalog may be run only once, so a sample of it first fills the caches of compiled code."""
        if (path := Path(folder.name) / "field.fits").exists() and len(table := Table.read(path, memmap=True)) >= LARGE:
            with TemporaryDirectory() as sample:
                table[:: len(table) // SAMPLE].write(Path(sample) / path.name)
                self.run(Path(sample))
        return lambda: self.run(Path(folder.name))  # Holds the folder, which goes with its last reference.


@dataclass(frozen=True, kw_only=True)
class Ours(Contender):
    options: str
    variables: tuple[str, ...] = ()  # of the environment, as NAME=VALUE

    def words(self, catalog):
        outputs = "-o", "labelled.fits", "--summary", "summary.ecsv", "--overwrite", "--json"
        return ["env", *self.variables, COMMAND, *self.options.split(), catalog, *outputs]


class FirstRun(Ours):
    def run(self, folder):
        with TemporaryDirectory() as empty:
            return Ours(options=self.options, variables=(f"CLUSTER_CLI_CACHE={empty}",)).run(folder)


@dataclass(frozen=True, kw_only=True)
class Script(Contender):
    """`fit` makes `labels` from `points` or `table`. Any seconds that it puts in `report["compiling"]` are let off."""

    library: str
    fit: str

    def words(self, catalog):
        if not find_spec(self.library):
            raise Skipped(f"no {self.library}")
        return [sys.executable, "-c", FRAME.format(fit=self.fit), catalog]


def sklearn(module: str, model: str, settings: str) -> Script:
    fit = f"from sklearn.{module} import {model}\nlabels = {model}({settings}).fit_predict(points)"
    return Script(library="sklearn", fit=fit)


def mock(galaxies: int, *options: object) -> TemporaryDirectory:
    compileall.compile_dir(Path(cluster_cli.__file__).parent, quiet=1)  # as installing does for the peers
    folder = TemporaryDirectory()
    command(COMMAND, "mock", "field.fits", "--galaxies", galaxies, *options, folder=folder.name)
    return folder
