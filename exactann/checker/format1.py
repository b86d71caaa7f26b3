"""Read format 1, which is JSON, and restate its proofs as those of format 2."""

import json
import re
import reprlib
from collections.abc import Iterator
from typing import Any

from gmpy2 import mpq, mpz

from exactann.checker.records import (
    FACTOR_LENGTH,
    Copy,
    Fan,
    Header,
    InvalidCertificate,
    Limits,
    Multiplier,
    Point,
    Proof,
    Single,
    require,
)

NOT_A_CERTIFICATE = "the file is cut short or is not a certificate"


def read(text: bytes, n: int, d: int) -> tuple[Header, Iterator[bytes]]:
    """The header, and each site's list and proof as JSON. The file leaves n and d to the points."""
    try:
        top = json.loads(text.decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidCertificate(f"{NOT_A_CERTIFICATE} ({error})") from None
    require(type(top) is dict and top.get("format") == "exactann-certificate", NOT_A_CERTIFICATE)
    version = top.get("version")
    require(type(version) is int and version == 1, f"format version {reprlib.repr(version)} is unknown")
    _fields(top, "the certificate", "format", "version", "claim", "points", "eps", "step", "lists", "proofs")
    require(top["claim"] in ("walk", "containment"), f"the claim {reprlib.repr(top['claim'])} is unknown")
    eps, step = (_rational(top[name], name, FACTOR_LENGTH) for name in ("eps", "step"))
    require(eps >= 0 and step >= 0, "eps and step must not be negative")
    first = 0 if top["claim"] == "walk" else 1 + len(_array(_array(top["lists"], "lists", 1)[0], "a list"))
    header = Header(1, top["points"], n, d, first, eps, step, mpq(1))
    return header, _bodies(top["lists"], top["proofs"], header)


def _bodies(lists: Any, proofs: Any, header: Header) -> Iterator[bytes]:
    for listed in _array(lists, "lists", header.sites):
        _indices(listed, "each list", header.n)
    for s, proof in enumerate(_array(proofs, "proofs", header.sites)):
        if type(proof) is int:
            same = 0 <= proof < s and lists[proof] == lists[s]
            require(same, f"site {s}: it borrows the proof of a site that is not earlier, or has another list")
        yield json.dumps([lists[s], proof], separators=(",", ":")).encode()


def members(s: int, body: bytes, header: Header) -> list[int]:
    return json.loads(body)[0]


def record(s: int, body: bytes, header: Header, limits: Limits, points: list[Point]) -> Proof | Copy:
    listed, proof = json.loads(body)
    if type(proof) is int:
        return Copy(proof)
    fan, singles = _fields(proof, "a proof", "fan", "singles")
    site = _Site(listed, header, limits, points)
    restated = [site.single(single) for single in _array(singles, "singles")]
    return Proof(listed, restated, site.hints(points[s]) if fan is None else site.fan(fan, in_single=False))


class _Site:
    """Format 1 names a member of the list by any index with its coordinates, and format 2 by its position."""

    def __init__(self, listed: list[int], header: Header, limits: Limits, points: list[Point]) -> None:
        self.length, self.header, self.limits, self.points = len(listed), header, limits, points
        self.positions = {points[t]: position for position, t in enumerate(listed)}

    def position(self, t: Any) -> int:
        _indices([t], "the sites that a proof uses", self.header.n)
        require(self.points[t] in self.positions, f"the proof uses point {t}, which is not on the list")
        return self.positions[self.points[t]]

    def hints(self, place: Point) -> list[int]:
        """Each member of the list covers itself."""
        hints = {point: position + 1 for point, position in self.positions.items() if point != place}
        return [hints.get(point, 0) for point in self.points[self.header.first :]]

    def single(self, single: Any) -> Single:
        kind = "fan" if type(single) is dict and "fan" in single else "multipliers"
        b, proof = _fields(single, "a single", "site", kind)
        _indices([b], "a single's site", self.header.n)
        if kind == "fan":
            return Single(b, self.fan(proof, in_single=True))
        require(len(_array(proof, "multipliers")) <= self.header.d + 2, f"point {b} has more than d + 2 multipliers")
        multipliers = []
        for pair in proof:
            t, text = _array(pair, "a multiplier", 2)
            value = _rational(text, "a multiplier", self.limits.multiplier)
            require(value >= 0, f"a multiplier for point {b} is negative")
            multipliers.append(Multiplier(self.position(t), value))
        return Single(b, multipliers)

    def fan(self, fan: Any, in_single: bool) -> Fan:
        sites, tangents, cap, bases = _fields(fan, "a fan", "sites", "tangents", "cap", "bases")
        d, longest = self.header.d, self.limits.tangent
        touched = [
            tuple(_rational(x, "a tangent", longest) for x in _array(z, "a tangent", d))
            for z in _array(tangents, "tangents")
        ]
        rows = [self.position(t) for t in _array(sites, "a fan's sites")]
        rows += range(self.length, self.length + len(touched) + 1 + in_single)
        renumbered = [
            tuple(sorted(rows[i] for i in _indices(basis, "a basis", len(rows), d + 1)))
            for basis in _array(bases, "bases")
        ]
        return Fan(touched, None if cap is None else _rational(cap, "the cap", longest), renumbered)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs), "an object repeats a key")
    return dict(pairs)


def _fields(value: Any, what: str, *names: str) -> list[Any]:
    require(type(value) is dict and set(value) == set(names), f"{what} must have just the keys {', '.join(names)}")
    return [value[name] for name in names]


def _array(value: Any, what: str, length: int | None = None) -> list[Any]:
    require(type(value) is list, f"{what} must be an array")
    require(length in (None, len(value)), f"{what} must have {length} entries, not {len(value)}")
    return value


def _indices(value: Any, what: str, limit: int, length: int | None = None) -> list[int]:
    within = all(type(i) is int and 0 <= i < limit for i in _array(value, what, length))
    require(within, f"{what} must hold whole numbers from 0 to {limit - 1}")
    return value


def _rational(value: Any, what: str, longest: int) -> mpq:
    require(type(value) is not str or len(value) <= longest, f"{what} is past the limit of {longest:,} characters")
    match = re.fullmatch(r"(-?[0-9]+)(?:/([0-9]+))?", value) if type(value) is str else None
    if match is None:
        raise InvalidCertificate(f'{what} must be a rational in a string, as "-3/4"; got {reprlib.repr(value)}')
    numerator, denominator = mpz(match[1], 10), mpz(match[2] or "1", 10)
    require(denominator, f"{what} has a zero denominator")
    return mpq(numerator, denominator)
