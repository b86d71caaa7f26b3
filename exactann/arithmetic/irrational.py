"""Exact comparison of sums of irrational numbers, for the keys of p-norms and of great-circle distance.

Intervals of growing precision find the sign of a difference, but never end if it is 0. So each kind of sum also has an
exact test for 0:

* A `PowerSum` adds p-th powers of rationals, for a rational p = a/b > 0. These are b-th roots of rationals, which are
  linearly independent over the rationals unless the ratio of two is rational. So the terms fall into classes with
  rational ratios, and the sum is 0 only if each class cancels.
* A `CosineSum` adds cosines of angles that are rational in radians or in turns. The cosines of distinct positive
  rationals are linearly independent of each other and of 1 over the algebraic numbers (Lindemann–Weierstrass), so in
  radians a sum is 0 only term by term. In turns it is a sum of roots of unity, which `_vanishes` tests.

References: Besicovitch, "On the linear independence of fractional powers of integers" (1940). Mordell, "On the linear
independence of algebraic numbers" (1953).
"""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeVar

import gmpy2
from gmpy2 import const_pi, cos, expm1, invert, iroot, log1p, mpfr, mpq, next_prime, remove, sign

from exactann.arithmetic.numbers import round_up

H = TypeVar("H", bound=Hashable)

Roots = dict[mpq, mpq]  # Σ coefficient·e^(2πi·turn), by turn in [0, 1)

FIRST_BITS = 128
_LONGEST_FRACTION = 1200  # a little more than the bits of the least double
_EXACT_BITS_FOR_ONE = 1 << 12  # so many bits of an exact power cost as much as one bit of an interval


def precisions() -> Iterator[int]:
    """The numbers of bits to try, without end."""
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
        """Bounds on the sum, or on one fixed increasing function of it. They converge as `bits` grows."""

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
    """The least double ≥ a number, given bounds on it at any precision, and an exact test of number ≤ x."""
    bits = FIRST_BITS
    while True:
        low, high = bounds(bits)
        least, most = round_up(low), round_up(high)
        if least == most or is_at_most(mpq(least)):
            return least
        if math.nextafter(least, math.inf) == most:
            return most
        bits *= 2


class _Step(NamedTuple):
    """The difference between the powers of two numbers."""

    top: mpq  # the greater number, divided by the greatest in the whole sum
    share: mpq  # (greater − lesser)/greater


class PowerSum(Combination):
    """Σ|x|^p. Its bounds are those of its p-th root, which is in range however large p is."""

    def __init__(self, numbers: Iterable[mpq], p: mpq) -> None:
        self.terms = collected((abs(x), 1) for x in numbers if x)
        self.p = p

    def bounds(self, bits: int) -> tuple[mpq, mpq]:
        largest = max(self.terms, default=mpq(0))
        if sum(self.terms.values()) <= 1:
            return largest, largest

        def bound(direction: int) -> mpq:
            total = self._bound(largest, bits, direction)
            with rounding(bits, direction):
                return largest * mpq(total ** mpfr(1 / self.p))  # the total is at least 1

        return bound(-1), bound(1)

    def sign_of(self, terms: dict[mpq, int]) -> int:
        changes = _changes(terms)
        sides = {sign(x - y) for x, y in changes}
        if len(sides) == 1:
            return sides.pop()
        exact_bits = self.p * max(x.numerator.bit_length() + x.denominator.bit_length() for x in terms)
        if self.p.denominator == 1 and exact_bits <= _EXACT_BITS_FOR_ONE * FIRST_BITS:
            return sign(sum(count * x**self.p.numerator for x, count in terms.items()))
        largest = max(terms)
        rises = [_Step(x / largest, (x - y) / x) for x, y in changes if x > y]
        falls = [_Step(y / largest, (y - x) / y) for x, y in changes if x < y]
        may_vanish = True
        for bits in precisions():
            for side, more, less in ((1, rises, falls), (-1, falls, rises)):
                if self._bound_of_steps(more, bits, -1) > self._bound_of_steps(less, bits, 1):
                    return side
            if may_vanish and exact_bits <= _EXACT_BITS_FOR_ONE * bits:  # a huge p is decided long before this
                if self._vanishes(terms):
                    break
                may_vanish = False
        return 0

    def _bound_of_steps(self, steps: list[_Step], bits: int, direction: int) -> mpfr:
        """Σ top^p·(1 − (1 − share)^p) from below or above. Nothing cancels, however small a share is."""
        bits += math.ceil(self.p).bit_length()
        with rounding(bits, direction):
            p = mpfr(self.p)
            shares = [mpfr(step.share) for step in steps]
        with rounding(bits, -direction):
            losses = [-expm1(p * log1p(-share)) for share in shares]  # these rise with p
            p = mpfr(self.p)  # and a power of a top falls
        with rounding(bits, direction):
            return sum((mpfr(step.top) ** p * loss for step, loss in zip(steps, losses, strict=True)), mpfr(0))

    def _bound(self, largest: mpq, bits: int, direction: int) -> mpfr:
        """Σ count·(x/largest)^p from below or above. No ratio exceeds 1, so its power falls as p rises."""
        bits += math.ceil(self.p).bit_length()
        with rounding(bits, -direction):
            p = mpfr(self.p)
        with rounding(bits, direction):
            return sum((count * mpfr(x / largest) ** p for x, count in self.terms.items()), mpfr(0))

    def _vanishes(self, terms: dict[mpq, int]) -> bool:
        totals: dict[mpq, mpq] = {}  # of each class, as a multiple of the power of its first member
        for x, count in terms.items():
            for first in totals:
                if (root := _rational_root(x / first, self.p.denominator)) is not None:
                    totals[first] += count * root**self.p.numerator
                    break
            else:
                totals[x] = mpq(count)
        return not any(totals.values())


