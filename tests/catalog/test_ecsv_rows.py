import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from cluster_cli.catalog.readers.arrow import ArrowCatalog
from cluster_cli.catalog.readers.text_ecsv import read_ecsv
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.readers.text_standards import read_standard
from cluster_cli.catalog.source import Source


@pytest.mark.parametrize(
    ("word", "is_plain"), [("NA", True), ("007", True), ("a b", False), ("#", False), ('"', False), ("\xe9", False)]
)
def test_arrow_reads_what_astropy_does(word, is_plain, tmp_path):
    rng, blank = np.random.default_rng(0), [False, True, False, False]
    columns = {
        "name": MaskedColumn([word, "x", "nan", "True"], mask=blank),
        "id": MaskedColumn([2**63 - 1, 0, -5, 7], mask=blank),
        "small": np.array([0, 1, 2, 255], "u1"),
        "cz": MaskedColumn([rng.random(), 1, np.nan, -np.inf], mask=blank, unit="km/s", meta={"ucd": "spect"}),
        "single": rng.normal(size=4).astype("f4"),
        "edge": MaskedColumn([True, True, False, True], mask=blank),
    }
    Table(columns, meta={"comments": ["a note"], "n": 3}).write(tmp_path / "a.ecsv")
    text = Span.of(Source.of(tmp_path / "a.ecsv"))
    ours, theirs = read_ecsv(text), read_standard(text, "ecsv")
    assert (isinstance(ours, ArrowCatalog), ours.meta) == (is_plain, theirs.meta)
    assert ours.headings[1:] == theirs.headings[1:]
    for name in columns:
        assert repr(ours.column(name).tolist()) == repr(theirs.column(name).tolist())


@pytest.mark.parametrize(
    ("datatype", "cell"),
    [("datetime64", "2020-01-01"), ("'timedelta64[s]'", "5"), ("'float16'", "1.5"), ("int16", "7")],
)
@pytest.mark.filterwarnings("ignore:unexpected datatype")
def test_rare_types_and_blank_lines_in_the_header(datatype, cell):
    lines = f"# %ECSV 1.0\n# ---\n\n# datatype:\n# - {{name: a, datatype: {datatype}}}\n\na\n{cell}\n"
    found = read_ecsv(Span.of(Source(lines.encode()))).column("a")
    np.testing.assert_array_equal(found, np.array([cell]).astype(datatype.strip("'")), strict=True)
