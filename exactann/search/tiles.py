"""A float32 matrix product for kernels, one tile of TILE sites by STRIP queries at a time, summed in registers.

A tile is compared with its bars while it is in cache, so scores never reach memory. Each is a plain sum of products.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE, STRIP = 6, 64

_LINE = 16  # floats in a cache line
_INDEX = ir.IntType(32)


def panels(rows: np.ndarray) -> np.ndarray:
    """Rows as `multiply_tile` reads queries: (strips, columns, STRIP), with zeros past the last."""
    padded = np.zeros((-(-len(rows) // STRIP) * STRIP, rows.shape[1]), np.float32)
    padded[: len(rows)] = rows
    room = np.empty(padded.size + _LINE, np.float32)
    start = -room.ctypes.data // 4 % _LINE  # a load that straddles two cache lines costs two
    strips = room[start : start + padded.size].reshape(-1, rows.shape[1], STRIP)
    strips[:] = padded.reshape(-1, STRIP, rows.shape[1]).transpose(0, 2, 1)
    return strips


def _floats(builder: Any, array: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())


@intrinsic
def multiply_tile(_context: Any, sites: Any, queries: Any, scores: Any) -> Any:
    """scores = sites @ queries, for contiguous float32 arrays of shapes (TILE, c), (c, STRIP) and (TILE, STRIP)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        left, right, out = (
            context.make_array(kind)(context, builder, x) for kind, x in zip(signature.args, args, strict=True)
        )
        columns = builder.extract_value(left.shape, 1)
        width = STRIP if "+avx512f" in context.codegen().magic_tuple()[2] else 16  # TILE sums must fit the registers
        vector, size = ir.VectorType(ir.FloatType(), width), columns.type
        kind = ir.FunctionType(vector, [vector] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{width}f32")
        for lane in range(0, STRIP, width):
            sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(TILE)]
            with cgutils.for_range(builder, columns) as loop:
                at = builder.add(builder.mul(loop.index, size(STRIP)), size(lane))
                strip = builder.load(_floats(builder, right, at, vector), align=4)
                for row, total in enumerate(sums):
                    at = builder.add(builder.mul(columns, size(row)), loop.index)
                    x = builder.insert_element(vector(None), builder.load(builder.gep(left.data, [at])), _INDEX(0))
                    x = builder.shuffle_vector(x, x, ir.VectorType(_INDEX, width)(None))
                    builder.store(builder.call(multiply_add, [x, strip, builder.load(total)]), total)
            for row, total in enumerate(sums):
                builder.store(builder.load(total), _floats(builder, out, size(row * STRIP + lane), vector), align=4)

    fits = all(array.layout == "C" and array.dtype == types.float32 for array in (sites, queries, scores))
    return (types.void(sites, queries, scores), emit) if fits else None


@intrinsic
def passing(_context: Any, scores: Any, at: Any, bars: Any, start: Any) -> Any:
    """The mask of the STRIP places, from two flat indices on, at which a score does not exceed its bar."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        strips, vector = [], ir.VectorType(ir.FloatType(), STRIP)
        for i in (0, 2):
            array = context.make_array(signature.args[i])(context, builder, args[i])
            strips.append(builder.load(_floats(builder, array, args[i + 1], vector), align=4))
        return builder.bitcast(builder.fcmp_unordered("<=", *strips), ir.IntType(STRIP))

    return types.int64(scores, types.intp, bars, types.intp), emit
