"""Run a whole index of Chan's as plain Python, and judge its answers by exhaustive search."""

import contextlib
from unittest import mock

import numpy as np

from exactann.arithmetic.numbers import fraction
from exactann.chan import base
from exactann.metrics import pairs
from tests import brute
from tests.chan.twins import uncompiled


class WorstKDTree:
    """Stands in for the kd-tree, and gives the farthest site that its eps allows."""

    def __init__(self, points):
        self.sites = points.rationals()

    def query(self, queries, eps):
        assert eps >= 0
        found = []
        for ranking in brute.ranked(self.sites, queries.rationals()):
            allowed = (1 + fraction(eps)) ** 2 * ranking[0][0]
            found.append(max(entry for entry in ranking if entry[0] <= allowed)[1])
        return None, np.array(found)


@contextlib.contextmanager
def plain_index(leaf=None):
    """`uncompiled`, with distances ranked by their exact keys, and with the worst kd-tree that keeps its promise."""
    with (
        uncompiled(leaf),
        mock.patch.object(pairs, "repays_compiling", return_value=False),
        mock.patch.object(base, "KDTree", WorstKDTree),
    ):
        yield


def assert_within(squared_factor, sites, queries, found):
    for ranking, index in zip(brute.ranked(sites, queries), found, strict=True):
        squares = {i: square for square, i in ranking}
        assert squares[index] <= squared_factor * ranking[0][0]
