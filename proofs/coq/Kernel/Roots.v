(* exactann/arithmetic/roots.py: a root that is not NaN is the least double at or above the true one. *)
From Flocq Require Import Plus_error Div_sqrt_error.
From Exactann.Kernel Require Export Decisions.
From Exactann.Kernel.Generated Require Code.

(* r is the least double whose square is at least x, and is far from underflow unless it is 0. *)
Definition brackets (r x : R) := r = 0 /\ x = 0 \/ bpow radix2 (-450) <= r /\ pred r * pred r < x <= r * r.

Lemma root_range high : bpow radix2 (-900) <= high <= overflow ->
  bpow radix2 (-450) <= rnd (sqrt high) <= bpow radix2 512.
Proof.
  intros [Low%sqrt_le_1_alt High%sqrt_le_1_alt].
  change (-900)%Z with (2 * -450)%Z in Low. change 1024%Z with (2 * 512)%Z in High. rewrite sqrt_bpow in Low, High.
  split; [apply rnd_at_least | apply rnd_at_most]; try assumption; now apply power_representable.
Qed.

(* Flocq has this for an unbounded exponent. The remainder does not underflow, being a multiple of 2^-1074. *)
Lemma root_remainder_representable high : representable high -> bpow radix2 (-900) <= high <= overflow ->
  let root := rnd (sqrt high) in representable (high - root * root).
Proof.
  intros H Range root. destruct (root_range high Range) as [Low _]. fold root in Low.
  destruct (Rle_or_lt (Rabs (high - root * root)) least_normal) as [Small | Normal].
  - apply generic_format_FLT_FIX; [easy | eapply Rle_trans; [exact Small | now apply bpow_le] |].
    destruct (ex_shift radix2 format root (-537) (rnd_representable _)) as [m M].
    { assert (-449 <= mag radix2 root)%Z by (apply mag_ge_bpow; eapply Rle_trans; [exact Low | apply RRle_abs]).
      unfold cexp, FLT_exp. lia. }
    destruct (ex_shift radix2 format high (-1074) H) as [n N]; [unfold cexp, FLT_exp; lia |].
    apply generic_format_FIX. exists (Float radix2 (n - m * m) (-1074)); [| easy]. clearbody root.
    unfold F2R, Fnum, Fexp. rewrite M, N, minus_IZR, mult_IZR. change (-1074)%Z with (-537 + -537)%Z.
    rewrite bpow_plus. ring.
  - apply generic_format_FLT_FLX; [now apply Rlt_le |].
    replace root with (round radix2 (FLX_exp 53) ZnearestE (sqrt high)).
    + apply (sqrt_error_FLX_N radix2 53); [easy | now apply generic_format_FLX_FLT with (-1074)%Z].
    + symmetry. unfold root. rewrite rnd_definition. apply (round_FLT_FLX radix2 (-1074) 53).
      eapply Rle_trans; [| apply RRle_abs].
      apply Rle_trans with (sqrt (bpow radix2 (2 * -450)));
        [rewrite sqrt_bpow; now apply bpow_le | now apply sqrt_le_1_alt].
Qed.

Lemma ulp_bounds x : least_normal <= x -> u * x <= ulp radix2 format x <= 2 * u * x.
Proof.
  intro X. pose proof (bpow_gt_0 radix2 (-1022)).
  pose proof (ulp_FLT_gt radix2 (-1074) 53 x) as Low. pose proof (ulp_FLT_le radix2 (-1074) 53 x) as High.
  rewrite Rabs_pos_eq in Low, High by lra. specialize (High X). simpl bpow in Low, High. lra.
Qed.

Lemma neighbour_gap root (up : bool) : finite root -> bpow radix2 (-450) <= value root <= bpow radix2 512 ->
  let other := neighbour root (if up then 1 else -1) in let gap := Rabs (value other - value root) in
  finite other /\ u / 2 * value root <= gap <= 2 * u * value root /\
  value other = (if up then succ (value root) else pred (value root)) /\
  value other = (if up then value root + gap else value root - gap).
