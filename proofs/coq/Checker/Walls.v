(** Whether two long lists hold the same walls. They are divided by a hash until the parts are short.
    Only the speed depends on the hash. *)
From Exactann.Checker Require Import Vectors Tables.
Local Open Scope Z_scope.

Record wall := { key : Z; numbers : list Z }.

Definition key_range := 2 ^ 30.
Definition key_factor := 663608943.  (* the range over the golden ratio *)
Fixpoint mix (rows : list Z) (key : Z) : Z :=
  match rows with [] => key | i :: rows => mix rows ((key + i) * key_factor mod key_range) end.
Definition wall_of (rows : list Z) : wall := {| key := mix rows 0; numbers := rows |}.

Definition among (these those : list wall) := forall a, In a these -> exists b, In b those /\ numbers b = numbers a.

Definition all_among (these those : list wall) : bool :=
  forallb (fun a => existsb (fun b => zsame (numbers b) (numbers a)) those) these.

Lemma all_among_sound these those : all_among these those = true -> among these those.
Proof.
  unfold all_among. rewrite forallb_forall.
  intros All a (b & Member & Same%zsame_eq)%All%existsb_exists. eauto.
Qed.

(** The keys are from [low] up to [high]. *)
Fixpoint same_walls_within (depth : nat) (low high : Z) (these those : list wall) : bool :=
  match these, depth with
  | _ :: _ :: _ :: _ :: _, S depth =>
      let middle := Z.div2 (low + high) in
      let (these_low, these_high) := divide (fun a => key a <? middle) these [] [] in
      let (those_low, those_high) := divide (fun a => key a <? middle) those [] [] in
      same_walls_within depth low middle these_low those_low &&
      same_walls_within depth middle high these_high those_high
  | _, _ => all_among these those && all_among those these
  end.

Definition same_walls : list wall -> list wall -> bool := same_walls_within 30 0 key_range.

Lemma among_parts test these those these1 these2 those1 those2 :
  divide test these [] [] = (these1, these2) -> divide test those [] [] = (those1, those2) ->
  among these1 those1 -> among these2 those2 -> among these those.
Proof.
  intros These Those First Second a Member.
  assert (In a these1 \/ In a these2) as [(b & ? & ?)%First | (b & ? & ?)%Second]
    by (apply (divide_members _ _ _ _ _ _ These); auto).
  all: exists b; pose proof (divide_members _ _ _ _ _ _ Those b); simpl in *; tauto.
Qed.

Theorem same_walls_sound these those : same_walls these those = true -> among these those /\ among those these.
Proof.
  assert (Short : forall a b, all_among a b && all_among b a = true -> among a b /\ among b a).
  { intros a b [? ?]%andb_true_iff. auto using all_among_sound. }
  unfold same_walls. generalize 30%nat 0 key_range. intro depth. revert these those.
  induction depth as [|depth IH]; intros these those low high;
    destruct these as [|a1 [|a2 [|a3 [|a4 these]]]]; try apply Short.
  cbn [same_walls_within]. destruct (divide _ (a1 :: _) _ _) eqn:These, (divide _ those _ _) eqn:Those.
  intros [[? ?]%IH [? ?]%IH]%andb_true_iff. split; eapply among_parts; eauto.
Qed.

(** Unfolding the 30 levels would not end. *)
Global Opaque same_walls.
