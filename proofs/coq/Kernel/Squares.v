(* The error of a sum of squared gaps, in any dimension, with underflow and overflow. *)
From Flocq Require Import BinarySingleNaN.
From Exactann.Kernel Require Export Norms Comparisons.

Definition axes_in_range (d : Z) := (0 <= d <= 2 ^ 40)%Z.

(* What is certain to be left of a sum after d roundings. *)
Definition kept (d : Z) := 1 - IZR d * u.

Notation all_underflow := (bpow radix2 (-1020)).

(* A computed square is not much under, or not much over, the square of a distance. Infinity is under nothing. *)
Definition not_under d (square : binary64) (distance : R) := not_negative square /\
  (finite square -> kept d * (1 - 11 / 2 * u) * (distance * distance) <= value square + all_underflow).
Definition not_over d (square : binary64) (distance : R) := square <> nan /\
  kept d * capped square <= (1 + 11 / 2 * u) * (distance * distance) + all_underflow.

Lemma kept_range d : axes_in_range d -> 0 <= IZR d <= 1099511627776 /\ 999 / 1000 <= kept d <= 1.
Proof. intros [Low%IZR_le High%IZR_le]. unfold kept. change (2 ^ 40)%Z with 1099511627776%Z in High. lra. Qed.

(** Upper bounds that hold through overflow. *)

Lemma capped_result z exact : result z exact -> Rabs (capped z) <= Rabs (rnd exact).
Proof.
  intros [[[-> _]%capped_finite ->] | [Large _]]; [lra |]. pose proof (Rabs_le _ _ (capped_in_range z)). lra.
Qed.

Lemma capped_infinite x : x = inf \/ x = (- inf)%D -> Rabs (capped x) = overflow.
Proof.
  intros [-> | ->]; [| change (capped (- inf)) with (- overflow); rewrite Rabs_Ropp]; apply Rabs_pos_eq, bpow_ge_0.
Qed.

Lemma capped_sum x y : not_negative x -> not_negative y -> capped (x + y) <= (1 + u) * (capped x + capped y).
Proof.
  intros X Y. pose proof (capped_in_range (x + y)). unfold not_negative in X, Y.
  pose proof (abs_bounds (capped (x + y))).
  assert (Cases : forall z, 0 <= capped z -> finite z \/ z = nan \/ capped z = overflow).
  { intros z Z%not_negative_sign. destruct (double_cases z) as [| [| [-> | ->]]]; auto. now vm_compute in Z. }
  destruct (Cases x X) as [FX | [-> | Top]]; [| change (capped (nan + y)) with 0; lra | lra].
  destruct (Cases y Y) as [FY | [-> | Top]]; [| replace (capped (x + nan)) with 0 by (now destruct x); lra | lra].
  pose proof (capped_result _ _ (add_result x y FX FY)) as Size.
  rewrite (proj1 (capped_finite x FX)), (proj1 (capped_finite y FY)) in *.
  pose proof (sum_bounds _ _ (value_representable x) (value_representable y) ltac:(lra)).
  rewrite (Rabs_pos_eq (rnd _)) in Size; lra.
Qed.

Lemma capped_product x y : finite x /\ finite y \/ 1 <= Rabs (capped y) /\ (finite y \/ x = y) ->
  Rabs (capped (x * y)) <= (1 + u) * (Rabs (capped x) * Rabs (capped y)) + eta.
Proof.
  intro Cases. pose proof eta_positive.
  assert (Finite : finite x -> finite y ->
                   Rabs (capped (x * y)) <= (1 + u) * (Rabs (capped x) * Rabs (capped y)) + eta).
  { intros X Y. eapply Rle_trans; [apply capped_result, mul_result; assumption |].
    rewrite (proj1 (capped_finite x X)), (proj1 (capped_finite y Y)), rnd_abs, <- Rabs_mult.
    pose proof (rnd_bounds _ (Rabs_pos (value x * value y))). lra. }
  destruct Cases as [[X Y] | [Large Y]]; [auto |].
  destruct (double_cases x) as [X | [-> | ->%capped_infinite]].
  - apply Finite; [exact X | now destruct Y as [| <-]].
  - change (capped (nan * y)) with 0. change (capped nan) with 0. rewrite Rabs_R0. lra.
  - pose proof (Rabs_le _ _ (capped_in_range (x * y))). pose proof (bpow_gt_0 radix2 1024). nra.
Qed.

