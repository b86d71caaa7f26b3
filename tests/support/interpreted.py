"""Run kernels as plain Python, with NumPy arrays for lanes, so that a test of one decision compiles nothing.

The tests in this folder take no arguments, since `python -m proofs.mutate` calls them without pytest. They reach a
kernel through its module, as in `wide.add`: a name that a test imported would still be the compiled one.
"""

import contextlib
import math
import sys
import types
from unittest import mock

import numpy as np
from gmpy2 import ieee

from exactann.runtime import direct as direct_calls
from exactann.runtime import gemm16, jit, simd
from exactann.runtime.simd import PACKET, WIDTH, mask_of
from tests.support.records import with_records

FMA = np.frompyfunc(ieee(64).fma, 3, 1)


def where(condition, a, b):
    return np.where(condition, a, b)[()]


def load(array, start, size, filler):
    loaded, size = np.full(WIDTH, filler, np.result_type(array, float)), min(size, WIDTH)
    loaded[:size] = entries(array, start, size)
    return loaded


def load_some(array, start, size):
    loaded = np.zeros(PACKET, array.dtype)
    loaded[:size] = entries(array, start, size)
    return loaded


def entries(array, start, size):
    assert 0 <= start <= start + size <= array.size, "past the end of an array"
    return array.reshape(-1)[start : start + size]


def gather(array, start, offsets):
    if isinstance(offsets, tuple):
        return load_some(array, start + offsets[0], offsets[1])
    assert np.min(start + offsets) >= 0, "before the start of an array"
    return array.reshape(-1)[start + offsets]


def store(array, start, values):
    entries(array, start, len(values))[:] = values


def list_lanes(array, start, mask, first):
    lanes = [first + lane for lane in range(WIDTH) if mask >> lane & 1]
    entries(array, start, WIDTH)[:] = lanes + [-77] * (WIDTH - len(lanes))


def unsigned(x):
    assert x >= 0
    return int(x)


def fma(a, b, c):
    return np.asarray(FMA(a, b, c), float) if np.ndim(a) else float(FMA(float(a), float(b), float(c)))


def scorer(combine):
    def score_tile(sites, queries, bias, thresholds, count, scores):
        c = len(sites) - 2
        x, y = (np.ascontiguousarray(words).view(np.int16).astype(int) for words in (sites[:c].T, queries[:count, :c]))
        totals = (combine(x, y[:, None]) + bias).astype(np.int32)
        h, g = sites[c:].view(np.float32)
        scores[:count] = queries[:count, c, None].view(np.float32) * h - g * totals.astype(np.float32)
        scores[count:] = math.nan  # they mean nothing
        return mask_of((scores <= thresholds[: gemm16.GROUP, None]).any(axis=1))

    return score_tile


def passing(scores, at, threshold):
    return mask_of(~(entries(scores, at, gemm16.TILE) > threshold))


def transpose(words, tile):
    tile[:] = words.T[: len(tile)]


def entry_point(function, *examples):
    """Machine code takes a plain tuple for a named one."""

    def named(example, argument):
        return example._make(argument) if hasattr(example, "_make") else argument

    return lambda *arguments: function(*map(named, examples, arguments))


def direct(function, example):
    def named(example, argument):
        return example._make(map(named, example, argument)) if hasattr(example, "_make") else argument

    return lambda arguments: function(types.SimpleNamespace(value=named(example, arguments)))


# Unlike the Python of `simd.py`, these test each index, and fill the lanes that are not loaded.
MODELS = {
    "direct": direct,
    "linked": lambda function, *examples: function,
    "unlinked": lambda function, *examples: None,
    "run": lambda function, arguments: function(*arguments),
    "viewed": lambda array, shape: entries(array, 0, math.prod(shape)).reshape(shape),
    "entry_point": entry_point,
    "fma": fma,
    "gather": gather,
    "greater": lambda a, b: where(a > b, a, b),
    "lesser": lambda a, b: where(a < b, a, b),
    "list_lanes": list_lanes,
    "load": load,
    "load_packet": lambda array, start: entries(array, start, PACKET).copy(),
    "load_singles": lambda array, start, places: entries(array, start, len(places)).copy(),
    "load_some": load_some,
    "passing": passing,
    "score_by_gaps": scorer(lambda x, y: abs((x - y).astype(np.int16)).sum(axis=2)),
    "score_by_greatest_gap": scorer(lambda x, y: abs((x - y).astype(np.int16)).max(axis=2)),
    "score_by_products": scorer(lambda x, y: (x * y).sum(axis=2)),
    "scratch": lambda size, dtype: np.full(size, 77, dtype),
    "signed": int,
    "store": store,
    "store_some": lambda array, start, size, values: store(array, start, values[:size]),
    "store_steps": lambda words, start, values: store(words.view(np.int16), 2 * start, np.rint(values)),
    "transpose": transpose,
    "unsigned": unsigned,
    "where": where,
}
MATH = types.SimpleNamespace(**vars(math) | {"sqrt": np.sqrt, "isfinite": np.isfinite})


def stand_in(name, value):
    if name in MODELS and any(value is vars(module).get(name) for module in (simd, gemm16, jit, direct_calls)):
        return MODELS[name]
    if isinstance(value, jit.Kernel):
        return lambda *arguments: value.py_func(*map(with_records, arguments))
    return MATH if value is math else getattr(value, "py_func", value)


def imported_modules():
    names = [name for name in sys.modules if name.startswith("exactann.") and not name.startswith("exactann.runtime")]
    return [sys.modules[name] for name in names]


@contextlib.contextmanager
def interpreted():
    """Inside this, no module of the package that is already imported runs compiled code."""
    modules = imported_modules()
    classes = {x for module in modules for x in vars(module).values() if isinstance(x, type)}
    with contextlib.ExitStack() as undo, np.errstate(all="ignore"):
        for owner in [*modules, *classes]:
            for name, value in list(vars(owner).items()):
                if (plain := stand_in(name, value)) is not value:
                    undo.callback(setattr, owner, name, value)
                    setattr(owner, name, plain)
        yield
    assert len(imported_modules()) == len(modules), "a module that is imported meanwhile would keep the stand-ins"


def stale_memory(floats=math.nan, others=0):
    """Inside this, `np.empty` fills its arrays, so that a read of what was never written goes wrong on every run."""

    def empty(shape, dtype=float):
        array = np.zeros(shape, dtype)
        array.fill(floats if array.dtype.kind == "f" else others)
        return array

    return mock.patch.object(np, "empty", empty)
