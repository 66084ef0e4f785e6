import os
import subprocess
import sys

import pytest

from tests.support import ROOT

FIRST_USE = """
import gc, weakref
import numpy as np
from cluster_cli.methods.mst.spanning import spanning_tree

def work():
    points = np.random.default_rng(0).random((100, 2))
    spanning_tree(points)
    return weakref.ref(points)

gc.disable()
reference = work()
print(reference() is None)
"""


def test_compiling_keeps_none_of_the_callers_arrays_alive(tmp_path):
    environment = {**os.environ, "CLUSTER_CLI_CACHE": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", FIRST_USE], env=environment, capture_output=True, text=True, check=True
    )
    assert list(tmp_path.glob("cluster-cli/*"))
    assert done.stdout.strip() == "True"


MODULES = {
    "far": """
import numpy as np
STEP = 1
SCALE = 10
TABLE = np.array([100, 200])
UNRELATED = 0
""",
    "near": """
from typing import NamedTuple
from cluster_cli.kernels.jit import inline, kernel
from far import STEP

Pair = NamedTuple("Pair", [("low", int), ("high", int)])

@inline
def step(extra=0):
    return STEP + extra

@kernel
def called():
    return 1000
""",
    "top": """
import far
from cluster_cli.kernels.jit import kernel
from far import TABLE
from near import called, step

@kernel
def total(pair):
    return step() + far.SCALE + TABLE[0] + called() + pair.low
""",
    "main": """
import near, top
print(top.total(near.Pair(0, 10000)), top.total.stats.cache_misses.total())
""",
}

# The signal is sent from inside the callback with which LLVM asks for a kernel's code.
SIGNALLED = """
import signal, sys
from numba.core.codegen import JITCodeLibrary

usual = JITCodeLibrary._object_getbuffer_hook
def hook(module):
    signal.raise_signal(int(sys.argv[1]))
    return usual(module)
JITCodeLibrary._object_getbuffer_hook = staticmethod(hook)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(143))
try:
    import main
except KeyboardInterrupt:
    sys.exit(130)
"""

# A user's own function, compiled after ours, shares numba's versions of min and max with them.
NEIGHBOURLY = """
import numba
import numpy as np
from cluster_cli.kernels.jit import inline, kernel

@inline
def clipped(value, most):
    return min(value, most)

@kernel
def total(values):
    return clipped(values[0], 1) + clipped(values[1], 2) + clipped(values[2], values[0])

print(total(np.array([5, 6, 7])), len(clipped.signatures))
print(numba.njit(lambda values: np.minimum(values, min(values[0], 9)).sum())(np.array([5, 6, 4])))
"""

FINGERPRINTS = """
import importlib, pkgutil
from cluster_cli import kernels
from cluster_cli.kernels.fingerprint import fingerprint

for module in pkgutil.iter_modules(kernels.__path__, "cluster_cli.kernels."):
    for name, value in vars(importlib.import_module(module.name)).items():
        if hasattr(value, "py_func"):
            print(name, fingerprint(value))
"""


@pytest.fixture
def python(tmp_path):
    """Runs beside the MODULES, with a cache of its own."""
    for name, source in MODULES.items():
        (tmp_path / f"{name}.py").write_text(source)

    def python(*words, **variables):
        environment = os.environ | {"CLUSTER_CLI_CACHE": str(tmp_path), "PYTHONPATH": str(ROOT)} | variables
        command = [sys.executable, "-B", *words]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return python


def test_a_kernel_is_compiled_again_just_when_something_in_it_changes(python, tmp_path):
    assert python("main.py").stdout == "1111 1\n"
    for module, old, new, total, compilations in [
        ("far", "UNRELATED = 0", "UNRELATED = 1", 1111, 0),
        ("far", "STEP = 1", "STEP = 2", 1112, 1),
        ("far", "SCALE = 10", "SCALE = 20", 1122, 1),
        ("far", "[100,", "[200,", 1222, 1),
        ("near", "return 1000", "return 2000", 2222, 1),
        ("near", "extra=0", "extra=1", 2223, 1),
        ("near", '("low", int), ("high", int)', '("high", int), ("low", int)', 12223, 1),
    ]:
        path = tmp_path / f"{module}.py"
        path.write_text(path.read_text().replace(old, new))
        assert python("main.py").stdout == f"{total} {compilations}\n", new


def test_constants_share_one_compilation_of_a_step_and_other_users_of_numba_are_left_alone(python):
    for steps in 1, 0:  # The second run loads the kernel.
        assert python("-c", NEIGHBOURLY).stdout == f"8 {steps}\n14\n"


def test_every_kernel_has_the_same_fingerprint_in_every_process(python):
    one, other = (python("-c", FINGERPRINTS, PYTHONHASHSEED=seed).stdout for seed in "12")
    assert one == other and "find_root" in one


@pytest.mark.parametrize(("number", "status"), [("2", 130), ("15", 143)])
def test_a_signal_is_not_lost_while_a_kernel_compiles_or_loads(python, number, status):
    for _ in "compiling", "loading":
        done = python("-c", SIGNALLED, number)
        assert (done.returncode, done.stdout, done.stderr) == (status, "", "")
    assert python("main.py").stdout == "1111 0\n"
