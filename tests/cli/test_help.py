import re

import pytest
from astropy.table import Table

from tests.support import ROOT
from tests.survey_support import facts_of


def test_a_method_s_own_options_come_first(run):
    sections = re.split(r"\n(?=[A-Z][a-z ]+:\n)", run("find", "--help").stdout)[1:]
    own = ["--no-z", "--min-members", "--mass-def", "--members", "--save-model", "--load-model"]
    assert re.findall(r"(?m)^  (\S+)", sections[0]) == own
    assert "--where" in sections[1] and len(sections) > 4


@pytest.mark.parametrize(("command", "idle"), [("find", "--seed 4"), ("fof", "--use-z"), ("meanshift", "--seed 4")])
def test_an_option_that_does_nothing_is_not_shown_but_is_accepted(run, command, idle):
    option, field = idle.split()[0], ROOT / "sample_data/across_ra0.fits"
    assert option not in run(command, "--help").stdout and option in run("kmeans", "--help").stdout
    runs = [facts_of(run(command, field, "--json", *words)) for words in ([], [*idle.split(), "-o", "idle.fits"])]
    plain, given = (Table.read(facts["output"])["ID_CLUSTER"].tolist() for (facts,) in runs)
    assert plain == given


def test_no_command_s_purpose_is_cut_short(run):
    assert "...\n" not in run("--help").stdout.partition("Commands:")[2]


def test_a_run_names_every_file_that_it_wrote(run, tmp_path):
    done = run("kmeans", ROOT / "sample_data/across_ra0.fits", "-k", 3, "--plot", "map.png", "--regions", "map.reg")
    named = done.stderr.splitlines()[-1].removeprefix("Wrote ").split(", ")
    assert sorted(named) == sorted(path.name for path in tmp_path.iterdir())
