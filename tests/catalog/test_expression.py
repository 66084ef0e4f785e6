import operator
import pickle

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table

from cluster_cli.catalog import table
from cluster_cli.catalog.expression import Expression
from cluster_cli.catalog.reading import read_tables
from cluster_cli.errors import UsageError

BIG = 2**62 + 1
GALAXIES = Table(
    {
        "mag": np.array([19.8, 19.9, np.nan, 17], "f4"),
        "flags": np.array([0, 4, 5, 200], "u1"),
        "n": MaskedColumn([1, 0, -3, 7], mask=[0, 0, 0, 1]),
        "id": np.array([BIG, BIG + 1, BIG - 1, -(2**63)]),
        "kind": ["GALAXY", "QSO", "", "it's"],
        "good": [True, False, True, False],
        "flux": np.arange(8.0).reshape(4, 2),
        "g-r": [0.1, 0.5, 0.9, 1.3],
    }
)
CASES = {
    "MAG <= 19.8": [0, 3],
    "19.8 == abs(-mag)": [0],
    "mag in [19.8, 17]": [0, 3],
    "17 < mag < 19.9": [0],
    "not mag < 19": [0, 1],
    "mag != 17": [0, 1],
    "mag < 1e40": [0, 1, 3],
    "mag < 19 OR good": [0, 2, 3],
    "not (mag < 19 and not good)": [0, 1, 2],
    "isblank(mag) | isblank(n)": [2, 3],
    "isblank(kind)": [2],
    "n not in (1, 2.5)": [1, 2],
    "flags & 4 == 0": [0, 3],
    "flags & 1 << 2 != 0": [1, 2],
    "flags & (1 | 0x4) == 0b101": [2],
    "flags & 2**2 == 4 & mag > 19": [1],
    "mag > 19 & flags & 4 == 0": [0],
    "n == 0 | flags == 5": [1, 2],
    "n == 0 & 3 < flags": [1],
    "(n < 1) & 4 < flags": [2],
    "good & 0.5 < `g-r`": [2],
    "good & ~(n > 0)": [2],
    "(flags & n) == 5": [2],
    "good == 1 && good == true": [0, 2],
    "flags + flags > 300": [3],
    "-flags < -100": [3],
    "flags > -1": [0, 1, 2, 3],
    f"id == {BIG}": [0],
    f"id == {BIG}.0": [0],
    f"id in [{BIG}, 0.5, {2**70}]": [0],
    f"id * 4 == {4 * BIG}": [0],
    "id - 2**62 == 1": [0],
    "id % 2 == 1": [0],
    "id >> 62 == 1": [0, 1, 2],
    "id & 2**63 != 0": [3],
    "abs(id) > 0": [0, 1, 2, 3],
    "1 / n > 0": [0],
    "5 // n != 9": [0, 2],
    "not 5 % n == 9": [0, 2],
    "log10(n) < 1": [0],
    "n ** -1 < 0": [2],
    "n < 9**9**9**9": [],
    "-2**2 == -4": [0, 1, 2, 3],
    "kind != 'QSO'": [0, 3],
    """kind in ["it's", 'QSO']""": [1, 3],
    "kind not in []": [0, 1, 3],
    "flux[1] > 3 and flux[-2] < 6": [2],
}


def rows(text, source=GALAXIES):
    return np.flatnonzero(Expression.parse(text).holds(read_tables(source)[0])).tolist()


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_meanings(text, expected):
    assert rows(text) == expected


@pytest.mark.parametrize("suffix", ["fits", "ecsv", "parquet"])
def test_files_give_the_same_rows(tmp_path, suffix):
    GALAXIES.write(path := tmp_path / f"galaxies.{suffix}")
    assert {text: rows(text, path) for text in CASES} == CASES


