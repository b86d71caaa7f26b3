(* The visitor of the k nearest: its bounds start at that of the radius, and are tightened as sites are seen. Single
   queries and packets share this proof that the traversal then keeps the guarantee. *)
From Exactann.Kernel Require Export Balls Traversal.
From Exactann.Kernel.Generated Require Code.

(* What building promises. `members node` lists the sites under a node, and `height` falls from parent to child. *)
Definition well_formed d tree (members : Z -> list Z) (height : Z -> nat) := forall node site, In site (members node) ->
  is_site d tree site /\ in_box d tree node site /\
  let '(child, axis, cut) := get (nodes tree) node in child <> 0%Z ->
    (0 <= axis < d)%Z /\ finite cut /\ (height child < height node /\ height (child + 1)%Z < height node)%nat /\
    (In site (members child) /\ high_parts tree site axis <= value cut \/
     In site (members (child + 1)%Z) /\ value cut <= high_parts tree site axis).

Definition is_leaf tree node := (fst (fst (get (nodes tree) node)) =? 0)%Z.

(* The bounds on sites and on boxes that come from `limit` by any number of steps, each with a value that is allowed. *)
Inductive are_bounds (limit : binary64) (allowed : binary64 -> Prop)
    (step : binary64 -> binary64 -> binary64 -> binary64 * binary64) : binary64 * binary64 -> Prop :=
| first_bounds : are_bounds limit allowed step (limit, limit)
| later_bounds kth site_bound box_bound : allowed kth -> are_bounds limit allowed step (site_bound, box_bound) ->
    are_bounds limit allowed step (step kth site_bound box_bound).

