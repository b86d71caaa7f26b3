import numpy as np
import pytest

from exactann.clarkson import start_grid
from exactann.clarkson.start_grid import CROWD, StartGrid
from tests.support.records import with_records

RANDOM = np.random.default_rng(0)
SITES = {
    "uniform": RANDOM.random((3, 500)),
    "flat": RANDOM.random((3, 500)) * [[1], [0], [1e-3]],
    "nested clusters": np.hstack([RANDOM.random((2, 200)) * 1e-4**k for k in range(3)]),
    "the ends of the doubles": RANDOM.uniform(-1, 1, (2, 200)) * [[1.7e308], [1e-320]],
}


@pytest.mark.interpreted
@pytest.mark.parametrize("columns", SITES.values(), ids=SITES)
def test_cells_are_few_and_hold_no_crowd_and_kernels_find_the_same(columns):
    grid, dims = StartGrid.over(columns), (0,) * len(columns)
    cells = [grid.cell(site) for site in columns.T.tolist()]
    assert np.bincount(cells).max() <= CROWD and len(grid.cells) <= 12 * columns.shape[1]
    assert np.isfinite(grid.middles(np.arange(len(grid.cells)))).all()
    grid = with_records(grid)
    assert cells == [start_grid.cell_of(dims, grid, columns, i, 0.0, 0.0) for i in range(len(cells))]
    for far in (np.inf, -np.inf, np.nan):
        assert grid.cells[start_grid.cell_of(dims, grid, np.full((len(dims), 1), far), 0, 0.0, 0.0)] == 0


def test_a_middle_is_in_its_own_cell():
    grid = StartGrid.over(SITES["flat"])
    assert [grid.cell(middle) for middle in grid.middles(np.arange(len(grid.cells))).tolist()] == list(range(1024))
