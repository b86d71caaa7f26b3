"""Why `ZOrderIndex` may leave its outlying sites out of the orders in doubles.

On paper: a distance is at least the greatest difference on one axis, and at most √d times it. M ≥ 3.
"""

from exactann.chan import formulas
from exactann.chan.base import LEAST_BULK, OUTLYING_QUERY, OUTLYING_SITE
from exactann.lemmas import Statement, exact, lemma
from proofs.machine import u, η


@lemma()
def outlying_site_is_no_rival(p: Statement) -> None:
    """If the query is not outlying and its nearest site is, then every site of the bulk is within the factor.

    The three sizes are those of the true points. Their high parts were compared with the bulk's size."""
    bulk, site, query, outlier = p.positive(bulk=1, site=1, query=1, outlier=2**25)
    p.given(bulk >= exact(LEAST_BULK))
    p.given(site <= (1 + 2 * u) * bulk + 2 * η)
    p.given(query <= (1 + 2 * u) * exact(OUTLYING_QUERY) * (bulk + η) + 2 * η)
    p.given(outlier >= (1 - 2 * u) * exact(OUTLYING_SITE) * (bulk - η) - 2 * η)
    p.show([outlier - query > 0, site + query <= 2 * formulas.shift_count(1) * (outlier - query)])
