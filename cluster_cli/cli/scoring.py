"""What the commands that judge or draw a result share."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import click

from cluster_cli.errors import ClusterError, UsageError

labels_option = click.option("--labels", metavar="COL", help="The labels.  [default: the latest run's]")
field_value_option = click.option(
    "--field-value", metavar="ID", help="A truth that means no cluster, as blanks and negative numbers do."
)
min_members_option = click.option(
    "--min-members",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Score only the groups of at least this size.  [default: 1]",
)
require_option = click.option("--require", metavar="EXPR", help='Exit 1 unless the scores pass, as in "F1 > 0.9".')


def json_line(facts: Mapping[str, object]) -> str:
    """JSON has no NaN or Infinity; they become null."""
    return json.dumps(json.loads(json.dumps(facts), parse_constant=lambda word: None))


@contextmanager
def naming(source: Path) -> Iterator[None]:
    """Put the file's name in front of what went wrong with it."""
    try:
        yield
    except UsageError:
        raise
    except ClusterError as error:
        raise ClusterError(f"{source}: {error}") from error
