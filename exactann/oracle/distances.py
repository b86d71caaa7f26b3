"""The distances that come with an answer. One is right if direct evaluation in its own type could have given it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import root_up, round_down, round_up
from exactann.metrics.cosine import COSINE
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.metric import Metric
from exactann.oracle.allowance import product_errors
from exactann.oracle.precision import PRECISIONS, Precision, cosine_error, distance_error, underflow_error


@dataclass
class Given:
    values: np.ndarray  # (m, k), of a float type
    squared: bool
    precision: Precision  # their type's, or the tolerance if that is coarser. Only a tolerance forgives underflow

    @classmethod
    def of(cls, distances: Any, shape: tuple[int, ...], squared: bool, tolerance: Precision) -> "Given":
        values, (m, k) = np.array(distances), shape
        if values.dtype.kind not in "fiu" or values.size != m * k or (k > 1 and values.shape[-1:] != (k,)):
            raise ValueError(f"distances must be numbers, shaped as the indices; got {values.dtype}, {values.shape}")
        narrow = values.dtype.kind == "f" and values.itemsize < 8
        u = max(tolerance.u, PRECISIONS["float32" if narrow else "float64"].u)
        return cls(
            (values if narrow else values.astype(np.float64)).reshape(shape), squared, Precision(u, tolerance.eta)
        )


def agree(
    given: np.ndarray,
    true: np.ndarray,
    metric: Metric,
    d: int,
    precision: Precision,
    squared: bool,
    magnitudes: np.ndarray | None,
) -> np.ndarray:
    """Whether each given value is within the error bound of the reported one. Rounding the bounds keeps their order."""
    if metric == EUCLIDEAN:
        error, lost = distance_error(mpq(d), precision.u), root_up(underflow_error(d, *precision))
        below = np.maximum(np.nextafter(true, 0) * round_down(1 - error) - 2 * lost, 0)
        above = true * round_up(1 + error) + 2 * lost
        if squared:
            below, above = below * below, above * above
    else:
        if metric == COSINE:
            slack: Any = round_up(cosine_error(d, precision.u))
        else:
            assert magnitudes is not None
            slack = product_errors(magnitudes, d, precision)
        below, above = np.nextafter(true, -np.inf) - slack, true + slack
    return (below.astype(given.dtype) <= given) & (given <= above.astype(given.dtype))
