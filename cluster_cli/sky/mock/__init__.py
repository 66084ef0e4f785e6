"""Simulated fields whose clusters are known."""

from cluster_cli.sky.mock.catalog import Mock, mock_catalog
from cluster_cli.sky.mock.settings import MockSettings

__all__ = ["Mock", "MockSettings", "mock_catalog"]
