(* exactann/metrics/excess.py: intervals that are rounded outward hold the true excess of a far query, whatever
   underflows or overflows. Each lemma serves both ends of an interval: `up` says which. *)
From Flocq Require Import BinarySingleNaN Plus_error.
From Exactann.Kernel Require Export Comparisons.
From Exactann.Kernel.Generated Require Code.

Definition inward (up : bool) := if up then -1 else 1.
Definition unbounded (up : bool) := if up then inf else (- inf)%D.
Definition bound up (x : binary64) (X : R) := x = unbounded up \/ finite x /\ inward up * value x <= inward up * X.
Definition holds (interval : binary64 * binary64) X := bound false (fst interval) X /\ bound true (snd interval) X.

Notation largest := (overflow - bpow radix2 971).

(* A computed end that `outward`, or `padded`, can turn into a bound. It may have overflowed on either side. *)
Definition computed_end (Close : R -> R -> Prop) up (x : binary64) (X : R) :=
  x = unbounded up \/ x = unbounded (negb up) /\ largest <= inward up * X \/
  finite x /\ Close (inward up * value x) (inward up * X).
Definition nearly := computed_end (fun x X => x <= X \/ x - 5 / 2 * u * Rabs x + 2 * eta <= X).
Definition roughly := computed_end (fun x X => x - 2 * u * Rabs x - 2 * eta <= X).

Ltac by_signs := unfold Rabs in *; repeat destruct Rcase_abs; lra.

Lemma largest_value : finite Code._LARGEST /\ value Code._LARGEST = largest.
Proof.
  split; [constant_is_finite |]. relate 971%Z 1024%Z. unfold Code._LARGEST.
  rewrite (proj2 (literal_value 9007199254740991 971 eq_refl)). lra.
Qed.

Lemma signed_end (Close : R -> R -> Prop) up z exact X : signed_result z exact -> inward up * exact <= inward up * X ->
  Close (inward up * rnd exact) (inward up * X) -> computed_end Close up z X.
Proof.
  intros Result Side Rounded. pose proof (bpow_gt_0 radix2 971).
  assert (Largest : representable largest) by (rewrite <- (proj2 largest_value); apply value_representable).
  pose proof (rnd_at_most exact _ Largest). pose proof (rnd_at_least _ exact (opp_representable _ Largest)).
  unfold computed_end. destruct Result as [[F ->] | [[-> Large] | [-> Large]]]; [tauto | |];
    destruct up; cbn [inward unbounded negb] in *; auto; right; left; (split; [reflexivity | lra]).
Qed.

(** Rounding outward. *)

Lemma below_finite x X : finite x -> value x <= X \/ value x - 5 / 2 * u * Rabs (value x) + 2 * eta <= X ->
  bound false (x - abs x * Code._OUTWARD) X.
Proof.
  intros F Close. destruct (capped_finite x F) as [_ Range%Rabs_lt]. pose proof (abs_bounds (value x)).
  pose proof (mul_result (abs x) Code._OUTWARD (proj2 (abs_finite x) F) ltac:(constant_is_finite)) as Step.
  replace (value Code._OUTWARD) with (4 * u) in Step by bound_constant Code._OUTWARD. rewrite value_abs in Step.
  pose proof (rnd_bounds (Rabs (value x) * (4 * u)) ltac:(nonnegative)).
  assert (eta <= / 2 * overflow) by (pose proof (bpow_le radix2 (-1075) 1023 ltac:(easy)); relate 1023%Z 1024%Z; lra).
  apply result_in_range in Step as [FStep Step]; [| apply Rabs_lt; lra]. rewrite <- Step in *.
  set (step := (abs x * _)%D) in *. pose proof eta_positive.
  pose proof (rnd_at_most (value x - value step) _ (value_representable x) ltac:(lra)).
  pose proof (sum_error (value x) (- value step) ltac:(doubles) ltac:(doubles)) as E%Rabs_le_inv.
  fold (value x - value step) in E.
  assert (Rabs (value x - value step) <= Rabs (value x) + value step) by (apply Rabs_le; lra).
  destruct (difference_cases x step F FStep) as [[Finite V] | [[_ Large] | [Infinite _]]]; [right | lra | now left].
  split; [exact Finite |]. rewrite V. cbn [inward]. lra.
