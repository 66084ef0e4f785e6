"""The cards that are read and laid out without astropy, against astropy."""

import warnings

import numpy as np
import pytest
from astropy.io.fits import Card

from cluster_cli.catalog.readers.fits_header import _parse, _parse_unusual
from cluster_cli.catalog.writers.fits_cards import _plain_card


def random_cards():
    rng = np.random.default_rng(0)

    def text(longest):
        letters = rng.choice(["ab  ", "abcdefghij&/= ", "ab'/ ", "x" * 90 + " "])
        return "".join(rng.choice(list(letters), rng.integers(longest)))

    for _ in range(500):
        number = float(rng.normal() * 10.0 ** rng.integers(-6, 18))
        for value in text(12), text(75), text(300), number, round(number, 2), int(number), number > 0:
            yield rng.choice(["Z", "TTYPE12", "DATE-OBS"]).item(), value, text(rng.choice([1, 30, 70])).strip()
        yield "HISTORY", text(200), ""


def test_a_plain_card_is_laid_out_as_astropy_would():
    plain = [(entry, text) for entry in random_cards() if (text := _plain_card(*entry))]
    assert len(plain) > 2500
    with warnings.catch_warnings(action="ignore"):
        for entry, text in plain:
            assert text == Card(*entry).image


def test_a_card_is_read_as_astropy_would():
    with warnings.catch_warnings(action="ignore"):
        for keyword, value, comment in random_cards():
            # astropy takes a quote in a comment for the end of the text.
            text = Card(keyword, value, comment.replace("'", "")).image
            assert repr(_parse(text)) == repr(_parse_unusual(text)), text


@pytest.mark.parametrize(
    "rest",
    ["+007", "1.", ".5", "-1.5E+03/c", "1.5D3", "1E5", "' a '//b ", "'   '", "T/", "'a' b", "(1, 2)", "/ c", "TT"],
)
def test_a_card_in_free_format_is_read_as_astropy_would(rest):
    text = f"KEY     = {rest}".ljust(80)
    assert repr(_parse(text)) == repr(_parse_unusual(text))


@pytest.mark.parametrize(
    ("first", "last", "comment"), [("/ one", "'def' / two", "one two"), ("/ one", "'def'", "one"), ("", "'def&'", "")]
)
def test_a_long_text_is_whole_wherever_its_comment_is(first, last, comment):
    assert _parse(f"KEY     = 'abc&' {first}".ljust(80) + f"CONTINUE  {last}".ljust(80)) == ("KEY", "abcdef", comment)


def test_our_own_outputs_need_no_astropy_to_be_read(run, monkeypatch):
    assert run("mock", "a.fits", "--galaxies", 300).exit_code == 0
    _parse.cache_clear()
    monkeypatch.setattr("cluster_cli.catalog.readers.fits_header._parse_unusual", pytest.fail)
    assert run("kmeans", "a.fits", "-k", 2).exit_code == run("info", "a.kmeans.fits").exit_code == 0
