"""`check_containment`: the exact verdict on one site's list, for every query in space."""

from typing import Any

import numpy as np

from exactann.clarkson.certificate import CertificateWriter, Verdict, factors, witness, written
from exactann.clarkson.prover import decide
from exactann.clarkson.single import Failure
from exactann.clarkson.sites import Site, Sites, first_copies
from exactann.points.intake import as_batch, as_point, from_rationals
from exactann.points.pointset import Points
from exactann.runtime.mode import standard_mode


@standard_mode
def check_containment(site: Any, kept: Any, others: Any, eps: Any, step: Any = None) -> Verdict:
    """Decide ∩G ∩ Ψ ⊆ ∩H: wherever no point of `kept` beats the site by 1 + step, none of `others` does by 1 + eps.

    The step is eps/2 by default. In a failing verdict, `better` is an index into `others`.
    """
    eps, step = factors(eps, step)
    place = as_point(site, "site must be one point", name="site")
    listed, rest = _rows(kept, place.d, "kept"), _rows(others, place.d, "others")
    points = from_rationals([x for part in (place, listed, rest) for x in part.rationals().flat], place.d)
    labels, positions = np.unique(first_copies(points), return_inverse=True)
    members, rivals = positions[1 : 1 + len(listed)].tolist(), positions[1 + len(listed) :].tolist()
    origin, distinct = Site(Sites(points, labels), 0, eps, step), sorted(set(members) - {0})
    found = decide(origin, distinct, set(distinct).difference(rivals) if step > eps else ())
    if isinstance(found, Failure):
        return Verdict(witness=witness(origin, distinct, found), better=rivals.index(found.better))
    writer = CertificateWriter(points, eps, step, origin.sites.frame.unit, first_rival=1 + len(listed))
    writer.add(written(found, origin.sites, 0, range(1, 1 + len(listed)), members, rivals))
    return Verdict(writer.finish())


def _rows(x: Any, d: int, name: str) -> Points:
    points, shape = as_batch(x, d, name)
    if len(shape) != 1:
        raise ValueError(f"{name} must have shape (n, {d}); got {(*shape, d)}")
    return points
