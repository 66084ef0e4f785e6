"""Masks in FITS files: HEALPix maps, full or partial, HealSparse maps and MOCs."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.cells import nulls_of
from cluster_cli.catalog.frames import GALACTIC, Frame
from cluster_cli.catalog.readers.fits import FitsCatalog
from cluster_cli.catalog.readers.fits_header import read_hdus
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import listed
from cluster_cli.errors import ClusterError
from cluster_cli.sky.mask import FINEST_ORDER, NOTHING_OBSERVED, PixelMask, PixelShares, Runs, Shares
from cluster_cli.sky.sphere import unit_vectors

_UNSEEN, _BLANK_SLACK = -1.6375e30, 1e-5  # It is written to few digits.
_ROUNDING = 1e-3  # By which a sum of fractions may pass 1, or a resampled map fall below 0.
_PIXEL_NAME = re.compile(r"(?i)(hpx?|healpix|i|h)?_?pix(el)?_?(id|num|\d+)?|hpx|healpix")
_SHARE_NAME = re.compile(r"(?i)frac|mask|complete|cover|weight")
_FRAMES = {"G|GAL.*": GALACTIC, "E|ECL.*": Frame("barycentricmeanecliptic")}
_EQUATORIAL = "|C|Q|CEL.*|EQ.*|ICRS|FK5|J2000|UNKNOWN"
_KINDS = "a mask is a FITS file of a HEALPix map, a HealSparse map or a MOC; for random points, use --randoms"


def mask_in(path: Path) -> PixelMask:
    source = Source.of(path)
    hdus = read_hdus(source)
    if any(hdu.values.get("PIXTYPE") == "HEALSPARSE" for hdu in hdus):
        return _healsparse(path, hdus[-1].values)
    for number, hdu in enumerate(hdus):
        if hdu.values.get("XTENSION") == "BINTABLE" and hdu.values.keys() & {"NSIDE", "ORDERING", "MOCORDER"}:
            table = FitsCatalog(source, hdus, number)
            is_moc = hdu.values.get("ORDERING") in ("NUNIQ", "RANGE") or "MOCORDER" in hdu.values
            return _moc(table) if is_moc else _healpix(table)
    raise ClusterError(f"no table has NSIDE or ORDERING in its header; {_KINDS}")


def _healpix(table: FitsCatalog) -> PixelMask:
    header = table.header
    named = [name for name in table.names if _PIXEL_NAME.fullmatch(name)]
    if named or header.get("INDXSCHM") == "EXPLICIT":
        if "NSIDE" not in header:
            raise ClusterError("the header of a partial map must give NSIDE")
        nside = int(header["NSIDE"])
        shares: PixelShares = Runs.joined(_partial_runs(table, (named or table.names)[0], _checked(nside)))
    else:
        name = _share_column(table.names)
        n_pixels = table.n_rows * math.prod(table.heading(name).shape)
        nside = int(header.get("NSIDE", math.isqrt(n_pixels // 12)))
        if n_pixels != 12 * nside**2:
            raise ClusterError(f"it has {n_pixels:,} values and no PIXEL column; NSIDE {nside} needs {12 * nside**2:,}")
        shares = _FullMap(table, table.index(name))
    return PixelMask(_checked(nside), _ordering(header), shares, _axes(header))


def _checked(nside: int) -> int:
    if nside.bit_count() != 1 or nside > 1 << FINEST_ORDER:
        raise ClusterError(f"NSIDE must be a power of 2, up to 2^{FINEST_ORDER}, not {nside}")
    return nside


class _FullMap:
    """Checked once and then left in its file, so that it takes memory only where it is looked at."""

    def __init__(self, table: FitsCatalog, column: int) -> None:
        self._table, self._column = table, column
        if not max(shares.max() for shares in self.contents()):
            raise ClusterError(NOTHING_OBSERVED)
        self._values_at = table.lookup(column)

    def at(self, pixels: Ints) -> Shares:
        return _shares(self._values_at(pixels), self._table.header)

    def contents(self) -> Iterator[Shares]:
        return (_shares(values, self._table.header) for values in self._table.scan(self._column))


def _partial_runs(table: FitsCatalog, pixel_name: str, nside: int) -> Iterator[Runs]:
    """A bare list of pixels is wholly observed."""
    others = [name for name in table.names if name != pixel_name]
    for rows in (slice(*piece) for piece in table.pieces()):
        pixels = np.ravel(table.column(pixel_name, rows))
        if not np.all((pixels >= 0) & (pixels < 12 * nside**2) & (pixels == np.floor(pixels))):
            raise ClusterError(f"column {pixel_name} holds numbers that are no pixels at NSIDE {nside}")
        values = table.column(_share_column(others), rows) if others else np.ones(len(pixels))
        yield Runs.of_pixels(np.asarray(pixels, np.int64), _shares(values, table.header))


def _moc(table: FitsCatalog) -> PixelMask:
    from astropy_healpix import uniq_to_level_ipix

    if table.header.get("MOCDIM", "SPACE") != "SPACE":
        raise ClusterError(f"this MOC covers {table.header['MOCDIM']}; save its coverage of the sky alone")
    cells = np.asarray(table.column(table.names[0]), np.int64).ravel()
    if table.header.get("ORDERING") == "RANGE":
        starts, stops = cells.reshape(-1, 2).T
    else:
        orders, pixels = uniq_to_level_ipix(cells)
        starts, stops = ((pixels + end) << 2 * (FINEST_ORDER - orders) for end in (0, 1))
    values = table.column(_share_column(table.names[1:])) if table.names[1:] else np.ones(len(starts))
    shares = _shares(values, table.header)
    runs = Runs(starts[shares > 0], stops[shares > 0], shares[shares > 0])
    return PixelMask(1 << FINEST_ORDER, "nested", Runs.joined([runs]), _axes(table.header))


def _healsparse(path: Path, header: Mapping[str, Any]) -> PixelMask:
    if not find_spec("healsparse"):
        raise ClusterError("HealSparse maps need healsparse: pip install 'cluster-cli[healsparse]'")
    sparse = import_module("healsparse").HealSparseMap.read(str(path))
    if sparse.is_wide_mask_map:
        raise ClusterError("a wide mask holds flag bits; save a boolean map that is true where the survey looked")
    parts = []
    for pixels in sparse.iter_valid_pixels_by_covpix():
        values = sparse.get_values_pix(pixels)
        values = values[_share_column(values.dtype.names)] if sparse.is_rec_array else values
        parts.append(Runs.of_pixels(pixels.astype(np.int64), _shares(values, header)))
    return PixelMask(int(sparse.nside_sparse), "nested", Runs.joined(parts), _axes(header))


def _share_column(names: Sequence[str]) -> str:
    fitting = [name for name in names if _SHARE_NAME.search(name)] or names
    if len(fitting) != 1:
        raise ClusterError(f"the share observed could be any of {listed(fitting)}; save a map of that column alone")
    return fitting[0]


def _shares(values: NDArray[Any], header: Mapping[str, Any]) -> Shares:
    with np.errstate(invalid="ignore", over="ignore"):  # Signalling NaNs, and doubles that are no shares.
        shares, is_known = np.asarray(values).astype(np.float32), ~nulls_of(values)
        for blank in {_UNSEEN, float(header.get("BAD_DATA", _UNSEEN))}:
            slack = _BLANK_SLACK * abs(blank)
            is_known = is_known & ((shares < blank - slack) | (shares > blank + slack))
        shares[~is_known] = 0  # NaN too, which is neither below nor above a blank.
    if (wrong := shares[(shares < -_ROUNDING) | (shares > 1 + _ROUNDING)]).size:
        raise ClusterError(
            f"it holds values such as {wrong[0]:g}, but a mask is the share observed, from 0 to 1; "
            "turn a map of depths, counts or flags into one that is 1 where the survey looked"
        )
    return shares.clip(0, 1, out=shares).ravel()


def _ordering(header: Mapping[str, Any]) -> str:
    """redMaPPer's masks have NEST in place of ORDERING."""
    word = str(header.get("ORDERING", header.get("NEST"))).strip().upper()
    if word in ("NESTED", "NEST", "1", "TRUE"):
        return "nested"
    if word in ("RING", "0", "FALSE"):
        return "ring"
    raise ClusterError("its header must give ORDERING, as RING or NESTED")


def _axes(header: Mapping[str, Any]) -> Floats | None:
    system = str(header.get("COORDSYS", "")).strip().upper()
    if re.fullmatch(_EQUATORIAL, system):
        return None
    for pattern, frame in _FRAMES.items():
        if re.fullmatch(pattern, system):
            return unit_vectors(*frame.to_icrs(np.array([0.0, 90, 0]), np.array([0.0, 0, 90])))
    raise ClusterError(f"COORDSYS is {system!r}, not one of C (equatorial), G (galactic) and E (ecliptic)")
