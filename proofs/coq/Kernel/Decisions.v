(* exactann/arithmetic/double_double.py: what is decided from a double-double is true of the number that it stands
   for. *)
From Exactann.Kernel Require Export DoubleDouble.
From Exactann.Kernel.Generated Require Code.

(* A test that the signs of double-doubles and of roots share. *)
Lemma clears_error x error : not_negative error -> finite x ->
  (literal 2 0 * error <? abs x)%D || (error =? zero)%D = true ->
  finite error /\ (2 * value error < Rabs (value x) \/ value error = 0).
Proof.
  intros N X%abs_finite [Clear | Z%equals_zero]%orb_prop; [| tauto].
  assert (F : finite (literal 2 0 * error)) by (eapply less_is_finite; [never_negative | exact Clear]).
  revert Clear. case ltb_spec; try easy. to_reals F. rewrite value_two, value_abs, rnd_exact; auto with representable.
Qed.

Theorem sign_is_right a x : stands_for a x -> Code.sign a = Code.UNSURE \/ is_sign (Code.sign a) x.
Proof.
  destruct a as [[high low] error]. intros [N A]. unfold Code.sign. inline.
  destruct (isfinite high) eqn:High; [| now left]. destruct (_ || _) eqn:Clear; [right | now left].
  apply (clears_error _ _ N High) in Clear as [Error Clear].
  destruct (A High Error) as (_ & Low%low_is_small%Rabs_le_inv & E%Rabs_le_inv). unfold is_sign.
  cbn [andb]. case (ltb_spec zero high); try easy; rewrite value_zero; intro.
  { rewrite Rabs_pos_eq in * by lra. right. right. split; [easy | lra]. }
  rewrite Rabs_left1 in * by easy. case (ltb_spec high zero); try easy; rewrite value_zero; intro.
  - left. split; [easy | lra].
  - right. left. split; [easy | lra].
Qed.

Theorem order_is_right a b x y : stands_for a x -> stands_for b y ->
  Code.order a b = Code.UNSURE \/ is_sign (Code.order a b) (x - y).
Proof. intros A B. now apply sign_is_right, subtract_is_right. Qed.

Theorem exact_order_is_right a b x y : stands_for a x -> stands_for b y ->
  Code.exact_order a b = Code.UNSURE \/ is_sign (Code.exact_order a b) (x - y).
Proof.
  destruct a as [[a_high a_low] a_error], b as [[b_high b_low] b_error]. intros [_ A] [_ B].
  unfold Code.exact_order. inline. destruct (_ && _) eqn:Exact; [right | now left].
  rewrite !andb_true_iff, !equals_zero in Exact. destruct Exact as [[[[AF AZ] [BF BZ]] AH] BH].
  destruct (A AH AF) as (AL & AR & AE%Rabs_le_inv), (B BH BF) as (BL & BR & BE%Rabs_le_inv).
  assert (Keeps : forall p q, rnd p < rnd q -> p < q).
  { intros p q Less. apply Rnot_le_lt. intros Order%rnd_monotone. lra. }
  pose proof (Keeps (value a_high + value a_low) (value b_high + value b_low)) as Less.
  pose proof (Keeps (value b_high + value b_low) (value a_high + value a_low)) as Greater.
  rewrite AR, BR in Less, Greater. unfold is_sign.
  case (ltb_spec a_high b_high); try easy; intro; [left; split; [easy | lra] |].
  case (ltb_spec b_high a_high); try easy; intro; [right; right; split; [easy | lra] |].
  case (ltb_spec a_low b_low); try easy; intro; [left; split; [easy | lra] |].
  case (ltb_spec b_low a_low); try easy; intro; right; [right | left]; (split; [easy | lra]).
Qed.

Theorem clearly_less_is_less a b x y : stands_for a x -> stands_for b y -> Code.clearly_less a b = true -> x < y.
Proof.
  destruct a as [[a_high a_low] a_error], b as [[b_high b_low] b_error]. intros [NA A] [NB B].
  unfold Code.clearly_less. inline. intro Less.
  match type of Less with (?bound <? _)%D = true =>
    assert (F : finite bound) by (eapply less_is_finite; [| exact Less]; never_negative) end.
  apply less_than_difference in Less; to_reals F; try assumption.
  destruct A as (_ & AL%low_is_small & AE%Rabs_le_inv), B as (_ & BL%low_is_small & BE%Rabs_le_inv); try assumption.
  apply not_negative_value in NA, NB. rewrite value_two, (rnd_exact (2 * _)) in Less by auto with representable.
  pose proof (abs_bounds (value a_low)). pose proof (abs_bounds (value b_low)).
  (* The product may underflow, but not past a double: twice the rounded sum of the low parts. *)
  assert (Lows : 2 * rnd (Rabs (value a_low) + Rabs (value b_low)) <=
                 rnd (value Code.CLEAR_GAP * rnd (Rabs (value a_high) + Rabs (value b_high)))).
  { apply rnd_at_least; [auto with representable |].
    assert (3 * u <= value Code.CLEAR_GAP) by bound_constant Code.CLEAR_GAP. bound_roundings. nra. }
  set (gap := rnd (value Code.CLEAR_GAP * _)) in *. assert (representable gap) by apply rnd_representable.
  assert (0 <= gap) by (eapply Rle_trans; [| exact Lows]; nonnegative). clearbody gap.
  revert Lows Less. bound_roundings. lra.
