(* The walk of Walk.v, run with the generated probe on any well-formed tree, proposes every true k-nearest neighbour. *)
From Exactann.Kernel Require Export Probes Walk.
From Exactann.Kernel.Generated Require Code.

(* What building promises. `members node` lists the sites under a node, and `height` falls from parent to child. *)
Definition well_formed d tree (members : Z -> list Z) (height : Z -> nat) := forall node site, In site (members node) ->
  is_site d tree site /\ in_box d tree node site /\
  let '(child, axis, cut) := get (nodes tree) node in child <> 0%Z ->
    (0 <= axis < d)%Z /\ finite cut /\ (height child < height node /\ height (child + 1)%Z < height node)%nat /\
    (In site (members child) /\ high_parts tree site axis <= value cut \/
     In site (members (child + 1)%Z) /\ value cut <= high_parts tree site axis).

Section Search.
  Variables (tree : arrays) (members : Z -> list Z) (height : Z -> nat) (dims : array Z).
  Let d := len dims.
  Hypotheses (D : (1 <= d <= 2 ^ 40)%Z) (Tree : well_formed d tree members height).

  (* The true sites and query, and the doubles that stand for them. *)
  Variables (position : Z -> Z -> R) (query : Z -> R) (point : array binary64) (inexact : bool).
  Let is_held high true := if inexact then is_near d high true else true = high.
  Hypothesis Point : is_finite_point d point.
  Hypothesis Positions : forall site, In site (members 0%Z) -> is_held (high_parts tree site) (position site).
  (* A query beyond the doubles is not near its high parts, but its input error overflows. *)
  Hypothesis Query : is_held (reals point) query \/ inexact = true /\ ~ finite (Code.input_error_at point).
  Let true_distance site := distance d (position site) query.

  (* The k nearest within a radius, which may be infinite. Any span may choose the scale, and any lane hold a site. *)
  Variables (k : nat) (radius span factor : binary64) (eps : R) (lane size : Z -> Z).
  Hypotheses (K : (1 <= k)%nat) (Radius : not_negative radius) (Share : is_share factor eps).
  Hypothesis Lanes : forall site, (lane site < size site)%Z.

  Let scale := fst (Code.scale_and_error (fields tree) point point span inexact).
  Let error := snd (Code.scale_and_error (fields tree) point point span inexact).
  Let self := (Code.pruning_slack d, dims, point, point, scale, error).
  Let reach := Code.Probe_reach self.
  Let limit := reach (Code.Probe_to_length self radius).
  Let estimate site := Code.Probe_to_sites (lane site) self (fields tree) (site - lane site) (size site).
  Let is_leaf node := (fst (fst (get (nodes tree) node)) =? 0)%Z.

  Variables site_bound box_bound : list Z -> binary64.
  Hypothesis SiteBound : forall seen, justified members estimate k limit reach seen (site_bound seen).
  Hypothesis BoxBound : forall seen,
    justified members estimate k limit (fun kth => reach (kth * factor)) seen (box_bound seen).

  Definition proposed := proposals is_leaf members estimate (Code.Probe_to_box self (fields tree))
                           (Code.Probe_fork self (fields tree)) site_bound box_bound (S (height 0%Z)).

  Definition is_wanted site := In site (members 0%Z) /\ in_range d scale (high_parts tree site) (reals point) /\
    (finite radius -> true_distance site <= if inexact then (1 + 2 * u) * value radius + 2 * eta else value radius).

  Let unscaled := if inexact then (Code.input_error_at point + Code.input_error_at point)%D else zero.
  Let apart site := value scale * distance d (high_parts tree site) (reals point).

  Lemma error_is_scaled : error = (unscaled * scale)%D.
  Proof. reflexivity. Qed.

  Lemma axes : axes_in_range d.
  Proof. unfold axes_in_range. lia. Qed.

  Lemma scale_is_positive : 0 < value scale.
  Proof. unfold scale, Code.scale_and_error. inline.
  destruct (_ || _); [apply scale_is_safe | rewrite value_one; lra]. Qed.

  Lemma unscaled_covers : if inexact then covers d unscaled (reals point) else unscaled = zero.
  Proof. unfold unscaled. destruct inexact; [| easy]. apply input_errors_cover_box; auto using axes. intros. lra. Qed.

  Lemma error_is_a_number : not_negative unscaled /\ not_negative error /\ error <> nan.
  Proof.
    pose proof scale_is_positive as Scale. pose proof (positive_not_negative _ Scale).
    assert (not_negative unscaled /\ unscaled <> nan) as [N Number].
    { generalize unscaled_covers.
      destruct inexact; [now intros (? & ? & _) | intros ->; split; [never_negative | easy]]. }
    rewrite error_is_scaled. repeat split; [exact N | never_negative | apply mul_not_nan; auto].
  Qed.

  Lemma distances_agree site : In site (members 0%Z) -> agrees error (value scale * true_distance site) (apart site).
  Proof.
    intros Held%Positions. rewrite error_is_scaled.
    apply scaled_agrees; [apply error_is_a_number | apply scale_is_positive |]. intro F.
    destruct Query as [Near | [Inexact Overflows]].
    2: { unfold unscaled in F. rewrite Inexact in F. now apply add_finite in F. }
    generalize unscaled_covers. unfold is_held, true_distance in *. destruct inexact.
    - intro Covers. now apply input_error_covers_high_parts; [apply axes | ..].
    - intros ->. rewrite Held, Near, value_zero.
      pose proof (norm_nonnegative d (fun i => high_parts tree site i - reals point i)).
      unfold distance. apply Rabs_le. lra.
  Qed.

  Lemma apart_nonnegative site : 0 <= apart site.
  Proof. apply Rmult_le_pos; [apply Rlt_le, scale_is_positive | apply norm_nonnegative]. Qed.

  Lemma within_limit site e : is_wanted site -> not_over d e (apart site) -> (e <=? limit)%D = true.
  Proof.
    intros (Site & _ & Within) Over. pose proof scale_is_positive as Scale.
    destruct error_is_a_number as (NU & N & Number).
    pose proof (pruning_slack_is_ample d axes) as Ample. destruct (ample_slack _ _ axes Ample) as [? NS].
    destruct (to_length_not_under (Code.pruning_slack d) dims point point scale error axes Scale radius Radius)
      as (NL & Finite & Under).
    change limit with (Code.reach (Code.Probe_to_length self radius) error (Code.pruning_slack d)).
    change (_, _, _, _, _, _) with self in NL, Finite, Under. set (length := Code.Probe_to_length self radius) in *.
    destruct (not_greater e (Code.reach length error (Code.pruning_slack d)) (proj1 Over)) as [| Beyond];
      [apply reach_not_nan; (apply Under || easy || lra) | easy | exfalso].
    pose proof (not_negative_value _ Radius).
    destruct (reach_separates d _ _ _ (value scale * value radius) _ _ axes Ample N ltac:(nonnegative)
                (apart_nonnegative site) Under Over Beyond) as [F Apart].
    apply less_is_finite in Beyond; [| apply reach_not_negative; [apply Under | exact NS]].
    specialize (Within (Finite (reach_finite _ _ _ Beyond))).
    apply (Rmult_le_compat_l (value scale)) in Within; [| lra].
    pose proof (distances_agree site Site F) as Agrees%Rabs_le_inv. apply not_negative_value in N, NU.
    assert (0 <= value scale * value radius) by nonnegative. relate (-1075)%Z (-480)%Z.
    generalize unscaled_covers error_is_scaled. destruct inexact; [| lra]. intros (_ & _ & Covers) Scaled.
    assert (value scale * (2 * eta) <= value error + eta); [| lra].
    rewrite Scaled in F |- *. to_reals F. specialize (Covers ltac:(assumption)). relate (-1075)%Z (-1024)%Z.
    pose proof (sum_nonnegative d (fun i => Rabs (reals point i)) (proj1 axes) (fun i => Rabs_pos _)).
    assert (value scale * (2 * eta) <= value scale * ((1 - u) * value unscaled)) by (apply Rmult_le_compat_l; lra).
    bound_roundings. lra.
  Qed.

  (* A site is left out only if k others are less than 1 + eps times as far. *)
  Theorem walk_leaves_out_only_the_beaten p : is_wanted p -> In p proposed \/
    exists others, NoDup others /\ length others = k /\
      forall s, In s others -> In s (members 0%Z) /\ true_distance s < (1 + eps) * true_distance p.
  Proof.
    intro Wanted. pose proof Wanted as (Site & Range & _). pose proof scale_is_positive as Scale.
    assert (Holds : forall i, (0 <= i < d)%Z -> in_interval (get point i) (get point i) (reals point i)).
    { intros i I. repeat split; first [apply Point, I | apply Rle_refl]. }
    assert (Close : forall s, In s (members 0%Z) -> total_not_under d (estimate s) (apart s * apart s) /\
                      (in_range d scale (high_parts tree s) (reals point) -> not_over d (estimate s) (apart s))).
    { intros s [S _]%Tree.
      generalize (to_sites_is_close tree (Code.pruning_slack d) dims point point scale error axes Scale
                    (lane s) (s - lane s) (size s) (proj1 D) (Lanes s) Point).
      rewrite Z.sub_add. intro Close. exact (Close S). }
    destruct (proposed_or_beaten is_leaf members estimate (Code.Probe_to_box self (fields tree))
                (Code.Probe_fork self (fields tree)) site_bound box_bound d (Code.pruning_slack d) error
                apart (fun s => value scale * true_distance s) k limit factor eps)
      with (p := p) (height := height) (depth := S (height 0%Z)) as [Proposed | (others & Different & Count & Nearer)];
      try assumption.
    - exact axes.
    - apply pruning_slack_is_ample, axes.
    - apply error_is_a_number.
    - intros s S. split; [apply apart_nonnegative |]. split; [now apply distances_agree | now apply Close].
    - apply Rmult_le_pos; [lra | apply norm_nonnegative].
    - now apply Close.
    - intro e. now apply within_limit.
    - intros node (_ & Box & _)%Tree.
      exact (to_box_not_over tree _ dims _ _ scale error axes Scale _ _ _ Box Holds Range).
    - intros node (_ & _ & Node)%Tree. unfold is_leaf.
      pose proof (fork_not_over tree (Code.pruning_slack d) dims _ _ scale error axes Scale node _ Holds) as Fork.
      change (_, _, _, _, _, _) with self in Fork. destruct (get (nodes tree) node) as [[child axis] cut].
      destruct (Code.Probe_fork _ _ _) as [[nearer farther] beyond_cut].
      intros (Axis & Cut & Heights & Side)%Z.eqb_neq%Node.
      destruct Fork as [Children Fork]. specialize (Fork p Axis Cut Range).
      destruct Children as [[-> ->] | [-> ->]]; (split; [tauto |]); destruct Side as [[Member Side] | [Member Side]];
        auto;
        right; (split; [exact Member |]); apply Fork; intro; (exact Side || lia).
    - lia.
    - now left.
    - right. exists others. repeat split; try easy; apply Nearer in H as (S & _ & L); [exact S |].
      apply (Rmult_lt_reg_l _ _ _ Scale). lra.
  Qed.

  (* Fewer than k sites are strictly nearer than p, so every site that ties for the k-th place counts. *)
  Theorem walk_proposes_the_k_nearest p : eps = 0 -> is_wanted p ->
    (forall nearer, NoDup nearer ->
       (forall s, In s nearer -> In s (members 0%Z) /\ true_distance s < true_distance p) -> (length nearer < k)%nat) ->
    In p proposed.
  Proof.
    intros Exact [Proposed | (others & Different & Count & Nearer)]%walk_leaves_out_only_the_beaten Few;
      [exact Proposed |].
    enough (length others < k)%nat by lia. apply Few; [exact Different |]. intros s [S L]%Nearer. split; [exact S |].
    rewrite Exact in L. lra.
  Qed.
End Search.