Qed.

Lemma below_is_a_bound x X : nearly false x X -> bound false (Code.below x) X.
Proof.
  unfold Code.below, nearly, computed_end. inline. cbn [inward unbounded negb]. rewrite !Rmult_1_l.
  intros [-> | [[-> Large] | [F Close]]]; [now left | |].
  - apply (below_finite Code._LARGEST); [apply largest_value | left; now rewrite (proj2 largest_value)].
  - unfold lesser. case ltb_spec; [apply largest_value | exact F | | intros _; now apply below_finite].
    rewrite (proj2 largest_value). pose proof (value_in_range x) as Range%Rabs_le_inv. lra.
Qed.

Theorem outward_holds low high X : nearly false low X -> nearly true high X -> holds (Code.outward low high) X.
Proof.
  intros Low High. unfold Code.outward, holds. inline. split; [now apply below_is_a_bound |].
  destruct (below_is_a_bound (- high) (- X)) as [-> | [F L]]; [| now left | right].
  - destruct High as [-> | [[-> Large] | [F Close]]]; [now left | right; left | right; right]; cbn [inward] in *.
    + split; [reflexivity | lra].
    + split; [now apply neg_finite |]. rewrite value_neg. by_signs.
  - split; [now apply neg_finite |]. rewrite value_neg. cbn [inward] in *. lra.
Qed.

(** Sums and differences. *)

Lemma rounded_sum_is_near up z x y X : representable x -> representable y -> signed_result z (x + y) ->
  inward up * (x + y) <= inward up * X -> nearly up z X.
Proof.
  intros RX RY Result Side. apply (signed_end _ _ _ _ _ Result Side).
  destruct (Rle_or_lt (Rabs (x + y)) (bpow radix2 (-1021))) as [Small | Large].
  - left. rewrite rnd_exact; [exact Side | now apply FLT_format_plus_small].
  - right. pose proof (sum_error x y RX RY) as E%Rabs_le_inv. relate (-1075)%Z (-1021)%Z.
    destruct up; cbn [inward] in *; by_signs.
Qed.

Lemma sum_is_near up a b X Y : bound up a X -> bound up b Y -> nearly up (a + b) (X + Y).
Proof.
  intros [-> | [A SA]] [-> | [B SB]]; [left; now destruct up | left; now destruct up, b | left; now destruct up, a |].
  apply (rounded_sum_is_near _ _ (value a) (value b)); [doubles | doubles | now apply sum_cases | lra].
Qed.

Lemma difference_is_near up a b X Y : bound up a X -> bound (negb up) b Y -> nearly up (a - b) (X - Y).
Proof.
  intros [-> | [A SA]] [-> | [B SB]]; [left; now destruct up | left; now destruct up, b | left; now destruct up, a |].
  apply (rounded_sum_is_near _ _ (value a) (- value b)); [doubles | doubles | now apply difference_cases |].
  destruct up; cbn [inward negb] in *; lra.
Qed.

