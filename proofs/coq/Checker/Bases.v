(** If each wall has a basis on both sides, then every row is a non-negative sum of the rows of one basis,
    plus a multiple of a fixed [last] row. *)
From Exactann.Checker Require Import Vectors Cones Determinants.

Section Bases.
Variables (columns : list nat) (last : vector).

(** Its sign is the orientation of a basis. *)
Definition volume (rows : list vector) : R := det columns (rows ++ [last]).

Lemma volume_alternating : alternating volume.
Proof. intros before a b after. unfold volume. rewrite <- !app_assoc. apply det_alternating. Qed.

(** Its sign is the side of the wall [rest k] on which the basis lies. *)
Definition side (k : pick vector) : R := volume (chosen k :: rest k).

Lemma side_volume basis k : In k (picks basis) -> side k = sign (even k) * volume basis.
Proof. apply pick_to_front, volume_alternating. Qed.

Lemma side_nonzero basis k : volume basis <> 0 -> In k (picks basis) -> side k <> 0.
Proof. intros Regular ->%side_volume. destruct (even k); simpl; lra. Qed.

(** A positive multiple of the coefficient of [chosen k], when [f] is written in the basis. *)
Definition facet (k : pick vector) : form := fun f => side k * volume (f :: rest k).
Definition cone_of (basis : list vector) : cone := map facet (picks basis).

Lemma facet_linear k : linear columns (facet k).
Proof. apply (linear_scale _ (side k) _ _ (det_linear _ _ (incl_refl _) (rest k ++ [last]))). reflexivity. Qed.

Lemma facet_last k : facet k last = 0.
Proof. unfold facet, volume. simpl. rewrite repeated_row; [ring | apply det_alternating | apply in_elt]. Qed.

Lemma facet_wall k r : In r (rest k) -> facet k r = 0.
Proof. intro. unfold facet. rewrite repeated_row; [ring | apply volume_alternating | assumption]. Qed.

Lemma facet_row basis k r : In k (picks basis) -> In r basis -> 0 <= facet k r.
Proof.
  intros Pick [<- | ->%facet_wall]%(pick_members _ _ Pick); [|lra]. unfold facet. fold (side k). nra.
Qed.

