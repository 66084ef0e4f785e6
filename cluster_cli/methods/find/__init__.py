"""Clusters and their number, from a model of haloes on a background that learns its scales from the catalog."""

from cluster_cli.methods.find.method import Finder

__all__ = ["Finder"]
