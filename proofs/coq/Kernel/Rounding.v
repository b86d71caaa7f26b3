(* Rounding a real number to binary64, with underflow but before overflow. The standard model is here a theorem. *)
From Coq Require Export Reals Lra Lia ZArith Bool.
From Flocq Require Export Core.
From Flocq Require Import Relative Plus_error Mult_error Div_sqrt_error Pff2Flocq.
From Exactann.Kernel Require Double.
Open Scope R_scope.

Notation format := (FLT_exp (-1074) 53).
Definition representable : R -> Prop := generic_format radix2 format.
Definition rnd : R -> R := round radix2 format ZnearestE.

(* The unit roundoff 2^-53 is a numeral, so that bounds are linear. Other powers of two stay symbols. *)
Notation u := (/ 9007199254740992).
Notation eta := (bpow radix2 (-1075)).
Notation least_normal := (bpow radix2 (-1022)).

Lemma bpow_ratio a b : (a <= b)%Z -> bpow radix2 b = IZR (2 ^ (b - a)) * bpow radix2 a.
Proof. intro. rewrite (IZR_Zpower radix2), <- bpow_plus by lia. f_equal. lia. Qed.

(* Note that 2^a is positive, and that 2^b is a numeral times 2^a. *)
Ltac relate a b :=
  let ratio := eval vm_compute in (2 ^ (b - a))%Z in
  pose proof (bpow_gt_0 radix2 a);
  assert (bpow radix2 b = IZR ratio * bpow radix2 a) by (now apply (bpow_ratio a b)).

Lemma half_epsilon : / 2 * bpow radix2 (- (53) + 1) = u.
Proof. simpl. lra. Qed.

Lemma eta_positive : 0 < eta.
Proof. apply bpow_gt_0. Qed.

Lemma abs_bounds x : - Rabs x <= x <= Rabs x.
Proof. apply Rabs_le_inv, Rle_refl. Qed.

Lemma product_bounds x y X Y : Rabs x <= X -> Rabs y <= Y -> - (X * Y) <= x * y <= X * Y.
Proof. intros. apply Rabs_le_inv. rewrite Rabs_mult. apply Rmult_le_compat; auto using Rabs_pos. Qed.

(** Rounding is monotone and odd, and leaves doubles alone. *)

Lemma rnd_definition x : rnd x = round radix2 format ZnearestE x.
Proof. reflexivity. Qed.

Lemma rnd_representable x : representable (rnd x).
Proof. apply generic_format_round; auto with typeclass_instances. Qed.

Lemma rnd_exact x : representable x -> rnd x = x.
Proof. apply round_generic; auto with typeclass_instances. Qed.

Lemma rnd_monotone x y : x <= y -> rnd x <= rnd y.
Proof. apply round_le; auto with typeclass_instances. Qed.

Lemma rnd_0 : rnd 0 = 0.
Proof. apply round_0; auto with typeclass_instances. Qed.

Lemma rnd_opp x : rnd (- x) = - rnd x.
Proof. apply round_NE_opp. Qed.

Lemma rnd_abs x : Rabs (rnd x) = rnd (Rabs x).
Proof. symmetry. apply round_NE_abs; auto with typeclass_instances. Qed.

Lemma rnd_at_least x y : representable x -> x <= y -> x <= rnd y.
Proof. intros X L%rnd_monotone. now rewrite (rnd_exact x) in L. Qed.

Lemma rnd_at_most x y : representable y -> x <= y -> rnd x <= y.
Proof. intros Y L%rnd_monotone. now rewrite (rnd_exact y) in L. Qed.

Lemma rnd_nonnegative x : 0 <= x -> 0 <= rnd x.
Proof. apply rnd_at_least, generic_format_0. Qed.

Lemma power_representable e : (-1074 <= e)%Z -> representable (bpow radix2 e).
Proof. now apply generic_format_FLT_bpow. Qed.

Lemma opp_representable x : representable x -> representable (- x).
Proof. apply generic_format_opp. Qed.

