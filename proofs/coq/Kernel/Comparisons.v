(* What a comparison of doubles says of their values, and which results cannot be negative or NaN. *)
From Flocq Require Import BinarySingleNaN.
From Exactann.Kernel Require Export Overflow.

(** Comparisons. They order doubles by `capped`, except that any comparison with NaN is false. *)

Definition capped (x : binary64) : R :=
  match x with B754_infinity false => overflow | B754_infinity true => - overflow | _ => value x end.

Lemma capped_finite x : finite x -> capped x = value x /\ - overflow < value x < overflow.
Proof. split; [now destruct x | apply Rabs_lt_inv, (abs_B2R_lt_emax 53 1024)]. Qed.

Lemma double_cases x : finite x \/ x = nan \/ x = inf \/ x = (- inf)%D.
Proof. destruct x as [| [] | |]; auto; now left. Qed.

Lemma positive_is_finite x : 0 < value x -> finite x.
Proof. now destruct (double_cases x) as [| [-> | [-> | ->]]]; [| intros P%Rlt_irrefl ..]. Qed.

Lemma capped_in_range x : - overflow <= capped x <= overflow.
Proof.
  pose proof (bpow_gt_0 radix2 1024).
  destruct (double_cases x) as [F%capped_finite | [-> | [-> | ->]]]; cbn -[bpow]; lra.
Qed.

Lemma capped_sign (x : binary64) : x = nan \/
  match x with B754_zero _ => capped x = 0 | _ => if Bsign x then capped x < 0 else 0 < capped x end.
Proof.
  pose proof (bpow_gt_0 radix2 1024). destruct x as [| [] | | []]; auto; right; cbn [Bsign capped]; try lra.
  - now apply F2R_lt_0.
  - now apply F2R_gt_0.
Qed.

Lemma compare_capped (x y : binary64) : x <> nan -> y <> nan -> Bcompare x y = Some (Rcompare (capped x) (capped y)).
Proof.
  intros NX NY. pose proof (bpow_gt_0 radix2 1024).
  destruct (double_cases x) as [X | [-> | [-> | ->]]], (double_cases y) as [Y | [-> | [-> | ->]]]; try congruence;
    try destruct (capped_finite x X) as [-> RX]; try destruct (capped_finite y Y) as [-> RY];
    [now apply Bcompare_correct | ..]; change (capped inf) with overflow; change (capped (- inf)) with (- overflow);
    first [rewrite Rcompare_Eq by lra | rewrite Rcompare_Lt by lra | rewrite Rcompare_Gt by lra];
    first [reflexivity | now destruct x as [| | | []] | now destruct y as [| | | []]].
Qed.

Lemma comparisons x y : x <> nan -> y <> nan ->
  (x <? y)%D = Rlt_bool (capped x) (capped y) /\ (x <=? y)%D = Rle_bool (capped x) (capped y) /\
  (x =? y)%D = Req_bool (capped x) (capped y).
Proof.
  intros X Y. pose proof (compare_capped x y X Y) as C. unfold Bcompare in C.
  unfold ltb, leb, eqb, Bltb, Bleb, Beqb, SpecFloat.SFltb, SpecFloat.SFleb, SpecFloat.SFeqb. rewrite C.
  unfold Rlt_bool, Rle_bool, Req_bool. now destruct Rcompare.
Qed.

Lemma ltb_true x y : (x <? y)%D = true -> x <> nan /\ y <> nan /\ capped x < capped y.
Proof.
  intro L. assert (x <> nan /\ y <> nan) as [X Y] by (split; intros ->; [easy | now destruct x]).
  rewrite (proj1 (comparisons x y X Y)) in L. revert L. now case Rlt_bool_spec.
Qed.

Lemma leb_true x y : (x <=? y)%D = true -> x <> nan /\ y <> nan /\ capped x <= capped y.
Proof.
  intro L. assert (x <> nan /\ y <> nan) as [X Y] by (split; intros ->; [easy | now destruct x]).
  rewrite (proj1 (proj2 (comparisons x y X Y))) in L. revert L. now case Rle_bool_spec.
Qed.

Lemma ltb_spec x y : finite x -> finite y -> Rlt_bool_prop (value x) (value y) (x <? y)%D.
Proof. intros X Y. unfold ltb. rewrite Bltb_correct by easy. apply Rlt_bool_spec. Qed.

Lemma equals_finite x y : finite x -> (x =? y)%D = true -> finite y /\ value x = value y.
Proof.
  intros X E. assert (Y : finite y) by now destruct x, y as [| [] | |]. split; [exact Y |].
  revert E. unfold eqb. rewrite Beqb_correct by easy. now case Req_bool_spec.
