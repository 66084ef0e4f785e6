"""A catalog in every format that is read. A block of random rows is repeated, so that large files come quickly."""

import gzip
import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from cluster_cli.catalog.schema import ID_CLUSTER, SEP, Column
from cluster_cli.catalog.table import MemoryCatalog
from cluster_cli.catalog.writers.values import cells
from cluster_cli.catalog.writing import write_labelled, write_table

BLOCK = 10**4


class Repeated(MemoryCatalog):
    def stored(self, index, start, stop):
        block = super().stored(index, 0, BLOCK)
        return np.resize(np.roll(block, -start), stop - start)


class Field:
    """A catalog of RA, DEC, Z, ID and fluxes in a temporary folder, and labels for it."""

    def __init__(self, format, rows, width):
        rng, size = np.random.default_rng(0), min(rows, BLOCK)
        self.format, self.rows, self.copies, self.folder = format, rows, rows // size, tempfile.TemporaryDirectory()
        self.source, self.output = Path(self.folder.name, "in"), Path(self.folder.name, "out")
        self.block = [Column(name, rng.uniform(10, 11, size), "deg") for name in ("RA", "DEC")]
        self.block += [Column("Z", rng.random(size)), Column("ID", rng.integers(0, 2**40, size))]
        self.block += [Column(f"FLUX_{number}", rng.random(size, "f4")) for number in range(width - 4)]
        MAKERS[format](self)

    def labels(self):
        rng = np.random.default_rng(1)
        return [ID_CLUSTER.holding(rng.integers(0, 100, self.rows)), SEP.holding(rng.random(self.rows))]

    def arrays(self):
        return {column.name: np.tile(column.values, self.copies) for column in self.block}

    def save(self, head, body, tail=""):
        with self.source.open("w") as file:
            file.writelines([head, *[body] * self.copies, tail])

    def aligned_rows(self):
        columns = [[cell.rjust(24) for cell in cells(column.values)] for column in self.block]
        return "".join(f"{''.join(row)} \n" for row in zip(*columns, strict=True))


def binary(field):
    catalog = Repeated.of(field.block)
    catalog.n_rows = field.rows
    write_labelled(catalog, (), field.source, field.format.removesuffix(".gz"), None)


def gzipped(field):
    binary(field)
    size, pack = sum(column.values.nbytes for column in field.block), cache(gzip.compress)
    with field.source.open("rb") as file:
        members = [pack(part, 1) for part in iter(lambda: file.read(size), b"")]
    with field.source.open("wb") as file:
        file.writelines(members)


def npz(field):
    with field.source.open("wb") as file:
        np.savez(file, **field.arrays())


def hdf5(field):
    import h5py

    block = np.rec.fromarrays([c.values for c in field.block], names=[c.name for c in field.block])
    with h5py.File(field.source, "w") as file:
        rows = file.create_dataset("galaxies", field.rows, block.dtype)
        for start in range(0, field.rows, len(block)):
            rows[start : start + len(block)] = block


def as_we_write_it(field):
    write_table(field.block, field.source, field.format, None)
    text = field.source.read_text().replace(f'nrows="{BLOCK}"', f'nrows="{field.rows}"')
    start, stop = re.search(r"(?m)^(?:(?:<TR>|\d).*\n)+", text).span()
    field.save(text[:start], text[start:stop], text[stop:])


def spaced(field):
    field.save("".join(column.name.rjust(24) for column in field.block) + "\n", field.aligned_rows())


def ipac(field):
    lines = zip(*((c.name, "long" if c.name == "ID" else "double") for c in field.block), strict=True)
    field.save("".join(f"|{'|'.join(cell.rjust(23) for cell in line)}|\n" for line in lines), field.aligned_rows())


def sextractor(field):
    field.save("".join(f"# {n:3} {column.name}\n" for n, column in enumerate(field.block, 1)), field.aligned_rows())


MAKERS = {"fits": binary, "fits.gz": gzipped, "npy": binary, "npz": npz, "parquet": binary, "hdf5": hdf5}
MAKERS |= dict.fromkeys(["csv", "ecsv", "votable"], as_we_write_it)
MAKERS |= {"text": spaced, "ipac": ipac, "sextractor": sextractor}
