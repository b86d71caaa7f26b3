(** The rule for the vertices of a single's fan: each is over the surface of lifted queries, or on it and in H(b). *)
From Exactann.Checker Require Import Vectors Fans Rows.

Definition over_surface (row : zvector) (v : zvector) : bool :=
  match v with
  | y :: w :: q =>
      let excess := y * w - znorm2 q in
      (0 <=? y) && (0 <=? w) && ((0 <? excess) || ((excess =? 0) && (0 <=? zdot row v)))
  | _ => false
  end%Z.

Definition tangent_form (z : vector) : vector := 1 :: norm2 z :: times (-2) z.

Lemma tangent_form_value z y w q : dot (tangent_form z) (y :: w :: q) = y + w * norm2 z - 2 * dot z q.
Proof. unfold tangent_form. cbn [dot]. rewrite dot_times_l. ring. Qed.

(** A vertex over the surface is above every tangent, unless it is the point of contact. *)
Lemma touching_vertex row v z : over_surface row v = true -> 0 < dot (real height) (real v) ->
  dot (tangent_form z) (real v) <= 0 -> holds row (lift z).
Proof.
  destruct v as [|y [|w q]]; try easy. unfold over_surface.
  rewrite !andb_true_iff, orb_true_iff, andb_true_iff, !leb_real, ltb_real, Z.eqb_eq, real_dot.
  rewrite !real_cons, tangent_form_value. intros [[Y W] Cases] Height Touching. simpl in Height.
  assert (Excess : 0 <= IZR (y * w - znorm2 q)) by (destruct Cases as [|[-> _]]; lra).
  autorewrite with real in Excess, Cases. pose proof (norm2_nonneg (real q)).
  destruct W as [W | W].
  2: { rewrite <- W in *. rewrite (norm2_zero (real q)) in Touching; lra. }
  pose proof (norm2_nonneg (minus (times (IZR w) z) (real q))) as Square.
  assert (Gap : IZR y * IZR w - norm2 (real q) + norm2 (minus (times (IZR w) z) (real q)) <= 0).
  { rewrite norm2_minus, norm2_times, dot_times_l. nra. }
  destruct Cases as [Strict | [_ Holds]]; [lra|].
  assert (Contact : forall u, dot u (real q) = IZR w * dot u z).
  { intro u. assert (Zero : dot u (minus (times (IZR w) z) (real q)) = 0) by (apply norm2_zero; lra).
    clear - Zero. expand. lra. }
  assert (Lifted : IZR y = IZR w * norm2 z).
  { apply Rmult_eq_reg_r with (IZR w); [|lra]. replace (IZR y * IZR w) with (norm2 (real q)) by lra.
    unfold norm2. rewrite Contact, dot_comm, Contact. ring. }
  unfold holds, lift. apply Rmult_le_reg_l with (1 := W). rewrite Lifted in Holds.
  destruct (real row) as [|a [|b r]]; cbn [dot] in *; rewrite ?Contact in Holds; lra.
Qed.
