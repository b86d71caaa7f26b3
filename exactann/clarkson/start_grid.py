"""Where a walk starts: at the site nearest to the middle of its query's cell, in a grid over the sites.

A grid covers the bounding box of some k sites with between 2k and 4k cells, and its outermost cells reach to infinity.
A cell that holds a crowd of sites has a grid of its own, so clusters and outliers leave the cells small where the sites
are. All the grids' cells are numbered in one sequence.

A query's cell is that of its correctly rounded coordinates in the frame, so it depends on the query's value alone.
Nothing else depends on the grid but speed and, within the guarantee, the choice among (1+ε)-neighbours.
"""

from typing import NamedTuple

import numpy as np

from exactann.points.ragged import starts_of
from exactann.runtime.jit import inline, signed, unsigned
from exactann.runtime.simd import greater, lesser

CROWD = 64
"""More sites than this get a grid. In a smaller set, every walk begins at the top of the skip list."""

AXIS = np.dtype([("low", "f8"), ("high", "f8"), ("rate", "f8"), ("count", "i4"), ("first_cell", "i4")], align=True)
"""One axis of one grid. `rate` is in cells to a unit of length, and `first_cell` is that of the whole grid."""

_CELLS_PER_SITE = 2  # at least
_MOST_CELLS = 2**27  # in the grids of one depth
_MOST_DEPTH = 8
_SHIFT = 2**0.5 / 128  # of a cell. It keeps a raster of queries off the cells' sides, where rounding is in doubt


class StartGrid(NamedTuple):
    axes: np.ndarray  # (grids, d) of AXIS
    cells: np.ndarray  # int32: minus the number of the cell's own grid, if it has one; otherwise not negative

    @classmethod
    def over(cls, columns: np.ndarray) -> "StartGrid":
        """For a (d, n) array of distinct sites."""
        axes: list[np.ndarray] = []
        cells, sizes = np.empty(0, np.int32), np.array([columns.shape[1]])
        cells_per_site = min(_CELLS_PER_SITE, _MOST_CELLS / 2 / columns.shape[1])
        while True:
            axes.append(_fitted(columns, sizes, cells_per_site, len(cells)))
            homes = _cells_in(axes[-1], np.arange(len(sizes)).repeat(sizes), columns)
            cells = np.concatenate([cells, np.zeros(axes[-1]["count"].prod(axis=1).sum(), np.int32)])
            loads = np.bincount(homes)
            crowded = np.flatnonzero(loads > CROWD)
            if not len(crowded) or len(axes) == _MOST_DEPTH:
                return cls(np.concatenate(axes), cells)
            cells[crowded] = -(sum(map(len, axes)) + np.arange(len(crowded)))
            inside = np.flatnonzero(loads[homes] > CROWD)
            columns, sizes = columns[:, inside[np.argsort(homes[inside])]], loads[crowded]

    def cell(self, point: list[float]) -> int:
        """The innermost cell of a point."""
        number = 0
        while True:
            cell = _cells_in(self.axes, np.array([number]), np.array(point)[:, None]).item()
            number = -self.cells[cell]
            if number <= 0:
                return cell

    def middles(self, cells: np.ndarray) -> np.ndarray:
        """The middle of each of some cells, as rows."""
        grids = np.searchsorted(self.axes["first_cell"][:, 0], cells, "right") - 1
        rest = cells - self.axes["first_cell"][grids, 0]
        middles = np.empty((len(cells), self.axes.shape[1]))
        for axis in reversed(range(self.axes.shape[1])):
            low, high, count = (self.axes[name][grids, axis] for name in ("low", "high", "count"))
            rest, place = np.divmod(rest, count)
            share = (place + 0.5) / count
            with np.errstate(over="ignore"):
                middles[:, axis] = np.clip(low * (1 - share) + high * share, low, high)
        return middles


def _fitted(columns: np.ndarray, sizes: np.ndarray, cells_per_site: float, first_cell: int) -> np.ndarray:
    """A grid for each run of sites. Its cells are halved across their longest side until there are enough."""
    axes, starts = np.zeros((len(sizes), len(columns)), AXIS), starts_of(sizes)[:-1]
    axes["low"], axes["high"] = (extreme.reduceat(columns, starts, axis=1).T for extreme in (np.minimum, np.maximum))
    half_sides = axes["high"] / 2 - axes["low"] / 2  # which cannot overflow
    counts = np.ones(axes.shape, np.int64)
    while len(coarse := np.flatnonzero((counts.prod(axis=1) < cells_per_site * sizes) & half_sides.any(axis=1))):
        counts[coarse, (half_sides[coarse] / counts[coarse]).argmax(axis=1)] *= 2
    with np.errstate(all="ignore"):
        axes["rate"] = np.nan_to_num(counts / 2 / half_sides, posinf=0)
    axes["count"], axes["first_cell"] = counts, first_cell + starts_of(counts.prod(axis=1))[:-1, None]
    return axes


@np.errstate(all="ignore")
def _cells_in(axes: np.ndarray, grids: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The cell of each point in a grid that is named for it. It rounds just as `cell_of` does."""
    cells = np.zeros(len(grids), np.int64)
    for along, column in zip(axes.T, columns, strict=True):
        low, rate, count = (along[name][grids] for name in ("low", "rate", "count"))
        cells = cells * count + np.fmin(np.fmax((column - low) * rate + _SHIFT, 0), count - 1).astype(np.int64)
    return cells + axes["first_cell"][grids, 0]


@inline
def cell_of(dims: tuple, grid: StartGrid, columns: np.ndarray, query: int, rate: float, least: float) -> int:
    """`StartGrid.cell` of a query, with each coordinate x first moved by rate·|x| + least.

    Every step is monotonic, so if two points have the same cell, so has every point of the box between them.
    """
    number = 0
    while True:
        cell = 0
        for axis in range(len(dims)):
            along, x = grid.axes[unsigned(number), axis], columns[axis, unsigned(query)]
            x = x + (rate * abs(x) + least) if rate else x
            place = lesser(greater((x - along.low) * along.rate + _SHIFT, 0.0), along.count - 1)
            cell = cell * along.count + signed(place)
        cell += grid.axes[unsigned(number), 0].first_cell
        number = -signed(grid.cells[unsigned(cell)])
        if number <= 0:
            return cell
