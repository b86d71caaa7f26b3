"""The translator from Coq to Python: its output is the one that ships, and it computes what Coq computes."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from exactann.checker import extracted
from proofs.coq.Checker.to_python import translate

COQ = Path(__file__).parents[2] / "proofs" / "coq"
DIRECTIVES = re.findall(r"^Extract(?:ion Language)? .*", (COQ / "Checker" / "Python.v").read_text(), re.MULTILINE)

DEFINITIONS = """
Inductive shape := Point | Disc (r : Z) | Box (w h : Z).
Inductive colour := Red | Green | Blue.
Fixpoint adders (l : list Z) (made : list (Z -> Z)) :=
  match l with [] => made | x :: l => adders l (Z.add x :: made) end.
Fixpoint swap (n : nat) (a b : Z) := match n with O => a - b | S n => swap n b (a + 1) end.
Definition area s := match s with Point => 0 | Disc r => 3 * r * r | Box w h => w * h end.
Definition hue c := match c with Red => 1 | Green => 2 | Blue => 3 end.
Definition shadow (max : Z) := (let min := max + 1 in Z.max min 3) + (let min := max * 2 in Z.min min 3).
Definition pairs := list_prod [-7; -1; 0; 1; 2; 12] [-2; 0; 1; 8].
Definition bit (b : bool) := if b then 1 else 0.
Definition each_primitive (x : Z * Z) := let (a, b) := x in
  [a / b; a mod b; a ^ b; Z.gcd a b; Z.log2 a; Z.div2 a; - a - b; Z.min a b; Z.max a b;
   bit (Z.odd a); bit (a <=? b); bit (a <? b); bit (negb (a =? b)); bit (Bool.eqb (Z.odd a) (Z.odd b))].
Definition results := map (fun f => f 100) (adders [1; 2; 3] []) ++ [swap 5 10 20; shadow 4] ++
  map area [Point; Disc 2; Box 2 5] ++ map hue [Blue; Red; Green] ++ flat_map each_primitive pairs.
"""


def test_the_python_that_ships_is_fresh():
    if not (COQ / "_build" / "extracted.py").exists():
        pytest.skip("it needs Coq, and `make -C proofs/coq`")
    assert Path(extracted.__file__).read_text() == (COQ / "_build" / "extracted.py").read_text()


@pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")
def test_python_computes_what_coq_computes(tmp_path):
    start = "Require Import ZArith List Extraction. Import ListNotations. Open Scope Z_scope."
    end = 'Set Printing Depth 9999. Compute results. Extraction "out.json" results.'
    (tmp_path / "Trial.v").write_text("\n".join([start, *DIRECTIVES, DEFINITIONS, end]))
    run = subprocess.run(["coqc", "Trial.v"], cwd=tmp_path, capture_output=True, text=True, check=True)
    names, computed = {}, []
    exec(translate(json.loads((tmp_path / "out.json").read_text())["declarations"], ["results"]), names)
    while names["results"]:
        first, names["results"] = names["results"]
        computed.append(first)
    assert computed[:3] == [103, 102, 101]
    assert computed == [int(x) for x in re.findall(r"-?\d+", run.stdout)]
