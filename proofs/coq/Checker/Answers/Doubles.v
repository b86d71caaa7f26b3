(** Whether a number is a square root rounded up to a double. In units of 2^-1074, every double is an integer. *)
From Coq Require Import QArith Qreals.
From Exactann.Checker Require Import Vectors Scaling Meaning.
Local Open Scope Z_scope.

Definition units : Z := 2 ^ 1074.    (* in 1 *)
Definition overflow : Z := 2 ^ 2098. (* the number 2^1024, which stands for infinity *)
Definition least_mantissa : Z := 2 ^ 52.

(** [x] is [m] steps, and no double is less than one step below it. The root is that of [square / square_scale]. *)
Definition rounds_up (square square_scale : Z) (x : Q) : bool :=
  let whole := Qnum x * units / denominator x in
  let e := Z.max 0 (Z.log2 (whole - 1) - 52) in
  let step := 2 ^ e in
  let m := whole / step in
  let before := whole - step in
  let target := square * units * units in
  (whole * denominator x =? Qnum x * units) && (0 <=? whole) &&
  ((overflow <=? whole) || (target <=? whole * whole * square_scale)) &&
  ((whole =? 0) ||
   (m * step =? whole) && ((e =? 0) || (least_mantissa <? m)) && (before * before * square_scale <? target)).

Lemma units_positive : 0 < units.
Proof. reflexivity. Qed.

Lemma double_in_units y : double y -> exists m e, m < 2 * least_mantissa /\ 0 <= e /\ m * 2 ^ e < overflow /\
  (y * IZR units = IZR (m * 2 ^ e))%R.
Proof.
  intros (m & e & [Mantissa Exponent] & ->). exists m, (e + 1074).
  assert (Power : forall k, 0 <= k -> IZR (2 ^ k) = powerRZ 2 k).
  { intros k ?. rewrite <- (Z2Nat.id k), <- pow_IZR, pow_powerRZ; easy. }
  split; [unfold least_mantissa; lia|]. split; [lia|]. split.
  - change overflow with (2 ^ 53 * 2 ^ 2045).
    assert (0 < 2 ^ (e + 1074) <= 2 ^ 2045) by (split; [apply Z.pow_pos_nonneg | apply Z.pow_le_mono_r]; lia).
    generalize dependent (2 ^ 2045). generalize (2 ^ (e + 1074)). intros. nia.
  - unfold units. rewrite mult_IZR, !Power, powerRZ_add by (lia || lra). apply Rmult_assoc.
Qed.

Lemma no_double_between m e m' e' : 0 <= e -> 0 <= e' -> e = 0 \/ least_mantissa < m -> m' < 2 * least_mantissa ->
  m * 2 ^ e - 2 ^ e < m' * 2 ^ e' -> m * 2 ^ e <= m' * 2 ^ e'.
Proof.
  intros E E' Normal Mantissa.
  assert (Positive : forall k, 0 <= k -> 0 < 2 ^ k) by (intros; apply Z.pow_pos_nonneg; lia).
  destruct (Z.le_gt_cases e e').
  - replace e' with (e' - e + e) by lia. rewrite Z.pow_add_r, Z.mul_assoc by lia. pose proof (Positive e E) as Step.
    generalize (m' * 2 ^ (e' - e)). intros steps Above. clear - Step Above. assert (m - 1 < steps) by nia. nia.
  - assert (2 * 2 ^ e' <= 2 ^ e) by (rewrite <- Z.pow_succ_r by lia; apply Z.pow_le_mono_r; lia).
    pose proof (Positive e' E'). unfold least_mantissa in *. nia.
Qed.

Global Opaque units overflow.

Theorem rounds_up_sound square square_scale x (d y : R) : 0 < square_scale -> (0 <= d)%R ->
  (IZR square = IZR square_scale * d ^ 2)%R -> rounds_up square square_scale x = true ->
  double y -> (d <= y <-> Q2R x <= y)%R.
Proof.
  unfold rounds_up. set (whole := _ / denominator x). set (e := Z.max _ _). set (m := whole / _).
  assert (E : 0 <= e) by lia. clearbody m e whole. rewrite !andb_true_iff, !orb_true_iff, !andb_true_iff.
  intros Scale%IZR_lt Nonneg Square [[[Exact%Z.eqb_eq Whole%leb_real] Upper] Lower]
    (m' & e' & Mantissa & E' & Finite & Y)%double_in_units.
  pose proof (IZR_lt _ _ units_positive) as Units. set (D := (d * IZR units)%R).
  assert (Target : (IZR (square * units * units) = D * D * IZR square_scale)%R)
    by (rewrite !mult_IZR, Square; unfold D; ring).
  assert (X : (Q2R x * IZR units = IZR whole)%R).
  { apply (f_equal IZR) in Exact. rewrite !mult_IZR in Exact. unfold Q2R, denominator in *.
    apply Rmult_eq_reg_r with (IZR (QDen x)); [rewrite Exact; field|]; now apply not_0_IZR. }
  assert (0 <= D)%R by (unfold D; nra).
  enough (D <= IZR (m' * 2 ^ e') <-> IZR whole <= IZR (m' * 2 ^ e'))%R as [Forth Back]
    by (rewrite <- X, <- Y in *; unfold D in *; clear - Forth Back Units; split; intro; nra).
  clearbody D. clear X Y Square Exact. split; intro Bound.
  - destruct Lower as [->%Z.eqb_eq | [[<-%Z.eqb_eq Normal] Before%ltb_real]]; [lra|].
    apply IZR_le, no_double_between; try lia. apply lt_IZR.
    rewrite Target, !(mult_IZR (_ * _)), (mult_IZR (_ - _)) in Before.
    apply Rmult_lt_reg_r in Before; [nra | exact Scale].
  - destruct Upper as [Over%Z.leb_le | Above%leb_real]; [apply le_IZR in Bound; lia|].
    rewrite Target, !mult_IZR in Above. apply Rmult_le_reg_r in Above; [nra | exact Scale].
Qed.
