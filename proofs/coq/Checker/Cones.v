(** Cones with no free facet cover the whole space.

    To find a cone that holds [f], come towards it along the ray [f + t p], from a large [t] down to 0.
    Where the ray leaves a cone, it enters the one across that facet. If the direction [p] is generic then it
    does not leave that one at once, so [t] decreases. And there are only finitely many facets. *)
From Exactann.Checker Require Import Vectors Descent.
From Coq Require Import Classical.

Definition form := vector -> R.
Definition additive (h : form) := forall x t y, h (plus x (times t y)) = h x + t * h y.

(** A cone is given by its facets. *)
Definition cone := list form.
Definition inside (C : cone) x := forall h, In h C -> 0 <= h x.
Definition interior (C : cone) x := forall h, In h C -> 0 < h x.

(** * Generic directions *)

Lemma interior_open C p u : interior C p ->
  exists width, 0 < width /\ forall e h, 0 <= e <= width -> In h C -> 0 < h p + e * h u.
Proof.
  induction C as [|g C IH]; intro Interior; [exists 1; split; [lra | easy]|].
  destruct IH as (width & Wide & Others); [intros h ?; apply Interior; now right|].
  pose proof (Interior g (in_eq _ _)) as Positive.
  destruct (Rlt_or_le 0 (g p + width * g u)) as [Enough | TooWide].
  - exists width. split; [exact Wide|]. intros e h Small [<- | Member]; [|now apply Others].
    destruct (Rle_or_lt 0 (g u)); nra.
  - assert (Falling : g u < 0) by nra.
    assert (Half : g p / (-2 * g u) * (-2 * g u) = g p) by (field; lra).
    exists (g p / (-2 * g u)). split; [nra|]. intros e h Small [<- | Member]; [nra|].
    apply Others; [nra | exact Member].
Qed.

Lemma interior_off_plane C p g u : Forall additive C -> additive g -> interior C p -> g u <> 0 ->
  exists p', interior C p' /\ g p' <> 0.
Proof.
  intros Facets Additive Interior Nonzero. destruct (Req_dec (g p) 0) as [Zero|]; [|eauto].
  destruct (interior_open C p u Interior) as (e & Wide & Near).
  exists (plus p (times e u)). split.
  - intros h Member. rewrite Forall_forall in Facets. rewrite (Facets h Member). apply Near; [lra | exact Member].
  - rewrite Additive, Zero. nra.
Qed.

(** An interior point lies on none of finitely many hyperplanes. *)
Lemma generic_point planes : Forall additive planes -> forall C p, Forall additive C -> interior C p ->
  exists p', interior C p' /\ forall g, In g planes -> g p' = 0 -> forall x, g x = 0.
Proof.
  induction 1 as [|g planes Additive _ IH]; intros C p Facets Interior; [now exists p|].
  destruct (classic (forall x, g x = 0)) as [Null | [u Nonzero]%not_all_ex_not].
  - destruct (IH C p Facets Interior) as (p' & Interior' & Generic).
    exists p'. split; [exact Interior'|]. intros h [<- | Member]; auto.
  - destruct (interior_off_plane C p g u) as (p1 & Interior1 & Off); auto.
    (* Stay on the side of [g] where [p1] is. *)
    destruct (IH ((fun x => g p1 * g x) :: C) p1) as (p' & Interior' & Generic).
    + constructor; [|exact Facets]. intros x t y. rewrite Additive. ring.
    + intros h [<- | Member]; [nra | auto].
    + exists p'. split; [intros h ?; apply Interior'; now right|]. intros h [<- | Member]; [|auto].
      intro Zero. pose proof (Interior' _ (in_eq _ _)) as Side. simpl in Side. nra.
Qed.

(** * Along a ray *)

Section Ray.
Variables f p : vector.

Definition inside_at (C : cone) t := forall h, In h C -> 0 <= h f + t * h p.
Definition crossing (h : form) := - h f / h p.
Definition leaves (C : cone) h := In h C /\ h f < 0 /\ 0 < h p /\ inside_at C (crossing h).

Lemma crossing_spec (h : form) : 0 < h p -> h f + crossing h * h p = 0.
Proof. intro. unfold crossing. field. lra. Qed.

(** Going down from [t], the ray stays in the cone as far as [f], or else leaves it by some facet. *)
Lemma stay_or_leave C t : 0 <= t -> inside_at C t -> inside C f \/ exists h, leaves C h /\ crossing h <= t.
Proof.
  intros Ahead Inside. destruct (classic (inside C f)) as [|Outside]; [now left | right].
  apply not_all_ex_not in Outside as [h [Member Negative%Rnot_le_lt]%imply_to_and].
  assert (Rising : forall g, In g C -> g f < 0 -> 0 < g p /\ 0 < crossing g <= t).
  { intros g Facet%Inside ?. assert (Up : 0 < g p) by nra. pose proof (crossing_spec g Up). repeat split; nra. }
  (* Take the facet whose crossing is highest. *)
  revert h Member Negative.
  apply (descent (fun h => - crossing h) C (fun h => h f < 0 -> exists h, leaves C h /\ crossing h <= t)).
  intros h Member Higher Negative. destruct (Rising h Member Negative) as (Up & Range).
  destruct (classic (inside_at C (crossing h))) as [|Outside]; [exists h; now repeat split|].
  apply not_all_ex_not in Outside as [g [Facet Violated%Rnot_le_lt]%imply_to_and].
  pose proof (Inside g Facet). assert (Up' : 0 < g p) by nra. pose proof (crossing_spec g Up').
  apply (Higher g Facet); nra.
Qed.
End Ray.

(** * The covering *)

Section Cover.
Variable cones : list cone.
Hypothesis facets_additive : forall C, In C cones -> Forall additive C.
Hypothesis solid : forall C, In C cones -> exists x, interior C x.
Hypothesis no_free_facet : forall C h, In C cones -> In h C ->
  exists C' h' c, In C' cones /\ In h' C' /\ c < 0 /\ (forall x, h' x = c * h x) /\
    forall x, inside C x -> h x = 0 -> inside C' x.

