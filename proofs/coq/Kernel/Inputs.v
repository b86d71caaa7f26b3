(* exactann/arithmetic/bounds.py: a search sees only the high parts of coordinates that are not doubles, and
   `input_error_at` covers what that costs. *)
From Exactann.Kernel Require Export Threshold.
From Exactann.Kernel.Generated Require Code.

Definition reals (point : array binary64) (axis : Z) := value (get point axis).

(* What a frame promises of the high parts of a point. *)
Definition is_near d (high point : Z -> R) :=
  forall i, (0 <= i < d)%Z -> Rabs (point i - high i) <= 2 * u * Rabs (high i) + 2 * eta.

(* A true distance and that between high parts, both scaled, agree to within a relative 2u and this error. *)
Definition agrees (error : binary64) (true high : R) :=
  finite error -> Rabs (true - high) <= 2 * u * high + value error + eta.

Lemma exact_agrees x : 0 <= x -> agrees zero x x.
Proof. intros X _. rewrite value_zero. pose proof eta_positive. apply Rabs_le. lra. Qed.

Lemma high_parts_misplace d site p query q : (0 <= d)%Z -> is_near d site p -> is_near d query q ->
  let high := distance d site query in
  Rabs (distance d p q - high) <= 2 * u * high + 4 * u * sum d (fun i => Rabs (query i)) + IZR d * (4 * eta).
Proof.
  intros D Site Query. cbv zeta. unfold distance. pose proof eta_positive.
  set (error i := 4 * u * Rabs (query i) + 4 * eta). set (x i := p i - q i). set (y i := site i - query i).
  assert (Axis : forall i, (0 <= i < d)%Z -> Rabs (Rabs (x i) - Rabs (y i)) <= 2 * u * Rabs (y i) + error i).
  { intros i I. eapply Rle_trans; [apply Rabs_triang_inv2 |]. pose proof (Rabs_triang_inv (site i) (query i)).
    pose proof (Site i I) as S%Rabs_le_inv. pose proof (Query i I) as Q%Rabs_le_inv. unfold x, y, error. apply Rabs_le.
    lra. }
  assert (Above : norm d x <= (1 + 2 * u) * norm d y + sum d error).
  { apply norm_bound; [exact D | lra | intro; unfold error; nonnegative | intros i I%Axis%Rabs_le_inv; lra]. }
  assert (Below : norm d y <= / (1 - 2 * u) * norm d x + sum d (fun i => / (1 - 2 * u) * error i + 0)).
  { apply norm_bound; [exact D | lra | intro; unfold error; nonnegative | intros i I%Axis%Rabs_le_inv; lra]. }
  rewrite sum_affine in Below by exact D. unfold error in Above, Below. rewrite sum_affine in Above, Below by exact D.
  apply Rabs_le. lra.
Qed.

Lemma input_error_is_ample query : axes_in_range (len query) -> let error := Code.input_error_at query in
  not_negative error /\
  (finite error -> 5 * u * sum (len query) (fun i => Rabs (reals query i)) + bpow radix2 (-1023) <= value error).
Proof.
  intro D. unfold Code.input_error_at. inline. set (size := for_range _ _ _).
  set (exact n := sum n (fun i => Rabs (reals query i))).
  assert (Exact : forall n, (0 <= n)%Z -> 0 <= exact n) by (intros; apply sum_nonnegative; auto using Rabs_pos).
  assert (not_negative size /\ (finite size -> kept (len query) * (2 * exact (len query)) <= value size)) as [N Size].
  { apply (for_range_invariant (fun n size => not_negative size /\
                                              (finite size -> kept n * (2 * exact n) <= value size))).
    - apply D.
    - split; [never_negative |]. rewrite value_zero. change (exact 0%Z) with 0. lra.
    - intros i total [I _] [N IH]. split; [never_negative |]. intro F. to_reals F. specialize (IH ltac:(assumption)).
      apply not_negative_value in N. rewrite value_two, (rnd_exact (2 * _)) by auto with representable.
      unfold exact. rewrite sum_next by exact I. fold (exact i). specialize (Exact i I). apply IZR_le in I.
      unfold kept, reals in *.
      pose proof (Rabs_pos (value (get query i))).
      assert (0 <= IZR i * exact i /\ 0 <= IZR i * Rabs (value (get query i))) by (split; nonnegative).
      rewrite plus_IZR. bound_roundings. lra. }
  split; [never_negative |]. intro F. to_reals F. specialize (Size ltac:(assumption)). apply not_negative_value in N.
  specialize (Exact _ (proj1 D)). apply kept_range in D as [_ [K%(Rmult_le_compat_r _ _ _ Exact) _]].
  assert (Rate : 3 * u <= value Code.INPUT_ERROR_RATE) by bound_constant Code.INPUT_ERROR_RATE.
  assert (least_normal <= value Code.LEAST_INPUT_ERROR) by bound_constant Code.LEAST_INPUT_ERROR.
  pose proof (Rmult_le_compat_l _ _ _ N Rate). relate (-1075)%Z (-1023)%Z. relate (-1023)%Z (-1022)%Z.
  fold (exact (len query)). bound_roundings. lra.
Qed.

Lemma input_error_not_nan query : (0 <= len query)%Z -> (forall i, (0 <= i < len query)%Z -> finite (get query i)) ->
  Code.input_error_at query <> nan.
Proof.
  intros D Finite. unfold Code.input_error_at. inline. set (size := for_range _ _ _).
  assert (not_negative size /\ size <> nan) as [N Number].
  { apply (for_range_invariant (fun _ size => not_negative size /\ size <> nan));
      [exact D | split; [never_negative | easy] |].
    intros i total I%Finite%abs_finite [N Number]. split; [never_negative |].
    apply add_not_nan; try (never_negative || easy).
    apply (result_not_nan _ _ (mul_result (literal 2 0) _ eq_refl I)). }
  apply add_not_nan; try (never_negative || easy). apply mul_not_nan; [exact Number | left].
  bound_constant Code.INPUT_ERROR_RATE.
