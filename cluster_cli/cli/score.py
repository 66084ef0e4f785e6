from pathlib import Path

import click

from cluster_cli.cli.options import FILE, hdu_option, json_option
from cluster_cli.cli.scoring import field_value_option, labels_option, min_members_option, naming


@click.command
@click.argument("labelled", type=FILE)
@click.option("--truth", metavar="COL", help="The true groups: numbers or names.  [default: TRUE_ID]")
@labels_option
@min_members_option
@field_value_option
@hdu_option
@json_option
def score(
    labelled: Path,
    truth: str | None,
    labels: str | None,
    min_members: int,
    field_value: str | None,
    hdu: str | None,
    as_json: bool,
) -> None:
    """Score labels against a truth: F1, S, ARI, AMI and more.

    \b
    Example:
      cluster-cli score field.find.fits --truth TRUE_ID
    """
    import json
    from dataclasses import asdict

    import numpy as np

    from cluster_cli.catalog.schema import Column
    from cluster_cli.cli.terminal import print_table
    from cluster_cli.run.labelled import LabelledFile, read_groups
    from cluster_cli.report import scores

    with naming(labelled):
        file = LabelledFile.open(labelled, hdu)
        truth, labels = file.column(truth or "TRUE_ID", "--truth"), file.label_column(labels)
        true, found = read_groups(file.catalog, truth, field_value), read_groups(file.catalog, labels)
    values = asdict(scores.score(true, found, min_members))
    if as_json:
        asked = {"input": str(labelled), "truth": truth, "labels": labels, "min_members": min_members}
        click.echo(json.dumps({**asked, "n_rows": len(true), **values}))
    else:
        columns = [Column(name.upper(), np.array([value])) for name, value in values.items()]
        print_table(columns, brief=[column.name for column in columns if "MATCHED" not in column.name])
