"""A matrix product of 16-bit integers for kernels, one tile of TILE sites by STRIP queries at a time.

Its sums are exact, and a register holds twice as many of its entries as of float32's. Two neighbouring entries of a row
travel as one 32-bit word. A tile is compared with its thresholds while it is in cache, so scores never reach memory.
`search/scan/filters.py` says what a score means, and why the filter is safe.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from exactann.runtime.numba_internals import array_fields, for_range, for_range_slice, has_cpu_feature, stack_variable
from exactann.runtime.simd import emit_copies

TILE, STRIP = 6, 64

_LINE = 16  # words in a cache line
_WORD = ir.IntType(32)


def panels(steps: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Queries as `score_tile` reads them: (strips, words, STRIP). A query's last word is its float32 scale.

    `steps` holds the coordinates of each query as 16-bit integers.
    """
    m, d = steps.shape
    padded = np.zeros((-(-m // STRIP) * STRIP, (d + 1) // 2 + 1), np.int32)
    padded.view(np.int16)[:m, :d], padded.view(np.float32)[:m, -1] = steps, scales
    room = np.empty(padded.size + _LINE, np.int32)
    start = -room.ctypes.data // 4 % _LINE  # a load that straddles two cache lines costs two
    strips = room[start : start + padded.size].reshape(-1, padded.shape[1], STRIP)
    strips[:] = padded.reshape(-1, STRIP, padded.shape[1]).transpose(0, 2, 1)
    return strips


def _pointer(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())


def _word_products(builder: Any, x: Any, y: Any) -> Any:
    """For each word, the sum of the products of its two halves. LLVM makes this one instruction where there is one."""
    count = 2 * x.type.count
    halves = ir.VectorType(ir.IntType(16), count)
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), ir.VectorType(_WORD, count)) for v in (x, y)))
    return builder.add(*(builder.shuffle_vector(products, products, x.type(list(range(i, count, 2)))) for i in (0, 1)))


@intrinsic
def score_tile(_context: Any, sites: Any, queries: Any, bias: Any, thresholds: Any, count: Any, scores: Any) -> Any:
    """Set scores = s·h − g·(⟨X, Y⟩ + bias), in float32, and tell whether any does not exceed its query's threshold.

    A site's words are (X, h, g), and a query's (Y, s). The arrays are contiguous, of shapes (c + 2, TILE),
    (c + 1, STRIP), (STRIP,) and (TILE, STRIP). Past the first `count` queries, scores mean nothing. No score is NaN.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right, tops, out = (array_fields(context, builder, signature.args[i], args[i]) for i in (0, 1, 3, 5))
        size = left.nitems.type
        c = builder.sub(builder.extract_value(left.shape, 0), size(2))
        hopeful = stack_variable(builder, ir.IntType(1)(0))
        width = STRIP if has_cpu_feature(context, "avx512bw") else 16  # TILE sums must fit the registers
        words, floats, mask = ir.VectorType(_WORD, width), ir.VectorType(ir.FloatType(), width), ir.IntType(width)

        def of_site(row: int, column: Any) -> Any:
            at = builder.add(builder.mul(column, size(TILE)), size(row))
            return emit_copies(builder, builder.load(builder.gep(left.data, [at])), width)

        def of_queries(lane: Any, column: Any) -> Any:
            at = builder.add(builder.mul(column, size(STRIP)), lane)
            return builder.load(_pointer(builder, right, at, words), align=4)

        with for_range_slice(builder, size(0), args[4], size(width)) as (lane, _):
            sums = [stack_variable(builder, emit_copies(builder, args[2], width)) for _ in range(TILE)]
            with for_range(builder, c) as loop:
                y = of_queries(lane, loop.index)
                for row, total in enumerate(sums):
                    more = _word_products(builder, of_site(row, loop.index), y)
                    builder.store(builder.add(builder.load(total), more), total)
            s, least = builder.bitcast(of_queries(lane, c), floats), None
            for row, total in enumerate(sums):
                h, g = (builder.bitcast(of_site(row, builder.add(c, size(i))), floats) for i in (0, 1))
                score = builder.fsub(builder.fmul(s, h), builder.fmul(g, builder.sitofp(builder.load(total), floats)))
                builder.store(score, _pointer(builder, out, builder.add(size(row * STRIP), lane), floats), align=4)
                least = builder.select(builder.fcmp_ordered("<", score, least), score, least) if row else score
            under = builder.fcmp_ordered("<=", least, builder.load(_pointer(builder, tops, lane, floats), align=4))
            found = builder.icmp_unsigned("!=", builder.bitcast(under, mask), mask(0))
            builder.store(builder.or_(builder.load(hopeful), found), hopeful)
        return builder.load(hopeful)

    kinds = [(array.layout, array.dtype) for array in (sites, queries, thresholds, scores)]
    fits = kinds == [("C", types.int32)] * 2 + [("C", types.float32)] * 2
    return (types.boolean(sites, queries, types.int32, thresholds, types.intp, scores), emit) if fits else None


@intrinsic
def passing(_context: Any, scores: Any, at: Any, thresholds: Any, start: Any) -> Any:
    """The mask of the STRIP places, from two flat indices on, at which a score does not exceed its threshold."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        strips, vector = [], ir.VectorType(ir.FloatType(), STRIP)
        for i in (0, 2):
            array = array_fields(context, builder, signature.args[i], args[i])
            strips.append(builder.load(_pointer(builder, array, args[i + 1], vector), align=4))
        return builder.bitcast(builder.fcmp_unordered("<=", *strips), ir.IntType(STRIP))

    return types.int64(scores, types.intp, thresholds, types.intp), emit
