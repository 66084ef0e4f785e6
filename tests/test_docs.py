import re
import shlex

import pytest

from tests.reference import PAGE, reference
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# It needs no shell: any pipe, redirection or wildcard is within quotes.
PLAIN_COMMAND = re.compile(r"""(?m)^cluster-cli ((?:[^|>$*@'"]|'[^'\n]*'|"[^"$\n]*")*?)(?: +#.*)?$""")


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


def examples(page):
    """The page's plain commands, if it starts from files that a clone has."""
    lines = PLAIN_COMMAND.findall(blocks(page, "sh"))
    return [shlex.split(line) for line in lines] if lines and re.search("sample_data/|tests/data/", lines[0]) else []


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_as_written(run, tmp_path, page):
    for folder in ("sample_data", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    for words in examples(page):
        done = run(*words)
        assert done.exit_code == 0, (words, done.stderr)


def test_every_command_of_the_walkthrough_is_run():
    page = ROOT / "docs/walkthrough.md"
    assert len(examples(page)) == blocks(page, "sh").count("cluster-cli ")


def test_the_python_example_runs(run, tmp_path):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    names = {}
    exec(blocks(ROOT / "docs/python.md", "python"), names)
    assert len(names["members"]) == names["result"].summary["N"][0]
