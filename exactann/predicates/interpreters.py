"""Two compiled ways to run any program, a block of rows at a time. A sign that they give is certain, or is UNSURE.

`sources` are 2-D arrays of doubles. Each has a row for every sign wanted, or one row that serves them all.
"""

import numpy as np

from exactann.arithmetic.bounds import FLOOR, U
from exactann.arithmetic.errorfree import UNSURE, expansion_sign, grow, grow_by_product
from exactann.arithmetic.numbers import round_up
from exactann.predicates.program import ADD, LOAD, LOAD_ROUNDED, MULTIPLY
from exactann.predicates.rules import input_error, padded, product_error, rule_slack, sum_error
from exactann.runtime.jit import inline, kernel

Sources = tuple[np.ndarray, ...]

_U = float(U)
_SLACK = round_up(rule_slack())
_input_error = inline(input_error)
_sum_error = inline(sum_error)
_product_error = inline(product_error)
_padded = inline(padded)

_PARTS = 32  # past this length an expansion is slower than a rational
_SCRATCH = 1 << 16  # doubles in all the registers together, to stay in cache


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
    parts, counts = np.empty((registers, block, _PARTS + 1)), np.empty((registers, block), np.int64)
    for start in range(0, len(signs), block):
        _expand_block(steps, sources, start, parts, counts, signs[start : start + block])


@inline
def _expand_block(
    steps: np.ndarray, sources: Sources, start: int, parts: np.ndarray, counts: np.ndarray, signs: np.ndarray
) -> None:
    rows = len(signs)
    for i in range(rows):
        signs[i] = 0
    for step in range(len(steps)):
        operation, target, a, b = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        if operation <= LOAD_ROUNDED:
            source = sources[a]
            stride = len(source) > 1
            for i in range(rows):
                counts[target, i] = grow(parts[target, i], 0, source[np.uint64((start + i) * stride), b])
                if operation == LOAD_ROUNDED:
                    signs[i] = UNSURE
            continue
        for i in range(rows):
            if signs[i] == UNSURE:
                continue
            x, m, y, n, result = parts[a, i], counts[a, i], parts[b, i], counts[b, i], parts[target, i]
            if operation == MULTIPLY:
                count = _product(x, m, y, n, result)
            else:
                count = _sum(x, m, y, n, 1.0 if operation == ADD else -1.0, result)
            counts[target, i], signs[i] = count, expansion_sign(result, count)


@inline
def _sum(x: np.ndarray, m: int, y: np.ndarray, n: int, direction: float, result: np.ndarray) -> int:
    for i in range(m):
        result[i] = x[i]
    for j in range(n):
        if m == len(result):
            result[0] = np.nan
            return 1
        m = grow(result, m, direction * y[j])
    return m


@inline
def _product(x: np.ndarray, m: int, y: np.ndarray, n: int, result: np.ndarray) -> int:
    count = 0
    for i in range(m):
        for j in range(n):
            count = grow_by_product(result, count, x[i], y[j])
    return count
