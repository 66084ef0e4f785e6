"""How kernels are compiled and cached. Only this module and `shortcuts` import numba.

Kernels allocate nothing: their callers pass in outputs and scratch arrays. That spares every loop the
cost of reference counting, and NumPy's allocators are also what is slowest to compile.
"""

import pickle
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros

from cluster_cli import progress
from cluster_cli.kernels.cache import keep, recall
from cluster_cli.kernels.fingerprint import fingerprint, layout
from cluster_cli.kernels.shortcuts import import_compiler, taking_shortcuts

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_POLICY = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_TOOLS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls, on first use, and keep it on disk."""
    compiled = _dispatcher(function)
    compiled._cache = _KernelCache(compiled)
    compiled.compile = partial(_compile_aside, compiled)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a step that only kernels call."""
    return cast(Function, _dispatcher(function, forceinline=True, no_cpython_wrapper=True))


def _dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    compiled = numba.njit(**_POLICY, **options)(function)
    compiled.get_call_template = partial(_call_template, compiled)
    return compiled


def _call_template(compiled: Any, arguments: Any, keywords: Any) -> Any:
    """numba would compile a step afresh for every constant that it is given."""
    plain = numba.types.unliteral
    keywords = {name: plain(argument) for name, argument in dict(keywords).items()}
    return type(compiled).get_call_template(compiled, tuple(map(plain, arguments)), keywords)


def _compile_aside(compiled: Any, signature: Any) -> Any:
    """On a thread of its own, where no signal is handled and which has none of the caller's frames.

    LLVM calls back into Python, and after Ctrl-C there would carry on without the code that it asked for. And the
    compiler leaves cycles that hold its callers' frames, which would keep every array in them alive.
    """

    def compile_here() -> Any:
        with taking_shortcuts(compiled.targetctx):
            return type(compiled).compile(compiled, signature)

    if global_compiler_lock.is_locked():  # by this thread, for a kernel that calls this one
        return compile_here()
    with ThreadPoolExecutor(1) as aside:
        return aside.submit(compile_here).result()


@cache
def _start_compiling() -> None:
    progress.announce("Compiling kernels for this machine; later runs reuse them.")
    import_compiler()


class _KernelCache(NullCache):  # type: ignore[misc]
    """In place of numba's own, which runs damaged code and sees no change outside a kernel's file."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = recall(self._compiled.__name__, self._key(signature))
        if stored is None:
            _start_compiling()
            return None
        # numba would first import its whole compiler, a third of a short run. Loading needs only the runtime.
        return CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # Addresses hold in this process alone.
            keep(self._compiled.__name__, self._key(signature), dumps(result._reduce()))

    def _key(self, signature: Any) -> object:
        arguments, _ = normalize_signature(signature)
        processor = self._compiled.targetctx.codegen().magic_tuple()
        return _TOOLS, processor, fingerprint(self._compiled), list(map(layout, arguments))
