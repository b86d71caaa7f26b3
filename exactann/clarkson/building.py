"""Build the lists of a skip list, level after level, and write the bottom level's certificate as its sites finish."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.certificate import Certificate, CertificateWriter, written
from exactann.clarkson.certificate_records import copy_record
from exactann.clarkson.prover import Proof, Prover
from exactann.clarkson.sites import Sites
from exactann.clarkson.skiplist import SkipList
from exactann.points.copies import Copies
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor


class Recipe(NamedTuple):
    """How to make any site's list."""

    eps: mpq
    step: mpq
    choose: Callable[[Prover, int], Proof]
    holds_gil: bool  # whether `choose` spends most of its time in Python


class _Piece(NamedTuple):
    """The lists of a run of one level's sites, in the caller's indices. On the bottom level, each has a record too."""

    level: int
    run: range
    lists: Ragged
    records: list[bytes]


def build(
    points: Points, copies: Copies, heights: np.ndarray, recipe: Recipe, executor: Executor
) -> tuple[SkipList, Certificate]:
    """Only the first of each group of copies has a height."""
    levels = [Sites(points, np.flatnonzero(heights > level)) for level in range(heights.max(initial=0))]
    writer = CertificateWriter(points, recipe.eps, recipe.step, levels[0].frame.unit if levels else mpq(1))
    nodes, originals, parts = np.cumsum(heights) - heights, copies.originals, []
    task = partial(_make_lists, levels, copies.groups, recipe)
    with closing(executor.map(task, range(heights.sum()), "building lists", holds_gil=recipe.holds_gil)) as pieces:
        for level, run, lists, records in pieces:
            labels = levels[level].labels
            parts.append((nodes[labels[run.start : run.stop]] + level, lists))
            if level == 0:
                stop = labels[run.stop] if run.stop < len(labels) else len(points)
                _write(writer, records, originals, range(labels[run.start], stop))
    return SkipList.of(heights, parts), writer.finish()


def _make_lists(levels: list[Sites], positions: np.ndarray, recipe: Recipe, numbers: range) -> Iterator[_Piece]:
    """The sites are numbered level after level. `positions` tells where each point is among the bottom level's."""
    first = 0
    for level, sites in enumerate(levels):
        run = range(max(numbers.start - first, 0), min(numbers.stop - first, len(sites)))
        first += len(sites)
        if not run:
            continue
        prover, lists, records = Prover(sites, recipe.eps, recipe.step), [], []
        for index in run:
            proof = recipe.choose(prover, index)
            kept = sorted(proof.kept)
            lists.append(sites.labels[kept].tolist())
            if level == 0:
                records.append(written(proof, sites, int(sites.labels[index]), lists[-1], kept, positions))
        yield _Piece(level, run, Ragged.of(lists), records)


def _write(writer: CertificateWriter, records: list[bytes], originals: np.ndarray, span: range) -> None:
    """Write a span of points: the next record for each first copy, and for any other point a note of its first."""
    remaining = iter(records)
    for s, first in zip(span, originals[span.start : span.stop].tolist(), strict=True):
        writer.add(next(remaining) if s == first else copy_record(first))
