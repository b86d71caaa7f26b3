"""The precisions that an audit can allow for, and what it allows. `proofs/` runs symbols through the formulas."""

from typing import Any

from gmpy2 import mpq

from exactann.arithmetic.bounds import U32, UNDERFLOW, UNDERFLOW32, U, gamma, separation
from exactann.metrics.rounding import Precision

EXACT = Precision(mpq(0), mpq(0))
FLOAT64 = Precision(U, UNDERFLOW)
FLOAT32 = Precision(U32, UNDERFLOW32)
PRECISIONS = {"float64": FLOAT64, "float32": FLOAT32}

MAX_DIMENSION = 2**21  # up to here, every metric's bound holds in float32


def precision_named(name: Any, role: str = "tolerance") -> Precision:
    if name is None:
        return EXACT
    if not isinstance(name, str) or name not in PRECISIONS:
        raise ValueError(f"{role} must be None, 'float32' or 'float64'; got {name!r}")
    return PRECISIONS[name]


def allowance(stretch: Any, error: Any, underflow: Any) -> tuple[Any, Any]:
    """(factor, slack): if values computed with these errors have r ≤ stretch·t, the true have r ≤ factor·t + slack."""
    return stretch * separation(error), (1 + stretch) * underflow / (1 - error)  # lemma: allowance_is_exact


def distance_error(roundings: Any, u: Any) -> Any:
    """How far, relatively, a computed value can be from the true one rounded up, with so many roundings to its share.

    A root divides the roundings of the power by that power, and adds one of its own.
    """
    return gamma(roundings + 3, u)  # lemma: distance_error_covers
