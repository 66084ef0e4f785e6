"""The gap statistic (Tibshirani, Walther and Hastie 2001): the K that most beats unclustered sets."""

from cluster_cli.methods.gap.method import Gap
from cluster_cli.methods.gap.references import Randoms

__all__ = ["Gap", "Randoms"]
