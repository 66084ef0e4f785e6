import os
import subprocess
import sys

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
    assert list(tmp_path.rglob("*.nbc"))
    assert done.stdout.strip() == "True"
