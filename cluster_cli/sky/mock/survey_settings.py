"""What a flux-limited mock survey is to be like."""

from dataclasses import dataclass

from cluster_cli.errors import UsageError
from cluster_cli.sky.mock.settings import MockSettings

# Here they follow from the haloes and the flux limit.
NOT_OF_SURVEYS = {
    "galaxies",
    "clusters",
    "field_fraction",
    "richness",
    "richness_slope",
    "radius",
    "profile",
    "lumpiness",
}
_RANGES = {
    "mag_limit": (10, 26),
    "k_correction": (-1, 3),
    "central_slope": (0.05, 0.6),
    "central_scatter": (0, 0.5),
    "miscentring": (0, 1),
    "satellites": (0, 10),
    "satellite_slope": (0.5, 1.5),
    "satellite_scatter": (0, 0.5),
    "satellite_light": (0.05, 1),
    "faint_slope": (-1.8, 0),
    "concentration": (0.1, 10),
    "extent": (0.5, 3),
    "velocity_bias": (0, 3),
    "quenching": (0, 1),
    "clustering": (0, 3),
}


@dataclass(frozen=True)
class SurveySettings(MockSettings):
    size: tuple[float, float] = (3.0, 3.0)
    z_range: tuple[float, float] = (0.005, 1.0)  # of the haloes
    z_error: float = 0.0001
    mag_limit: float = 19.8
    k_correction: float = 0.3  # magnitudes per unit of redshift, net of evolution
    central_slope: float = 0.25  # of a central's light with mass, in heavy haloes
    central_scatter: float = 0.16  # dex
    miscentring: float = 0.03  # a central's offset along each axis, in R200c
    satellites: float = 1.0  # times the usual number
    satellite_slope: float = 0.9  # of their number with mass
    satellite_scatter: float = 0.1  # dex, in that number, beyond Poisson's
    satellite_light: float = 0.3  # their L* over the light of the halo's typical central
    faint_slope: float = -1.15  # Schechter's alpha
    concentration: float = 1.0  # of the satellites, over the dark matter's
    extent: float = 1.6  # of the satellites, in R200c; about R200m
    velocity_bias: float = 1.0
    quenching: float = 0.8  # the share of would-be blue satellites that a heavy halo turns red
    clustering: float = 1.0  # times the haloes' usual bias

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise UsageError(f"--{name.replace('_', '-')} must be from {low} to {high}")
        if self.z_range[0] == self.z_range[1]:
            raise UsageError("under --mag-limit, --z-range must be MIN:MAX with some volume between")

    @property
    def median_z(self) -> float:
        """Roughly: 0.1 at SDSS's limit, and twice that at GAMA's."""
        return float(min(0.1 * 10 ** (0.15 * (self.mag_limit - 17.8)), sum(self.z_range) / 2))
