"""The filter's error bound, one rule for each operation: if it holds of the operands, it holds of the result.

Arguments are magnitudes: `size` is that of the computed result, and a and b those of the computed operands. The rules
use only + and ×, so symbols run through the code that the filter compiles.
"""

from typing import Any

from exactann.arithmetic.bounds import U, gamma

RULE_ROUNDINGS = 6
"""The most roundings that any term meets when a rule and then `padded` are evaluated in floats."""


def input_error(size: Any, u: Any) -> Any:
    """Of a number rounded to the nearest double. Lemma: filter_loads."""
    return u * size


def sum_error(a_error: Any, b_error: Any, size: Any, u: Any) -> Any:
    """Of a sum or a difference. Lemma: filter_adds."""
    return a_error + b_error + u * size


def product_error(a: Any, a_error: Any, b: Any, b_error: Any, size: Any, u: Any) -> Any:
    """Lemma: filter_multiplies."""
    return a_error * (b + b_error) + b_error * a + u * size


def padded(error: Any, floor: Any, slack: Any) -> Any:
    """A rule's value made safe: `floor` outweighs underflow, once in the result and at most thrice in the rule."""
    return (error + floor) * slack


def rule_slack(u: Any = U) -> Any:
    """Makes up for the rule's own roundings, and for one more since u·size measures from the rounded result."""
    return 1 + gamma(RULE_ROUNDINGS + 1, u)
