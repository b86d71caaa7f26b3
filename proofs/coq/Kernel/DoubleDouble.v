(* exactann/arithmetic/double_double.py: sums and products of double-doubles are right, whatever underflows or
   overflows. *)
From Exactann.Kernel Require Export ErrorFree.
From Exactann.Kernel.Generated Require Code.

(* A double-double whose high part or error is infinite or NaN says nothing: it stands for every number. *)
Definition stands_for (w : binary64 * binary64 * binary64) (x : R) :=
  let '(high, low, error) := w in
  not_negative error /\
  (finite high -> finite error ->
   finite low /\ rnd (value high + value low) = value high /\ Rabs (x - value high - value low) <= value error).

Lemma double_stands_for_itself x : stands_for (x, zero, zero) (value x).
Proof.
  split; [never_negative |]. intros _ _. rewrite value_zero, Rplus_0_r.
  repeat split; [apply rnd_exact, value_representable | apply Rabs_le; lra].
Qed.

Lemma low_is_small high low : rnd (value high + value low) = value high -> Rabs (value low) <= u * Rabs (value high).
Proof.
  intro E. pose proof (sum_error_by_result _ _ (value_representable high) (value_representable low)) as B.
  rewrite E, Rabs_minus_sym in B. now replace (value high + value low - value high) with (value low) in B by ring.
Qed.

(* The last step of both operations makes the high part the rounded sum of the two parts. *)
Lemma renormalise big small high low error x : Code.two_sum big small = (high, low) ->
  finite high -> Rabs (value small) <= bpow radix2 1000 -> Rabs (x - value big - value small) <= value error ->
  finite low /\ rnd (value high + value low) = value high /\ Rabs (x - value high - value low) <= value error.
Proof.
  intros Call High Small Error. pose proof (two_sum_stays_finite _ _ _ _ Call High Small) as Low.
  destruct (two_sum_is_exact _ _ _ _ Call Low) as (_ & _ & _ & Rounded & Exact).
  rewrite Exact, Rounded at 1. repeat split; [exact Low |].
  now replace (x - value high - value low) with (x - value big - value small) by lra.
Qed.

Lemma rnd_size x : Rabs (rnd x) <= 2 * Rabs x + eta.
Proof. rewrite rnd_abs. pose proof (Rabs_pos x) as P. pose proof (rnd_bounds _ P). lra. Qed.

Lemma slack_is_ample : 1 + 16 * u <= value Code.TALLY_SLACK.
Proof. bound_constant Code.TALLY_SLACK. Qed.

(** Addition. Its tally has no floor: a sum too small to be scaled up by the slack has not been rounded at all. *)

Lemma add_tally a b c d slack : representable a -> representable b -> representable c -> representable d ->
  0 <= a -> 0 <= b -> 0 <= c -> 0 <= d -> 1 + 16 * u <= slack ->
  a + b + c + d <= rnd (rnd (rnd (a + b) + rnd (c + d)) * slack).
Proof.
  intros A B C D PA PB PC PD Slack.
  pose proof (sum_bounds a b A B ltac:(lra)) as Left. pose proof (sum_bounds c d C D ltac:(lra)) as Right.
  pose proof (sum_bounds _ _ (rnd_representable (a + b)) (rnd_representable (c + d)) ltac:(lra)) as Total.
  set (total := rnd (rnd (a + b) + rnd (c + d))) in *.
  assert (total * (1 + 16 * u) <= total * slack) by (apply Rmult_le_compat_l; lra).
  destruct (Rle_or_lt least_normal total) as [Normal | Small].
  - pose proof (normal_error (total * slack) ltac:(lra)). lra.
  - assert (total = rnd (a + b) + rnd (c + d)) by (apply small_sum_exact; auto with representable; lra).
    assert (rnd (a + b) = a + b) by (apply small_sum_exact; auto; lra).
    assert (rnd (c + d) = c + d) by (apply small_sum_exact; auto; lra).
    pose proof (rnd_at_least total (total * slack) (rnd_representable _) ltac:(lra)). lra.
Qed.

