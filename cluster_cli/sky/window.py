"""Where a survey looked: a mesh over the whole sphere, and the share of each cell that was observed.

The cells are about as wide as the galaxies' spacing, and widen away from them. A cell is unobserved as far as a
mask says so, or if it lies in a gap: a circle that is empty where the survey should have seen many galaxies.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.components import connected_components
from cluster_cli.kernels.jit import kernel
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, box_distance2, build_tree, distance2, is_leaf
from cluster_cli.sky.field import Mask
from cluster_cli.sky.sphere import normalised
from cluster_cli.sky.wide_tree import LANES, WideTree, leaves_near, rows_within, separations, widened

_NEIGHBOURS = 12  # a cell is split while it is wider than half the distance to so many galaxies
_MOST_SPLITS = 25  # to a hundredth of an arcsecond, where positions coincide
# An empty circle is a gap if it should hold this many galaxies, which chance leaves empty once in a million,
_GAP_GALAXIES = 14.0
_RIM_GALAXIES = 3.0  # and this many at the density around its rim, so that a shallow part is no gap.
_RIM = math.sqrt(1 + (_NEIGHBOURS - 1) / _RIM_GALAXIES)  # radii of the circle, within which the neighbours then lie
_SKIN = 0.4  # mean spacings, by which a survey's edge lies beyond its outermost galaxies
_QUARTERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 4


def padded(vectors: Floats) -> Floats:
    """With a fourth coordinate, as in a search with redshifts, so that the index is compiled only once."""
    return np.column_stack([vectors, np.zeros(len(vectors))])


@dataclass(frozen=True)
class Mesh:
    """Angles are radians, and cells are in the order of `tree`."""

    tree: Tree
    areas: Floats
    unmasked: Floats
    voids: Ints  # the cells that are far enough from every galaxy to be the centre of a gap,
    void_radii: Floats  # how far,
    rims: Ints  # from which galaxy,
    rim_areas: Floats  # and the area around that one that holds only one other

    @classmethod
    def around(cls, vectors: Floats, frame: Floats, mask: Mask | None = None) -> "Mesh":
        """Quarters of the faces of a cube that is set in `frame`, so that every part of a catalog has the same."""
        galaxies = build_tree(padded(vectors), overwrite=True)
        wide, levels = widened(galaxies), list[tuple[Floats, Floats, Floats, Floats, Ints]]()
        faces = np.array([np.roll(frame, turn, axis=0) * side for turn in range(3) for side in (1, -1)])
        face, on_cube, width = np.arange(6), faces[:, 2], 2.0
        while len(face):
            nearness = 1 / np.sqrt(np.einsum("ni,ni->n", on_cube, on_cube))
            centres, areas = on_cube * nearness[:, None], width**2 * nearness * nearness**2
            is_crowded, inner, rows = _look_around(wide, centres, 2 * np.sqrt(areas))
            is_fine = ~is_crowded & (width < 1) | (len(levels) == _MOST_SPLITS)
            fine, split = np.flatnonzero(is_fine), np.flatnonzero(~is_fine)
            unmasked, steps = np.ones(len(fine)), width * _QUARTERS @ faces[:, :2]
            if mask is not None and len(fine):
                unmasked = mask(normalised(_quarters(on_cube, steps, face, fine))).reshape(-1, 4).mean(axis=1)
            levels.append((centres.take(fine, axis=0), areas[fine], unmasked, inner[fine], rows[fine]))
            face, on_cube, width = np.repeat(face[split], 4), _quarters(on_cube, steps, face, split), width / 2

        centres, *columns = map(np.concatenate, zip(*levels, strict=True))
        tree = build_tree(padded(centres), overwrite=True)
        areas, unmasked, radii, rims = (column[tree.order] for column in columns)
        lonely = np.flatnonzero(np.isinf(radii))
        radii[lonely], rims[lonely] = (column[:, 0] for column in nearest(galaxies, tree.points[lonely], 1))
        voids = np.flatnonzero(_RIM * radii > 2 * np.sqrt(areas))
        voids = voids[_look_around(wide, tree.points[voids], _RIM * radii[voids])[0]]
        rim_areas = np.pi * nearest(galaxies, galaxies.points[rims[voids]], 3)[0][:, -1] ** 2
        return cls(tree, areas, unmasked, voids, radii[voids], rims[voids], rim_areas)

    @property
    def vectors(self) -> Floats:
        return self.tree.points[:, :3]

    def window(self, density: Floats | float) -> "Window":
        """For a survey that would see this many galaxies a steradian at the `voids`."""
        expected = density * np.pi * self.void_radii**2
        is_gap = expected > _GAP_GALAXIES
        skins = _SKIN * self.void_radii[is_gap] * np.sqrt(np.pi / expected[is_gap])
        outside_gaps = np.ones(len(self.areas))
        _cut_out(self.tree, np.sqrt(self.areas), self.voids[is_gap], self.void_radii[is_gap], skins, outside_gaps)
        # Each galaxy on a rim has drawn the outline out to itself, and a lonely one a long way.
        rims = np.unique(self.rims[is_gap], return_index=True)[1]
        return Window(self, outside_gaps, float(np.log1p(density * self.rim_areas)[is_gap][rims].sum()))


@dataclass(frozen=True)
class Window:
    mesh: Mesh
    outside_gaps: Floats  # the share of each cell
    outline_cost: float  # the ln likelihood that its gaps gain merely by being fitted to the galaxies

    @cached_property
    def shares(self) -> Floats:
        """Observed, of each cell."""
        return self.outside_gaps * self.mesh.unmasked

    @cached_property
    def area(self) -> float:
        """Steradians. Where a mask leaves nothing, it is that of one cell."""
        return max(float(self.shares @ self.mesh.areas), float(self.mesh.areas.min()))

    @cached_property
    def patches(self) -> int:
        """How many separate pieces the gaps leave."""
        is_left = self.outside_gaps > 0.5
        cells = np.flatnonzero(is_left)
        neighbours = nearest(self.mesh.tree, self.mesh.tree.points[cells], 7)[1]
        links = np.column_stack([np.repeat(cells, neighbours.shape[1]), neighbours.ravel()])
        return max(len(np.unique(connected_components(len(is_left), links[is_left[links[:, 1]]])[cells])), 1)

    def beyond_mask(self, vectors: Floats) -> Floats:
        """The share of these places that gaps leave, where the mask does not account for a gap by itself."""
        cells = self.cells_at(vectors)
        return np.where(self.mesh.unmasked[cells] < 1, 1.0, self.outside_gaps[cells])

    def cells_at(self, vectors: Floats) -> Ints:
        return nearest(self.mesh.tree, padded(vectors), 1)[1][:, 0]


def _quarters(centres: Floats, steps: Floats, faces: Ints, cells: Ints) -> Floats:
    """The centres of these cells' quarters, which on each face of the cube lie four `steps` from their own."""
    return np.asarray(steps.take(faces[cells], axis=0) + centres.take(cells, axis=0)[:, None]).reshape(-1, 3)


