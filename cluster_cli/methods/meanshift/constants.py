"""The tuned constants of `meanshift`. Lengths are in bandwidths."""

from dataclasses import dataclass

# The automatic bandwidth
SAMPLE = 100_000  # galaxies that stand for a larger catalog, except close to a place where pairs are counted:
CLOSE_NEIGHBOURS = 100  # as far as holds this many of them
PAIR_CENTRES = 1200  # galaxies around which pairs are counted
OCTAVES = 24  # of scale, below the field's own size
FALSE_DISCOVERIES = 0.1  # the rate allowed among the galaxies that are said to stand out
LEAST_SHARE = 0.01  # of those galaxies, that must stand out for a scale to count

# Self-coverage
COVERAGE_MEMBERS = 3  # galaxies that a mode must draw for it to count
# Such wide kernels lose little to a sample, or to shortcuts, and exact sums under them take every pair.
COVERAGE_SAMPLE = 20_000
COVERAGE_EXACT_UP_TO = 1000

# Every climb
QUANTUM = 2.0**-24  # Coordinates and terms are whole multiples of this, so their sums are exact in any order.
FINEST = 1e-11  # the least bandwidth, as a share of the largest coordinate
EXACT_UP_TO = 5000  # galaxies; larger catalogs take shortcuts where they are dense, which keep the work linear
SHORTCUT_STRIDE_GAIN = 5  # One shortcut is accelerated steps this many times longer.
MAX_STEPS = 2000  # after which a climb's cluster is flagged as unconverged
SHARED_GATHER = 96  # The galaxies gathered for one trajectory serve those near it, among this many that follow.

# The Gaussian kernel
GAUSSIAN_SUPPORT = 5.0  # where it is cut, at 4e-6 of its peak
MAX_DRIFT = 2.0  # how far trajectories may stray before galaxies are gathered anew
# Where paths draw together, a leap's error fades. So strides grow, by this times the share that a plain step closes.
CONTRACTION_GAIN = 10.0
DOUBLINGS = 12  # of the number of plain steps that are taken as one
MOST_AXES_TO_LEAP = 12  # Beyond this the curvature costs more than the steps that it saves.
LEVEL_SHIFT = 1e-6  # A shift below this is rounding.
SADDLE_STEP = 0.05  # takes a trajectory off a saddle point, where the shift is zero

# The flat kernel
FLAT_SUPPORT = 1 + 8 * QUANTUM  # A galaxy on the rim counts, however it was rounded.
SMOOTH_COUNT = 500  # Among more galaxies than this, plain steps are tiny and the density is smooth.


@dataclass(frozen=True)
class Stage:
    """A stage of a climb."""

    merge_cell: float = QUANTUM  # trajectories in one cell of this side set out as one
    support: float = GAUSSIAN_SUPPORT  # where the Gaussian is cut
    near: float = 1e-4  # a Gaussian climb ends with a Newton step shorter than this
    max_steps: int = MAX_STEPS


@dataclass(frozen=True)
class KernelSettings:
    """How a kernel is climbed."""

    support: float  # galaxies beyond this have no weight
    stride: float  # the longest accelerated step, with shortcuts and where paths may part
    widest_cell: float  # the side of the first cells whose corners are climbed from,
    finest_cell: float  # and of the last
    resolution: float  # peaks nearer than this are one mode
    stages: tuple[Stage, ...]


KERNELS = {
    # Trajectories that have come close to one peak share the last steps to it. Only those feel the kernel's rim.
    "gaussian": KernelSettings(
        GAUSSIAN_SUPPORT,
        stride=0.33,
        widest_cell=1 / 2,
        finest_cell=1 / 128,
        resolution=0.1,
        stages=(Stage(support=4.5, near=1.0), Stage(merge_cell=1 / 8)),
    ),
    # The flat kernel's density is rough: each of its peaks has many fixed points.
    # Trajectories that have met go on as one.
    "flat": KernelSettings(
        FLAT_SUPPORT,
        stride=1 / 8,
        widest_cell=1 / 4,
        finest_cell=1 / 16,
        resolution=1.0,
        stages=(Stage(), Stage()),
    ),
}

FIRST_MARGINS = {"gaussian": 20, "flat": 10}  # of a tile, in bandwidths: few climbs need it widened
