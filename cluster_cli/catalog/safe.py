"""Writing that loses nothing: paths are checked before the work, and files appear whole or not at all."""

import os
import shutil
import stat
import struct
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from cluster_cli.catalog.formats import STANDARD_STREAM
from cluster_cli.errors import ClusterError, UsageError

_DRAFT = ".cluster-cli-draft-"
_PAST_THE_END = 1 << 62
_MAX_NAME = 255  # Bytes, on every common file system.


def check_outputs(paths: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Raise unless every one of `paths` can be written without harm. Missing folders will be made."""
    protected: set[object] = set()
    for path in inputs:
        with suppress(OSError, RuntimeError):  # Reading it will tell what is wrong.
            protected.add(_identity(path))
    seen = set()
    for path in paths:
        try:
            if path == STANDARD_STREAM or not _is_stream(path):
                if (identity := _identity(path)) in seen:
                    raise UsageError(f"two outputs would both be written to {path}")
                seen.add(identity)
            if not _is_stream(path):
                _check_file(path, protected, overwrite)
        except (OSError, RuntimeError) as error:  # A name that is too long, or a loop of links.
            raise ClusterError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


def _check_file(path: Path, protected: set[object], overwrite: bool) -> None:
    target = path.resolve()
    if _identity(target) in protected:
        raise ClusterError(f"{path} is an input, which is never replaced; choose another name with -o")
    if target.is_dir():
        raise ClusterError(f"{path} is a folder; name a file, or use --out-dir")
    if target.exists() and not overwrite:
        raise _exists(path)
    folders = [folder for folder in target.parents if folder.exists()]
    if not folders[0].is_dir():
        raise ClusterError(f"cannot write {path}: {folders[0]} is not a folder")
    if not os.access(folders[0], os.W_OK | os.X_OK):
        raise ClusterError(f"cannot write {path}: no permission in {folders[0]}; see --out-dir")
    if len(os.fsencode(target.name)) > _MAX_NAME:
        raise ClusterError(f"cannot write {path}: the name is too long; choose another with -o")
    if target.suffix.lower() == ".parquet" and protected.intersection(map(_identity, folders)):
        raise ClusterError(f"{path} would become part of the input folder; see --out-dir")


def _identity(path: Path) -> object:
    """The same for all names of one file, through links of either kind."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return path.resolve()
    return status.st_dev, status.st_ino


def _is_stream(path: Path) -> bool:
    """Standard output, a pipe or a device such as /dev/null: written to, never replaced."""
    if path == STANDARD_STREAM:
        return True
    return path.exists() and stat.S_IFMT(path.stat().st_mode) in (stat.S_IFCHR, stat.S_IFIFO)


def _exists(path: Path) -> ClusterError:
    return ClusterError(f"{path} exists; --overwrite replaces it")


@contextmanager
def staged(
    overwrite: bool, may_replace: Callable[[Path, Path], bool] = lambda output, draft: False
) -> Iterator[Callable[[Path], Path]]:
    """Gives `stage`, which turns an output's path into that of its draft. They land together, in order."""
    claims: dict[Path, BinaryIO] = {}
    drafts: dict[Path, Path] = {}
    made: list[Path] = []
    current = Path()

    def stage(path: Path) -> Path:
        nonlocal current
        current = path
        if _is_stream(path):
            from tempfile import gettempdir

            target = Path(gettempdir(), path.name)
        else:
            target = path.resolve()
            made.extend(folder for folder in reversed(target.parents) if not folder.exists())
            target.parent.mkdir(parents=True, exist_ok=True)
        endings = "".join(path.suffixes[-2:])[-32:]
        draft = drafts.setdefault(path, target.with_name(f"{_draft_prefix(target)}-{os.urandom(6).hex()}{endings}"))
        if path not in claims:  # Also, a run that fails beside this one must not find the folder empty.
            claims[path] = draft.open("ab")
            _claim(claims[path])
        return draft

    try:
        yield stage
        streams = [path for path in drafts if _is_stream(path)]
        files = [path for path in drafts if path not in streams]
        for current in files:
            if current.exists() and not (overwrite or may_replace(current, drafts[current])):
                raise _exists(current)
        for current in files:
            if current.exists():
                shutil.copymode(current, drafts[current])
            claims[current].close()
            drafts[current].replace(current.resolve())
        for current in streams:
            _pour(drafts[current], current)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ClusterError(f"cannot write {current}: {error.strerror or error}") from error
    finally:
        for claim in claims.values():
            claim.close()
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
        for folder in reversed(made):
            with suppress(OSError):  # Only a failure leaves it empty.
                folder.rmdir()


def discard_drafts(paths: Iterable[Path]) -> None:
    """Remove what a killed run left of these outputs. The drafts of a live run stay."""
    prefixes: defaultdict[Path, set[str]] = defaultdict(set)
    for target in map(Path.resolve, paths):
        prefixes[target.parent].add(_draft_prefix(target))
    for folder, wanted in prefixes.items():
        for draft in folder.glob(f"{_DRAFT}*"):
            if draft.name[: len(_DRAFT) + 8] in wanted:
                with suppress(OSError):  # It is claimed, or has landed.
                    with draft.open("r+b") as file:
                        _claim(file)
                    draft.unlink()


def _claim(draft: BinaryIO) -> None:
    """Until it is closed or its process dies; raises if another has it. Windows itself protects an open file."""
    if sys.platform != "win32":
        import fcntl  # filelock would empty the draft, and is slow to import.

        try:
            if sys.platform == "linux":  # On an SMB share, a lock on the content would shut out our own writers.
                one_byte = struct.pack("hhqqi", fcntl.F_WRLCK, os.SEEK_SET, _PAST_THE_END, 1, 0)
                fcntl.fcntl(draft, fcntl.F_OFD_SETLK, one_byte)
            else:
                fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise
        except OSError:
            pass  # The file system has no locks.


def _draft_prefix(target: Path) -> str:
    return f"{_DRAFT}{crc32(os.fsencode(target.name)):08x}"


def _pour(draft: Path, stream: Path) -> None:
    with draft.open("rb") as file:
        if stream == STANDARD_STREAM:
            sys.stdout.flush()
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with stream.open("wb") as device:
                shutil.copyfileobj(file, device)
