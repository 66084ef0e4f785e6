"""The tuned constants of `mst`."""

# Densities, for the default cut
NEIGHBOURS = 7  # that each density is measured from
CLOSEST = 0.01  # Coincident galaxies count as this share of the median edge apart.
# Repeated rows exaggerate chance clumps, so beyond this share each position counts once.
HARMLESS_REPEATS = 0.05

# Whether two basins that meet are two clusters. These were chosen on mock fields of many richnesses, sizes and
# profiles: chance clumps are small, are commoner in a larger host, and lie closer to it than clusters do.
LEAST_CONTRAST = 0.3  # of the lesser basin over the saddle, in Poisson errors
ENOUGH_EVIDENCE = 1.9  # the sum of that contrast, ln members, and the two weighted terms:
HOST_WEIGHT = 0.6  # against, on the log of both basins' members
SEPARATION_WEIGHT = 2.5  # for, on the log of their separation over the usual one
USUAL_SEPARATION = 1.8  # typical radii between two clusters that touch
ENOUGH_MEMBERS = 30  # More add no evidence.

# Where a cluster fades into the field
MEMBER_OVERDENSITY = 2.0  # A galaxy is as likely a member as not where the cluster doubles the field's density.
NEARBY_SADDLES = 32  # from which the field around a basin is measured
# Among uniformly random points, a tenth of the saddles lie this far below the true log density.
LOW_SADDLE_OFFSET = 0.5

# --centrality
TYPICAL_DEGREE = 6  # Random points on a plane join into one web at 4.5 neighbours each.
LINKS_FOLLOWED = 2 * 10**8  # by all the shortest paths; beyond this, large components are sampled,
FEWEST_SOURCES = 32  # from at least this many galaxies each
LARGEST_UNSEEN_CLUMP = 2000  # by the sample that estimates the links, since a missed one can exhaust the memory
MAIN_BRANCH_SHARE = 0.1  # of the galaxies, those of highest betweenness

# The first pass of the tree's construction. These change its speed, never the tree.
LEAF_SIZE = 24  # of the index, which the densities share
# A leaf's squared search radius, in squared diagonals a point: some six neighbours in 1 to 3 dimensions.
SEARCH_RADIUS2 = 1.0
# The radius shrinks where it would take in more than this, as it does beside a dense clump.
MOST_NEARBY = 512
MOST_PAIRS_A_POINT = 8
