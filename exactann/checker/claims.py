"""What a certificate claims, and the test of each site's proof.

Every row and vertex is recomputed from the caller's points. The file only says which ones to compute.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from gmpy2 import lcm, mpq, mpz

from exactann.checker import reading
from exactann.checker.geometry import box_tree, dot, fan_vertices, halfspace, point_below
from exactann.checker.reading import AnyPath, InvalidCertificate, Point, array, fields, indices, rational, require

_FINEST_LATTICE = 4096  # bits; past this common denominator, separate rationals are quicker


@dataclass(frozen=True)
class Claim:
    """For every query q: where no t on the list of s has (1+step)·|q−t| < |q−s|, no b has (1+eps)·|q−b| < |q−s|."""

    eps: Fraction
    step: Fraction
    lists: list[list[int]]


def verify(points: Any, path: AnyPath, progress: Callable[[int], object] = lambda _: None) -> Claim:
    """The claim that the file proves for each of these points. Raises `InvalidCertificate`, with the reason, if not.

    The file chooses eps, step and the lists, so compare them with what you expect. `progress(1)` follows each site.
    """
    exact = reading.exact_points(points)
    return _verify(reading.document(path, "walk"), exact, len(exact), 0, progress)


def verify_containment(site: Any, kept: Any, others: Any, path: AnyPath) -> Claim:
    """The same for a certificate of `check_containment`: one site, whose list is `kept`, against `others`."""
    listed, rest = reading.exact_points(kept, "kept"), reading.exact_points(others, "others")
    exact = reading.exact_points([*reading.exact_points([site], "site"), *listed, *rest])
    top = reading.document(path, "containment")
    require(top["lists"] == [list(range(1, len(listed) + 1))], "its list is not the kept points")
    return _verify(top, exact, 1, 1 + len(listed), lambda _: None)


def _verify(
    top: dict[str, Any], points: list[Point], count: int, first_other: int, progress: Callable[[int], object]
) -> Claim:
    """Test the proofs of the first `count` points against all from `first_other` on."""
    require(top["points"] == reading.digest(points), "it is for other points: their SHA-256 differs")
    eps, step = (rational(top[name], name, reading.FACTOR_LENGTH) for name in ("eps", "step"))
    require(eps >= 0 and step >= 0, "eps and step must not be negative")
    lists = [indices(row, "each list", len(points)) for row in array(top["lists"], "lists", count)]
    proofs = array(top["proofs"], "proofs", count)
    if points:
        space = _Space(points, first_other, eps, step)
    for s, proof in enumerate(proofs):
        try:
            if type(proof) is int:
                same = 0 <= proof < s and points[proof] == points[s] and lists[proof] == lists[s]
                require(same, "it borrows the proof of a site that is no earlier copy with the same list")
            else:
                _Site(space, s, lists[s]).check(proof)
        except InvalidCertificate as error:
            raise InvalidCertificate(f"site {s}: {error}") from None
        progress(1)
    return Claim(Fraction(str(eps)), Fraction(str(step)), lists)


class _Space:
    """The points, times their common denominator where that is short, and what all the sites' proofs share."""

    def __init__(self, points: list[Point], first_other: int, eps: mpq, step: mpq) -> None:
        common = mpz(1)
        for denominator in {x.denominator for point in points for x in point}:
            if common.bit_length() <= _FINEST_LATTICE:
                common = lcm(common, denominator)
        self.whole = common.bit_length() <= _FINEST_LATTICE
        self.scale = common if self.whole else 1
        self.points = [tuple(mpz(x * common) for x in point) for point in points] if self.whole else points
        self.others = {self.points[i]: i for i in reversed(range(first_other, len(points)))}
        self.tree = box_tree(list(self.others) or self.points[:1])
        self.weight, self.step_weight = 1 - 1 / (1 + eps) ** 2, 1 - 1 / (1 + step) ** 2
        longest = max(len(str(x)) for point in points for x in point)
        self.room = 400 + 16 * longest + 4 * len(str(1 // (eps or 1)))  # the characters in a tangent or a cap
        self.multiplier_room = (self.room + 4 * len(f"{eps}{step}")) * (len(points[0]) + 2) ** 2


class _Site:
    """One site, moved to the origin."""

    def __init__(self, space: _Space, s: int, listed: list[int]) -> None:
        self.space, self.place, self.d = space, space.points[s], len(space.points[s])
        self.listed = {space.points[t] for t in listed}

    def check(self, proof: Any) -> None:
        space = self.space
        fan, singles = fields(proof, "a proof", "fan", "singles")
        settled = {self.place}
        for single in array(singles, "singles"):
            kind = "fan" if type(single) is dict and "fan" in single else "multipliers"
            b, reason = fields(single, "a single", "site", kind)
            indices([b], "a single's site", len(space.points))
            (self._over if kind == "fan" else self._under)(b, reason)
            settled.add(space.points[b])
        if fan is not None:
            self._all(fan, settled)
            return
        if space.step_weight <= space.weight:  # then G(t) ∩ Ψ ⊆ H(t)
            settled |= self.listed
        for place, b in space.others.items():
            require(place in settled, f"there is no fan, and point {b} has no proof of its own")

    def _all(self, fan: Any, exempt: Collection[Point]) -> None:
        """Each vertex is in H(b) for every b. With x = s + b, that is w·|x|² − 2⟨ws + q, x⟩ ≥ a bound."""
        space, s = self.space, self.place
        for *q, y, w in self._vertices(fan, []):
            c = [w * a + x for a, x in zip(s, q, strict=True)]
            bound = -(w * dot(s, s) + 2 * dot(q, s) + space.weight * y)
            found = point_below(space.tree, w, c, bound, exempt, space.whole)
            if found is not None:
                raise InvalidCertificate(f"a vertex of the fan is outside H(b) for point {space.others[found]}")

    def _under(self, b: int, multipliers: Any) -> None:
        """H(b) less Σλ·G(t) is μ·y − 2⟨q,r⟩ + ν, which is nowhere negative on Ψ."""
        require(len(array(multipliers, "multipliers")) <= self.d + 2, f"point {b} has more than d + 2 multipliers")
        row = halfspace(self._offset(b), self.space.weight)
        for pair in multipliers:
            t, text = array(pair, "a multiplier", 2)
            factor = rational(text, "a multiplier", self.space.multiplier_room)
            require(factor >= 0, f"a multiplier for point {b} is negative")
            row = [x - factor * g for x, g in zip(row, self._g(t), strict=True)]
        *twice, mu, nu = row
        require(mu >= 0 and nu >= 0 and dot(twice, twice) <= 4 * mu * nu, f"the multipliers do not cover point {b}")

    def _over(self, b: int, fan: Any) -> None:
        """What is not strictly inside H(b) is over Ψ, but for vertices that are on Ψ and in H(b)."""
        row = halfspace(self._offset(b), self.space.weight)
        for vertex in self._vertices(fan, [[-x for x in row]]):
            *q, y, w = vertex
            height = y * w - dot(q, q)
            require(height > 0 or (height == 0 and dot(row, vertex) >= 0), f"the fan for point {b} is not over Ψ")

    def _vertices(self, fan: Any, last_rows: list[list[Any]]) -> list[list[mpz]]:
        sites, tangents, cap, bases = fields(fan, "a fan", "sites", "tangents", "cap", "bases")
        rows = [self._g(t) for t in array(sites, "a fan's sites")]
        for z in array(tangents, "tangents"):
            touched = tuple(rational(x, "a tangent", self.space.room) for x in array(z, "a tangent", self.d))
            rows.append(halfspace(tuple(x * self.space.scale for x in touched), 1))
        rows += [self._cap(cap), *last_rows]
        return fan_vertices(rows, [indices(basis, "a basis", len(rows), self.d + 1) for basis in array(bases, "bases")])

    def _cap(self, text: Any) -> list[Any]:
        """y ≤ Y, for a Y above which Ψ is in every H; or, with no cap, w ≥ 0."""
        if text is None:
            return [0] * self.d + [0, 1]
        height = rational(text, "the cap", self.space.room) * self.space.scale**2
        corner = [max(x - low, high - x) for x, low, high in zip(self.place, *self.space.tree[:2], strict=True)]
        require(self.space.weight**2 * height >= 4 * dot(corner, corner), "the cap is too low")
        return [0] * self.d + [-1, height]

    def _g(self, t: Any) -> list[Any]:
        indices([t], "the sites that a proof uses", len(self.space.points))
        require(self.space.points[t] in self.listed, f"the proof uses point {t}, which is not on the list")
        return halfspace(self._offset(t), self.space.step_weight)

    def _offset(self, i: int) -> Point:
        return tuple(x - s for x, s in zip(self.space.points[i], self.place, strict=True))