Theorem add_is_right a b x y : stands_for a x -> stands_for b y -> stands_for (Code.add a b) (x + y).
Proof.
  destruct a as [[a_high a_low] a_error], b as [[b_high b_low] b_error]. intros [NA A] [NB B]. unfold Code.add. inline.
  destruct (Code.two_sum a_high b_high) as [highs carry] eqn:Highs.
  destruct (Code.two_sum a_low b_low) as [lows dropped] eqn:Lows.
  destruct (Code.two_sum lows carry) as [rest also_dropped] eqn:Rest.
  destruct (Code.two_sum highs rest) as [high low] eqn:Last.
  split; [never_negative |]. intros High Error. apply (renormalise _ _ _ _ _ _ Last High); to_reals Error.
  all: destruct (two_sum_is_exact _ _ _ _ Rest) as (_ & Carry & _ & RoundedRest & ExactRest); [assumption |].
  all: destruct (two_sum_is_exact _ _ _ _ Lows) as (_ & _ & _ & RoundedLows & ExactLows); [assumption |].
  all: destruct (two_sum_is_exact _ _ _ _ Highs Carry) as (AH & BH & _ & RoundedHighs & ExactHighs).
  all: destruct A as (_ & AL%low_is_small & AE%Rabs_le_inv), B as (_ & BL%low_is_small & BE%Rabs_le_inv);
    try assumption.
  - rewrite <- ExactHighs in RoundedHighs. pose proof (low_is_small _ _ (eq_sym RoundedHighs)).
    pose proof (value_in_range a_high). pose proof (value_in_range b_high). pose proof (value_in_range highs).
    pose proof (rnd_size (value a_low + value b_low)). pose proof (Rabs_triang (value a_low) (value b_low)).
    pose proof (rnd_size (value lows + value carry)). pose proof (Rabs_triang (value lows) (value carry)).
    assert (eta <= bpow radix2 971) by now apply bpow_le. relate 971%Z 1000%Z. relate 971%Z 1024%Z.
    rewrite <- RoundedLows, <- RoundedRest in *. lra.
  - eapply Rle_trans; [| apply add_tally; auto using not_negative_value, Rabs_pos, slack_is_ample with representable].
    pose proof (abs_bounds (value dropped)). pose proof (abs_bounds (value also_dropped)). apply Rabs_le. lra.
Qed.

Theorem subtract_is_right a b x y : stands_for a x -> stands_for b y -> stands_for (Code.subtract a b) (x - y).
Proof.
  destruct b as [[high low] error]. intros A [N B]. unfold Code.subtract. inline. apply add_is_right; [exact A |].
  split; [exact N |]. rewrite !neg_finite, !value_neg, <- Ropp_plus_distr, rnd_opp. intros High Error.
  destruct (B High Error) as (Low & -> & E%Rabs_le_inv). repeat split; [exact Low | apply Rabs_le; lra].
Qed.

(** Multiplication. *)

(* What the product of two double-doubles leaves out, apart from rounding. *)
Lemma product_remainder x a_high a_low a_error y b_high b_low b_error :
  Rabs a_low <= u * Rabs a_high -> Rabs (x - a_high - a_low) <= a_error ->
  Rabs b_low <= u * Rabs b_high -> Rabs (y - b_high - b_low) <= b_error ->
  Rabs (x * y - a_high * b_high - (a_high * b_low + a_low * b_high)) <=
  Rabs (a_low * b_low) + a_error * ((1 + u) * Rabs b_high + b_error) + b_error * ((1 + u) * Rabs a_high).
Proof.
  intros AL%Rabs_le_inv AE BL%Rabs_le_inv BE. pose proof (abs_bounds a_high). pose proof (abs_bounds b_high).
  assert (Y : Rabs y <= (1 + u) * Rabs b_high + b_error) by (apply Rabs_le_inv in BE; apply Rabs_le; lra).
  assert (A : Rabs (a_high + a_low) <= (1 + u) * Rabs a_high) by (apply Rabs_le; lra).
  pose proof (product_bounds _ _ _ _ AE Y). pose proof (product_bounds _ _ _ _ BE A).
  pose proof (abs_bounds (a_low * b_low)). apply Rabs_le. lra.
Qed.

Lemma cross_terms_error p q : Rabs (rnd (p + rnd q) - (p + q)) <= 5 / 2 * u * (Rabs p + Rabs q) + 3 * eta.
Proof.
  pose proof (rnd_error q) as Inner%Rabs_le_inv. pose proof (rnd_error (p + rnd q)) as Outer%Rabs_le_inv.
  pose proof (abs_bounds p). pose proof (abs_bounds q). pose proof eta_positive.
  assert (Rabs (p + rnd q) <= Rabs p + (1 + u) * Rabs q + eta) by (apply Rabs_le; lra). apply Rabs_le. lra.
Qed.

(* `dropped`, `p`, `q` and `lows` are sizes of terms, and `a` and `b` the sizes of the high parts. *)
Definition multiply_tally dropped p q lows a a_error b b_error floor :=
  let rounded := rnd (rnd (value Code.CROSS_ERROR * rnd (rnd p + rnd q)) + rnd lows) in
  let inherited := rnd (rnd (a_error * rnd (b + b_error)) + rnd (b_error * a)) in
  rnd (rnd (rnd (rnd (dropped + rounded) + inherited) + floor) * value Code.TALLY_SLACK).

