(* A tag is an estimate with a site's position in its lowest bits. Tags keep the order of estimates, up to `ceiling`. *)
From Flocq Require Import BinarySingleNaN.
From Exactann.Kernel Require Export Comparisons.
From Exactann.Kernel.Generated Require Code.

(** Doubles with no sign bit are ordered as their bits are. *)

Definition unsigned (x : binary64) := Bsign x = false.

Notation infinity_bits := (2047 * 2 ^ 52)%Z.
Definition binade (bits : Z) := Z.max 0 (bits / 2 ^ 52 - 1).
Definition magnitude (bits : Z) := IZR (bits - binade bits * 2 ^ 52) * bpow radix2 (binade bits - 1074).

Ltac by_division := unfold binade; Z.to_euclidean_division_equations; lia.

Lemma positive_is_unsigned x : 0 < value x -> unsigned x.
Proof. intro P. pose proof (sign_of_value x). unfold unsigned. destruct (Bsign x); [lra | easy]. Qed.

Lemma magnitude_increases a b : (0 <= a < b)%Z -> magnitude a < magnitude b.
Proof.
  intro Order. unfold magnitude. pose proof (bpow_gt_0 radix2 (binade a - 1074)).
  assert (binade a = binade b \/ binade a < binade b)%Z as [<- | Higher] by by_division.
  - apply Rmult_lt_compat_r; [easy | apply IZR_lt; lia].
  - assert (a - binade a * 2 ^ 52 < 9007199254740992)%Z as A%IZR_lt by by_division.
    assert (4503599627370496 <= b - binade b * 2 ^ 52)%Z as B%IZR_le by (revert Higher; by_division).
    assert (Twice : 2 * bpow radix2 (binade a - 1074) <= bpow radix2 (binade b - 1074)).
    { rewrite <- (bpow_plus_1 radix2). apply bpow_le. lia. }
    nra.
Qed.

Lemma magnitude_keeps_order a b : (0 <= a)%Z -> (0 <= b)%Z -> magnitude a <= magnitude b <-> (a <= b)%Z.
Proof.
  intros A B. pose proof (magnitude_increases a b). pose proof (magnitude_increases b a).
  destruct (Z.lt_total a b) as [L | [-> | L]]; split; intuition (lia || lra).
Qed.

Lemma from_finite_bits bits : (0 <= bits < infinity_bits)%Z ->
  finite (from_bits bits) /\ value (from_bits bits) = magnitude bits.
Proof.
  intro Range. unfold from_bits. rewrite Z.mod_small, (proj2 (Z.ltb_ge bits 0)), (proj2 (Z.ltb_lt bits _)) by lia.
  apply literal_value. rewrite !andb_true_iff, Z.ltb_lt, !Z.leb_le. by_division.
Qed.

Lemma from_other_bits bits : (infinity_bits <= bits < 2 ^ 63)%Z -> from_bits bits = inf \/ from_bits bits = nan.
Proof.
  intro Range. unfold from_bits. rewrite Z.mod_small, !(proj2 (Z.ltb_ge bits _)) by lia. destruct (_ =? _)%Z; auto.
Qed.

Lemma bits_of_finite x : finite x -> unsigned x ->
  (0 <= bits_of x < infinity_bits)%Z /\ magnitude (bits_of x) = value x.
Proof.
  unfold bits_of. intros F U. rewrite U, Z.add_0_l. destruct x as [| | | s m e Bounded]; try easy.
  { split; [lia | apply Rmult_0_l]. }
  change (value _) with (IZR (cond_Zopp s (Zpos m)) * bpow radix2 e). cbv in U. subst s. clear F.
  apply andb_prop in Bounded as [Canonical%Zeq_bool_eq Top%Z.leb_le].
  unfold SpecFloat.fexp, SpecFloat.emin in Canonical. rewrite Digits.Zpos_digits2_pos in Canonical.
  pose proof (Digits.Zdigits_correct radix2 (Zpos m)) as Digits. set (digits := Digits.Zdigits _ _) in *.
  change (2 ^ (digits - 1) <= Zpos m < 2 ^ digits)%Z in Digits.
  assert (2 ^ digits <= 2 ^ 53)%Z by (apply Z.pow_le_mono_r; lia).
  assert (Normal : (e = -1074 \/ -1074 < e /\ 2 ^ 52 <= Zpos m)%Z).
  { destruct (Z.eq_dec digits 53) as [E |]; [rewrite E in Digits |]; lia. }
  assert (Zpos m < 2 ^ 53)%Z by lia. clear Digits Canonical H. split; [lia |]. unfold magnitude.
  replace (binade _) with (e + 1074)%Z by by_division. cbn [cond_Zopp]. f_equal; f_equal; ring.
Qed.

(** The lowest bits. *)

Lemma set_low_bits width high low : (0 <= width)%Z -> (0 <= low < 2 ^ width)%Z ->
  (Z.lor (high * 2 ^ width) low = high * 2 ^ width + low)%Z.
Proof.
  intros W Low. assert (Apart : Z.land (high * 2 ^ width) low = 0%Z).
  { apply Z.bits_inj_0. intro n. rewrite Z.land_spec, <- (Z.mod_small low _ Low). destruct (Z.lt_ge_cases n width).
    - now rewrite Z.mul_pow2_bits_low.
    - now rewrite Z.mod_pow2_bits_high, andb_false_r. }
  now rewrite <- Z.lxor_lor, <- Z.add_nocarry_lxor.
Qed.

Section Tags.
  Variables (width position : Z).
  Hypothesis Width : (0 <= width <= 52)%Z.
  Let mask := Z.ones width.
  Let cleared x := (bits_of x / 2 ^ width * 2 ^ width)%Z.

  Lemma clear_low_bits x : Z.ldiff (bits_of x) mask = cleared x.
  Proof. unfold mask. now rewrite Z.ldiff_ones_r, Z.shiftl_mul_pow2, Z.shiftr_div_pow2. Qed.

  Lemma ceiling_bits x : Code.ceiling x mask = from_bits (cleared x + 2 ^ width - 1).
  Proof.
    unfold Code.ceiling. inline. f_equal. pose proof (Z.pow_pos_nonneg 2 width).
    replace (Z.lor _ _) with (Z.lor (Z.ldiff (bits_of x) mask) mask).
    - rewrite clear_low_bits. unfold mask, cleared. rewrite Z.ones_equiv, set_low_bits; lia.
    - apply Z.bits_inj. intro n. rewrite !Z.lor_spec, Z.ldiff_spec. now do 2 destruct (Z.testbit _ _).
  Qed.

  Lemma cleared_is_near x : finite x -> unsigned x ->
    (0 <= cleared x <= bits_of x /\ bits_of x < cleared x + 2 ^ width <= infinity_bits)%Z.
  Proof.
    intros F [Range _]%(bits_of_finite x F). assert (0 < 2 ^ width)%Z by (apply Z.pow_pos_nonneg; lia).
    replace (2 ^ 52)%Z with (2 ^ (52 - width) * 2 ^ width)%Z in * by (rewrite <- Z.pow_add_r by lia; f_equal; ring).
    unfold cleared. pose proof (Z.div_mod (bits_of x) (2 ^ width)).
    pose proof (Z.mod_pos_bound (bits_of x) (2 ^ width)).
    assert (0 <= bits_of x / 2 ^ width < 2047 * 2 ^ (52 - width))%Z
      by (split; [apply Z.div_pos | apply Z.div_lt_upper_bound]; lia).
    nia.
  Qed.

  Lemma cleared_keeps_order x y : (cleared x < cleared y + 2 ^ width -> cleared x <= cleared y)%Z.
  Proof.
    assert (0 < 2 ^ width)%Z by (apply Z.pow_pos_nonneg; lia). unfold cleared.
    generalize (bits_of x / 2 ^ width)%Z (bits_of y / 2 ^ width)%Z. intros a b L. assert (a <= b)%Z; nia.
  Qed.

  Lemma ceiling_is_above x : finite x -> unsigned x ->
    finite (Code.ceiling x mask) /\ value x <= value (Code.ceiling x mask) /\
    value (Code.ceiling x mask) = magnitude (cleared x + 2 ^ width - 1).
  Proof.
    intros F U. pose proof (cleared_is_near x F U). rewrite ceiling_bits, <- (proj2 (bits_of_finite x F U)).
    destruct (from_finite_bits (cleared x + 2 ^ width - 1)) as [? ->]; [lia |].
    repeat split; [easy | apply magnitude_keeps_order; lia].
  Qed.

  Hypothesis Position : (0 <= position < 2 ^ width)%Z.

  Lemma tag_bits x : Code.tag x position mask = from_bits (cleared x + position).
  Proof.
    unfold Code.tag. inline. rewrite <- Z.ldiff_land, clear_low_bits. unfold cleared. now rewrite set_low_bits.
  Qed.

  Lemma leb_values x y : finite x -> finite y -> (x <=? y)%D = true <-> value x <= value y.
  Proof.
    intros X Y. rewrite (proj1 (proj2 (comparisons x y ltac:(now intros ->) ltac:(now intros ->)))).
    rewrite (proj1 (capped_finite x X)), (proj1 (capped_finite y Y)). case Rle_bool_spec; intuition (easy || lra).
  Qed.

  Theorem tags_keep_order estimate bound : unsigned estimate -> estimate <> nan -> finite bound -> unsigned bound ->
    let tag := Code.tag estimate position mask in let ceiling := Code.ceiling bound mask in
    ((estimate <=? bound)%D = true -> (tag <=? ceiling)%D = true) /\
    ((tag <=? bound)%D = true -> (estimate <=? ceiling)%D = true).
  Proof.
    intros U Number FB UB. cbv zeta. destruct (ceiling_is_above bound FB UB) as (FC & _ & Ceiling). rewrite tag_bits.
    destruct (double_cases estimate) as [F | [| [-> | ->]]]; try easy.
    - pose proof (cleared_is_near _ F U). pose proof (cleared_is_near _ FB UB).
      pose proof (cleared_keeps_order estimate bound).
      destruct (from_finite_bits (cleared estimate + position)) as [FT Tag]; [lia |].
      rewrite !leb_values, Ceiling, Tag, <- (proj2 (bits_of_finite _ F U)), <- (proj2 (bits_of_finite _ FB UB)) by easy.
      rewrite !magnitude_keeps_order; lia.
    - (* The tag of infinity is infinite or NaN. *)
      assert (Above : (inf <=? bound)%D <> true).
      { intros (_ & _ & L)%leb_true. pose proof (capped_finite _ FB). change (capped inf) with overflow in L. lra. }
      split; [easy |]. assert (2 ^ width <= 2 ^ 52)%Z by (apply Z.pow_le_mono_r; lia).
      replace (cleared inf) with infinity_bits.
      + destruct (from_other_bits (infinity_bits + position)) as [-> | ->]; [lia | easy | now intros [? _]%leb_true].
      + unfold cleared. change (bits_of inf) with infinity_bits. replace 52%Z with (52 - width + width)%Z by ring.
        rewrite Z.pow_add_r, Z.mul_assoc, Z.div_mul; lia.
  Qed.
End Tags.

(** A sum of squares has no sign bit. *)

Lemma square_is_unsigned x : unsigned (x * x).
Proof.
  unfold unsigned. pose proof (Bmult_correct 53 1024 _ _ mode_NE x x) as C. change (Bmult _ _ _) with (x * x)%D in C.
  rewrite xorb_nilpotent in C. destruct Rlt_bool; [| now rewrite (overflow_is_infinite _ _ C)].
  destruct C as (_ & _ & Sign). destruct (x * x)%D; auto.
Qed.

Lemma sum_is_unsigned x y : unsigned x -> unsigned y -> unsigned (x + y).
Proof.
  unfold unsigned. intros X Y. pose proof (Bplus_correct 53 1024 _ _ mode_NE x y) as C.
  pose proof (sign_of_value x) as P. pose proof (sign_of_value y) as Q. rewrite X in P, C. rewrite Y in Q, C.
  destruct x, y; cbn [Bsign] in X, Y; subst; try reflexivity. specialize (C eq_refl eq_refl).
  change (Bplus _ ?a ?b) with (add a b) in C. destruct Rlt_bool; [| now rewrite (overflow_is_infinite _ _ (proj1 C))].
  destruct C as (_ & _ & ->). change (B2R ?a) with (value a). case Rcompare_spec; [lra | easy ..].
Qed.
