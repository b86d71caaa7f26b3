(* exactann/arithmetic/bounds.py: a computed square beyond `pruning_threshold` of another is truly farther, in any
   dimension, at the slack that `pruning_slack` gives. *)
From Flocq Require Import BinarySingleNaN.
From Exactann.Kernel Require Export Squares.
From Exactann.Kernel.Generated Require Code.

Lemma round_up_is_above x : 0 <= x <= 2 -> finite (round_up x) /\ x <= value (round_up x).
Proof.
  intro Range. pose proof (round_UP_pt radix2 format x) as (Format & Above & Least).
  specialize (Least (bpow radix2 1) (power_representable 1 ltac:(easy)) ltac:(apply Range)).
  pose proof (binary_normalize_correct 53 1024 _ _ mode_UP
                (Zceil (scaled_mantissa radix2 format x)) (cexp radix2 format x) false) as C.
  cbv zeta in C. change (F2R _) with (round radix2 format Zceil x) in C.
  rewrite round_generic, Rlt_bool_true in C; [| | auto with typeclass_instances | exact Format].
  - destruct C as (E & F & _). split; [exact F |]. now rewrite <- E in Above.
  - rewrite Rabs_pos_eq by lra. eapply Rle_lt_trans; [exact Least | now apply bpow_lt].
Qed.

(* The slack makes up for the d roundings of each of two sums, with 32 to spare. *)
Definition is_ample d (slack : binary64) := finite slack /\ 1 + 32 * u <= value slack * (kept d * kept d).

Theorem pruning_slack_is_ample d : axes_in_range d -> is_ample d (Code.pruning_slack d).
Proof.
  intros [D K]%kept_range. unfold Code.pruning_slack. inline. rewrite !plus_IZR.
  match goal with |- is_ample _ (round_up ?x) => set (exact := x) end.
  assert (E : exact * (1 - 2 * (IZR d + 16) * u) = 1) by (unfold exact; field; lra).
  assert (1 <= exact <= 2) by (clearbody exact; nra). clearbody exact.
  destruct (round_up_is_above exact) as [F Above]; [lra |]. split; [exact F |].
  apply Rle_trans with (exact * (kept d * kept d)); [| apply Rmult_le_compat_r; nra].
  assert (0 <= exact * (IZR d * IZR d)) by (apply Rmult_le_pos; nra). unfold kept. lra.
Qed.

(* The slack that the Euclidean metric gives to kernels, for clouds of d axes in some frame. *)
Definition shipped_slack d frame := fst (Code.Euclidean_compiled tt (d, frame) (d, frame)).

Theorem shipped_slack_is_ample d frame : axes_in_range d -> is_ample d (shipped_slack d frame).
Proof. unfold shipped_slack, Code.Euclidean_compiled. inline. apply pruning_slack_is_ample. Qed.

(* The margin that FLOOR buys, as a distance. *)
Notation margin := (bpow radix2 (-480)).

Lemma margin_squared : 0 < margin /\ margin * margin = bpow radix2 (-960).
Proof. split; [apply bpow_gt_0 | now rewrite <- bpow_plus]. Qed.

Lemma floored_square d square near : axes_in_range d -> not_under d square near -> finite square ->
  let floored := rnd (value square + value Code.FLOOR) in
  bpow radix2 (-902) <= floored /\ kept d * (1 - 7 * u) * ((near + margin) * (near + margin)) <= floored.
Proof.
  intros [_ K]%kept_range [N%not_negative_value Under] F%Under. cbv zeta. pose proof margin_squared.
  assert (bpow radix2 (-900) <= value Code.FLOOR) by bound_constant Code.FLOOR.
  relate (-1020)%Z (-960)%Z. relate (-960)%Z (-902)%Z. relate (-960)%Z (-900)%Z.
  pose proof (sum_bounds _ _ (value_representable square) (value_representable Code.FLOOR) ltac:(lra)).
  split; [lra |].
  assert (Cross : (near + margin) * (near + margin) <= (1 + u / 4) * (near * near) + bpow radix2 (-902)).
  { pose proof (Rle_0_sqr (u / 4 * near - margin)). unfold Rsqr in *. lra. }
  apply (Rmult_le_compat_l (kept d)) in Cross; [| lra].
  assert (0 <= kept d * (near * near)) by (apply Rmult_le_pos; nra).
  assert (kept d * bpow radix2 (-902) <= 1 * bpow radix2 (-902)) by (apply Rmult_le_compat_r; lra). lra.
Qed.

