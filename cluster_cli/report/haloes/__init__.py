"""What follows once galaxies are in groups: their light, their central galaxies and the masses of their haloes."""
