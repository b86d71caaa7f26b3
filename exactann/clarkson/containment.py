"""`check_containment`: the exact verdict on one site's list, for every query in space."""

from typing import Any

from exactann.clarkson.certificate import CertificateWriter, factors, written
from exactann.clarkson.one_rival import Failure
from exactann.clarkson.prover import Prover
from exactann.clarkson.sites import Sites
from exactann.clarkson.verdict import Verdict, proved, refuted, shortened
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.matching import column_order
from exactann.points.copies import Copies
from exactann.points.intake import as_batch, as_point, check_flat, from_rationals
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode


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
    if isinstance(found, Failure):
        origin = prover.site(0)
        return refuted(origin, distinct, shortened(origin, distinct, found), None, rivals.index(found.better))
    writer = CertificateWriter(points, eps, step, prover.sites.frame.unit, first_rival=first_rival)
    writer.add(written(found, prover.sites, 0, range(1, first_rival), members, rivals))
    return proved(writer.finish())


def _rows(x: Any, site: Points, name: str) -> Points:
    d = site.d
    points, shape = as_batch(x, d, name)
    check_flat(points, "check_containment")
    if len(shape) != 1:
        raise ValueError(f"{name} must have shape (n, {d}); got {(*shape, d)}")
    return points.in_order(column_order(points.meaning, EUCLIDEAN, site.meaning))
