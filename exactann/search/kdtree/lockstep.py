"""The exact ranking of PACKET queries' candidates in lockstep, one query to a lane.

It is `metrics/ranking.py` with the loop over queries innermost: wide keys first, then the metric's own tie-break.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.errorfree import UNSURE
from exactann.arithmetic.wide import Wide, chosen, clearly_less, order
from exactann.metrics.answer import Answer
from exactann.metrics.ranking import break_tie
from exactann.points.cloud import Floats
from exactann.runtime.jit import inline, scratch, signed, unsigned
from exactann.runtime.lanes import (
    PACKET,
    first_lane,
    gather,
    greater,
    load_packet,
    mask_of,
    store,
    where,
)
from exactann.search.kdtree.build import TreeArrays

ALL_LANES = 2**PACKET - 1


class Ranked(NamedTuple):
    """Rows of PACKET lanes: each lane's best candidates so far, in exact order. No site has the position −1."""

    highs: np.ndarray
    lows: np.ndarray
    errors: np.ndarray
    positions: np.ndarray


@inline
def _key_at(ranked: Ranked, rank: int) -> Wide:
    at = rank * PACKET
    return Wide(load_packet(ranked.highs, at), load_packet(ranked.lows, at), load_packet(ranked.errors, at))


@inline
def _put(ranked: Ranked, rank: int, key: Wide, positions: Any) -> None:
    store(ranked.highs, rank * PACKET, key.high)
    store(ranked.lows, rank * PACKET, key.low)
    store(ranked.errors, rank * PACKET, key.error)
    store(ranked.positions, rank * PACKET, positions)


@inline
def insert_row(
    tree: TreeArrays, metric: Any, queries: Floats, asked: np.ndarray, ranked: Ranked, rank: int, key: Wide, sites: Any
) -> int:
    """Put a row of candidates at a rank, and move each up to its place. Give the mask of the lanes that are unsure."""
    unsure = 0
    moves = sites >= 0
    while rank:
        above, above_sites = _key_at(ranked, rank - 1), load_packet(ranked.positions, (rank - 1) * PACKET)
        if not mask_of(moves) & ~mask_of(clearly_less(above, key)):
            break
        sides = where(moves, order(key, above), 1)
        doubts = mask_of(sides == UNSURE)
        if doubts:
            settled = scratch(PACKET, np.int64)
            store(settled, 0, sides)
            store(ranked.positions, rank * PACKET, sites)
            while doubts:
                lane = signed(first_lane(doubts))
                a, b = ranked.positions[rank * PACKET + lane], ranked.positions[(rank - 1) * PACKET + lane]
                settled[lane] = break_tie(metric, tree.sites, queries, asked[lane], a, b)
                doubts &= doubts - 1
            sides = load_packet(settled, 0)
            unsure |= mask_of(sides == UNSURE)
        moves = sides < 0
        if mask_of(sides == 0):
            labels = gather(tree.labels, 0, greater(sites, 0))
            moves |= (sides == 0) & (labels < gather(tree.labels, 0, greater(above_sites, 0)))
        if not mask_of(moves):
            break
        _put(ranked, rank, chosen(moves, above, key), where(moves, above_sites, sites))
        key, sites = chosen(moves, key, above), where(moves, sites, above_sites)
        rank -= 1
    _put(ranked, rank, key, sites)
    return unsure


@inline
def write_rows(
    tree: TreeArrays,
    metric: Any,
    ranked: Ranked,
    k: int,
    unsure: int,
    rows: np.ndarray,
    answer: Answer,
    first: int,
    size: int,
) -> int:
    """Round the ranked keys into the answer, and count the rows that are left unsettled."""
    for rank in range(k if unsure != ALL_LANES else 0):
        distances = metric.round_up(_key_at(ranked, rank))
        store(ranked.highs, rank * PACKET, distances)
        unsure |= mask_of((distances != distances) & (load_packet(ranked.positions, rank * PACKET) >= 0))
    unsettled = 0
    for lane in range(size):
        row = rows[unsigned(first + lane)]
        if unsure >> lane & 1:
            answer.distances[row, 0] = math.nan
            unsettled += 1
            continue
        for rank in range(k):
            position = ranked.positions[unsigned(rank * PACKET + lane)]
            if position >= 0:
                answer.distances[row, unsigned(rank)] = ranked.highs[unsigned(rank * PACKET + lane)]
                answer.indices[row, unsigned(rank)] = tree.labels[unsigned(position)]
    return unsettled