Proof.
  intros F [Low High]. cbv zeta. relate (-1022)%Z (-450)%Z. destruct up.
  - pose proof (ulp_bounds (value root) ltac:(lra)). relate 512%Z 1024%Z.
    destruct (neighbour_above root 1 F) as [[Other ->] | [_ Large]]; rewrite ?succ_eq_pos in * by lra;
      [left; split; [lra | easy] | | lra].
    rewrite Rabs_pos_eq by lra. repeat split; (easy || lra).
  - destruct (neighbour_below root F) as [Other ->]; [lra |].
    pose proof (pred_plus_ulp radix2 format (value root) ltac:(lra) (value_representable root)).
    assert (Normal : least_normal <= pred (value root)).
    { apply pred_ge_gt;
        [auto with typeclass_instances | now apply power_representable | apply value_representable | lra]. }
    pose proof (ulp_bounds _ Normal). rewrite Rabs_left1 by lra. repeat split; (easy || lra).
Qed.

(* The computed limit is finite, and is less than the difference between the squares of the root and its neighbour. *)
Lemma limit_is_safe root other : finite root -> finite other -> bpow radix2 (-450) <= value root <= bpow radix2 512 ->
  let gap := Rabs (value other - value root) in u / 2 * value root <= gap <= 2 * u * value root ->
  let limit := (Code.ROOT_ERROR * root * abs (other - root))%D in
  finite limit /\ value limit <= (2 - 16 * u) * (value root * gap).
Proof.
  intros Root Other [Low High] gap Gap. cbv zeta.
  assert (Threshold : finite Code.ROOT_ERROR) by constant_is_finite.
  assert (1 <= value Code.ROOT_ERROR <= 2 - 32 * u) as Constant by bound_constant Code.ROOT_ERROR.
  relate (-1022)%Z (-450)%Z. relate 512%Z 1024%Z.
  assert (value root <= value Code.ROOT_ERROR * value root <= (2 - 32 * u) * value root) by nra.
  pose proof (normal_error (value Code.ROOT_ERROR * value root) ltac:(lra)) as Scaled.
  pose proof (normal_error gap ltac:(lra)) as Step.
  destruct (result_in_range _ _ (mul_result _ _ Threshold Root)) as [FScaled EScaled]; [apply Rabs_lt; lra |].
  destruct (result_in_range _ _ (sub_result _ _ Other Root)) as [FStep%abs_finite EStep];
    [rewrite rnd_abs; fold gap; lra |].
  pose proof (mul_result _ _ FScaled FStep) as Limit. rewrite value_abs, EScaled, EStep, rnd_abs in Limit.
  fold gap in Limit.
  set (scaled := rnd (_ * value root)) in *. set (step := rnd gap) in *. clearbody gap scaled step.
  assert (Product : scaled * step <= (2 - 28 * u) * value root * ((1 + u) * gap)) by (apply Rmult_le_compat; lra).
  assert (Square : bpow radix2 (-450 + -450) <= value root * value root <= bpow radix2 (512 + 512)).
  { rewrite !bpow_plus. split; apply Rmult_le_compat; lra. }
  simpl Z.add in Square.
  destruct Gap as [Least%(Rmult_le_compat_l (value root)) Most%(Rmult_le_compat_l (value root))]; try lra.
  relate (-1075)%Z (-900)%Z. assert (Positive : 0 <= scaled * step) by (apply Rmult_le_pos; [lra | nra]).
  apply rnd_bounds in Positive. apply result_in_range in Limit as [F ->]; [split; [exact F |] | apply Rabs_lt]; lra.
Qed.

Lemma excess_of_infinity low error limit :
  (abs (fma (- square_root inf) (square_root inf) inf + low) + error <=? limit)%D = false.
Proof. vm_compute. reflexivity. Qed.

Theorem root_is_rounded_up square x : stands_for square x ->
  let root := Code._root_up square in root = nan \/ finite root /\ brackets (value root) x.