Lemma capped_square x : capped (x * x) <= (1 + u) * (Rabs (capped x) * Rabs (capped x)) + eta.
Proof.
  destruct (double_cases x) as [X | [-> | Infinite%capped_infinite]].
  - eapply Rle_trans; [apply RRle_abs | apply capped_product; auto].
  - change (capped (nan * nan)) with 0. pose proof eta_positive. nonnegative.
  - eapply Rle_trans; [apply RRle_abs | apply capped_product; right; split; [| auto]].
    rewrite Infinite. now apply (bpow_le radix2 0).
Qed.

(** One axis: a difference is rounded, may be scaled to make the gap, and is squared. x is its exact size. *)

Definition difference_not_under (difference : binary64) x := finite difference ->
  (1 - u) * x <= Rabs (value difference).
Definition difference_not_over (difference : binary64) x := difference <> nan /\ Rabs (capped difference)
  <= (1 + u) * x.
Definition gap_not_under (gap : binary64) x := finite gap -> (1 - 2 * u) * x <= Rabs (value gap) + eta.
Definition gap_not_over (gap : binary64) x := gap <> nan /\ Rabs (capped gap) <= (1 + u) * (1 + u) * x + eta.

Lemma unscaled_not_under difference x : 0 <= x -> difference_not_under difference x -> gap_not_under difference (1 * x).
Proof. intros X Under F%Under. pose proof eta_positive. lra. Qed.

Lemma unscaled_not_over difference x : 0 <= x -> difference_not_over difference x -> gap_not_over difference (1 * x).
Proof. intros X [N Over]. pose proof eta_positive. split; [exact N | lra]. Qed.

Lemma scaled_not_under difference scale x : 0 <= x -> 0 < value scale -> difference_not_under difference x ->
  gap_not_under (difference * scale) (value scale * x).
Proof.
  intros X Scale%Rlt_le Under Gap. unfold difference_not_under in Under. to_reals Gap.
  apply (Rmult_le_compat_r (value scale)) in Under; [| assumption ..]. assert (0 <= value scale * x) by nonnegative.
  rewrite rnd_abs, Rabs_mult, (Rabs_pos_eq (value scale)) by easy. bound_roundings. lra.
Qed.

(* A difference that has overflowed stays infinite, so it must not be scaled down. *)
Lemma scaled_not_over difference scale x : 0 < value scale ->
  (x <= bpow radix2 1023 \/ 1 <= value scale) \/ finite difference ->
  difference_not_over difference x -> gap_not_over (difference * scale) (value scale * x).
Proof.
  intros Scale Safe [N Over]. split; [apply mul_not_nan; auto |]. pose proof (positive_is_finite _ Scale) as F.
  pose proof (capped_product difference scale) as Gap.
  rewrite (proj1 (capped_finite _ F)), (Rabs_pos_eq (value scale)) in Gap by lra. lapply Gap.
  - apply (Rmult_le_compat_r (value scale)) in Over; lra.
  - destruct Safe as [[Small | Large] | Finite]; [left; split; [| exact F] | tauto ..]. relate 1023%Z 1024%Z.
    destruct (double_cases difference) as [| [| Infinite%capped_infinite]]; [easy | easy | lra].
Qed.

Definition term_not_under (term : binary64) x := not_negative term /\
  (finite term -> (1 - 11 / 2 * u) * (x * x) <= value term + 3 * eta).
Definition term_not_over (term : binary64) x := not_negative term /\ term <> nan /\
  capped term <= (1 + 11 / 2 * u) * (x * x) + 3 * eta.

(* An absolute error of eta in a gap costs a small relative error, and less than eta, in its square. *)
Lemma cross_term x : 2 * x * eta + eta * eta <= u / 8 * (x * x) + eta.
Proof.
  pose proof eta_positive. assert (Small : eta <= bpow radix2 (-60)) by now apply bpow_le.
  change (bpow radix2 (-60)) with (/ 1152921504606846976) in Small. apply (Rmult_le_compat_l eta) in Small; [| lra].
  pose proof (Rle_0_sqr (u / 8 * x - eta)). unfold Rsqr in *. lra.
Qed.

Lemma square_not_under gap x : 0 <= x -> gap_not_under gap x -> term_not_under (gap * gap) x.
Proof.
  intros X Least. split; [never_negative |]. intro Term. to_reals Term. specialize (Least ltac:(assumption)).
  pose proof (rnd_bounds (value gap * value gap) ltac:(nonnegative)). pose proof (cross_term (Rabs (value gap))).
  assert (Positive : 0 <= (1 - 2 * u) * x) by lra. pose proof (Rmult_le_compat _ _ _ _ Positive Positive Least Least).
  pose proof (Rsqr_abs (value gap)). pose proof (Rle_0_sqr x). pose proof eta_positive. unfold Rsqr in *. lra.