Lemma widened_root share floored near error : 0 <= share <= 1 -> 0 <= near -> 0 <= error -> 0 <= floored ->
  share * (near * near) <= floored ->
  share * ((near + error) * (near + error)) <= (sqrt floored + error) * (sqrt floored + error).
Proof.
  intros Share Near Error Floored Covers. pose proof (sqrt_sqrt _ Floored). pose proof (sqrt_pos floored).
  assert (0 <= (1 - share) * (share * (near * near)) /\ 0 <= (1 - share) * (error * error)) by (split; nonnegative).
  assert (Root : share * near <= sqrt floored) by (apply squares_order; lra).
  apply (Rmult_le_compat_r _ _ _ Error) in Root. lra.
Qed.

Lemma threshold_not_negative square error slack : not_negative square -> not_negative slack ->
  not_negative (Code.pruning_threshold square error slack).
Proof. intros. unfold Code.pruning_threshold. inline. never_negative. Qed.

Lemma threshold_finite square error slack : finite (Code.pruning_threshold square error slack) -> finite square.
Proof. unfold Code.pruning_threshold. inline. destruct (error =? zero)%D; intro F; now to_reals F. Qed.

Lemma threshold_not_nan square error slack : not_negative square -> square <> nan -> not_negative error ->
  error <> nan ->
  0 < value slack -> Code.pruning_threshold square error slack <> nan.
Proof.
  intros Square NS Error NE Slack. unfold Code.pruning_threshold. inline.
  assert ((square + Code.FLOOR)%D <> nan) by (apply add_not_nan; (never_negative || easy)).
  destruct (error =? zero)%D; apply mul_not_nan; auto. apply mul_not_nan; auto.
  apply add_not_nan; [never_negative | never_negative | apply sqrt_not_nan; [never_negative | easy] |].
  destruct (double_cases error) as [F | [| [-> | ->]]]; [| easy ..].
  now apply (result_not_nan _ _ (mul_result (literal 2 0) _ eq_refl F)).
Qed.

(* What the threshold is at least, on both of its branches. *)
Lemma threshold_is_ample d square near error slack : axes_in_range d -> 0 <= near -> not_under d square near ->
  not_negative error -> 1 <= value slack -> finite (Code.pruning_threshold square error slack) ->
  let radius := near + margin + 2 * value error in
  finite error /\ kept d * (1 - 13 * u) * (radius * radius) * value slack <=
    value (Code.pruning_threshold square error slack).
Proof.
  intros D Near Under Error%not_negative_value Slack. pose proof (floored_square d square near D Under) as Floored.
  apply kept_range in D as [_ K]. pose proof margin_squared as [Margin _]. relate (-1022)%Z (-902)%Z.
  assert (Last : forall x least, least_normal <= x -> least <= (1 - u) * x ->
                 least * value slack <= rnd (x * value slack)).
  { intros x least Normal L%(Rmult_le_compat_r (value slack)); [| lra].
    pose proof (normal_error (x * value slack) ltac:(nra)). lra. }
  unfold Code.pruning_threshold. inline. destruct (error =? zero)%D eqn:Exact; intro Threshold; to_reals Threshold;
    destruct Floored as [Normal Covers]; try assumption; set (floored := rnd (value square + _)) in *.
  - apply equals_zero in Exact as [F ->]. split; [exact F |]. apply Last; [lra |].
    assert (0 <= kept d * ((near + margin) * (near + margin))) by nonnegative. lra.
  - split; [assumption |]. rewrite value_two, (rnd_exact (2 * _)) by auto with representable.
    apply (widened_root _ _ _ (2 * value error)) in Covers; [| lra ..].
    pose proof (sqrt_bounds floored (rnd_representable _)). pose proof (sqrt_pos floored).
    pose proof (sqrt_sqrt floored ltac:(lra)).
    pose proof (sum_bounds (rnd (sqrt floored)) (2 * value error) ltac:(doubles) ltac:(doubles) ltac:(lra)).
    set (length := rnd (rnd _ + _)) in *. set (exact := sqrt floored + 2 * value error) in *.
    assert (Least : 0 <= (1 - 2 * u) * exact <= length) by (unfold exact; lra). destruct Least as [Positive Least].
    pose proof (Rmult_le_compat _ _ _ _ Positive Positive Least Least).
    assert (sqrt floored * sqrt floored <= exact * exact) by (apply Rmult_le_compat; unfold exact; lra).
    pose proof (normal_error (length * length) ltac:(lra)). apply Last; [lra |].
    assert (0 <= kept d * ((near + margin + 2 * value error) * (near + margin + 2 * value error))) by nonnegative. lra.
Qed.

