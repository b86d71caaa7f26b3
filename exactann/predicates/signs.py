"""The exact sign of a formula over a batch of arguments, in three tiers.

The formula is recorded as a straight-line program (`program.py`). Two kernels interpret any such program, a block of
rows at a time. `filter_signs` runs it in doubles with a running error bound, and `expansion_signs` runs it exactly in
expansions. The last tier runs the formula itself on rationals. Each tier sees only the rows that the one before left
UNSURE, and the last leaves none.

References: Burnikel, Funke and Seel, "Exact geometric computation using cascading" (2001).
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq, sign

from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.errorfree import add_expansion, add_product, copy, expansion_sign
from exactann.arithmetic.filter import input_error, padded, product_error, rule_slack, sum_error
from exactann.arithmetic.numbers import round_to_nearest, round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.points.pointset import Points
from exactann.predicates.program import ADD, LOAD, LOAD_ROUNDED, MULTIPLY, ArgumentLayout, Form, TracedProgram, trace
from exactann.runtime.jit import inline, kernel, signed
from exactann.runtime.threads import share

Formula = Callable[..., Any]
Rows = slice | np.ndarray

Sources = tuple[np.ndarray, ...]
"""What a program loads from: 2-D arrays of doubles. Each has a row for every sign wanted, or one row for them all."""

_U = float(U)
_SLACK = round_up(rule_slack())
_input_error = inline(input_error)
_sum_error = inline(sum_error)
_product_error = inline(product_error)
_padded = inline(padded)

_PARTS = 32  # past this length an expansion is slower than a rational
_SCRATCH = 1 << 16  # doubles in all the registers together, to stay in cache
_FEW_NUMBERS = 100  # so few are as fast in rationals as in a kernel, and then nothing is compiled
_SOURCES = 5  # the constants and four arguments: kernels always get this many, so they compile once
_LEAST_STEPS = 1 << 16  # in one call of a kernel


@kernel
def filter_signs(steps: np.ndarray, registers: int, sources: Sources, signs: np.ndarray) -> None:
    """Evaluate in floats, with a bound on each value's error. Overflow makes the bound infinite or NaN."""
    block = max(1, min(256, _SCRATCH // (2 * registers)))
    values, errors = np.empty((registers, block)), np.empty((registers, block))
    for start in range(0, len(signs), block):
        _filter_block(steps, sources, start, values, errors, signs[start : start + block])


@inline
def _filter_block(
    steps: np.ndarray, sources: Sources, start: int, values: np.ndarray, errors: np.ndarray, signs: np.ndarray
) -> None:
    rows = len(signs)
    for step in range(len(steps)):
        operation, target, a, b = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        value, error = values[target], errors[target]
        if operation <= LOAD_ROUNDED:
            source = sources[a]
            stride = len(source) > 1
            for i in range(rows):
                value[i] = source[np.uint64((start + i) * stride), b]
            for i in range(rows):
                error[i] = 0.0 if operation == LOAD else _padded(_input_error(abs(value[i]), _U), FLOOR, _SLACK)
            continue
        x, x_error, y, y_error = values[a], errors[a], values[b], errors[b]
        if operation == MULTIPLY:
            for i in range(rows):
                product = x[i] * y[i]
                bound = _product_error(abs(x[i]), x_error[i], abs(y[i]), y_error[i], abs(product), _U)
                value[i], error[i] = product, _padded(bound, FLOOR, _SLACK)
        else:
            direction = 1.0 if operation == ADD else -1.0
            for i in range(rows):
                total = x[i] + direction * y[i]
                value[i], error[i] = total, _padded(_sum_error(x_error[i], y_error[i], abs(total), _U), FLOOR, _SLACK)
    value, error = values[steps[-1, 1]], errors[steps[-1, 1]]
    for i in range(rows):
        signs[i] = 1 if value[i] > error[i] else -1 if value[i] < -error[i] else UNSURE  # lemma: filter_sign_is_right


@kernel
def expansion_signs(steps: np.ndarray, registers: int, sources: Sources, signs: np.ndarray) -> None:
    """Evaluate exactly. A row is given up once it overflows, underflows, runs out of room or reads a rounded input."""
    block = max(1, min(16, _SCRATCH // (_PARTS * registers)))
    parts = np.empty((registers, block, _PARTS + 2))
    for start in range(0, len(signs), block):
        _expand_block(steps, sources, start, parts, signs[start : start + block])


@inline
def _expand_block(steps: np.ndarray, sources: Sources, start: int, parts: np.ndarray, signs: np.ndarray) -> None:
    rows = len(signs)
    for i in range(rows):
        signs[i] = 0
    for step in range(len(steps)):
        operation, target, a, b = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        if operation <= LOAD_ROUNDED:
            source = sources[a]
            stride = len(source) > 1
            for i in range(rows):
                parts[target, i, 0], parts[target, i, 1] = source[np.uint64((start + i) * stride), b], 0.0
                if operation == LOAD_ROUNDED:
                    signs[i] = UNSURE
            continue
        for i in range(rows):
            if signs[i] == UNSURE:
                continue
            x, y, result = parts[a, i], parts[b, i], parts[target, i]
            if operation == MULTIPLY:
                length = add_product(result, signed(0), x, y, 1.0)
            else:
                length = add_expansion(result, copy(x, 1.0, result), y, 1.0 if operation == ADD else -1.0)
            signs[i] = expansion_sign(result, length)


class Doubles(NamedTuple):
    """The values of some points, as a program reads them."""

    form: Form
    values: np.ndarray  # (n, d), or (n, d, 2) if they are split

    @classmethod
    def of(cls, points: Points) -> "Doubles":
        values = points.values
        if points.holds_doubles:
            form = Form.EXACT
        elif values.dtype.kind in "iu":
            form = Form.SPLIT
            low = values & 0x7FF  # 64 − 11 bits are left, which a double holds
            values = np.stack([values - low, low], axis=-1)
        else:
            form = Form.ROUNDED
            if values.dtype.kind == "O":
                values = np.array([round_to_nearest(mpq(value)) for value in values.flat]).reshape(values.shape)
                values[abs(values) == sys.float_info.max] = math.inf  # it may stand for a greater number
        with np.errstate(over="ignore", under="ignore"):
            return cls(form, np.require(values, np.float64, ["C", "A"]))


class Argument(NamedTuple):
    """An array of numbers, points or simplices. `points` holds the coordinates of an array of shape `shape + item`."""

    points: Points
    shape: tuple[int, ...]
    item: tuple[int, ...]
    doubles: Doubles | None = None  # of `points`, if the caller has them already


def signs(formula: Formula, *arguments: Argument) -> np.ndarray:
    """The formula's sign, as int8, over the arguments' leading axes broadcast together."""
    if not any(argument.shape for argument in arguments) and _numbers_in_a_row(arguments) <= _FEW_NUMBERS:
        items = (argument.points.rationals().reshape(argument.item).tolist() for argument in arguments)
        return np.array(sign(formula(*items)), np.int8)
    batch = SignBatch(formula, *arguments)
    if batch.size * _numbers_in_a_row(arguments) > _FEW_NUMBERS:
        batch.filter()
        batch.expand()
    batch.settle()
    return batch.signs.reshape(batch.shape)


def _numbers_in_a_row(arguments: tuple[Argument, ...]) -> int:
    return sum(math.prod(argument.item) for argument in arguments)


class SignBatch:
    """A formula on broadcast arguments, and its `signs` in C order, as far as the tiers have decided them."""

    def __init__(self, formula: Formula, *arguments: Argument) -> None:
        self.formula, self.arguments = formula, arguments
        shapes = [argument.shape for argument in arguments]
        try:
            self.shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"the leading axes {', '.join(map(str, shapes))} do not broadcast together") from None
        self.size = math.prod(self.shape)
        self.signs = np.full(self.size, UNSURE, np.int8)
        self._readers = [self._reader(shape) for shape in shapes]

    def filter(self) -> None:
        """Decide the rows whose value in floats exceeds its error bound."""
        self._interpret(filter_signs, self.size, slice)

    def expand(self) -> None:
        """Decide the unsure rows whose exact value can be worked out in doubles."""
        unsure = np.flatnonzero(self.signs == UNSURE)
        self._interpret(expansion_signs, len(unsure), lambda start, stop: unsure[start:stop])

    def settle(self) -> None:
        """Decide all the unsure rows, in rationals."""
        unsure = np.flatnonzero(self.signs == UNSURE)
        if not len(unsure):
            return
        tables = [np.ascontiguousarray(each.points.values).reshape(-1, math.prod(each.item)) for each in self.arguments]

        def task(start: int, stop: int) -> None:
            rows = unsure[start:stop]
            picked = zip(self.arguments, self._pick(tables, rows), strict=True)
            columns = [_as_rationals(argument, table, len(rows)) for argument, table in picked]
            self.signs[rows] = [sign(self.formula(*items)) for items in zip(*columns, strict=True)]

        share(task, len(unsure), 1, "rationals")

    @functools.cached_property
    def _compiled(self) -> tuple[TracedProgram | None, list[np.ndarray]]:
        layouts, tables = zip(*map(_as_doubles, self.arguments), strict=True)
        return trace(self.formula, layouts), list(tables)

    def _interpret(self, interpreter: Callable[..., None], total: int, select: Callable[[int, int], Rows]) -> None:
        program, tables = self._compiled
        if program is None or not total:
            return

        def task(start: int, stop: int) -> None:
            rows = select(start, stop)
            sources = [program.constants, *self._pick(tables, rows)]
            sources += [program.constants] * (_SOURCES - len(sources))
            found = np.empty(stop - start, np.int8)
            interpreter(program.steps, program.registers, tuple(map(_read_only, sources)), found)
            self.signs[rows] = found if program.sign > 0 else np.where(found == UNSURE, found, -found)

        share(task, total, 1, "signs", least=max(1, _LEAST_STEPS // len(program.steps)))

    def _reader(self, shape: tuple[int, ...]) -> Callable[[np.ndarray, Rows], np.ndarray]:
        """A function that picks the items that some rows of the batch read, from an argument of this shape."""
        count = math.prod(shape)
        if count == 1:
            return lambda table, _: table
        if count == self.size:
            return lambda table, rows: table[rows] if isinstance(rows, slice) else table.take(rows, axis=0)
        index = np.broadcast_to(np.arange(count).reshape(shape), self.shape)
        return lambda table, rows: table.take(index.flat[rows], axis=0)

    def _pick(self, tables: list[np.ndarray], rows: Rows) -> list[np.ndarray]:
        return [read(table, rows) for read, table in zip(self._readers, tables, strict=True)]


def _as_rationals(argument: Argument, table: np.ndarray, count: int) -> list[Any]:
    """Rows of an argument's values as `count` items, in nested lists of rationals."""
    points = argument.points
    exact = Points(table.reshape(-1, points.d), points.scale, points.offset).rationals()
    return np.broadcast_to(exact.reshape(-1, *argument.item), (count, *argument.item)).tolist()


def _as_doubles(argument: Argument) -> tuple[ArgumentLayout, np.ndarray]:
    """An argument's values as a table of doubles, an item to a row, and how a program is to read it."""
    points = argument.points
    doubles = argument.doubles or Doubles.of(points)
    table = doubles.values.reshape(math.prod(argument.shape), -1)
    return ArgumentLayout(argument.item, doubles.form, points.scale, points.offset), table


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