Proof.
  destruct square as [[high low] error]. intros [N W]. unfold Code._root_up. inline.
  destruct ((high =? zero)%D && _) eqn:Zero.
  { right. apply andb_prop in Zero as [[High ZH]%equals_zero [Error ZE]%equals_zero].
    destruct (W High Error) as (_ & L%low_is_small%Rabs_le_inv & E%Rabs_le_inv). rewrite ZH, Rabs_R0 in L.
    rewrite value_zero. split; [easy | left; lra]. }
  clear Zero. destruct (_ && _) eqn:Tests; [right | now left].
  apply andb_prop in Tests as [[Signed Adjacent]%andb_prop Large].
  assert (High : finite high).
  { destruct (double_cases high) as [F | [-> | [-> | ->]]];
      [exact F | now vm_compute in Large | | now vm_compute in Large].
    now rewrite excess_of_infinity in Adjacent. }
  assert (Range : bpow radix2 (-900) <= value high <= overflow).
  { assert (bpow radix2 (-900) <= value Code.FLOOR) by bound_constant Code.FLOOR. pose proof (capped_finite _ High).
    revert Large. case ltb_spec; [constant_is_finite | exact High | lra | easy]. }
  pose proof (root_range _ Range) as RootRange.
  pose proof (root_remainder_representable _ (value_representable _) Range) as Exact.
  cbv zeta in Exact. rewrite <- value_sqrt in RootRange, Exact.
  assert (Root : finite (square_root high)) by (apply sqrt_of_positive; pose proof (bpow_gt_0 radix2 (-900)); lra).
  set (root := square_root high) in *. clearbody root. set (excess := (fma _ _ _ + low)%D) in *.
  destruct (neighbour_gap root (zero <? excess)%D Root RootRange) as (Other & Gap & Next & Offset).
  destruct (limit_is_safe _ _ Root Other RootRange Gap) as [FLimit Limit].
  set (gap := Rabs (_ - value root)) in *. clearbody gap.

  (* What the tests say of the real numbers. *)
  apply leb_true in Adjacent as (NotNan & _ & Adjacent). destruct (capped_finite _ FLimit) as [E [_ Below]].
  rewrite E in Adjacent.
  assert (Sum : finite (abs excess + error)) by (apply below_infinity; [never_negative | exact NotNan | lra]).
  rewrite (proj1 (capped_finite _ Sum)) in Adjacent. apply (fun L => Rle_trans _ _ _ L Limit) in Adjacent.
  clear E Below Limit.
  to_reals Sum. assert (Excess : finite excess) by assumption.
  apply (clears_error _ _ N Excess) in Signed as [Error Signed]. apply not_negative_value in N.
  destruct (W High Error) as (_ & _ & Truth%Rabs_le_inv).
  pose proof (sum_bounds (Rabs (value excess)) (value error) ltac:(doubles) (value_representable _)
                ltac:(nonnegative)) as (_ & Tally & _).
  pose proof (sum_error_by_result _ _ Exact (value_representable low)) as Rounding%Rabs_le_inv.
  replace (rnd (_ - _ + value low)) with (value excess) in Rounding.
  2: { unfold excess in Excess |- *. to_reals Excess. now rewrite <- (rnd_exact _ Exact); do 3 f_equal; ring. }

  pose proof (bpow_gt_0 radix2 (-450)). assert (0 < value root * gap) by (apply Rmult_lt_0_compat; lra).
  assert (0 <= gap * gap <= 2 * u * value root * gap) by (split; [nonnegative | apply Rmult_le_compat_r; lra]).
  revert Other Next Offset. case ltb_spec; [easy | exact Excess | |]; rewrite value_zero; intros Sign Other Next Offset.
  - rewrite Rabs_pos_eq in * by lra. split; [exact Other |]. right. split; [lra |].
    rewrite Next at 1 2. rewrite pred_succ, Offset by (apply value_representable || auto with typeclass_instances). lra.
  - rewrite Rabs_left1 in * by lra. split; [exact Root |]. right. split; [lra |].
    rewrite <- Next, Offset. lra.
Qed.
