"""The Coq build accepts a proof, and refuses each way of going without one."""

import shutil
import subprocess
from pathlib import Path

import pytest

COQ = Path(__file__).parents[2] / "proofs" / "coq"

pytestmark = pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")


def build(folder, source):
    for name in ("Makefile", "assumptions.awk"):
        shutil.copy(COQ / name, folder)
    (folder / "Topic").mkdir()
    (folder / "Topic" / "Claim.v").write_text(source + "\n")
    return subprocess.run(["make", "-C", folder], capture_output=True, text=True, timeout=300)


def test_a_proof_may_use_the_standard_axioms(tmp_path):
    run = build(tmp_path, "Require Import Classical. Lemma claim P : P \\/ ~ P. Proof. apply classic. Qed.")
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize(
    "source",
    [
        "Lemma claim : False. Admitted.",
        "Axiom claim : False.",
        "Unset Guard Checking. Fixpoint claim (n : nat) : False := claim n.",
        "Unset Positivity Checking. Inductive claim := Make : (claim -> False) -> claim.",
        "Unset Universe Checking. Definition claim : Set := Set.",
    ],
)
def test_an_assumption_fails_the_build(tmp_path, source):
    run = build(tmp_path, source)
    assert run.returncode != 0
    assert "assumed, not proved: Exactann.Topic.Claim.claim" in run.stdout


@pytest.mark.parametrize(
    ("source", "axiom"),
    [
        ("Require Import Coq.Compat.AdmitAxiom. Lemma claim : False. Proof. exact proof_admitted. Qed.", "Coq.Compat"),
        ("Require Import Coq.Logic.ProofIrrelevance. Definition claim := proof_irrelevance.", "Coq.Logic"),
    ],
)
def test_any_other_axiom_of_the_standard_library_fails_the_build(tmp_path, source, axiom):
    run = build(tmp_path, source)
    assert run.returncode != 0
    assert f"assumed, not proved: {axiom}." in run.stdout
