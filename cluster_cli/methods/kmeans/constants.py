"""The tuned constants of `kmeans`."""

MAX_ITERATIONS = 1000  # of Lloyd's steps, after which the clusters are flagged as unconverged

# Tolerances bound the centres' summed squared shifts, in units of the data's variance along one axis.
SETTLED = 1e-4  # enough to tell good starts from bad, and scikit-learn's rule
STILL = 1e-24  # only rounding is left

# The restarts need only place the centres roughly, so in a large catalog they compete on a sample,
RESTART_ROWS = 2_000_000
RESTART_ROWS_PER_CENTRE = 200  # which grows with K,
# and on a coreset of that: weighted means of neighbouring galaxies.
CORESET_POINTS_ACROSS = 12  # the width of a centre's share
SMALLEST_CORESET = 10_000  # however small K is