Qed.

Lemma square_not_over gap x : gap_not_over gap x -> term_not_over (gap * gap) x.
Proof.
  intros [N Most]. split; [never_negative |]. split; [apply mul_not_nan; auto |].
  pose proof (Rmult_le_compat _ _ _ _ (Rabs_pos _) (Rabs_pos _) Most Most). pose proof (capped_square gap).
  pose proof (cross_term ((1 + u) * (1 + u) * x)). pose proof (Rle_0_sqr x). pose proof eta_positive. unfold Rsqr in *.
  lra.
Qed.

(** All the axes. These hold of a running total after i terms, whose exact sum is `exact`. *)

Definition total_not_under i (total : binary64) (exact : R) := not_negative total /\
  (finite total -> kept i * (1 - 11 / 2 * u) * exact <= value total + IZR i * (3 * eta)).
Definition total_not_over i (total : binary64) (exact : R) := not_negative total /\ total <> nan /\
  kept i * capped total <= (1 + 11 / 2 * u) * exact + IZR i * (3 * eta).

Lemma add_term_not_under i total exact term gap : axes_in_range i -> 0 <= exact ->
  total_not_under i total exact -> term_not_under term gap ->
    total_not_under (i + 1) (total + term) (exact + gap * gap).
Proof.
  intros [I K]%kept_range Exact [NT Total] [N Term]. split; [never_negative |]. intro Sum. to_reals Sum.
  specialize (Total ltac:(assumption)). specialize (Term ltac:(assumption)). apply not_negative_value in NT, N.
  pose proof (sum_bounds _ _ (value_representable total) (value_representable term) ltac:(lra)).
  pose proof eta_positive.
  assert (0 <= gap * gap) by nra.
  assert (0 <= IZR i * (gap * gap) /\ 0 <= IZR i * exact /\ 0 <= IZR i * eta) by (repeat split; nonnegative).
  unfold kept in *. rewrite plus_IZR. lra.
Qed.

Lemma add_term_not_over i total exact term gap : axes_in_range i ->
  total_not_over i total exact -> term_not_over term gap -> total_not_over (i + 1) (total + term) (exact + gap * gap).
Proof.
  intros [I K]%kept_range (NT & ? & Total) (N & ? & Term). split; [never_negative |]. split; [now apply add_not_nan |].
  pose proof (capped_sum _ _ NT N) as Sum%(Rmult_le_compat_l (kept (i + 1))); unfold not_negative, kept in *;
    rewrite plus_IZR in *; [| lra].
  assert (0 <= IZR i * capped total /\ 0 <= IZR i * capped term) by (split; nonnegative). lra.
Qed.

Lemma underflow_is_small d : axes_in_range d -> 0 <= IZR d * (3 * eta) <= all_underflow - eta.
Proof. intros [I _]%kept_range. relate (-1075)%Z (-1020)%Z. nra. Qed.

Lemma total_is_not_under d square distance : axes_in_range d ->
  total_not_under d square (distance * distance) -> not_under d square distance.
Proof. intros D%underflow_is_small [N Total]. split; [exact N |]. intros F%Total. pose proof eta_positive. lra. Qed.

Lemma scaled_norm d scale x : (0 <= d)%Z ->
  sum d (fun i => scale * Rabs (x i) * (scale * Rabs (x i))) = scale * norm d x * (scale * norm d x).
Proof.
  intro D. pattern d. apply axes_induction; [exact D | unfold norm; cbn; rewrite sqrt_0; ring |].
  intros i [I _] IH. rewrite sum_next, IH by exact I.
  pose proof (norm_next i x I) as Next%(f_equal (Rmult (scale * scale))). lra.
Qed.

Lemma first_term_not_under term x : term_not_under term x -> total_not_under 1 term (x * x).
Proof. intros [N Term]. split; [exact N |]. intros F%Term. assert (0 <= x * x) by nonnegative. unfold kept. lra. Qed.

Lemma first_term_not_over term x : term_not_over term x -> total_not_over 1 term (x * x).
Proof. intros (N & Number & Term). repeat split; try assumption. unfold not_negative, kept in *. lra. Qed.

(* One term is also no more than the sum over any number of axes. *)
Lemma term_is_not_over d term x distance : axes_in_range d -> 0 <= x <= distance -> term_not_over term x ->
  not_over d term distance.
