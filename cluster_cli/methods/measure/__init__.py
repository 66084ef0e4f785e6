"""Clusters whose places are known, under the model of `find`."""

from cluster_cli.methods.measure.method import Measurer

__all__ = ["Measurer"]