(** Cramer's rule writes [g f] as a sum of these terms, times a positive number. *)
Lemma sum_of_rows basis f g : volume basis <> 0 -> linear columns g -> g last = 0 ->
  (forall k, In k (picks basis) -> 0 <= facet k f * g (chosen k)) -> 0 <= g f.
Proof.
  intros Regular Linear Last Terms.
  pose proof (cramer columns g ((f :: basis) ++ [last]) Linear) as Cramer.
  rewrite expansion_last in Cramer by exact Last.
  change (g f * volume basis - expansion g (fun l => volume (f :: l)) basis = 0) in Cramer.
  assert (Sum : 0 <= volume basis * expansion g (fun l => volume (f :: l)) basis).
  { apply expansion_nonneg. intros k Pick. specialize (Terms k Pick).
    unfold facet in Terms. rewrite (side_volume basis k Pick) in Terms. lra. }
  replace (expansion g _ basis) with (g f * volume basis) in Sum by lra.
  assert (0 < volume basis * volume basis) by nra. nra.
Qed.

Lemma total_bounds_rows g rows : linear columns g -> (forall r, In r rows -> 0 <= g r) ->
  0 <= g (fold_right plus [] rows) /\ forall r, In r rows -> g r <= g (fold_right plus [] rows).
Proof.
  intro Linear. induction rows as [|a rows IH]; intro Rows; simpl.
  - pose proof (linear_times columns g 0 [] Linear). simpl in *. split; [lra | easy].
  - rewrite (linear_plus columns) by exact Linear. destruct IH as [Total Each]; [auto with datatypes|].
    pose proof (Rows a (in_eq _ _)). split; [lra|]. intros r [<- | Bound%Each]; lra.
Qed.

Lemma cone_solid basis : volume basis <> 0 -> interior (cone_of basis) (fold_right plus [] basis).
Proof.
  intros Regular h (k & <- & Pick)%in_map_iff. apply Rlt_le_trans with (facet k (chosen k)).
  - pose proof (side_nonzero basis k Regular Pick). unfold facet. fold (side k). nra.
  - apply total_bounds_rows; [apply facet_linear | intro; now apply facet_row | apply (pick_members _ _ Pick); auto].
Qed.

Lemma two_picks {A} (rows : list A) j k : In j (picks rows) -> In k (picks rows) -> j = k \/ In (chosen j) (rest k).
Proof.
  revert j k. induction rows as [|r rows IH]; [easy|].
  intros j k [<- | (j' & <- & J)%in_map_iff] [<- | (k' & <- & K)%in_map_iff]; simpl; auto.
  - right. apply (pick_members _ _ J). auto.
  - destruct (IH j' k' J K) as [-> | ?]; auto.
Qed.

(** What lies on a wall of one cone lies in any cone whose basis has that wall's rows. *)
Lemma wall_shared basis k other x : volume basis <> 0 -> In k (picks basis) -> incl (rest k) other ->
  inside (cone_of basis) x -> facet k x = 0 -> inside (cone_of other) x.
Proof.
  intros Regular Pick Shared Inside OnWall h (i & <- & Facet)%in_map_iff.
  apply (sum_of_rows basis); [exact Regular | apply facet_linear | apply facet_last |].
  intros j J. destruct (two_picks basis j k J Pick) as [-> | Member]; [rewrite OnWall; lra|].
  apply Rmult_le_pos; [now apply Inside, in_map | apply (facet_row other); auto].
Qed.

Variable bases : list (list vector).
Hypothesis nonempty : bases <> [].
Hypothesis regular : forall basis, In basis bases -> volume basis <> 0.
Hypothesis two_sided : forall basis k, In basis bases -> In k (picks basis) ->
  exists other j, In other bases /\ In j (picks other) /\ rest j = rest k /\ side j * side k < 0.

Lemma some_cone_holds f : exists C, In C (map cone_of bases) /\ inside C f.
Proof.
  apply cones_cover.
  - intros C (basis & <- & _)%in_map_iff. apply Forall_map, Forall_forall. intros k _ x t y.
    now rewrite (linear_plus columns), (linear_times columns) by apply facet_linear.
  - intros C (basis & <- & Listed)%in_map_iff. eexists. now apply cone_solid, regular.
  - intros C h (basis & <- & Listed)%in_map_iff (k & <- & Pick)%in_map_iff.
    destruct (two_sided basis k Listed Pick) as (other & j & Listed' & Pick' & Wall & Opposite).
    assert (Quotient : side j / side k * side k = side j) by (field; nra).
    exists (cone_of other), (facet j), (side j / side k). repeat split; try now apply in_map.
    + rewrite <- Quotient in Opposite. nra.
    + intro x. unfold facet. rewrite Wall. field. nra.
    + intro x. apply wall_shared; auto. rewrite <- Wall. intros r ?. apply (pick_members _ _ Pick'). auto.
  - now intros Empty%map_eq_nil.
Qed.

(** The sum is stated by its effect on linear forms. *)
Theorem some_basis_spans f : exists basis, In basis bases /\
  forall g, linear columns g -> g last = 0 -> (forall r, In r basis -> 0 <= g r) -> 0 <= g f.
Proof.
  destruct (some_cone_holds f) as (C & (basis & <- & Listed)%in_map_iff & Inside).
  exists basis. split; [exact Listed|]. intros g Linear Last Rows. apply (sum_of_rows basis); auto.
  intros k Pick. apply Rmult_le_pos; [now apply Inside, in_map | apply Rows, (pick_members _ _ Pick); auto].
Qed.
End Bases.
