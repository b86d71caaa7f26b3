"""The test of one site's record. Every row and vertex is recomputed from the caller's points: the file only names them.

All lengths are multiplied by one scale, which changes no rule, and makes the points integers if it can.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import mul, neg, sub
from typing import Any

from gmpy2 import isqrt, lcm, mpq

from exactann.checker import boxes, fans
from exactann.checker.records import Copy, Fan, Header, InvalidCertificate, Multiplier, Point, Proof, require

_LONGEST_DENOMINATOR = 4096  # bits; past this common denominator, separate rationals are quicker
_FINENESS = 16  # scaled points are at least this far apart, so a ball that is rounded outwards gains few of them


def dot(p: Iterable[Any], q: Iterable[Any]) -> Any:
    return sum(map(mul, p, q))


def halfspace(b: Sequence[Any], top: Any, bottom: Any) -> Point:
    """The row (top/bottom)·y − 2⟨q,b⟩ + |b|²·w, times bottom."""
    return (*[-2 * bottom * x for x in b], top, bottom * dot(b, b))


def ratio(x: mpq) -> tuple[int, int]:
    return int(x.numerator), int(x.denominator)


class Space:
    """The scaled points, and what all the sites' proofs share."""

    def __init__(self, points: list[Point], header: Header) -> None:
        denominators = {x.denominator for point in points for x in point}
        common = 1
        for denominator in denominators:
            if common.bit_length() <= _LONGEST_DENOMINATOR:
                common = lcm(common, denominator)
        if common.bit_length() <= _LONGEST_DENOMINATOR:
            scale = _FINENESS * common
            self.points = [tuple([int(x * scale) for x in point]) for point in points]
        else:
            scale = _FINENESS * max(denominators) ** 2
            self.points = [tuple([x * scale for x in point]) for point in points]
        self.first, self.unit = header.first, header.unit * scale
        self.alpha = 1 - 1 / (1 + header.eps) ** 2
        self.step_alpha = 1 - 1 / (1 + header.step) ** 2
        self.low, self.high = boxes.corners(self.points)
        self._halfspaces: dict[Point, list[Point]] = {}

    @cached_property
    def tree(self) -> boxes.BoundingBox:
        """Of the distinct rivals. With none, it holds the one site, which is settled."""
        return boxes.build(list(dict.fromkeys(self.points[self.first :])) or self.points[:1])

    @cached_property
    def norms(self) -> list[Any]:
        return [dot(point, point) for point in self.points]

    def beyond(self, direction: list[Any], bound: Any) -> list[Point]:
        """The rivals p with ⟨direction, p⟩ > bound. It is cached: all sites in a flat ask it of the normal."""
        size = mpq(max(map(abs, direction)))
        key = tuple(x / size for x in (*direction, bound))
        if key not in self._halfspaces:
            self._halfspaces[key] = boxes.in_halfspace(self.tree, direction, bound)
        return self._halfspaces[key]

    def square(self, i: int, j: int) -> Any:
        """The squared distance between two points."""
        return self.norms[i] + self.norms[j] - 2 * dot(self.points[i], self.points[j])


def check(space: Space, s: int, record: Proof | Copy) -> None:
    """Raise `InvalidCertificate` unless the record proves the claim for the site s."""
    if isinstance(record, Copy):
        require(space.points[record.original] == space.points[s], "it borrows the proof of a site at another place")
        return
    site, settled = _Site(space, s, record.members), {space.points[s]}
    for b, proof in record.singles:
        if isinstance(proof, Fan):
            site.single_fan(b, proof)
        else:
            site.multipliers(b, proof)
        settled.add(space.points[b])
    if isinstance(record.cover, Fan):
        site.own_fan(record.cover, settled)
    else:
        site.hints(record.cover, settled)


