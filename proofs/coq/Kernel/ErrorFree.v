(* exactann/arithmetic/errorfree.py: a rounded sum or product and its residual add up to the exact result. *)
From Exactann.Kernel Require Export Comparisons.
From Exactann.Kernel.Generated Require Code.

Theorem two_sum_is_exact a b total residual : Code.two_sum a b = (total, residual) -> finite residual ->
  finite a /\ finite b /\ finite total /\
  value total = rnd (value a + value b) /\ value total + value residual = value a + value b.
Proof.
  unfold Code.two_sum. inline. intros [= <- <-] F. to_reals F. repeat split; try assumption.
  apply two_sum_identity; apply value_representable.
Qed.

Lemma two_sum_total a b total residual : Code.two_sum a b = (total, residual) -> total = (a + b)%D.
Proof. unfold Code.two_sum. inline. now intros [= <- _]. Qed.

Lemma difference_in_range x y : finite x -> finite y ->
  - (overflow - bpow radix2 971 + bpow radix2 969) <= value x - value y
      <= overflow - bpow radix2 971 + bpow radix2 969 ->
  finite (x - y) /\ Rabs (value (x - y) - (value x - value y)) <= u * Rabs (value x - value y).
Proof.
  intros X Y Range%Rabs_le%rnd_in_range. destruct (result_in_range _ _ (sub_result x y X Y) Range) as [F ->].
  split; [exact F |]. apply sum_error; auto with representable.
Qed.

(* The residual can overflow when the total does not, but only if b is near overflow. *)
Theorem two_sum_stays_finite a b total residual : Code.two_sum a b = (total, residual) ->
  finite total -> Rabs (value b) <= bpow radix2 1000 -> finite residual.
Proof.
  unfold Code.two_sum. inline. intros [= <- <-] Total Small%Rabs_le_inv.
  destruct (add_finite a b Total) as (A & B & E).
  relate 969%Z 971%Z. relate 969%Z 1000%Z. relate 969%Z 1024%Z. pose proof (value_in_range a) as Range%Rabs_le_inv.
  assert (Within : forall error x bound, Rabs error <= u * Rabs x -> - bound <= x <= bound ->
                   - (u * bound) <= error <= u * bound).
  { intros error x bound Error Bound%Rabs_le. apply Rabs_le_inv. lra. }
  pose proof (sum_error _ _ (value_representable a) (value_representable b)) as E1. rewrite <- E in E1.
  apply (Within _ _ (2 * overflow)) in E1; [| lra].
  destruct (difference_in_range (a + b) a) as [FromB E2]; [easy | easy | lra |].
  apply (Within _ _ (2 * bpow radix2 1000)) in E2; [| lra].
  destruct (difference_in_range (a + b) (a + b - a)) as [FromA E3]; [easy | easy | lra |].
  apply (Within _ _ overflow) in E3; [| lra].
  destruct (difference_in_range a (a + b - (a + b - a))) as [RestA E4]; [easy | easy | lra |].
  apply (Within _ _ (bpow radix2 1000)) in E4; [| lra].
  destruct (difference_in_range b (a + b - a)) as [RestB E5]; [easy | easy | lra |].
  apply (Within _ _ (bpow radix2 1000)) in E5; [| lra].
  apply (result_in_range _ _ (add_result _ _ RestA RestB)), rnd_in_range, Rabs_le. lra.
Qed.

Lemma two_product_values a b product residual : Code.two_product a b = (product, residual) -> finite residual ->
  finite a /\ finite b /\ finite product /\
  value product = rnd (value a * value b) /\ value residual = rnd (value a * value b - rnd (value a * value b)).
Proof. unfold Code.two_product. inline. intros [= <- <-] F. now to_reals F. Qed.

Lemma no_underflow a b : Code.underflows a b = false -> finite a -> finite b ->
  value a * value b <> 0 -> bpow radix2 (-969) <= Rabs (value a * value b).
Proof.
  unfold Code.underflows. inline. intros Test A B Nonzero. apply Rnot_lt_le. intro Small.
  assert (Rounded : Rabs (rnd (value a * value b)) <= bpow radix2 (-969)).
  { rewrite rnd_abs. apply rnd_at_most; [now apply power_representable | lra]. }
  assert (bpow radix2 (-969) < overflow) by now apply bpow_lt.
  destruct (result_in_range _ _ (mul_result a b A B)) as [F%abs_finite E]; [lra |].
  rewrite !andb_false_iff, !negb_false_iff, !equals_zero in Test. destruct Test as [[Test | [_ Z]] | [_ Z]].
  - revert Test. case ltb_spec; [exact F | constant_is_finite | easy |]. rewrite value_abs, E. intros Large _.
    relate (-969)%Z (-900)%Z. assert (bpow radix2 (-900) <= value Code.FLOOR) by bound_constant Code.FLOOR. lra.
  - rewrite Z in Nonzero. lra.
  - rewrite Z in Nonzero. lra.
Qed.

Theorem two_product_is_exact a b product residual : Code.two_product a b = (product, residual) -> finite residual ->
  Code.underflows a b = false -> value product + value residual = value a * value b.
Proof.
  intros Call F Test. destruct (two_product_values _ _ _ _ Call F) as (A & B & _ & -> & ->).
  rewrite (rnd_exact (_ - _)); [ring |].
  apply product_residual_representable; auto using no_underflow with representable.
Qed.

Theorem two_product_is_close a b product residual : Code.two_product a b = (product, residual) -> finite residual ->
  Rabs (value product + value residual - value a * value b) <= bpow radix2 (-1000).
Proof.
  intros Call F. destruct (two_product_values _ _ _ _ Call F) as (_ & _ & _ & -> & ->).
  relate (-1075)%Z (-1000)%Z. relate (-1075)%Z (-969)%Z. set (exact := value a * value b). apply Rabs_le.
  destruct (Rle_or_lt (bpow radix2 (-969)) (Rabs exact)) as [Large | Small].
  - rewrite (rnd_exact (_ - _)); [lra |]. apply product_residual_representable; auto with representable.
  - pose proof (rnd_error exact) as First. rewrite Rabs_minus_sym in First.
    pose proof (rnd_error (exact - rnd exact)) as Second%Rabs_le_inv. lra.
Qed.
