"""k-means: K groups with the least summed squared distance to their centres."""

from cluster_cli.methods.kmeans.method import KMeans

__all__ = ["KMeans"]