Section Nearest.
  Variables (is_leaf : Z -> bool) (members unasked : Z -> list Z) (first_seen : list Z) (height : Z -> nat).
  Variables (estimate to_box : Z -> binary64) (fork : Z -> Z * Z * binary64) (bounds : list Z -> binary64 * binary64).
  Variables (d : Z) (inexact : bool) (slack error radius length inner factor : binary64) (scale true_radius eps : R).
  Variables (k : nat) (high query : Z -> R) (site position : Z -> Z -> R).

  Let threshold square := Code.pruning_threshold square error slack.
  Let apart s := scale * distance d (site s) high.
  Let true_distance s := distance d (position s) query.
  Let is_kth seen kth := has_sites k seen (is_at_most members estimate kth).

  Definition is_site_bound seen bound :=
    bound = threshold length \/ exists kth, is_kth seen kth /\ finite (threshold kth) /\ bound = threshold kth.
  Definition is_box_bound seen bound := is_site_bound seen bound \/
    exists kth, is_kth seen kth /\ (threshold kth <? inner)%D = true /\ bound = threshold (kth * factor).
  Definition are_justified seen pair := is_site_bound seen (fst pair) /\ is_box_bound seen (snd pair).

  Hypotheses (D : axes_in_range d) (Slack : is_ample d slack) (Error : accounts_for d inexact scale error high query).

  (* A value that k sites do not back changes nothing, if its threshold overflows. *)
  Lemma tightening_is_justified seen kth site_bound box_bound : not_negative kth ->
    (finite (threshold kth) -> is_kth seen kth) -> are_justified seen (site_bound, box_bound) ->
    are_justified seen (lesser (threshold kth) site_bound,
                        lesser (if (threshold kth <? inner)%D then threshold (kth * factor) else threshold kth)
                          box_bound).
  Proof.
    intros N Kth [Site Box]. pose proof (fun y => less_is_finite (threshold kth) y
      (threshold_not_negative _ _ _ N (proj2 (ample_slack _ _ D Slack)))) as Finite.
    split; cbn [fst snd] in *; unfold lesser.
    - destruct (threshold kth <? site_bound)%D eqn:L; [right; exists kth | exact Site]. apply Finite in L. auto.
    - destruct (threshold kth <? inner)%D eqn:Inside; destruct (_ <? box_bound)%D eqn:L; try exact Box;
        [right | left; right]; exists kth; [pose proof (Finite _ Inside) | apply Finite in L]; auto.
  Qed.

  Hypotheses (K : (1 <= k)%nat) (Share : is_share factor eps) (Radius : is_radius inexact radius true_radius).
  Hypotheses (Length : is_from_above d scale radius length) (Inner : is_from_below d scale radius inner).
  Hypothesis Bounds : forall seen, are_justified seen (bounds seen).
  Hypothesis Sites : forall s, In s (members 0%Z) ->
    is_held d inexact (site s) (position s) /\ total_not_under d (estimate s) (apart s * apart s) /\
    (finite (estimate s) -> not_over d (estimate s) (apart s)).

  Let Apart s : 0 <= apart s := apart_nonnegative _ _ _ _ _ _ (site s) Error.

  Lemma kth_is_above kth s : is_at_most members estimate kth s ->
    kth <> nan /\ total_not_under d kth (apart s * apart s) /\ (finite kth -> finite (estimate s)).
  Proof.
    intros [(_ & [N Under] & _)%Sites (Number & ? & Below)%leb_true].
    assert (Finite : finite kth -> finite (estimate s)).
    { intros [E Range]%capped_finite. apply below_infinity; [easy | easy | lra]. }
    repeat split; try easy; [unfold not_negative in *; lra |]. intro F. pose proof (capped_finite _ F).
    pose proof (capped_finite _ (Finite F)). specialize (Under (Finite F)). lra.
  Qed.

  Lemma kth_is_a_number seen kth : is_kth seen kth -> kth <> nan /\ not_negative kth.
  Proof.
    intros ([| s some] & _ & Count & All); [cbn in Count; lia |].
    now destruct (All s (in_eq _ _)) as [_ (? & [? _] & _)%kth_is_above].
  Qed.

  Lemma within_or_beyond square e p : square <> nan -> not_negative square -> not_over d e (apart p) ->
    (e <=? threshold square)%D = true \/ (threshold square <? e)%D = true.
  Proof.
    intros Number N [E _]. pose proof (ample_slack _ _ D Slack).
    apply (not_greater _ _ E), threshold_not_nan; (apply Error || easy || lra).
  Qed.

  Lemma beyond_is_farther margin square s e p : 0 <= margin -> In s (members 0%Z) -> In p (members 0%Z) ->
    not_under d square (apart s / (1 + margin)) -> not_over d e (apart p) -> (threshold square <? e)%D = true ->
    true_distance s < (1 + margin) * true_distance p.
  Proof.
    intros Margin [S _]%Sites [P _]%Sites Under Over Beyond. pose proof Error as (Scale & N & _ & _ & Agrees).
    pose proof (beyond_threshold_is_farther _ _ _ _ _ _ _ _ _ _ D Slack N Margin (Apart s) (Apart p) (Agrees _ _ S)
                  (Agrees _ _ P) Under Over Beyond).
    apply (Rmult_lt_reg_l _ _ _ Scale). unfold true_distance. lra.
  Qed.

  Lemma beyond_is_strictly_farther kth s e p : is_at_most members estimate kth s -> In p (members 0%Z) ->
    not_over d e (apart p) -> (threshold kth <? e)%D = true -> true_distance s < true_distance p.
  Proof.
    intros S P Over Beyond. enough (true_distance s < (1 + 0) * true_distance p) by lra.
    apply (beyond_is_farther 0 kth s e p (Rle_refl 0) (proj1 S) P); try assumption.
    replace (apart s / (1 + 0)) with (apart s) by field. now apply total_is_not_under, kth_is_above.
  Qed.

  Lemma site_bound_is_positive seen : finite (fst (bounds seen)) -> 0 < value (fst (bounds seen)).
  Proof.
    assert (Positive : forall square, not_negative square -> finite (threshold square) -> 0 < value (threshold square)).
    { intros square N F%(threshold_is_above d); try (assumption || apply Error). apply not_negative_value in N.
      unfold threshold. lra. }
    destruct (Bounds seen) as [[-> | (kth & [_ N]%kth_is_a_number & _ & ->)] _]; apply Positive;
      [apply Length | exact N].
  Qed.

  (* One site within the radius. No estimate on the way to it is much over its distance. *)
  Variable p : Z.
  Let leads_to_p e := not_over d e (apart p).
  Hypotheses (Site : In p (members 0%Z)) (Within : in_closed_ball radius true_radius (true_distance p)).

  Let stands_in s := (In s (members 0%Z) /\ in_open_ball radius true_radius (true_distance s)) /\
                     true_distance s < (1 + eps) * true_distance p.
  Let beaten seen := holds_of_the_k_least members estimate k seen (fun s => stands_in s /\ finite (estimate s)).

  Lemma site_bound_drops_rightly seen bound e : is_site_bound seen bound -> leads_to_p e ->
    (e <=? bound)%D = true \/ beaten seen.
  Proof.
    intros [-> | (kth & Kth & F%threshold_finite & ->)] Over.
    { left. exact (outer_bound_keeps _ _ _ _ _ _ _ _ _ _ _ D Slack Error Radius (proj1 (Sites p Site)) _ _
                     Length Over Within). }
    destruct (kth_is_a_number _ _ Kth) as [Number N], (within_or_beyond kth e p Number N Over) as [| Beyond];
      [now left |].
    right. exists kth. split; [exact Kth |]. intros s S. split; [| now apply (kth_is_above kth)].
    pose proof (beyond_is_strictly_farther _ _ _ _ S Site Over Beyond).
    assert (0 <= eps * true_distance p) by (apply Rmult_le_pos; [apply Share | apply norm_nonnegative]).
    repeat split; [apply S | intros ?%Within | ]; lra.
  Qed.

  Lemma box_bound_drops_rightly seen bound e : is_box_bound seen bound -> leads_to_p e ->
    (e <=? bound)%D = true \/ beaten seen.
  Proof.
    intros [Exact | (kth & Kth & Inside & ->)] Over; [now apply site_bound_drops_rightly |].
    destruct (kth_is_a_number _ _ Kth) as [Number N], (share_bounds _ _ Share) as (_ & Factor & _).
    pose proof (positive_not_negative _ Factor).
    destruct (within_or_beyond (kth * factor) e p) as [| Beyond];
      [apply mul_not_nan; auto | never_negative | exact Over | now left | right].
    exists kth. split; [exact Kth |]. intros s S. destruct (kth_is_above _ _ S) as (_ & Under & Finite).
    repeat split; [apply S | | |].
    - exact (inner_bound_admits _ _ _ _ _ _ _ _ _ _ _ D Slack Error Radius (proj1 (Sites s (proj1 S))) _ _
               Inner (total_is_not_under _ _ _ D Under) Inside).
    - apply (beyond_is_farther eps (kth * factor) s e p (proj1 Share) (proj1 S) Site); try assumption.
      now apply eps_factor_is_safe.
    - apply Finite, (threshold_finite _ error slack). revert Inside.
      apply less_is_finite, threshold_not_negative; [exact N | apply (ample_slack _ _ D Slack)].
  Qed.

  Hypothesis Estimate : leads_to_p (estimate p).
  Hypothesis Boxes : forall node, In p (members node) -> leads_to_p (to_box node).
  Hypothesis Forks : forall node, In p (members node) -> is_leaf node = false ->
    let '(nearer, farther, beyond_cut) := fork node in
    (height nearer < height node /\ height farther < height node)%nat /\
    (In p (members nearer) \/ In p (members farther) /\ leads_to_p beyond_cut).

  Lemma visitor_keeps_the_guarantee :
    let output := proposals is_leaf members estimate to_box fork unasked first_seen bounds (S (height 0%Z)) in
    In p output \/ has_sites k output stands_in.
  Proof.
    destruct (proposed_or_beaten is_leaf members estimate to_box fork unasked first_seen bounds k p height leads_to_p
                (fun s => stands_in s /\ finite (estimate s)) Site Estimate Boxes Forks)
      with (depth := S (height 0%Z)) as [Proposed | Beaten]; [| | | lia | now left |].
    - intros seen e. apply site_bound_drops_rightly, Bounds.
    - intros seen e. apply box_bound_drops_rightly, Bounds.
    - intro seen. destruct (Bounds seen) as [[-> | (kth & Kth & F%threshold_finite & ->)] _]; [left | right].
      + intros s [[[(Held & _ & Over)%Sites Inside] _] F].
        apply (outer_bound_keeps _ _ _ _ _ _ _ _ _ _ _ D Slack Error Radius Held _ _ Length (Over F)).
        intros FR%Inside. now apply Rlt_le.
      + exists kth. split; [exact Kth |]. intros s S. destruct (kth_is_a_number _ _ Kth) as [Number N].
        assert (Over : not_over d (estimate s) (apart s)) by (apply Sites; [apply S | now apply (kth_is_above kth)]).
        destruct (within_or_beyond kth _ s Number N Over) as [| Beyond]; [easy |].
        elim (Rlt_irrefl _ (beyond_is_strictly_farther _ _ _ _ S (proj1 S) Over Beyond)).
    - right. revert Beaten. apply has_sites_weaken. tauto.
  Qed.
End Nearest.
