"""How kernels are compiled and cached. No other module imports numba.

Kernels allocate nothing: their callers pass in outputs and scratch arrays. That spares every loop the
cost of reference counting, and NumPy's allocators are also what is slowest to compile.
"""

import gc
import pickle
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature

from cluster_cli import progress
from cluster_cli.kernels.cache import keep, recall
from cluster_cli.kernels.fingerprint import fingerprint, layout
from cluster_cli.kernels.signals import signals_postponed

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_POLICY = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_TOOLS = sys.implementation.cache_tag, numba.__version__, np.__version__


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls, on first use, and keep it on disk."""
    compiled = numba.njit(**_POLICY)(function)
    compiled._cache = _KernelCache(compiled)
    compiled.compile = partial(_compile_and_sweep, compiled)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a step that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_POLICY)(function))


def _compile_and_sweep(compiled: Any, signature: Any) -> Any:
    """The compiler leaves cycles that hold its callers' frames, and would keep every array in them alive."""
    misses = compiled.stats.cache_misses.total()
    with signals_postponed():  # LLVM calls back into Python, and would carry on without the code that it asked for.
        entry_point = type(compiled).compile(compiled, signature)
        if compiled.stats.cache_misses.total() > misses:
            gc.collect(1)
    return entry_point


@cache
def _announce_compiling() -> None:
    progress.announce("Compiling kernels for this machine; later runs reuse them.")


class _KernelCache(NullCache):  # type: ignore[misc]
    """In place of numba's own, which runs damaged code and sees no change outside a kernel's file."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = recall(self._compiled.__name__, self._key(signature))
        if stored is None:
            _announce_compiling()
            return None
        # numba would first import its whole compiler, a third of a short run. Loading needs only the runtime.
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # Addresses hold in this process alone.
            keep(self._compiled.__name__, self._key(signature), dumps(result._reduce()))

    def _key(self, signature: Any) -> object:
        arguments, _ = normalize_signature(signature)
        processor = self._compiled.targetctx.codegen().magic_tuple()
        return _TOOLS, processor, fingerprint(self._compiled), list(map(layout, arguments))
