"""The numbers that `find` does not learn from the catalog."""

# Haloes

PIVOT_RICHNESS = 20.0  # at which the relations of radius and dispersion are stated
FEWEST_MEMBERS = 1.5  # a pair is the poorest halo
MOST_RADIUS = 0.1  # radians: beyond it a halo is not flat on the sky
LEAST_DISPERSION = 1e-6  # in ln(1 + z), for member tables that have one redshift a cluster
SHAPE_SCATTER = 0.17  # of each component of ln(axis ratio)
OVERLAP_COST = 1.5  # in log odds for each galaxy that two haloes share, so that substructure splits no cluster
# Around a halo in a wholly clumped field, and their spread in its radii. Set on simulated surveys.
COMPANIONS, COMPANION_WIDTH = 3.5, 1.8

# The field

# The kernels that measure a galaxy's surroundings, in radii and dispersions of the typical halo.
SURROUNDINGS = ((10.0, 2.0), (25.0, 4.0))
SHARED = 0.45  # of a kernel: galaxies this near to each other are given one measurement
BIAS = 0.5  # richer haloes have more around them: each counts as this power of its richness
EDGE_ERROR = 0.005  # of the background, at the edge of a part whose margin is all that it sees

# The search

SEED_RICHNESS = (3.0, 12.0, 50.0, 250.0)  # each seed can grow or shrink to the next
LEAST_EXCESS = 1.0  # the log-likelihood of a peak that is worth a fit
UNSETTLED = 0.25  # the relative change of density after which a place is searched again
LEAST_OVERLAP = 0.005  # of the poorer halo, for a merger to be worth trying
MOVES_PER_HOST = 4  # a move costs as much as its richer halo, so each takes part in only so many of a kind in a round
# The background soon settles, and is costly to measure; mergers within a rich cluster take longer.
ROUNDS, BACKGROUND_ROUNDS = 6, 3

# Learning

LEARNING_GALAXIES = 40_000  # enough to measure the population, at a cost that does not grow with the catalog
FIRST_SCATTER = 0.5  # broad, so that the first round finds something to learn from
FIRST_RADIUS = 0.7  # in mean spacings,
FIRST_RADIUS_MPC = 1.0  # or this if less, so that a sparse survey does not begin with superclusters
NEAREST_REDSHIFT = 0.003  # below which a redshift says little of distance
USUAL_DISPERSION = 0.002  # 600 km/s
RESOLVED_RICHNESS = 15  # poorer haloes bend to their members too much to show the profile
