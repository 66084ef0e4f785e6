"""The numbers that `measure` adds to those of `find`."""

# The disc that is searched around a target: beyond the largest virial radius, with enough objects to show the field.
DISC_MPC, DISC_OBJECTS = 3.0, 100.0
# A target may mean a halo if it lies within the radius that holds this share of the members. With no redshift to vouch
# for it, it must be nearer, since the outskirts of a deep survey's groups cover most of the sky.
HOST_SHARE, HOST_SHARE_NO_Z = 0.95, 0.5
# In ln(1 + z). A list's redshifts are often rounded, or those of one galaxy, whatever errors it states.
TARGET_Z_ERROR = 0.002
SCATTER_SHARE = 1 / 3  # and where the galaxies' are rough, a list's are likely to be so by this share of their scatter
# In log odds. A given place is spared the price of the search, so that any excess is fitted, and then pays it.
GIVEN_ODDS = 30.0
TRIAL_REDSHIFTS = 6  # for a target that has none: those of the galaxies nearest to it
TRIAL_RICHNESS = (3.0, 12.0, 50.0)
EMPTY_GALAXIES = 14.0  # the survey did not look where an empty circle should have held so many
