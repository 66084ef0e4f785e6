"""How kernels are compiled and cached. No other module imports numba.

Kernels allocate nothing: their callers pass in outputs and scratch arrays. That spares every loop the
cost of reference counting, and NumPy's allocators are also what is slowest to compile.
"""

import gc
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from cluster_cli import progress
from cluster_cli.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_POLICY = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_UNUSABLE = (OSError, EOFError, UnpicklingError)  # A damaged cache only costs a compilation.


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls, on first use, and keep it on disk."""
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / f"kernels-{_fingerprint(function.__module__):08x}")
    try:
        compiled = numba.njit(**_POLICY)(function)
        compiled._cache = _SharedCache(function)
    finally:
        numba.config.CACHE_DIR = usual
    compiled.compile = partial(_compile_and_sweep, compiled)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a step that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_POLICY)(function))


def _compile_and_sweep(compiled: Any, signature: Any) -> Any:
    """The compiler leaves cycles that hold its callers' frames, and would keep every array in them alive."""
    misses = compiled.stats.cache_misses.total()
    entry_point = type(compiled).compile(compiled, signature)
    if compiled.stats.cache_misses.total() > misses:
        gc.collect(1)
    return entry_point


@cache
def _fingerprint(module_name: str) -> int:
    """A checksum of a module and of the kernel modules it draws on, whose changes numba would not notice."""
    module = sys.modules[module_name]
    origins = {getattr(value, "__module__", None) or "" for value in vars(module).values()}
    used = sorted(name for name in origins - {module_name} if name.startswith(f"{__package__}."))
    stamp = f"{numba.__version__} {[_fingerprint(name) for name in used]}"
    return zlib.crc32(stamp.encode() + Path(str(module.__file__)).read_bytes())


@cache
def _announce_compiling() -> None:
    progress.announce("Compiling kernels for this machine; later runs reuse them.")


class _SharedCache(FunctionCache):  # type: ignore[misc]
    """numba's disk cache, made safe for many processes and for a full disk."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, a third of a short run. Loading needs only the runtime.
        rtsys.initialize(context)
        loaded = None
        with suppress(*_UNUSABLE):
            loaded = self._load_overload(signature, context)
        if loaded is None:
            _announce_compiling()
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock

        # numba numbers a kernel's variants as it saves them: two processes at once could swap the numbers.
        with suppress(*_UNUSABLE, NotImplementedError), FileLock(Path(self.cache_path) / "lock", timeout=30):
            super().save_overload(signature, compiled)