Lemma ample_slack d slack : axes_in_range d -> is_ample d slack -> 1 <= value slack /\ not_negative slack.
Proof.
  intros [_ K]%kept_range [F Ample]. assert (0 < kept d * kept d <= 1) by nra.
  assert (1 <= value slack) by nra. split; [easy | apply finite_not_negative; [easy | lra]].
Qed.

Lemma threshold_is_above d square error slack : axes_in_range d -> is_ample d slack -> not_negative square ->
  not_negative error -> finite (Code.pruning_threshold square error slack) ->
  (1 + 16 * u) * value square < value (Code.pruning_threshold square error slack).
Proof.
  intros D Ample Square Error F. pose proof (proj1 (ample_slack d slack D Ample)) as Slack.
  pose proof (kept_range d D) as [_ K]. pose proof (not_negative_value _ Square) as N.
  pose proof (sqrt_sqrt _ N) as Root. pose proof (sqrt_pos (value square)) as Near.
  destruct (threshold_is_ample d square (sqrt (value square)) error slack) as [_ DoubleDouble]; try easy.
  { split; [exact Square |]. rewrite Root. pose proof (bpow_gt_0 radix2 (-1020)). nra. }
  apply not_negative_value in Error. pose proof margin_squared as [Margin _]. set (radius := _ + _ + _) in DoubleDouble.
  assert (value square < radius * radius) by (rewrite <- Root; apply Rmult_le_0_lt_compat; unfold radius; lra).
  assert (Spare : 1 + 32 * u <= value slack * kept d).
  { apply (Rle_trans _ _ _ (proj2 Ample)), Rmult_le_compat_l; [lra | clear - K; nra]. }
  clearbody radius. apply (Rmult_le_compat_r (radius * radius)) in Spare; lra.
Qed.

(* `near` and `far` are distances between high parts, times the scale. *)
Theorem threshold_separates d slack error near_square near far_square far :
  axes_in_range d -> is_ample d slack -> not_negative error -> 0 <= near -> 0 <= far ->
  not_under d near_square near -> not_over d far_square far ->
  (Code.pruning_threshold near_square error slack <? far_square)%D = true ->
  finite error /\ (1 + 6 * u) * (near + margin + 2 * value error) < far.
Proof.
  intros D Ample Error Near Far Under [_ Over] Beyond. destruct (ample_slack d slack D Ample) as [Slack N].
  pose proof (less_is_finite _ _ (threshold_not_negative _ error _ (proj1 Under) N) Beyond) as Threshold.
  destruct (threshold_is_ample d _ near _ _ D Near Under Error Slack Threshold) as [F DoubleDouble]. split; [exact F |].
  apply ltb_true in Beyond as (_ & _ & Beyond). rewrite (proj1 (capped_finite _ Threshold)) in Beyond.
  apply kept_range in D as [_ K]. apply not_negative_value in Error. pose proof margin_squared.
  set (radius := near + margin + _) in *. assert (Radius : margin <= radius) by (unfold radius; lra). clearbody radius.
  assert (margin * margin <= radius * radius) by (apply Rmult_le_compat; lra). relate (-1020)%Z (-960)%Z.
  destruct Ample as [_ Ample%(Rmult_le_compat_r (radius * radius))]; [| lra].
  apply (Rle_lt_trans _ _ _ DoubleDouble), (Rmult_lt_compat_l (kept d)) in Beyond; [| lra].
  apply Rnot_le_lt. intro Within. pose proof (Rmult_le_compat _ _ _ _ Far Far Within Within). lra.
Qed.

(* A search within 1 + eps takes the pruning threshold of a share of its k-th computed square. That share is at most
   1. *)
Definition is_share (factor : binary64) (eps : R) :=
  0 <= eps /\ (value factor = 1 \/ Code.eps_factor eps u <= value factor).

Theorem shipped_factor_is_share eps : 0 <= eps -> is_share (Code._rounded_eps_factor tt eps) eps.
Proof.
  intro Eps. split; [exact Eps |]. unfold Code._rounded_eps_factor, Double.min. inline.
  destruct (negb _); [destruct (_ <? _)%D; [right |] |]; try (left; apply value_one).
  set (used := Rmin eps _). assert (Used : 0 <= used <= eps).
  { split; [apply Rmin_glb; [exact Eps | now apply IZR_le] | apply Rmin_l]. }
  clearbody used. match goal with |- _ <= value (round_up ?x) => set (exact := x) end.
  assert (E : forall e, 0 <= e -> Code.eps_factor e u = / ((1 + e) * (1 + e)) / (1 - u)).
  { intros e P. unfold Code.eps_factor. field. lra. }
  assert (exact = Code.eps_factor used u) as Exact by (unfold exact, Code.eps_factor; field; lra).
  rewrite E in Exact |- * by lra.
  assert (0 < / ((1 + eps) * (1 + eps))) by (apply Rinv_0_lt_compat; nra).
  assert (/ ((1 + eps) * (1 + eps)) <= / ((1 + used) * (1 + used))) by (apply Rinv_le; nra).
  assert (/ ((1 + used) * (1 + used)) <= / 1) by (apply Rinv_le; nra).
  destruct (round_up_is_above exact); lra.
