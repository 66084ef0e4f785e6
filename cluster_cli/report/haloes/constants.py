"""What is believed before any catalog. Masses, luminosities, lengths and volumes are for h = 1."""

NEAREST_REDSHIFT = 0.003  # below which a redshift says little of distance
SHELLS, SLABS = 48, 8  # tables are by shell; counts are by slab, which is a run of shells

# The rms of the density in a volume is this over its 0.3 power (near Driver and Robotham 2010). One that is no larger
# than CHOSEN_VOLUME may have been cut out around a cluster, and its density says nothing.
COSMIC_SCATTER, CHOSEN_VOLUME = 9.0, 6000.0

# Light

SUN_MAGNITUDE = 4.65  # absolute, AB, in the r band (Willmer 2018)
REFERENCE_REDSHIFT = 0.1  # luminosities are as they would be there
LOG_L_STAR, FAINT_SLOPE = 10.08, -1.05  # the Schechter function in r (Blanton et al. 2003)
BAND_DOUBT = 0.2  # dex, by which the catalog's luminosities may differ from those
LAMBDA_LUMINOSITY, LAMBDA_RADIUS = 0.2, 1.0  # in that L*, and proper Mpc

# How galaxies fill haloes (Zehavi et al. 2011)

# A central has A L* (M / Mt)^slope exp(1 - Mt / M).
CENTRAL_AMPLITUDE, LOG_TRANSITION_MASS, CENTRAL_SLOPE = 0.32, 11.489, 0.264
SATELLITE_MASS_RATIO = 17.0  # a halo has one satellite at this many times the mass at which its central is seen
CENTRAL_SHARE = 0.75  # of all galaxies
CENTRAL_SCATTER = 0.17  # dex, in a central's luminosity at one mass
NUMBER_SCATTER = 0.25  # in ln number at one mass, beyond Poisson's
SHAPE_DOUBT = 0.15  # dex, by which a relation may bend away from the published one
OCCUPATION_DOUBT = 0.25  # dex, in the number of satellites
COUNT_DOUBT = 0.1  # in ln count, in each bin
MASS_FUNCTION_DOUBT = 0.08  # dex, at one abundance: from S8, baryons and how a halo is defined

# Motions

DISPERSION_SCATTER = 0.13  # in ln dispersion at one mass, along one line of sight (Saro et al. 2013)
VELOCITY_BIAS_DOUBT = 0.1  # in ln dispersion, common to a whole catalog
