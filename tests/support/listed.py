"""A metric whose keys are listed, so that a test can choose what double-doubles see of each."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactann.arithmetic import double_double
from exactann.arithmetic.unsure import UNSURE
from exactann.points.cloud import Floats
from tests.predicates.reference import sign

TINY = 2.0**-70


class Site(NamedTuple):
    """A point on a line, whose key for every query is its coordinate."""

    high: float
    low: float = 0.0
    error: float = 0.0
    hidden: float = 0.0  # what double-doubles miss of the key
    is_known: bool = True  # whether the metric's exact steps can tell its key

    @property
    def key(self):
        return Fraction(self.high) + Fraction(self.low) + Fraction(self.hidden)

    @property
    def rounded_up(self):
        nearest = float(self.key)
        return nearest if nearest >= self.key else math.nextafter(nearest, math.inf)


def blurred(high, hidden, is_known=True):
    """A site that double-doubles cannot tell from its high part."""
    return Site(high, 0.0, 2 * TINY, hidden * TINY, is_known)


def floats_of(sites):
    columns = np.array([site[:3] for site in sites]).T.copy()
    return Floats(columns[:1], columns[1:, None])


class Listed(NamedTuple):
    sites: list

    def measure(self, dims, sites, queries, site, query):
        return sites.coordinate(0, site)

    def round_up(self, key):
        return double_double.rounded_up(key)

    def key_of(self, length):
        return length

    def compare_lanes(self, sites, queries, query, a, b):
        return UNSURE

    def compare_sites(self, sites, queries, query, a, b):
        first, second = self.sites[a], self.sites[b]
        return sign(first.key - second.key) if first.is_known and second.is_known else UNSURE

    def compare_length(self, sites, queries, site, query, length):
        return sign(self.sites[site].key - Fraction(length.high)) if self.sites[site].is_known else UNSURE

    def round_exactly(self, sites, queries, site, query):
        return self.sites[site].rounded_up if self.sites[site].is_known else math.nan