Lemma multiply_tally_with_floor dropped p q lows a a_error b b_error floor :
  representable dropped -> representable b -> representable b_error -> representable floor ->
  0 <= dropped -> 0 <= p -> 0 <= q -> 0 <= lows -> 0 <= a -> 0 <= a_error -> 0 <= b -> 0 <= b_error ->
    100 * eta <= floor ->
  dropped + 5 / 2 * u * (p + q) + lows + a_error * ((1 + u) * b + b_error) + b_error * ((1 + u) * a) + floor / 2
  <= multiply_tally dropped p q lows a a_error b b_error floor.
Proof.
  intros. unfold multiply_tally. cbv zeta. pose proof eta_positive. pose proof slack_is_ample as Slack.
  assert (Cross : 3 * u <= value Code.CROSS_ERROR) by bound_constant Code.CROSS_ERROR.
  destruct (sum_bounds b b_error) as (? & Size & _); [easy | easy | lra |].
  apply (Rmult_le_compat_l a_error) in Size; [| easy]. set (size := rnd (b + b_error)) in *. clearbody size.
  assert (0 <= a_error * b /\ 0 <= a_error * b_error /\ 0 <= b_error * a) by (repeat split; nonnegative).
  match goal with |- context [_ * rnd (rnd p + rnd q)] => apply (Rmult_le_compat_r (rnd (rnd p + rnd q))) in Cross
    as Scaled end;
    [| nonnegative].
  match goal with |- _ <= rnd (?total * _) =>
    apply Rle_trans with (rnd (total * (1 + 16 * u)));
      [| apply rnd_monotone, Rmult_le_compat_l; [nonnegative | easy]] end.
  revert Scaled. bound_roundings. lra.
Qed.

Lemma sum_is_zero x y : not_negative x -> not_negative y -> (x + y =? zero)%D = true ->
  (x =? zero)%D = true /\ (y =? zero)%D = true.
Proof.
  rewrite !equals_zero. intros X%not_negative_value Y%not_negative_value [F Z]. to_reals F.
  pose proof (sum_bounds _ _ (value_representable x) (value_representable y) ltac:(lra)). repeat split; (easy || lra).
Qed.

Lemma abs_is_zero x : (abs x =? zero)%D = true -> value x = 0.
Proof. intros [_ Z]%equals_zero. rewrite value_abs in Z. now apply Rabs_eq_R0. Qed.

