(* What a search for the k nearest must propose, and a model of its traversal through the kd-tree. The model is
   written by hand. Search.v and Packets.v run it with the estimates and the bounds that are generated from the code. *)
From Coq Require Export List.
From Coq Require Import Classical.
From Exactann.Kernel Require Export Comparisons.

(** The guarantee. Sites are numbers. *)

(* The list holds k different sites of which something is true. *)
Definition has_sites (k : nat) (sites : list Z) (P : Z -> Prop) :=
  exists some, NoDup some /\ length some = k /\ forall s, In s some -> In s sites /\ P s.

(* A wanted site is left out only if the output holds k others, strictly inside the radius and less than 1 + eps times
   as far. *)
Definition leaves_out_only_the_beaten k eps (distance : Z -> R) (is_wanted is_inside : Z -> Prop) (output : list Z) :=
  forall p, is_wanted p ->
    In p output \/ has_sites k output (fun s => is_inside s /\ distance s < (1 + eps) * distance p).

Lemma has_sites_weaken k sites more (P Q : Z -> Prop) : (forall s, In s sites -> P s -> In s more /\ Q s) ->
  has_sites k sites P -> has_sites k more Q.
Proof.
  intros Implies (some & Different & Count & All). exists some. split; [easy |]. split; [easy |].
  intros s [? ?]%All. auto.
Qed.

Lemma has_fewer_sites i k sites P : (i <= k)%nat -> has_sites k sites P -> has_sites i sites P.
Proof.
  induction 1 as [| k _ IH]; [easy |]. intros ([| s some] & Different & [= Count] & All). apply IH.
  exists some. apply NoDup_cons_iff in Different. split; [easy |]. split; [easy |]. intros t T. apply All. now right.
Qed.

Section Guarantee.
  Variables (k : nat) (eps : R) (distance : Z -> R) (is_wanted is_inside : Z -> Prop) (output : list Z).
  Hypothesis Output : leaves_out_only_the_beaten k eps distance is_wanted is_inside output.

  (* Fewer than k sites are strictly nearer than p, so every site that ties for the k-th place counts. *)
  Theorem the_k_nearest_are_proposed p : eps = 0 -> is_wanted p ->
    (forall sites, ~ has_sites k sites (fun s => is_inside s /\ distance s < distance p)) -> In p output.
  Proof.
    intros Exact [Proposed | Beaten]%Output Few; [exact Proposed |]. elim (Few output).
    now rewrite Exact, Rplus_0_r, Rmult_1_l in Beaten.
  Qed.

  (* If i wanted sites are within r, for a rank i, then i sites of the output are within (1 + eps) r. *)
  Theorem eps_holds_at_every_rank i r sites : 0 <= eps -> 0 <= r -> (i <= k)%nat ->
    has_sites i sites (fun s => is_wanted s /\ distance s <= r) ->
    has_sites i output (fun s => (is_wanted s \/ is_inside s) /\ distance s <= (1 + eps) * r).
  Proof.
    intros Eps Positive Rank Near.
    destruct (classic (exists p, is_wanted p /\ distance p <= r /\ ~ In p output)) as [(p & Wanted & P & Out) | None].
    - destruct (Output p Wanted) as [| Beaten]; [easy |]. apply (has_fewer_sites i k _ _ Rank). revert Beaten.
      apply has_sites_weaken. intros s S [Inside L]. repeat split; auto. nra.
    - revert Near. apply has_sites_weaken. intros s _ [Wanted L].
      repeat split; [apply NNPP; intro; apply None; now exists s | auto | nra].
  Qed.
End Guarantee.

(** The traversal. *)

