"""The tuned constants of `fof`."""

# G times 10^15 solar masses, in Mpc (km/s)^2. No link is longer than a halo of that mass allows.
LARGEST_HALO_GM = 4.30092e6

# The survey's mean density
CALIBRATION_ROWS = 300_000  # galaxies that stand for a larger survey, whole or in tiles
SHELLS = 256  # of redshift, in which they are counted
# Counts are smoothed over the larger of these, which spans walls and voids but follows a flux limit.
SMOOTHING_MPC = 40.0
SMOOTHING_SHARE = 0.1  # of the distance
# Mpc^3 from which a cluster of 10^15 solar masses gathered its matter, and so its galaxies.
GATHERED_VOLUME = 25_000.0

MOST_FAR_REACHING = 20_000  # galaxies whose links are longer than the margin; every tile is sent them all