Lemma floor_makes_near up x X : roughly up x X -> nearly up (if up then x + Code.FLOOR else x - Code.FLOOR)%D X.
Proof.
  intros [-> | [[-> Large] | [F Close]]]; [left; now destruct up | right; left; now destruct up |].
  assert (bpow radix2 (-900) <= value Code.FLOOR) by bound_constant Code.FLOOR.
  assert (Floor : finite Code.FLOOR) by constant_is_finite. relate (-1075)%Z (-900)%Z.
  pose proof (capped_finite x F) as [_ Range]. destruct up; cbn [inward] in *.
  - pose proof (sum_error (value x) (value Code.FLOOR) ltac:(doubles) ltac:(doubles)) as E%Rabs_le_inv.
    pose proof (rnd_at_least _ (value x + value Code.FLOOR) (value_representable x) ltac:(lra)).
    destruct (sum_cases _ _ F Floor) as [[Finite V] | [[Infinite _] | [_ Large]]]; [| now left | lra].
    right. right. split; [exact Finite |]. right. rewrite V. cbn [inward]. by_signs.
  - pose proof (sum_error (value x) (- value Code.FLOOR) ltac:(doubles) ltac:(doubles)) as E%Rabs_le_inv.
    fold (value x - value Code.FLOOR) in E.
    pose proof (rnd_at_most (value x - value Code.FLOOR) _ (value_representable x) ltac:(lra)).
    destruct (difference_cases _ _ F Floor) as [[Finite V] | [[_ Large] | [Infinite _]]]; [| lra | now left].
    right. right. split; [exact Finite |]. right. rewrite V. cbn [inward]. by_signs.
Qed.

Theorem padded_holds low high X : roughly false low X -> roughly true high X -> holds (Code.padded low high) X.
Proof. intros Low%floor_makes_near High%floor_makes_near. now apply outward_holds. Qed.

Theorem padded_holds_coordinate low high x X : finite low -> finite high -> value low <= x <= value high ->
  Rabs (X - x) <= 2 * u * Rabs x + 2 * eta -> holds (Code.padded low high) X.
Proof.
  intros Low High Between Near%Rabs_le_inv.
  apply padded_holds; right; right; (split; [assumption |]); cbn [inward]; by_signs.
Qed.

(** Products. *)

Lemma product_is_rough up a b X : finite a -> finite b -> inward up * (value a * value b) <= inward up * X ->
  roughly up (a * b) X.
Proof.
  intros A B Side. apply (signed_end _ _ _ _ _ (product_cases a b A B) Side).
  pose proof (rnd_error_by_result (value a * value b)) as E%Rabs_le_inv. pose proof eta_positive.
  destruct up; cbn [inward] in *; by_signs.
Qed.

Lemma scaled_is_rough up a scale X : 0 < value scale -> bound up a X -> roughly up (a * scale) (X * value scale).
Proof.
  intros Scale [-> | [A Side]]; [left | apply product_is_rough; [exact A | now apply positive_is_finite | nra]].
  pose proof (sign_of_value scale) as Sign.
  destruct scale as [| | | []]; try (now apply Rlt_irrefl in Scale); [cbn [Bsign] in Sign; lra | now destruct up].
Qed.

Lemma product_not_nan a b : Code._product a b <> nan.
Proof. unfold Code._product. inline. destruct (_ =? _)%D eqn:Same; [intro E; now rewrite E in Same | easy]. Qed.

Lemma finite_product a b : finite a -> finite b -> Code._product a b = (a * b)%D.
Proof.
  intros A B. unfold Code._product. inline. pose proof (result_not_nan _ _ (mul_result a b A B)) as N.
  rewrite (proj2 (proj2 (comparisons _ _ N N))). now rewrite Req_bool_true.
Qed.

Lemma infinite_product up a b X : a <> nan -> b <> nan -> ~ (finite a /\ finite b) ->
  inward up * (capped a * capped b) < 0 \/ capped a * capped b = 0 /\ 0 <= inward up * X ->
  roughly up (Code._product a b) X.
Proof.
  intros NA NB Infinite Cases. destruct (capped_sign a) as [| A], (capped_sign b) as [| B]; try contradiction.
  assert (Zero : 0 <= inward up * X -> roughly up zero X).
  { intro. right. right. split; [reflexivity |]. rewrite value_zero, Rmult_0_r, Rabs_R0. pose proof eta_positive. lra. }
  set (x := capped a) in *. set (y := capped b) in *. clearbody x y.
  destruct a as [| s | | s], b as [| t | | t]; try (now elim NA); try (now elim NB); try (now elim Infinite);
    cbn [Bsign] in A, B.
  1, 2: apply Zero; subst; lra.
  all: destruct s, t, up; cbn [inward] in Cases; first [now left | exfalso; clear - A B Cases; nra].
