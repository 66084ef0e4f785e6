"""What an earlier run left of one input's outputs: whether they are done, and which are ours to replace."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cluster_cli import __version__
from cluster_cli.catalog.changes import Stamp, stamp_of
from cluster_cli.catalog.safe import staged
from cluster_cli.errors import ClusterError
from cluster_cli.run import evidence
from cluster_cli.run.analysis import Report
from cluster_cli.run.outputs import Paths, beside
from cluster_cli.run.receipts import Origin, Receipt, digest, draft_digests, name_in, receipt_beside
from cluster_cli.run.request import Request

NOT_OURS = "--resume replaces only what it wrote for the same input, if that is unchanged."


@dataclass(frozen=True)
class Resumption:
    request: Request
    paths: Paths
    trusts_dates: bool = False  # for a batch's first look, which must not read every output in one process

    @property
    def receipt_path(self) -> Path:
        return receipt_beside(self.paths.summary or self.paths.catalog)

    @cached_property
    def recipe(self) -> str:
        """A digest of all that decides a result."""
        request = self.request
        tiles = request.tile_size if request.depends_on_tiles else None
        window = request.selection.window
        digests = (*request.option_digests, *([window.digest] if window else []))
        if self.paths.title is not None:
            digests += (f"title {self.paths.title}",)
        ingredients = __version__, self._command, tiles, self._content, digests, self.paths.format
        return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()

    @cached_property
    def finished(self) -> Report | None:
        """The earlier report, if running again would write the very files that are there."""
        receipt = self._receipt
        if not receipt or "error" in receipt.report.facts:
            return None
        if receipt.origins:
            is_current = receipt.recipe == self.recipe
        else:
            is_current = evidence.is_current(receipt, self.request, self._content)
        names = [name_in(self._folder, path) for path in self.paths.all]
        is_whole = is_current and all(name in receipt.digests for name in names)
        return receipt.report if is_whole and all(self._intact.get(n) == receipt.digests[n] for n in names) else None

    @cached_property
    def own(self) -> dict[Path, Stamp]:
        """The outputs that were written for this same input, and are still as they were written."""
        stamps = {path: stamp_of(path) for path in self.paths.all}
        return {path: stamp for path, stamp in stamps.items() if name_in(self._folder, path) in self._own_digests}

    @property
    def passable(self) -> set[Path]:
        """The outputs that are no reason to stop before the work."""
        if self._receipt:
            return {*self.paths.all} if self.own.keys() != {*self.paths.all} and self.finished else {*self.own}
        # A run on one input leaves no receipt unless asked. `may_replace` will see whether its files come out again.
        record = evidence.record_of(self.paths.summary or beside(self.paths.catalog, "summary"))
        command = str(record.get("command")).partition(" --tile-size ")[0]
        return {*self.paths.all} if command == self._command else set()

    def may_replace(self, output: Path, draft: Path) -> bool:
        """Asked as the drafts land, since anything may have been put there during the work."""
        if self.own.get(output) == stamp_of(output):
            return True
        return digest(output) == digest(draft) or evidence.differ_only_in_record(output, draft)

    def complete_receipt(self) -> None:
        """Of finished outputs: one that names no input gains it, so that the input can be changed later."""
        if (receipt := self._receipt) and not receipt.origins:
            with suppress(ClusterError), staged(overwrite=True) as stage:
                replace(receipt, origins=[self._origin], recipe=self.recipe).write(stage(self.receipt_path))

    def write_receipt(self, report: Report, stage: Callable[[Path], Path]) -> None:
        """Once the outputs' drafts are written."""
        digests = draft_digests(self._folder, self.paths.all, stage)
        Receipt([self._origin], digests, self._own_digests, self.recipe, report).write(stage(self.receipt_path))

    @property
    def _folder(self) -> Path:
        return self.paths.catalog.parent

    @property
    def _command(self) -> str:
        return self.request.command(self.request.source.name)

    @cached_property
    def _content(self) -> str:
        return digest(self.request.source) or os.urandom(8).hex()  # A pipe is never known to be the same again.

    @property
    def _origin(self) -> Origin:
        return Origin.of(self.request.source, self._folder, self._content)

    @cached_property
    def _receipt(self) -> Receipt | None:
        return Receipt.read(self.receipt_path)

    @cached_property
    def _intact(self) -> dict[str, str]:
        if not self._receipt:
            return {}
        return self._receipt.intact(self._folder, self.receipt_path.stat().st_mtime_ns if self.trusts_dates else 0)

    @cached_property
    def _own_digests(self) -> dict[str, str]:
        if not (receipt := self._receipt):
            return {}
        if receipt.origins:
            origin = receipt.origins[0]
            # Where the path alone settles it, a batch's check need not read the input.
            is_same = origin.is_now(Origin.of(self.request.source, self._folder)) or origin.is_now(self._origin)
        else:
            is_same = evidence.is_of_input(receipt, self.request, self._content, self._folder)
        return self._intact if is_same else {}