Qed.

Lemma nearest_double high low : rnd (high + low) = high -> pred high <= high + 2 * low <= succ high.
Proof.
  intro Rounded. assert (H : representable high) by (rewrite <- Rounded; apply rnd_representable).
  pose proof (round_N_pt radix2 format (fun n => negb (Z.even n)) (high + low)) as [_ Nearest].
  rewrite <- rnd_definition, Rounded in Nearest.
  pose proof (Nearest _ (generic_format_succ radix2 format _ H)) as Above.
  pose proof (Nearest _ (generic_format_pred radix2 format _ H)) as Below.
  assert (pred high < high < succ high).
  { destruct (Req_dec high 0) as [-> | Nonzero]; [| split; [now apply pred_lt_id | now apply succ_gt_id]].
    rewrite pred_0, succ_0, ulp_FLT_0 by easy. pose proof (bpow_gt_0 radix2 (-1074)). lra. }
  revert Above Below. unfold Rabs. repeat case Rcase_abs; lra.
Qed.

(* r is the least double that is at least x. Infinity counts as one. *)
Definition least_above (r : binary64) (x : R) :=
  (r = inf \/ finite r /\ x <= value r) /\ forall y, finite y -> x <= value y -> finite r /\ value r <= value y.

Theorem double_double_is_rounded_up a x : stands_for a x -> Code.rounded_up a = nan \/
  least_above (Code.rounded_up a) x.
Proof.
  destruct a as [[high low] error]. intros [N A]. unfold Code.rounded_up. inline.
  destruct (isfinite high) eqn:High; [| now left]. destruct (_ || _) eqn:Clear; [right | now left]. cbn [andb].
  assert (Error : finite error)
    by (apply orb_prop in Clear as [L | Z%equals_zero]; [eapply less_is_finite; eauto | apply Z]).
  destruct (A High Error) as (Low & Rounded & E%Rabs_le_inv). clear A. pose proof (value_representable high) as H.
  assert (Small : value error < Rabs (value low) \/ value error = 0).
  { apply orb_prop in Clear as [L | Z%equals_zero]; [left | tauto]. rewrite <- value_abs. revert L.
    case ltb_spec; try easy. now apply abs_finite. }
  destruct (nearest_double _ _ Rounded) as [Below Above].
  case (ltb_spec zero low); try easy; rewrite value_zero; intro Side.
  - rewrite Rabs_pos_eq in Small by lra.
    assert (Least : forall y, x <= value y -> succ (value high) <= value y).
    { intros y Y. apply (succ_le_lt radix2 format); [exact H | apply value_representable | lra]. }
    destruct (neighbour_above high (if (zero <? high)%D then 1 else -1)%Z High) as [[F V] | [-> Large]].
    + apply low_is_small in Rounded. rewrite (Rabs_pos_eq (value low)) in Rounded by lra.
      case ltb_spec; try easy; rewrite value_zero; intro; [now left | right].
      rewrite Rabs_left1 in Rounded by easy. split; [lra | easy].
    + unfold least_above. rewrite V. split; [right; split; [exact F | lra] | auto].
    + split; [now left |]. intros y Y%capped_finite L%Least. lra.
  - rewrite Rabs_left1 in Small by lra.
    destruct (result_in_range _ _ (add_result high zero High eq_refl)) as [F V];
      rewrite value_zero, Rplus_0_r, (rnd_exact _ H) in *; [apply Rabs_lt, capped_finite, High |].
    unfold least_above. rewrite V. split; [right; split; [exact F | lra] |]. intros y _ Y. split; [exact F |].
    apply Rnot_lt_le. intro Less.
    pose proof (pred_ge_gt radix2 format _ _ (value_representable y) H Less). lra.
Qed.