def _look_around(galaxies: WideTree, centres: Floats, radii: Floats) -> tuple[Bools, Floats, Ints]:
    """Whether each circle holds its neighbours; and if not, the distance and the row of the nearest that it holds."""
    counts, squares, rows = np.zeros(len(radii), np.int64), np.full(len(radii), np.inf), np.zeros(len(radii), np.int64)
    enough = min(_NEIGHBOURS, galaxies.places.shape[1] - LANES)

    def count(start: int, stop: int) -> None:
        some, scratch = slice(start, stop), np.empty(galaxies.size, np.int64)
        _count(galaxies, centres[some], radii[some], enough, counts[some], squares[some], rows[some], scratch)

    map_chunks(count, len(radii), 8192)
    return counts >= enough, np.sqrt(squares), rows


@kernel
def _count(
    galaxies: WideTree,
    centres: Floats,
    radii: Floats,
    enough: int,
    counts: Ints,
    squares: Floats,
    rows: Ints,
    scratch: Ints,
) -> None:
    for circle in range(len(radii)):
        centre = centres[circle, 0], centres[circle, 1], centres[circle, 2], math.nan
        leaf, end = leaves_near(galaxies, centre, radii[circle], math.nan, scratch)
        count, least, closest = 0, math.inf, 0
        while leaf < end and count < enough:
            held = rows_within(galaxies, leaf, leaf + 1, centre, radii[circle], math.nan, scratch)
            for i in range(held):
                square = separations(galaxies, scratch[i], centre)[0]
                least, closest = min(least, square), scratch[i] if square < least else closest
            leaf, count = leaf + 1, count + held
        counts[circle], squares[circle], rows[circle] = count, least, closest


@kernel
def _cut_out(cells: Tree, widths: Floats, centres: Ints, radii: Floats, skins: Floats, shares: Floats) -> None:
    """Take circles around the cells `centres`, less their skins, from the `shares`. A cell on a rim keeps a part."""
    for circle in range(len(centres)):
        centre, node = centres[circle], 0
        while node < len(cells.skip):
            if box_distance2(cells, node, cells.points, cells.points, centre) > radii[circle] ** 2:
                node = cells.skip[node]
                continue
            for row in range(cells.start[node], cells.stop[node] if is_leaf(cells, node) else 0):
                beyond = math.sqrt(distance2(cells.points, row, cells.points, centre, cells.axes)) - radii[circle]
                share = max(0.5 + (beyond + skins[circle]) / widths[row], 0.0)
                shares[row] = min(shares[row], share if beyond < 0 else 1.0)
            node += 1
