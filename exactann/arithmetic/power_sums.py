"""Sums of p-th powers of rationals, for any rational p > 0, in exact order.

With p = a/b in lowest terms, the powers are b-th roots of rationals. Such roots are linearly independent over the
rationals unless the ratio of two is rational (Besicovitch, Mordell), so a sum is 0 only if each such class cancels.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

from gmpy2 import expm1, iroot, log1p, mpfr, mpq, sign

from exactann.arithmetic.irrational import FIRST_BITS, Combination, collected, precisions, rounding

_EXACT_BITS_FOR_ONE = 1 << 12  # exact powers are so much cheaper than intervals, bit for bit


class _Step(NamedTuple):
    """The difference between the powers of two numbers."""

    top: mpq  # the greater of them, in a unit that no number exceeds
    share: mpq  # of it, by which the lesser falls short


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
    """Each number whose power is added, with one whose power is taken away, or 0. Both go from the greatest down."""
    added = sorted((x for x, count in terms.items() for _ in range(count)), reverse=True)
    taken = sorted((x for x, count in terms.items() for _ in range(-count)), reverse=True)
    return list(itertools.zip_longest(added, taken, fillvalue=mpq(0)))


def _rational_root(x: mpq, degree: int) -> mpq | None:
    """Of a positive number other than 1."""
    if degree > max(x.numerator, x.denominator).bit_length():
        return None
    (top, is_top_whole), (bottom, is_bottom_whole) = iroot(x.numerator, degree), iroot(x.denominator, degree)
    return mpq(top, bottom) if is_top_whole and is_bottom_whole else None
