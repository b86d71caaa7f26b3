"""What the audit of a triangulation found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from exactann.oracle.faults import LazySequence
from exactann.oracle.tolerance import SIZES
from exactann.runtime.reports import BaseReport, counted, format_tally, tally

KINDS = ("index out of range", "flat simplex", "overlap", "unmatched facet", "unused point", "non-empty ball")
OUT_OF_RANGE, FLAT, OVERLAP, UNMATCHED, UNUSED, NON_EMPTY = range(len(KINDS))

_EXPLANATIONS = (
    "it names {point}, which is no point",
    "it has no volume",
    "it overlaps simplex {other}",
    "its facet {facet} meets no other, though point {point} lies beyond it",
    "no simplex has point {point} or a copy of it",
    "point {point} is inside its circumsphere, at depth {depth:.2g} ({size})",
)
_IN_SUMMARY = 2  # faults of each kind


@dataclass(frozen=True)
class DelaunayFault:
    """One thing that is wrong with a triangulation. What does not apply is None."""

    kind: str
    simplex: int | None
    """The row of the simplices."""
    vertices: tuple[int, ...] | None
    """That row, as it was given."""
    point: int | None
    """The point that is inside the ball, beyond the facet, unused or out of range."""
    other: int | None
    """The simplex that this one overlaps."""
    facet: tuple[int, ...] | None
    """The vertices of an unmatched facet."""
    depth: float | None
    """Of the point in a ball of radius R, at a distance d from its centre: (R² − d²)/2R², rounded up."""
    size: str | None
    """Whether that depth is gross, or one that rounding explains."""

    def __str__(self) -> str:
        subject = "" if self.simplex is None else f"simplex {self.simplex} {self.vertices}: "
        return f"{subject}{self.kind}: {_EXPLANATIONS[KINDS.index(self.kind)].format(**vars(self))}"


class Findings(NamedTuple):
    """Faults of one kind, as arrays of one length. −1 stands for what does not apply."""

    kind: Any
    simplices: Any = -1
    points: Any = -1
    others: Any = -1
    apexes: Any = -1  # the column of the one vertex that an unmatched facet lacks
    sizes: Any = -1
    depths: Any = -1.0


class DelaunayFaults(LazySequence[DelaunayFault]):
    """Faults in order of kind and simplex, except that the worst balls come first."""

    def __init__(self, given: np.ndarray, findings: list[Findings]) -> None:
        found = Findings(*map(np.concatenate, zip(*(np.broadcast_arrays(*some) for some in findings), strict=True)))
        order = np.lexsort((found.simplices, -found.depths, -found.sizes, found.kind))
        self._found = Findings(*(column[order] for column in found))
        self._given = given
        self.kinds = np.asarray(self._found.kind)
        self.sizes = np.asarray(self._found.sizes)

    def __len__(self) -> int:
        return len(self.kinds)

    def _items_at(self, chosen: np.ndarray) -> list[DelaunayFault]:
        rows = zip(*(np.take(column, chosen).tolist() for column in self._found), strict=True)
        return [self._fault(*row) for row in rows]

    def _fault(
        self, kind: int, simplex: int, point: int, other: int, apex: int, size: int, depth: float
    ) -> DelaunayFault:
        vertices = () if kind == UNUSED else tuple(self._given[simplex].tolist())
        return DelaunayFault(
            kind=KINDS[kind],
            simplex=None if kind == UNUSED else simplex,
            vertices=vertices or None,
            point=None if kind in (FLAT, OVERLAP) else point,
            other=other if kind == OVERLAP else None,
            facet=vertices[:apex] + vertices[apex + 1 :] if kind == UNMATCHED else None,
            depth=depth if kind == NON_EMPTY else None,
            size=SIZES[size] if kind == NON_EMPTY else None,
        )

    def leading(self, count: int) -> np.ndarray:
        """The positions of that many faults, shared evenly among the kinds."""
        rank_in_kind = np.arange(len(self)) - np.searchsorted(self.kinds, self.kinds)
        return np.sort(np.argsort(rank_in_kind, kind="stable")[:count])


@dataclass(repr=False, eq=False)
class DelaunayReport(BaseReport):
    """The verdict on a triangulation. It is true if that is right, and prints as a short summary."""

    faults: DelaunayFaults
    face_to_face: bool
    """False if some polygon is cut into triangles one way by the simplices on one side, and another on the other."""
    complete: bool
    """Whether `faults` is known to name every ball that is not empty. The verdict is exact either way."""
    task: dict[str, int]
    """What was judged: points, distinct_points, dimension and simplices."""
    tolerance: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the simplices tile the convex hull, use every distinct point and have empty open circumballs."""
        return not len(self.faults)

    @property
    def kinds(self) -> dict[str, int]:
        """How many faults there are of each kind that occurs."""
        return tally(KINDS, self.faults.kinds)

    @property
    def sizes(self) -> dict[str, int]:
        """How many of the non-empty balls there are of each size that occurs."""
        return tally(SIZES, self.faults.sizes)

    def _contents(self, limit: int | None) -> dict[str, Any]:
        """The `limit` faults are shared evenly among the kinds."""
        return {
            "face_to_face": self.face_to_face,
            "complete": self.complete,
            **self.task,
            "fault_count": len(self.faults),
            "kinds": self.kinds,
            "sizes": self.sizes,
            "tolerance": self.tolerance,
            "notes": self.notes,
            "faults": list(self.faults) if limit is None else self.faults.take(self.faults.leading(limit)),
        }

    def _summary(self) -> list[str]:
        simplices = counted(self.task["simplices"], "simplex", "simplices")
        setting = f"{simplices} on {counted(self.task['points'], 'point')} in {self.task['dimension']}-D"
        setting += f", with the tolerance {self.tolerance}" if self.tolerance else ""
        if self.ok:
            return [f"PASSED: no fault in {setting}", *self.notes]
        lines = [f"FAILED: {counted(len(self.faults), 'fault')} in {setting}", f"kinds: {format_tally(self.kinds)}"]
        lines += [f"sizes: {format_tally(self.sizes)}"] if self.sizes else []
        lines += [f"  {fault}" for fault in self.faults.take(self.faults.leading(_IN_SUMMARY * len(self.kinds)))]
        return lines + self.notes
