"""Plant one mistake at a time in the code that decides, and see that a test or a lemma notices.

    python -m proofs.mutate [-j JOBS] [NAME …]

With no NAME, this tries the code that must be trusted, which proofs/targets lists. A NAME picks the mutants, anywhere
in the package, whose "file:function" contains it. The status is 1 if a mutant of trusted code survives with no
excuse, or an excuse fits no survivor. Elsewhere survivors are only reported. The work is done in a copy, and needs
`fork`.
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
_KINDS = ("caught", "out of time", "equivalent", "survived", "survived with no excuse", "needless excuses")


def main(arguments: Sequence[str] | None = None, root: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*")
    parser.add_argument("-j", "--jobs", type=int, default=1, help="how many targets to try at once")
    options = parser.parse_args(arguments)
    for module in PRELOADED:  # each mutant is tried in a fork, which then need not import them
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    gc.freeze()
    work = _chosen(root, options.names)
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(options.jobs, FORK) as pool:
        try_target = functools.partial(_try_target, root, Path(folder))
        counts = sum(pool.map(try_target, work), Counter[str]())
    if not counts:
        parser.error("no target has that name")
    print(_summary(counts))
    return 1 if counts["survived with no excuse"] or counts["needless excuses"] else 0


def _chosen(root: Path, names: list[str]) -> list[tuple[Target, list[Mutant]]]:
    """The targets to try, with their mutants. A function that two targets cover belongs to the first."""
    work, taken = [], set[str]()
    for target in targets(root):
        if not names and not target.must_be_trusted:
            continue
        places = [(f"{target.file}:{mutant.function}", mutant) for mutant in target.mutants(root)]
        wanted = {place for place, _ in places if not names or any(name in place for name in names)} - taken
        taken |= wanted
        if wanted:
            work.append((target, [mutant for place, mutant in places if place in wanted]))
    return work


def _own_copy(root: Path, folder: Path) -> Path:
    """A copy of the project for this process alone, which it imports from."""
    copy = folder / str(os.getpid())
    if not copy.exists():
        shutil.copytree(root, copy, ignore=shutil.ignore_patterns(".*", "_build", "*.vo", "*.glob"))
        sys.path.insert(0, str(copy))
        sys.dont_write_bytecode = False
    return copy


def _try_target(root: Path, folder: Path, work: tuple[Target, list[Mutant]]) -> Counter[str]:
    target, chosen = work
    trial = Trial(_own_copy(root, folder), target)
    excuses = target.excuses()
    left_out = {mutant.function for mutant in target.mutants(root)} - {mutant.function for mutant in chosen}
    unused = {(function, line) for function, line in excuses if function not in left_out}
    counts: Counter[str] = Counter()
    for mutant in chosen:
        outcome = trial.run(mutant.source)
        if outcome is not Outcome.PASSED:
            counts["caught" if outcome is Outcome.FAILED else "out of time"] += 1
        elif (mutant.function, mutant.after) in excuses:
            counts["equivalent"] += 1
            unused.discard((mutant.function, mutant.after))
        else:
            counts["survived with no excuse" if target.must_be_trusted else "survived"] += 1
            place = f"{target.file}:{mutant.line_number}"
            print(f"{place}: survived in {mutant.function}\n  - {mutant.before}\n  + {mutant.after}", flush=True)
    trial.require_original_to_pass()  # under the mutants' limits, so that those did not do the catching
    for function, line in sorted(unused):
        counts["needless excuses"] += 1
        print(f"{target.file}: no survivor in {function} is {line!r}")
    print(f"{target.file}: {_summary(counts)}", flush=True)
    return counts


def _summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in _KINDS if counts[kind])


if __name__ == "__main__":
    sys.exit(main())
