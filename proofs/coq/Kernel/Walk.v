(* A model of the walk through the kd-tree for the k nearest, and of its collector. The model is written by hand; the
   estimates and the reach that it compares are the generated ones (see Search.v). *)
From Coq Require Export List.
From Exactann.Kernel Require Export Inputs.
From Exactann.Kernel.Generated Require Code.

Section Model.
  (* Nodes and sites are numbers. `fork` gives the nearer child, the farther one, and an estimate for the farther. *)
  Variables (is_leaf : Z -> bool) (members : Z -> list Z).
  Variables (estimate to_box : Z -> binary64) (fork : Z -> Z * Z * binary64).

  (* The collector's two bounds, given the sites that it has seen. *)
  Variables site_bound box_bound : list Z -> binary64.

  Fixpoint walk (depth : nat) (node : Z) (seen : list Z) : list Z :=
    match depth with O => seen | S depth =>
      if (to_box node <=? box_bound seen)%D then
        if is_leaf node then members node ++ seen else
        let '(nearer, farther, beyond_cut) := fork node in
        let seen := walk depth nearer seen in
        if (beyond_cut <=? box_bound seen)%D then walk depth farther seen else seen
      else seen
    end.

  Definition proposals depth :=
    let seen := walk depth 0 nil in filter (fun s => (estimate s <=? site_bound seen)%D) seen.

  (* k different sites, all seen, of which something holds. *)
  Definition k_sites (k : nat) (seen : list Z) (P : Z -> Prop) :=
    exists some, NoDup some /\ length some = k /\ forall s, In s some -> In s (members 0) /\ In s seen /\ P s.

  (* A bound is the limit of the search, or infinity, or the reach of a value that k estimates do not exceed. *)
  Definition justified k limit (reach : binary64 -> binary64) seen bound :=
    bound = limit \/ bound = inf \/ exists kth,
      bound = reach kth /\ k_sites k seen (fun s => (estimate s <=? kth)%D = true).

  Lemma k_sites_weaken k seen more (P Q : Z -> Prop) : incl seen more -> (forall s, In s (members 0) -> P s -> Q s) ->
    k_sites k seen P -> k_sites k more Q.
  Proof. intros More Implies (some & Different & Count & All). exists some.
  repeat split; try easy; apply All in H; intuition. Qed.

  Lemma walk_keeps depth : forall node seen, incl seen (walk depth node seen).
  Proof.
    induction depth as [| depth IH]; intros node seen; cbn [walk]; [apply incl_refl |].
    destruct (_ <=? _)%D; [| apply incl_refl]. destruct (is_leaf node); [apply incl_appr, incl_refl |].
    destruct (fork node) as [[nearer farther] cut]. destruct (_ <=? _)%D; [eapply incl_tran |]; apply IH.
  Qed.

  (* `apart` is the scaled distance from the query to a site between high parts, and `truly` the scaled true one. *)
  Variables (d : Z) (slack error : binary64) (apart truly : Z -> R) (k : nat) (limit factor : binary64) (eps : R).
  Hypotheses (D : axes_in_range d) (Slack : is_ample d slack) (Error : not_negative error /\ error <> nan).
  Hypotheses (K : (1 <= k)%nat) (Share : is_share factor eps).
  Hypothesis Sites : forall s, In s (members 0) ->
    0 <= apart s /\ agrees error (truly s) (apart s) /\ total_not_under d (estimate s) (apart s * apart s).
  Hypothesis SiteBound : forall seen,
    justified k limit (fun kth => Code.reach kth error slack) seen (site_bound seen).
  Hypothesis BoxBound : forall seen,
    justified k limit (fun kth => Code.reach (kth * factor) error slack) seen (box_bound seen).

  (* One site, which is within the limit. No estimate on the way to it is much over its distance. *)
  Variables (p : Z) (height : Z -> nat).
  Hypotheses (Site : In p (members 0)) (Positive : 0 <= truly p) (Estimate : not_over d (estimate p) (apart p)).
  Hypothesis Limit : forall e, not_over d e (apart p) -> (e <=? limit)%D = true.
  Hypothesis Boxes : forall node, In p (members node) -> not_over d (to_box node) (apart p).
  Hypothesis Forks : forall node, In p (members node) -> is_leaf node = false ->
    let '(nearer, farther, beyond_cut) := fork node in
    (height nearer < height node /\ height farther < height node)%nat /\
    (In p (members nearer) \/ In p (members farther) /\ not_over d beyond_cut (apart p)).

  Let beaten margin seen := k_sites k seen (fun s => truly s < (1 + margin) * truly p).

  Lemma kth_not_under s kth : In s (members 0) -> (estimate s <=? kth)%D = true ->
    kth <> nan /\ total_not_under d kth (apart s * apart s).
  Proof.
    intros (_ & _ & N & Under)%Sites (Number & ? & Below)%leb_true. split; [easy |].
    split; [unfold not_negative in *; lra |]. intros [E Range]%capped_finite.
    assert (F : finite (estimate s)) by (apply below_infinity; [easy | easy | lra]).
    specialize (Under F). apply capped_finite in F. lra.
  Qed.

  (* Whatever a justified bound drops is beaten by k sites. `shrink` is what is done to the k-th estimate. *)
  Lemma drops_rightly (shrink : binary64 -> binary64) margin seen bound e : 0 <= margin ->
    (forall kth near, kth <> nan -> total_not_under d kth (near * near) ->
       shrink kth <> nan /\ not_under d (shrink kth) (near / (1 + margin))) ->
    justified k limit (fun kth => Code.reach (shrink kth) error slack) seen bound ->
    not_over d e (apart p) -> (e <=? bound)%D = true \/ beaten margin seen.
  Proof.
    intros Margin Shrink [-> | [-> | (kth & -> & Nearer)]] Over; [left; now apply Limit | left |].
    { destruct (not_greater e inf (proj1 Over)) as [| (_ & _ & L)%ltb_true]; try easy.
      pose proof (capped_in_range e). change (capped inf) with overflow in L. lra. }
    assert (Under : forall s, In s (members 0) -> (estimate s <=? kth)%D = true ->
                    shrink kth <> nan /\ not_under d (shrink kth) (apart s / (1 + margin))).
    { intros s S L. now apply Shrink; apply (kth_not_under s). }
    destruct (not_greater e (Code.reach (shrink kth) error slack) (proj1 Over)) as [| Beyond]; [| now left | right].
    - destruct Nearer as ([| s some] & _ & Count & All); [cbn in Count; lia |].
      destruct (All s (in_eq _ _)) as (S & _ & L). destruct (Under s S L) as (Number & N & _).
      pose proof (ample_slack d slack D Slack). apply reach_not_nan; (easy || lra).
    - revert Nearer. apply k_sites_weaken; [apply incl_refl |]. intros s S L.
      destruct (Sites s S) as (? & ? & _), (Sites p Site) as (? & ? & _).
      eapply (beyond_reach_is_farther d slack error margin _ (apart s) _ e (apart p)); try eassumption;
        [apply Error | now apply Under].
  Qed.

  Lemma box_is_dropped_rightly seen e : not_over d e (apart p) -> (e <=? box_bound seen)%D = true \/ beaten eps seen.
  Proof.
    apply (drops_rightly (fun kth => kth * factor)%D); [apply Share | | apply BoxBound]. intros kth near Number Under.
    split; [apply mul_not_nan; [easy | left; apply (share_bounds _ _ Share)] | now apply eps_factor_is_safe].
  Qed.

  Lemma walk_finds depth : forall node seen, (height node < depth)%nat -> In p (members node) ->
    In p (walk depth node seen) \/ beaten eps (walk depth node seen).
  Proof.
    induction depth as [| depth IH]; intros node seen Depth Member; [lia |].
    assert (Later : forall a b, incl a b -> In p a \/ beaten eps a -> In p b \/ beaten eps b).
    { intros a b More [I | B]; [left; auto | right; revert B; now apply k_sites_weaken]. }
    destruct (box_is_dropped_rightly seen _ (Boxes node Member)) as [Enters | Beaten];
      [| apply (Later seen); [apply walk_keeps | now right]].
    cbn [walk]. rewrite Enters. destruct (is_leaf node) eqn:Leaf; [left; apply in_or_app; now left |].
    specialize (Forks node Member Leaf). destruct (fork node) as [[nearer farther] cut].
    set (first := walk depth nearer seen).
    assert (More : incl first (if (cut <=? box_bound first)%D then walk depth farther first else first)).
    { destruct (cut <=? _)%D; [apply walk_keeps | apply incl_refl]. }
    destruct Forks as [Heights [Near | [Far Cut]]]; [apply (Later _ _ More), IH; [lia | exact Near] |].
    destruct (box_is_dropped_rightly first _ Cut) as [-> | Beaten];
      [apply IH; [lia | exact Far] | apply (Later _ _ More); now right].
  Qed.

  Theorem proposed_or_beaten depth : (height 0 < depth)%nat -> In p (proposals depth) \/ beaten eps (walk depth 0 nil).
  Proof.
    intro Depth. destruct (walk_finds depth 0 nil Depth Site) as [Seen | Beaten]; [| now right].
    set (seen := walk depth 0 nil) in *.
    destruct (drops_rightly (fun kth => kth) 0 seen (site_bound seen) (estimate p) (Rle_refl 0)) as [Kept | Beaten];
      [| apply SiteBound | exact Estimate | left; now apply filter_In | right].
    - intros kth near Number Under. replace (near / (1 + 0)) with near by field.
      now split; [| apply total_is_not_under].
    - revert Beaten. apply k_sites_weaken; [apply incl_refl |]. intros s _.
      pose proof (Rmult_le_pos _ _ (proj1 Share) Positive). lra.
  Qed.
End Model.
