"""Rationals as double-doubles, and what double-doubles and rounded values must say of the true numbers."""

import math
import sys
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.double_double import DoubleDouble, as_double_double
from exactann.points.cloud import NO_REST, Floats
from exactann.points.pointset import Points
from tests import brute

U = Fraction(1, 2**53)
LOW = Fraction(1, 2**70)  # beside 1, it fits only in a low part
UNSEEN = Fraction(1, 2**1100)  # no double holds it
LARGEST = sys.float_info.max
LEAST = math.ulp(0.0)


def double_double_of(number):
    """In NumPy's doubles, which overflow and divide by 0 as a kernel's do. A double-double stays what it is."""
    return DoubleDouble(*map(np.float64, number if isinstance(number, DoubleDouble) else as_double_double(mpq(number))))


def floats_of(*points):
    """Each coordinate is a rational or a double-double."""
    triples = np.array([[double_double_of(x) for x in point] for point in points]).T.copy()
    return Floats(triples[0], triples[1:] if triples[1:].any() else NO_REST)


def points_of(*points):
    return Points(np.array([[mpq(x) for x in point] for point in points], object))


def ends(triple):
    """The least and the greatest number that a double-double may stand for."""
    high, low, error = map(brute.exact, triple)
    return high + low - error, high + low + error


def encloses(triple, number):
    least, greatest = ends(triple)
    return least <= brute.exact(number) <= greatest


def is_rounded_up(double, number):
    """Whether a double is the least one that is no less than a rational."""
    double = float(double)
    return math.nextafter(double, -math.inf) < brute.exact(number) <= double
