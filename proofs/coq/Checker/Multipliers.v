(** The rule for multipliers, and its closed form for one multiplier: a hint. The site is at the origin. *)
From Exactann.Checker Require Import Vectors Tables Fans Rows.

Lemma quadratic_nonneg mu nu r q : 0 <= mu -> 0 <= nu -> norm2 r <= 4 * mu * nu -> 0 <= mu * norm2 q + nu + dot r q.
Proof.
  intros [Positive | <-] Nu Small; rewrite dot_comm.
  - pose proof (gram (2 * mu) q (-1) r). nra.
  - pose proof (norm2_nonneg r). rewrite norm2_zero; lra.
Qed.

Definition holds_everywhere (row : zvector) : bool :=
  match row with
  | mu :: nu :: r => (0 <=? mu) && (0 <=? nu) && (znorm2 r <=? 4 * mu * nu)
  | _ => false
  end%Z.

Lemma holds_everywhere_sound row q : holds_everywhere row = true -> holds row (lift q).
Proof.
  destruct row as [|mu [|nu r]]; try easy. unfold holds_everywhere, holds, lift.
  rewrite !andb_true_iff, !leb_real. autorewrite with real. intros [[Mu Nu] Small].
  pose proof (quadratic_nonneg _ _ _ q Mu Nu Small). simpl. lra.
Qed.

(** * Multipliers *)