Qed.

(* An input error, not yet scaled, that is enough for a query with these high parts. *)
Definition covers d (error : binary64) (query : Z -> R) := not_negative error /\ error <> nan /\
  (finite error -> 9 / 2 * u * sum d (fun i => Rabs (query i)) + bpow radix2 (-1024) <= value error).

Definition is_finite_point d (point : array binary64) := len point = d /\ forall i, (0 <= i < d)%Z ->
  finite (get point i).

Theorem input_error_covers_query d query : axes_in_range d -> is_finite_point d query ->
  covers d (Code.input_error_at query) (reals query).
Proof.
  intros D [<- Finite]. destruct (input_error_is_ample query D) as [N Ample].
  repeat split; [exact N | apply input_error_not_nan; [apply D | exact Finite] |]. intros F%Ample.
  relate (-1024)%Z (-1023)%Z.
  pose proof (sum_nonnegative _ (fun i => Rabs (reals query i)) (proj1 D) (fun i => Rabs_pos _)). lra.
Qed.

Theorem input_errors_cover_box d low high query : axes_in_range d -> is_finite_point d low -> is_finite_point d high ->
  (forall i, (0 <= i < d)%Z -> reals low i <= query i <= reals high i) ->
  covers d (Code.input_error_at low + Code.input_error_at high) query.
Proof.
  intros D Low High Between. destruct (input_error_covers_query d low D Low) as (NL & ? & _).
  destruct (input_error_covers_query d high D High) as (NH & ? & _).
  repeat split; [never_negative | now apply add_not_nan |]. intro F. to_reals F.
  destruct (input_error_is_ample low) as [_ L], (input_error_is_ample high) as [_ H'];
    rewrite ?(proj1 Low), ?(proj1 High) in *; try exact D.
  specialize (L ltac:(assumption)). specialize (H' ltac:(assumption)). apply not_negative_value in NL, NH.
  assert (sum d (fun i => Rabs (query i)) <=
          sum d (fun i => Rabs (reals low i)) + sum d (fun i => Rabs (reals high i))).
  { rewrite <- sum_of_sums by apply D. apply sum_monotone; [apply D |]. intros i I%Between.
    unfold Rabs. repeat case Rcase_abs; lra. }
  pose proof (sum_nonnegative d (fun i => Rabs (query i)) (proj1 D) (fun i => Rabs_pos _)).
  relate (-1024)%Z (-1023)%Z. bound_roundings. lra.
Qed.

Theorem input_error_covers_high_parts d error site p query q : axes_in_range d -> covers d error query ->
  finite error ->
  is_near d site p -> is_near d query q ->
  Rabs (distance d p q - distance d site query) <= 2 * u * distance d site query + (1 - u) * value error.
Proof.
  intros D (_ & _ & Ample) F%Ample Site Query. pose proof (high_parts_misplace d _ _ _ _ (proj1 D) Site Query) as Miss.
  pose proof (sum_nonnegative d (fun i => Rabs (query i)) (proj1 D) (fun i => Rabs_pos _)).
  apply kept_range in D as [[_ D%(Rmult_le_compat_r eta)] _]; [| nonnegative]. relate (-1075)%Z (-1024)%Z.
  cbv zeta in Miss. lra.
Qed.

Lemma scaled_agrees error scale true high : not_negative error -> 0 < value scale ->
  (finite error -> Rabs (true - high) <= 2 * u * high + (1 - u) * value error) ->
  agrees (error * scale) (value scale * true) (value scale * high).
Proof.
  intros N%not_negative_value Scale%Rlt_le Unscaled F. to_reals F.
  apply (Rmult_le_compat_l (value scale)) in Unscaled; [| assumption ..].
  rewrite <- Rmult_minus_distr_l, Rabs_mult, (Rabs_pos_eq (value scale)) by lra. bound_roundings. lra.
Qed.

(* The test that drops a site or a box, in true distances. With eps = 0 the site is strictly farther than the other. *)
Theorem beyond_threshold_is_farther d slack error eps near_square near_high near far_square far_high far :
  axes_in_range d -> is_ample d slack -> not_negative error -> 0 <= eps -> 0 <= near_high -> 0 <= far_high ->
  agrees error near near_high -> agrees error far far_high ->
  not_under d near_square (near_high / (1 + eps)) -> not_over d far_square far_high ->
  (Code.pruning_threshold near_square error slack <? far_square)%D = true -> near < (1 + eps) * far.
Proof.
  intros D Ample N Eps Near Far NearAgrees FarAgrees Under Over Beyond.
  assert (Shrunk : 0 <= near_high / (1 + eps)) by (apply Rmult_le_pos; [easy | apply Rlt_le, Rinv_0_lt_compat; lra]).
  destruct (threshold_separates _ _ _ _ _ _ _ D Ample N Shrunk Far Under Over Beyond) as [F Apart].
  pose proof (NearAgrees F) as A%Rabs_le_inv. pose proof (FarAgrees F) as B%Rabs_le_inv.
  apply not_negative_value in N. relate (-1075)%Z (-480)%Z.
  assert (Gap : (1 + 2 * u) * (near_high / (1 + eps)) + (value error + eta) < far) by lra.
  apply (Rmult_lt_compat_l (1 + eps)) in Gap; [| lra].
  assert ((1 + eps) * (near_high / (1 + eps)) = near_high) by (field; lra).
  assert (0 <= eps * (value error + eta)) by nonnegative. set (shrunk := near_high / (1 + eps)) in *. lra.
Qed.
