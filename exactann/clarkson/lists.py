"""The forms in which callers give a list of neighbours for each point."""

import reprlib
from typing import Any

import numpy as np
from scipy import sparse


def as_lists(lists: Any, n: int) -> list[list[int]]:
    """n lists of indices, without their padding. A sparse matrix lists its entries that are not 0."""
    if sparse.issparse(lists):
        if lists.shape != (n, n):
            raise ValueError(f"a sparse matrix of lists must have shape ({n}, {n}); got {lists.shape}")
        lists = sparse.csr_array(lists != 0).tolil().rows
    try:
        rows = [list(row) for row in (np.asanyarray(lists).tolist() if hasattr(lists, "__array__") else lists)]
    except TypeError:
        raise ValueError("lists must hold one list of indices for each point") from None
    if len(rows) != n:
        raise ValueError(f"there are {len(rows):,} lists for {n:,} points")
    for s, row in enumerate(rows):
        if set(map(type, row)) == {int} and min(row) >= -1 and max(row) < n:
            continue
        for t in row:
            if type(t) is bool or not (isinstance(t, int | float | np.integer | np.floating) and -1 <= t < n) or t % 1:
                raise ValueError(
                    f"list {s}: {reprlib.repr(t)} is neither an index from 0 to {n - 1} nor the padding −1"
                )
    return [[int(t) for t in row if t >= 0] for row in rows]
