"""Writes the default cosmology's tables, which come with the package: `make reference`."""

import shutil
from unittest.mock import patch

from cluster_cli.kernels import cache
from cluster_cli.sky import cosmology, haloes


def compute_into(folder):
    """Afresh, whatever is already kept."""
    with patch.multiple(cache, SHIPPED=folder, cache_folder=lambda: folder):
        for table in cosmology._table, haloes._tables:
            table.__wrapped__(cosmology.DEFAULT_COSMOLOGY)


if __name__ == "__main__":
    shutil.rmtree(cache.SHIPPED, ignore_errors=True)
    cache.SHIPPED.mkdir()
    compute_into(cache.SHIPPED)
