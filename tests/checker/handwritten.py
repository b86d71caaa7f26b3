"""Format 2, written from docs/certificates.md alone. It checks nothing, so it can write any defect.

Each function gives nested lists of natural numbers, which `leb128` flattens.
"""

import hashlib
from fractions import Fraction


def leb128(numbers):
    if isinstance(numbers, bytes):
        return numbers
    if not isinstance(numbers, int):
        return b"".join(map(leb128, numbers))
    groups = [numbers >> shift & 127 for shift in range(0, numbers.bit_length() or 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def signed(number):
    return 2 * number if number >= 0 else -2 * number - 1


def counted(items):
    return [len(items), *items]


def rational(value):
    """A pair is written as it stands."""
    return value if isinstance(value, tuple) else Fraction(value).as_integer_ratio()


def dyadic(value):
    """An integer, or a pair (m, e)."""
    return [signed(x) for x in (value if isinstance(value, tuple) else (value, 0))]


def fan(tangents, cap, bases):
    gaps = [[row - before - 1 for before, row in zip([-1, *basis], basis, strict=False)] for basis in bases]
    return [counted([[dyadic(x) for x in z] for z in tangents]), dyadic(cap), counted(gaps)]


def multipliers(b, denominator, *pairs):
    return [b, 0, denominator, counted(pairs)]


def single_fan(b, tangents, cap, bases):
    return [b, 1, fan(tangents, cap, bases)]


def listed(s, members):
    return counted([signed(t - before) for before, t in zip([s, *members], members, strict=False)])


def with_fan(s, members, tangents, cap, bases, singles=()):
    return [1, listed(s, members), counted(singles), fan(tangents, cap, bases)]


def with_hints(s, members, hints, singles=()):
    return [2, listed(s, members), counted(singles), hints]


def copy_of(j):
    return [0, j]


def points_text(points):
    return "".join(",".join(str(Fraction(x)) for x in point) + "\n" for point in points)


def certificate(points, bodies, *, eps, step, first=0, unit=1, n=None, d=None, version=2):
    line = f"exactann-certificate {version} {hashlib.sha256(points_text(points).encode()).hexdigest()}\n"
    shape = [len(points) if n is None else n, len(points[0]) if d is None else d, first]
    records = [[len(body), body] for body in map(leb128, bodies)]
    return line.encode() + leb128([shape, rational(eps), rational(step), rational(unit), records])
