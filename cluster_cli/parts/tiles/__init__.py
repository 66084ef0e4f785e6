"""One catalog that is too large to hold: sorted onto the sky, clustered tile by tile, and stitched."""

from cluster_cli.run.analysis import Job

BYTES_PER_GALAXY = 200  # that clustering in one piece takes, at its peak
# The module and the function, (method, survey, seed) -> Stitched, that run each method in parts.
IN_PARTS = {
    "mst": ("links", "spanning_tree"),
    "fof": ("links", "friends_of_friends"),
    "meanshift": ("climbs", "mean_shift"),
    "find": ("haloes", "find"),
    "kmeans": ("sums", "k_means"),
    "gmm": ("sums", "gaussian_mixture"),
}
_WHOLE_ONLY = ("edges", "centrality", "bayesian", "responsibilities")


def obstacle(job: Job) -> str:
    """What of the job cannot be split, if anything."""
    name, settings = job.method.name, vars(job.method)
    obstacles = {
        name: name not in IN_PARTS,
        "--columns": job.selection.columns,
        "mst without --length": name == "mst" and settings["length"] is None,
        "--bandwidth self-coverage": settings.get("bandwidth") == "self-coverage",
        **{f"--{option}": settings.get(option) for option in _WHOLE_ONLY},
    }
    return next((what for what, applies in obstacles.items() if applies), "")