Qed.

Definition end_of (up : bool) (interval : binary64 * binary64) := if up then snd interval else fst interval.

Lemma end_is_a_bound up interval X : holds interval X -> let x := end_of up interval in x <> nan /\
  (~ finite x /\ inward up * capped x = - overflow \/
   finite x /\ capped x = value x /\ inward up * value x <= inward up * X).
Proof.
  intros Holds x. assert (bound up x X) as [-> | [F Side]] by (destruct up; apply Holds).
  - destruct up; (split; [easy | left; split; [easy |]]); cbn [inward unbounded];
      [change (capped inf) with overflow | change (capped (- inf)) with (- overflow)]; lra.
  - split; [intro E; now rewrite E in F | right]. now pose proof (capped_finite x F).
Qed.

(* On each side, the product of some two ends bounds the product. *)
Lemma some_corner up left right X Y : holds left X -> holds right Y ->
  exists s t, roughly up (Code._product (end_of s left) (end_of t right)) (X * Y).
Proof.
  intros Left Right. pose proof (bpow_gt_0 radix2 1024) as Positive.
  assert (Choose : forall z, exists s, 0 <= inward s * (inward up * z)).
  { intro z. destruct (Rle_or_lt 0 (inward up * z)); [exists false | exists true]; cbn [inward]; lra. }
  destruct (Choose Y) as [s S]. exists s. destruct (end_is_a_bound s _ _ Left) as [NA [[A CA] | (A & CA & SA)]].
  - exists (negb (xorb s up)). destruct (end_is_a_bound (negb (xorb s up)) _ _ Right) as [NB B].
    apply infinite_product; [easy | easy | tauto |]. set (a := capped (end_of s left)) in *.
    destruct B as [[_ CB] | (_ & -> & SB)].
    + left. set (b := capped _) in CB |- *. clearbody a b. clear - CA CB Positive.
      destruct s, up; cbn [inward negb xorb] in *; nra.
    + set (b := value _) in SB |- *. clearbody a b. clear - CA SB S Positive. destruct (Req_dec b 0); [right | left];
        destruct s, up; cbn [inward negb xorb] in *; try (replace Y with 0 by lra); nra.
  - set (a := value (end_of s left)) in *. destruct (Choose a) as [t T]. exists t.
    assert (First : inward up * (a * Y) <= inward up * (X * Y))
      by (clear - S SA; destruct s, up; cbn [inward] in *; nra).
    destruct (end_is_a_bound t _ _ Right) as [NB [[B CB] | (B & _ & SB)]].
    + apply infinite_product; [easy | easy | tauto |]. rewrite CA. set (b := capped _) in CB |- *. clearbody a b.
      clear - CB T First Positive. destruct (Req_dec a 0) as [-> |]; [right; lra | left].
      destruct t, up; cbn [inward] in *; nra.
    + rewrite finite_product by easy. apply product_is_rough; [easy | easy |]. fold a.
      eapply Rle_trans; [| exact First].
      clear - T SB. destruct t, up; cbn [inward] in *; nra.
Qed.

Lemma farther_out up x y X : x <> nan -> inward up * capped x <= inward up * capped y -> roughly up y X ->
  roughly up x X.
