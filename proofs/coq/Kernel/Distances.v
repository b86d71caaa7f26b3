(* exactann/arithmetic/roots.py: a reported distance is NaN, or is the least double at or above the true one. *)
From Flocq Require Import Mult_error.
From Exactann.Kernel Require Export Roots.
From Exactann.Kernel.Generated Require Code.

(* What `Unit.of` gives for a length. *)
Definition is_unit (unit : binary64 * binary64 * binary64 * binary64 * binary64) (length : R) :=
  let '(squared_mantissa, power, inverse) := unit in
  exists mantissa exponent, 0 < mantissa /\ length = mantissa * bpow radix2 exponent /\
    stands_for squared_mantissa (mantissa * mantissa) /\ value power = bpow radix2 exponent /\
    (finite inverse -> value inverse * length = 1).

Lemma scaled_representable x e : representable x -> least_normal <= x * bpow radix2 e ->
  representable (x * bpow radix2 e).
Proof.
  intros X Normal. apply generic_format_FLT_FLX; [eapply Rle_trans; [exact Normal | apply RRle_abs] |].
  now apply mult_bpow_exact_FLX, generic_format_FLX_FLT with (-1074)%Z.
Qed.

Lemma exactly_least r x : finite r -> value r = x -> least_above r x.
Proof. intros F <-. split; [right; split; [exact F | lra] | auto]. Qed.

Lemma scaled_root_is_least root power exponent x : finite root -> brackets (value root) x ->
  value power = bpow radix2 exponent -> (root =? zero)%D || (Code.LEAST_NORMAL <? root * power)%D = true ->
  least_above (root * power) (sqrt x * bpow radix2 exponent).
Proof.
  intros Root Brackets Power Test. pose proof (bpow_gt_0 radix2 exponent). pose proof (bpow_gt_0 radix2 1024).
  assert (F : finite power) by (apply positive_is_finite; lra).
  pose proof (mul_result _ _ Root F) as Product. rewrite Power in Product.
  destruct Brackets as [[Z ->] | [Large [Above Below]]].
  { rewrite Z in Product. apply result_in_range in Product; rewrite ?sqrt_0, Rmult_0_l, ?rnd_0, ?Rabs_R0 in *;
      [now apply exactly_least | easy]. }
  relate (-1022)%Z (-450)%Z. apply orb_prop in Test as [[_ Z]%equals_zero | (_ & _ & Test)%ltb_true]; [lra |].
  assert (Normal : least_normal <= value root * bpow radix2 exponent).
  { rewrite (proj1 (capped_finite Code.LEAST_NORMAL ltac:(constant_is_finite))) in Test.
    assert (least_normal <= value Code.LEAST_NORMAL) by bound_constant Code.LEAST_NORMAL.
    apply Rnot_lt_le. intros Small%Rlt_le%rnd_at_most; [| now apply power_representable].
    assert (least_normal < overflow) by now apply bpow_lt.
    apply result_in_range in Product as [[E _]%capped_finite V]; [lra |]. rewrite Rabs_pos_eq; [lra | nonnegative]. }
  unfold result in Product. rewrite (rnd_exact _ (scaled_representable _ _ (value_representable _) Normal)) in Product.
  assert (Pred : least_normal <= pred (value root)).
  { apply (pred_ge_gt radix2 format); [now apply power_representable | apply value_representable | lra]. }
  pose proof (sqrt_pos x). pose proof (sqrt_sqrt x ltac:(nra)).
  assert (pred (value root) < sqrt x <= value root) as [Lower Upper] by (clear Product; nra).
  assert (Least : forall y, sqrt x * bpow radix2 exponent <= value y -> value root * bpow radix2 exponent <= value y).
  { intros y Y. set (unscaled := value y * bpow radix2 (- exponent)).
    assert (E : value y = unscaled * bpow radix2 exponent) by (unfold unscaled; rewrite bpow_opp; field; lra).
    rewrite E in Y |- *. apply Rmult_le_reg_r in Y; [| easy]. apply Rmult_le_compat_r; [lra |].
    apply Rnot_lt_le. intros Less%(pred_ge_gt radix2 format); [lra | | apply value_representable].
    apply scaled_representable; [apply value_representable | fold unscaled; lra]. }
  destruct Product as [[Finite V] | [Overflows [[] E]]].
  - unfold least_above. rewrite V. split; [right; split; [exact Finite | apply Rmult_le_compat_r; lra] | auto].
  - rewrite E in Test. pose proof (capped_in_range Code.LEAST_NORMAL). cbn [capped] in Test. lra.
  - split; [now left |]. intros y Y%capped_finite L%Least. rewrite Rabs_pos_eq in Overflows; lra.
Qed.

Lemma large_product_is_exact a b product residual : Code.two_product a b = (product, residual) ->
  finite residual ->
  bpow radix2 (-968) <= Rabs (value product) -> value product + value residual = value a * value b.
Proof.
  intros Call F. destruct (two_product_values _ _ _ _ Call F) as (_ & _ & _ & -> & ->). rewrite rnd_abs. intro Large.
  rewrite (rnd_exact (_ - _)); [ring |]. apply product_residual_representable; auto with representable. intros _.
  relate (-969)%Z (-968)%Z. apply Rnot_lt_le. intros Small%Rlt_le%rnd_at_most; [lra | now apply power_representable].
Qed.

Theorem guess_is_the_distance guess square x unit length : stands_for square x -> is_unit unit length ->
  not_negative guess -> Code._is_distance guess square unit = true -> finite guess /\ value guess = sqrt x * length.
