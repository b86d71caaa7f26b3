(** From rationals to integers: the points over their common denominator, the weights, the tangents and the cap. *)
From Coq Require Import QArith Qreals.
From Exactann.Checker Require Import Vectors Tables Fans Rows Multipliers Statement.
Local Open Scope R_scope.

(** * Points *)

Definition denominator (x : Q) : Z := Zpos (Qden x).

(** The least multiple of [scale] that clears the denominators of [p]. No proof relies on this. *)
Definition clear_denominators (scale : Z) (p : list Q) : Z :=
  fold_left (fun scale x => scale * (denominator x / Z.gcd scale (denominator x)))%Z p scale.

Definition scaled (scale : Z) (p : list Q) : zvector := map (fun x => Qnum x * (scale / denominator x))%Z p.

Definition clears (scale : Z) (p : list Q) : bool :=
  forallb (fun x => scale / denominator x * denominator x =? scale)%Z p.

Lemma real_scaled scale p : clears scale p = true -> real (scaled scale p) = times (IZR scale) (map Q2R p).
Proof.
  unfold clears, real, scaled, times. rewrite forallb_forall, !map_map. intro Clears.
  apply map_ext_in. intros x Exact%Clears%Z.eqb_eq. rewrite <- Exact at 2. rewrite !mult_IZR.
  unfold Q2R, denominator. field. now apply not_0_IZR.
Qed.

Lemma square_distance_norm2 q : forall p, length p = length q -> square_distance q p = norm2 (minus q (map Q2R p)).
Proof.
  induction q as [|x q IH]; intros [|a p] [=]; [reflexivity|]. cbn [square_distance].
  rewrite IH by assumption. unfold norm2, minus. simpl. ring.
Qed.

(** * Weights *)

Definition weight_of (eps : Q) : weight :=
  let sum := (denominator eps + Qnum eps)%Z in
  {| above := sum * sum - denominator eps * denominator eps; below := sum * sum |}.

Lemma weight_of_spec eps : (0 <= Qnum eps)%Z ->
  0 <= Q2R eps /\ proper (weight_of eps) /\ (1 + Q2R eps) * (1 + Q2R eps) * shrink (weight_of eps) = 1.
Proof.
  intros Numerator%IZR_le. assert (Positive : 0 < IZR (denominator eps)) by now apply IZR_lt.
  unfold proper, shrink, Q2R. fold (denominator eps). cbn [weight_of above below]. autorewrite with real.
  repeat split; [now apply Rle_mult_inv_pos | nra | nra | field; lra].
Qed.

(** * Rows

    The file chooses the tangents and the cap, so their proofs do not care how they are scaled. *)

Definition scale_by (factor : Z) (x : Q) : Z * Z :=
  (let common := Z.gcd factor (denominator x) in (Qnum x * (factor / common), denominator x / common))%Z.

Definition tangent_at (scale : Z) (z : list Q) : zvector :=
  let multiple := clear_denominators scale z in tangent (multiple / scale) (scaled multiple z).

(** * The query *)

(** The query in the scaled points' units, measured from the site. *)
Definition from_site (scale : Z) (s : list Q) (q : list R) : vector :=
  minus (times (IZR scale) q) (real (scaled scale s)).

Lemma length_from_site scale s q : length s = length q -> length (from_site scale s q) = length q.
Proof.
  intro. unfold from_site, minus, scaled. rewrite length_plus, !length_times, length_real, map_length. lia.
Qed.

(** The lifting: a row holds just where the site is within the factor [1 + eps] of the point. *)
Theorem lifting eps scale s b q : (0 <= Qnum eps)%Z -> (0 < scale)%Z ->
  clears scale s = true -> clears scale b = true -> length s = length q -> length b = length q ->
  holds (halfspace (weight_of eps) (zminus (scaled scale b) (scaled scale s))) (lift (from_site scale s q)) <->
  sqrt (square_distance q s) <= (1 + Q2R eps) * sqrt (square_distance q b).
Proof.
  intros (Eps & Proper & Shrink)%weight_of_spec Scale%IZR_lt ClearS ClearB LengthS LengthB.
  rewrite halfspace_holds, !square_distance_norm2 by assumption. unfold from_site.
  rewrite real_minus, !real_scaled by assumption.
  set (S := norm2 (minus q (map Q2R s))). set (B := norm2 (minus q (map Q2R b))).
  replace (norm2 (minus (times _ q) _)) with (IZR scale * IZR scale * S) by (unfold S; expand; ring).
  replace (norm2 (minus (minus _ _) _)) with (IZR scale * IZR scale * B) by (unfold B; expand; ring).
  set (k := 1 + Q2R eps) in *. assert (K : 0 < k * k) by (unfold k; nra).
  assert (Square : 0 < IZR scale * IZR scale) by nra.
  assert (NonnegS : 0 <= S) by apply norm2_nonneg. assert (NonnegB : 0 <= B) by apply norm2_nonneg.
  replace (k * sqrt B) with (sqrt (k * k * B)) by (rewrite sqrt_mult, sqrt_square; unfold k in *; lra).
  assert (Unshrunk : k * k * (shrink (weight_of eps) * S) = S) by (rewrite <- Rmult_assoc, Shrink; ring).
  transitivity (shrink (weight_of eps) * S <= B); split; intro Bound.
  - apply Rmult_le_reg_l with (1 := Square). lra.
  - apply (Rmult_le_compat_l _ _ _ (Rlt_le _ _ Square)) in Bound. lra.
  - apply sqrt_le_1_alt. rewrite <- Unshrunk. apply Rmult_le_compat_l; lra.
  - apply sqrt_le_0 in Bound; [|lra | nra]. apply Rmult_le_reg_l with (1 := K). lra.
Qed.
