(* The traversal of Traversal.v keeps the guarantee for a single query, on any well-formed tree. The probe, its slack,
   the factor for eps and both bounds are the generated ones. *)
From Exactann.Kernel Require Export Nearest.
From Exactann.Kernel.Generated Require Code.

Section Search.
  Variables (tree : arrays) (members : Z -> list Z) (height : Z -> nat) (dims : array Z).
  Variable frame : binary64 * binary64 * binary64 * binary64 * binary64.
  Let d := len dims.
  Hypotheses (D : (1 <= d <= 2 ^ 40)%Z) (Tree : well_formed d tree members height).

  (* The true sites and query, and the doubles that stand for them. *)
  Variables (position : Z -> Z -> R) (query : Z -> R) (point : array binary64) (inexact : bool).
  Hypothesis Point : is_finite_point d point.
  Hypothesis Positions : forall site, In site (members 0%Z) -> is_held d inexact (high_parts tree site) (position site).
  Hypothesis Query : is_query d inexact (reals point) query (Code.input_error_at point + Code.input_error_at point).
  Let true_distance site := distance d (position site) query.

  (* The k nearest within a radius, which may be infinite. Any span may choose the scale, and any lane hold a site. *)
  Variables (k : nat) (radius span : binary64) (true_radius eps : R) (lane size : Z -> Z).
  Hypotheses (K : (1 <= k)%nat) (Radius : is_radius inexact radius true_radius) (Eps : 0 <= eps).
  Hypothesis Lanes : forall site, (lane site < size site)%Z.

  Let probe := shipped_probe tree dims point point span inexact frame.
  Let scale := shipped_scale tree point point span inexact.
  Let estimate site := Code.Probe_to_sites (lane site) probe (fields tree) (site - lane site) (size site).

  (* The visitor may tighten its bounds with infinity, or with any value that k seen estimates do not exceed. *)
  Definition are_bounds_after seen := are_bounds (Code.Probe_outer_bound probe radius)
    (fun kth => kth = inf \/ has_sites k seen (is_at_most members estimate kth))
    (fun kth => Code.tightened probe kth (Code._rounded_eps_factor tt eps) (Code.Probe_inner_bound probe radius)).

  Variable bounds : list Z -> binary64 * binary64.
  Hypothesis Bounds : forall seen, are_bounds_after seen (bounds seen).

  Definition proposed := proposals (is_leaf tree) members estimate (Code.Probe_to_box probe (fields tree))
                           (Code.Probe_fork probe (fields tree)) (fun _ => nil) nil bounds (S (height 0%Z)).

  Definition is_wanted site := In site (members 0%Z) /\ in_closed_ball radius true_radius (true_distance site) /\
    in_range d scale (high_parts tree site) (reals point).
  Definition is_inside site := In site (members 0%Z) /\ in_open_ball radius true_radius (true_distance site).

  Theorem walk_leaves_out_only_the_beaten : leaves_out_only_the_beaten k eps true_distance is_wanted is_inside proposed.
  Proof.
    intros p (Site & Within & Range). assert (Axes : axes_in_range d) by (unfold axes_in_range; lia).
    pose proof (scale_is_positive tree point point span inexact) as Scale. fold scale in Scale.
    pose proof (shipped_slack_is_ample d frame Axes) as Slack.
    set (slack := shipped_slack d frame) in *. set (error := shipped_error tree point point span inexact).
    assert (Between : forall i, (0 <= i < d)%Z -> reals point i <= reals point i <= reals point i) by (intros; lra).
    pose proof (probe_holds_the_point dims _ _ _ Point Point Between) as Holds.
    pose proof (shipped_error_accounts tree dims _ _ span _ _ _ D Point Point Between Query) as Error.
    set (apart s := value scale * distance d (high_parts tree s) (reals point)).
    assert (Close : forall s, In s (members 0%Z) -> total_not_under d (estimate s) (apart s * apart s) /\
      (in_range d scale (high_parts tree s) (reals point) \/ finite (estimate s) -> not_over d (estimate s) (apart s))).
    { intros s [S _]%Tree.
      generalize (to_sites_is_close tree slack dims point point scale error Axes Scale
                    (lane s) (s - lane s) (size s) (proj1 D) (Lanes s) Point).
      rewrite Z.sub_add. intro Close. exact (Close S). }
    apply visitor_keeps_the_guarantee with (inexact := inexact) (slack := slack) (error := error)
      (length := Code.Probe_to_length probe radius) (inner := Code.Probe_inner_bound probe radius)
      (factor := Code._rounded_eps_factor tt eps) (scale := value scale) (high := reals point)
      (site := high_parts tree); try assumption.
    - now apply shipped_factor_is_share.
    - apply to_length_is_from_above; [exact Axes | exact Scale | apply Radius].
    - apply inner_bound_is_from_below; [exact Axes | exact Scale | apply Radius].
    - intro seen. induction (Bounds seen) as [| kth site_bound box_bound Kth _ IH]; [split; repeat left; reflexivity |].
      apply (tightening_is_justified _ _ d); try assumption.
      + destruct Kth as [-> | ([| s some] & _ & Count & All)]; [apply (bpow_ge_0 radix2 1024) | cbn in Count; lia |].
        destruct (All s (in_eq _ _)) as (_ & [[N _] _]%Close & (_ & _ & L)%leb_true). exact (Rle_trans _ _ _ N L).
      + intros F%threshold_finite. now destruct Kth as [-> |].
    - intros s S. split; [now apply Positions |]. split; [now apply Close | intro; apply Close; auto].
    - apply Close; auto.
    - intros node (_ & Box & _)%Tree.
      exact (to_box_not_over tree _ dims _ _ scale error Axes Scale _ _ _ Box Holds Range).
    - intros node (_ & _ & Node)%Tree. unfold is_leaf.
      pose proof (fork_not_over tree slack dims _ _ scale error Axes Scale node _ Holds) as Fork.
      change (_, _, _, _, _, _) with probe in Fork. destruct (get (nodes tree) node) as [[child axis] cut].
      destruct (Code.Probe_fork _ _ _) as [[nearer farther] beyond_cut].
      intros (Axis & Cut & Heights & Side)%Z.eqb_neq%Node.
      destruct Fork as [Children Fork]. specialize (Fork p Axis Cut Range).
      destruct Children as [[-> ->] | [-> ->]]; (split; [tauto |]); destruct Side as [[Member Side] | [Member Side]];
        auto; right; (split; [exact Member |]); apply Fork; intro; (exact Side || lia).
  Qed.
End Search.
