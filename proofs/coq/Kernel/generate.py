"""Translate the proved functions, as they ship, into one Coq file: `python generate.py FILE`."""

import sys
from pathlib import Path

from lookup import find
from operations import BOOL, DOUBLE, INTEGER, RATIONAL, TABLE, Array, Refused, record
from translate import Library, Signature

POINT = Array(DOUBLE)
DIMS = Array(INTEGER)  # only its length is read
DOUBLE_DOUBLE = record(find("DoubleDouble"), high=DOUBLE, low=DOUBLE, error=DOUBLE)
UNIT = record(find("Unit", beside="distance_up"), squared_mantissa=DOUBLE_DOUBLE, power=DOUBLE, inverse=DOUBLE)
METRIC = record(find("Squares"), slack=DOUBLE)
INTERVAL = record(find("Interval", beside="Excess"), low=DOUBLE, high=DOUBLE)
NODE = record(None, child=INTEGER, axis=INTEGER, cut=DOUBLE)
FLOATS = record(find("Floats"), high=TABLE, rest=Array(TABLE))
TREE = record(
    find("TreeArrays"),
    sites=record(find("Floats"), high=TABLE),
    nodes=Array(NODE),
    boxes=Array(TABLE),
    needs_scaling=BOOL,
)
PROBE = record(find("Probe"), metric=METRIC, dims=DIMS, low=POINT, high=POINT, scale=DOUBLE, input_error=DOUBLE)
PACKET = record(find("PacketProbe"), metric=METRIC, dims=DIMS, coordinates=POINT, input_error=DOUBLE)
PACKET_VISITOR = record(find("PacketVisitor"), eps_factor=DOUBLE, radius=DOUBLE, position_bits=INTEGER)
EUCLIDEAN = record(find("Euclidean"))
CLOUD = record(None, d=INTEGER, frame=record(None, compiled_unit=UNIT))

SUBJECTS: list[Signature] = [
    (find("two_sum"), (DOUBLE, DOUBLE)),
    (find("two_product"), (DOUBLE, DOUBLE)),
    (find("underflows"), (DOUBLE, DOUBLE)),
    (find("add", beside="DoubleDouble"), (DOUBLE_DOUBLE, DOUBLE_DOUBLE)),
    (find("subtract", beside="DoubleDouble"), (DOUBLE_DOUBLE, DOUBLE_DOUBLE)),
    (find("multiply", beside="DoubleDouble"), (DOUBLE_DOUBLE, DOUBLE_DOUBLE)),
    (find("squared", beside="DoubleDouble"), (DOUBLE_DOUBLE,)),
    (find("sign", beside="DoubleDouble"), (DOUBLE_DOUBLE,)),
    (find("clearly_less", beside="DoubleDouble"), (DOUBLE_DOUBLE, DOUBLE_DOUBLE)),
    (find("order", beside="DoubleDouble"), (DOUBLE_DOUBLE, DOUBLE_DOUBLE)),
    (find("exact_order", beside="DoubleDouble"), (DOUBLE_DOUBLE, DOUBLE_DOUBLE)),
    (find("rounded_up", beside="DoubleDouble"), (DOUBLE_DOUBLE,)),
    (find("_root_up"), (DOUBLE_DOUBLE,)),
    (find("_is_distance"), (DOUBLE, DOUBLE_DOUBLE, UNIT)),
    (find("distance_up"), (DOUBLE_DOUBLE, UNIT)),
    (find("Floats.coordinate"), (FLOATS, INTEGER, INTEGER)),
    (find("difference", beside="StraightGaps"), (FLOATS, FLOATS, INTEGER, INTEGER, INTEGER)),
    (find("Squares.measure"), (METRIC, DIMS, FLOATS, FLOATS, INTEGER, INTEGER)),
    (find("_filter_block"), (Array(Array(INTEGER)), Array(TABLE), INTEGER, TABLE, TABLE, Array(INTEGER))),
    (find("pruning_slack"), (INTEGER,)),
    (find("eps_factor"), (RATIONAL, RATIONAL)),
    (find("Euclidean.compiled"), (EUCLIDEAN, CLOUD, CLOUD)),
    (find("_rounded_eps_factor"), (EUCLIDEAN, RATIONAL)),
    (find("input_error_at"), (POINT,)),
    (find("scale_for"), (DOUBLE,)),
    (find("pruning_threshold", beside="scale_for"), (DOUBLE, DOUBLE, DOUBLE)),
    (find("scale_and_error"), (TREE, POINT, POINT, DOUBLE, BOOL)),
    (find("Probe.to_length"), (PROBE, DOUBLE)),
    (find("Probe.outer_bound"), (PROBE, DOUBLE)),
    (find("Probe.inner_bound"), (PROBE, DOUBLE)),
    (find("Probe.is_inside"), (PROBE, DOUBLE, DOUBLE)),
    (find("Probe.to_box"), (PROBE, TREE, INTEGER)),
    (find("Probe.to_farthest_corner"), (PROBE, TREE, INTEGER)),
    (find("Probe.to_sites"), (PROBE, TREE, INTEGER, INTEGER)),
    (find("Probe.to_sites_from"), (PROBE, POINT, TREE, INTEGER, INTEGER)),
    (find("Probe.fork"), (PROBE, TREE, INTEGER)),
    (find("tightened"), (PROBE, DOUBLE, DOUBLE, DOUBLE, DOUBLE, DOUBLE)),
    (find("tag", beside="ceiling"), (DOUBLE, INTEGER, INTEGER)),
    (find("ceiling", beside="tag"), (DOUBLE, INTEGER)),
    (find("PacketVisitor.bounds_after"), (PACKET_VISITOR, PACKET, DOUBLE, DOUBLE, DOUBLE)),
    (find("PacketProbe.outer_bound"), (PACKET, DOUBLE)),
    (find("PacketProbe.to_box"), (PACKET, TREE, INTEGER)),
    (find("PacketProbe.to_site"), (PACKET, TREE, INTEGER)),
    (find("below", beside="Excess"), (DOUBLE,)),
    (find("outward", beside="Excess"), (DOUBLE, DOUBLE)),
    (find("padded", beside="Excess"), (DOUBLE, DOUBLE)),
    (find("_product", beside="Excess"), (DOUBLE, DOUBLE)),
    (find("Excess.add_axis"), (record(find("Excess"), scale=DOUBLE), INTERVAL, INTERVAL, DOUBLE, INTERVAL)),
]
"""The functions that theorems name, with the types of their arguments. Proofs unfold any other that these call."""

CONSTANTS = {name: find(name) for name in ("LOAD", "LOAD_ROUNDED", "ADD", "SUBTRACT", "MULTIPLY")}
CONSTANTS["EMPTY"] = find("EMPTY", beside="tag")
"""The constants that theorems name, besides those that the functions read."""

HEADER = """\
(* Generated from the package's source by generate.py. *)
From Coq Require Import Reals ZArith.
From Exactann.Kernel Require Import Double Arrays.
"""


def main(path: Path) -> None:
    library = Library(SUBJECTS)
    try:
        for name, value in CONSTANTS.items():
            library.constant(name, value)
        for function, types in SUBJECTS:
            library.function(function, types)
    except Refused as error:
        sys.exit(f"cannot translate {error}")
    text = "\n".join([HEADER, *library.definitions])
    path.parent.mkdir(exist_ok=True)
    if not path.exists() or path.read_text() != text:  # so that make checks the proofs again only after a change
        path.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
