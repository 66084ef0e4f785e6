"""The tuned constants of `gmm`."""

import math
from dataclasses import dataclass

# EM
# A component is dropped where its density is this many e-foldings below another's:
EXACT_CUTOFF = 26.0  # in the final fit,
ROUGH_CUTOFF = 12.0  # and in the search, whose cost follows the number that overlap
SIGMA_FLOOR = 1e-6  # in units of the data's; the likelihood grows without bound as a component shrinks
MAX_SWEEPS = 60  # over volume, shape and orientation in one M step,
SWEEP_TOLERANCE = 1e-9  # or until the mean log-size changes by less than this

# A component that shrinks onto a repeated position and a stray neighbour or two never reaches the floor.
FEWEST_DUPLICATES = 3  # galaxies at one position, for it to be watched
ENOUGH_OTHERS = 10  # A component with this many other galaxies has a width of its own.

# A background that was not asked for needs the first share of the galaxies, and from the second has no rival.
SLIGHT_FIELD = 0.1
CLEAR_FIELD = 0.3
SLIGHT_COUNT = 100  # Fewer field galaxies may well be groups too poor for components of their own.
CLEAR_COUNT = 500  # With fewer, the fit with no background is tried whatever their share.
STRONG_EVIDENCE = 10  # in BIC, by which the background must beat that fit
FEWEST_FOR_FIELD = 50  # galaxies; the hull of fewer says little of the survey

# Modes
OVERLAPPING = 24  # components that are heeded at one place
MODE_NEIGHBOURS = 6  # components whose modes a mode is compared with
SHALLOW_DIP = 0.8  # A mode joins a higher one if the density between them stays above this share of its own.
POOLED = 8  # responsibilities of a galaxy that are added up by mode
MAX_STEPS = 200  # of a climb to a mode, whose lengths are in units of the local sigma:
LONGEST_STEP = 0.25
ARRIVED = 1e-7  # A shorter step ends the climb.
SAME_PEAK = 1e-2  # Climbs that end closer have found one mode.

# The search
SEARCH_ROWS = 1_000_000  # A larger catalog is searched on a sample, and only finished on every galaxy.
GIVEN_K_ROWS = 100_000  # A given K needs fewer rows than one that is to be found,
ROWS_PER_COMPONENT = 200  # unless it is large.
# Models that follow clusters of any size, yet do not overfit the poor ones, make the best pilots.
PILOT_MODELS = ("VEE", "VEI", "VII", "VVI", "VVV", "VEV", "VVE", "EEE")
FEWEST_TRIED = 9  # values of K, as in mclust
FEW_COLUMNS = 3  # With more, neither a node of the tree nor a random split is likely to single out a cluster.
CYCLES = 12  # of EM in one go
SITE_LEAF = 12  # the leaf size of the tree whose nodes are the sites for new components
SMALLEST_SITE = 5  # galaxies; a few look tighter than the cloud that they were drawn from
CONTENDERS = 3  # components that are taken to compete for one galaxy
TINY_CATALOG = 500  # galaxies, up to which every K also gets a random start
SMALL_CATALOG = 5000  # and up to which every model is tried at every K
FULL_GRID_WORK = 5e6  # With -k MIN:MAX, every cell is fitted up to this (MAX - MIN) x galaxies.
GIVEN_K_HASTE = 6  # Whoever gives K for a large catalog expects a quick answer: the effort for so many times more.


@dataclass(frozen=True)
class Effort:
    """A step of EM costs in proportion to the galaxies, so the more there are, the fewer are taken."""

    galaxies: float  # up to this many
    primary_models: tuple[str, ...]  # unlike ones, which take over the pilot's fit
    split_merges: int  # on one model at a time
    rounds: int  # of refining the leaders
    restarts: int  # random starts for a given K
    tolerance: float  # the gain in log-likelihood, per galaxy and cycle, at which EM rests
    margin: float  # cells this close to the best are converged in full before the winner is named


EFFORTS = (
    Effort(TINY_CATALOG, ("VEE", "EEE", "VVV"), 4, 3, 3, 1e-4, 30),
    Effort(SMALL_CATALOG, ("VEE", "EEE", "VVV"), 4, 3, 1, 1e-4, 2),
    Effort(50_000, ("VEE", "VVV"), 3, 1, 1, 2e-4, 0),
    Effort(300_000, ("VEE", "VVV"), 2, 0, 0, 1e-4, 0),
    Effort(math.inf, ("VEE", "VVV"), 1, 0, 0, 5e-4, 0),
)
