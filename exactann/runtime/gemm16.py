"""Sums over rows of 16-bit integers for kernels, one *tile* of TILE sites by one *group* of GROUP queries at a time.

The sums are exact, and a register holds twice as many of these entries as of float32's. Two neighbouring entries of a
row travel as one 32-bit word. A tile has a site in each lane, so a single query fills every register. Scores
are compared with their thresholds while they are in cache. `search/scan/grids.py` says what a score means.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from exactann.runtime.backend.lanes import emit_copies
from exactann.runtime.numba_internals import (
    array_fields,
    declare_function,
    for_range,
    for_range_slice,
    has_cpu_feature,
    stack_variable,
)
from exactann.runtime.simd import WIDTH

TILE, GROUP = 64, 6

_LINE = 16  # words in a cache line
_FULL_ENOUGH = 4  # a group of fewer queries is scored one query at a time
_HALF, _WORD = ir.IntType(16), ir.IntType(32)


def blank_tiles(n: int, d: int) -> np.ndarray:
    """Room for n sites, in the shape (tiles, words, TILE). After its entries, a site has two words of float32."""
    shape = -(-n // TILE), (d + 1) // 2 + 2, TILE
    room = np.empty(math.prod(shape) + _LINE, np.int32)
    start = -room.__array_interface__["data"][0] // 4 % _LINE  # a load that straddles two cache lines costs two
    return room[start : start + math.prod(shape)].reshape(shape)


def blank_words(rows: int, d: int) -> np.ndarray:
    """Rows of zero words, which are long enough for `store_steps` and `transpose`."""
    return np.zeros((rows, -(-((d + 1) // 2 + 2) // _LINE) * _LINE), np.int32)


def _pointer(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())


def _shuffled(builder: Any, a: Any, b: Any, places: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_WORD, len(places))(list(places)))


def _least(builder: Any, floats: Any, width: int) -> Any:
    """Fold a vector in halves, keeping the lesser of each two lanes, until it is this wide."""
    while (half := floats.type.count // 2) >= width:
        a, b = (_shuffled(builder, floats, floats, range(at, at + half)) for at in (0, half))
        floats = builder.select(builder.fcmp_ordered("<", a, b), a, b)
    return floats


@intrinsic
def store_steps(_context: Any, words: Any, start: Any, lanes: Any) -> Any:
    """Round WIDTH doubles to the nearest 16-bit integers, and write them from the flat index `start` of the words."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        doubles, halves = args[2].type, ir.VectorType(_HALF, WIDTH)
        rint = declare_function(builder.module, ir.FunctionType(doubles, [doubles]), f"llvm.rint.v{WIDTH}f64")
        steps = builder.trunc(builder.fptosi(builder.call(rint, [args[2]]), ir.VectorType(_WORD, WIDTH)), halves)
        builder.store(
            steps, _pointer(builder, array_fields(context, builder, words, args[0]), args[1], halves), align=4
        )

    return (types.void(words, types.intp, lanes), emit) if (words.layout, words.dtype) == ("C", types.int32) else None