Let facets := concat cones.

Lemma facet_listed C h : In C cones -> In h C -> In h facets.
Proof. intros. apply in_concat. eauto. Qed.

Lemma facet_additive h : In h facets -> additive h.
Proof. intros (C & Listed%facets_additive & Member)%in_concat. rewrite Forall_forall in Listed. auto. Qed.

(** This is 0 at the directions whose ray from [f] meets both hyperplanes at once. *)
Definition tie (f : vector) (g h : form) : form := fun p => h f * g p - g f * h p.
Definition generic f p := forall g h, In g facets -> In h facets -> tie f g h p = 0 -> forall x, tie f g h x = 0.

Lemma generic_direction f C : In C cones -> exists p, interior C p /\ generic f p.
Proof.
  intro Listed. destruct (solid C Listed) as [p0 Interior].
  set (planes := map (fun pair => tie f (fst pair) (snd pair)) (list_prod facets facets)).
  destruct (generic_point planes) with (C := C) (p := p0) as (p & Interior' & Generic); auto.
  - apply Forall_map, Forall_forall. intros [g h] [G%facet_additive H%facet_additive]%in_prod_iff x t y.
    unfold tie. simpl. rewrite G, H. ring.
  - exists p. split; [exact Interior'|]. intros g h G H. apply Generic, in_map_iff.
    exists (g, h). split; [reflexivity | now apply in_prod].
Qed.

(** A generic ray does not enter and leave a cone at one point: the two facets would be opposite. *)
Lemma no_grazing f p C g h : generic f p -> In C cones -> In g C -> In h C -> g f < 0 -> 0 < h f -> tie f g h p <> 0.
Proof.
  intros Generic Listed G H Leaving Entering Tie. destruct (solid C Listed) as [x Interior].
  pose proof (Generic g h (facet_listed C g Listed G) (facet_listed C h Listed H) Tie x) as Opposite.
  pose proof (Interior g G). pose proof (Interior h H). unfold tie in Opposite. nra.
Qed.

Lemma follow_ray f p : generic f p ->
  forall h, In h facets -> forall C, In C cones -> leaves f p C h -> exists C, In C cones /\ inside C f.
Proof.
  intro Generic. refine (descent (crossing f p) facets _ _).
  intros h Facet Later C Listed (Member & Negative & Up & Inside).
  pose proof (crossing_spec f p h Up) as Zero. set (t := crossing f p h) in *.
  destruct (no_free_facet C h Listed Member) as (C' & h' & c & Listed' & Member' & Flip & Opposite & Shared).
  assert (Inside' : inside_at f p C' t).
  { intros g G. rewrite <- (facet_additive g (facet_listed C' g Listed' G)). apply Shared; [| |exact G].
    - intros k K. rewrite (facet_additive k (facet_listed C k Listed K)). auto.
    - now rewrite (facet_additive h Facet). }
  destruct (stay_or_leave f p C' t) as [Arrived | (g & Leaves & [Lower | Same])]; [nra | exact Inside' | eauto | |].
  - apply (Later g (facet_listed C' g Listed' (proj1 Leaves)) Lower C' Listed' Leaves).
  - exfalso. destruct Leaves as (G & Leaving & Up' & _).
    pose proof (crossing_spec f p g Up') as Zero'. rewrite Same in Zero'.
    apply (no_grazing f p C' g h'); auto; unfold tie; rewrite !Opposite; [nra|].
    replace (h f) with (- t * h p) by lra. replace (g f) with (- t * g p) by lra. ring.
Qed.

Theorem cones_cover : cones <> [] -> forall f, exists C, In C cones /\ inside C f.
Proof.
  intros Nonempty f.
  assert (exists C, In C cones) as [C Listed] by (clear - Nonempty; destruct cones; simpl; eauto; easy).
  destruct (generic_direction f C Listed) as (p & Interior & Generic).
  destruct (interior_open C p f Interior) as (e & Wide & Near).
  assert (Far : 0 < / e) by now apply Rinv_0_lt_compat.
  destruct (stay_or_leave f p C (/ e)) as [Arrived | (h & Leaves & _)]; [lra | | eauto |].
  - intros h Member. replace (h f + / e * h p) with (/ e * (h p + e * h f)) by (field; lra).
    apply Rlt_le, Rmult_lt_0_compat, Near; auto; lra.
  - apply (follow_ray f p Generic h (facet_listed C h Listed (proj1 Leaves)) C Listed Leaves).
Qed.
End Cover.
