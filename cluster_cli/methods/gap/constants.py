"""The tuned constants of `gap`."""

# The gap compares mean squared distances, so a random sample of a large catalog has the same curve.
SAMPLE_ROWS = 20_000
# Every pair counts up to 2,000 points; beyond that each point meets only some partners.
MOST_PAIRS = 4_000_000
# By default k-means has one start, and as many more as fit in a budget of galaxies.
RESTART_BUDGET = 10_000
MOST_DEFAULT_RESTARTS = 5
# A start ends when a step gains less than this share of W, which is well within the scatter between starts.
SETTLED = 2e-3

# The values of K that are tried
DEFAULT_K_LIMIT = {"kmeans": 1000, "mst": 1000, "gmm": 60}  # where the range ends at the latest, with no --k-max
EVERY_K_UP_TO = 30  # Beyond this,
K_STEP = 1.15  # K grows by this ratio, and the values around the pick are filled in afterwards.
# The range first ends where clusters would average 20 galaxies, and can grow until they average 6.
FIRST_END_RICHNESS = 20
LAST_END_RICHNESS = 6
SHORTEST_RANGE = 12  # however few the galaxies, if they have enough distinct positions
PILOT_REFERENCES = 2  # enough to see whether a further stretch of the curve can hold a higher peak

# Reading the curve
SIGNIFICANT = 4.0  # standard deviations: more than the best of so many tries gains in an unclustered set
LEVEL_FROM = 0.75  # of the range; a pick beyond this has no level stretch after it, so is only the end of a climb
