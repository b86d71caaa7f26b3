(** The tree of boxes. Each box holds the points below it; how they are divided matters only for speed. *)
From Exactann.Checker Require Import Vectors Tables.
Local Open Scope Z_scope.

(** * Bounding boxes *)

Record range := { low : Z; high : Z }.
Definition box := list range.
Definition encloses : box -> zvector -> Prop := Forall2 (fun r x => low r <= x <= high r).

Fixpoint widen (b : box) (p : zvector) : box :=
  match b, p with
  | r :: b, x :: p => {| low := Z.min (low r) x; high := Z.max (high r) x |} :: widen b p
  | _, _ => []
  end.

Definition box_of (points : list zvector) : box :=
  fold_left widen points (map (fun x => {| low := x; high := x |}) (hd [] points)).

Lemma widen_spec b : forall p, length b = length p ->
  length (widen b p) = length p /\ encloses (widen b p) p /\ forall x, encloses b x -> encloses (widen b p) x.
Proof.
  unfold encloses. induction b as [|r b IH]; intros [|a p] [=]; [simpl; auto using Forall2_nil|].
  destruct (IH p) as (Length & New & Old); [assumption|]. simpl.
  repeat split; [lia | constructor; cbn [low high]; auto; lia |].
  inversion 1; subst. constructor; cbn [low high]; auto; lia.
Qed.

Definition of_dimension d (points : list zvector) := forall p, In p points -> length p = d.

