"""The tuned constants of `fof`."""

# G times 10^15 solar masses, in Mpc (km/s)^2. No link is longer than a halo of that mass allows.
LARGEST_HALO_GM = 4.30092e6

# The survey's mean density
CALIBRATION_ROWS = 300_000  # galaxies that stand for a larger survey, whole or in tiles
SHELLS = 256  # of redshift, in which they are counted
# Counts are smoothed over the larger of these, which spans walls and voids but follows a flux limit.
SMOOTHING_MPC = 40.0
SMOOTHING_SHARE = 0.1  # of the distance

# Whether redshifts look photometric
WORST_ERROR = 500.0  # km/s: larger errors break groups apart
GROUP_SPEED = 1500.0  # km/s: most pairs in any cluster differ by less
PAIR_SAMPLE = 4000  # galaxies whose redshifts are compared, where no errors are stated,
PAIR_NEIGHBOURS = 4  # with those of this many neighbours on the sky

# Tiles
MOST_FAR_REACHING = 20_000  # galaxies whose links are longer than the margin; every tile is sent them all