Qed.

Lemma equals_zero x : (x =? zero)%D = true <-> finite x /\ value x = 0.
Proof.
  assert (finite x -> (x =? zero)%D = true <-> value x = 0) as Finite.
  { intro X. unfold eqb. rewrite Beqb_correct by easy. now case Req_bool_spec. }
  destruct (double_cases x) as [X | [-> | [-> | ->]]]; [tauto | easy ..].
Qed.

(** Bounds on errors are never below zero, though they may be infinite or NaN. *)

Definition not_negative (x : binary64) := 0 <= capped x.

Lemma not_negative_value x : not_negative x -> 0 <= value x.
Proof. destruct x as [| [] | |]; try easy; intros _; apply Rle_refl. Qed.

Lemma not_negative_sign x :
  not_negative x <-> match x with B754_infinity s | B754_finite s _ _ _ => s = false | _ => True end.
Proof.
  unfold not_negative. pose proof (bpow_gt_0 radix2 1024).
  destruct x as [| [] | | s m e B]; try (cbn -[bpow]; split; intro; (easy || lra)).
  split; [intros P%ge_0_F2R; now destruct s | intros ->; now apply F2R_ge_0].
Qed.

Lemma finite_not_negative x : finite x -> 0 <= value x -> not_negative x.
Proof. intros [E _]%capped_finite. now rewrite <- E. Qed.

Lemma positive_not_negative x : 0 < value x -> not_negative x.
Proof. intro P. apply finite_not_negative; [now apply positive_is_finite | lra]. Qed.

Lemma below_infinity x : not_negative x -> x <> nan -> capped x < overflow -> finite x.
Proof.
  intros N%not_negative_sign X L. destruct (double_cases x) as [F | [-> | [-> | ->]]]; try easy.
  now apply Rlt_irrefl in L.
Qed.

Lemma less_is_finite x y : not_negative x -> (x <? y)%D = true -> finite x.
Proof. intros N (X & _ & L)%ltb_true. pose proof (capped_in_range y). apply below_infinity; auto. lra. Qed.

Lemma abs_not_negative x : not_negative (abs x).
Proof. apply not_negative_sign. now destruct x. Qed.

Lemma add_not_negative x y : not_negative x -> not_negative y -> not_negative (x + y).
Proof.
  intros X Y. pose proof (not_negative_value x X). pose proof (not_negative_value y Y).
  pose proof (Bplus_correct 53 1024 _ _ mode_NE x y) as C. apply not_negative_sign in X, Y.
  destruct x, y; subst; try now apply not_negative_sign.
  - apply not_negative_sign. cbn. now destruct Bool.eqb.
  - specialize (C eq_refl eq_refl). destruct Rlt_bool.
    + apply finite_not_negative; [apply C |]. unfold value, add. rewrite (proj1 C). apply rnd_nonnegative. nonnegative.
    + unfold add. rewrite (overflow_is_infinite _ _ (proj1 C)). now apply not_negative_sign.
Qed.

Lemma mul_not_negative x y : not_negative x /\ not_negative y \/ x = y -> not_negative (x * y).
Proof.
  intro Signs. assert (0 <= value x * value y).
  { destruct Signs as [[X%not_negative_value Y%not_negative_value] | ->]; nra. }
  rewrite !not_negative_sign in Signs. pose proof (Bmult_correct 53 1024 _ _ mode_NE x y) as C.
  destruct x as [| s | | s], y as [| t | | t]; try (now apply not_negative_sign);
    assert (xorb s t = false) as Same by (destruct s, t, Signs as [[] |]; easy); try now apply not_negative_sign.
  destruct Rlt_bool.
  - apply finite_not_negative; [apply C |]. unfold value, mul. rewrite (proj1 C). now apply rnd_nonnegative.
  - unfold mul. rewrite (overflow_is_infinite _ _ C). now apply not_negative_sign.
Qed.

Lemma sqrt_not_negative x : not_negative (square_root x).
Proof.
  destruct (double_cases x) as [X | [-> | [-> | ->]]]; try now apply not_negative_sign.
  destruct x as [| | | [] m e B] eqn:E; try now apply not_negative_sign.
  apply finite_not_negative; [apply sqrt_of_positive; now apply F2R_gt_0 |].
  rewrite value_sqrt. apply rnd_nonnegative, sqrt_pos.
Qed.

Lemma literal_not_negative m e : ((Z.abs m <? 2 ^ 53) && (-1074 <=? e) && (e <=? 971))%Z = true -> (0 <= m)%Z ->
  not_negative (literal m e).
