import os
import signal

import pytest
from click.testing import CliRunner

from cluster_cli.cli import cli

# Before numpy loads. The suite's workers fill the cores already, and idle threads of BLAS and OpenMP spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell's `&` ignores Ctrl-C, and so would the runs that tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Call the command line inside `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return lambda *words, **options: CliRunner().invoke(cli, list(map(str, words)), **options)
