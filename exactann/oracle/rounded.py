"""The input as a program that computes in floats would have seen it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from exactann.points.intake import as_points, rounded_to


def rounded_inputs(inputs: Sequence[Any], always: bool = False) -> Iterator[tuple[str, list[Any]]]:
    """Each float type that can take the point sets and may change them, or `always`, with the sets rounded to it.

    An input that is None stays so.
    """
    exact = [None if given is None else as_points(given, allow_absent=True) for given in inputs]
    for dtype in ("float64", "float32"):
        unchanged = all(p is None or (p.is_plain and np.can_cast(p.values.dtype, dtype)) for p in exact)
        if unchanged and not always:
            continue
        try:
            rounded = [None if p is None else rounded_to(p, dtype) for p in exact]
        except ValueError:  # the type is too narrow for these points
            continue
        yield dtype, rounded
