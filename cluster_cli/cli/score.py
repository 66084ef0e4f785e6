from pathlib import Path

import click

from cluster_cli.cli.options import FILE, Command, hdu_option, json_option, where_option
from cluster_cli.cli.scoring import field_value_option, labels_option, min_members_option, naming


@click.command(cls=Command)
@click.argument("labelled", type=FILE)
@click.option("--truth", metavar="COL", help="The true groups: numbers or names.  [default: TRUE_ID]")
@click.option("--truth-central", metavar="COL", help="Which galaxies are truly centrals, to score CENTRAL.")
@click.option("--truth-mass", metavar="COL", help="Their haloes' true masses, to score LOG_MASS.")
@labels_option
@min_members_option
@field_value_option
@hdu_option
@where_option
@json_option
def score(
    labelled: Path,
    truth: str | None,
    truth_central: str | None,
    truth_mass: str | None,
    labels: str | None,
    min_members: int,
    field_value: str | None,
    hdu: str | None,
    where: str | None,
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
    from cluster_cli.run.labelled import LabelledFile

    with naming(labelled):
        file = LabelledFile.open(labelled, hdu)
        scores, facts = file.score(truth, labels, min_members, field_value, where, truth_central, truth_mass)
    values = {name: value for name, value in asdict(scores).items() if value is not None}
    if as_json:
        known = {name: None if np.isnan(value) else value for name, value in values.items()}
        click.echo(json.dumps({"input": str(labelled), **facts, **known}))
    else:
        columns = [Column(name.upper(), np.array([value])) for name, value in values.items()]
        print_table(columns, brief=[column.name for column in columns if "MATCHED" not in column.name])
