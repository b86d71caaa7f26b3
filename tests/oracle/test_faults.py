"""The place of each returned index in its true list."""

import itertools

import numpy as np
import pytest

from exactann.oracle import faults
from exactann.oracle.faults import ITSELF, OUTSIDER, PADDING, REPEAT, SKIPPED, STRAY
from exactann.points.ragged import Ragged

NONE_SKIPPED = np.zeros(0, bool)


def lists_of(rows):
    return Ragged(np.cumsum([0, *map(len, rows)]), np.array(list(itertools.chain(*rows)), np.int64))


def place_of(answer, cell, truth, n, itself, skipped):
    index = answer[cell]
    if index not in range(n):
        return PADDING if index in (-1, n, 2**32 - 1) else STRAY
    if index == itself:
        return ITSELF
    if index in skipped:
        return SKIPPED
    if index in answer[:cell]:
        return REPEAT
    return truth.index(index) if index in truth else OUTSIDER


@pytest.mark.interpreted
def test_each_index_is_found_in_its_true_list():
    rng = np.random.default_rng(0)
    for n, skipped, longest in ((3, [], 2), (12, [5], 6), (400, [], 40)):
        symbols = [*rng.permutation(n)[:60].tolist(), 0, 1, -1, -2, n, n + 1, 2**32 - 1, 2**32, 2**32 - 2]
        answers = [rng.choice(symbols, rng.integers(0, 2 * longest)).tolist() for _ in range(20)]
        truths = [rng.permutation(n)[: rng.integers(0, longest)].tolist() for _ in answers]
        selves = rng.integers(0, n + 1, len(answers))
        mask = np.isin(np.arange(n), skipped) if skipped else NONE_SKIPPED
        places, omitted = faults.match(lists_of(answers), lists_of(truths), n, selves, mask)
        expected = [
            [place_of(answer, cell, truth, n, itself, skipped) for cell in range(len(answer))]
            for answer, truth, itself in zip(answers, truths, selves, strict=True)
        ]
        assert places.tolist() == list(itertools.chain(*expected))
        is_omitted = [
            rank not in found for found, row in zip(expected, truths, strict=True) for rank in range(len(row))
        ]
        assert omitted.tolist() == is_omitted


@pytest.mark.interpreted
def test_the_table_has_room_for_a_row_of_any_length():
    for returned, true in itertools.product((0, 1, 2, 3, 6, 11), repeat=2):
        answer, truth = lists_of([range(20, 20 + returned)]), lists_of([range(true)])
        places, omitted = faults.match(answer, truth, 99, np.array([99]), NONE_SKIPPED)
        assert places.tolist() == [OUTSIDER] * returned
        assert omitted.all()


@pytest.mark.interpreted
def test_indices_that_share_a_slot_are_told_apart():
    """Each table is small, so some of these meet in one slot."""
    for known in (0, 1):
        rows = [[known, other] for other in range(2, 60)]
        places, _ = faults.match(lists_of(rows), lists_of(rows), 99, np.full(len(rows), 99), NONE_SKIPPED)
        assert places.tolist() == [0, 1] * len(rows)
