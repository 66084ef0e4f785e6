"""Writes docs/commands.md from the commands' own help: `make reference`."""

import inspect

import click

from cluster_cli.cli import COMMANDS, cli
from cluster_cli.methods import METHODS
from tests.support import ROOT

PAGE = ROOT / "docs" / "commands.md"


def reference():
    root = click.Context(cli, info_name="cluster-cli")
    commands = {name: cli.get_command(root, name) for name in COMMANDS}
    shared = shown_options(commands["kmeans"])[2:]

    def record(option):
        return option.get_help_record(root)

    def table(options):
        cells = ([" ".join(text.split()).replace("|", "\\|") for text in record(option)] for option in options)
        return "\n".join(["| Option | Meaning |", "|---|---|", *(f"| `{flag}` | {text} |" for flag, text in cells)])

    def names(options):
        return ", ".join(f"`{option.opts[-1]}`" for option in options)

    sections = ["# Commands", "`make reference` writes this page from `--help`."]
    for name, command in commands.items():
        taken = [option for option in shared if record(option) in map(record, shown_options(command))]
        own = [option for option in shown_options(command) if record(option) not in map(record, shared)]
        lacking = [option for option in shared if option not in taken]
        if name in METHODS:
            also = f"It takes the [shared options](#shared-options){' except ' * bool(lacking)}{names(lacking)}."
        else:
            also = f"Of the [shared options](#shared-options), it takes {names(taken)}."
        sections += [f"## {name}", help_text(command), *[table(own)] * bool(own), also]
    return "\n\n".join([*sections, "## Shared options", table(shared)]) + "\n"


def shown_options(command):
    return [param for param in command.params if isinstance(param, click.Option) and not param.hidden]


def help_text(command):
    purpose, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    lines = [line.strip() for line in examples.splitlines()[1:]]
    return "\n".join([purpose.strip(), "", "```sh", *lines, "```"])


if __name__ == "__main__":
    PAGE.write_text(reference())
