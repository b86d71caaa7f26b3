"""A sequence whose items are kept in arrays, and made into objects only when they are read."""

import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from exactann.oracle.formatting import counted
from exactann.runtime.fpmode import standard_mode

T = TypeVar("T")

_AT_ONCE = 1024


class LazySequence(Sequence[T]):
    noun = "fault"

    @abstractmethod
    def _make(self, chosen: np.ndarray) -> list[T]:
        """The items at some positions."""

    @standard_mode
    def take(self, chosen: np.ndarray) -> list[T]:
        return [item for at in range(0, len(chosen), _AT_ONCE) for item in self._make(chosen[at : at + _AT_ONCE])]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self.take(np.arange(*key.indices(len(self))))
        return self.take(np.array([range(len(self))[key]]))[0]

    def __iter__(self) -> Iterator[T]:
        for start in range(0, len(self), _AT_ONCE):
            yield from self[start : start + _AT_ONCE]

    @standard_mode
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        return f"<{counted(len(self), self.noun)}>"
