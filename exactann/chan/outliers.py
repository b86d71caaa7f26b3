"""Points that dwarf all the others, as a mark for missing data such as −3.4e38 does.

A point's size is its greatest coordinate in absolute value. The *bulk* of the sites ends at the first gap of a factor
`OUTLYING_SITE` between sizes, past the smallest tenth. Sites beyond that gap are outlying, and so are queries beyond
`OUTLYING_QUERY` times the bulk.
"""

import math

import numpy as np

OUTLYING_SITE = 2.0**24
OUTLYING_QUERY = 2.0**12

LEAST_BULK = 2.0**-1000  # so that underflow in a high part is nothing beside it


def sizes(axes: np.ndarray) -> np.ndarray:
    """The size of each column of a (d, n) array."""
    return np.maximum(axes.max(axis=0, initial=0), -axes.min(axis=0, initial=0))


def bulk_size(site_sizes: np.ndarray) -> float:
    """The greatest size in the bulk."""
    ordered = np.sort(site_sizes[site_sizes > 0]).clip(min=LEAST_BULK)
    ordered = np.append(ordered[len(ordered) // 10 :], math.inf)
    gaps = np.flatnonzero(ordered[1:] / OUTLYING_SITE > ordered[:-1])
    return float(ordered[gaps[0]]) if len(gaps) else LEAST_BULK
