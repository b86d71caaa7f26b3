"""What `runtime/` assumes of Numba, and that nothing else depends on Numba's insides."""

import ast
import math
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba._dispatcher import compute_fingerprint

import exactann
from exactann.points.cloud import Floats
from exactann.runtime import simd
from exactann.runtime.jit import (
    allocating,
    compiled_methods,
    compiled_variant,
    entry_point,
    inline,
    kernel,
    outline,
    scratch,
)
from exactann.runtime.simd import PACKET, fma, load_packet, store, where


class Halving:
    @inline
    def step(self, x):
        return x / 2


class Fields(NamedTuple):
    values: np.ndarray


@compiled_methods
class Inherits(Fields, Halving):
    pass


@compiled_methods
class Adding(NamedTuple):
    values: np.ndarray

    @inline
    def step(self, x):
        return x + self.values[0]


class HasField(NamedTuple):
    step: float


@outline
def twice(rule, x):
    kept = scratch(2, np.float64)
    kept[0] = rule.step(x)
    return rule.step(kept[0])


@kernel
def apply(rule, start):
    return twice(rule, start.step)


def test_methods_follow_the_class_and_fields_keep_their_names():
    values = np.array([3.0])
    before = sys.getrefcount(values)
    assert [apply(rule(values), HasField(8.0)) for rule in (Inherits, Adding)] == [2, 14]
    assert twice(Adding(values), 1.0) == 7
    assert sys.getrefcount(values) == before


def test_numba_tells_long_tuples_apart_by_their_first_entries():
    """Numba 0.60 forgot the start of a long description of types, and so ran code that was compiled for others."""
    rest = (1.0,) * 60
    assert compute_fingerprint((1, *rest)).startswith(compute_fingerprint((1, 1.0))[:-1])


def test_an_entry_point_takes_plain_tuples_for_named_ones():
    call = entry_point(apply, Adding(np.ones(1)), HasField(0.0))
    assert call((np.array([5.0]),), (1.0,)) == 11


@pytest.mark.parametrize("part", [inline, outline])
@pytest.mark.parametrize("function", [lambda x: x, lambda x: (1, x), lambda x: (1, (Fields(x), 2))])
def test_a_part_that_returns_an_array_does_not_compile(part, function):
    offender = part(function)
    for call in (offender, kernel(lambda x: len(offender(x)))):
        with pytest.raises(numba.TypingError, match="must not return an array"):
            call(np.ones(3))


def test_nor_does_such_a_method_or_variant():
    @compiled_methods
    class Holder(NamedTuple):
        values: np.ndarray

        @inline
        def held(self):
            return 1, self.values

    def paired(x): ...

    compiled_variant(paired)(lambda x: (x, 1))
    for caller in (lambda holder: holder.held()[0], lambda holder: paired(holder)[1]):
        with pytest.raises(numba.TypingError, match="must not return an array"):
            kernel(caller)(Holder(np.ones(3)))


def test_a_part_that_counts_references_may_return_an_array():
    paired, values = allocating(lambda x: (1, x)), np.ones(3)
    before = sys.getrefcount(values)
    assert kernel(lambda x: paired(x)[1].sum())(values) == 3
    assert sys.getrefcount(values) == before


def test_a_kernel_leaves_the_references_to_its_arguments_as_they_were():
    @kernel
    def pick(first, second, turns):
        chosen = first
        for turn in range(turns):
            chosen = second.high if turn % 2 else np.ones((1, 1))
        return chosen

    arrays = np.ones((1, 1)), np.ones((1, 1)), np.ones((1, 1, 1))
    before = list(map(sys.getrefcount, arrays))
    for _ in range(2):
        results = [pick(arrays[0], Floats(*arrays[1:]), turns) for turns in range(4)]
    assert results[0] is arrays[0]
    assert results[2] is arrays[1]
    del results
    assert list(map(sys.getrefcount, arrays)) == before


@inline
def formula(x, y):
    chosen = where((x < y) | (y != y), math.sqrt(abs(x)), fma(x, y, -x))
    return simd.greater(simd.lesser(chosen / y, 7.0), -x) * where(math.isfinite(x) & (x >= 0), 2, 3)


@numba.njit
def on_lanes(x, y, out):
    store(out, 0, formula(load_packet(x, 0), load_packet(y, 0)))


def test_a_formula_gives_the_same_doubles_on_lanes():
    pool = [0.0, 0.1, -3.0, 1e308, 5e-324, math.inf, math.nan]
    rng = np.random.default_rng(0)
    for x, y in rng.choice(pool, (20, 2, PACKET)):
        out = np.empty(PACKET)
        on_lanes(x, y, out)
        np.testing.assert_array_equal(out, list(map(formula, x, y)))


def files_that_match(pattern):
    root = Path(exactann.__file__).parent
    paths = [path for path in root.rglob("*.py") if re.search(pattern, path.read_text("utf-8"), re.MULTILINE)]
    return [path.relative_to(root) for path in paths]


def test_no_compiled_function_needs_a_pass_that_is_left_out():
    """Numba would say so only when that function is first compiled, which may be for a rare input."""
    unsupported = ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.With
    trees = [ast.parse(path.read_bytes()) for path in Path(exactann.__file__).parent.rglob("*.py")]
    compiled = [
        node
        for tree in trees
        for node in ast.walk(tree)
        for decorator in getattr(node, "decorator_list", ())
        if re.match(r"(kernel|inline|outline|allocating|compiled_variant)\b", ast.unparse(decorator))
    ]
    assert len(compiled) > 300
    inside = [(function.name, node) for function in compiled for step in function.body for node in ast.walk(step)]
    assert [name for name, node in inside if isinstance(node, unsupported)] == []


def test_only_runtime_imports_numba():
    assert {path.parts[0] for path in files_that_match(r"^\s*(from|import) (numba|llvmlite)")} == {"runtime"}


def test_only_one_file_uses_the_private_parts_of_numba():
    private = r"^\s*(from|import) numba\.(?!extending\b)|\bnumba\.(core|np|cpython)\b|\b_nrt\b|\.make_array\("
    assert files_that_match(private) == [Path("runtime", "numba_internals.py")]