Section Model.
  (* Nodes are numbers too. `fork` gives the nearer child, the farther one, and an estimate for the farther. *)
  Variables (is_leaf : Z -> bool) (members : Z -> list Z).
  Variables (estimate to_box : Z -> binary64) (fork : Z -> Z * Z * binary64).

  (* A query in a packet may be shown sites under a node that it does not want, because other queries want them. *)
  Variable unasked : Z -> list Z.

  (* The sites that are seen before the traversal starts. For a packet, they are those of its homes. *)
  Variable first_seen : list Z.

  (* The visitor's bounds on sites and on boxes, given the sites that it has seen. *)
  Variable bounds : list Z -> binary64 * binary64.
  Let site_bound seen := fst (bounds seen).
  Let box_bound seen := snd (bounds seen).

  Fixpoint traverse (depth : nat) (node : Z) (seen : list Z) : list Z :=
    match depth with O => seen | S depth =>
      if (to_box node <=? box_bound seen)%D then
        if is_leaf node then members node ++ seen else
        let '(nearer, farther, beyond_cut) := fork node in
        let seen := traverse depth nearer seen in
        if (beyond_cut <=? box_bound seen)%D then traverse depth farther seen else seen
      else unasked node ++ seen
    end.

  Definition proposals depth :=
    let seen := traverse depth 0 first_seen in filter (fun s => (estimate s <=? site_bound seen)%D) seen.

  Lemma traversal_keeps depth : forall node seen, incl seen (traverse depth node seen).
  Proof.
    induction depth as [| depth IH]; intros node seen; cbn [traverse]; [apply incl_refl |].
    destruct (_ <=? _)%D; [destruct (is_leaf node) |]; try apply incl_appr, incl_refl.
    destruct (fork node) as [[nearer farther] cut]. destruct (_ <=? _)%D; [eapply incl_tran |]; apply IH.
  Qed.

  Variable k : nat.

  Definition is_at_most kth s := In s (members 0) /\ (estimate s <=? kth)%D = true.

  (* Something is true of every site up to some estimate, and k of those sites have been seen. *)
  Definition holds_of_the_k_least seen (P : Z -> Prop) :=
    exists kth, has_sites k seen (is_at_most kth) /\ forall s, is_at_most kth s -> P s.

  Lemma both_hold_of_k_sites seen P Q : holds_of_the_k_least seen P -> holds_of_the_k_least seen Q ->
    has_sites k seen (fun s => P s /\ Q s).
  Proof.
    intros (a & A & AllP) (b & B & AllQ).
    assert (Raise : forall x y s, y <> nan -> capped x <= capped y -> is_at_most x s -> is_at_most y s).
    { intros x y s Y L [S (E & _ & Below)%leb_true]. split; [exact S |].
      destruct (not_greater _ _ E Y) as [| (_ & _ & Above)%ltb_true]; [easy | lra]. }
    assert (Number : forall x, has_sites k seen (is_at_most x) -> k = 0%nat \/ x <> nan).
    { intros x ([| s some] & _ & Count & All); [now left | right].
      now destruct (All s (in_eq _ _)) as (_ & _ & (_ & ? & _)%leb_true). }
    destruct (Nat.eq_dec k 0) as [-> | K]; [exists nil; repeat split; (easy || constructor) |].
    destruct (Number a A) as [| NA], (Number b B) as [| NB]; try easy.
    destruct (Rle_or_lt (capped a) (capped b)) as [L | L%Rlt_le]; [revert A | revert B];
      apply has_sites_weaken; eauto 6.
  Qed.

  (* One site p, the estimates that can lie on the way to it, and the sites that may stand in for it. *)
  Variables (p : Z) (height : Z -> nat) (leads_to_p : binary64 -> Prop) (stands_in : Z -> Prop).
  Let beaten seen := holds_of_the_k_least seen stands_in.

  Hypotheses (Site : In p (members 0)) (Estimate : leads_to_p (estimate p)).
  Hypothesis Boxes : forall node, In p (members node) -> leads_to_p (to_box node).
  Hypothesis Forks : forall node, In p (members node) -> is_leaf node = false ->
    let '(nearer, farther, beyond_cut) := fork node in
    (height nearer < height node /\ height farther < height node)%nat /\
    (In p (members nearer) \/ In p (members farther) /\ leads_to_p beyond_cut).
  Hypothesis SiteBound : forall seen e, leads_to_p e -> (e <=? site_bound seen)%D = true \/ beaten seen.
  Hypothesis BoxBound : forall seen e, leads_to_p e -> (e <=? box_bound seen)%D = true \/ beaten seen.
  Hypothesis Keeps : forall seen, let is_kept s := (estimate s <=? site_bound seen)%D = true in
    (forall s, stands_in s -> is_kept s) \/ holds_of_the_k_least seen is_kept.

  Lemma traversal_finds depth : forall node seen, (height node < depth)%nat -> In p (members node) ->
    In p (traverse depth node seen) \/ beaten (traverse depth node seen).
  Proof.
    induction depth as [| depth IH]; intros node seen Depth Member; [lia |].
    assert (Later : forall a b, incl a b -> In p a \/ beaten a -> In p b \/ beaten b).
    { intros a b More [I | (kth & Sites & All)]; [left; auto | right]. exists kth. split; [| exact All].
      revert Sites. apply has_sites_weaken. auto. }
    destruct (BoxBound seen _ (Boxes node Member)) as [Enters | Beaten];
      [| apply (Later seen); [apply traversal_keeps | now right]].
    cbn [traverse]. rewrite Enters. destruct (is_leaf node) eqn:Leaf; [left; apply in_or_app; now left |].
    specialize (Forks node Member Leaf). destruct (fork node) as [[nearer farther] cut].
    set (first := traverse depth nearer seen).
    assert (More : incl first (if (cut <=? box_bound first)%D then traverse depth farther first else first)).
    { destruct (cut <=? _)%D; [apply traversal_keeps | apply incl_refl]. }
    destruct Forks as [Heights [Near | [Far Cut]]]; [apply (Later _ _ More), IH; [lia | exact Near] |].
    destruct (BoxBound first _ Cut) as [-> | Beaten]; [apply IH; [lia | exact Far] | apply (Later _ _ More); now right].
  Qed.

  Lemma proposed_or_beaten depth : (height 0 < depth)%nat ->
    In p (proposals depth) \/ has_sites k (proposals depth) stands_in.
  Proof.
    intro Depth. pose proof (traversal_finds depth 0 first_seen Depth Site) as Found. unfold proposals.
    set (seen := traverse depth 0 first_seen) in *. cbv zeta.
    assert (In p seen /\ (estimate p <=? site_bound seen)%D = true \/ beaten seen) as [Kept | Beaten].
    { destruct Found, (SiteBound seen _ Estimate); auto. }
    { left. now apply filter_In. }
    right. assert (Kept : holds_of_the_k_least seen (fun s => (estimate s <=? site_bound seen)%D = true)).
    { destruct (Keeps seen) as [All | Kept]; [| exact Kept]. destruct Beaten as (kth & ? & ?). exists kth. auto. }
    generalize (both_hold_of_k_sites _ _ _ Beaten Kept). apply has_sites_weaken. intros s S [? ?].
    now split; [apply filter_In |].
  Qed.
End Model.
