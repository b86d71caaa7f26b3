"""`Verdict`, which holds a certificate or a failing query, and `check_containment`, which judges one list.

The containment test measures from the site, in its own frame. Verdicts use the caller's coordinates and indices.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from gmpy2 import mpq

from exactann.arithmetic.numbers import binary_exponent, fraction
from exactann.clarkson.certificate import Certificate, CertificateWriter, factors, proof_record
from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.containment.sites import FailingQuery, Site, Sites
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.matching import column_order
from exactann.points.cloud import Copies
from exactann.points.convert import as_batch, as_point, check_flat
from exactann.points.pointset import Points
from exactann.points.storage import from_rationals
from exactann.predicates.formulas import Vector, squared_norm
from exactann.runtime.fpmode import standard_mode

_WITNESS_DIGITS = 20


@dataclass(frozen=True)
class Verdict:
    """A certificate, or else a query at which the walk is stuck too far from it. It is true if proved.

    Attributes
    ----------
    eps, step : Fraction
        What was judged: the walk that moves only to a site nearer by more than 1 + step must end within 1 + eps.
    certificate : Certificate or None
        The proof, if there is one. Otherwise the rest are set.
    witness : tuple of Fraction
        A query at which that walk is stuck.
    site : int
        Where it is stuck, for a graph.
    better : int
        A point that is nearer to the witness than the site is, by more than 1 + eps.
    stops_greedy_walk : bool
        Whether the plain greedy walk, of step 0, is stuck there too. If not, the lists may still be right for it.

    Examples
    --------
    >>> import exactann as ea
    >>> print(ea.check_containment([0], [[1], [5]], [[3]], eps=1))  # doctest: +ELLIPSIS
    refuted: the walk with step 1/2 gets stuck farther than 1 + 1 times the nearest distance
    the plain greedy walk (step 0) would move on from this query...
    """

    eps: Fraction
    step: Fraction
    certificate: Certificate | None = None
    witness: tuple[Fraction, ...] | None = None
    site: int | None = None
    better: int | None = None
    stops_greedy_walk: bool | None = None

    @property
    def proved(self) -> bool:
        """Whether there is a certificate."""
        return self.certificate is not None

    def __bool__(self) -> bool:
        return self.proved

    def __str__(self) -> str:
        walk, distance = f"the walk with step {self.step}", f"1 + {self.eps} times the nearest distance"
        if self.proved:
            return f"proved: for every query, {walk} stops within {distance}"
        refuted = f"refuted: {walk} gets stuck farther than {distance}"
        if self.stops_greedy_walk:
            return refuted
        return f"{refuted}\nthe plain greedy walk (step 0) would move on from this query; judge that walk with step 0"


def proved(certificate: Certificate) -> Verdict:
    return Verdict(certificate.eps, certificate.step, certificate)


def refuted(site: Site, kept: list[int], q: Vector, label: int | None, better: int) -> Verdict:
    """The verdict for a failing query q, measured from the site. `label` and `better` are the caller's indices."""
    return Verdict(
        eps=fraction(site.eps),
        step=fraction(site.step),
        witness=tuple(fraction(s + site.sites.frame.unit * x) for s, x in zip(_place(site), q, strict=True)),
        site=label,
        better=better,
        stops_greedy_walk=not site.step or not any(site.beats(t, q, mpq(0)) for t in kept),
    )


def shortened(site: Site, kept: list[int], failure: FailingQuery) -> Vector:
    """The failing query, with as few decimal places in the caller's coordinates as keep it failing."""
    unit, place = site.sites.frame.unit, _place(site)
    power = binary_exponent(squared_norm(failure.q) * unit**2) * 3 // 20  # about log₁₀ |q − s|
    for digits in range(_WITNESS_DIGITS):
        last_place = mpq(10) ** (power - digits)
        rounded = [round((s + unit * x) / last_place) * last_place for s, x in zip(place, failure.q, strict=True)]
        short = [(x - s) / unit for x, s in zip(rounded, place, strict=True)]
        if site.fails_at(short, kept, failure.better):
            return short
    return failure.q


def _place(site: Site) -> list[Any]:
    """The site in the caller's coordinates."""
    frame = site.sites.frame
    return [origin + frame.unit * x for origin, x in zip(frame.origin or [0] * site.d, site.place, strict=True)]


@standard_mode
def check_containment(site: Any, kept: Any, others: Any, eps: Any, step: Any = None) -> Verdict:
    """Decide ∩G ∩ Ψ ⊆ ∩H: wherever no point of `kept` beats the site by 1 + step, none of `others` does by 1 + eps.

    Parameters
    ----------
    site : one point
    kept, others : (n, d) points
    eps : number or str
    step : number or str, optional
        eps/2 by default.

    Returns
    -------
    Verdict
        If it fails, `better` is an index into `others`.

    Examples
    --------
    >>> import exactann as ea
    >>> ea.check_containment([0, 0], [[24, 7], [24, -7]], [[25, 0]], eps=1).proved
    True
    >>> ea.check_containment([0], [[1], [5]], [[3]], eps=1).witness
    (Fraction(3, 1),)
    """
    eps, step = factors(eps, step)
    place = as_point(site, "site must be one point", name="site")
    check_flat(place, "check_containment")
    listed, rest = _rows(kept, place, "kept"), _rows(others, place, "others")
    points = from_rationals([x for part in (place, listed, rest) for x in part.rationals().flat], place.d)
    labels, positions = Copies.of(points)
    first_rival = 1 + len(listed)
    members, rivals = positions[1:first_rival].tolist(), positions[first_rival:].tolist()
    prover, distinct = Prover(Sites(points, labels), eps, step), sorted(set(members) - {0})
    found = prover.decide(0, distinct, set(distinct).difference(rivals) if step > eps else ())
    if isinstance(found, FailingQuery):
        origin = prover.site(0)
        return refuted(origin, distinct, shortened(origin, distinct, found), None, rivals.index(found.better))
    writer = CertificateWriter(points, eps, step, prover.sites.frame.unit, first_rival=first_rival)
    writer.add(proof_record(found, prover.sites, 0, range(1, first_rival), members, rivals))
    return proved(writer.finish())


def _rows(x: Any, site: Points, name: str) -> Points:
    d = site.d
    points, shape = as_batch(x, d, name)
    check_flat(points, "check_containment")
    if len(shape) != 1:
        raise ValueError(f"{name} must have shape (n, {d}); got {(*shape, d)}")
    return points.in_order(column_order(points.meaning, EUCLIDEAN, site.meaning))
