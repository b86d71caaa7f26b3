(* The theorems on searches could have failed. Their hypotheses are all met here, by sites at 1 and 4 on a line, a cut
   at 2, and a query at 0. The searches prune, and the conclusions are false of wrong outputs. *)
From Flocq Require Import BinarySingleNaN.
From Exactann.Kernel Require Import Search Packets.
From Exactann.Kernel.Generated Require Code.
Import ListNotations.

Definition repeated {A} (n : Z) (x : A) := {| len := n; get _ := x |}.
Definition coordinate (site : Z) := literal (if site =? 0 then 1 else 4)%Z 0.
Definition box node := {| len := 2; get side := repeated 1 (coordinate (if node =? 0 then side else node - 1)%Z) |}.
Definition tree := {|
  sites := repeated 1 {| len := 2; get := coordinate |};
  nodes := {| len := 3; get node := (if (node =? 0)%Z then 1%Z else 0%Z, 0%Z, literal 2 0) |};
  boxes := {| len := 3; get := box |}; needs_scaling := false |}.
Definition members (node : Z) := match node with 0 => [0; 1] | 1 => [0] | 2 => [1] | _ => [] end%Z.
Definition height (node : Z) := if (node =? 0)%Z then 1%nat else 0%nat.
Definition dims := repeated 1 0%Z.
Definition origin := repeated 1 zero.
Definition frame := (nan, nan, nan, nan, nan).  (* no search reads it *)
Definition true_distance site := distance 1 (high_parts tree site) (reals origin).

Lemma value_four : value (literal 4 0) = 4.
Proof. bound_literal. Qed.

Lemma true_distances : true_distance 0 = 1 /\ true_distance 1 = 4.
Proof.
  assert (E : forall x, 0 <= x -> sqrt (0 + (x - 0) * (x - 0)) = x) by (intros; apply sqrt_lem_1; nra).
  rewrite <- value_one at 1. rewrite <- value_four. split; apply E; cbn; rewrite ?value_one, ?value_four; lra.
Qed.

Lemma tree_is_well_formed : well_formed 1 tree members height.
Proof.
  intros node site Member. pose proof value_one. pose proof value_two. pose proof value_four.
  assert (node = 0 /\ (site = 0 \/ site = 1) \/ node = 1 /\ site = 0 \/ node = 2 /\ site = 1)%Z as Cases.
  { destruct node as [| [| [] |] |]; cbn in Member; intuition. }
  unfold is_site, in_box, in_interval, high_parts, high_part.
  destruct Cases as [[-> [-> | ->]] | [[-> ->] | [-> ->]]]; cbn; unfold coordinate; cbn;
    repeat split; try (reflexivity || lia || lra); [left | right]; (split; [auto | lra]).
Qed.

Lemma no_radius : is_radius false inf 0.
Proof. repeat split; try easy. apply (bpow_ge_0 radix2 1024). Qed.

(** The slack and the factor are defined in real numbers. Here they are as doubles, with which Coq can compute. *)

Lemma round_up_near_one x steps : 1 <= x < 2 -> IZR (steps - 1) < x * 4503599627370496 <= IZR steps ->
  round_up x = binary_normalize 53 1024 _ _ mode_UP steps (-52) false.
Proof.
  intros Range Steps. unfold round_up, scaled_mantissa, cexp. rewrite (mag_unique_pos radix2 x 1) by exact Range.
  now rewrite (Zceil_imp steps) by exact Steps.
Qed.

Lemma slack_in_one_dimension : shipped_slack 1 frame =
  binary_normalize 53 1024 _ _ mode_UP 4503599627370514 (-52) false.
Proof.
  unfold shipped_slack, Code.Euclidean_compiled, Code.pruning_slack. inline.
  apply round_up_near_one; rewrite ?minus_IZR, !plus_IZR; lra.
Qed.

Lemma exact_factor : Code._rounded_eps_factor tt 0 = literal 1 0.
Proof. unfold Code._rounded_eps_factor. now rewrite Req_bool_true. Qed.

Ltac evaluate := unfold shipped_probe; change (len dims) with 1%Z; rewrite ?slack_in_one_dimension, ?exact_factor;
  now vm_compute.

