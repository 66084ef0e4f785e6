"""Imports point down the layers, never up."""

import ast

import pytest

from cluster_cli.methods import METHODS, method_class
from tests.support import ROOT

PACKAGE = ROOT / "cluster_cli"
LAYERS = ["cli", "run", "parts", "report", "methods", "catalog", "sky", "kernels"]
SHARED = {"arrays", "errors", "progress"}


def imports(folder):
    """Each file with each dotted name that it imports, inside functions too."""
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), path
                prefix = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                yield from ((path.name, prefix + alias.name.split(".")) for alias in node.names)


def test_the_package_holds_only_the_layers_and_what_they_all_use():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == {*LAYERS}
    assert {path.stem for path in PACKAGE.glob("[a-z]*.py")} == SHARED


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    allowed = {*LAYERS[LAYERS.index(layer) :], *SHARED, "__version__"}
    assert not [(file, name) for file, name in imports(layer) if name[0] == "cluster_cli" and name[1] not in allowed]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_only_the_command_line_knows_click_and_rich(layer):
    assert not [file for file, name in imports(layer) if name[0] in ("click", "rich")]


def test_parts_name_no_method():
    assert not [(file, name) for file, name in imports("parts") if name[1:2] == ["methods"] and name[2] in METHODS]


def test_every_method_is_listed_under_its_name():
    assert {path.parent.name for path in PACKAGE.glob("methods/*/__init__.py")} == {*METHODS}
    assert [method_class(name).name for name in METHODS] == [*METHODS]
