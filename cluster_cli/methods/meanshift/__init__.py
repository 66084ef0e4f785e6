"""Mean shift: every galaxy climbs the kernel density and joins the mode that it reaches."""

from cluster_cli.methods.meanshift.diagnostics import density, tracks
from cluster_cli.methods.meanshift.method import MeanShift

__all__ = ["MeanShift", "density", "tracks"]
