"""The one walk through the kd-tree. It knows the tree, and neither the metric nor the question.

A *probe* (probe.py) is a query under a metric: it estimates how far boxes and sites are. A *collector* is a question,
such as the k nearest or a ball. It has these compiled methods:

    may_want(estimate)                 whether anything this far away could matter
    enters(tree, probe, node)          whether to look inside a node; the collector may instead take it whole
    copies_wanted()                    how many copies of one site it needs to see
    visit(tree, probe, start, size)    take what it wants from at most LEAF sites

No collector decides anything that a proved bound does not. It proposes the rest.
"""

from typing import Any, NamedTuple

import numpy as np

from exactann.runtime.jit import allocating, inline, signed, unsigned
from exactann.search.kdtree.build import LEAF, TreeArrays

WORK_PER_CALL = 1 << 23
"""A kernel returns once its walks have seen this many coordinates, so that Ctrl-C is heard."""


class Stack(NamedTuple):
    """The nodes that a walk has put off, each with an estimate that is no greater than that of any site in it."""

    nodes: np.ndarray
    estimates: np.ndarray


@allocating
def new_stack(tree: TreeArrays) -> Stack:
    return Stack(np.empty(tree.depth + 2, np.intp), np.empty(tree.depth + 2, np.float64))


@inline
def walk(tree: TreeArrays, probe: Any, collector: Any, stack: Stack) -> int:
    """Show the collector each leaf that it may want, nearer children first. Give the number of sites that it saw."""
    stack.nodes[0] = 0
    stack.estimates[0] = probe.least_estimate()
    waiting = 1
    seen = 0
    while waiting:
        waiting -= 1
        if not collector.may_want(stack.estimates[unsigned(waiting)]):
            continue
        node = unsigned(stack.nodes[unsigned(waiting)])
        while collector.enters(tree, probe, node):
            if not tree.nodes[node].child:
                seen += _visit_leaf(tree, probe, collector, node)
                break
            node, farther, estimate = probe.fork(tree, node)
            stack.nodes[unsigned(waiting)] = farther
            stack.estimates[unsigned(waiting)] = estimate
            waiting += collector.may_want(estimate)
    return seen + LEAF


@inline
def _visit_leaf(tree: TreeArrays, probe: Any, collector: Any, node: int) -> int:
    """An ordinary leaf is one visit. In a leaf of duplicates, each group of copies shows only its first few.

    Sites that are excluded part the visits, and do not count among those few.
    """
    start = signed(tree.nodes[node].start)
    stop = start + signed(tree.nodes[node].size)
    has_duplicates = stop - start > LEAF
    group_stop = shown_stop = start if has_duplicates else stop
    seen = 0
    while start < stop:
        if start == group_stop:
            group_stop = start + signed(tree.copies[unsigned(start)])
            shown_stop = start + min(group_stop - start, collector.copies_wanted())
        size = min(LEAF, shown_stop - start)
        if len(tree.excluded):
            size = _until_excluded(tree, start, size)
            if not size:
                start, shown_stop, seen = start + 1, min(shown_stop + 1, group_stop), seen + 1
                continue
        collector.visit(tree, probe, start, size)
        seen += size
        start = start + size if start + size < shown_stop else group_stop
    return seen


@inline
def _until_excluded(tree: TreeArrays, start: int, size: int) -> int:
    """How many sites of a run come before the first that is excluded."""
    count = 0
    while count < size and not tree.excluded[tree.labels[unsigned(start + count)]]:
        count += 1
    return count
