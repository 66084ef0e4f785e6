"""Spares numba's compiler the work that no kernel gains from, which is half of a first run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.typed_passes import NopythonRewrites
from numba.core.types.functions import BaseFunction


@contextmanager
def taking_shortcuts(context: Any) -> Iterator[None]:
    """Under numba's own lock, so that a user's functions are compiled as ever."""
    with global_compiler_lock:
        rtsys.initialize(context)
        with (
            _replaced(context.codegen(), "_library_class", _Library),
            _replaced(BaseFunction, "get_call_type", _remembering(BaseFunction.get_call_type)),
            _replaced(NopythonRewrites, "run_pass", lambda self, state: False),  # It fuses arithmetic on whole arrays.
        ):
            yield


def import_compiler() -> None:
    """numba would import scipy's BLAS just to learn that it is there."""
    with _replaced(import_module("numba.np.linalg"), "ensure_blas", lambda: None):
        import_module("numba.np.arraymath")


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, usual)


def _remembering(resolve: Callable[..., Any]) -> Callable[..., Any]:
    """numba works out the type of a float plus a float afresh at every sum, and again in every pass."""
    known = {}

    def recall(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments), tuple(dict(keywords).items())
        if key not in known:
            known[key] = resolve(function, context, arguments, keywords)
        return known[key]

    return recall


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """The code of one function. It is a kernel's if numba adds the wrapper through which Python calls it.

    numba optimises every function alone and makes machine code of it, and does both again in each of its callers. But
    a step is only ever inlined, so here it is left as it is, and a kernel is optimised once with its steps in it.
    """

    _is_step = False
    _linking_libraries: list[Any]

    def add_ir_module(self, module: Any) -> None:
        self._is_step = module.name != "wrapper"
        if not self._is_step:  # The wrapper only unpacks arguments, yet is often the longer of the two.
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """The kernel's optimisation does all that this would."""

    def finalize(self) -> None:
        if self._is_step:  # Its kernel links the runtime.
            self._linking_libraries = [other for other in self._linking_libraries if other is not rtsys.library]
        super().finalize()

    def _optimize_final_module(self) -> None:
        if not self._is_step:  # numba's first pass is for reference counts, and kernels have none.
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        if self._is_step:
            self._finalized = True
        else:
            super()._finalize_final_module()

    @property
    def codegen(self) -> Any:
        """numba hands each finished function its Python constants, which a step has nowhere to put."""
        is_inert = self._is_step and self._finalized
        return SimpleNamespace(set_env=lambda name, constants: None) if is_inert else self._codegen
