"""What all searches share."""

import numpy as np
import pytest

from exactann.metrics.answer import Shortlist, blank_answer
from exactann.search import base

NEAREST = np.array([[0, 1, 2], [0, 1, 2], [0, 1, 2], [0, 1, 2], [4, 0, 1], [1, 5, 0]])


def shortlist(indices):
    return Shortlist(np.repeat(range(len(indices)), 3), indices.ravel(), indices.ravel() / 2)


@pytest.mark.interpreted
def test_each_site_is_left_out_of_its_own_neighbours():
    others = blank_answer(6, 2, 6, short=True)
    base.write_shortlist(shortlist(NEAREST[:4]), others, skips_self=True)
    base.write_shortlist(shortlist(NEAREST[4:]), others, skips_self=True, first_row=4)
    assert others.indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1], [1, 0]]
    assert others.distances.tolist() == (others.indices / 2).tolist()


@pytest.mark.interpreted
def test_other_queries_keep_a_site_that_has_their_number():
    answer = blank_answer(6, 3, 6, short=True)
    base.write_shortlist(shortlist(NEAREST), answer, skips_self=False)
    assert answer.indices.tolist() == NEAREST.tolist()
