"""Plant one mistake at a time in the code that decides, and see that a test or a lemma notices.

    python -m proofs.mutate [-j JOBS] [NAME …]

The files in proofs/targets list the code to change, and the mutants that change no verdict; `Target` says what each key
means. A NAME keeps the mutants whose "file:function" contains it. The status is 1 if a mutant survives unexplained, or
an explanation fits no survivor. The work is done in a copy of the project, and needs `fork`.
"""

import argparse
import contextlib
import functools
import gc
import importlib
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from proofs.mutants import Mutant
from proofs.targets import Target, targets
from proofs.trial import FORK, Outcome, Trial

ROOT = Path(__file__).parents[1]

PRELOADED = ("pytest", "hypothesis", "numpy", "numba", "scipy.spatial", "scipy.optimize", "sympy", "z3", "pandas")
_KINDS = ("caught", "out of time", "equivalent", "survived", "needless explanations")


def main(arguments: Sequence[str] | None = None, root: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*", default=[""])
    parser.add_argument("-j", "--jobs", type=int, default=1, help="how many targets to try at once")
    options = parser.parse_args(arguments)
    for module in PRELOADED:  # each mutant is tried in a fork, which then need not import them
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(options.jobs, FORK) as pool:
        try_target = functools.partial(_try_target, root, Path(folder), options.names)
        counts = sum(pool.map(try_target, targets(root)), Counter[str]())
    if not counts:
        parser.error("no target has that name")
    print(_summary(counts))
    return 1 if counts["survived"] or counts["needless explanations"] else 0


def _own_copy(root: Path, folder: Path) -> Path:
    """A copy of the project for this process alone, which it imports from."""
    copy = folder / str(os.getpid())
    if not copy.exists():
        shutil.copytree(root, copy, ignore=shutil.ignore_patterns(".*", "coq"))
        sys.path.insert(0, str(copy))
        sys.dont_write_bytecode = False
    return copy


def _try_target(root: Path, folder: Path, names: list[str], target: Target) -> Counter[str]:
    copy = _own_copy(root, folder)
    chosen = [m for m in target.mutants(copy) if any(name in f"{target.file}:{m.function}" for name in names)]
    return _try_all(copy, target, chosen) if chosen else Counter()


def _try_all(copy: Path, target: Target, chosen: list[Mutant]) -> Counter[str]:
    trial = Trial(copy, target)
    functions = {mutant.function for mutant in chosen}
    unused = {(e.function, text) for e in target.equivalent for text in e.mutants if e.function in functions}
    counts: Counter[str] = Counter()
    for mutant in chosen:
        outcome = trial.run(mutant.source)
        if outcome is not Outcome.PASSED:
            counts["caught" if outcome is Outcome.FAILED else "out of time"] += 1
        elif explanations := target.explanations(mutant):
            counts["equivalent"] += 1
            unused -= explanations
        else:
            counts["survived"] += 1
            place = f"{target.file}:{mutant.line_number}"
            print(f"{place}: survived in {mutant.function}\n  - {mutant.before}\n  + {mutant.after}", flush=True)
    trial.require_original_to_pass()  # under the mutants' limits, so that those did not do the catching
    for function, text in sorted(unused):
        counts["needless explanations"] += 1
        print(f"{target.file}: no survivor in {function} has {text!r}")
    print(f"{target.file}: {_summary(counts)}", flush=True)
    return counts


def _summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in _KINDS if counts[kind])


if __name__ == "__main__":
    sys.exit(main())
