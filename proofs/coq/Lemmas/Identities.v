(** Proofs by contradiction from polynomial identities, as in exactann/lemmas/checker.py.

    The terms of an identity sum to 0, none can be negative, and one is positive. *)

From Coq Require Import Reals ZArith List Bool Lra.
From Exactann.Lemmas Require Import Polynomials.
Open Scope R_scope.

Record fact := Fact { side : polynomial; strict : bool }.

Definition true_at point f := if strict f then value point (side f) > 0 else value point (side f) >= 0.
Definition denied f := Fact (popp (side f)) (negb (strict f)).

(** A known fact is named by how many were added after it. *)
Definition recall (known : list fact) (age : N) := nth (N.to_nat age) known (Fact pzero false).

Definition times f g := Fact (pmul (side f) (side g)) (strict f && strict g).
Definition plus f g := Fact (padd (side f) (side g)) (strict f || strict g).
Definition weight_fact a := if dpositive a then Fact (constant a) true else Fact pzero false.
Definition product known a ages :=
  times (weight_fact a) (fold_right (fun age => times (recall known age)) (Fact pone true) ages).

Inductive term :=
| Product (m e : Z) (factors : list N)                        (* m·2^e times known facts *)
| Square (m e : Z) (root : list monomial) (factors : list N)  (* the same, times a square *)
| Multiple (multiplier : list monomial) (up down : N).        (* of a polynomial that is known to be ≥ 0 and ≤ 0 *)

Definition term_fact known t :=
  match t with
  | Product m e factors => product known (Dyadic m e) factors
  | Square m e root factors =>
      let r := of_monomials root in times (Fact (pmul r r) false) (product known (Dyadic m e) factors)
  | Multiple multiplier up down =>
      let p := side (recall known up) in
      Fact (if same p (popp (side (recall known down))) then pmul (of_monomials multiplier) p else pzero) false
  end.

Definition total known := fold_right (fun t => plus (term_fact known t)) (Fact pzero false).

Inductive refutation :=
| Identity (terms : list term)
| Step (goal : list monomial) (is_strict : bool) (of_denial rest : refutation).

Fixpoint refutes known r : bool :=
  match r with
  | Identity terms => let sum := total known terms in strict sum && same (side sum) pzero
  | Step goal is_strict of_denial rest =>
      let f := Fact (of_monomials goal) is_strict in refutes (denied f :: known) of_denial && refutes (f :: known) rest
  end.

(** What is known once each goal has been proved in turn. *)
Fixpoint prove_all known goals proofs : option (list fact) :=
  match goals, proofs with
  | nil, _ => Some known
  | goal :: goals, proof :: proofs =>
      if refutes (denied goal :: known) proof then prove_all (goal :: known) goals proofs else None
  | _, nil => None
  end.

Section Soundness.
  Variable point : list R.
  Notation holds := (true_at point).

  Lemma nonnegative f : holds f -> value point (side f) >= 0.
  Proof. unfold true_at. destruct (strict f); lra. Qed.

  Lemma zero_holds : holds (Fact pzero false).
  Proof. unfold true_at; cbn [side strict]. rewrite value_zero. lra. Qed.

  Lemma by_contradiction f : ~ holds (denied f) -> holds f.
  Proof. unfold true_at, denied; cbn [side strict]. rewrite value_opp. destruct (strict f); cbn [negb]; lra. Qed.

  Lemma recall_holds known age : Forall holds known -> holds (recall known age).
  Proof.
    intros all. unfold recall. destruct (nth_in_or_default (N.to_nat age) known (Fact pzero false)) as [member | ->].
    - now apply (proj1 (Forall_forall _ _) all).
    - apply zero_holds.
  Qed.

  Lemma times_holds f g : holds f -> holds g -> holds (times f g).
  Proof.
    unfold true_at, times; cbn [side strict]. rewrite value_mul.
    destruct (strict f), (strict g); cbn [andb]; nra.
  Qed.

  Lemma plus_holds f g : holds f -> holds g -> holds (plus f g).
  Proof.
    unfold true_at, plus; cbn [side strict]. rewrite value_add.
    destruct (strict f), (strict g); cbn [orb]; lra.
  Qed.

  Lemma product_holds known a ages : Forall holds known -> holds (product known a ages).
  Proof.
    intros all. apply times_holds.
    - unfold weight_fact. destruct (dpositive a) eqn:sign; [now apply real_positive | apply zero_holds].
    - induction ages; cbn [fold_right]; [| auto using times_holds, recall_holds].
      unfold true_at; cbn [side strict]. rewrite value_one. lra.
  Qed.

  Lemma term_holds known t : Forall holds known -> holds (term_fact known t).
  Proof.
    intros all. destruct t as [| | multiplier up down]; cbn [term_fact].
    - now apply product_holds.
    - apply times_holds; [| now apply product_holds]. unfold true_at; cbn [side strict]. rewrite value_mul. nra.
    - destruct same eqn:opposite; [| apply zero_holds].
      apply (same_value point) in opposite. rewrite value_opp in opposite.
      pose proof (nonnegative _ (recall_holds known up all)). pose proof (nonnegative _ (recall_holds known down all)).
      unfold true_at; cbn [side strict]. rewrite value_mul.
      replace (value point (side (recall known up))) with 0; lra.
  Qed.

  Lemma total_holds known terms : Forall holds known -> holds (total known terms).
  Proof. intros all. induction terms; cbn [total fold_right]; auto using zero_holds, plus_holds, term_holds. Qed.

  Lemma refutes_sound r : forall known, refutes known r = true -> ~ Forall holds known.
  Proof.
    induction r as [terms | goal is_strict of_denial IHdenial rest IHrest]; cbn [refutes];
      intros known [first second]%andb_prop all.
    - pose proof (total_holds known terms all) as positive. unfold true_at in positive.
      rewrite first, (same_value point _ _ second), value_zero in positive. lra.
    - apply (IHrest _ second). constructor; [| exact all].
      apply by_contradiction. intros denial. apply (IHdenial _ first). now constructor.
  Qed.

  Lemma prove_all_sound goals : forall known proofs after,
    prove_all known goals proofs = Some after -> Forall holds known -> Forall holds goals /\ Forall holds after.
  Proof.
    induction goals as [| goal goals IH]; cbn [prove_all]; intros known proofs after proved all.
    - injection proved as <-. auto.
    - destruct proofs as [| proof proofs]; [discriminate |]. destruct refutes eqn:refuted; [| discriminate].
      assert (holds goal) by (apply by_contradiction;
        intros denial; apply (refutes_sound _ _ refuted); now constructor).
      destruct (IH _ _ _ proved); auto.
  Qed.
End Soundness.
