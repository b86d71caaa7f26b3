"""A few queries that are plain doubles, passed straight to a kernel's machine code.

For one query, converting the input, sorting it and starting threads would cost several times as much as the search. A
small call does none of that. It gives None where it cannot answer, and `KDTree` then treats the queries as a batch.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from exactann.metrics.answer import Answer
from exactann.metrics.base import Metric
from exactann.points.cloud import NO_REST, Floats
from exactann.points.meaning import NO_MEANING, Meaning, NamedArray
from exactann.points.pointset import WHOLE_DOUBLES
from exactann.runtime.jit import axes, entry_point
from exactann.search.kdtree.build import Tree
from exactann.search.kdtree.knn_single import Question, Wanted, answer_singly
from exactann.search.kdtree.radius import SINGLE_QUERIES, BallPairs, Runs, propose_balls
from exactann.search.kdtree.store import SiteStore

MOST_QUERIES = 256

_ROWS = np.arange(MOST_QUERIES, dtype=np.uint32)
_BALL_CAPACITY = 1024
_FLOAT64 = np.dtype(np.float64)
_EXACT_CASTS = {np.dtype(code) for code in "efbBhHiI"}
_NOTHING = np.empty((0, 0, 0))


def plain_doubles(x: Any, sites: Meaning = NO_MEANING) -> np.ndarray:
    """x as an array of float64, if it is one, or is plainly cast to one without loss. Otherwise an empty 3-D array.

    Named columns must already be in the order of the `sites`.
    """
    if type(x) is np.ndarray:
        if x.dtype is _FLOAT64 or x.dtype == _FLOAT64:
            return x
        return x.astype(_FLOAT64) if x.dtype in _EXACT_CASTS and x.size <= MOST_QUERIES * 4 else _NOTHING
    if type(x) in (list, tuple) and len(x) <= MOST_QUERIES and set(map(type, x)) <= {float, np.float64}:
        return np.array(x, _FLOAT64)
    if type(x) is NamedArray and x.meaning.adds_nothing_to(sites):
        return plain_doubles(np.asarray(x))
    return _NOTHING


class SmallCall(ABC):
    """What every call needs, made once. Kernels check no types here, so each array is made in the very type needed."""

    job: ClassVar[str]  # the name of its kernel, for `dispatch.py`

    def __init__(self, metric: Metric, tree: Tree) -> None:
        self.d = tree.sites.d
        self.point_shape = (self.d,)
        self.inexact = not tree.sites.is_exact
        self.labels = tree.sites.labels
        self.dims, self.tree, self.metric = axes(self.d), tree.arrays, metric.compiled(tree.sites, tree.sites)

    @abstractmethod
    def answer(self, sites: SiteStore, x: np.ndarray, size: Any, exclude: Any) -> Any:
        """Answer for an array of float64, with a k or a radius. `exclude` is the caller's mask, or None."""

    def _arguments(self) -> tuple[Any, ...]:
        return self.dims, self.tree, self.metric


class SmallNearest(SmallCall):
    job = "nearest"

    def __init__(self, metric: Metric, tree: Tree) -> None:
        super().__init__(metric, tree)
        self.question = self._question(1)
        answer = Answer(np.empty((0, 1)), np.empty((0, 1), np.intp))
        self.kernel = entry_point(
            answer_singly, *self._arguments(), self.question, tree.sites.floats, _ROWS, answer, 0, 0
        )

    def _question(self, k: int) -> Question:
        return Question(Wanted(k, k, 1.0), math.inf, self.inexact)

    def answer(self, sites: SiteStore, x: np.ndarray, k: int, exclude: Any) -> tuple[Any, Any] | None:
        """What `KDTree.query` gives."""
        shape = x.shape
        is_one = shape == self.point_shape
        if not (is_one or (len(shape) == 2 and shape[1] == self.d and shape[0] <= MOST_QUERIES)):
            return None
        if not 0 < k <= sites.live:
            return None
        m = 1 if is_one else shape[0]
        question = self.question
        if question.wanted.k != k:
            question = self.question = self._question(k)
        distances, indices = answer = np.empty((m, k)), np.empty((m, k), np.intp)  # plain tuples stand for named ones
        queries = (x[:, None] if is_one else x.T).copy(), NO_REST
        tree = self.tree
        if exclude is not None:
            tree = tree._replace(excluded=sites.mask_by_label(exclude))
            distances.fill(math.inf)
            indices.fill(sites.count)
        done, unsettled, _ = self.kernel(self.dims, tree, self.metric, question, queries, _ROWS, answer, 0, m)
        if done < m or unsettled:
            return None
        if is_one and k == 1:
            index = np.intp(sites.numbering.index_of(indices.item())) if sites.numbering.skipped else indices[0, 0]
            return distances.item(), index
        if sites.numbering.skipped:
            indices = sites.numbering.indices(indices)
        return (distances.ravel(), indices.ravel()) if is_one or k == 1 else (distances, indices)


class SmallBall(SmallCall):
    job = "balls"

    def __init__(self, metric: Metric, tree: Tree) -> None:
        super().__init__(metric, tree)
        self.spare: list[tuple[Runs, BallPairs]] = []  # buffers that no thread is using
        runs, out = self._buffers()
        self.kernel = entry_point(propose_balls, *self._arguments(), runs, False, out, 0, 0)

    def _buffers(self) -> tuple[Runs, BallPairs]:
        runs = Runs(Floats(np.empty((self.d, 1)), NO_REST), SINGLE_QUERIES, np.empty(1), self.inexact)
        return runs, BallPairs.with_room(_BALL_CAPACITY)

    def answer(self, sites: SiteStore, x: np.ndarray, radius: Any, exclude: Any) -> list[int] | None:
        """The sorted indices in the ball about one point."""
        if x.shape != self.point_shape or type(radius) not in (float, int, np.float64):
            return None
        if not (0 <= radius <= WHOLE_DOUBLES and math.isfinite(sum(x.tolist()))):
            return None
        tree = self.tree if exclude is None else self.tree._replace(excluded=sites.mask_by_label(exclude))
        try:
            buffers = self.spare.pop()
        except IndexError:
            buffers = self._buffers()
        runs, out = buffers
        runs.queries.high[:, 0] = x
        runs.radii[0] = radius
        done, count, doubts, _ = self.kernel(self.dims, tree, self.metric, runs, False, out, 0, 1)
        found = sites.numbering.indices(self.labels.take(out.site_positions[:count])).tolist()
        self.spare.append(buffers)
        found.sort()
        return found if done and not doubts else None
