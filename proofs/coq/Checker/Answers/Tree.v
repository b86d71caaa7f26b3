(** The audit's own kd-tree, which finds every site nearer than a bound. Where it cuts matters only for speed. *)
From Exactann.Checker Require Import Vectors Tables Boxes.
Local Open Scope Z_scope.

Definition site : Type := Z * zvector.  (* an index and its point *)
Inductive kdtree := Bucket (b : box) (sites : list site) | Fork (b : box) (lower upper : kdtree).

(** * Building *)

Definition outline (t : kdtree) : box := match t with Bucket b _ | Fork b _ _ => b end.
Definition box_around (sites : list site) : box := box_of (long_map snd sites).
Definition bucket (sites : list site) : kdtree := Bucket (box_around sites) sites.

Fixpoint hull (a b : box) : box :=
  match a, b with
  | r :: a, s :: b => {| low := Z.min (low r) (low s); high := Z.max (high r) (high s) |} :: hull a b
  | _, _ => []
  end.

Fixpoint sample (stride wait : Z) (sites taken : list site) : list site :=
  match sites with
  | [] => taken
  | s :: sites => if wait =? 0 then sample stride stride sites (s :: taken) else sample stride (wait - 1) sites taken
  end.

(** The first axis of this width, and its middle. *)
Fixpoint cut_of (w : Z) (b : box) (axis : nat) : nat * Z :=
  match b with
  | r :: b => if width r =? w then (axis, Z.div2 (low r + high r)) else cut_of w b (S axis)
  | [] => (axis, 0)
  end.

Definition bucket_size := 8.

(** The cut halves the box of a few sites, so each side tends to get a share of all, whatever their spread. *)
Fixpoint plant (depth : nat) (sites : list site) : kdtree :=
  let count := Z.of_nat (long_length sites) in
  match depth with
  | S depth =>
      if count <=? bucket_size then bucket sites else
      let few := box_around (sample (count / bucket_size) 0 sites []) in
      let b := if widest few =? 0 then box_around sites else few in
      let w := widest b in
      if w =? 0 then bucket sites else
      let (axis, middle) := cut_of w b O in
      let (below, above) := divide (fun s => nth axis (snd s) 0 <=? middle) sites [] [] in
      let lower := plant depth below in
      let upper := plant depth above in
      Fork (hull (outline lower) (outline upper)) lower upper
  | O => bucket sites
  end.

Fixpoint numbered (i : Z) (points : list zvector) (done : list site) : list site :=
  match points with [] => done | p :: points => numbered (i + 1) points ((i, p) :: done) end.

Definition kdtree_of (points : list zvector) : kdtree := plant (long_length points) (numbered 0 points []).

(** * Searching *)

(** No point of the box has a squared distance from [q] below [reach]. *)
Fixpoint too_far (b : box) (q : zvector) (reach : Z) : bool :=
  match b, q with
  | r :: b, x :: q =>
      if x <? low r then
        let gap := low r - x in let rest := reach - gap * gap in (rest <=? 0) || too_far b q rest
      else if high r <? x then
        let gap := x - high r in let rest := reach - gap * gap in (rest <=? 0) || too_far b q rest
      else too_far b q reach
  | _, _ => reach <=? 0
  end.

Section Gather.
Variables (q : zvector) (skipped reach : Z).

Fixpoint scan (sites : list site) (near : list (Z * Z)) : list (Z * Z) :=
  match sites with
  | [] => near
  | (i, p) :: sites =>
      let square := zdistance2 q p in
      scan sites (if (square <? reach) && negb (i =? skipped) then (i, square) :: near else near)
  end.

(** Adds the index and the squared distance of each site that is below [reach]. *)
Fixpoint gather (t : kdtree) (near : list (Z * Z)) : list (Z * Z) :=
  match t with
  | Bucket b sites => if too_far b q reach then near else scan sites near
  | Fork b lower upper => if too_far b q reach then near else gather upper (gather lower near)
  end.
End Gather.

(** * Nothing is missed *)

Fixpoint bounded (b : box) (p : zvector) : Prop :=
  match b, p with r :: b, x :: p => low r <= x <= high r /\ bounded b p | [], _ => True | _, [] => False end.

Lemma widen_bounded b : forall p x, x = p \/ bounded b x -> bounded (widen b p) x.
Proof.
  induction b as [|r b IH]; intros [|a p] [|y x]; simpl; try easy; [now intros [|]|].
  intros [[= -> ->] | [? ?]]; (split; [lia | auto]).
Qed.

Lemma box_around_bounded sites s : In s sites -> bounded (box_around sites) (snd s).
Proof.
  intros Member%(in_map snd). unfold box_around, box_of. rewrite long_map_eq. set (b := map _ (hd _ _)).
  assert (Either : bounded b (snd s) \/ In (snd s) (map snd sites)) by auto. clearbody b. clear Member.
  revert b Either. induction (map snd sites) as [|p points IH]; intros b Either; [now destruct Either|].
  apply IH. destruct Either as [|[|]]; auto using widen_bounded.
Qed.

Lemma hull_bounded a : forall b p, bounded a p \/ bounded b p -> bounded (hull a b) p.
Proof.
  induction a as [|r a IH]; intros [|s b] [|x p]; simpl; try tauto. intros [[? ?]|[? ?]]; (split; [lia | auto]).
Qed.

Lemma zdistance2_nonneg q p : 0 <= zdistance2 q p.
Proof. apply le_IZR. rewrite real_distance2. apply norm2_nonneg. Qed.

Lemma too_far_sound b : forall p q reach, bounded b p -> too_far b q reach = true -> reach <= zdistance2 q p.
Proof.
  induction b as [|r b IH]; intros p q reach Bounded; pose proof (zdistance2_nonneg q p) as Whole;
    [simpl; lia | destruct q as [|x q]; [cbn [too_far]; lia|]].
  destruct p as [|a p]; [easy|]. destruct Bounded as [Within Rest]. cbn [too_far zdistance2]. clear Whole.
  pose proof (zdistance2_nonneg q p). pose proof (Z.square_nonneg (x - a)).
  destruct (Z.ltb_spec x (low r)); [|destruct (Z.ltb_spec (high r) x)];
    [intros [Far%Z.leb_le | Far%(IH p)]%orb_true_iff; auto; nia .. | intros Far%(IH p); auto; lia].
Qed.

Section Complete.
Variables (q : zvector) (skipped reach i : Z) (p : zvector).
Hypotheses (near_enough : zdistance2 q p < reach) (not_skipped : i <> skipped).
Let wanted := (i, zdistance2 q p).

Lemma scan_keeps sites : forall near, In wanted near \/ In (i, p) sites -> In wanted (scan q skipped reach sites near).
Proof.
  induction sites as [|[j x] sites IH]; intros near Either; [now destruct Either|]. apply IH.
  destruct Either as [|[[= -> ->]|]]; auto; left; [destruct (_ && _); simpl; auto|].
  replace (_ && _) with true by lia. now left.
Qed.

Lemma gather_keeps t : forall near, In wanted near -> In wanted (gather q skipped reach t near).
Proof. induction t; intros; simpl; destruct too_far; auto using scan_keeps. Qed.

Definition has_it (t : kdtree) := bounded (outline t) p /\ forall near, In wanted (gather q skipped reach t near).

Lemma not_too_far b : bounded b p -> too_far b q reach = false.
Proof. intro Bounded. apply not_true_is_false. intros Far%(too_far_sound _ p); auto. lia. Qed.

Lemma plant_has_it depth : forall sites, In (i, p) sites -> has_it (plant depth sites).
Proof.
  assert (Short : forall sites, In (i, p) sites -> has_it (bucket sites)).
  { intros sites Member. pose proof (box_around_bounded _ _ Member). split; [easy|]. intro. simpl.
    rewrite not_too_far; auto using scan_keeps. }
  induction depth as [|depth IH]; intros sites Member; cbn [plant]; auto.
  destruct (_ <=? _); auto. destruct (widest (if _ : bool then _ else _) =? 0); auto.
  destruct cut_of, (divide _ _ _ _) as [below above] eqn:Parts.
  assert (In (i, p) below \/ In (i, p) above) as [[? ?]%IH | [? ?]%IH]
    by (apply (divide_members _ _ _ _ _ _ Parts); auto);
    (split; cbn [outline gather]; intros; rewrite ?not_too_far; auto using hull_bounded, gather_keeps).
Qed.

Lemma numbered_has_it points : forall start done,
  In (i, p) done \/ (exists j, nth_error points j = Some p /\ i = start + Z.of_nat j) ->
  In (i, p) (numbered start points done).
Proof.
  induction points as [|x points IH]; intros start done Either; [now destruct Either as [|([|] & ? & _)]|].
  apply IH.
  destruct Either as [|([|j] & Entry & Index)]; [simpl; auto | left; left | right; exists j; split; [easy | lia]].
  injection Entry as ->. f_equal. lia.
Qed.

Theorem gather_complete points : 0 <= i -> nth_error points (Z.to_nat i) = Some p ->
  In wanted (gather q skipped reach (kdtree_of points) []).
Proof. intros. apply plant_has_it, numbered_has_it. right. exists (Z.to_nat i). split; [easy | lia]. Qed.
End Complete.
