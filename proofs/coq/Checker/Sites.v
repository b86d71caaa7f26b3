(** The test of one site's proof: its singles, then its own fan or its hints. The points are integers. *)
From Exactann.Checker Require Import Vectors Tables Minors Fans Rows Multipliers Surface Boxes Balls.
From Exactann.Checker Require Import Scaling Certificate.

(** What the tests of all sites share. *)
Record space := {
  size : nat;  (* d + 2 *)
  top : minors;
  scale : Z;
  alpha : weight;
  alpha' : weight;
  places : table zvector;
  bounds : box;
  extent : Z;
  rivals : list zvector;
  rival_tree : tree
}.

Record well_made (sp : space) (d : nat) : Prop := {
  size_spec : size sp = S (S d);
  top_spec : top sp = determinant (size sp);
  alpha_proper : proper (alpha sp);
  alpha'_proper : proper (alpha' sp);
  extent_positive : (0 < extent sp)%Z;
  rivals_dimension : of_dimension d (rivals sp);
  rivals_bounded : forall b, In b (rivals sp) -> encloses (bounds sp) b;
  tree_spec : rival_tree sp = tree_of (extent sp) (rivals sp)
}.

Definition place (sp : space) (i : nat) : option zvector := lookup (places sp) (Z.of_nat i).

Section Site.
Variables (sp : space) (s : zvector) (entries : list zvector).

