"""The command line. Its modules import heavy libraries only inside a command, so that --help is instant."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from cluster_cli import __version__
from cluster_cli.errors import ClusterError, UsageError, describe
from cluster_cli.kernels.signals import unwind_on_signals
from cluster_cli.methods import METHODS

COMMANDS = (*METHODS, "compare", "score", "match", "plot", "info", "mock")
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Commands(click.Group):
    """Loads a command from the module of its name, and turns every failure into a line and a status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit:
            raise
        except BrokenPipeError:
            # The reader has had enough, as `head` does. What is still buffered must not fail again on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise click.exceptions.Exit(PIPE_CLOSED) from None
        except KeyboardInterrupt:
            message, status = "interrupted", INTERRUPTED
        except click.UsageError as error:
            message, status = error.format_message(), 2
        except Exception as error:
            if os.environ.get("CLUSTER_CLI_TRACEBACK") and not isinstance(error, ClusterError):
                raise
            message, status = describe(error), 2 if isinstance(error, UsageError) else 1
        from cluster_cli.cli.terminal import tell

        tell(f"Error: {message}")
        raise click.exceptions.Exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="cluster-cli")
def cli() -> None:
    """Find clusters in galaxy catalogs.

    \b
    Example:
      cluster-cli find field.fits --plot field.png
    """


def main() -> None:
    # The work runs on our own threads; BLAS's would only contend with them, and are slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; at the usual threshold, collecting is a fifth of a short run.
    gc.set_threshold(1_000_000)
    unwind_on_signals()
    try:
        cli(prog_name="cluster-cli")
    finally:
        gc.freeze()  # Spares the interpreter a last sweep on its way out.
