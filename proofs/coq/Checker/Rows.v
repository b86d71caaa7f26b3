(** The rows G, H, the tangents and the cap, in integers, and what each says of a lifted query.
    The site is at the origin. *)
From Exactann.Checker Require Import Vectors Fans.

Definition lift (q : vector) : vector := norm2 q :: 1 :: q.

(** The weight alpha = 1 - 1 / (1 + eps)^2, as a fraction. *)
Record weight := { above : Z; below : Z }.
Definition proper (a : weight) := 0 <= IZR (above a) < IZR (below a).

(** G(b) or H(b), according to the weight. *)
Definition halfspace (a : weight) (b : zvector) : zvector :=
  (above a :: below a * znorm2 b :: ztimes (-2 * below a) b)%Z.

Lemma halfspace_value a b y w q : dot (real (halfspace a b)) (y :: w :: q) =
  IZR (above a) * y + IZR (below a) * (w * norm2 (real b) - 2 * dot q (real b)).
Proof. unfold halfspace. autorewrite with real. cbn [dot]. rewrite dot_times_l, (dot_comm q). ring. Qed.

Lemma halfspace_lift a b q : dot (real (halfspace a b)) (lift q) =
  IZR (below a) * norm2 (minus q (real b)) - (IZR (below a) - IZR (above a)) * norm2 q.
Proof. unfold lift. rewrite halfspace_value, norm2_minus. ring. Qed.

(** The tangent at [z / denominator]. *)
Definition tangent (denominator : Z) (z : zvector) : zvector :=
  (denominator * denominator :: znorm2 z :: ztimes (-2 * denominator) z)%Z.

Lemma tangent_holds denominator z q : holds (tangent denominator z) (lift q).
Proof.
  unfold holds, tangent, lift. autorewrite with real. cbn [dot]. rewrite dot_times_l, dot_comm.
  pose proof (gram (IZR denominator) q 1 (real z)). lra.
Qed.

Lemma site_holds a s q : proper a -> holds (halfspace a (zminus s s)) (lift q).
Proof.
  intros [Weight _]. unfold holds, lift. rewrite halfspace_value, real_minus.
  pose proof (norm2_nonneg q). expand. nra.
Qed.

(** * The cap *)

(** The height Y, as a numerator and a denominator. *)
Definition cap_row (cap : option (Z * Z)) : zvector :=
  match cap with Some (numerator, denominator) => [- denominator; numerator] | None => [0; 1] end%Z.

(** [reach] is R^2. *)
Definition high_enough (a : weight) (reach : Z) (cap : option (Z * Z)) : bool :=
  match cap with
  | Some (numerator, denominator) =>
      (0 <? denominator) && (4 * reach * denominator * (below a * below a) <=? above a * above a * numerator)
  | None => true
  end%Z.

Lemma far_query_holds alpha b q : 0 <= alpha -> 4 * norm2 b <= alpha * alpha * norm2 q ->
  0 <= alpha * norm2 q + norm2 b - 2 * dot q b.
Proof.
  intros [Positive | <-] Far; pose proof (norm2_nonneg b).
  - pose proof (gram alpha q 2 b). assert (0 <= alpha * norm2 q - 2 * dot q b) by nra. lra.
  - rewrite (norm2_zero b); lra.
Qed.

Lemma below_cap_or_holds a reach cap b q : proper a -> high_enough a reach cap = true -> norm2 (real b) <= IZR reach ->
  holds (cap_row cap) (lift q) \/ holds (halfspace a b) (lift q).
Proof.
  intros [Weight Less] High Within. unfold holds, lift. destruct cap as [[numerator denominator]|]; [|left; simpl; lra].
  apply andb_true_iff in High as [Positive%ltb_real High%leb_real]. autorewrite with real in High.
  destruct (Rle_or_lt (IZR denominator * norm2 q) (IZR numerator)) as [Under | Over].
  - left. simpl. rewrite opp_IZR. lra.
  - right. rewrite halfspace_value. set (alpha := IZR (above a) / IZR (below a)).
    assert (Alpha : IZR (above a) = alpha * IZR (below a)) by (unfold alpha; field; lra).
    rewrite Alpha in *. enough (0 <= alpha * norm2 q + norm2 (real b) - 2 * dot q (real b)) by nra.
    apply far_query_holds; [nra|].
    assert (Square : 0 < IZR (below a) * IZR (below a)) by nra.
    assert (4 * IZR reach * IZR denominator <= alpha * alpha * IZR numerator)
      by (apply Rmult_le_reg_r with (1 := Square); lra).
    assert (alpha * alpha * IZR numerator <= alpha * alpha * (IZR denominator * norm2 q))
      by (apply Rmult_le_compat_l; nra).
    assert (4 * IZR reach <= alpha * alpha * norm2 q) by (apply Rmult_le_reg_r with (1 := Positive); lra).
    lra.
Qed.
