"""The kernel's proofs are about the code that ships: the translation computes what it does, and mistakes break them."""

import importlib
import itertools
import math
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from exactann.arithmetic import bounds, double_double, errorfree, roots
from exactann.search.kdtree import knn_packet

ROOT = Path(__file__).parents[2]

needs_coq = pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")


def make(root, *topics):
    targets = [f"Kernel/{topic}.vo" for topic in topics]
    command = ["make", "-C", root / "proofs" / "coq", f"PYTHON={sys.executable}", *targets]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the package with some proofs built. Whatever is built in the repository is not built again."""
    root = tmp_path_factory.mktemp("kernel")
    shutil.copytree(ROOT / "exactann", root / "exactann", ignore=shutil.ignore_patterns("*.nb[ci]"))
    shutil.copytree(ROOT / "proofs" / "coq" / "Kernel", root / "proofs" / "coq" / "Kernel")
    shutil.copy(ROOT / "proofs" / "coq" / "Makefile", root / "proofs" / "coq")
    run = make(root, "Comparisons", "Squares", "Generated/Code")
    assert run.returncode == 0, run.stdout + run.stderr
    return root


def make_edited(built, folder, old, new, topic):
    shutil.copytree(built, folder, dirs_exist_ok=True)
    (path,) = (path for path in (folder / "exactann").rglob("*.py") if old in path.read_text())
    source = path.read_text()
    assert source.count(old) == 1
    path.write_text(source.replace(old, new))
    return make(folder, topic)


@needs_coq
@pytest.mark.parametrize(
    ("old", "new", "topic"),
    [
        ("abs(a.low) + abs(b.low) + a.error + b.error != 0", "abs(a.low) + a.error != 0", "DoubleDouble"),
        (" | underflows(a.high, a.high)", "", "DoubleDouble"),
        ("if input_error == 0:", "if input_error < 1e-9:", "Threshold"),
        ("separation(pruning_error(d))", "separation(pruning_error(3))", "Threshold"),
        ("Squares(pruning_slack(sites.d),", "Squares(pruning_slack(3),", "Threshold"),
        ("mpq(min(eps, _GREATEST_EPS))", "mpq(min(2 * eps, _GREATEST_EPS))", "Threshold"),
        ("return self.metric.start(radius * self.scale)", "return self.to_length(radius)", "Probes"),
        ("self.pruning_threshold(estimate) < inner_bound", "estimate < inner_bound", "Balls"),
        ("where(exact < inner_bound, approximate, exact)", "approximate", "Search"),
        ("ceiling(kth_tags, self.position_bits)", "kth_tags", "Packets"),
    ],
)
def test_a_mistake_breaks_its_proof(built, tmp_path, old, new, topic):
    run = make_edited(built, tmp_path, old, new, topic)
    assert run.returncode != 0
    assert f'File "./Kernel/{topic}.v"' in run.stderr


@needs_coq
def test_a_new_local_name_breaks_nothing(built, tmp_path):
    old, new = "return distance * distance * slack", "widened = distance * distance\n    return widened * slack"
    run = make_edited(built, tmp_path, old, new, "Threshold")
    assert run.returncode == 0, run.stderr
    assert "Kernel/Threshold.v" in run.stdout


EDGES = [0.0, 5e-324, 2.0**-1022, 2.0**-900, 2.0**-450, 0.1, 1.0, 4.0, 2.0**512, sys.float_info.max, math.inf, math.nan]


def spelled(value):
    """A Python value in Coq, written apart from the translator."""
    if isinstance(value, tuple):
        return f"({', '.join(map(spelled, value))})"
    if isinstance(value, np.ndarray):
        items = " :: ".join(map(spelled, value.tolist()))
        return f"{{| len := {len(value)}; get i := List.nth (Z.to_nat i) ({items} :: nil) nan |}}"
    if isinstance(value, int):
        return f"({value})%Z"
    if not math.isfinite(value):
        return "(neg inf)" if value < 0 else str(value)
    mantissa, exponent = math.frexp(value)
    return f"(literal ({int(mantissa * 2**53)}) ({exponent - 53}))"


def some_triples(count):
    draw = random.Random(0)
    for _ in range(count):
        high = draw.choice([*EDGES, *(draw.uniform(-9, 9) for _ in EDGES)])
        low = high * draw.choice([0, 2.0**-60, -(2.0**-55)])
        yield double_double.DoubleDouble(high, low, abs(low) * draw.choice([0, 2.0**-40, 1]))


@needs_coq
def test_the_translation_computes_what_the_compiled_code_does(built):
    triples = list(some_triples(60))
    calls = {
        errorfree.two_sum: itertools.product([-0.3, *EDGES[::2]], EDGES[1::2]),
        double_double.multiply: itertools.pairwise(triples),
        double_double.rounded_up: zip(triples),
        roots._root_up: zip(triples),
        bounds.pruning_threshold: itertools.product(EDGES, [0.0, 1e-12, math.inf], [1 + 2.0**-48]),
        bounds.scale_for: zip(EDGES),
        knn_packet.tag: itertools.product([-0.3, *EDGES[:-1]], [0, 5], [7, 2**32 - 1]),
        knn_packet.ceiling: itertools.product([-0.3, *EDGES[:-1]], [1, 2**32 - 1]),
        bounds.input_error_at: [(np.array([0.1, -3.0, x]),) for x in EDGES],
    }
    lines = [
        "From Coq Require Import ZArith List Bool.",
        "From Exactann.Kernel Require Import Double Arrays.",
        "From Exactann.Kernel.Generated Require Code.",
        "Definition same x y := eqb x y || negb (eqb x x || eqb y y).",
    ]
    for function, cases in calls.items():
        name = f"Code.{function.__name__}"
        for arguments in cases:
            result = function(*arguments)
            parts = result if isinstance(result, tuple) else (result,)
            pattern = ", ".join(f"x{i}" for i in range(len(parts)))
            checks = " && ".join(f"same x{i} {spelled(part)}" for i, part in enumerate(parts))
            call = " ".join([name, *map(spelled, arguments)])
            lines.append(f"Goal (let '({pattern}) := {call} in {checks}) = true. Proof. now vm_compute. Abort.")
    folder = built / "proofs" / "coq"
    (folder / "Agreement.v").write_text("\n".join(lines))
    run = subprocess.run(["coqc", "-Q", ".", "Exactann", "Agreement.v"], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def loops_while(x, _):
    while x > 1:
        x = x * 0.5
    return x


def divides(x, _):
    return x / 3


def calls_the_unknown(x, _):
    return math.hypot(x, x)


def sets_on_one_branch(x, _):
    if x > 0:
        y = x
    return y


def returns_from_a_loop(x, values):
    for i in range(len(values)):
        if values[i] > x:
            return values[i]
    return x


def reads_after_a_loop(x, values):
    for i in range(len(values)):
        x += values[i]
    return values[i]


def stores_through_a_second_name(x, values):
    other = values
    other[0] = x


def mixes_integers_with_doubles(x, values):
    return x * len(values)


@pytest.mark.parametrize(
    "function",
    [
        loops_while,
        divides,
        calls_the_unknown,
        sets_on_one_branch,
        returns_from_a_loop,
        reads_after_a_loop,
        stores_through_a_second_name,
        mixes_integers_with_doubles,
    ],
)
def test_the_translator_refuses_what_it_does_not_know(monkeypatch, function):
    monkeypatch.syspath_prepend(ROOT / "proofs" / "coq" / "Kernel")
    operations, translate = map(importlib.import_module, ["operations", "translate"])
    with pytest.raises(operations.Refused, match=f"test_kernel.{function.__name__}: `"):
        translate.Library().function(function, (operations.DOUBLE, operations.Array(operations.DOUBLE)))


def generate(root):
    script = root / "proofs" / "coq" / "Kernel" / "generate.py"
    command = [sys.executable, script, root / "Code.v"]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(root)}, capture_output=True, text=True)


@pytest.fixture
def sources(tmp_path):
    for folder in ("exactann", "proofs/coq/Kernel"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.nb[ci]", "*.vo"))
    return tmp_path


def test_a_function_is_found_wherever_it_lives(sources):
    assert generate(sources).returncode == 0
    before = (sources / "Code.v").read_text()
    home = errorfree.__name__
    (sources / f"{home.replace('.', '/')}.py").rename(sources / "exactann" / "elsewhere.py")
    for path in (sources / "exactann").rglob("*.py"):
        path.write_text(path.read_text().replace(home, "exactann.elsewhere"))
    run = generate(sources)
    assert run.returncode == 0, run.stderr
    assert (sources / "Code.v").read_text() == before


def test_an_absent_name_stops_the_build(sources):
    for path in (sources / "exactann").rglob("*.py"):
        path.write_text(path.read_text().replace("two_sum", "exact_sum"))
    assert "no module of exactann defines `two_sum`" in generate(sources).stderr


def test_an_ambiguous_name_stops_the_build(sources):
    (sources / "exactann" / "twin.py").write_text("def two_sum(a, b):\n    return a + b, 0.0\n")
    assert f"`two_sum` is ambiguous: {errorfree.__name__} and exactann.twin define it" in generate(sources).stderr
