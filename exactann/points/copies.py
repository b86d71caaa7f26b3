"""Copies: rows that are stored alike. They tie for every query, so work on one of them serves for all."""

from typing import Any, NamedTuple

import numpy as np

from exactann.points.pointset import Points


class Copies(NamedTuple):
    """Row i is a copy of row firsts[groups[i]], which is the first of its group."""

    firsts: np.ndarray
    groups: np.ndarray

    @classmethod
    def among(cls, rows: np.ndarray) -> "Copies":
        names = row_names(rows)
        if rows.dtype.kind == "O":
            numbers: dict[Any, int] = {}
            names = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
        return cls(*np.unique(names, return_index=True, return_inverse=True)[1:])

    @classmethod
    def of(cls, points: Points) -> "Copies":
        """The points that are at the same place. The groups are in order of their first points."""
        values = points.values
        rows = values + 0 if values.itemsize <= 8 else points.rationals()  # −0.0 + 0 is 0.0; wider types have padding
        return cls(*np.unique(cls.among(rows).originals, return_inverse=True))

    @property
    def originals(self) -> np.ndarray:
        """For each row, the first row that is like it."""
        return self.firsts[self.groups]


def row_names(rows: np.ndarray) -> np.ndarray:
    """One value for each row, which is equal for copies and for no others."""
    if rows.dtype.kind == "O":
        return np.fromiter(map(tuple, rows.tolist()), object, len(rows))
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
