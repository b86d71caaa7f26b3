"""Write Generated/MODULE.v for each module of the kernel, from the code that ships: `python generate.py FOLDER`."""

import sys
from pathlib import Path
from typing import Any

from operations import BOOL, DOUBLE, INTEGER, RATIONAL, TABLE, Array, Refused, Type, record
from translate import Library, Module

from exactann.arithmetic import bounds, errorfree, pruning, roots, wide
from exactann.metrics import compiled, excess
from exactann.metrics.euclidean import Squares
from exactann.points.cloud import Floats
from exactann.predicates import interpreters, program
from exactann.search.kdtree import build, probe
from exactann.search.kdtree.packets import PacketProbe
from exactann.search.kdtree.probe import Probe

POINT = Array(DOUBLE)
DIMS = Array(INTEGER)  # only its length is read
WIDE = record(wide.Wide, high=DOUBLE, low=DOUBLE, error=DOUBLE)
UNIT = record(roots.Unit, squared_mantissa=WIDE, power=DOUBLE, inverse=DOUBLE)
METRIC = record(Squares, slack=DOUBLE)
INTERVAL = record(excess.Interval, low=DOUBLE, high=DOUBLE)
NODE = record(None, child=INTEGER, axis=INTEGER, cut=DOUBLE)
FLOATS = record(Floats, high=TABLE, rest=Array(TABLE))
TREE = record(
    build.TreeArrays, sites=record(Floats, high=TABLE), nodes=Array(NODE), boxes=Array(TABLE), needs_scaling=BOOL
)
PROBE = record(Probe, metric=METRIC, dims=DIMS, low=POINT, high=POINT, scale=DOUBLE, input_error=DOUBLE)
PACKET = record(PacketProbe, metric=METRIC, dims=DIMS, coordinates=POINT, input_error=DOUBLE)

SUBJECTS: list[tuple[Any, tuple[Type, ...]]] = [
    (errorfree.two_sum, (DOUBLE, DOUBLE)),
    (errorfree.two_product, (DOUBLE, DOUBLE)),
    (errorfree.underflows, (DOUBLE, DOUBLE)),
    (wide.add, (WIDE, WIDE)),
    (wide.subtract, (WIDE, WIDE)),
    (wide.multiply, (WIDE, WIDE)),
    (wide.sign, (WIDE,)),
    (wide.clearly_less, (WIDE, WIDE)),
    (wide.order, (WIDE, WIDE)),
    (wide.rounded_up, (WIDE,)),
    (roots._root_up, (WIDE,)),
    (roots._is_distance, (DOUBLE, WIDE, UNIT)),
    (roots.distance_up, (WIDE, UNIT)),
    (Floats.coordinate, (FLOATS, INTEGER, INTEGER)),
    (compiled.difference, (FLOATS, FLOATS, INTEGER, INTEGER, INTEGER)),
    (Squares.measure, (METRIC, DIMS, FLOATS, FLOATS, INTEGER, INTEGER)),
    (interpreters._filter_block, (Array(Array(INTEGER)), Array(TABLE), INTEGER, TABLE, TABLE, Array(INTEGER))),
    (bounds.pruning_slack, (INTEGER,)),
    (bounds.eps_factor, (RATIONAL, RATIONAL)),
    (pruning.input_error_at, (POINT,)),
    (pruning.scale_for, (DOUBLE,)),
    (pruning.reach, (DOUBLE, DOUBLE, DOUBLE)),
    (probe.scale_and_error, (TREE, POINT, POINT, DOUBLE, BOOL)),
    (Probe.reach, (PROBE, DOUBLE)),
    (Probe.to_length, (PROBE, DOUBLE)),
    (Probe.to_box, (PROBE, TREE, INTEGER)),
    (Probe.to_farthest_corner, (PROBE, TREE, INTEGER)),
    (Probe.to_sites, (PROBE, TREE, INTEGER, INTEGER)),
    (Probe.fork, (PROBE, TREE, INTEGER)),
    (PacketProbe.reach, (PACKET, DOUBLE)),
    (PacketProbe.to_box, (PACKET, TREE, INTEGER)),
    (PacketProbe.to_site, (PACKET, TREE, INTEGER)),
    (excess.below, (DOUBLE,)),
    (excess.outward, (DOUBLE, DOUBLE)),
    (excess.padded, (DOUBLE, DOUBLE)),
    (excess._product, (DOUBLE, DOUBLE)),
    (excess.Excess.add_axis, (record(excess.Excess, scale=DOUBLE), INTERVAL, INTERVAL, DOUBLE, INTERVAL)),
]
"""The functions that theorems name, with the types of their arguments. Proofs unfold any other that these call."""

OPERATIONS = "LOAD", "LOAD_ROUNDED", "ADD", "SUBTRACT", "MULTIPLY"
"""The constants by which the filter's theorem says what a program means."""


def text(name: str, module: Module, subjects: set[str]) -> str:
    lines = [
        f"(* Generated from {name}.py by generate.py. *)",
        "From Coq Require Import Reals ZArith.",
        "From Exactann.Kernel Require Import Double Arrays.",
        *(f"From Exactann.Kernel.Generated Require {other}." for other in sorted(module.requires)),
    ]
    for defined, definition in module.definitions.items():
        lines += ["", definition]
        if f"{name}.{defined}" not in subjects and not defined.isupper():
            lines.append(f"#[global] Hint Unfold {defined} : helpers.")
    return "\n".join(lines) + "\n"


def main(folder: Path) -> None:
    library = Library()
    try:
        subjects = {library.function(function, types).code.split()[0] for function, types in SUBJECTS}
        for name in OPERATIONS:
            library.constant("program", name, getattr(program, name))
    except Refused as error:
        sys.exit(f"cannot translate {error}")
    folder.mkdir(exist_ok=True)
    for name, module in library.modules.items():
        path, wanted = folder / f"{name}.v", text(name, module, subjects)
        if not path.exists() or path.read_text() != wanted:  # so that make checks again only what has changed
            path.write_text(wanted)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
