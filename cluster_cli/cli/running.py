"""What every clustering command does once its options are parsed."""

import hashlib
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from cluster_cli.catalog.reading import catalog_stem
from cluster_cli.catalog.safe import check_outputs
from cluster_cli.catalog.schema import Columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.cli.options import TABLES
from cluster_cli.cli.scoring import json_line
from cluster_cli.cli.terminal import print_table, showing_progress, tell
from cluster_cli.errors import UsageError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.base import Method
from cluster_cli.parts.workers import Workers
from cluster_cli.run.analysis import Report
from cluster_cli.run.inputs import is_list, listed_inputs
from cluster_cli.run.outputs import STANDARD_OUTPUT, Outputs
from cluster_cli.run.request import Request
from cluster_cli.run.single import report_of, run_field

if TYPE_CHECKING:
    from cluster_cli.run.batch import Batch

_RECORDED = {*(field.name for field in fields(Selection)), "seed", "group_by"}  # of the shared options
_OPTION_FILES = "cluster_cli.option_files"  # a key in the context's `meta`
_BRIEF = (
    "ID",
    "TARGET",
    "STATUS",
    "N",
    "RA",
    "DEC",
    "Z",
    "R50",
    "R50_MPC",
    "SIGMA_V",
    "LOG_MASS",
    "SIGNIFICANCE",
    "CENTRE_*",
)


def note_option_file(path: Path, content: bytes) -> None:
    """A file that an option names is an input too: it is never replaced, and --resume notices new values."""
    digests = click.get_current_context().meta.setdefault(_OPTION_FILES, {})
    digests[path] = hashlib.sha256(content).hexdigest()


def run_command(method: Method, options: Mapping[str, Any]) -> None:
    """`options` holds the shared options; the method has taken its own."""
    ctx = click.get_current_context()
    typed = _as_typed(ctx, skip={*options, *ctx.meta.get(TABLES, ())} - _RECORDED)
    named = {field.name: options[field.name] for field in fields(Outputs) if field.name != "tables"}
    outputs, option_files = Outputs(**named, tables=ctx.meta.get(TABLES, {})), ctx.meta.get(_OPTION_FILES, {})
    request = Request.of(method, options, outputs=outputs, typed=typed, option_digests=tuple(option_files.values()))
    words, sources = options["catalogs"], listed_inputs(options["catalogs"])
    piped = STANDARD_OUTPUT in (outputs.output, outputs.summary)
    if piped and options["as_json"]:
        raise UsageError("--json needs standard output to itself; give -o and --summary a file")
    if outputs.regions:
        from cluster_cli.report.regions import require_sky

        require_sky(not request.selection.columns)
    if (request.resume or request.scheduler or request.tile_size) and (piped or STANDARD_OUTPUT in sources):
        raise UsageError("--resume, --scheduler and --tile-size work on files, not on -")
    if also_read := [*option_files, *(Path(word[1:]) for word in words if is_list(word))]:
        check_outputs(outputs.named, also_read, overwrite=True)
    if request.scheduler:  # Its workers have folders of their own.
        sources, request = [source.absolute() for source in sources], replace(request, outputs=outputs.absolute())

    audience = _Audience(options["quiet"], options["as_json"])
    with using_threads(request.threads), showing_progress(not audience.quiet):
        if len(sources) == 1 and not is_list(words[0]):
            table = _run_one(replace(request, source=sources[0], stem=catalog_stem(sources[0])), audience)
        else:
            from cluster_cli.run.batch import Batch

            name = Path(words[0][1:]).stem if len(words) == 1 else "batch"
            table = _run_batch(Batch(sources, name, request), audience)
    if table and not (audience.quiet or audience.as_json or piped):
        print_table(table, brief=("FIELD", *_BRIEF, request.group_by or ""))
    ctx.exit(int(any("error" in facts for facts in audience.heard)))


@dataclass
class _Audience:
    quiet: bool
    as_json: bool
    heard: list[Mapping[str, Any]] = field(default_factory=list)

    def hear(self, report: Report) -> None:
        facts = report.facts
        self.heard.append(facts)
        if "error" in facts:
            tell(f"Error: {facts['input']}: {facts['error']}")
        if self.as_json:
            click.echo(json_line(facts))

    def say(self, *lines: str) -> None:
        for line in () if self.quiet else lines:
            tell(line)


def _run_one(request: Request, audience: _Audience) -> Columns:
    with closing(request.workers()) as workers:
        (outcome,) = Workers().each(partial(run_field, workers=workers), [request])
    report = report_of(request, outcome)
    if report.summary:
        audience.say(*_story(report.facts, request.outputs))
    audience.hear(report)
    return report.summary


def _run_batch(given: "Batch", audience: _Audience) -> Columns:
    from cluster_cli.parts.tables import counted_notes

    batch = given.without_own_outputs()
    if left_out := len(given.sources) - len(batch.sources):
        audience.say(f"Note: left out {left_out:,} of the inputs, which this batch itself wrote.")
    batch.check()
    with closing(batch.asked.workers()) as workers:
        clusters = batch.run(workers, audience.hear)
    notes = counted_notes([facts.get("notes", ()) for facts in audience.heard], "fields")
    statuses = Counter(facts["status"] for facts in audience.heard)
    tally = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    audience.say(
        *(f"Note: {note}" for note in notes),
        f"{_counted(len(clusters[0].values), 'cluster')} in {_counted(len(batch.sources), 'field')}: {tally}",
        f"Wrote {batch.clusters}, {batch.runs}",
    )
    return clusters


def _story(facts: Mapping[str, Any], outputs: Outputs) -> Iterator[str]:
    yield from (f"Note: {note}" for note in facts["notes"])
    columns = ", ".join(name if isinstance(name, str) else ", ".join(name) for name in facts["columns"].values())
    counts = [f"{_counted(facts['n_clusters'], 'cluster')} in {_counted(facts['n_rows'], 'row')}"]
    others = {"n_field": "in the field", "n_repeats": "repeated", "n_skipped": "unusable", "n_excluded": "excluded"}
    counts += [f"{facts[key]:,} {what}" for key, what in others.items() if facts.get(key)]
    yield f"{facts['input']} ({columns}): {', '.join(counts)}"
    paths = facts["output"], facts["summary"], *facts["tables"].values(), outputs.plot, outputs.regions
    if written := [str(path) for path in paths if path not in (None, "-")]:
        yield f"{'Kept' if facts['status'] == 'skipped' else 'Wrote'} {', '.join(written)}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _as_typed(ctx: click.Context, skip: set[str]) -> str:
    """The options that the user gave, in a fixed order and spelling."""
    words = []
    for param in ctx.command.params:
        name = str(param.name)
        if name in skip or ctx.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        value = ctx.params[name]
        words.append((param.secondary_opts if value is False else param.opts)[-1])
        if not isinstance(value, bool):
            words.append(",".join(map(str, value)) if isinstance(value, tuple) else str(value))
    return shlex.join(words)