Proof. intros [F E]%literal_value M%IZR_le. apply finite_not_negative; [exact F |]. rewrite E. nonnegative. Qed.

(** A comparison with NaN is false, which would drop a site, so searches must make none. *)

Lemma result_not_nan z exact : result z exact -> z <> nan.
Proof. now intros [[F _] | (_ & s & E)] ->. Qed.

Lemma add_not_nan x y : not_negative x -> not_negative y -> x <> nan -> y <> nan -> (x + y)%D <> nan.
Proof.
  intros X%not_negative_sign Y%not_negative_sign NX NY.
  pose proof (fun X Y => result_not_nan _ _ (add_result x y X Y)) as Finite.
  destruct x, y; subst; try (now apply Finite); try (now elim NX); try (now elim NY); discriminate.
Qed.

Lemma mul_not_nan x y : x <> nan -> 0 < value y \/ x = y -> (x * y)%D <> nan.
Proof.
  intros NX Y. pose proof (fun X Y => result_not_nan _ _ (mul_result x y X Y)) as Finite.
  destruct x, y; try (now apply Finite); try (now elim NX); try discriminate;
    (destruct Y as [Y%Rlt_irrefl | Y]; [easy | discriminate Y]).
Qed.

Lemma sqrt_not_nan x : not_negative x -> x <> nan -> square_root x <> nan.
Proof.
  intros X%not_negative_sign NX. destruct x as [| | | s m e B]; subst; try easy.
  intro E. pose proof (sqrt_of_positive (B754_finite false m e B)) as F. rewrite E in F. discriminate F.
  now apply F2R_gt_0.
Qed.

Lemma not_greater x y : x <> nan -> y <> nan -> (x <=? y)%D = true \/ (y <? x)%D = true.
Proof.
  intros X Y. rewrite (proj1 (proj2 (comparisons x y X Y))), (proj1 (comparisons y x Y X)).
  case Rle_bool_spec; case Rlt_bool_spec; auto. lra.
Qed.

Lemma greater_cases x y : x <> nan -> y <> nan ->
  (greater x y = x \/ greater x y = y) /\ capped x <= capped (greater x y) /\ capped y <= capped (greater x y).
Proof. intros X Y. unfold greater. rewrite (proj1 (comparisons y x Y X)). case Rlt_bool_spec; (split; [auto | lra]).
  Qed.

Lemma lesser_cases x y : x <> nan -> y <> nan ->
  (lesser x y = x \/ lesser x y = y) /\ capped (lesser x y) <= capped x /\ capped (lesser x y) <= capped y.
Proof.
  intros X Y. unfold lesser. rewrite (proj1 (comparisons x y X Y)). case Rlt_bool_spec; (split; [auto | lra]).
Qed.

Ltac never_negative :=
  lazymatch goal with
  | |- not_negative (_ + _) => apply add_not_negative; never_negative
  | |- not_negative (?x * ?x) => apply mul_not_negative; now right
  | |- not_negative (_ * _) => apply mul_not_negative; left; split; never_negative
  | |- not_negative (abs _) => apply abs_not_negative
  | |- not_negative (square_root _) => apply sqrt_not_negative
  | |- not_negative (if ?c then _ else _) => destruct c; never_negative
  | |- _ => first [assumption | now apply literal_not_negative]
  end.

(** A result that overflows does so on the side of the exact one. *)

Definition signed_result (z : binary64) (exact : R) :=
  finite z /\ value z = rnd exact \/ z = inf /\ overflow <= rnd exact \/ z = (- inf)%D /\ rnd exact <= - overflow.

Lemma sign_of_value (z : binary64) : if Bsign z then value z <= 0 else 0 <= value z.
Proof. destruct z as [[] | [] | | []]; try apply Rle_refl; [now apply F2R_le_0 | now apply F2R_ge_0]. Qed.

Lemma signed_overflow z exact (negative : bool) : overflow <= Rabs (rnd exact) ->
  B2SF z = binary_overflow 53 1024 mode_NE negative -> (if negative then exact <= 0 else 0 <= exact) ->
  signed_result z exact.
Proof.
  intros Large ->%overflow_is_infinite Side. right. destruct negative; [right | left]; (split; [reflexivity |]).
  - rewrite Rabs_left1 in Large; [lra | apply rnd_at_most; [apply generic_format_0 | exact Side]].
  - rewrite Rabs_pos_eq in Large; [exact Large | nonnegative].
Qed.

