"""What the reports of all audits share: a verdict, a printed summary, JSON, and the formats of their numbers."""

import dataclasses
import json
import math
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.runtime.fpmode import standard_mode


class BaseReport(ABC):
    """The result of an audit. It is true if `ok`, and prints as a short summary."""

    @property
    @abstractmethod
    def ok(self) -> bool:
        """Whether the audit passed."""

    @abstractmethod
    def _contents(self, limit: int | None) -> dict[str, Any]:
        """What `to_dict` holds after the version and the verdict."""

    @abstractmethod
    def _summary(self) -> list[str]:
        """The lines that are printed."""

    @standard_mode
    def to_dict(self, limit: int | None = 1000) -> dict[str, Any]:
        """The report as plain values. Rationals and infinities are strings.

        Parameters
        ----------
        limit : int or None
            The most entries in each list of findings, or None for all of them. Of faults, the worst are kept; of
            missed neighbours and of a graph's sites, the first.

        Returns
        -------
        dict

        Examples
        --------
        >>> import exactann as ea
        >>> ea.audit([[1], [2]], [[0], [9]], [0, 0]).to_dict()["query_recall"]
        [1.0, 0.0]
        """
        return _plain({"version": 1, "ok": self.ok} | self._contents(limit))

    @standard_mode
    def to_json(self, limit: int | None = 1000) -> str:
        """`to_dict`, as text.

        Parameters
        ----------
        limit : int or None
            As for `to_dict`.

        Returns
        -------
        str

        Examples
        --------
        >>> import exactann as ea
        >>> '"ok": true' in ea.audit([[1], [2]], [[0]], [0]).to_json()
        True
        """
        return json.dumps(self.to_dict(limit), indent=1, allow_nan=False)

    def __bool__(self) -> bool:
        return self.ok

    @standard_mode
    def __repr__(self) -> str:
        return "\n".join(self._summary())


def _plain(value: Any) -> Any:
    """A value that JSON can hold. Rationals and infinities become strings, and dataclasses become dictionaries."""
    if dataclasses.is_dataclass(value):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_plain(member) for member in value]
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Fraction):
        return format_exactly(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def how_many(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def tally(names: tuple[str, ...], codes: np.ndarray) -> dict[str, int]:
    """How often each name's position occurs among the codes, for those that do."""
    return {name: count for code, name in enumerate(names) if (count := how_many(codes == code))}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def format_tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def format_ratio(ratio: float, excess: float) -> str:
    return f"1 + {excess:.2g}" if 0 < excess < 1e-3 else f"{ratio:.5g}"


def format_share(share: Fraction) -> str:
    """Rounded down, so that only 1 reads as 1."""
    return f"{math.floor(share * 10**6) / 10**6:g}"


def format_exactly(value: Any) -> str:
    """A rational in full, or "inf". Python's own integers refuse to print beyond a few thousand digits."""
    return "inf" if value == math.inf else str(mpq(value))


@standard_mode
def format_record(record: Any) -> str:
    """A dataclass's `repr`. Python's own prints a subnormal as 0 where the process flushes them."""
    return f"{type(record).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(record).items())})"
