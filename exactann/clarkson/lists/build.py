"""Build the lists of a skip list, level after level, and write the bottom level's certificate as its sites finish.

A `Recipe` chooses each list: `Prover.grow` for the greedy method, or `reweight.py` or `slices.py`. The executor shares
out runs of sites, and each run gets a `Prover` of its own.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.clarkson.certificate import Certificate, CertificateWriter, copy_record, proof_record
from exactann.clarkson.containment.prover import ListProof, Prover
from exactann.clarkson.containment.sites import Sites
from exactann.clarkson.skiplist import SkipList
from exactann.points.cloud import Copies
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor
from exactann.runtime.progress import bar


class Recipe(NamedTuple):
    """How to make any site's list."""

    eps: mpq
    step: mpq
    choose: Callable[[Prover, int], ListProof]
    holds_gil: bool  # whether `choose` spends most of its time in Python


class _Piece(NamedTuple):
    """The lists of a run of one level's sites, in the caller's indices. On the bottom level, each has a record too."""

    run: range
    lists: Ragged
    records: list[bytes]


def build(
    points: Points, copies: Copies, heights: np.ndarray, recipe: Recipe, executor: Executor
) -> tuple[SkipList, Certificate]:
    """The skip list and its certificate. Of each group of copies, only the first has a height above 0."""
    if not len(points):
        return SkipList.of(heights, []), CertificateWriter(points, recipe.eps, recipe.step, mpq(1)).finish()
    sites, total = Sites(points, copies.firsts), int(heights.sum())
    task = partial(_make_lists, sites, recipe, copies.groups)
    pace = executor.measure_pace(task, range(len(sites)), total)
    writer = CertificateWriter(points, recipe.eps, recipe.step, sites.frame.unit)
    nodes, originals, parts = np.cumsum(heights) - heights, copies.originals, []
    with bar(total, "building lists") as advance:  # one bar for all the levels, in place of the executor's
        for level in range(heights.max()):
            if level:
                sites = Sites(points, np.flatnonzero(heights > level))
                task = partial(_make_lists, sites, recipe, None)
            with closing(executor.map(task, range(len(sites)), "", holds_gil=recipe.holds_gil, pace=pace)) as pieces:
                for run, lists, records in pieces:
                    parts.append((nodes[sites.labels[run.start : run.stop]] + level, lists))
                    if not level:
                        stop = sites.labels[run.stop] if run.stop < len(sites) else len(points)
                        _write(writer, records, originals, range(sites.labels[run.start], stop))
                    advance(len(run))
    return SkipList.of(heights, parts), writer.finish()


def _make_lists(sites: Sites, recipe: Recipe, positions: np.ndarray | None, run: range) -> Iterator[_Piece]:
    """On the bottom level, which has the certificate, `positions` tells where each point is among the sites."""
    prover, lists, records = Prover(sites, recipe.eps, recipe.step), [], []
    for index in run:
        proof = recipe.choose(prover, index)
        kept = sorted(proof.kept)
        lists.append(sites.labels[kept].tolist())
        if positions is not None:
            records.append(proof_record(proof, sites, int(sites.labels[index]), lists[-1], kept, positions))
    yield _Piece(run, Ragged.of(lists), records)


def _write(writer: CertificateWriter, records: list[bytes], originals: np.ndarray, span: range) -> None:
    """Write a span of points: the next record for each first copy, and for any other point a note of its first."""
    remaining = iter(records)
    for s, first in zip(span, originals[span.start : span.stop].tolist(), strict=True):
        writer.add(next(remaining) if s == first else copy_record(first))
