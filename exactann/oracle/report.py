"""What an audit found. Counts are ready at once; a `Fault` is made, with its exact numbers, only when it is read."""

import dataclasses
import json
import math
import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.oracle.ruler import Ruler
from exactann.runtime.mode import standard_mode

KINDS = (
    *("wrong neighbour", "wrong order", "repeated index", "index out of range"),
    *("missing", "wrong distance", "query itself"),
)
NEIGHBOUR, ORDER, REPEATED, OUT_OF_RANGE, MISSING, DISTANCE, QUERY_ITSELF = range(len(KINDS))
RIGHT = -1  # no fault

SIZES = ("float64 last bit", "float32 last bit", "gross")
FLOAT64, FLOAT32, GROSS = range(len(SIZES))

_AT_ONCE = 1024
_SIFTED_AT_ONCE = 1 << 13
_IN_SUMMARY = 3


@dataclass(frozen=True)
class Fault:
    query: int
    rank: int | None
    """The place in the query's answer, from 0; None for a point that a radius search left out."""
    kind: str
    size: str
    """The finest precision whose rounding could explain the fault, or "gross"."""
    returned: int | None
    better: int | None
    """A point that should have been returned here, if there is one."""
    returned_distance: float | None = None
    better_distance: float | None = None
    returned_exact: Fraction | None = None
    """The squared distance, cos·|cos| or the inner product, by metric. The distances are rounded up from these."""
    better_exact: Fraction | None = None
    true_distance: float | None = None
    """The distance that belongs at this rank, if the returned point is too far."""
    ratio: float | None = None
    """The returned distance over the true one at this rank, or a distance's ratio to the radius; rounded up."""
    excess: float | None = None
    """ratio − 1, which keeps its digits where the ratio is within a last bit of 1."""
    given: float | None = None
    """The distance that came with the answer."""
    radius: float | None = None

    def __str__(self) -> str:
        facts = []
        if self.returned is not None:
            facts.append(f"returned {self.returned}{_at(self.returned_distance)}")
        if self.kind == KINDS[DISTANCE]:
            facts.append(f"given as {self.given!r}")
        if self.better is not None:
            verb = "left out" if self.radius is not None else "better is"
            facts.append(f"{verb} {self.better}{_at(self.better_distance)}")
        if self.true_distance not in (None, self.better_distance):
            facts.append(f"the true distance at this rank is {self.true_distance!r}")
        if self.radius is not None and self.ratio is not None:
            facts.append(f"radius {self.radius!r}")
        if self.ratio is not None and self.excess is not None:
            facts.append(f"ratio {spelled_ratio(self.ratio, self.excess)}")
        rank = "" if self.rank is None else f", rank {self.rank}"
        return f"query {self.query}{rank}: {self.kind} ({self.size}): {'; '.join(facts) or 'padding'}"


class Faults(Sequence[Fault]):
    """Faults in order of query and rank. Each array has one entry for each fault."""

    def __init__(
        self, ruler: Ruler, queries: np.ndarray, kinds: np.ndarray, sizes: np.ndarray, ratios: np.ndarray
    ) -> None:
        self.ruler, self.queries, self.kinds, self.sizes = ruler, queries, kinds, sizes
        self.ratios = ratios  # to a few last bits; 0 where a fault has none

    @abstractmethod
    def _make(self, chosen: np.ndarray) -> list[Fault]: ...

    @abstractmethod
    def around(self, query: int) -> np.ndarray:
        """The true answer to a query that has a fault."""

    @standard_mode
    def take(self, chosen: np.ndarray) -> list[Fault]:
        return [fault for at in range(0, len(chosen), _AT_ONCE) for fault in self._make(chosen[at : at + _AT_ONCE])]

    def worst(self, count: int) -> np.ndarray:
        """The places of the worst faults, worst first: by size, then by ratio. The worst of each kind comes before."""
        if count < 0:
            raise ValueError(f"the number of faults must not be negative; got {count}")
        worst, floors = np.empty(0, np.intp), np.full(len(KINDS), -np.inf)  # what a fault of each kind must beat
        for start in range(0, len(self) if count else 0, _SIFTED_AT_ONCE):
            some = slice(start, start + _SIFTED_AT_ONCE)
            if len(rivals := np.flatnonzero(self._badness(some) > floors.take(self.kinds[some]))):
                worst = np.append(worst, start + rivals)
                worst = worst[np.argsort(-self._badness(worst), kind="stable")]
                leaders = np.sort(np.unique(self.kinds[worst], return_index=True)[1])
                worst = np.append(worst[leaders], np.delete(worst, leaders))[:count]
                if len(worst) == count:
                    badness, led = self._badness(worst), slice(len(leaders))
                    floors[self.kinds[worst[led]]] = np.minimum(
                        badness[led], badness[len(leaders) :].min(initial=np.inf)
                    )
        return worst

    def _badness(self, chosen: slice | np.ndarray) -> np.ndarray:
        return 2 * self.sizes[chosen] - 1 / (1 + self.ratios[chosen])

    def __len__(self) -> int:
        return len(self.queries)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self.take(np.arange(*key.indices(len(self))))
        return self.take(np.array([range(len(self))[key]]))[0]

    def __iter__(self) -> Iterator[Fault]:
        for start in range(0, len(self), _AT_ONCE):
            yield from self[start : start + _AT_ONCE]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'fault')}>"


