"""Build a skip list's lists one level at a time, and write the bottom level's certificate as its sites finish."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.certificate import Certificate, CertificateWriter, written
from exactann.clarkson.certificate_records import copy_record
from exactann.clarkson.estimate import affordable_pace
from exactann.clarkson.prover import Proof, Prover
from exactann.clarkson.sites import Sites
from exactann.clarkson.skiplist import SkipList
from exactann.clarkson.workers import Workers
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.progress import bar


class Recipe(NamedTuple):
    """How to make any site's list."""

    eps: mpq
    step: mpq
    choose: Callable[[Prover, int], Proof]
    is_compiled: bool


class _Piece(NamedTuple):
    """Some sites' lists, in the caller's indices, and on the bottom level their records."""

    lists: Ragged
    records: list[bytes]


@dataclass
class _Level:
    """The job of making the lists of one level."""

    sites: Sites
    recipe: Recipe
    positions: np.ndarray | None
    """On the bottom level, which has a certificate: where each of the caller's points is among the sites."""

    def __post_init__(self) -> None:
        self.is_compiled = self.recipe.is_compiled

    def __len__(self) -> int:
        return len(self.sites)

    def __call__(self, piece: range) -> _Piece:
        prover, labels = Prover(self.sites, self.recipe.eps, self.recipe.step), self.sites.labels
        lists, records = [], []
        for index in piece:
            proof = self.recipe.choose(prover, index)
            kept = sorted(proof.kept)
            lists.append(labels[kept].tolist())
            if self.positions is not None:
                records.append(written(proof, self.sites, int(labels[index]), lists[-1], kept, self.positions))
        return _Piece(Ragged.of(lists), records)


def build(
    points: Points, firsts: np.ndarray, heights: np.ndarray, recipe: Recipe, workers: Workers, max_seconds: object
) -> tuple[SkipList, Certificate]:
    """`firsts` gives each point's first copy, and only those have a height."""
    if not len(points):
        return SkipList.of(heights, []), CertificateWriter(points, recipe.eps, recipe.step, mpq(1)).finish()
    labels, positions = np.unique(firsts, return_inverse=True)
    job, total = _Level(Sites(points, labels), recipe, positions), int(heights.sum())
    pace = affordable_pace(job, total, workers.count, max_seconds)
    writer = CertificateWriter(points, recipe.eps, recipe.step, job.sites.frame.unit)
    nodes, parts = np.cumsum(heights) - heights, []
    with bar(total, "building lists") as advance:
        for level in range(heights.max()):
            if level:
                job = _Level(Sites(points, np.flatnonzero(heights > level)), recipe, None)
            with workers.results(job, pace) as results:
                for piece, (lists, records) in results:
                    parts.append((nodes[job.sites.labels[piece.start : piece.stop]] + level, lists))
                    if not level:
                        stop = labels[piece.stop] if piece.stop < len(labels) else len(points)
                        _write(writer, records, firsts, range(labels[piece.start], stop))
                    advance(len(piece))
    return SkipList.of(heights, parts), writer.finish()


def _write(writer: CertificateWriter, records: list[bytes], firsts: np.ndarray, span: range) -> None:
    """Write a span of points: the next record for each first copy, and for any other point a note of its first."""
    remaining = iter(records)
    for s, first in zip(span, firsts[span.start : span.stop].tolist(), strict=True):
        writer.add(next(remaining) if s == first else copy_record(first))
