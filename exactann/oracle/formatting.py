"""How reports spell counts, ratios and exact numbers."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.runtime.fpmode import standard_mode


def how_many(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def format_ratio(ratio: float, excess: float) -> str:
    return f"1 + {excess:.2g}" if 0 < excess < 1e-3 else f"{ratio:.5g}"


def format_share(share: Fraction) -> str:
    """Rounded down, so that only 1 reads as 1."""
    return f"{math.floor(share * 10**6) / 10**6:g}"


def format_exactly(value: Fraction) -> str:
    """Python's own integers refuse to print beyond a few thousand digits."""
    return str(mpq(value))


@standard_mode
def format_record(record: Any) -> str:
    """A dataclass's `repr`. Python's own prints a subnormal as 0 where the process flushes them."""
    return f"{type(record).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(record).items())})"


def tally(names: tuple[str, ...], codes: np.ndarray) -> dict[str, int]:
    """How often each name's position occurs among the codes, for those that do."""
    return {name: count for code, name in enumerate(names) if (count := how_many(codes == code))}


def format_tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def plain(value: Any) -> Any:
    """A value that JSON can hold: rationals and infinities become strings, inside dictionaries too."""
    if isinstance(value, dict):
        return {name: plain(member) for name, member in value.items()}
    if isinstance(value, Fraction):
        return format_exactly(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
