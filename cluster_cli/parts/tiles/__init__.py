"""One catalog that is too large to hold: sorted onto the sky, clustered tile by tile, and stitched."""

BYTES_PER_GALAXY = 200  # that clustering in one piece takes, at its peak
