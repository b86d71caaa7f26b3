"""The families as a Hypothesis strategy. A draw shrinks towards fewer points, fewer queries and fewer dimensions."""

from typing import Any

import numpy as np

from exactann.arithmetic.numbers import positive_integer
from exactann.runtime.extras import require
from exactann.testing.cases import Dimensions, Families, MetricSpace, PointSet, generate

_QUERIES = 10


def point_sets(
    families: Families = None,
    *,
    dtype: Any = np.float64,
    dimensions: Dimensions = None,
    max_points: int = 200,
) -> Any:
    """A strategy for `(points, queries)`, arrays of shape (n, d) and (m, d).

    Parameters
    ----------
    families, dtype, dimensions, max_points
        As for `check_knn`.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Its values are `PointSet`s.

    Examples
    --------
    >>> from hypothesis import find, settings
    >>> find(point_sets(dimensions=2), lambda drawn: True, settings=settings(database=None)).points.shape
    (1, 2)
    """
    st = require("hypothesis.strategies", "testing", "point_sets")
    names = MetricSpace().families(families, dtype)
    axes = MetricSpace().dimensions(dimensions)
    largest = positive_integer(max_points, "max_points")

    @st.composite
    def point_set(draw: Any) -> PointSet:
        family, d = draw(st.sampled_from(names)), draw(st.sampled_from(axes))
        n, seed = draw(st.integers(1, largest)), draw(st.integers(0, 2**32))
        points, queries = generate(family, n, d, m=_QUERIES, dtype=dtype, seed=seed)
        return PointSet(points[: draw(st.integers(1, n))], queries[: draw(st.integers(1, _QUERIES))])

    return point_set()
