"""What a mock is to be like."""

from dataclasses import dataclass

from cluster_cli.errors import UsageError

PROFILES = ("nfw", "king", "plummer", "gaussian")
MAX_GALAXIES = 10**8
MAX_HOLES = 10**6


@dataclass(frozen=True)
class MockSettings:
    """Whichever of `galaxies`, `clusters` and `size` are not given follow from the others."""

    galaxies: int | None = None  # exact, before any is lost or repeated; the richnesses are scaled to fit
    clusters: int | None = None
    size: tuple[float, float] | None = None  # degrees east-west and north-south; 360 x 180 is the whole sky
    ra: float = 150.0
    dec: float = 2.0
    field_fraction: float = 0.6
    richness: tuple[int, int] = (20, 300)
    richness_slope: float = 1.5  # clusters per unit richness fall as this power of it
    radius: float = 1.0  # proper Mpc at which a cluster of 100 members ends
    profile: str = "mixed"  # one of PROFILES, or mixed
    ellipticity: float = 0.5  # the largest 1 - b/a
    z_range: tuple[float, float] = (0.15, 0.6)  # of the clusters
    z_error: float = 0.015  # times 1 + z; about 0.0001 for spectra
    outliers: float = 0.0  # share of redshifts that are unrelated to the true one
    missing: float = 0.0  # share of redshifts that are NaN
    holes: int = 0
    seed: int = 0
    lumpiness: float = 0.0  # share of a cluster's members that are in subclumps
    pointings: int = 0  # round and separate; nothing between them is observed
    masked: float = 0.0  # share of the sky under masks which, unlike `holes`, take members away
    mask_radius: float = 2.0  # arcminutes
    cutout: float | None = None  # proper Mpc around the richest cluster
    shallow: float = 0.0  # share of the distant galaxies that the shallow part lacks
    shallow_area: float = 0.5  # that part's share of the field, from the west
    repeats: float = 0.0  # share of galaxies that are measured and listed twice
    repeat_offset: float = 0.1  # arcseconds
    position_step: float = 0.0  # degrees
    z_step: float = 0.0
    pile: float = 0.0  # share of redshifts that land near `pile_z`
    pile_z: float = 0.4
    pile_width: float = 0.004

    def __post_init__(self) -> None:
        width, height = self.size or (1, 1)

        for option, is_valid, rule in [
            (
                "galaxies",
                self.galaxies is None or 0 < self.galaxies <= MAX_GALAXIES,
                f"from 1 to {MAX_GALAXIES:,}",
            ),
            ("clusters", 0 <= (self.clusters or 0) <= MAX_GALAXIES, f"from 0 to {MAX_GALAXIES:,}"),
            ("size", 1e-4 <= width <= 360 and 1e-4 <= height <= 180, "from 0.0001 to 360x180 degrees"),
            ("ra", -360 <= self.ra <= 360, "from -360 to 360"),
            ("dec", -90 <= self.dec <= 90, "from -90 to 90"),
            ("field-fraction", 0 <= self.field_fraction <= 1, "from 0 to 1"),
            ("richness", 1 <= self.richness[0] <= self.richness[1] <= MAX_GALAXIES, "MIN:MAX, from 1 up"),
            ("richness-slope", -10 <= self.richness_slope <= 10, "from -10 to 10"),
            ("radius", 0.001 <= self.radius <= 100, "from 0.001 to 100 Mpc"),
            ("profile", self.profile in (*PROFILES, "mixed"), f"{', '.join(PROFILES)} or mixed"),
            ("ellipticity", 0 <= self.ellipticity <= 0.95, "from 0 to 0.95"),
            ("z-range", 0.001 <= self.z_range[0] <= self.z_range[1] <= 5, "MIN:MAX, from 0.001 to 5"),
            ("z-err", 0 <= self.z_error <= 1, "from 0 to 1"),
            ("outliers", 0 <= self.outliers <= 1, "from 0 to 1"),
            ("missing", 0 <= self.missing <= 1, "from 0 to 1"),
            ("holes", 0 <= self.holes <= MAX_HOLES, f"from 0 to {MAX_HOLES:,}"),
            ("seed", self.seed >= 0, "0 or more"),
            ("lumpiness", 0 <= self.lumpiness <= 0.9, "from 0 to 0.9"),
            ("pointings", 0 <= self.pointings <= MAX_HOLES, f"from 0 to {MAX_HOLES:,}"),
            ("masked", 0 <= self.masked <= 0.9, "from 0 to 0.9"),
            ("mask-radius", 0.001 <= self.mask_radius <= 600, "from 0.001 to 600 arcminutes"),
            ("cutout", self.cutout is None or 0.001 <= self.cutout <= 1000, "from 0.001 to 1000 Mpc"),
            ("shallow", 0 <= self.shallow <= 1, "from 0 to 1"),
            ("shallow-area", 0 <= self.shallow_area <= 1, "from 0 to 1"),
            ("repeats", 0 <= self.repeats <= 1, "from 0 to 1"),
            ("repeat-offset", 0 <= self.repeat_offset <= 60, "from 0 to 60 arcseconds"),
            ("position-step", self.position_step == 0 or 1e-9 <= self.position_step <= 1, "0, or from 1e-9 to 1"),
            ("z-step", self.z_step == 0 or 1e-9 <= self.z_step <= 1, "0, or from 1e-9 to 1"),
            ("pile", 0 <= self.pile <= 1, "from 0 to 1"),
            ("pile-z", 0 <= self.pile_z <= 5, "from 0 to 5"),
            ("pile-width", 0 <= self.pile_width <= 1, "from 0 to 1"),
        ]:
            if not is_valid:
                raise UsageError(f"--{option} must be {rule}")
        if self.field_fraction == 1 and self.clusters:
            raise UsageError("--field-fraction 1 leaves no galaxies for --clusters")

    @property
    def median_z(self) -> float:
        """Of the field galaxies: amid the clusters."""
        return sum(self.z_range) / 2