(** The nearest site. Once site 0 has been seen, the visitor tightens its bounds with that site's estimate, 1. *)

Definition keeps_the_guarantee := leaves_out_only_the_beaten 1 0 true_distance
  (fun s => In s (members 0) /\ in_closed_ball inf 0 (true_distance s))
  (fun s => In s (members 0) /\ in_open_ball inf 0 (true_distance s)).

Example wrong_outputs : ~ keeps_the_guarantee [] /\ ~ keeps_the_guarantee [1%Z].
Proof.
  destruct true_distances. split; intro Kept; destruct (Kept 0%Z) as [Proposed | ([| s some] & _ & Count & All)];
    try easy; try (split; [now left | easy]); try (now destruct Proposed).
  - now destruct (All s (in_eq _ _)).
  - destruct (All s (in_eq _ _)) as ([<- | []] & _ & Nearer). lra.
Qed.

Definition collected limit step (kth : binary64) seen : binary64 * binary64 :=
  if in_dec Z.eq_dec 0%Z seen then step kth limit limit else (limit, limit).

Lemma collected_are_bounds limit (allowed : binary64 -> Prop) step kth seen : (In 0%Z seen -> allowed kth) ->
  are_bounds limit allowed step (collected limit step kth seen).
Proof. intro Allowed. unfold collected. destruct in_dec; repeat constructor. auto. Qed.

Lemma has_site_zero seen (P : Z -> Prop) : In 0%Z seen -> P 0%Z -> has_sites 1 seen P.
Proof. intros. exists [0%Z]. split; [now repeat constructor |]. split; [easy |]. now intros s [<- | []]. Qed.

Notation probe := (shipped_probe tree dims origin origin (literal 1 0) false frame).
Notation single_bounds := (collected (Code.Probe_outer_bound probe inf)
  (fun kth => Code.tightened probe kth (Code._rounded_eps_factor tt 0) (Code.Probe_inner_bound probe inf))
  (literal 1 0)).
Notation single_output :=
  (proposed tree members height dims frame origin false (literal 1 0) (fun _ => 0%Z) (fun _ => 1%Z) single_bounds).

Example the_traversal_never_sees_site_one : traverse (is_leaf tree) members (Code.Probe_to_box probe (fields tree))
  (Code.Probe_fork probe (fields tree)) (fun _ => []) single_bounds 2 0 [] = [0%Z].
Proof. evaluate. Qed.

Example a_single_query : single_output = [0%Z] /\ keeps_the_guarantee single_output.
Proof.
  split; [unfold proposed; evaluate |]. intros p [Site Within].
  apply walk_leaves_out_only_the_beaten with (position := high_parts tree) (query := reals origin); try easy.
  - exact tree_is_well_formed.
  - now left.
  - exact no_radius.
  - apply Rle_refl.
  - intro seen. apply collected_are_bounds. right. apply has_site_zero; [easy |]. split; [now left | evaluate].
  - repeat split; try assumption. left. apply Req_le, eq_sym, value_one.
Qed.

Notation packet := (shipped_slack 1 frame, dims, origin, zero).
Notation packet_bounds := (collected (Code.PacketProbe_outer_bound packet inf)
  (Code.PacketVisitor_bounds_after (Code._rounded_eps_factor tt 0, inf, Z.ones 1) packet) (literal 1 0)).
Notation packet_output :=
  (proposed_by_packet tree members height dims frame origin 0 zero 1 packet_bounds (fun _ => false) (fun _ => []) []).

Example a_packet : packet_output = [0%Z] /\ keeps_the_guarantee packet_output.
Proof.
  split; [unfold proposed_by_packet; evaluate |].
  apply (packet_leaves_out_only_the_beaten tree members height dims frame)
    with (position := high_parts tree) (query := reals origin) (inexact := false); try easy.
  - exact tree_is_well_formed.
  - now left.
  - exact no_radius.
  - apply Rle_refl.
  - intros site [<- | [<- | []]]; lia.
  - intro seen. apply collected_are_bounds. right. do 2 (split; [now vm_compute |]).
    apply has_site_zero; [easy |]. split; [now left | evaluate].
  - evaluate.
Qed.

(** A ball of radius 2. Site 0 is found to be inside, and site 1 is dropped. The reverse would be false of each. *)

Notation estimate site := (Code.Probe_to_sites_from site probe origin (fields tree) 0 2).
Notation two := (literal 2 0).

Example a_ball : in_open_ball two 2 (true_distance 0) /\ ~ in_closed_ball two 2 (true_distance 1).
Proof.
  assert (Radius : is_radius false two 2).
  { repeat split; [now apply literal_not_negative | easy | rewrite value_two; lra ..]. }
  assert (Between : forall i, (0 <= i < 1)%Z -> reals origin i <= reals origin i <= reals origin i) by (intros; lra).
  split.
  - apply (what_is_inside_is_in_the_ball tree dims origin origin (literal 1 0) false frame origin)
      with (lane := 0%Z) (start := 0%Z) (size := 2%Z); try easy; [now left | left; evaluate].
  - intro Within.
    enough (Kept : (estimate 1%Z <=? Code.Probe_outer_bound probe two)%D = true) by (revert Kept; evaluate).
    apply (what_is_in_the_ball_is_kept tree dims origin origin (literal 1 0) false frame origin (reals origin))
      with (position := high_parts tree 1) (true_radius := 2); try easy; [now left |].
    left. apply Req_le, eq_sym, value_one.
Qed.

Example wrong_answers_for_a_ball : ~ in_open_ball two 2 (true_distance 1) /\ in_closed_ball two 2 (true_distance 0).
Proof.
  destruct true_distances as [-> ->]. split; [intro Inside; specialize (Inside eq_refl) | intros _]; lra.
Qed.

(** The slack of three dimensions will not do for 128. *)

Example a_wrong_slack : ~ is_ample 128 (Code.pruning_slack 3).
Proof.
  intros [_ Ample]. enough (value (Code.pruning_slack 3) <= 1 + 64 * u) by (unfold kept in Ample; lra).
  replace (Code.pruning_slack 3) with (binary_normalize 53 1024 _ _ mode_UP 4503599627370516 (-52) false).
  - apply Rle_trans with (value (literal 4503599627370516 (-52))); [| bound_literal].
    apply Req_le, equals_finite; now vm_compute.
  - unfold Code.pruning_slack. inline. symmetry. apply round_up_near_one; rewrite ?minus_IZR, !plus_IZR; lra.
Qed.
