"""What a kernel's machine code depends on, as plain values whose `repr` is the same in every process.

numba freezes into a kernel the constants and the functions that it names, from whatever module.
"""

from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from types import CodeType, ModuleType
from typing import Any

import numpy as np


@cache
def fingerprint(compiled: Any) -> str:
    """A digest of a compiled function's options and code, and of all that the code names."""
    function = compiled.py_func
    names = sorted(set(_names(function.__code__)))
    named = {name: value for name, value in _named(function.__globals__, names) if value is not compiled}
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = function, function.__code__, function.__defaults__, compiled.targetoptions, named, enclosed
    return sha256(repr(_plain(parts)).encode()).hexdigest()


def layout(argument_type: Any) -> Any:
    """The name of one of numba's types leaves out the order of a named tuple's fields."""
    members = getattr(argument_type, "types", ())
    return str(argument_type), _plain(getattr(argument_type, "instance_class", None)), list(map(layout, members))


def _names(code: CodeType) -> Iterator[str]:
    """Of globals and of attributes, which a code object does not tell apart."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _named(namespace: dict[str, Any], names: list[str], path: str = "") -> Iterator[tuple[str, Any]]:
    """Follows `module.NAME` too, but not into numpy, whose version stands for its contents."""
    for name in filter(namespace.__contains__, names):
        value = namespace[name]
        yield path + name, value
        if isinstance(value, ModuleType) and value is not np and name not in path.split("."):
            yield from _named(vars(value), names, f"{path}{name}.")


def _plain(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, _plain(value.co_consts)
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes()
    if isinstance(value, dict):
        return _plain(sorted(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, tuple | list):
        return getattr(value, "_fields", None), list(map(_plain, value))
    if hasattr(value, "py_func"):
        return fingerprint(value)
    if callable(value):
        traits = "__module__", "__name__", "_fields", "_field_defaults", "__members__"
        return [getattr(value, trait, None) for trait in traits]
    return value
