(** Replays a lemma line by line. [replay_sound] turns a script that checks into the statement that it means.

    A script is not trusted: each theorem in Generated/ is stated in Coq's own real arithmetic, without it. *)

From Coq Require Import Reals ZArith List Bool Lra.
From Exactann.Lemmas Require Import Polynomials Identities Expressions.
Open Scope R_scope.

(** A relation, and a polynomial with the sign of lhs − rhs:
    (lhs − rhs)·[times_gap]·[bases] = [gap]·[times_polynomial].
    The two integers and the known facts [bases] must be positive. *)
Record relation := Relation {
  lhs : expression; comparison : sign; rhs : expression;
  gap : list monomial; times_gap : Z; bases : list N; times_polynomial : Z
}.

Inductive line :=
| Given (r : relation)
| Known (r : relation)
| Have (r : relation) (proofs : list refutation)
| Show (r : relation) (proofs : list refutation)
  (* The factors are proved positive, and x·multiplier = scale·factors. *)
| Nonzero (x : expression) (multiplier : list monomial) (scale : Z) (factors : list (list monomial))
  (proofs : list refutation).

Definition relation_holds point r := compares (comparison r) (eval point (lhs r)) (eval point (rhs r)).

Fixpoint meaning point script : Prop :=
  match script with
  | nil => True
  | Given r :: rest => relation_holds point r -> meaning point rest
  | Show r _ :: rest => relation_holds point r /\ meaning point rest
  | Nonzero x _ _ _ _ :: rest => eval point x <> 0 /\ meaning point rest
  | (Known _ | Have _ _) :: rest => meaning point rest
  end.

(** The facts about vectors that a script recalls. Its theorem has to prove them. *)
Fixpoint recalled point script : Prop :=
  match script with
  | nil => True
  | Known r :: rest => relation_holds point r /\ recalled point rest
  | _ :: rest => recalled point rest
  end.

Definition relation_facts r := facts_of (comparison r) (of_monomials (gap r)).

Definition gap_is_right known nonzero r : bool :=
  let x := Sub (lhs r) (rhs r) in
  let q := cleared x in
  let left := product known (Dyadic (times_gap r) 0) (bases r) in
  let right := product known (Dyadic (times_polynomial r) 0) nil in
  defined nonzero x && strict left && strict right &&
  same (pmul (top q) (side left)) (pmul (pmul (of_monomials (gap r)) (side right)) (bottom q)).

Definition divisor_is_right known nonzero x multiplier scale count : bool :=
  let q := cleared x in
  let positive := product known (Dyadic scale 0) (map N.of_nat (seq 0 count)) in
  defined nonzero x && strict positive &&
    same (pmul (top q) (of_monomials multiplier)) (pmul (side positive) (bottom q)).

Fixpoint replay known nonzero script : bool :=
  match script with
  | nil => true
  | (Given r | Known r) :: rest => gap_is_right known nonzero r && replay (rev (relation_facts r) ++ known) nonzero rest
  | (Have r proofs | Show r proofs) :: rest =>
      match prove_all known (relation_facts r) proofs with
      | Some after => gap_is_right known nonzero r && replay after nonzero rest
      | None => false
      end
  | Nonzero x multiplier scale factors proofs :: rest =>
      match prove_all known (map (fun factor => Fact (of_monomials factor) true) factors) proofs with
      | Some after =>
          divisor_is_right after nonzero x multiplier scale (length factors) &&
            replay after (top (cleared x) :: nonzero) rest
      | None => false
      end
  end.

Section Soundness.
  Variable point : list R.
  Notation all_hold := (Forall (true_at point)).
  Notation all_nonzero := (Forall (fun p => value point p <> 0)).

  Lemma product_positive known a ages :
    all_hold known -> strict (product known a ages) = true -> value point (side (product known a ages)) > 0.
  Proof.
    intros all is_strict. pose proof (product_holds point known a ages all) as holds.
    unfold true_at in holds. now rewrite is_strict in holds.
  Qed.

  Lemma gap_sound known nonzero r : all_hold known -> all_nonzero nonzero ->
    gap_is_right known nonzero r = true -> all_hold (relation_facts r) <-> relation_holds point r.
  Proof.
    intros all divisors [[[is_defined left_positive]%andb_prop right_positive]%andb_prop identity]%andb_prop.
    apply (product_positive _ _ _ all) in left_positive, right_positive.
    destruct (cleared_sound point nonzero divisors _ is_defined) as [below above].
    apply (same_value point) in identity. rewrite !value_mul, above in identity. cbn [eval] in identity.
    apply facts_of_sound with (1 := Rdiv_lt_0_compat _ _ left_positive right_positive).
    apply Rmult_eq_reg_r with (2 := below), Rmult_eq_reg_r with (2 := Rgt_not_eq _ _ right_positive).
    field_simplify; lra.
  Qed.

  Lemma divisor_sound known nonzero x multiplier scale count : all_hold known -> all_nonzero nonzero ->
    divisor_is_right known nonzero x multiplier scale count = true ->
    value point (top (cleared x)) <> 0 /\ eval point x <> 0.
  Proof.
    intros all divisors [[is_defined positive]%andb_prop identity]%andb_prop.
    apply (product_positive _ _ _ all) in positive.
    destruct (cleared_sound point nonzero divisors _ is_defined) as [below above].
    apply (same_value point) in identity. rewrite !value_mul in identity.
    assert (value point (top (cleared x)) <> 0) as numerator.
    { intros zero. rewrite zero, Rmult_0_l in identity. symmetry in identity. apply Rmult_integral in identity. lra. }
    split; [exact numerator |]. intros zero. rewrite zero in above. lra.
  Qed.

  Lemma replay_keeps_truth script : forall known nonzero, all_hold known -> all_nonzero nonzero ->
    replay known nonzero script = true -> recalled point script -> meaning point script.
  Proof.
    induction script as [| line rest IH]; [easy |]. intros known nonzero all divisors.
    assert (forall r, gap_is_right known nonzero r = true -> relation_holds point r ->
      all_hold (rev (relation_facts r) ++ known)) as assumed.
    { intros r right holds. apply Forall_app. split; [| exact all]. now apply Forall_rev, (gap_sound known nonzero). }
    destruct line as [r | r | r proofs | r proofs | x multiplier scale factors proofs]; cbn [replay recalled meaning].
    3-5: destruct prove_all eqn:proved; [| discriminate];
      destruct (prove_all_sound point _ _ _ _ proved all) as [goals after].
    all: intros [right checks]%andb_prop.
    - eauto.
    - intros [holds others]. eauto.
    - eauto.
    - split; [now apply (gap_sound known nonzero) | eauto].
    - destruct (divisor_sound _ _ _ _ _ _ after divisors right). split; [assumption |].
      eapply IH with (3 := checks); auto.
  Qed.

  Theorem replay_sound script : replay nil nil script = true -> recalled point script -> meaning point script.
  Proof. now apply replay_keeps_truth. Qed.
End Soundness.