Theorem multiply_is_right a b x y : stands_for a x -> stands_for b y -> stands_for (Code.multiply a b) (x * y).
Proof.
  destruct a as [[a_high a_low] a_error], b as [[b_high b_low] b_error]. intros [NA A] [NB B]. unfold Code.multiply.
  inline.
  destruct (Code.two_product a_high b_high) as [highs carry] eqn:Highs.
  destruct (Code.two_sum carry _) as [rest dropped] eqn:Rest.
  destruct (Code.two_sum highs rest) as [high low] eqn:Last.
  match goal with |- context [if ?test then Code.FLOOR else _] => set (floored := test) end.
  split; [never_negative |]. intros High Error. apply (renormalise _ _ _ _ _ _ Last High); to_reals Error.
  all: destruct (two_sum_is_exact _ _ _ _ Rest) as (Carry & Cross & _ & RoundedRest & ExactRest); [assumption |].
  all: to_reals Cross; destruct (two_product_values _ _ _ _ Highs Carry) as (AH & BH & _ & RoundedHighs & RoundedCarry).
  all: destruct A as (_ & AL%low_is_small & AE), B as (_ & BL%low_is_small & BE); try assumption.
  all: pose proof (cross_terms_error (value a_high * value b_low) (value a_low * value b_high))
    as CrossError%Rabs_le_inv.
  all: set (cross := rnd (value a_high * value b_low + _)) in *.
  - (* Each term of `rest` is about u times the product of the high parts, which is finite. *)
    pose proof (rnd_error_by_result (value a_high * value b_high)) as Residual.
    pose proof (Rabs_triang_inv (value a_high * value b_high) (value highs)).
    pose proof (rnd_size (value a_high * value b_high - value highs)).
    rewrite Rabs_minus_sym, <- RoundedHighs in Residual. rewrite <- RoundedHighs in RoundedCarry.
    rewrite <- RoundedCarry in *.
    apply (Rmult_le_compat_r (Rabs (value b_high))) in AL; [| apply Rabs_pos].
    apply (Rmult_le_compat_l (Rabs (value a_high))) in BL; [| apply Rabs_pos].
    pose proof (abs_bounds (value a_high * value b_low)). pose proof (abs_bounds (value a_low * value b_high)).
    pose proof (abs_bounds (value carry)). pose proof (value_in_range highs). rewrite !Rabs_mult in *.
    assert (eta <= bpow radix2 971) by now apply bpow_le. relate 971%Z 1000%Z. relate 971%Z 1024%Z.
    rewrite RoundedRest, rnd_abs. apply rnd_at_most; [now apply power_representable | apply Rabs_le; lra].
  - pose proof (product_remainder _ _ _ _ _ _ _ _ AL AE BL BE) as Remainder%Rabs_le_inv.
    pose proof (abs_bounds (value dropped)). apply not_negative_value in NA as PA, NB as PB. rewrite !rnd_abs.
    change (Rabs (x * y - value highs - value rest) <=
      multiply_tally (Rabs (value dropped)) (Rabs (value a_high * value b_low)) (Rabs (value a_low * value b_high))
        (Rabs (value a_low * value b_low)) (Rabs (value a_high)) (value a_error) (Rabs (value b_high)) (value b_error)
        (value (if floored then Code.FLOOR else zero))).
    destruct floored eqn:Floored.
    + (* The floor outweighs every underflow. *)
      pose proof (two_product_is_close _ _ _ _ Highs Carry) as Close%Rabs_le_inv.
      assert (bpow radix2 (-900) <= value Code.FLOOR) by bound_constant Code.FLOOR.
      relate (-1075)%Z (-1000)%Z. relate (-1000)%Z (-900)%Z.
      eapply Rle_trans; [| apply multiply_tally_with_floor; auto using Rabs_pos with representable; lra].
      apply Rabs_le. lra.
    + (* With no floor, the product is exact: of two plain doubles that do not underflow, or by an exact zero. *)
      assert (x * y = value highs + value carry /\ cross = 0) as [-> NoCross].
      { apply Rabs_le_inv in AE, BE, AL, BL. unfold floored in Floored.
        rewrite !andb_false_iff, !orb_false_iff, !negb_false_iff in Floored.
        destruct Floored as [[Safe Plain] | Nothing].
        - repeat (apply sum_is_zero in Plain as [Plain ?]; [| never_negative ..]).
          assert (value a_low = 0 /\ value b_low = 0) as [ZA ZB] by auto using abs_is_zero.
          assert (value a_error = 0 /\ value b_error = 0) as [EA EB] by (split; now apply equals_zero).
          rewrite (two_product_is_exact _ _ _ _ Highs Carry Safe). unfold cross.
          rewrite ZA, ZB, Rmult_0_l, Rmult_0_r, rnd_0, Rplus_0_l, rnd_0. split; [f_equal; lra | easy].
        - assert (x * y = 0 /\ value a_high * value b_high = 0 /\
                  value a_high * value b_low = 0 /\ value a_low * value b_high = 0) as (Z1 & Z2 & Z3 & Z4).
          { rewrite !equals_zero in Nothing.
            destruct Nothing as [[[_ Z] [_ E]] | [[_ Z] [_ E]]]; rewrite Z, E, Rabs_R0 in *.
            - replace x with 0 by lra. replace (value a_low) with 0 by lra. repeat split; ring.
            - replace y with 0 by lra. replace (value b_low) with 0 by lra. repeat split; ring. }
          unfold cross. rewrite RoundedHighs, RoundedCarry, Z1, Z2, Z3, Z4, rnd_0, Rminus_0_r, !Rplus_0_l, !rnd_0. lra.
          }
      rewrite RoundedRest, NoCross, Rplus_0_r, (rnd_exact (value carry)) by apply value_representable.
      replace (value highs + value carry - value highs - value carry) with 0 by ring. rewrite Rabs_R0.
      pose proof slack_is_ample. assert (0 <= value Code.CROSS_ERROR) by bound_constant Code.CROSS_ERROR.
      rewrite value_zero. unfold multiply_tally. nonnegative.
Qed.

(** Squaring, which takes a short cut for plain doubles. *)

Theorem squared_is_right a x : stands_for a x -> stands_for (Code.squared a) (x * x).
Proof.
  intro Stands. pose proof (multiply_is_right _ _ _ _ Stands Stands) as General.
  destruct a as [[a_high a_low] a_error], Stands as [_ A]. unfold Code.squared. inline.
  destruct (any_lane _) eqn:Plain; [exact General |]. unfold any_lane in Plain.
  rewrite !orb_false_iff, !negb_false_iff, !equals_zero in Plain. destruct Plain as [[[[_ NoLow] [Error NoError]] Safe] _].
  destruct (Code.two_product a_high a_high) as [high low] eqn:Call.
  split; [never_negative |]. intros _ Low. to_reals Low.
  destruct (two_product_values _ _ _ _ Call) as (AH & _ & _ & Rounded & _); [assumption |].
  rewrite (two_product_is_exact _ _ _ _ Call), value_zero, Rmult_0_r, rnd_0 by assumption.
  destruct (A AH Error) as (_ & _ & E%Rabs_le_inv). replace x with (value a_high) by lra.
  rewrite <- (two_product_is_exact _ _ _ _ Call) at 2 by assumption. repeat split; [assumption | easy | apply Rabs_le; lra].
Qed.
