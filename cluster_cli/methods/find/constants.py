"""The numbers that `find` does not learn from the catalog."""

# Haloes

PIVOT_RICHNESS = 20.0  # at which the relations of radius and dispersion are stated
FEWEST_MEMBERS = 1.5  # a pair is the poorest halo
MOST_RADIUS = 0.1  # radians: beyond it a halo is not flat on the sky
LEAST_RADIUS = 1e-12  # radians: galaxies in one place would shrink a halo until its density overflows
LEAST_DISPERSION = 1e-6  # in ln(1 + z), for member tables that have one redshift a cluster
SHAPE_SCATTER = 0.17  # of each component of ln(axis ratio)
OVERLAP_COST = 1.5  # in log odds for each galaxy that two haloes share, so that substructure splits no cluster
# Around a halo in a wholly clumped field, and their spread in its radii. Set on simulated surveys.
COMPANIONS, COMPANION_WIDTH = 2.8, 1.8
SUBCLUMP_SPREAD = 1.4  # along each axis, in the two haloes' radii together: pieces of one cluster touch
CHANCE_PAIRS = 0.07  # of haloes, that touch another in a crowded field: a rate of subclumps so low is discounted
SUBCLUMP_SPEED = 0.003  # 900 km/s: a host that is wider in redshift is so by its errors

# Light

CENTRAL_CORE = 0.5  # in its halo's radii: a central is a quarter as likely there as at the fitted centre
UNUSUAL_SHARE = 0.1  # of centrals and satellites, whose light is as any galaxy's, so that no odd one vetoes a halo
ALIKE_GALAXIES = 20.0  # worth of belief that a magnitude or a colour says nothing

# Physical sizes

# The radius that holds half of an NFW halo on the sky, over the side of the cube that its satellites would fill at
# the survey's mean density: 0.34 of R200m, which is (3 / 800 pi)^(1/3) of that side.
HALF_MASS_RADIUS = 0.036
GALAXIES_PER_OBJECT = 1.5  # in simulated surveys; counted from the catalog itself, a cluster would raise its own bar
LEAST_DENSITY = 2e-5  # galaxies a cubic Mpc: in a sparser survey haloes grow no further, since none is heavy enough
# A small field was most likely chosen for its clusters: so much denser than the mean, if within so many cubic Mpc.
CHOSEN_OVERDENSITY, CHOSEN_VOLUME = 4.0, 30_000.0
SIZE_FREEDOM = 30.0  # of the Student's t that is the prior on a halo's size: clear evidence overrules it
INDEPENDENT_MEMBERS = 20.0  # in a lumpy field, so many say as much against that prior as all of a halo's members
COMPACT_RICHNESS = 8.0  # in a lumpy field, poorer haloes are found only if compact, and so misstate the relations
# Haloes per object and unit of ln richness are at least this over richness squared: a third of a dense survey's
# pairs, and about a sparse survey's. Where few are significant alone, they could not be learned from a count.
LEAST_ABUNDANCE = 0.3
SELF_WEIGHT = 0.3  # of the only halo found, in the count that sets its own prior
CLUSTER_AREA = 20.0  # square Mpc: a disc of the largest virial radius
SMOOTH_NZ = 0.015  # in ln(1 + z): three times the hottest cluster, and the narrowest peak of a small field's n(z)

# The field and the window

# The kernels that measure a galaxy's surroundings, in radii and dispersions of the typical halo.
SURROUNDINGS = ((10.0, 2.0), (25.0, 4.0))
DEPTH_SPACINGS = 12.0  # the radius of a third, in mean spacings, for the survey's depth: it holds about 400 objects
SHARED = 0.45  # of a kernel: galaxies this near to each other are given one measurement
BIAS = 0.5  # richer haloes have more around them: each counts as this power of its richness
EVEN_FIELD = 30.0  # objects' worth of belief that the field is even, so that a few strays do not make it lumpy
WEB_GAIN = 0.005  # in ln likelihood a galaxy: near surroundings gain less than this from a sharp step in depth
EDGE_ERROR = 0.005  # of the background, at the edge of a part whose margin is all that it sees
LEAST_CLUMPED = 0.002  # a kernel that less of the field follows is not worth measuring
# Depth is uneven on scales that hold some hundreds of galaxies. Beyond that many members that could as well be the
# field's, a halo pays this much in log odds for each.
UNEVEN_GALAXIES, UNEVEN_COST = 300.0, 0.5
# In finding a gap, missing members count this much more where there is a field: few places could hold such a void.
MEMBER_GAPS = 1.7
LEAST_COVERAGE = 0.2  # no count is scaled up by more than this allows
# In log odds, for each separate patch of a window, and more for one that holds just a cluster. Set between
# simulated pointings and member tables.
PATCH_COST, HUGGING_COST = 8.0, 30.0

# The search

SEED_RICHNESS = (3.0, 12.0, 50.0, 250.0)  # each seed can grow or shrink to the next
LEAST_EXCESS = 1.0  # the log-likelihood of a peak that is worth a fit
EXCESS_PER_ODDS = 0.5  # and for a richness that few objects have, this share of the log odds against it
UNSETTLED = 0.25  # the relative change of density after which a place is searched again, or haloes split or merged
DISTURBED = 0.003  # and after which a halo is refitted: so little can tip one that is barely more likely than not
LEAST_OVERLAP = 0.005  # of the poorer halo, for a merger to be worth trying
MOVES_PER_HOST = 4  # a move costs as much as its richer halo, so each takes part in only so many of a kind in a round
# The background soon settles, and is costly to measure; mergers within a rich cluster take longer.
ROUNDS, BACKGROUND_ROUNDS = 6, 3
LEAST_MEMBERSHIP = 0.001  # that is worth a row

# Learning

LEARNING_GALAXIES = 40_000  # enough to measure the population, at a cost that does not grow with the catalog
LEARNING_ROUNDS = 12
FAINT_HALO = 15.0  # richness times ambiguity squared: 60 members that are each as likely to be the field's
OTHER_WINDOW = 1.4  # times the area: the skin that a start with no field leaves around any large field is thinner
SETTLED = 0.03  # the mean change of ln density in a round
SETTLED_SCALES = 0.015  # and the greatest relative change of a size or of the number of haloes
GIANT = 2000  # members: a richer cluster fills too much of one of the patches that are learned from
SAMPLED_MEMBERS = 30  # that a sample must leave of a giant to measure it
FIRST_SCATTER = 0.5  # broad, so that the first round finds something to learn from
FIRST_RADIUS = 0.7  # in mean spacings,
FIRST_RADIUS_MPC = 1.0  # or this if less, so that a sparse survey does not begin with superclusters
NEAREST_REDSHIFT = 0.003  # below which a redshift says little of distance
MOST_FIRST_SCATTER = (
    0.025  # in ln(1 + z), of usable photometric redshifts; without clusters, neighbours show no scatter
)
USUAL_DISPERSION = 0.002  # 600 km/s
RESOLVED_RICHNESS = 15  # poorer haloes bend to their members too much to show the profile
