"""Which haloes claim each galaxy."""

import math
from collections.abc import Sequence

import numpy as np

from cluster_cli.arrays import Bools, Ints
from cluster_cli.kernels.jit import kernel
from cluster_cli.methods.find.constants import LEAST_MEMBERSHIP
from cluster_cli.methods.find.density import (
    PROFILE_ROWS,
    HaloPrior,
    Records,
    in_redshift,
    look_up,
    member_weight,
    on_sky,
    place_of,
    record_type,
    shape_of,
)
from cluster_cli.methods.find.records import Indexed
from cluster_cli.sky.wide_tree import WideTree, gather, narrowed

Haloes = tuple[Records, HaloPrior]  # with the prior under which they were fitted

# Who claims a galaxy: the two densest haloes there, and sums over all that reach it.
CLAIM = record_type("density rival_density distance members objects outliers", "halo rival")
# One halo's share of one galaxy, which is that many radii from its centre.
SHARE = record_type("share distance", "galaxy halo")

_UNCLAIMED = np.array((0, 0, 0, 0, 0, 0, -1, -1), CLAIM)
_NO_SHARES = np.empty(0, SHARE)
_BATCH = 1000  # haloes to a kernel call, so that Ctrl-C is heard


def claims_on(galaxies: Indexed, kinds: Sequence[Haloes]) -> Records:
    """Of haloes that are numbered on through their kinds."""
    claims = _UNCLAIMED.repeat(len(galaxies.records))
    _add_claims(galaxies.wide, galaxies.records, kinds, claims, _NO_SHARES)
    return claims


def renew_claims(claims: Records, galaxies: Indexed, kinds: Sequence[Haloes], is_stale: Bools) -> Ints:
    """Those on the stale galaxies and on some of their neighbours, whose rows it returns."""
    tree, rows = narrowed(galaxies.wide, is_stale)
    claims.put(rows, _UNCLAIMED)
    _add_claims(tree, galaxies.records, kinds, claims, _NO_SHARES)
    return rows


def shares_of(galaxies: Indexed, kinds: Sequence[Haloes]) -> Records:
    """Each halo's share of each galaxy, where that is worth a row."""
    shares, unused = np.empty(2 * len(galaxies.records), SHARE), np.zeros(len(galaxies.records), CLAIM)
    while (count := _add_claims(galaxies.wide, galaxies.records, kinds, unused, shares)) > len(shares):
        shares = np.empty(count, SHARE)
    return shares[:count]


def _add_claims(tree: WideTree, galaxies: Records, kinds: Sequence[Haloes], claims: Records, shares: Records) -> int:
    first, n_shares, scratch = 0, 0, np.empty(tree.size, np.int64)
    for haloes, prior in kinds:
        for start in range(0, len(haloes), _BATCH):
            batch = haloes[start : start + _BATCH]
            n_shares += _claim(tree, galaxies, prior, batch, first + start, claims, shares[n_shares:], scratch)
        first += len(haloes)
    return n_shares


@kernel
def _claim(
    tree: WideTree,
    galaxies: Records,
    prior: HaloPrior,
    haloes: Records,
    first: int,
    claims: Records,
    shares: Records,
    scratch: Ints,
) -> int:
    """Add haloes, numbered from `first`, to the `claims` on each galaxy.

    Their shares of the galaxies' present densities are listed as far as `shares` has room, and counted.
    """
    count = 0
    for index in range(len(haloes)):
        halo = haloes[index]
        shape, per_member = shape_of(halo), 1 / (halo.richness * halo.coverage)
        for i in range(gather(tree, shape.centre, prior.reach * halo.radius * halo.stretch, math.nan, scratch)):
            row = scratch[i]
            galaxy, held = galaxies[np.uint64(row)], claims[np.uint64(row)]
            distance = on_sky(shape, place_of(galaxy), 0.0)[2]
            surface = shape.peak * look_up(prior.profile, distance * PROFILE_ROWS, 0) * (distance < prior.reach)
            members = surface * in_redshift(shape, galaxy.log_z, galaxy.variance)[0] * member_weight(galaxy)
            outliers = 0.0 if math.isnan(galaxy.log_z) else surface * prior.outlier_share * galaxy.affinity
            held.members += members
            held.outliers += outliers
            held.objects += members * per_member
            density = members + outliers
            if density > held.density:
                held.rival, held.rival_density = held.halo, held.density
                held.halo, held.density, held.distance = first + index, density, distance
            elif density > held.rival_density:
                held.rival, held.rival_density = first + index, density
            if density > LEAST_MEMBERSHIP * galaxy.density:
                if count < len(shares):
                    share = shares[count]
                    share.share, share.distance = density / galaxy.density, distance
                    share.galaxy, share.halo = row, first + index
                count += 1
    return count
