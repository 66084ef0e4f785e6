"""The catalogs of a run, and a stem for each that no other has."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cluster_cli.catalog.reading import catalog_stem
from cluster_cli.errors import ClusterError


def is_list(word: str) -> bool:
    return word.startswith("@") and not os.path.lexists(word)


def listed_inputs(words: Sequence[str]) -> list[Path]:
    """The paths, with each @FILE replaced by its lines. A path that is given twice counts once."""
    names = [name for word in words for name in (_lines(word[1:]) if is_list(word) else [word])]
    paths: dict[str, Path] = {}
    for name in names:
        paths.setdefault(os.path.abspath(name), Path(name))  # noqa: PTH100
    return list(paths.values())


def _lines(list_name: str) -> list[str]:
    try:
        text = Path(list_name).read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise ClusterError(f"cannot read the list {list_name}: {error.strerror}") from None
    names = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    if not names or "\0" in text:
        raise ClusterError(f"{list_name} is no list of catalogs, one path a line")
    return names


def distinct_stems(sources: Sequence[Path]) -> list[str]:
    """Inputs that share a stem, in any letter case, gain their folders' names, their endings or a number."""
    stems = [catalog_stem(source) for source in sources]
    namesakes: dict[str, list[int]] = {}
    for index, stem in enumerate(stems):
        namesakes.setdefault(stem.casefold(), []).append(index)
    shared = [indices for indices in namesakes.values() if len(indices) > 1]
    taken = {stem for stem, indices in namesakes.items() if len(indices) == 1}
    for indices in shared:
        for index, stem in zip(indices, _told_apart([sources[index] for index in indices]), strict=True):
            stems[index], number = stem, 1
            while stems[index].casefold() in taken:
                number += 1
                stems[index] = f"{stem}_{number}"
            taken.add(stems[index].casefold())
    return stems


def _told_apart(namesakes: list[Path]) -> list[str]:
    folders = [Path(os.path.abspath(source)).parent for source in namesakes]  # noqa: PTH100
    common, in_folder = Path(os.path.commonpath(folders)), Counter(folders)
    return [
        "_".join(
            [
                *folder.relative_to(common).parts,
                source.name.replace(".", "_") if in_folder[folder] > 1 else catalog_stem(source),
            ]
        )
        for source, folder in zip(namesakes, folders, strict=True)
    ]
