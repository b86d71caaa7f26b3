(* From doubles to real numbers. A finite result has finite operands and is the rounded exact result, so a proof
   starts from what the code has tested to be finite, and works back. *)
From Flocq Require Import BinarySingleNaN.
From Exactann.Kernel Require Export Rounding Double.

Notation overflow := (bpow radix2 1024).
Notation zero := (literal 0 0).

Lemma value_representable x : representable (value x).
Proof. apply (generic_format_B2R 53 1024). Qed.
#[global] Hint Resolve value_representable : representable.

Lemma value_in_range x : Rabs (value x) <= overflow - bpow radix2 971.
Proof. now apply (abs_B2R_le_emax_minus_prec 53 1024). Qed.

Lemma rnd_in_range x : Rabs x <= overflow - bpow radix2 971 + bpow radix2 969 -> Rabs (rnd x) < overflow.
Proof.
  intro X. assert (Top : representable overflow) by now apply power_representable.
  assert (Largest : pred radix2 format overflow = overflow - bpow radix2 971) by apply pred_bpow.
  relate 969%Z 971%Z. rewrite rnd_abs. apply Rle_lt_trans with (pred radix2 format overflow); [| lra].
  apply round_N_le_midp; [| apply generic_format_pred | rewrite succ_pred, Largest]; auto with typeclass_instances. lra.
Qed.

(** The arithmetic operations. On finite operands, each gives the rounded result or else an infinity. *)

Definition result (z : binary64) (exact : R) :=
  finite z /\ value z = rnd exact \/ overflow <= Rabs (rnd exact) /\ exists sign, z = B754_infinity sign.

Ltac read_result Correct :=
  revert Correct; cbv zeta; case Rlt_bool_spec; intros Range Correct; [left | right; split; [exact Range |]].

Lemma overflow_is_infinite (z : binary64) s : B2SF z = binary_overflow 53 1024 mode_NE s -> z = B754_infinity s.
Proof. intro E. now apply B2SF_inj. Qed.

Lemma add_result x y : finite x -> finite y -> result (x + y) (value x + value y).
Proof.
  intros X Y. pose proof (Bplus_correct 53 1024 _ _ mode_NE x y X Y) as C. read_result C; [easy |].
  eexists. apply overflow_is_infinite, C.
Qed.

Lemma sub_result x y : finite x -> finite y -> result (x - y) (value x - value y).
Proof.
  intros X Y. pose proof (Bminus_correct 53 1024 _ _ mode_NE x y X Y) as C. read_result C; [easy |].
  eexists. apply overflow_is_infinite, C.
Qed.

Lemma mul_result x y : finite x -> finite y -> result (x * y) (value x * value y).
Proof.
  unfold finite, isfinite. intros X Y. pose proof (Bmult_correct 53 1024 _ _ mode_NE x y) as C. rewrite X, Y in C.
  read_result C; [easy |]. eexists. apply overflow_is_infinite, C.
Qed.

Lemma fma_result x y z : finite x -> finite y -> finite z -> result (fma x y z) (value x * value y + value z).
Proof.
  intros X Y Z. pose proof (Bfma_correct 53 1024 _ _ mode_NE x y z X Y Z) as C. read_result C; [easy |].
  eexists. apply overflow_is_infinite, C.
Qed.

Lemma finite_result z exact : result z exact -> finite z -> value z = rnd exact.
Proof. now intros [[_ E] | (_ & s & ->)]. Qed.

Lemma result_in_range z exact : result z exact -> Rabs (rnd exact) < overflow -> finite z /\ value z = rnd exact.
Proof. intros [F | [Large _]] Small; [exact F | lra]. Qed.

Lemma add_finite x y : finite (x + y) -> finite x /\ finite y /\ value (x + y) = rnd (value x + value y).
Proof.
  intro F. assert (finite x /\ finite y) as [X Y] by now destruct x as [| [] | |], y as [| [] | |].
  auto using finite_result, add_result.
Qed.

Lemma sub_finite x y : finite (x - y) -> finite x /\ finite y /\ value (x - y) = rnd (value x - value y).
Proof.
  intro F. assert (finite x /\ finite y) as [X Y] by now destruct x as [| [] | |], y as [| [] | |].
  auto using finite_result, sub_result.
Qed.

Lemma mul_finite x y : finite (x * y) -> finite x /\ finite y /\ value (x * y) = rnd (value x * value y).
Proof.
  intro F. assert (finite x /\ finite y) as [X Y] by now destruct x, y.
  auto using finite_result, mul_result.
Qed.