Lemma abs_representable x : representable x -> representable (Rabs x).
Proof. apply generic_format_abs. Qed.

Lemma twice_representable x : representable x -> representable (2 * x).
Proof. intro. rewrite Rmult_comm. now apply (mult_bpow_pos_exact_FLT radix2 (-1074) 53 x 1). Qed.

Create HintDb representable.
Ltac doubles := solve [auto with representable].
#[global] Hint Resolve rnd_representable opp_representable abs_representable twice_representable : representable.

(** The error of one rounding, against the exact result and against the rounded one. A sum does not underflow. *)

Lemma rnd_error x : Rabs (rnd x - x) <= u * Rabs x + eta.
Proof.
  destruct (error_N_FLT radix2 (-1074) 53 eq_refl (fun n => negb (Z.even n)) x) as (e & h & E & H & _ & R).
  rewrite half_epsilon in E. fold (rnd x) in R. rewrite R. relate (-1075)%Z (-1074)%Z.
  pose proof (product_bounds _ _ _ _ E (Rle_refl (Rabs x))). apply Rabs_le_inv in H. apply Rabs_le. lra.
Qed.

Lemma rnd_error_by_result x : Rabs (rnd x - x) <= u * Rabs (rnd x) + eta.
Proof.
  eapply Rle_trans; [apply error_le_half_ulp_round; auto with typeclass_instances |]. fold (rnd x).
  relate (-1075)%Z (-1074)%Z. pose proof (Rabs_pos (rnd x)).
  destruct (Rle_or_lt least_normal (Rabs (rnd x))) as [Normal | Small].
  - apply (ulp_FLT_le radix2 (-1074) 53) in Normal. change (bpow radix2 (1 - 53)) with (/ 4503599627370496) in Normal.
    lra.
  - rewrite ulp_FLT_small; [lra | easy |]. eapply Rlt_le_trans; [exact Small | now apply bpow_le].
Qed.

Lemma sum_error x y : representable x -> representable y -> Rabs (rnd (x + y) - (x + y)) <= u * Rabs (x + y).
Proof.
  intros X Y. destruct (FLT_plus_error_N_ex radix2 (-1074) 53 (fun n => negb (Z.even n)) x y X Y) as (e & E & R).
  fold (rnd (x + y)) in R. rewrite R. apply (fun E => Rle_trans _ _ _ E (u_rod1pu_ro_le_u_ro radix2 53)) in E.
  unfold u_ro in E. rewrite half_epsilon in E.
  pose proof (product_bounds _ _ _ _ E (Rle_refl (Rabs (x + y)))). apply Rabs_le. lra.
Qed.

Lemma sum_error_by_result x y : representable x -> representable y ->
  Rabs (rnd (x + y) - (x + y)) <= u * Rabs (rnd (x + y)).
Proof.
  intros X Y. destruct (FLT_plus_error_N_round_ex radix2 (-1074) 53 (fun n => negb (Z.even n)) x y X Y) as (e & E & R).
  fold (rnd (x + y)) in R. unfold u_ro in E. rewrite half_epsilon in E.
  pose proof (product_bounds _ _ _ _ E (Rle_refl (Rabs (rnd (x + y))))). apply Rabs_le. lra.
Qed.

Lemma small_sum_exact x y : representable x -> representable y -> 0 <= x + y -> rnd (x + y) < least_normal ->
  rnd (x + y) = x + y.
Proof.
  intros X Y Positive Small. apply rnd_exact, FLT_format_plus_small; try easy. rewrite Rabs_pos_eq by easy.
  apply Rle_trans with least_normal; [| now apply bpow_le].
  apply Rnot_lt_le. intros Large%Rlt_le%rnd_at_least; [lra | now apply power_representable].
Qed.

Lemma normal_error x : least_normal <= x -> x * (1 - u) <= rnd x <= x * (1 + u).
Proof.
  intro X. pose proof (bpow_gt_0 radix2 (-1022)).
  pose proof (relative_error_N_FLT radix2 (-1074) 53 eq_refl (fun n => negb (Z.even n)) x) as E.
  rewrite half_epsilon, (Rabs_pos_eq x) in E by lra. apply E, Rabs_le_inv in X. fold (rnd x) in X. lra.