Proof.
  intros [_ K]%kept_range X (N & Number & Term). split; [exact Number |]. relate (-1075)%Z (-1020)%Z.
  assert (x * x <= distance * distance) by (apply Rmult_le_compat; lra).
  pose proof (Rmult_le_compat_r _ _ _ N (proj2 K)). lra.
Qed.

Lemma term_is_not_under d term x : axes_in_range d -> term_not_under term x -> not_under d term x.
Proof.
  intros [_ K]%kept_range [N Term]. split; [exact N |]. intros F%Term. relate (-1075)%Z (-1020)%Z.
  pose proof (Rmult_le_compat_r (x * x) _ _ ltac:(nonnegative) (proj2 K)). lra.
Qed.

Definition sum_of_squares d (gap : Z -> binary64) :=
  for_range d zero (fun i total => if negb (i =? 0)%Z then total + gap i * gap i else gap i * gap i)%D.

(* The same sum, from a loop that takes the first axis apart. *)
Lemma first_axis_apart d gap : (1 <= d)%Z ->
  for_range (d - 1) (gap 0%Z * gap 0%Z)%D (fun i total => total + gap (i + 1)%Z * gap (i + 1)%Z)%D =
  sum_of_squares d gap.
Proof.
  intro D. replace d with (d - 1 + 1)%Z at 2 by ring.
  apply (for_range_invariant (fun i total => total = sum_of_squares (i + 1) gap)); [lia | reflexivity |].
  intros i total I ->. unfold sum_of_squares. rewrite (for_range_next (i + 1)) by lia.
  now case (Z.eqb_spec (i + 1) 0); [lia |].
Qed.

Lemma gaps_are_finite d gap : (0 <= d)%Z -> finite (sum_of_squares d gap) -> forall i, (0 <= i < d)%Z -> finite (gap i).
Proof.
  intro D. apply (for_range_invariant (fun n total => finite total -> forall i, (0 <= i < n)%Z -> finite (gap i)));
    [exact D | lia |].
  intros n total N IH F i I. destruct (Z.eqb_spec n 0); cbn [negb] in F; to_reals F;
    destruct (Z.eq_dec i n) as [-> |]; try (assumption || lia). apply IH; [assumption | lia].
Qed.

Section Sum.
  Variables (d : Z) (scale : R) (x : Z -> R) (gap : Z -> binary64).
  Hypothesis D : axes_in_range d.
  Let exact i := sum i (fun i => scale * Rabs (x i) * (scale * Rabs (x i))).

  Theorem sum_not_under : 0 <= scale -> (forall i, (0 <= i < d)%Z -> gap_not_under (gap i) (scale * Rabs (x i))) ->
    total_not_under d (sum_of_squares d gap) (scale * norm d x * (scale * norm d x)).
  Proof.
    intros Scale Gaps. rewrite <- scaled_norm by apply D.
    apply (for_range_invariant (fun i total => total_not_under i total (exact i))); [apply D | |].
    - split; [never_negative |]. rewrite value_zero. change (exact 0%Z) with 0. lra.
    - intros i total I IH. pose proof (square_not_under _ (scale * Rabs (x i)) ltac:(nonnegative) (Gaps i I)) as Term.
      unfold exact. rewrite sum_next by apply I. destruct (Z.eqb_spec i 0) as [-> | _].
      + change (sum 0 _) with 0. rewrite Rplus_0_l. now apply first_term_not_under.
      + apply add_term_not_under; auto;
          [unfold axes_in_range in *; lia | apply sum_nonnegative; [apply I | intro; nonnegative]].
  Qed.

  Theorem sum_not_over : (forall i, (0 <= i < d)%Z -> gap_not_over (gap i) (scale * Rabs (x i))) ->
    not_over d (sum_of_squares d gap) (scale * norm d x).
  Proof.
    intro Gaps. assert (total_not_over d (sum_of_squares d gap) (exact d)) as (_ & Number & Total).
    { apply (for_range_invariant (fun i total => total_not_over i total (exact i))); [apply D | |].
      - split; [never_negative |]. split; [easy |]. change (capped zero) with 0. change (exact 0%Z) with 0. lra.
      - intros i total I IH. pose proof (square_not_over _ _ (Gaps i I)) as Term.
        unfold exact. rewrite sum_next by apply I. destruct (Z.eqb_spec i 0) as [-> | _].
        + change (sum 0 _) with 0. rewrite Rplus_0_l. now apply first_term_not_over.
        + apply add_term_not_over; auto. unfold axes_in_range in *. lia. }
    split; [exact Number |]. pose proof (underflow_is_small d D). pose proof eta_positive.
    rewrite <- scaled_norm by apply D. fold (exact d). lra.
  Qed.
End Sum.
