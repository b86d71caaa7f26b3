"""Rational combinations of cosines, in exact order. An angle is a rational number of radians, or of turns.

The cosines of distinct positive rationals are linearly independent of each other and of 1 over the algebraic numbers
(Lindemann–Weierstrass), so in radians a sum is 0 only term by term. In turns, it is a sum of roots of unity.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gmpy2 import const_pi, cos, invert, mpfr, mpq, next_prime, remove

from exactann.arithmetic.irrational import Combination, collected, precisions, rounding

Roots = dict[mpq, mpq]  # Σ coefficient·e^(2πi·turn), by turn in [0, 1)


class Angle(NamedTuple):
    size: mpq
    in_turns: bool

    def reduced(self) -> "Angle":
        """The least angle ≥ 0 with the same cosine. 0 is in turns."""
        if self.in_turns or not self.size:
            return Angle(min(self.size % 1, -self.size % 1), True)
        return Angle(abs(self.size), False)

    def cosine(self, bits: int) -> mpq:
        """To within 2^-bits. The argument has at most three roundings, and MPFR rounds the cosine correctly."""
        with rounding(bits + 6 + int(abs(self.size)).bit_length(), 0):
            return mpq(cos(mpfr(self.size) * (2 * const_pi() if self.in_turns else 1)))


class CosineSum(Combination):
    def __init__(self, terms: Iterable[tuple[Angle, mpq]]) -> None:
        self.terms = collected((angle.reduced(), coefficient) for angle, coefficient in terms)

    def bounds(self, bits: int) -> tuple[mpq, mpq]:
        return _bounds(self.terms, bits)

    def sign_of(self, terms: dict[Angle, mpq]) -> int:
        if all(angle.in_turns for angle in terms):
            roots = collected((sign * angle.size % 1, weight) for angle, weight in terms.items() for sign in (1, -1))
            if _vanishes(roots, 2):
                return 0
        intervals = (_bounds(terms, bits) for bits in precisions())
        return next(1 if low > 0 else -1 for low, high in intervals if low > 0 or high < 0)


def _bounds(terms: dict[Angle, mpq], bits: int) -> tuple[mpq, mpq]:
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