Proof.
  destruct square as [[high low] error], unit as [[squared power] inverse].
  intros [_ W] (mantissa & exponent & Mantissa & Length & _ & _ & Inverse) N%not_negative_value.
  unfold Code._is_distance. inline.
  destruct (Code.two_product guess inverse) as [steps lost] eqn:Steps.
  destruct (Code.two_product steps steps) as [new_high new_low] eqn:Square.
  rewrite !andb_true_iff, !equals_zero. intro Tests.
  assert ((finite lost /\ value lost = 0) /\ (finite error /\ value error = 0) /\ isfinite new_high = true /\
          (new_high =? high)%D = true /\ (new_low =? low)%D = true /\ (Code.FLOOR <? new_high)%D = true)
    as (Lost & Error & NewHigh & SameHigh & SameLow & Large) by tauto. clear Tests.
  apply (equals_finite _ _ NewHigh) in SameHigh as [High SameHigh].
  destruct (W High (proj1 Error)) as (Low & _ & Truth%Rabs_le_inv).
  assert (NewLow : finite new_low) by (clear - Low SameLow; now destruct new_low as [| [] | |], low as [| [] | |]).
  apply (equals_finite _ _ NewLow) in SameLow as [_ SameLow].
  assert (Floor : bpow radix2 (-900) <= value new_high).
  { assert (bpow radix2 (-900) <= value Code.FLOOR) by bound_constant Code.FLOOR.
    revert Large. case ltb_spec; [constant_is_finite | exact NewHigh | lra | easy]. }
  relate (-968)%Z (-900)%Z. pose proof (abs_bounds (value new_high)).
  pose proof (large_product_is_exact _ _ _ _ Square NewLow ltac:(lra)) as ExactSquare.
  assert (ExactSteps : value steps + value lost = value guess * value inverse).
  { apply (large_product_is_exact _ _ _ _ Steps (proj1 Lost)), Rnot_lt_le. intros Small%Rabs_lt_inv.
    destruct (two_product_values _ _ _ _ Square NewLow) as (_ & _ & _ & Rounded & _).
    assert (value new_high <= bpow radix2 (-968)); [| lra]. rewrite Rounded.
    apply rnd_at_most; [now apply power_representable |].
    assert (Tiny : bpow radix2 (-968) <= 1) by now apply (bpow_le radix2 _ 0). clear - Small Tiny. nra. }
  destruct (two_product_values _ _ _ _ Steps (proj1 Lost)) as (Guess & One%Inverse & _). split; [exact Guess |].
  assert (Positive : 0 < length) by (rewrite Length; apply Rmult_lt_0_compat; [easy | apply bpow_gt_0]).
  assert (0 < value inverse) by (clear - Positive One; nra). replace x with (value steps * value steps) by lra.
  replace (value steps) with (value guess * value inverse) by lra.
  rewrite sqrt_square, Rmult_assoc, One by nonnegative. ring.
Qed.

Lemma unit_mantissa high low error x : stands_for (high, low, error) x ->
  negb (high =? literal 1 0)%D || negb (low =? zero)%D || negb (error =? zero)%D = false -> x = 1.
Proof.
  rewrite !orb_false_iff, !negb_false_iff, !equals_zero. intros [_ W] [[One Low] Error].
  assert (High : finite high) by (clear - One; now destruct high as [| [] | |]).
  apply (equals_finite _ _ High) in One as [_ One]. rewrite value_one in One.
  destruct (W High (proj1 Error)) as (_ & _ & E%Rabs_le_inv). lra.
Qed.

Theorem distance_is_rounded_up square x unit length : stands_for square x -> is_unit unit length ->
  Code.distance_up square unit = nan \/ least_above (Code.distance_up square unit) (sqrt x * length).
Proof.
  intros Square Unit. pose proof (fun guess => guess_is_the_distance guess _ _ _ _ Square Unit) as Guess.
  destruct unit as [[[[high low] error] power] inverse].
  destruct Unit as (mantissa & exponent & Mantissa & Length & Squared & Power & _).
  assert (N : not_negative power) by (apply positive_not_negative; rewrite Power; apply bpow_gt_0).
  assert (Scaled : forall scaled, stands_for scaled (x * (mantissa * mantissa)) ->
    let root := Code._root_up scaled in
    let distance := if (root =? zero)%D || (Code.LEAST_NORMAL <? root * power)%D then (root * power)%D else nan in
    distance = nan \/ least_above distance (sqrt x * length)).
  { intros scaled [E | [F Brackets]]%root_is_rounded_up; cbv zeta; [rewrite E; now left |].
    destruct (_ || _) eqn:Test; [right | now left].
    replace (sqrt x * length) with (sqrt (x * (mantissa * mantissa)) * bpow radix2 exponent);
      [now apply scaled_root_is_least |].
    rewrite Rmult_comm with (r1 := x), sqrt_mult_alt, sqrt_square, Length by nonnegative. ring. }
  unfold Code.distance_up. inline. destruct (negb _ || _ || _) eqn:NotOne.
  all: destruct (any_lane _); [destruct (Code._is_distance _ _ _) eqn:Test |].
  1, 4: right; apply Guess in Test; [now apply exactly_least | never_negative].
  1, 2: now apply Scaled, multiply_is_right.
  all: apply Scaled; now rewrite (unit_mantissa _ _ _ _ Squared NotOne), Rmult_1_r.
Qed.
