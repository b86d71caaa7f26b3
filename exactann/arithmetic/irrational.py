"""Irrational numbers in exact order: an exact test finds ties, and intervals of growing precision part the rest."""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Self, TypeVar

import gmpy2
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up

H = TypeVar("H", bound=Hashable)

FIRST_BITS = 128


def precisions() -> Iterator[int]:
    return (FIRST_BITS << doublings for doublings in itertools.count())


def rounding(bits: int, direction: int) -> Any:
    """A context in which MPFR rounds down (−1), to nearest (0) or up (+1)."""
    return gmpy2.context(precision=bits, round=(gmpy2.RoundToNearest, gmpy2.RoundUp, gmpy2.RoundDown)[direction])


def collected(terms: Iterable[tuple[H, Any]]) -> dict[H, Any]:
    """The total coefficient of each term, where that is not 0."""
    totals: defaultdict[H, Any] = defaultdict(int)
    for term, coefficient in terms:
        totals[term] += coefficient
    return {term: total for term, total in totals.items() if total}


@functools.total_ordering
class Combination(ABC):
    """A sum of terms with rational coefficients."""

    terms: dict[Any, Any]

    @abstractmethod
    def bounds(self, bits: int) -> tuple[mpq, mpq]:
        """Around the sum, or around one rising function of it. They close in as `bits` grows."""

    @abstractmethod
    def sign_of(self, terms: dict[Any, Any]) -> int:
        """The sign of another sum of this kind, which has at least one term."""

    @functools.cached_property
    def first_bounds(self) -> tuple[mpq, mpq]:
        return self.bounds(FIRST_BITS)

    def compare(self, other: Self) -> int:
        if self.terms == other.terms:
            return 0
        (low, high), (other_low, other_high) = self.first_bounds, other.first_bounds
        if high < other_low or other_high < low:
            return -1 if high < other_low else 1
        negated = ((term, -coefficient) for term, coefficient in other.terms.items())
        return self.sign_of(collected([*self.terms.items(), *negated]))

    def __eq__(self, other: Any) -> bool:
        return self.compare(other) == 0

    def __lt__(self, other: Self) -> bool:
        return self.compare(other) < 0


def rounded_up(bounds: Callable[[int], tuple[mpq, mpq]], is_at_most: Callable[[mpq], bool]) -> float:
    """The least double ≥ a number, from bounds on it and an exact test. The test is for a double between the bounds."""
    bits = FIRST_BITS
    while True:
        low, high = bounds(bits)
        least, most = round_up(low), round_up(high)
        if least == most or is_at_most(mpq(least)):
            return least
        if math.nextafter(least, math.inf) == most:
            return most
        bits *= 2
