"""z3 runs the tags' own source on all doubles, positions and widths at once."""

import types

import pytest

from exactann.search.kdtree import knn_packet

z3 = pytest.importorskip("z3")


def on_bits(function):
    source = function.py_func
    return types.FunctionType(source.__code__, {"bits_of": lambda x: x, "from_bits": lambda x: x})


def claims(tag, ceiling):
    """Whether each claim holds of every finite estimate and bound that are not negative."""
    estimate, bound, position, width = z3.BitVecs("estimate bound position width", 64)
    bits = (1 << width) - 1
    finite = [z3.ULT(x, 0x7FF << 52) for x in (estimate, bound)]
    given = z3.And(*finite, z3.ULE(width, 32), z3.ULE(position, bits))

    def at_most(a, b):
        return z3.fpLEQ(z3.fpBVToFP(a, z3.Float64()), z3.fpBVToFP(b, z3.Float64()))

    tagged = tag(estimate, position, bits)
    return [
        z3.Solver().check(given, z3.Not(claim)) == z3.unsat
        for claim in (
            z3.Implies(at_most(estimate, bound), at_most(tagged, ceiling(bound, bits))),
            z3.Implies(at_most(tagged, bound), at_most(estimate, ceiling(bound, bits))),
            on_bits(knn_packet.position_in)(tagged, bits) == position,
        )
    ]


def test_tags_keep_order_up_to_their_ceilings():
    assert claims(on_bits(knn_packet.tag), on_bits(knn_packet.ceiling)) == [True, True, True]


def test_the_ceiling_is_needed():
    assert claims(on_bits(knn_packet.tag), lambda x, _: x) == [False, False, True]