Proof.
  intros N Farther Y. pose proof (bpow_gt_0 radix2 1024). pose proof eta_positive.
  assert (Ends : forall s, capped (unbounded s) = - inward s * overflow)
    by (intros []; cbn -[bpow]; [lra | change (- overflow = - (1) * overflow); lra]).
  assert (finite x \/ x = unbounded up \/ x = unbounded (negb up)) as [F | [-> | ->]]
    by (destruct up, (double_cases x) as [| [| [|]]]; tauto);
      [right; right; split; [exact F |] | now left | right; left; split; [easy |]].
  1: destruct (capped_finite x F) as [E Range]; rewrite E in Farther; pose proof (value_in_range x).
  all: destruct Y as [-> | [[-> Large] | [[EY RangeY]%capped_finite Close]]]; rewrite ?Ends, ?EY in Farther;
    destruct up; cbn [inward negb] in *; by_signs.
Qed.

Lemma corners_hold left right X Y : holds left X -> holds right Y ->
  let corner s t := Code._product (end_of s left) (end_of t right) in
  let extreme pick :=
    pick (pick (corner false false) (corner false true)) (pick (corner true false) (corner true true)) in
  holds (Code.padded (extreme lesser) (extreme greater)) (X * Y).
Proof.
  intros Left Right corner extreme.
  assert (Pick : forall (up : bool) x y, x <> nan -> y <> nan -> let z := (if up then greater else lesser) x y in
                 z <> nan /\ (roughly up x (X * Y) \/ roughly up y (X * Y) -> roughly up z (X * Y))).
  { intros up x y NX NY z. pose proof (greater_cases x y NX NY) as (G & ? & ?).
    pose proof (lesser_cases x y NX NY) as (L & ? & ?).
    assert (N : z <> nan) by (unfold z; destruct up, G, L; congruence).
    split; [exact N |]. intros [R | R]; revert R; apply (farther_out _ _ _ _ N); unfold z; destruct up; cbn [inward];
      lra. }
  assert (Extreme : forall up : bool, roughly up (extreme (if up then greater else lesser)) (X * Y)).
  { intro up. destruct (some_corner up _ _ _ _ Left Right) as (s & t & Corner).
    pose proof (fun s => Pick up (corner s false) (corner s true) (product_not_nan _ _) (product_not_nan _ _)) as Row.
    apply Pick; try apply Row. destruct s; [right | left]; apply Row; destruct t; auto. }
  apply padded_holds; [apply (Extreme false) | apply (Extreme true)].
Qed.

(** One axis of the excess. *)

Theorem add_axis_holds scale total p centre q T P Q : 0 < value scale -> finite centre ->
  holds total T -> holds p P -> holds q Q ->
  let C := value centre in
  holds (Code.Excess_add_axis scale total p centre q) (T + value scale * ((P - Q) * (P - Q) - (C - Q) * (C - Q))).
Proof.
  intros Scale Centre Total Site Query C. set (S := value scale).
  assert (Point : forall up, bound up centre C) by (right; split; [exact Centre | apply Rle_refl]).
  assert (Sum : forall a b X Y, holds a X -> holds b Y ->
                holds (Code.outward (fst a + fst b) (snd a + snd b)) (X + Y)).
  { intros a b X Y [] []. apply outward_holds; now apply sum_is_near. }
  assert (Gap : forall a b X Y, holds a X -> holds b Y ->
                holds (Code.outward (fst a - snd b) (snd a - fst b)) (X - Y)).
  { intros a b X Y [] []. apply outward_holds; now apply difference_is_near. }
  assert (Scaled : forall a X, holds a X -> holds (Code.padded (fst a * scale) (snd a * scale)) (X * S)).
  { intros a X []. apply padded_holds; now apply scaled_is_rough. }
  replace (S * _) with ((P - C) * ((P * S - Q * S) + (C * S - Q * S))) by ring.
  unfold Code.Excess_add_axis. autounfold with helpers. cbv beta iota zeta.
  apply Sum; [exact Total |]. apply corners_hold; [now apply (Gap p (centre, centre)) |].
  apply Sum; apply Gap; [apply (Scaled p) | apply (Scaled q) | apply (Scaled (centre, centre)) | apply (Scaled q)];
    easy.
Qed.
