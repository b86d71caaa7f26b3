"""Verdicts and certificates, in the caller's coordinates and indices. docs/certificates.md specifies the file."""

import json
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from gmpy2 import mpq

from exactann.arithmetic.numbers import binary_exponent, fraction, non_negative
from exactann.checker.reading import FACTOR_LENGTH, FORMAT, VERSION, digest
from exactann.clarkson.fans import Fan
from exactann.clarkson.formulas import default_step
from exactann.clarkson.prover import Proof
from exactann.clarkson.single import Failure
from exactann.clarkson.sites import Site, Sites
from exactann.points.pointset import Points
from exactann.predicates.formulas import squared_norm
from exactann.runtime.atomic import AnyPath, replacing

_WITNESS_DIGITS = 20


@dataclass(frozen=True)
class Certificate:
    """A proof that some lists are right for every query. `exactann.checker.verify` tests the saved file."""

    eps: Fraction
    step: Fraction
    lists: list[list[int]] = field(repr=False)
    _claim: str = field(repr=False)
    _digest: str = field(repr=False)
    _proofs: list[str] = field(repr=False)  # JSON

    @classmethod
    def of(
        cls, claim: str, points: Points, eps: mpq, step: mpq, lists: list[list[int]], proofs: list[str]
    ) -> "Certificate":
        return cls(fraction(eps), fraction(step), lists, claim, digest(points.rationals().tolist()), proofs)

    def save(self, path: AnyPath) -> None:
        """Write versioned JSON, with one site's proof on each line. The file appears whole or not at all."""
        head = {"format": FORMAT, "version": VERSION, "claim": self._claim, "points": self._digest}
        factors = {"eps": str(self.eps), "step": str(self.step)}
        with replacing(path) as file:
            file.write(f'{_json(head | factors)[:-1]},\n"lists":{_json(self.lists)},\n"proofs":['.encode())
            file.writelines(f"{',' if i else ''}\n{proof}".encode() for i, proof in enumerate(self._proofs))
            file.write(b"\n]}\n")


@dataclass(frozen=True)
class Verdict:
    """A certificate, or else a query at which the walk is stuck too far from it. It is true if proved."""

    certificate: Certificate | None = None
    witness: tuple[Fraction, ...] | None = None
    site: int | None = None
    """Where the walk is stuck, for a graph."""
    better: int | None = None
    """A point that is nearer to the witness than the site is, by more than 1 + eps."""

    @property
    def proved(self) -> bool:
        return self.certificate is not None

    def __bool__(self) -> bool:
        return self.proved


def factors(eps: Any, step: Any = None) -> tuple[mpq, mpq]:
    """eps and step exactly. The step is eps/2 unless it is given."""
    eps = non_negative(eps, "eps")
    step = default_step(eps) if step is None else non_negative(step, "step")
    if max(len(str(eps)), len(str(step))) > FACTOR_LENGTH:
        raise ValueError(f"eps and step, as fractions, are limited to {FACTOR_LENGTH:,} characters")
    return eps, step


def written(proof: Proof, sites: Sites) -> str:
    """One site's proof as JSON."""
    labels, unit = sites.labels, sites.frame.unit

    def fan(found: Fan) -> dict[str, Any]:
        return {
            "sites": labels[found.sites].tolist(),
            "tangents": [[str(x * unit) for x in z] for z in found.tangents],
            "cap": None if found.cap is None else str(found.cap * unit**2),
            "bases": found.bases.tolist(),
        }

    singles = [
        {"site": int(labels[b]), "fan": fan(found)}
        if isinstance(found, Fan)
        else {"site": int(labels[b]), "multipliers": [[int(labels[t]), str(x)] for t, x in found.items()]}
        for b, found in proof.singles.items()
    ]
    return _json({"fan": proof.fan and fan(proof.fan), "singles": singles})


def witness(site: Site, kept: list[int], failure: Failure) -> tuple[Fraction, ...]:
    """The failing query in the caller's coordinates, with as few decimal places as keep it failing."""
    frame = site.sites.frame
    place = [o + frame.unit * s for o, s in zip(frame.origin or [0] * site.d, site.place, strict=True)]
    query = [s + frame.unit * x for s, x in zip(place, failure.q, strict=True)]
    power = binary_exponent(squared_norm(failure.q) * frame.unit**2) * 3 // 20  # about log₁₀ |q − s|
    for digits in range(_WITNESS_DIGITS):
        last_place = mpq(10) ** (power - digits)
        short = [round(x / last_place) * last_place for x in query]
        if site.fails_at([(x - s) / frame.unit for x, s in zip(short, place, strict=True)], kept, failure.better):
            return tuple(map(fraction, short))
    return tuple(map(fraction, query))


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
