"""Writes docs/commands.md from the commands' own help: `make reference`."""

import inspect

import click

from cluster_cli.cli import COMMANDS, cli
from tests.support import ROOT

PAGE = ROOT / "docs" / "commands.md"


def reference():
    root = click.Context(cli, info_name="cluster-cli")
    commands = {name: cli.get_command(root, name) for name in COMMANDS}
    shared = commands["kmeans"].params[2:]

    def options(params):
        records = filter(None, (param.get_help_record(root) for param in params))
        rows = [f"| `{flag}` | {meaning} |" for flag, meaning in map(escaped, records)]
        return "\n".join(["| Option | Meaning |", "|---|---|", *rows]).replace("¦", "\\|")

    def escaped(record):
        return [" ".join(text.split()).replace("|", "¦") for text in record]

    sections = ["# Commands", "`make reference` writes this page from `--help`."]
    for name, command in commands.items():
        is_clustering = [param.name for param in command.params[-len(shared) :]] == [param.name for param in shared]
        sections += [
            f"## {name}",
            help_text(command),
            options(command.params[: -len(shared) if is_clustering else None]),
        ]
        unused = ", ".join(f"`{param.opts[-1]}`" for param in command.params if getattr(param, "hidden", False))
        sections += [
            f"It also takes the [shared options](#shared-options){unused and ' but for '}{unused}."
        ] * is_clustering
    return "\n\n".join([*sections, "## Shared options", options(shared)]) + "\n"


def help_text(command):
    purpose, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    lines = [line.strip() for line in examples.splitlines()[1:]]
    return "\n".join([purpose.strip(), "", "```sh", *lines, "```"])


if __name__ == "__main__":
    PAGE.write_text(reference())