Lemma fma_finite x y z : finite (fma x y z) ->
  finite x /\ finite y /\ finite z /\ value (fma x y z) = rnd (value x * value y + value z).
Proof.
  intro F. assert (finite x /\ finite y /\ finite z) as (X & Y & Z).
  { destruct x, y, z; try discriminate F; try (repeat split; reflexivity); cbn in F; now destruct Bool.eqb. }
  repeat split; auto using finite_result, fma_result.
Qed.

Lemma value_neg x : value (- x) = - value x.
Proof. apply B2R_Bopp. Qed.

Lemma value_abs x : value (abs x) = Rabs (value x).
Proof. apply B2R_Babs. Qed.

Lemma value_sqrt x : value (square_root x) = rnd (sqrt (value x)).
Proof. apply (Bsqrt_correct 53 1024). Qed.

Lemma neg_finite x : finite (- x) <-> finite x.
Proof. now destruct x. Qed.

Lemma abs_finite x : finite (abs x) <-> finite x.
Proof. now destruct x. Qed.

Lemma sqrt_finite x : finite (square_root x) -> finite x.
Proof. unfold finite, isfinite, square_root. rewrite (proj1 (proj2 (Bsqrt_correct 53 1024 _ _ mode_NE x))).
  now destruct x. Qed.

Lemma sqrt_of_positive x : 0 < value x -> finite (square_root x).
Proof.
  unfold finite, isfinite, square_root. rewrite (proj1 (proj2 (Bsqrt_correct 53 1024 _ _ mode_NE x))).
  unfold value. destruct x as [| | | [] m e B]; try (simpl; lra). now intros P%gt_0_F2R.
Qed.

(* Given `finite e`, note that each part of e is finite, and write the values of all of them with `rnd`. *)
Ltac to_reals F :=
  let X := fresh "Finite" in let Y := fresh "Finite" in let Z := fresh "Finite" in let E := fresh in
  let binary rule := destruct (rule F) as (X & Y & E); rewrite ?E in *; clear E; to_reals X; to_reals Y in
  lazymatch type of F with
  | finite (?x + ?y) => binary (add_finite x y)
  | finite (?x - ?y) => binary (sub_finite x y)
  | finite (?x * ?y) => binary (mul_finite x y)
  | finite (fma ?x ?y ?z) =>
      destruct (fma_finite x y z F) as (X & Y & Z & E); rewrite ?E in *; clear E; to_reals X; to_reals Y; to_reals Z
  | finite (- ?x) => pose proof (proj1 (neg_finite x) F) as X; rewrite ?(value_neg x) in *; to_reals X
  | finite (abs ?x) => pose proof (proj1 (abs_finite x) F) as X; rewrite ?(value_abs x) in *; to_reals X
  | finite (square_root ?x) => pose proof (sqrt_finite x F) as X; rewrite ?(value_sqrt x) in *; to_reals X
  | _ => idtac
  end.

(** Constants. *)

Lemma literal_value m e : ((Z.abs m <? 2 ^ 53) && (-1074 <=? e) && (e <=? 971))%Z = true ->
  finite (literal m e) /\ value (literal m e) = IZR m * bpow radix2 e.
Proof.
  intros [[M%Z.ltb_lt Low%Z.leb_le]%andb_prop High%Z.leb_le]%andb_prop.
  pose proof (binary_normalize_correct 53 1024 _ _ mode_NE m e false) as C. cbv zeta in C.
  rewrite round_generic, Rlt_bool_true in C; [easy | | auto with typeclass_instances |].
  - apply F2R_lt_bpow. eapply Z.lt_le_trans; [exact M |]. apply (Zpower_le radix2). cbn [Fexp]. lia.
  - apply (generic_format_FLT radix2 (-1074) 53). now exists (Float radix2 m e).
Qed.

Lemma value_zero : value zero = 0.
Proof. reflexivity. Qed.

Lemma value_one : value (literal 1 0) = 1.
Proof. rewrite (proj2 (literal_value 1 0 eq_refl)). apply Rmult_1_r. Qed.

Lemma value_two : value (literal 2 0) = 2.
Proof. rewrite (proj2 (literal_value 2 0 eq_refl)). apply Rmult_1_r. Qed.

(* These prove `finite c`, and a linear bound on `value c`, for a generated constant. *)
Ltac constant_is_finite := now apply literal_value.
Ltac bound_literal :=
  match goal with |- context [literal ?m ?e] =>
    rewrite (proj2 (literal_value m e eq_refl)); first [lra | simpl bpow; lra] end.
Ltac bound_constant c := unfold c; bound_literal.
