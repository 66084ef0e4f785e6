import click

from cluster_cli.cli.options import Command, hdu_option, json_option, where_option
from cluster_cli.cli.scoring import field_value_option, json_line, labels_option, min_members_option, require_option


@click.command(cls=Command)
@click.argument("labelled", nargs=-1, required=True, metavar="LABELLED...")
@click.option("--truth", metavar="COL", help="The true groups: numbers or names.  [default: TRUE_ID]")
@click.option("--truth-central", metavar="COL", help="Which galaxies are truly centrals, to score CENTRAL.")
@click.option("--truth-mass", metavar="COL", help="Their haloes' true masses, to score LOG_MASS.")
@labels_option
@min_members_option
@field_value_option
@require_option
@hdu_option
@where_option
@json_option
def score(
    labelled: tuple[str, ...],
    truth: str | None,
    truth_central: str | None,
    truth_mass: str | None,
    labels: str | None,
    min_members: int,
    field_value: str | None,
    require: str | None,
    hdu: str | None,
    where: str | None,
    as_json: bool,
) -> None:
    """Score labels against a truth: F1, S, ARI, AMI and more.

    \b
    Example:
      cluster-cli score field.find.fits --truth TRUE_ID
      cluster-cli score results/*.find.fits --require "F1 > 0.9"
    """
    import numpy as np

    from cluster_cli.catalog.schema import Column
    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.terminal import print_table, tell
    from cluster_cli.errors import ClusterError, UsageError
    from cluster_cli.run.inputs import is_list, listed_inputs
    from cluster_cli.run.labelled import LabelledFile
    from cluster_cli.run.requirement import Requirement, score_columns

    requirement, cut, paths = Requirement.of(require), Selection(where=where), listed_inputs(labelled)
    is_batch, scored, has_failed = len(labelled) > 1 or is_list(labelled[0]), {}, False
    for path in paths:
        try:
            file = LabelledFile.open(path, hdu)
            if is_batch:
                cut.require_testable(file.catalog)
            scores, facts = file.score(truth, labels, min_members, field_value, where, truth_central, truth_mass)
            scored[str(path)] = scores.given
            failure, facts = requirement.failure(scores.given), facts | scores.given
        except UsageError:
            raise
        except ClusterError as error:
            failure, facts = str(error), {}
        if failure:
            has_failed = True
            tell(f"Error: {path}: {failure}")
        if as_json and (facts or is_batch):
            click.echo(json_line({"input": str(path), **facts, **({"error": failure} if failure else {})}))
    if scored and not as_json:
        columns = [*[Column("INPUT", np.array([*scored]))] * is_batch, *score_columns(*scored.values())]
        print_table(columns, brief=[column.name for column in columns if "MATCHED" not in column.name])
    click.get_current_context().exit(int(has_failed))