Lemma sum_cases x y : finite x -> finite y -> signed_result (x + y) (value x + value y).
Proof.
  intros X Y. destruct (add_result x y X Y) as [F | [Large _]]; [now left |].
  pose proof (Bplus_correct 53 1024 _ _ mode_NE x y X Y) as C. rewrite Rlt_bool_false in C by exact Large.
  apply (signed_overflow _ _ _ Large (proj1 C)). generalize (sign_of_value x) (sign_of_value y).
  rewrite (proj2 C). destruct (Bsign y); lra.
Qed.

Lemma difference_cases x y : finite x -> finite y -> signed_result (x - y) (value x - value y).
Proof.
  intros X Y. destruct (sub_result x y X Y) as [F | [Large _]]; [now left |].
  pose proof (Bminus_correct 53 1024 _ _ mode_NE x y X Y) as C. rewrite Rlt_bool_false in C by exact Large.
  apply (signed_overflow _ _ _ Large (proj1 C)). generalize (sign_of_value x) (sign_of_value y).
  rewrite (proj2 C). destruct (Bsign y); cbn [negb]; lra.
Qed.

Lemma product_cases x y : finite x -> finite y -> signed_result (x * y) (value x * value y).
Proof.
  intros X Y. destruct (mul_result x y X Y) as [F | [Large _]]; [now left |].
  pose proof (Bmult_correct 53 1024 _ _ mode_NE x y) as C. rewrite Rlt_bool_false in C by exact Large.
  apply (signed_overflow _ _ _ Large C). generalize (sign_of_value x) (sign_of_value y).
  destruct (Bsign x), (Bsign y); cbn [xorb]; clear; nra.
Qed.

Lemma less_than_difference bound x y : finite bound -> finite x -> finite y -> (bound <? x - y)%D = true ->
  value bound < value x - value y.
Proof.
  intros [E Range]%capped_finite X Y (_ & _ & L)%ltb_true. rewrite E in L.
  apply Rnot_le_lt. intros Below%rnd_at_most; [| apply value_representable].
  destruct (difference_cases x y X Y) as [[[F _]%capped_finite V] | [[_ Large] | [Infinite _]]]; [lra | lra |].
  rewrite Infinite in L. change (capped (- inf)) with (- overflow) in L. lra.
Qed.

(** The doubles on each side of one that is not zero. *)

Notation succ := (succ radix2 format).
Notation pred := (pred radix2 format).

Lemma sign_bit x : value x <> 0 -> Bsign x = Rlt_bool (value x) 0.
Proof.
  destruct x as [| | | [] m e B]; try easy; intros _; symmetry.
  - now apply Rlt_bool_true, F2R_lt_0.
  - now apply Rlt_bool_false, F2R_ge_0.
Qed.

Lemma neighbour_above x steps : finite x -> 0 < value x /\ steps = 1%Z \/ value x < 0 /\ steps = (-1)%Z ->
  finite (neighbour x steps) /\ value (neighbour x steps) = succ (value x) \/
  neighbour x steps = inf /\ overflow <= succ (value x).
Proof.
  intros X Side. replace (neighbour x steps) with (Bsucc x).
  - generalize (Bsucc_correct 53 1024 _ _ x X). case Rlt_bool_spec; intros Range C; [now left | right].
    split; [now apply B2SF_inj | exact Range].
  - unfold neighbour. rewrite sign_bit by lra. destruct Side as [[S ->] | [S ->]]; case Rlt_bool_spec; (easy || lra).
Qed.

Lemma neighbour_below x : finite x -> 0 < value x ->
  finite (neighbour x (-1)) /\ value (neighbour x (-1)) = pred (value x).
Proof.
  intros X P. unfold neighbour. rewrite sign_bit, Rlt_bool_false by lra.
  pose proof (Bpred_correct 53 1024 _ _ x X) as C. rewrite Rlt_bool_true in C; [easy |].
  apply Rlt_le_trans with 0; [pose proof (bpow_gt_0 radix2 1024); lra |].
  apply (pred_ge_0 radix2 format); [exact P | apply value_representable].
Qed.

(* An integer that is -1, 0 or 1 as x is negative, zero or positive. *)
Definition is_sign (s : Z) (x : R) := s = (-1)%Z /\ x < 0 \/ s = 0%Z /\ x = 0 \/ s = 1%Z /\ 0 < x.

(* Proofs reason by the lemmas above, and never unfold an operation. *)
#[global] Opaque literal neg abs add sub mul fma square_root ltb leb eqb neighbour value rnd.

(* Inline the local names and the helpers of a generated function, so that a proof depends on neither. *)
Ltac inline := autounfold with helpers; cbv beta iota zeta delta [fst snd].
