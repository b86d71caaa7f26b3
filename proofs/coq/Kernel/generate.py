"""Write Generated/MODULE.v for each module of the kernel, from the code that ships: `python generate.py FOLDER`."""

import sys
from pathlib import Path
from typing import Any

from operations import DOUBLE, INTEGER, Array, Refused, Tuple, Type
from translate import Library, Module

from exactann.arithmetic import bounds, errorfree, pruning, roots, wide
from exactann.predicates import interpreters, program

WIDE = Tuple((DOUBLE,) * 3, ("high", "low", "error"))
TABLE = Array(Array(DOUBLE))

SUBJECTS: list[tuple[Any, tuple[Type, ...]]] = [
    (errorfree.two_sum, (DOUBLE, DOUBLE)),
    (errorfree.two_product, (DOUBLE, DOUBLE)),
    (errorfree.underflows, (DOUBLE, DOUBLE)),
    (wide.add, (WIDE, WIDE)),
    (wide.subtract, (WIDE, WIDE)),
    (wide.multiply, (WIDE, WIDE)),
    (wide.sign, (WIDE,)),
    (roots._root_up, (WIDE,)),
    (interpreters._filter_block, (Array(Array(INTEGER)), Array(TABLE), INTEGER, TABLE, TABLE, Array(INTEGER))),
    (bounds.pruning_slack, (INTEGER,)),
    (pruning.reach, (DOUBLE, DOUBLE, DOUBLE)),
]
"""The functions that theorems name, with the types of their arguments. Proofs unfold any other that these call."""

CONSTANTS = [(program, name) for name in ("LOAD", "LOAD_ROUNDED", "ADD", "SUBTRACT", "MULTIPLY")]
"""Other constants that theorems name."""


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
        subjects = {library.function(function, types).code for function, types in SUBJECTS}
        for owner, name in CONSTANTS:
            library.constant(owner.__name__, name, getattr(owner, name))
    except Refused as error:
        sys.exit(f"cannot translate {error}")
    folder.mkdir(exist_ok=True)
    for name, module in library.modules.items():
        path, wanted = folder / f"{name}.v", text(name, module, subjects)
        if not path.exists() or path.read_text() != wanted:  # so that make checks again only what has changed
            path.write_text(wanted)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
