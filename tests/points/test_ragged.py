"""`Ragged` agrees with Python's lists of lists."""

import numpy as np
import pytest

from exactann.points.ragged import Ragged


@pytest.mark.parametrize("rows", [[], [[]], [[4, 2], [], [7], [1, 1, 8], []]])
def test_parts_keep_their_rows_and_distances(rows):
    starts, indices, _ = Ragged.of(rows)
    lists, chosen = Ragged(starts, indices, indices / 2), np.arange(len(rows))[::-1].repeat(2)
    assert (lists.tolist(), lists.n_rows, lists.sizes.tolist()) == (rows, len(rows), [len(row) for row in rows])
    for part, expected in (
        (lists.take(chosen), [rows[i] for i in chosen]),
        (lists.between(len(rows) // 2, len(rows)), rows[len(rows) // 2 :]),
        (lists.where(indices % 2 == 0), [[t for t in row if t % 2 == 0] for row in rows]),
    ):
        assert part.tolist() == expected
        assert np.array_equal(part.distances, part.indices / 2)
    width = max(map(len, rows), default=0)
    assert lists.padded(indices, 99).tolist() == [row + [99] * (width - len(row)) for row in rows]
