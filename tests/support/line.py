"""Small trees on a line, and a metric under which whole numbers fall exactly on every bound."""

import math
from collections import namedtuple

import numpy as np

from exactann.points.cloud import NO_REST, Floats
from exactann.search.kdtree.build import NO_MASK, NODE, TreeArrays

DIMS = (0,)

Node = namedtuple("Node", NODE.names)


class Lengths:
    """An estimate is the distance itself, and its pruning threshold is 1 more. A gap on axis i counts i + 1 times."""

    def gap(self, axis, a, b):
        return (a - b) * (axis + 1)

    def least_gap(self, axis, low, high, other_low, other_high):
        return np.maximum(np.maximum(low - other_high, other_low - high), 0) * (axis + 1)

    def greatest_gap(self, axis, low, high, other_low, other_high):
        return np.maximum(high - other_low, other_high - low) * (axis + 1)

    def to_face(self, axis, low, high):
        return 0.0

    def start(self, gap):
        return abs(gap)

    def add(self, estimate, gap):
        return estimate + abs(gap)

    def pruning_threshold(self, estimate, input_error):
        return estimate + 1


def floats(values):
    return Floats(np.array([values], float), NO_REST)


def tree_of(values, leaf):
    """Over rising values. A leaf has at most that many of them, or else only copies."""
    values = np.array(values, float)
    runs, nodes = [(0, len(values))], []
    copies = np.zeros(len(values), np.uint32)
    for start, stop in runs:
        if stop - start <= leaf or values[start] == values[stop - 1]:
            nodes.append(Node(math.inf, 0, 0, start, stop - start))
            copies[start] = stop - start if stop - start > 32 else 0
            continue
        cut = max(values[(start + stop) // 2], values[values > values[start]][0])
        middle = int(np.searchsorted(values, cut))
        nodes.append(Node(cut, len(runs), 0, start, stop - start))
        runs += [(start, middle), (middle, stop)]
    boxes = np.array([[[values[start]], [values[stop - 1]]] for start, stop in runs])
    labels = np.arange(len(values))
    copies = copies if copies.any() else copies[:0]
    return TreeArrays(floats(values), labels, nodes, boxes, copies, len(nodes), False, NO_MASK)