Definition G (t : zvector) := halfspace (alpha' sp) (zminus t s).
Definition H (b : zvector) := halfspace (alpha sp) (zminus b s).

(** * The tests *)

Definition cap_of (f : fan) := option_map (scale_by (scale sp * scale sp)) (cap f).

Definition test_rows (f : fan) (reach : Z) (last_rows : list zvector) (good : zvector -> bool) : bool :=
  let rows := map G entries ++ map (tangent_at (scale sp)) (tangents f) ++ cap_row (cap_of f) :: last_rows in
  high_enough (alpha sp) reach (cap_of f) && test_fan (size sp) (top sp) (table_of rows) good (bases f).

Definition test_single (offsets : table zvector) (b : zvector) (why : reason) : bool :=
  match why with
  | Multipliers denominator terms => test_multipliers (alpha sp) (alpha' sp) offsets (zminus b s) denominator terms
  | SingleFan f => test_rows f (znorm2 (zminus b s)) [ztimes (-1) (H b)] (over_surface (H b))
  end.

(** Adds the singles' points to [settled], if they all pass. *)
Fixpoint test_singles (offsets : table zvector) (l : list (nat * reason)) (settled : list zvector) :=
  match l with
  | [] => Some settled
  | (i, why) :: l =>
      match place sp i with
      | Some b => if test_single offsets b why then test_singles offsets l (b :: settled) else None
      | None => None
      end
  end.

Definition no_rival_below (settled : zvector -> bool) (v : zvector) : bool :=
  match v with
  | y :: w :: q => (0 <=? y)%Z && (0 <=? w)%Z && search (alpha sp) (extent sp) y w s q settled (rival_tree sp)
  | _ => false
  end.

(** [measured] has each entry with the square of its distance from the site. *)
Fixpoint test_hints (settled : zvector -> bool) (measured : table (zvector * Z)) (l : list zvector) (hints : list Z) :=
  match l, hints with
  | [], [] => true
  | b :: l, hint :: hints =>
      (if (hint =? 0)%Z then settled b
       else match lookup measured (hint - 1) with
            | Some (t, square) => test_hint (alpha sp) (alpha' sp) (zdistance2 b s) square (zdistance2 b t)
            | None => false
            end) && test_hints settled measured l hints
  | _, _ => false
  end.

Definition test_proof (p : proof) : bool :=
  match test_singles (table_of (map (fun t => zminus t s) entries)) (singles p) [s] with
  | None => false
  | Some points =>
      let known := tree_of (extent sp) points in
      let settled b := member b known in
      match remainder p with
      | OwnFan f => test_rows f (corner (bounds sp) s) [] (no_rival_below settled)
      | Hints hints => test_hints settled (table_of (map (fun t => (t, zdistance2 t s)) entries)) (rivals sp) hints
      end
  end.

(** * Their meaning, at a query where no entry is an improvement *)

Variables (d : nat) (q : vector).
Hypothesis made : well_made sp d.
Hypothesis site_length : length s = d.
Hypothesis query_length : length q = d.
Hypothesis stuck : forall t, In t entries -> holds (G t) (lift q).

Let covered b := holds (H b) (lift q).

Lemma test_rows_sound f reach last_rows good b form :
  test_rows f reach last_rows good = true -> norm2 (real (zminus b s)) <= IZR reach ->
  (forall row, In row last_rows -> holds row (lift q)) ->
  covered b \/ exists v, good v = true /\ 0 < dot (real height) (real v) /\
    dot form (real v) * (norm2 q + 1) <= dot form (lift q) * dot (real height) (real v).
Proof.
  intros [High Fan]%andb_true_iff Within Last. pose proof (norm2_nonneg q).
  destruct (below_cap_or_holds _ _ _ _ q (alpha_proper _ _ made) High Within) as [Capped|]; [right | now left].
  assert (Height : dot (real height) (lift q) = norm2 q + 1) by (simpl; ring).
  destruct (least_at_vertex _ _ _ _ (top_spec _ _ made) _ (lift q) form Fan) as (v & Good & _ & Above & Least).
  - simpl. now rewrite query_length, (size_spec _ _ made).
  - lra.
  - intros i row Member%lookup_member. rewrite !in_app_iff, !in_map_iff in Member.
    destruct Member as [(t & <- & ?) | [(z & <- & _) | [<- | ?]]]; auto. apply tangent_holds.
  - rewrite Height in Least. eauto.
Qed.

Let offsets := table_of (map (fun t => zminus t s) entries).

Lemma test_single_sound b why : test_single offsets b why = true -> covered b.
Proof.
  destruct why as [denominator terms | f]; cbn [test_single].
  - apply test_multipliers_sound; try apply made. now intros i offset (t & <- & ?%stuck)%lookup_member%in_map_iff.
  - intro Passed. destruct (Rle_or_lt 0 (dot (real (H b)) (lift q))) as [|Failing]; [assumption|].
    destruct (test_rows_sound _ _ _ _ b (tangent_form q) Passed) as [|(v & Over & Above & Least)]; auto.
    + rewrite real_norm2. lra.
    + intros row [<- | []]. unfold holds. rewrite real_times, dot_times_l. lra.
    + apply (touching_vertex _ v); auto. unfold lift in Least. rewrite tangent_form_value in Least.
      pose proof (norm2_nonneg q). fold (norm2 q) in Least. nra.
Qed.

Lemma test_singles_sound l : forall before after, test_singles offsets l before = Some after ->
  Forall covered before -> Forall covered after.
Proof.
  induction l as [|[i why] l IH]; simpl; intros before after Passed Before; [now injection Passed as <-|].
  destruct (place sp i) as [b|]; [|easy]. destruct (test_single offsets b why) eqn:Single; [|easy].
  apply (IH _ _ Passed). eauto using test_single_sound.
Qed.

Lemma own_fan_sound f settled b : (forall b, settled b = true -> covered b) ->
  test_rows f (corner (bounds sp) s) [] (no_rival_below settled) = true -> In b (rivals sp) -> covered b.
Proof.
  intros Settled Passed Rival.
  destruct (test_rows_sound _ _ _ _ b (real (H b)) Passed) as [|(v & Good & Above & Least)]; [|easy | easy |].
  - rewrite <- real_norm2. apply IZR_le, corner_farthest; [now apply made|].
    now rewrite (rivals_dimension _ _ made b Rival).
  - destruct v as [|y [|w c]]; try easy. apply andb_true_iff in Good as [[_ Weight%Z.leb_le]%andb_true_iff Searched].
    apply search_sound with (d := d) (points := rivals sp) (p := b) in Searched as [|Holds]; auto; try apply made.
    pose proof (norm2_nonneg q). unfold covered, holds in *. fold (H b) in Holds. nra.
Qed.

Lemma test_hints_sound settled l : (forall b, settled b = true -> covered b) -> forall hints,
  test_hints settled (table_of (map (fun t => (t, zdistance2 t s)) entries)) l hints = true -> Forall covered l.
Proof.
  intro Settled. induction l as [|b l IH]; intros [|hint hints]; try easy.
  intros [First Rest%IH]%andb_true_iff. constructor; [|exact Rest]. destruct (hint =? 0)%Z; [auto|].
  destruct (lookup _ _) as [[t square]|] eqn:Entry; [|easy].
  apply lookup_member, in_map_iff in Entry as (t' & [= -> <-] & Listed%stuck).
  refine (test_hint_sound _ _ _ _ _ _ _ q _ _ _ _ _ First Listed); try apply made;
    rewrite real_distance2, !real_minus; [reflexivity .. | expand; ring].
Qed.

Theorem test_proof_sound p b : test_proof p = true -> In b (rivals sp) -> holds (H b) (lift q).
Proof.
  unfold test_proof. destruct (test_singles _ _ _) as [points|] eqn:Singles; [|easy].
  apply test_singles_sound in Singles; [|apply Forall_cons, Forall_nil; apply site_holds, made].
  rewrite Forall_forall in Singles.
  assert (Settled : forall b, member b (tree_of (extent sp) points) = true -> covered b) by eauto using member_sound.
  destruct (remainder p) as [f | hints]; intro Passed.
  - exact (own_fan_sound f _ b Settled Passed).
  - revert b. apply Forall_forall. exact (test_hints_sound _ _ Settled _ Passed).
Qed.
End Site.
