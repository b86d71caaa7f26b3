"""A tag is an estimate with a site's position in its lowest bits, so that one minimum carries both.

Doubles that are not negative are ordered as their bits are. So whatever its position, a site's tag is at most the
`ceiling` of any bound on its estimate, and its estimate is at most the ceiling of any bound on its tag.
proofs/coq/Kernel/Tags.v proves both claims.
"""

import sys
from typing import Any

from exactann.runtime.jit import inline
from exactann.runtime.lanes import bits_of, from_bits

EMPTY = sys.float_info.max
"""The tag of no site. That of an estimate that overflowed is NaN or infinite, and is never kept."""


@inline
def bits_for(positions: int) -> int:
    """The mask of the lowest bits, enough to hold any of so many positions."""
    bits = 1
    while bits < positions:
        bits = 2 * bits + 1
    return bits


@inline
def tag(estimate: Any, position: int, position_bits: int) -> Any:
    return from_bits(bits_of(estimate) & ~position_bits | position)


@inline
def ceiling(x: Any, position_bits: int) -> Any:
    return from_bits(bits_of(x) | position_bits)


@inline
def position_in(tags: Any, position_bits: int) -> Any:
    return bits_of(tags) & position_bits