Section Multipliers.
Variables (a a' : weight) (entries : table zvector).

(** Takes each term's multiple of G(t) from the row. The factor [below a] puts G and H over one denominator. *)
Fixpoint subtract_terms (terms : list (Z * Z)) (row : zvector) : bool :=
  match terms with
  | [] => holds_everywhere row
  | (position, numerator) :: terms =>
      match lookup entries position with
      | Some t => (0 <=? numerator) && subtract_terms terms (zminus row (ztimes (numerator * below a) (halfspace a' t)))
      | None => false
      end
  end%Z.

Definition test_multipliers (b : zvector) (denominator : Z) (terms : list (Z * Z)) : bool :=
  ((0 <? denominator) && subtract_terms terms (ztimes (denominator * below a') (halfspace a b)))%Z.

Theorem test_multipliers_sound b denominator terms q : proper a -> proper a' ->
  (forall i t, lookup entries i = Some t -> holds (halfspace a' t) (lift q)) ->
  test_multipliers b denominator terms = true -> holds (halfspace a b) (lift q).
Proof.
  unfold proper. intros Proper Proper' Stuck [Positive%ltb_real Passed]%andb_true_iff.
  assert (Sound : forall row, subtract_terms terms row = true -> holds row (lift q)).
  { clear Passed. induction terms as [|[position numerator] terms IH]; intro row; [apply holds_everywhere_sound|].
    cbn [subtract_terms]. destruct (lookup entries position) as [t|] eqn:Entry; [|easy].
    intros [Numerator%leb_real Rest%IH]%andb_true_iff. apply Stuck in Entry.
    unfold holds in *. autorewrite with real in Rest. expand.
    assert (0 <= IZR numerator * IZR (below a)) by nra. nra. }
  apply Sound in Passed. unfold holds in *. autorewrite with real in Passed. expand.
  assert (0 < IZR denominator * IZR (below a')) by nra. nra.
Qed.
End Multipliers.

(** * Hints *)

(** [A] is 1 / (1 + eps)^2 and [A'] is 1 / (1 + step)^2. *)
Lemma one_multiplier A A' b t q :
  let X := norm2 (minus b t) in let T := A * norm2 t in let B := A' * norm2 b in
  0 < A -> 0 < A' -> 0 < T -> 0 <= B - T - X -> 4 * T * X <= (B - T - X) * (B - T - X) ->
  A' * norm2 q <= norm2 (minus q t) -> A * norm2 q <= norm2 (minus q b).
Proof.
  intros X T B PositiveA PositiveA' PositiveT Gap Discriminant Stuck.
  assert (Length : 0 < norm2 t) by (unfold T in *; nra).
  assert (NonnegX : 0 <= X) by apply norm2_nonneg.
  destruct NonnegX as [Apart | Same].
  2: { (* b is t. *)
       pose proof (norm2_zero _ (eq_sym Same)) as Equal. pose proof (Equal q). pose proof (Equal b).
       pose proof (Equal t).
       pose proof (dot_comm b t). pose proof (norm2_nonneg q). rewrite norm2_minus in *.
       assert (Norms : norm2 b = norm2 t) by (expand; lra). assert (dot q b = dot q t) by (expand; lra).
       assert (A <= A') by (unfold B, T in Gap; rewrite Norms in Gap; nra). nra. }
  (* The best multiplier, and what it leaves of H(b). *)
  set (lambda := (B + T - X) / (2 * A' * norm2 t)).
  set (mu := 1 - A - lambda * (1 - A')). set (nu := norm2 b - lambda * norm2 t).
  set (r := times (-2) (minus b (times lambda t))).
  assert (Lambda : 0 < lambda) by (apply Rdiv_lt_0_compat; nra).
  assert (Nu : 0 < nu).
  { replace nu with ((B - T + X) / (2 * A')) by (unfold nu, lambda, B; field; lra). apply Rdiv_lt_0_compat; lra. }
  assert (Small : norm2 r <= 4 * mu * nu).
  { assert (Slack : (4 * mu * nu - norm2 r) * (A' * norm2 t) = (B - T - X) * (B - T - X) - 4 * T * X).
    { unfold r. rewrite norm2_times, norm2_minus, norm2_times, dot_times_r.
      unfold mu, nu, lambda, B, T, X. rewrite norm2_minus. field. lra. }
    apply Rmult_le_reg_r with (A' * norm2 t); [nra | lra]. }
  assert (Mu : 0 <= mu) by (apply Rmult_le_reg_r with (1 := Nu); pose proof (norm2_nonneg r); lra).
  pose proof (quadratic_nonneg mu nu r q Mu (Rlt_le _ _ Nu) Small) as Rest.
  pose proof (Rmult_le_compat_l _ _ _ (Rlt_le _ _ Lambda) Stuck) as Multiple.
  rewrite norm2_minus in *. rewrite dot_comm in Rest. unfold mu, nu, r in Rest. clear - Rest Multiple. expand. lra.
Qed.

(** Takes the squares of [|b|], [|t|] and [|b - t|]. X, T and B are all times [below a * below a']. *)
Definition test_hint (a a' : weight) (bb tt bt : Z) : bool :=
  (let X := below a * below a' * bt in
   let T := (below a - above a) * below a' * tt in
   let B := (below a' - above a') * below a * bb in
   let gap := B - T - X in
   (0 <? T) && (0 <=? gap) && (4 * T * X <=? gap * gap))%Z.

Definition shrink (a : weight) : R := 1 - IZR (above a) / IZR (below a).

Lemma shrink_spec a : proper a -> 0 < shrink a /\ IZR (below a) - IZR (above a) = IZR (below a) * shrink a.
Proof.
  intros [? ?]. assert (IZR (below a) - IZR (above a) = IZR (below a) * shrink a) by (unfold shrink; field; lra).
  split; nra.
Qed.

Lemma halfspace_holds a b q : proper a ->
  holds (halfspace a b) (lift q) <-> shrink a * norm2 q <= norm2 (minus q (real b)).
Proof.
  intro Proper. unfold holds. rewrite halfspace_lift. destruct (shrink_spec a Proper) as [_ ->], Proper.
  rewrite Rmult_assoc. split; nra.
Qed.

Theorem test_hint_sound a a' b t bb tt bt q : proper a -> proper a' ->
  IZR bb = norm2 (real b) -> IZR tt = norm2 (real t) -> IZR bt = norm2 (minus (real b) (real t)) ->
  test_hint a a' bb tt bt = true -> holds (halfspace a' t) (lift q) -> holds (halfspace a b) (lift q).
Proof.
  intros Proper Proper' BB TT BT. unfold test_hint.
  rewrite !andb_true_iff, !leb_real, ltb_real, !halfspace_holds by auto.
  autorewrite with real. rewrite BB, TT, BT.
  destruct (shrink_spec a Proper) as [Shrink ->], (shrink_spec a' Proper') as [Shrink' ->].
  assert (Factor : 0 < IZR (below a) * IZR (below a')) by (destruct Proper, Proper'; nra).
  intros [[Positive Gap] Discriminant]. apply one_multiplier; auto.
  - apply Rmult_lt_reg_l with (1 := Factor). lra.
  - apply Rmult_le_reg_l with (1 := Factor). lra.
  - do 2 apply Rmult_le_reg_l with (1 := Factor). lra.
Qed.