def test_a_short_cell_has_blank_elements(tmp_path):
    cells = np.array([np.array([1.0, 2.0]), np.array([3.0]), np.array([4.0, 5.0, 6.0])], object)
    Table({"peaks": cells}).write(path := tmp_path / "ragged.fits")
    assert rows("peaks[1] != 2", path) == [2]


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("mag @= 3", "=="),
        ("mag < @", "expected a column"),
        ("(mag < 3@", r"expected \)"),
        ("good and @magg < 3", "no column 'magg'; there are mag"),
        ("kind == @QSO", "quotes"),
        ("kind == @3", "compared with text"),
        ("mag in [1, @'a']", "this is text"),
        ("@kind + 1 > 0", "this is text"),
        ("kind == @''", "isblank"),
        ("mag != @nan", "isblank"),
        ("mag @is null", "isblank"),
        ("@flags", "a test is needed"),
        ("flags @& 4", "a test is needed"),
        ("~@flags > 1", "a test is needed"),
        ("n == 1 or @2", "a test is needed"),
        ("n == 1 @| 2", "brackets"),
        ("flags @& n == 0", "brackets"),
        ("flags & 4 @| 1 == 0", "brackets"),
        ("flags == @true", "compared with an integer"),
        ("@flux > 1", r"flux\[0\]"),
        ("flux[@2] > 1", "0 to 1"),
        ("@open('x')", "no function"),
        ("mag @^ 2 > 1", "power"),
        ("@2mass > 1", "backticks"),
        ("kind == @'a", "not closed"),
        ("mag < @1e999", "too large"),
    ],
)
def test_a_mistake_is_pointed_at_even_with_no_rows(marked, cause):
    with pytest.raises(UsageError, match=f"^--require: .*{cause}") as error:
        Expression.parse(marked.replace("@", ""), "--require").holds(read_tables(GALAXIES)[0], slice(0, 0))
    assert str(error.value).splitlines()[-1] == " " * (2 + marked.index("@")) + "^"


@pytest.mark.parametrize("part", ["(", "-", "not ", "n+", "2**", "abs(", "n<", "1", "n[", " " * 99])
def test_huge_input_is_refused(part):
    with pytest.raises(UsageError, match=r"deep|long") as error:
        Expression.parse(part * 5000 + "1")
    assert len(str(error.value)) < 400


def test_the_deepest_input_runs_and_pickles():
    expression = Expression.parse("(" * 24 + "n+" * 145 + "n > 0" + ")" * 24)
    copy = pickle.loads(pickle.dumps(expression))
    assert copy == expression
    assert copy.holds(read_tables(GALAXIES)[0]).tolist() == [True, False, False, False]


def random_number(rng, frame, depth):
    if not depth or rng.random() < 0.3:
        name, constant = rng.choice(list(frame)), int(rng.integers(-4, 5))
        return (name, frame[name]) if rng.random() < 0.7 else (str(constant), constant)
    (a, x), (b, y) = (random_number(rng, frame, depth - 1) for _ in "ab")
    symbol, function = [("+", operator.add), ("-", operator.sub), ("*", operator.mul)][rng.integers(3)]
    return f"({a} {symbol} {b})", function(x, y)


def random_test(rng, frame, depth):
    """Its text, and its value in pandas' three-valued logic."""
    if not depth:
        name, (text, value) = rng.choice(list(frame)), random_number(rng, frame, 3)
        symbol, function = [("<", operator.lt), (">=", operator.ge), ("!=", operator.ne)][rng.integers(3)]
        return f"{name} {symbol} {text}", function(frame[name], value)
    (a, x), (b, y), (c, z) = (random_test(rng, frame, rng.integers(depth)) for _ in "abc")
    both, either = rng.choice(["and", "&"]), rng.choice(["or", "|"])
    if rng.random() < 0.5:
        return f"({a} {either} {b} {both} not {c})", x | (y & ~z)
    return f"~({a} {both} {b} {either} {c})", ~((x & y) | z)


def test_random_expressions_agree_with_pandas_in_pieces(monkeypatch):
    monkeypatch.setattr(table, "_PIECE_CELLS", 200)
    rng = np.random.default_rng(1)
    source = Table({name: np.ma.array(rng.integers(-100, 100, 150), "i1") for name in "ij"})
    source["x"] = np.ma.array(rng.normal(0, 30, 150))
    for column in source.itercols():
        column.mask = rng.random(150) < 0.15
    frame = pd.DataFrame({name: source[name].tolist() for name in source.colnames}).convert_dtypes()
    catalog = read_tables(source)[0]
    for _ in range(150):
        text, expected = random_test(rng, frame, 3)
        some = slice(rng.integers(50), rng.integers(100, 200), rng.integers(1, 4))
        assert Expression.parse(text).holds(catalog, some).tolist() == expected.fillna(False).tolist()[some], text
