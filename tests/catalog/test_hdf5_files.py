"""HDF5 as h5py and pandas write it."""

import pickle
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
import tables

from cluster_cli.errors import ClusterError
from tests.catalog.catalog_files import opened, positions

FORMATS = ["fixed", "table"]


def frame_of(n=12, seed=0):
    rng = np.random.default_rng(seed)
    columns = {
        "z": rng.uniform(0, 0.1, n),
        "id": rng.integers(0, 2**62, n),
        "ra": rng.uniform(150, 151, n),
        "nämé 銀": rng.choice(["NGC 1", "é\n銀河", "b", "|", None], n),
        "good": rng.random(n) < 0.5,
        "dec": rng.uniform(2, 3, n).astype("f4"),
        "kind": rng.choice(["E", "S0"], n),
        "seen": pd.to_datetime(rng.choice(["2020-01-02", None], n)).as_unit("us"),
    }
    return pd.DataFrame(columns)


def save(frame, path, **options):
    with warnings.catch_warnings(action="ignore"):  # That it pickles, and of names that are no identifiers.
        frame.to_hdf(path, key="survey/galaxies", **options)
    return path


def assert_reads_as(path, frame):
    catalog = opened(path)
    assert catalog.names == tuple(frame.columns)
    for name, column in frame.items():
        assert catalog.column(name).tolist() == [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize("n", [1, 12, 2500])
@pytest.mark.parametrize("options", [{}, {"format": "table"}, {"format": "table", "data_columns": ["ra", "kind"]}])
def test_a_frame_has_its_own_columns_in_their_order(options, n, tmp_path):
    frame = frame_of(n, seed=n)
    assert_reads_as(path := save(frame, tmp_path / "a.h5", **options), frame)
    assert positions(path).ra.tolist() == frame["ra"].tolist()


def test_columns_of_objects_and_categories_are_text(tmp_path):
    frame = frame_of().astype({"kind": object, "nämé 銀": object})
    frame["nullable"] = frame["nämé 銀"].astype("string").replace("b", "NA")
    assert_reads_as(save(frame, tmp_path / "fixed.h5"), frame)
    frame = frame_of().astype({"kind": "category", "nämé 銀": "category"})
    assert_reads_as(save(frame, tmp_path / "table.h5", format="table"), frame)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("index", [["id"], ["kind"], ["kind", "id"]])
def test_an_index_is_kept(index, format, tmp_path):
    frame = frame_of()
    catalog = opened(save(frame.set_index(index), tmp_path / "a.h5", format=format))
    assert sorted(catalog.names) == sorted(frame.columns)
    assert [catalog.column(name).tolist() for name in index] == [frame[name].tolist() for name in index]


def test_a_pytables_table_with_booleans_is_read(tmp_path):
    rows = frame_of()[["ra", "good", "dec"]].to_records(index=False)
    with tables.open_file(tmp_path / "a.h5", "w") as file:
        file.create_table("/", "galaxies", rows, filters=tables.Filters(1, "zlib"))
    assert_reads_as(tmp_path / "a.h5", pd.DataFrame(rows))


def test_a_compression_that_h5py_lacks_is_named(tmp_path):
    with pytest.raises(ClusterError, match=r"compressed with blosc.*zlib"):
        opened(save(frame_of(), tmp_path / "a.h5", format="table", complib="blosc", complevel=1))


class Canary:
    """Unpickling it makes an empty file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "x")


def test_the_canary_shows_unpickling(tmp_path):
    pickle.loads(pickle.dumps(Canary(tmp_path / "sign"), 0)).close()
    assert (tmp_path / "sign").exists()


@pytest.mark.parametrize("format", FORMATS)
def test_no_attribute_is_unpickled(format, run, tmp_path):
    path, canary = save(frame_of(), tmp_path / "a.h5", format=format), pickle.dumps(Canary(tmp_path / "sign"), 0)
    with h5py.File(path, "r+") as file:
        nodes = [file]
        file.visititems(lambda _, node: nodes.append(node))
        for node in nodes:
            for name in {"extra", *({"name", "info", "non_index_axes"} & set(node.attrs))}:
                node.attrs[name] = np.bytes_(canary)
    assert run("kmeans", path, "-k", 2, "--format", "parquet").exit_code == 0
    assert not (tmp_path / "sign").exists()


def test_no_cell_or_name_is_unpickled(run, tmp_path):
    canary = Canary(tmp_path / "sign")
    save(frame_of().assign(thing=canary), "cells.h5")
    with h5py.File(save(frame_of(), "names.h5", format="table"), "r+") as file:
        file["survey/galaxies/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps([canary], 0))
    for name, what in (("cells.h5", "thing"), ("names.h5", "the column names")):
        result = run("kmeans", name, "-k", 2)
        assert result.exit_code == 1
        assert f"pickled Python objects ({what})" in " ".join(result.output.split())
    assert not (tmp_path / "sign").exists()


@pytest.mark.parametrize("is_compound", [False, True])
@pytest.mark.parametrize("text", ["S9", h5py.string_dtype(), h5py.string_dtype("ascii"), h5py.string_dtype(length=9)])
def test_text_is_utf8_whatever_the_file_calls_it(text, is_compound, tmp_path):
    rows = np.array([(1, 2, "Pé 銀".encode()), (3, 4, b"a")], [("ra", "f8"), ("dec", "f8"), ("name", text)])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"rows": rows} if is_compound else {name: rows[name] for name in rows.dtype.names})
    assert opened(tmp_path / "a.h5").column("name").tolist() == ["Pé 銀", "a"]
