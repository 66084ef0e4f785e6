"""The tuned constants of `kmeans`."""

MAX_ITERATIONS = 1000  # of Lloyd's steps, after which the clusters are flagged as unconverged

SETTLED = 1e-4  # A start can be judged once a step gains less than this share of its inertia.
STILL = 1e-24  # Squared shifts that sum to this share of the data's variance along one axis are only rounding.

# The restarts need only place the centres roughly, so in a large catalog they compete on a sample,
RESTART_ROWS = 2_000_000
RESTART_ROWS_PER_CENTRE = 200  # which grows with K,
# and on a coreset of that: weighted means of neighbouring galaxies.
CORESET_POINTS_ACROSS = 4  # the width of a centre's share
SMALLEST_CORESET = 10_000  # however small K is
