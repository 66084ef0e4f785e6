"""Two lists of clusters, paired one to one on the sphere."""