@dataclass(repr=False, eq=False)
class Report:
    """The verdict on a batch of answers. It is true if they are right, and prints as a short summary."""

    faults: Faults
    recall: Fraction
    """The share of the true neighbours that were returned, with ties settled in the answer's favour."""
    worst_ratio: float
    """The greatest ratio of a returned distance to the true one at its rank, whether forgiven or not."""
    forgiven: np.ndarray
    """The ratios of the misses that eps or the tolerance forgave."""
    task: dict[str, Any]
    """What was judged: points, queries, dimension, metric and tolerance; then k and eps, or radius and closed."""
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not len(self.faults)

    @property
    def kinds(self) -> dict[str, int]:
        """How many faults there are of each kind that occurs."""
        return _tally(KINDS, self.faults.kinds)

    @property
    def sizes(self) -> dict[str, int]:
        """The same by size."""
        return _tally(SIZES, self.faults.sizes)

    @property
    def faulty_queries(self) -> int:
        return int(np.count_nonzero(self.faults.queries[1:] != self.faults.queries[:-1])) + (not self.ok)

    @standard_mode
    def worst(self, count: int = 10) -> list[Fault]:
        """The worst fault of each kind, and then the worst of the rest."""
        return self.faults.take(self.faults.worst(count))

    @standard_mode
    def to_dict(self, limit: int | None = 1000) -> dict[str, Any]:
        """Plain values, with the worst `limit` faults in order of query. Rationals and infinities are strings."""
        listed = self.faults if limit is None else self.faults.take(np.sort(self.faults.worst(limit)))
        verdict = {"ok": self.ok, "recall": float(self.recall), "exact_recall": self.recall}
        counts = {
            "fault_count": len(self.faults),
            "faulty_queries": self.faulty_queries,
            "forgiven": len(self.forgiven),
        }
        return {
            "version": 1,
            **_plain(verdict | {"worst_ratio": self.worst_ratio} | self.task | counts),
            "kinds": self.kinds,
            "sizes": self.sizes,
            "notes": list(self.notes),
            "faults": [_plain(dataclasses.asdict(fault)) for fault in listed],
        }

    def to_json(self, limit: int | None = 1000) -> str:
        return json.dumps(self.to_dict(limit), indent=1, allow_nan=False)

    def to_html(self, title: str = "Audit") -> str:
        """One page that needs no other file."""
        from exactann.oracle.page import page

        return page(self, title)

    @property
    def headline(self) -> str:
        queries = counted(self.task["queries"], "query", "queries")
        if self.ok:
            return f"PASSED: no fault in {queries}"
        return f"FAILED: {counted(len(self.faults), 'fault')} in {self.faulty_queries:,} of {queries}"

    @property
    def setting(self) -> str:
        task = self.task
        parts = [f"{counted(task['points'], 'point')} in {task['dimension']}-D", task["metric"].replace("_", " ")]
        if "k" in task:
            parts += [f"k = {task['k']:,}", *([f"eps = {float(task['eps']):g}"] if task["eps"] else [])]
        else:
            radius = "their own radii" if task["radius"] is None else f"radius {task['radius']!r}"
            parts.append(f"{'closed' if task['closed'] else 'open'} balls of {radius}")
        return ", ".join(parts + ([f"tolerance {task['tolerance']}"] if task["tolerance"] else []))

    @property
    def scores(self) -> dict[str, str]:
        recall = f"{math.floor(self.recall * 10**6) / 10**6:g}"  # rounded down, so that only 1 reads as 1
        scores = {"recall": recall, "worst ratio": spelled_ratio(self.worst_ratio, self.worst_ratio - 1)}
        return scores | ({"misses forgiven": f"{len(self.forgiven):,}"} if len(self.forgiven) else {})

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{self.headline} ({self.setting})", ", ".join(map(" ".join, self.scores.items()))]
        if not self.ok:
            for title, tally in (("kinds", self.kinds), ("sizes", self.sizes)):
                lines.append(f"{title}: " + ", ".join(f"{count:,} {name}" for name, count in tally.items()))
            lines += [f"  {fault}" for fault in self.worst(_IN_SUMMARY)]
        return "\n".join(lines + self.notes)


def spelled_ratio(ratio: float, excess: float) -> str:
    return f"1 + {excess:.2g}" if 0 < excess < 1e-3 else f"{ratio:.5g}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def spelled_exactly(value: Fraction) -> str:
    """Python's own integers refuse to print beyond a few thousand digits."""
    return str(mpq(value))


def _at(distance: float | None) -> str:
    return "" if distance is None else f" at {distance!r}"


def _tally(names: tuple[str, ...], codes: np.ndarray) -> dict[str, int]:
    return {name: count for code, name in enumerate(names) if (count := int(np.count_nonzero(codes == code)))}


def _plain(record: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, Fraction):
            return spelled_exactly(value)
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return {name: plain(value) for name, value in record.items()}
