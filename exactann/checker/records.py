"""What a certificate holds, in any version of the format. The readers have checked every index and position."""

from typing import Any, NamedTuple

from gmpy2 import mpq

FACTOR_LENGTH = 700
"""The most characters in eps or step. Any double fits."""

Point = tuple[Any, ...]


class InvalidCertificate(ValueError):
    """The file does not prove its claim about these points. The message gives the reason."""


class ClaimMismatch(InvalidCertificate):
    """The file may well be valid, but it does not claim what was asked for."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise InvalidCertificate(reason)


class Header(NamedTuple):
    version: int
    digest: str
    n: int
    d: int
    first: int  # the first rival; 0 in a walk certificate
    eps: mpq
    step: mpq
    unit: mpq

    @property
    def sites(self) -> int:
        return 1 if self.first else self.n


class Fan(NamedTuple):
    """A polytope, given by its bases: the numbers of the d + 1 rows that meet at each vertex."""

    tangents: list[Point]  # in the header's unit
    cap: mpq | None  # in its square
    bases: list[tuple[int, ...]]


class Multiplier(NamedTuple):
    """The weight of G(t), for the member t at a position on the list."""

    position: int
    value: mpq  # at least 0


class Single(NamedTuple):
    """A proof for one rival alone."""

    point: int
    proof: Fan | list[Multiplier]


class Proof(NamedTuple):
    """One site's list, with the proof that it is right. `cover` serves for the rivals that have no `Single`."""

    members: list[int]
    singles: list[Single]
    cover: Fan | list[int]  # or a hint for each rival: 1 + the position of a member that covers it, or 0 for none


class Copy(NamedTuple):
    """The record of a point that equals an earlier one, and shares its list and its proof."""

    original: int


class Limits(NamedTuple):
    """The most characters in a number. They are far past what a proof needs, and keep a short file quick to check."""

    tangent: int
    multiplier: int

    @classmethod
    def of(cls, header: Header, longest_coordinate: int) -> "Limits":
        tangent = 400 + 16 * longest_coordinate + 4 * len(str(1 // (header.eps or 1)))
        return cls(tangent, (tangent + 4 * len(f"{header.eps}{header.step}")) * (header.d + 2) ** 2)
