"""A formula, recorded as a straight-line program on doubles whose exact value has the formula's sign.

`trace` calls the formula on stand-ins for its numbers, which write each operation to a tape. A stand-in is
scale·node + shift, with a rational scale and shift that stay outside the program. So decimals, lattices and thirds need
no division when it runs, and an offset that the arguments share cancels before any float sees it. The tape's nodes are
then given registers, and become the rows of `TracedProgram.steps`, which `signs.py` interprets.
"""

import enum
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import gcd, lcm, mpq

from exactann.arithmetic.numbers import binary_exponent, round_to_nearest

# A step is (operation, target, a, b). A load reads column b of source a; the others read registers a and b.
LOAD, LOAD_ROUNDED, ADD, SUBTRACT, MULTIPLY = range(5)

MAX_STEPS = 1 << 20


class Form(enum.Enum):
    """How an argument's values are held as doubles."""

    EXACT = enum.auto()
    SPLIT = enum.auto()  # each is the sum of two neighbouring columns
    ROUNDED = enum.auto()


class ArgumentLayout(NamedTuple):
    """All that a program knows of an argument. `item` is () for a number, (d,) for a point, (d+1, d) for a simplex."""

    item: tuple[int, ...]
    form: Form
    scale: mpq
    offset: tuple[mpq, ...]


class TracedProgram(NamedTuple):
    """Source 0 is `constants`, and the arguments follow. The last step's target, times `sign`, is the answer."""

    steps: np.ndarray
    registers: int
    constants: np.ndarray
    sign: int


class _Node(NamedTuple):
    """A recorded operation. A load reads column b of source a; the others read the nodes at positions a and b."""

    operation: int
    a: int
    b: int


class _Step(NamedTuple):
    """A row of `TracedProgram.steps`."""

    operation: int
    target: int
    a: int
    b: int


class _Scaled(NamedTuple):
    """A rational times the value of a node."""

    scale: mpq
    node: int


class _TooLong(Exception):
    """The formula has more than MAX_STEPS steps."""


class _Tape:
    """The nodes in the order in which they were recorded. A node is named by its position."""

    def __init__(self) -> None:
        self.nodes: list[_Node] = []
        self.constants: list[float] = []
        self._known: dict[mpq, int] = {}

    def record(self, operation: int, a: int, b: int) -> int:
        if len(self.nodes) == MAX_STEPS:
            raise _TooLong
        self.nodes.append(_Node(operation, a, b))
        return len(self.nodes) - 1

    def constant(self, value: mpq) -> int:
        """The node for a dyadic rational below 2, which is recorded as a sum of doubles."""
        if value not in self._known:
            head = round_to_nearest(value)
            rest = value - mpq(head)
            self.constants.append(head)
            underflows = rest and not head
            node = self.record(LOAD_ROUNDED if underflows else LOAD, 0, len(self.constants) - 1)
            if rest and not underflows:
                node = self.record(ADD, node, self.constant(rest))
            self._known[value] = node
        return self._known[value]

    def times(self, factor: mpq, node: int | None) -> int:
        if node is None:
            return self.constant(factor)
        return node if factor == 1 else self.record(MULTIPLY, self.constant(factor), node)

    def combine(self, s: mpq, a: int, t: mpq, b: int | None) -> _Scaled:
        """s·a + t·b. The node None is the number 1."""
        unit = abs(s)
        if unit != abs(t):
            unit = mpq(gcd(s.numerator, t.numerator), lcm(s.denominator, t.denominator))
            unit *= mpq(2) ** binary_exponent(max(abs(s), abs(t)) / unit)
        operation = ADD if (s > 0) == (t > 0) else SUBTRACT
        node = self.record(operation, self.times(abs(s) / unit, a), self.times(abs(t) / unit, b))
        return _Scaled(unit if s > 0 else -unit, node)


class _Traced:
    """The number scale·node + shift, with a scale other than 0. Arithmetic on it writes to the tape."""

    __slots__ = ("node", "scale", "shift", "tape")

    def __init__(self, tape: _Tape, scale: mpq, node: int, shift: Any = 0) -> None:
        self.tape, self.scale, self.node, self.shift = tape, scale, node, shift

    def unshifted(self) -> _Scaled:
        if self.shift:
            self.scale, self.node = self.tape.combine(self.scale, self.node, mpq(self.shift), None)
            self.shift = 0
        return _Scaled(self.scale, self.node)

    def __add__(self, other: "_Traced | int") -> "_Traced":
        if isinstance(other, int):
            return _Traced(self.tape, self.scale, self.node, self.shift + other)
        scale, node = self.tape.combine(self.scale, self.node, other.scale, other.node)
        return _Traced(self.tape, scale, node, self.shift + other.shift)

    def __mul__(self, other: "_Traced | int") -> "_Traced | int":
        if isinstance(other, int):
            return _Traced(self.tape, self.scale * other, self.node, self.shift * other) if other else 0
        left, right = self.unshifted(), other.unshifted()
        return _Traced(self.tape, left.scale * right.scale, self.tape.record(MULTIPLY, left.node, right.node))

    def __sub__(self, other: "_Traced | int") -> "_Traced":
        return self + other * -1

    def __rsub__(self, other: int) -> "_Traced | int":
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__


@functools.lru_cache(maxsize=32)
def trace(formula: Callable[..., Any], layouts: tuple[ArgumentLayout, ...]) -> TracedProgram | None:
    """The program of a formula on arguments with these layouts, or None if it has over MAX_STEPS steps."""
    tape = _Tape()
    try:
        arguments = [_argument(tape, source, layout) for source, layout in enumerate(layouts, 1)]
        result = formula(*arguments).unshifted()
    except _TooLong:
        return None
    steps = _allocated(tape.nodes, result.node)
    return TracedProgram(
        steps=np.array(steps, np.uint32),
        registers=max(step.target for step in steps) + 1,
        constants=np.array([tape.constants]),
        sign=1 if result.scale > 0 else -1,
    )


def _argument(tape: _Tape, source: int, layout: ArgumentLayout) -> Any:
    def load(i: int) -> int:
        if layout.form is Form.SPLIT:
            return tape.record(ADD, tape.record(LOAD, source, 2 * i), tape.record(LOAD, source, 2 * i + 1))
        return tape.record(LOAD if layout.form is Form.EXACT else LOAD_ROUNDED, source, i)

    offset = layout.offset or (0,)
    numbers = [_Traced(tape, layout.scale, load(i), offset[i % len(offset)]) for i in range(math.prod(layout.item))]
    return np.array(numbers, object).reshape(layout.item).tolist()


def _allocated(nodes: list[_Node], result: int) -> list[_Step]:
    """The steps that `result` needs, with registers allocated from last to first.

    A target is never an operand of its own step. Each load is put just before its reader, so an input holds no
    register until it is needed.
    """
    steps = []
    live = {result: 0}
    free: list[int] = []
    for node in range(result, -1, -1):
        if node not in live:
            continue
        operation, a, b = nodes[node]
        for operand in (a, b):
            if operand not in live:
                live[operand] = free.pop() if free else len(live)
        steps.append(_Step(operation, live[node], live[a], live[b]))
        free.append(live.pop(node))
        for operand in {a, b}:
            load, source, column = nodes[operand]
            if load in (LOAD, LOAD_ROUNDED):
                steps.append(_Step(load, live[operand], source, column))
                free.append(live.pop(operand))
    return steps[::-1]
