"""A field that memory holds, and the result that a catalog gives however it was divided."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.galaxies import Reading, read_galaxies
from cluster_cli.catalog.schema import ID_CLUSTER, PMEM, SEP, UNUSABLE_ROW, Columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog
from cluster_cli.methods.base import Method, SurveyMethod
from cluster_cli.methods.clustering import Clustering, on_rows
from cluster_cli.methods.line_of_sight import add_line_of_sight, drop_line_of_sight, fit_with_redshifts
from cluster_cli.parts.mending import Mended
from cluster_cli.report.summary import Summary, redshift_notes, summarise
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.photometric import looks_photometric


@dataclass(frozen=True)
class Clustered:
    field: Field  # without repeats; in tiles, this and the labels are only a sample
    clustering: Clustering
    added: Columns  # the catalog's new columns, the label first
    summary: Columns
    tables: Mapping[str, Columns]
    reading: Reading
    errors: tuple[str, ...] = ()  # of the groups that failed
    in_parts: bool = False  # groups or tiles

    @classmethod
    def of(
        cls, n_rows: int, field: Field, clustering: Clustering, summary: Summary, reading: Reading, repeats: Ints
    ) -> "Clustered":
        """`repeats` are as in `Mended`."""
        present = field.present(n_rows)
        in_catalog = clustering.among(present, UNUSABLE_ROW)
        added = new_columns(in_catalog, on_rows(summary.separations, present), field.length_unit)
        if repeats.size:
            for table in (added, *in_catalog.galaxy_tables.values()):
                for column in table:
                    column.values[repeats[0]] = column.values[repeats[1]]
        tables = {**in_catalog.tables, **in_catalog.galaxy_tables}
        return cls(field, clustering, added, summary.columns, tables, reading.without_repeats(repeats.shape[1]))


def cluster_whole(catalog: Catalog, selection: Selection, method: Method, seed: int) -> Clustered:
    galaxies, reading = read_galaxies(catalog, selection, method.needs_redshifts, with_light=method.models_redshifts)
    mended = Mended.of(galaxies, selection, method)
    del galaxies  # The field holds all that is needed of them.
    if adds_line_of_sight(method, selection):
        # These points include the sky's, so memory need not hold both.
        mended = replace(mended, field=add_line_of_sight(mended.field))
    clustering, repeats = fit(mended, selection, method, seed), mended.repeats
    field = drop_line_of_sight(mended.as_listed)
    del mended
    photometric = looks_photometric(field, padded=method.models_redshifts)
    clustering = with_masses(field, clustering, method, photometric, seed)
    reading = replace(reading, notes=reading.notes + redshift_notes(photometric))
    return Clustered.of(catalog.n_rows, field, clustering, summarise(field, clustering, photometric), reading, repeats)


def fit(mended: Mended, selection: Selection, method: Method, seed: int) -> Clustering:
    field = mended.field
    if adds_line_of_sight(method, selection):
        found = fit_with_redshifts(method, field, seed)
    elif isinstance(method, SurveyMethod) and isinstance(field, SkyField):
        from cluster_cli.parts.blocks import Blocks

        found = method.fit_survey(Blocks(field), seed)
    else:
        found = method.fit(field, seed)
    return replace(found, notes=(*mended.notes, *found.notes))


def with_masses(field: Field, found: Clustering, method: Method, photometric: bool, seed: int) -> Clustering:
    if not (method.halo_definition and isinstance(field, SkyField)):
        return found
    if found.fair_sample:
        from cluster_cli.report.haloes.targets import weighed_targets

        return weighed_targets(field, found, method.halo_definition, photometric, seed)
    from cluster_cli.report.haloes.weighing import weighed

    return weighed(field, found, method.halo_definition, photometric)


def adds_line_of_sight(method: Method, selection: Selection) -> bool:
    """Whether redshift is one more coordinate, for a method that sees only points."""
    return selection.use_z and not method.models_redshifts


def new_columns(clustering: Clustering, separations: Floats, length_unit: str = SEP.unit) -> Columns:
    return [
        ID_CLUSTER.holding(clustering.labels),
        *([] if clustering.membership is None else [PMEM.holding(clustering.membership)]),
        replace(SEP, values=separations, unit=length_unit),
        *clustering.galaxy_columns,
    ]