@intrinsic
def transpose(_context: Any, words: Any, tile: Any) -> Any:
    """Fill a tile from TILE rows of `blank_words`, a square of 16 words by 16 sites at a time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, target = (array_fields(context, builder, *both) for both in zip(signature.args, args, strict=True))
        size, line = source.nitems.type, ir.VectorType(_WORD, _LINE)
        stride, count = builder.extract_value(source.shape, 1), builder.extract_value(target.shape, 0)
        zipped = [[at + i // 2 + i % 2 * _LINE for i in range(_LINE)] for at in (0, _LINE // 2)]
        with (
            for_range_slice(builder, size(0), size(TILE), size(_LINE)) as (site, _),
            for_range_slice(builder, size(0), count, size(_LINE)) as (first, _),
        ):
            starts = [builder.add(builder.mul(builder.add(site, size(i)), stride), first) for i in range(_LINE)]
            lines = [builder.load(_pointer(builder, source, start, line), align=4) for start in starts]
            for _ in range(4):  # four perfect shuffles swap the four bits of the row with those of the column
                lines = [
                    _shuffled(builder, lines[i // 2], lines[(i + _LINE) // 2], zipped[i % 2]) for i in range(_LINE)
                ]
            for i, sites in enumerate(lines):
                word = builder.add(first, size(i))
                with builder.if_then(builder.icmp_signed("<", word, count)):
                    at = builder.add(builder.mul(word, size(TILE)), site)
                    builder.store(sites, _pointer(builder, target, at, line), align=4)

    fits = all((array.layout, array.dtype) == ("C", types.int32) for array in (words, tile))
    return (types.void(words, tile), emit) if fits else None


def _halves(builder: Any, words: Any) -> Any:
    return builder.bitcast(words, ir.VectorType(_HALF, 2 * words.type.count))


def _widened(builder: Any, words: Any) -> Any:
    return builder.sext(_halves(builder, words), ir.VectorType(_WORD, 2 * words.type.count))


def _of_each_word(builder: Any, entries: Any) -> list[Any]:
    """The first entries of the words, and the second."""
    return [_shuffled(builder, entries, entries, range(i, entries.type.count, 2)) for i in (0, 1)]


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed(">", a, b), a, b)


def _gaps(builder: Any, x: Any, y: Any) -> Any:
    """|x − y| for each entry, as words. The difference must fit 16 bits."""
    gaps = builder.sub(_halves(builder, x), _halves(builder, y))
    return builder.bitcast(_greater(builder, gaps, builder.neg(gaps)), x.type)


def _add_products(builder: Any, total: Any, x: Any, y: Any) -> Any:
    """LLVM makes this one instruction where there is one."""
    products = builder.mul(_widened(builder, x), _widened(builder, y))
    return builder.add(total, builder.add(*_of_each_word(builder, products)))


def _add_gaps(builder: Any, total: Any, x: Any, y: Any) -> Any:
    return builder.add(total, builder.add(*_of_each_word(builder, _widened(builder, _gaps(builder, x, y)))))


def _keep_greatest_gaps(builder: Any, total: Any, x: Any, y: Any) -> Any:
    """Each half of a word of the total keeps its own greatest."""
    greatest = _greater(builder, _halves(builder, total), _halves(builder, _gaps(builder, x, y)))
    return builder.bitcast(greatest, x.type)


def _scorer(step: Callable[..., Any]) -> Any:
    """An intrinsic that sets scores = s·h − g·(T + bias) in float32, where `step` gathers T from the entries X and Y.

    A site's words are (X, h, g), and a query's (Y, s). The arrays are contiguous: a tile, at least GROUP rows of words,
    as many thresholds, and scores of shape (GROUP, TILE). It gives a mask of the queries for which some score does not
    exceed the threshold. Past the first `count` queries, scores mean nothing. No score is NaN.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sites, queries, tops, out = (array_fields(context, builder, signature.args[i], args[i]) for i in (0, 1, 3, 5))
        size, bias, count = sites.nitems.type, args[2], args[4]
        c = builder.sub(builder.extract_value(sites.shape, 0), size(2))
        stride, hopeful = builder.extract_value(queries.shape, 1), stack_variable(builder, size(0))
        is_sum = step is not _keep_greatest_gaps

        def score(rows: list[Any], lane: Any, width: int) -> None:
            words, floats = ir.VectorType(_WORD, width), ir.VectorType(ir.FloatType(), width)

            def of_query(row: Any, word: Any) -> Any:
                at = builder.add(builder.mul(row, stride), word)
                return emit_copies(builder, builder.load(builder.gep(queries.data, [at])), width)

            def of_sites(word: Any) -> Any:
                at = builder.add(builder.mul(word, size(TILE)), lane)
                return builder.load(_pointer(builder, sites, at, words), align=4)

            biases = emit_copies(builder, bias, width)
            totals = [stack_variable(builder, biases if is_sum else words(None)) for _ in rows]
            with for_range(builder, c) as loop:
                x = of_sites(loop.index)
                for row, total in zip(rows, totals, strict=True):
                    builder.store(step(builder, builder.load(total), x, of_query(row, loop.index)), total)
            h, g = (builder.bitcast(of_sites(builder.add(c, size(i))), floats) for i in (0, 1))
            for row, total in zip(rows, map(builder.load, totals), strict=True):
                if not is_sum:
                    total = builder.add(_greater(builder, *_of_each_word(builder, _widened(builder, total))), biases)
                square_terms = builder.fmul(builder.bitcast(of_query(row, c), floats), h)
                scores = builder.fsub(square_terms, builder.fmul(g, builder.sitofp(total, floats)))
                at = builder.add(builder.mul(row, size(TILE)), lane)
                builder.store(scores, _pointer(builder, out, at, floats), align=4)
                top = emit_copies(builder, builder.load(builder.gep(tops.data, [row])), _LINE)
                under = builder.bitcast(builder.fcmp_ordered("<=", _least(builder, scores, _LINE), top), _HALF)
                found = builder.shl(builder.zext(builder.icmp_unsigned("!=", under, _HALF(0)), size), row)
                builder.store(builder.or_(builder.load(hopeful), found), hopeful)

        width = TILE if has_cpu_feature(context, "avx512bw") else _LINE  # GROUP totals must fit the registers
        with builder.if_else(builder.icmp_signed(">=", count, size(_FULL_ENOUGH))) as (together, singly):
            with together, for_range_slice(builder, size(0), size(TILE), size(width)) as (lane, _):
                score([size(row) for row in range(GROUP)], lane, width)
            with singly, for_range(builder, count) as query:
                score([query.index], size(0), TILE)
        return builder.and_(builder.load(hopeful), builder.sub(builder.shl(size(1), count), size(1)))

    @intrinsic
    def score_tile(_context: Any, sites: Any, queries: Any, bias: Any, thresholds: Any, count: Any, scores: Any) -> Any:
        kinds = [(array.layout, array.dtype) for array in (sites, queries, thresholds, scores)]
        fits = kinds == [("C", types.int32)] * 2 + [("C", types.float32)] * 2
        return (types.intp(sites, queries, types.int32, thresholds, types.intp, scores), emit) if fits else None

    return score_tile


score_by_products = _scorer(_add_products)
"""T = ⟨X, Y⟩."""

score_by_gaps = _scorer(_add_gaps)
"""T = Σ|X − Y|."""

score_by_greatest_gap = _scorer(_keep_greatest_gaps)
"""T = max |X − Y|."""


@intrinsic
def passing(_context: Any, scores: Any, at: Any, threshold: Any) -> Any:
    """The mask of the TILE scores, from a flat index on, that do not exceed a threshold."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array, floats = array_fields(context, builder, scores, args[0]), ir.VectorType(ir.FloatType(), TILE)
        row = builder.load(_pointer(builder, array, args[1], floats), align=4)
        return builder.bitcast(builder.fcmp_unordered("<=", row, emit_copies(builder, args[2], TILE)), ir.IntType(TILE))

    return types.int64(scores, types.intp, types.float32), emit