def _changes(terms: dict[mpq, int]) -> list[tuple[mpq, mpq]]:
    """Pair each number whose power is added with one whose power is subtracted, or 0, greatest first."""
    added = sorted((x for x, count in terms.items() for _ in range(count)), reverse=True)
    taken = sorted((x for x, count in terms.items() for _ in range(-count)), reverse=True)
    return list(itertools.zip_longest(added, taken, fillvalue=mpq(0)))


def _rational_root(x: mpq, degree: int) -> mpq | None:
    """The root of a positive number other than 1, if it is rational."""
    if degree > max(x.numerator, x.denominator).bit_length():
        return None
    (top, is_top_whole), (bottom, is_bottom_whole) = iroot(x.numerator, degree), iroot(x.denominator, degree)
    return mpq(top, bottom) if is_top_whole and is_bottom_whole else None


class Angle(NamedTuple):
    size: mpq
    in_turns: bool

    def reduced(self) -> "Angle":
        """The least angle ≥ 0 with the same cosine. 0 is in turns."""
        if self.in_turns or not self.size:
            return Angle(min(self.size % 1, -self.size % 1), True)
        return Angle(abs(self.size), False)

    def cosine(self, bits: int) -> mpq:
        """The cosine, to within 2^-bits. The argument has at most three roundings, and the cosine has one."""
        with rounding(bits + 6 + int(abs(self.size)).bit_length(), 0):
            return mpq(cos(mpfr(self.size) * (2 * const_pi() if self.in_turns else 1)))


class CosineSum(Combination):
    """Σ coefficient·cos(angle)."""

    def __init__(self, terms: Iterable[tuple[Angle, mpq]]) -> None:
        self.terms = collected((angle.reduced(), coefficient) for angle, coefficient in terms)

    def bounds(self, bits: int) -> tuple[mpq, mpq]:
        """They are finer than was asked if an angle is a long fraction."""
        return _bounds(self.terms, bits)

    def sign_of(self, terms: dict[Angle, mpq]) -> int:
        if all(angle.in_turns for angle in terms):
            roots = collected((sign * angle.size % 1, weight) for angle, weight in terms.items() for sign in (1, -1))
            if _vanishes(roots, 2):
                return 0
        intervals = (_bounds(terms, bits) for bits in precisions())
        return next(1 if low > 0 else -1 for low, high in intervals if low > 0 or high < 0)


def _bounds(terms: dict[Angle, mpq], bits: int) -> tuple[mpq, mpq]:
    """Long fractions may differ only in their last bits, and their cosines only in twice as many.

    Bounds that see so far at once spare each comparison from raising its precision step by step.
    """
    longest = max((angle.size.denominator.bit_length() for angle in terms), default=0)
    bits += max(0, 2 * min(longest, _LONGEST_FRACTION) - FIRST_BITS)
    middle = sum((coefficient * angle.cosine(bits) for angle, coefficient in terms.items()), mpq(0))
    error = sum(map(abs, terms.values()), mpq(0)) / 2**bits
    return middle - error, middle + error


def _vanishes(roots: Roots, prime: int) -> bool:
    """Whether a sum of roots of unity is 0. No prime below this one divides their orders.

    Write each turn as (corner + offset)/prime + rest, with a whole corner, an offset in [0, 1) whose denominator is a
    power of the prime, and a rest whose denominator is coprime to it. Over the field of the rests, the only relations
    are regular polygons: so for each offset, the sums at all the corners must be equal. A prime greater than the number
    of terms always leaves a corner empty, so from there on terms could cancel only by being equal.
    """
    if prime > len(roots):
        return not roots
    polygons: defaultdict[mpq, list[Roots]] = defaultdict(lambda: [{} for _ in range(prime)])
    for turn, coefficient in roots.items():
        coprime, exponent = remove(turn.denominator, prime)
        power = prime**exponent
        part = mpq(turn.numerator * invert(coprime, power) % power, power) if exponent else mpq(0)
        corner, offset = divmod(part * prime, 1)
        polygons[offset][corner][(turn - part) % 1] = coefficient
    for corners in polygons.values():
        shortest = min(corners, key=len)  # so that no difference has more terms than there were
        negated = [(turn, -coefficient) for turn, coefficient in shortest.items()]
        if not all(_vanishes(collected([*corner.items(), *negated]), int(next_prime(prime))) for corner in corners):
            return False
    return True