Qed.

Lemma share_bounds factor eps : is_share factor eps -> let share := / ((1 + eps) * (1 + eps)) in
  0 < share <= 1 /\ 0 < value factor /\
  forall x, representable x -> 0 <= x -> share * x - eta <= rnd (x * value factor).
Proof.
  intros [Eps Factor] share. pose proof eta_positive.
  assert (Share : 0 < share <= 1) by (split; [apply Rinv_0_lt_compat | rewrite <- Rinv_1; apply Rinv_le]; nra).
  replace (Code.eps_factor eps u) with (share / (1 - u)) in Factor
    by (unfold Code.eps_factor, share; inline; field; lra).
  clearbody share. repeat split; try lra. intros x X P. destruct Factor as [-> | Factor].
  - rewrite Rmult_1_r, rnd_exact by exact X. nra.
  - pose proof (Rmult_le_compat_l _ _ _ P Factor). bound_roundings. lra.
Qed.

Theorem eps_factor_is_safe d square near eps factor : axes_in_range d -> total_not_under d square (near * near) ->
  is_share factor eps -> not_under d (square * factor) (near / (1 + eps)).
Proof.
  intros D%underflow_is_small [N Total] Share. pose proof (proj1 Share).
  apply share_bounds in Share as (Share & Positive%positive_not_negative & Rounded).
  set (share := / _) in Share, Rounded.
  split; [never_negative |]. intro Product. to_reals Product. apply not_negative_value in N.
  replace (near / (1 + eps) * _) with (share * (near * near)) by (unfold share; field; lra).
  apply (Rmult_le_compat_l share) in Total; [| lra | assumption]. specialize (Rounded _ (value_representable square) N).
  assert (share * (IZR d * (3 * eta)) <= 1 * (IZR d * (3 * eta))) by (apply Rmult_le_compat_r; lra). lra.
Qed.

(* Any positive scale is safe, except that a difference that has overflowed must not be scaled down. *)
Theorem scale_is_safe length : let scale := Code.scale_for length in
  0 < value scale /\ (1 <= value scale \/ (length <? Code.WIDEST)%D = true).
Proof.
  unfold Code.scale_for. inline. destruct (length <? _)%D eqn:Narrow; cbn [negb]; [| rewrite value_one; lra].
  split; [| now right]. set (size := max length _).
  assert (Size : 0 < value size).
  { assert (0 < value Code.LEAST_INPUT_ERROR) as Least by (apply Rlt_le_trans with least_normal;
      [apply bpow_gt_0 | bound_constant Code.LEAST_INPUT_ERROR]).
    unfold size, max. destruct (double_cases length) as [F | [-> | [-> | ->]]];
      [| discriminate Narrow | discriminate Narrow | exact Least].
    case ltb_spec; [exact F | constant_is_finite | easy | lra]. }
  pose proof (Bfrexp_correct 53 1024 _ size (is_finite_strict_B2R _ _ _ (Rgt_not_eq _ _ Size))) as Parts.
  fold (frexp size) in Parts. destruct (frexp size) as [mantissa exponent]. destruct Parts as [_ [_ E]]; [easy |].
  assert (exponent <= 1024)%Z by (rewrite E; apply mag_le_bpow; [now apply Rgt_not_eq | apply abs_B2R_lt_emax]).
  set (power := Z.min _ _). assert (-1074 <= power < 1024)%Z as [Low High] by lia.
  pose proof (Bldexp_correct 53 1024 _ _ mode_NE (literal 1 0) power) as C.
  change (B2R (literal 1 0)) with (value (literal 1 0)) in C.
  rewrite value_one, Rmult_1_l, round_generic, Rlt_bool_true in C.
  - change (0 < B2R (Bldexp mode_NE (literal 1 0) power)). rewrite (proj1 C). apply bpow_gt_0.
  - rewrite Rabs_pos_eq by nonnegative. now apply bpow_lt.
  - auto with typeclass_instances.
  - now apply power_representable.
Qed.
