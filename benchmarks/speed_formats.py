"""Every reader and writer beside astropy's: from a file to positions, and from labels to a file.

`python -m benchmarks.speed_formats` prints the same cases with a row for each format and a column for each size.
Every value is checked against what was written, so a writer's peak memory includes reading its file back.
"""

import time
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.format_files import MAKERS, Field
from benchmarks.harness import Case, Timed
from benchmarks.speed import compare
from cluster_cli.catalog.formats import OUTPUT_FORMATS
from cluster_cli.catalog.positions import read_positions
from cluster_cli.catalog.reading import open_catalog
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.writing import write_labelled

RECORD = {"version": "0", "command": "cluster-cli kmeans", "method": "kmeans", "parameters": {"k": 100}}
TEXT = {"csv": "ascii.csv", "ecsv": "ascii.ecsv", "text": "ascii.basic", "votable": "votable"}
TEXT |= {"ipac": "ascii.ipac", "sextractor": "ascii.sextractor"}
SIZES = {"10^3": (10**3, 4), "10^5": (10**5, 4), "10^7": (10**7, 4), "300 columns": (2000, 300)}
ENOUGH_SECONDS = 1.0


def checked(work, check):
    """`work` is timed, and `check` sees the first of its results. It is repeated only while it is quick."""
    times = []

    def run():
        if sum(times) < ENOUGH_SECONDS:
            started = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - started)
            if len(times) == 1 and not check(result):
                raise AssertionError("a value has changed")
        return Timed(min(times))

    return run


def are_exact(field, columns):
    pairs = zip(columns, field.block, strict=False)
    return all((read.reshape(field.copies, -1) == written.values).all() for read, written in pairs)


def our_reading(field):
    def read():
        positions = read_positions(open_catalog(field.source, Selection()), Selection(), True)
        return positions.ra, positions.dec, positions.columns["z"]

    return checked(read, partial(are_exact, field))


def our_writing(field):
    catalog, labels = open_catalog(field.source, Selection()), field.labels()

    def reads_back(_):
        back = open_catalog(field.output, Selection())
        has_labels = all(np.array_equal(back.column(column.name), column.values) for column in labels)
        return has_labels and are_exact(field, map(back.column, back.names[:4]))

    return checked(partial(write_labelled, catalog, labels, field.output, field.format, RECORD), reads_back)


def astropy_table(field):
    """NumPy reads its own formats."""
    from astropy.table import Table

    if field.format in ("npy", "npz"):
        arrays = np.load(field.source)
        return Table(arrays if field.format == "npy" else dict(arrays), copy=False)
    if field.format in TEXT.keys() - {"votable"}:
        return Table.read(field.source, format=TEXT[field.format], guess=False)
    return Table.read(field.source, format=field.format.removesuffix(".gz"))


def astropy_reading(field):
    import_module("astropy.table")  # Not a part of its time, even if it runs only once.

    def read():
        table = astropy_table(field)
        return [np.array(table[name], float) for name in ("RA", "DEC", "Z")]

    return checked(read, partial(are_exact, field))


def astropy_writing(field):
    from astropy.io.fits import table_to_hdu

    table, labels = astropy_table(field), field.labels()

    def write():
        table.update({column.name: column.values for column in labels})
        if field.format == "npy":
            with field.output.open("wb") as file:
                np.save(file, table.as_array())
        elif field.format == "fits":
            table_to_hdu(table).writeto(field.output, overwrite=True, checksum=True)  # Ours have checksums too.
        else:
            table.write(field.output, format=TEXT.get(field.format, field.format), overwrite=True)

    return checked(write, lambda _: field.output.stat().st_size > 0)


def case(verb, format, size):
    rows, width = SIZES[size]
    ours, astropy = (our_reading, astropy_reading) if verb == "read" else (our_writing, astropy_writing)
    peers = {} if format in TEXT and rows > 10**5 else {"astropy": astropy}  # It would take minutes.
    return Case(f"{verb} {format}, {rows:,} rows of {width}", partial(Field, format, rows, width), ours, peers)


JOBS = [("read", format) for format in MAKERS] + [("write", format) for format in OUTPUT_FORMATS]
READ_BY_ASTROPY = {"ecsv", "votable", "ipac", "sextractor"}  # 10^7 rows would take minutes, and gigabytes.


def sizes_of(format):
    return [size for size in SIZES if size != "10^7" or format not in READ_BY_ASTROPY]


CASES = [case(verb, format, size) for verb, format in JOBS for size in sizes_of(format)]


def main():
    print(f"| Work | {' | '.join(SIZES)} |\n|{'---|' * (1 + len(SIZES))}")
    for job in JOBS:
        cells = []
        for size in SIZES:
            if size not in sizes_of(job[1]):
                cells.append("")
                continue
            _, ours, _, ratio, *_ = compare(case(*job, size))[0]
            cells.append((ours if size == "10^7" else ours.split(",")[0]) + (ratio and f" ({ratio})"))
        print(f"| {' '.join(job)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