Qed.

(* The same bounds without Rabs, for terms that are not negative. *)

Lemma rnd_bounds x : 0 <= x -> 0 <= rnd x /\ x * (1 - u) - eta <= rnd x <= x * (1 + u) + eta.
Proof.
  intro X. pose proof (rnd_error x) as E%Rabs_le_inv. rewrite Rabs_pos_eq in E by easy.
  pose proof (rnd_nonnegative x X). lra.
Qed.

Lemma sum_bounds x y : representable x -> representable y -> 0 <= x + y ->
  0 <= rnd (x + y) /\ (x + y) * (1 - u) <= rnd (x + y) <= (x + y) * (1 + u).
Proof.
  intros X Y S. pose proof (sum_error x y X Y) as E%Rabs_le_inv. rewrite Rabs_pos_eq in E by easy. lra.
Qed.

Ltac nonnegative :=
  solve [ assumption |
    lazymatch goal with
    | |- 0 <= Rabs _ => apply Rabs_pos
    | |- 0 <= bpow _ _ => apply bpow_ge_0
    | |- 0 <= rnd _ => apply rnd_nonnegative; nonnegative
    | |- 0 <= ?x * ?x => apply Rle_0_sqr
    | |- 0 <= _ * _ => apply Rmult_le_pos; nonnegative
    | |- 0 <= _ + _ => apply Rplus_le_le_0_compat; nonnegative
    end | lra ].

(* Name each rounded term of the goal, innermost first, and note its bounds. No such term may be negative. *)
Ltac bound_roundings :=
  repeat match goal with |- context [rnd ?x] =>
    lazymatch x with context [rnd _] => fail | _ => idtac end;
    let r := fresh "r" in let B := fresh "Bounds" in
    first [ lazymatch x with ?a + ?b =>
              pose proof (sum_bounds a b ltac:(doubles) ltac:(doubles)
                            ltac:(nonnegative)) as B end
          | pose proof (rnd_bounds x ltac:(nonnegative)) as B ];
    pose proof (rnd_representable x); set (r := rnd x) in *; clearbody r; destruct B as [? B]
  end.

(** Residuals that are doubles. *)

Lemma two_sum_identity x y : representable x -> representable y ->
  let total := rnd (x + y) in let from_y := rnd (total - x) in
  total + rnd (rnd (x - rnd (total - from_y)) + rnd (y - from_y)) = x + y.
Proof.
  apply (TwoSum_correct (-1074) 53); try easy.
  intro n. now rewrite Z.even_opp, Z.even_add; destruct (Z.even n).
Qed.

Lemma product_residual_representable x y : representable x -> representable y ->
  (x * y <> 0 -> bpow radix2 (-969) <= Rabs (x * y)) -> representable (x * y - rnd (x * y)).
Proof.
  intros X Y Large. rewrite <- Ropp_minus_distr.
  apply opp_representable, (mult_error_FLT radix2 (-1074) 53); auto with typeclass_instances.
Qed.

Lemma sqrt_bounds x : representable x -> sqrt x * (1 - u) <= rnd (sqrt x) <= sqrt x * (1 + u).
Proof.
  intro X. destruct (sqrt_error_N_FLT_ex radix2 53 (fun n => negb (Z.even n)) eq_refl (-1074) ltac:(easy) x X)
    as (e & E & R).
  fold (rnd (sqrt x)) in R. rewrite R.
  assert (Rabs e <= u) as Small%Rabs_le_inv.
  { rewrite <- half_epsilon. eapply Rle_trans; [exact E |].
    eapply Rle_trans; [apply om1ds1p2u_ro_le_u_rod1pu_ro | apply (u_rod1pu_ro_le_u_ro radix2 53)]. }
  pose proof (sqrt_pos x). nra.
Qed.
