"""A list for each slice of heights, so that a step of the walk reads no more sites however great the spread is.

A site t can be an improvement only while |q − s|² is within a fixed ratio of |t − s|². So once a list is sorted by
length, those of its sites that matter for 2^e ≤ |q − s|² < 2^(e+1) are one run of it. The walk's moves are unchanged.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import binary_exponent
from exactann.clarkson.formulas import matters_between
from exactann.points.ragged import Ragged
from exactann.predicates.formulas import Vector, squared_distance


class SliceLists(NamedTuple):
    """List i has the slices starts[i]:starts[i + 1], for e = lowest[i] and up. At other heights no site matters."""

    by_length: np.ndarray
    """The members of all the lists, with each list's nearest first."""
    lowest: np.ndarray
    starts: np.ndarray
    runs: np.ndarray
    """(slices, 2): where each begins and ends in `by_length`."""

    @classmethod
    def of(cls, lists: Ragged, list_sites: Iterable[int], point: Callable[[int], Vector], step: mpq) -> "SliceLists":
        """`list_sites` names each list's site, and `point` gives any site in the unit of the heights."""
        by_length, lowest, starts, runs = list[int](), [], [0], []
        for s, members in zip(list_sites, lists.rows(), strict=True):
            ranked = sorted((squared_distance(point(s), point(t)), t) for t in members.tolist() if t != s)
            spans = [matters_between(square, step) for square, _ in ranked]
            bottoms, tops = [bottom for bottom, _ in spans], [top for _, top in spans]
            exponents = range(binary_exponent(bottoms[0]), binary_exponent(tops[-1]) + 1) if spans else range(0)
            for e in exponents:
                run = bisect_right(tops, mpq(2) ** e), bisect_left(bottoms, mpq(2) ** (e + 1))
                runs.append([len(by_length) + end for end in run])
            by_length += [t for _, t in ranked] + [s] * (len(members) - len(ranked))
            lowest.append(exponents.start)
            starts.append(len(runs))
        return cls(
            np.array(by_length, np.uint32),
            np.array(lowest, np.intp),
            np.array(starts, np.intp),
            np.array(runs, np.intp).reshape(-1, 2),
        )


def run_of(slices: SliceLists, node: int, exponent: int) -> tuple[int, int]:
    """Where in `by_length` a list's slice for 2^exponent ≤ |q − s|² < 2^(exponent + 1) begins and ends."""
    place = slices.starts[node] + exponent - slices.lowest[node]
    if slices.starts[node] <= place < slices.starts[node + 1]:
        return slices.runs[place, 0], slices.runs[place, 1]
    return 0, 0
