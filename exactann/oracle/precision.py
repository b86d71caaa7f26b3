"""What evaluating a distance directly in floating point can get wrong, in the standard model of `arithmetic.bounds`.

The functions use only field operations, so `proofs/` runs symbols through them. None of them covers overflow.
"""

from typing import Any, NamedTuple

from gmpy2 import mpq

from exactann.arithmetic.bounds import U32, UNDERFLOW, UNDERFLOW32, U, gamma, separation, square_error


class Precision(NamedTuple):
    u: mpq
    eta: mpq  # the absolute error of one underflow


EXACT = Precision(mpq(0), mpq(0))
PRECISIONS = {"float64": Precision(U, UNDERFLOW), "float32": Precision(U32, UNDERFLOW32)}

MAX_DIMENSION = 2**21  # up to here, every bound below holds in float32


def precision_named(tolerance: Any) -> Precision:
    if tolerance is None:
        return EXACT
    if not isinstance(tolerance, str) or tolerance not in PRECISIONS:
        raise ValueError(f"tolerance must be None, 'float32' or 'float64'; got {tolerance!r}")
    return PRECISIONS[tolerance]


def underflow_error(d: Any, u: Any, eta: Any) -> Any:
    """The absolute error that underflow adds to a sum of d products. Sums and differences never underflow."""
    return d * eta * (1 + square_error(d, u))


def square_allowance(d: Any, eps: Any, u: Any, eta: Any) -> tuple[Any, Any]:
    """(factor, slack): if the computed squares have r ≤ (1+eps)²·t, then the true ones have r ≤ factor·t + slack."""
    # lemma: allowance_is_exact
    error, stretch = square_error(d, u), (1 + eps) ** 2
    return stretch * separation(error), (1 + stretch) * underflow_error(d, u, eta) / (1 - error)


def distance_error(d: Any, u: Any) -> Any:
    """How far, relatively, the computed root of a computed square can be from the true distance rounded up."""
    return gamma((d + 2) / 2 + 3, u)  # lemma: distance_error_covers


def cosine_error(d: Any, u: Any) -> Any:
    """The absolute error of 1 − cos, with the vectors normalised before or after their product, without underflow."""
    return gamma(2 * d + 8, u)  # lemma: cosine_error_covers


def cosine_allowance(d: Any, eps: Any, u: Any) -> tuple[Any, Any]:
    """As `square_allowance`, for computed values of 1 − cos with r ≤ (1+eps)·t."""
    return 1 + eps, (2 + eps) * cosine_error(d, u)  # lemma: cosine_allowance_is_exact


def product_error(d: Any, u: Any) -> Any:
    """The error of ⟨p, q⟩ as a share of Σ|p·q|, apart from underflow."""
    return gamma(d, u)  # lemma: product_share_covers