class _Site:
    """One site, moved to the origin. Each public method is a rule of docs/certificates.md."""

    def __init__(self, space: Space, s: int, members: list[int]) -> None:
        self.space, self.index, self.place, self.members = space, s, space.points[s], members

    def multipliers(self, b: int, multipliers: list[Multiplier]) -> None:
        """H(b) less Σλ·G(t) is μ·y − 2⟨q,r⟩ + ν·w, which must be nowhere negative on Ψ."""
        r = self._offset(self.space.points[b])
        mu, nu = self.space.alpha, dot(r, r)
        for position, value in multipliers:
            t = self._offset(self.space.points[self.members[position]])
            mu -= value * self.space.step_alpha
            nu -= value * dot(t, t)
            r = [x - value * y for x, y in zip(r, t, strict=True)]
        require(mu >= 0 and nu >= 0 and dot(r, r) <= mu * nu, f"the multipliers do not cover point {b}")

    def hints(self, hints: list[int], settled: set[Point]) -> None:
        """The member t that a hint names covers its rival b if |b−t| + |t|/(1+eps) ≤ |b|/(1+step).

        `gap`, `near` and `far` are the squares of those three terms, times a common denominator.
        """
        space = self.space
        top, bottom = ratio(1 - space.alpha)
        step_top, step_bottom = ratio(1 - space.step_alpha)
        nears = [top * step_bottom * space.square(self.index, t) for t in self.members]
        for b, hint in enumerate(hints, start=space.first):
            if hint == 0:
                require(space.points[b] in settled, f"there is no fan, and point {b} has no proof of its own")
                continue
            near = nears[hint - 1]
            far = bottom * step_top * space.square(self.index, b)
            gap = bottom * step_bottom * space.square(self.members[hint - 1], b)
            spare = far - near - gap
            if not (near > 0 and spare >= 0 and spare * spare >= 4 * near * gap):
                raise InvalidCertificate(f"one multiplier does not cover point {b}")

    def single_fan(self, b: int, fan: Fan) -> None:
        """What is not strictly inside H(b) is over Ψ, but for vertices that are on Ψ and in H(b)."""
        offset = self._offset(self.space.points[b])
        row = halfspace(offset, *ratio(self.space.alpha))
        rows = [*self._rows(fan, dot(offset, offset)), tuple(map(neg, row))]
        for vertex in fans.vertices(rows, fan.bases):
            *q, y, w = vertex
            height = y * w - dot(q, q)
            require(height > 0 or (height == 0 and dot(row, vertex) >= 0), f"the fan for point {b} is not over Ψ")

    def own_fan(self, fan: Fan, settled: set[Point]) -> None:
        """Each vertex is in H(b) for every rival b.

        Since w·H(b) = |wb − q|² − (|q|² − αyw), only the rivals in one ball need a test.
        """
        space = self.space
        top, bottom = ratio(space.alpha)
        corner = [max(x - low, high - x) for x, low, high in zip(self.place, space.low, space.high, strict=True)]
        for vertex in fans.vertices(self._rows(fan, dot(corner, corner)), fan.bases):
            *q, y, w = vertex
            power = bottom * dot(q, q) - top * y * w
            if power <= 0:
                continue
            if w == 0:  # H(b) is αy − 2⟨q,b⟩
                suspects = space.beyond(q, dot(q, self.place) + space.alpha * y / 2)
            else:  # rounding down takes under 1 from the radius, and moves the centre by under √d ≤ d
                centre = [a + x // w for a, x in zip(self.place, q, strict=True)]
                radius = int(isqrt(power // (bottom * w * w))) + 1 + len(q)
                suspects = boxes.in_ball(space.tree, centre, radius)
            for point in suspects:
                if point not in settled and dot(halfspace(self._offset(point), top, bottom), vertex) < 0:
                    b = space.points.index(point, space.first)
                    raise InvalidCertificate(f"a vertex of the fan is outside H(b) for point {b}")

    def _rows(self, fan: Fan, farthest: Any) -> list[Point]:
        """G of each member, the tangents and the cap. `farthest` bounds |b|² for each b that the fan covers."""
        space = self.space
        top, bottom = ratio(space.step_alpha)
        rows = [halfspace(self._offset(space.points[t]), top, bottom) for t in self.members]
        for tangent in fan.tangents:
            z = [x * space.unit for x in tangent]
            common = int(lcm(*[x.denominator for x in z]))
            whole = [int(x * common) for x in z]
            rows.append((*[-2 * common * x for x in whole], common * common, dot(whole, whole)))
        zeros = [0] * len(self.place)
        if fan.cap is None:
            return [*rows, (*zeros, 0, 1)]
        height = fan.cap * space.unit**2
        require(space.alpha**2 * height >= 4 * farthest, "the cap is too low")
        top, bottom = ratio(height)
        return [*rows, (*zeros, -bottom, top)]

    def _offset(self, point: Point) -> list[Any]:
        return list(map(sub, point, self.place))