Lemma box_of_encloses d points p : of_dimension d points -> In p points -> encloses (box_of points) p.
Proof.
  intros Lengths Member. unfold box_of. set (b := map _ _).
  assert (Length : length b = d) by (unfold b; rewrite map_length; destruct points; [easy | apply Lengths, in_eq]).
  assert (Either : encloses b p \/ In p points) by auto. clearbody b. clear Member. revert b Length Either.
  induction points as [|a points IH]; intros b Length Either; [now destruct Either|].
  pose proof (Lengths a (in_eq _ _)). destruct (widen_spec b a) as (Length' & New & Old); [lia|].
  apply IH; [intros x ?; apply Lengths; now right | lia | destruct Either as [|[<-|]]; auto].
Qed.

(** The square of the distance from [s] to the farthest corner. *)
Fixpoint corner (b : box) (s : zvector) : Z :=
  match b, s with
  | r :: b, x :: s => let far := Z.max (x - low r) (high r - x) in far * far + corner b s
  | _, _ => 0
  end.

Lemma corner_farthest b p : encloses b p -> forall s, length s = length p -> znorm2 (zminus p s) <= corner b s.
Proof.
  induction 1 as [|r x b p Within _ IH]; intros [|a s] [=]; [easy|].
  change ((x + -1 * a) * (x + -1 * a) + znorm2 (zminus p s) <= corner (r :: b) (a :: s)). cbn [corner].
  apply Z.add_le_mono; [|now apply IH]. set (far := Z.max _ _).
  assert (- far <= x + -1 * a <= far) by lia. clearbody far. nia.
Qed.

(** * The grid

    A box is also kept in cells of a grid of [resolution] cells across [extent]. Those numbers fit in a machine word,
    however long the coordinates are. *)

Definition resolution := 2 ^ 26.
Definition cell (extent x : Z) := x * resolution / extent.

(** The margin of two cells allows for the rounding of a ball's centre. *)
Definition in_cells (extent : Z) (r : range) := {| low := cell extent (low r) - 2; high := cell extent (high r) + 2 |}.

(** * The tree *)

Record node := { exact : box; coarse : box; tiny : bool (* too small for the grid to resolve *) }.
Inductive tree := Leaf (points : list zvector) | Branch (n : node) (left right : tree).

Definition width (r : range) := high r - low r.
Definition widest (b : box) := fold_left (fun w r => Z.max w (width r)) b 0.
Definition tiny_width := 32.

Definition node_of (extent : Z) (b : box) : node :=
  let cells := map (in_cells extent) b in {| exact := b; coarse := cells; tiny := widest cells <? tiny_width |}.

(** Whether [p] is in the lower half of the first axis of this width. *)
Fixpoint lower_half (w : Z) (b : box) (p : zvector) : bool :=
  match b, p with
  | r :: b, x :: p => if width r =? w then x - low r <=? high r - x else lower_half w b p
  | _, _ => true
  end.

Fixpoint grow (extent : Z) (depth : nat) (points : list zvector) : tree :=
  match depth, points with
  | S depth, p :: others =>
      let b := box_of points in
      if forallb (zsame p) others then Branch (node_of extent b) (Leaf [p]) (Leaf [])
      else let w := widest b in
           let (lower, upper) := divide (lower_half w b) points [] [] in
           Branch (node_of extent b) (grow extent depth lower) (grow extent depth upper)
  | _, _ => Leaf points
  end.

Definition tree_of (extent : Z) (points : list zvector) : tree := grow extent (long_length points) points.

(** Every point is [good], or is in a box that is [clear]. *)
Fixpoint all_pass (clear : node -> bool) (good : zvector -> bool) (t : tree) : bool :=
  match t with
  | Leaf points => forallb good points
  | Branch n lower upper => clear n || (all_pass clear good lower && all_pass clear good upper)
  end.

Theorem all_pass_sound extent clear good d points p :
  of_dimension d points -> all_pass clear good (tree_of extent points) = true -> In p points ->
  good p = true \/ exists b, encloses b p /\ clear (node_of extent b) = true.
Proof.
  unfold tree_of. generalize (long_length points). intro depth. revert points.
  induction depth as [|depth IH]; intros points Lengths Passed Member.
  { left. revert p Member. now apply forallb_forall. }
  pose proof (box_of_encloses d points p Lengths Member) as Enclosed.
  destruct points as [|a others]; [easy|]. cbn [grow] in Passed. destruct (forallb (zsame a) others) eqn:Same.
  - assert (a = p) as -> by (destruct Member; [|apply zsame_eq, (proj1 (forallb_forall _ _) Same)]; assumption).
    apply orb_true_iff in Passed as [Clear | Good]; [eauto|]. simpl in Good. rewrite !andb_true_r in Good. auto.
  - destruct (divide _ _ _ _) as [lower upper] eqn:Parts. pose proof (divide_members _ _ _ _ _ _ Parts) as Members.
    apply orb_true_iff in Passed as [Clear | [Lower Upper]%andb_true_iff]; [eauto|].
    assert (Within : forall x, In x lower \/ In x upper -> length x = d) by (intros x [?|[[]|[]]]%Members; auto).
    assert (In p lower \/ In p upper) as [|] by (apply Members; auto); [apply (IH lower) | apply (IH upper)];
      unfold of_dimension; auto.
Qed.

Fixpoint in_box (b : box) (p : zvector) : bool :=
  match b, p with r :: b, x :: p => (low r <=? x) && (x <=? high r) && in_box b p | _, _ => true end.

Fixpoint member (p : zvector) (t : tree) : bool :=
  match t with
  | Leaf points => existsb (zsame p) points
  | Branch n lower upper => in_box (exact n) p && (member p lower || member p upper)
  end.

Theorem member_sound extent points p : member p (tree_of extent points) = true -> In p points.
Proof.
  unfold tree_of. generalize (long_length points). intro depth. revert points.
  induction depth as [|depth IH]; intro points; [now intros (x & ? & ->%zsame_eq)%existsb_exists|].
  destruct points as [|a others]; [easy|]. cbn [grow]. destruct (forallb (zsame a) others).
  - simpl. rewrite !orb_false_r. intros [_ ->%zsame_eq]%andb_true_iff. now left.
  - destruct (divide _ _ _ _) as [lower upper] eqn:Parts. intros [_ Found%orb_true_iff]%andb_true_iff.
    assert (Either : In p lower \/ In p upper) by (destruct Found; auto).
    now apply (divide_members _ _ _ _ _ _ Parts) in Either as [|[[]|[]]].
Qed.
