(* The traversal of Traversal.v keeps the guarantee for each query of a packet. The estimates, their tags, and the
   bounds that come from the k-th tag are the generated ones. The other queries choose the order of the traversal, and
      add to it. *)
From Exactann.Kernel Require Export Nearest Tags.
From Exactann.Kernel.Generated Require Code.

Lemma empty_is_the_largest : finite Code.EMPTY /\ value Code.EMPTY = (1 - u) * overflow.
Proof.
  split; [constant_is_finite |]. relate 971%Z 1024%Z. bound_constant Code.EMPTY.
Qed.

Section Packet.
  Variables (tree : arrays) (members : Z -> list Z) (height : Z -> nat) (dims : array Z).
  Variable frame : binary64 * binary64 * binary64 * binary64 * binary64.
  Let d := len dims.
  Hypotheses (D : axes_in_range d) (Tree : well_formed d tree members height).

  (* The true sites, and the true query of one lane. The packet's input error is at least that of the lane. *)
  Variables (position : Z -> Z -> R) (query : Z -> R) (coordinates : array binary64) (lane : Z).
  Variables (inexact : bool) (error : binary64).
  Let point := {| len := d; get axis := load_packet lane coordinates (axis * Code.PACKET) |}.
  Hypothesis Point : is_finite_point d point.
  Hypothesis Positions : forall site, In site (members 0%Z) -> is_held d inexact (high_parts tree site) (position site).
  Hypothesis Query : is_query d inexact (reals point) query error.
  Hypothesis Error : if inexact then (Code.input_error_at point <=? error)%D = true else error = zero.
  Let true_distance site := distance d (position site) query.

  (* The k nearest within a radius, which may be infinite. Each position fits in the lowest `width` bits. *)
  Variables (k : nat) (radius : binary64) (true_radius eps : R) (width : Z).
  Hypotheses (K : (1 <= k)%nat) (Radius : is_radius inexact radius true_radius) (Eps : 0 <= eps).
  Hypotheses (Width : (0 <= width <= 52)%Z) (Fits : forall site, In site (members 0%Z) -> (0 <= site < 2 ^ width)%Z).

  Let slack := shipped_slack d frame.
  Let factor := Code._rounded_eps_factor tt eps.
  Let probe := (slack, dims, coordinates, error).
  Let estimate := Code.PacketProbe_to_site lane probe (fields tree).
  Let tag site := Code.tag (estimate site) site (Z.ones width).

  (* The k-th tag is EMPTY, or else k seen tags do not exceed it. *)
  Definition are_packet_bounds_after seen := are_bounds (Code.PacketProbe_outer_bound probe radius)
    (fun kth => kth = Code.EMPTY \/
       finite kth /\ unsigned kth /\ has_sites k seen (fun s => In s (members 0%Z) /\ (tag s <=? kth)%D = true))
    (Code.PacketVisitor_bounds_after (factor, radius, Z.ones width) probe).

  Variables (bounds : list Z -> binary64 * binary64) (right_first : Z -> bool) (unasked : Z -> list Z) (homes : list Z).
  Hypothesis Bounds : forall seen, are_packet_bounds_after seen (bounds seen).

  Let fork node := let child := fst (fst (get (nodes tree) node)) in
    if right_first node then ((child + 1)%Z, child, zero) else (child, (child + 1)%Z, zero).
  Let seen := traverse (is_leaf tree) members (Code.PacketProbe_to_box lane probe (fields tree)) fork unasked bounds
                (S (height 0%Z)) 0 homes.

  Definition proposed_by_packet := filter (fun s => (tag s <=? Code.ceiling (fst (bounds seen)) (Z.ones width))%D) seen.

  Let Slack : is_ample d slack := shipped_slack_is_ample d frame D.

  Lemma packet_error_accounts : accounts_for d inexact 1 error (reals point) query.
  Proof.
    apply (unscaled_error_accounts _ _ _ _ _ D Query). destruct inexact; [| exact Error].
    destruct (input_error_covers_query d point D Point) as (N & Number & Ample), (leb_true _ _ Error) as (_ & ? & L).
    repeat split; [exact (Rle_trans _ _ _ N L) | easy |]. intros [E Range]%capped_finite.
    assert (F : finite (Code.input_error_at point)) by (apply below_infinity; [easy | easy | lra]).
    specialize (Ample F). apply capped_finite in F. lra.
  Qed.

  Lemma estimate_is_close s : In s (members 0%Z) -> let apart := 1 * distance d (high_parts tree s) (reals point) in
    total_not_under d (estimate s) (apart * apart) /\ not_over d (estimate s) apart.
  Proof.
    intros [S _]%Tree. exact (packet_to_site_is_close tree slack dims coordinates error lane D (proj2 Point) s S).
  Qed.

  Lemma tag_keeps_order s bound : In s (members 0%Z) -> finite bound -> unsigned bound ->
    let ceiling := Code.ceiling bound (Z.ones width) in
    ((estimate s <=? bound)%D = true -> (tag s <=? ceiling)%D = true) /\
    ((tag s <=? bound)%D = true -> (estimate s <=? ceiling)%D = true).
  Proof.
    intro S. apply tags_keep_order; [exact Width | now apply Fits | | now apply estimate_is_close].
    unfold estimate, Code.PacketProbe_to_site, probe. inline.
    apply (for_range_invariant (fun _ => unsigned)); [apply D | reflexivity |].
    intros i total _ U. destruct (negb _); auto using sum_is_unsigned, square_is_unsigned.
  Qed.

  Lemma packet_bounds_are_justified sites :
    are_justified members estimate slack error (radius * radius) (radius * radius) factor k sites (bounds sites).
  Proof.
    induction (Bounds sites) as [| kth_tag site_bound box_bound Kth _ IH]; [split; repeat left; reflexivity |].
    destruct empty_is_the_largest as [? Empty]. pose proof (bpow_gt_0 radix2 1024).
    assert (finite kth_tag /\ unsigned kth_tag) as [F U] by (destruct Kth as [-> |]; [| tauto];
      split; [easy | apply positive_is_unsigned; lra]).
    destruct (ceiling_is_above width Width _ F U) as (FC & Above & _).
    destruct (greater_cases (Code.ceiling kth_tag (Z.ones width)) Code.FLOOR) as (Cases & Ceiling & Floor);
      [now intros E; rewrite E in FC | easy |].
    unfold Code.PacketVisitor_bounds_after, probe. inline. set (kth := greater _ _) in *.
    assert (FK : finite kth) by (destruct Cases as [-> | ->]; [exact FC | constant_is_finite]).
    assert (N : not_negative kth) by (apply (Rle_trans _ (capped Code.FLOOR)); [now apply literal_not_negative | easy]).
    apply (tightening_is_justified _ _ d); try assumption. intro Threshold. destruct Kth as [-> | (_ & _ & Kth)].
    - pose proof (threshold_is_above d _ _ _ D Slack N (proj1 (proj2 packet_error_accounts)) Threshold).
      apply capped_finite in Threshold, FK, FC. lra.
    - revert Kth. apply has_sites_weaken. intros s Seen [S (E & _ & L)%(tag_keeps_order s _ S F U)%leb_true].
      repeat split; try assumption.
      destruct (not_greater _ kth E) as [| (_ & _ & Beyond)%ltb_true]; [now intros Nan; rewrite Nan in FK | easy | lra].
  Qed.

  (* A lane whose last bound is not finite is given up, and its query is searched singly. *)
  Theorem packet_leaves_out_only_the_beaten : finite (fst (bounds seen)) ->
    leaves_out_only_the_beaten k eps true_distance
      (fun s => In s (members 0%Z) /\ in_closed_ball radius true_radius (true_distance s))
      (fun s => In s (members 0%Z) /\ in_open_ball radius true_radius (true_distance s)) proposed_by_packet.
  Proof.
    intros Usable p [Site Within]. pose proof packet_error_accounts as Accounts.
    pose proof (square_is_from_above d radius D (proj1 Radius) (proj1 (proj2 Radius))) as Length.
    pose proof (square_is_from_below d radius D (proj1 Radius)) as Inner.
    pose proof (shipped_factor_is_share eps Eps) as Share. pose proof packet_bounds_are_justified as Justified.
    assert (Sites : forall s, In s (members 0%Z) -> let apart := 1 * distance d (high_parts tree s) (reals point) in
      is_held d inexact (high_parts tree s) (position s) /\ total_not_under d (estimate s) (apart * apart) /\
      (finite (estimate s) -> not_over d (estimate s) apart)).
    { intros s S. destruct (estimate_is_close s S). auto. }
    assert (Kept : forall s, In s (members 0%Z) ->
      In s (filter (fun s => (estimate s <=? fst (bounds seen))%D) seen) -> In s proposed_by_packet).
    { intros s S [Seen L]%filter_In. apply filter_In. split; [exact Seen |]. apply tag_keeps_order; try assumption.
      apply positive_is_unsigned. eapply site_bound_is_positive; eassumption. }
    edestruct (visitor_keeps_the_guarantee (is_leaf tree) members unasked homes height estimate
                 (Code.PacketProbe_to_box lane probe (fields tree)) fork bounds)
      with (p := p) (site := high_parts tree) (position := position) as [Proposed | Beaten]; try eassumption.
    - now apply estimate_is_close.
    - intros node (_ & Box & _)%Tree.
      exact (packet_to_box_not_over tree slack dims coordinates error lane D (proj2 Point) _ _ Box).
    - assert (Zero : forall x, not_over d zero x).
      { intro x. split; [easy |]. change (capped zero) with 0. pose proof (bpow_gt_0 radix2 (-1020)). nra. }
      intros node (_ & _ & Node)%Tree. unfold is_leaf, fork. destruct (get (nodes tree) node) as [[child axis] cut].
      intros (_ & _ & Heights & Side)%Z.eqb_neq%Node. cbn [fst]. destruct (right_first node); intuition.
    - left. now apply Kept.
    - right. revert Beaten. apply has_sites_weaken. intros s S StandsIn.
      split; [apply Kept; [apply StandsIn |] |]; easy.
  Qed.
End Packet.
