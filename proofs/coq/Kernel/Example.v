(* The hypotheses of Search.v can all be met: here by the sites 0 and 2 on a line, a cut at 1, and the query 0. *)
From Exactann.Kernel Require Import Search.
Import ListNotations.

Definition repeated {A} (n : Z) (x : A) := {| len := n; get _ := x |}.
Definition coordinate (site : Z) := if (site =? 0)%Z then zero else literal 2 0.
Definition box := {| len := 2; get side := repeated 1 (coordinate side) |}.
Definition tree := {|
  sites := repeated 1 {| len := 2; get := coordinate |};
  nodes := {| len := 3; get node := (if (node =? 0)%Z then 1%Z else 0%Z, 0%Z, literal 1 0) |};
  boxes := repeated 3 box; needs_scaling := false |}.
Definition members (node : Z) := match node with 0 => [0; 1] | 1 => [0] | 2 => [1] | _ => [] end%Z.
Definition height (node : Z) := if (node =? 0)%Z then 1%nat else 0%nat.

Lemma tree_is_well_formed : well_formed 1 tree members height.
Proof.
  intros node site Member. assert (Site : (site = 0 \/ site = 1)%Z).
  { destruct node as [| [| [] |] |]; cbn in Member; intuition. }
  pose proof value_zero. pose proof value_one. pose proof value_two.
  unfold is_site, in_box, in_interval, high_parts, high_part. cbn -[members].
  destruct Site as [-> | ->]; cbn -[members]; repeat apply conj; try lia; try (repeat split; (reflexivity || lra)).
  all: destruct (Z.eqb_spec node 0) as [-> |]; [intros _; cbn | easy]; repeat apply conj; try (lia || reflexivity).
  - left. split; [auto | lra].
  - right. split; [auto | lra].
Qed.

Example the_nearest_is_proposed :
  In 0%Z (proposed tree members height (repeated 1 0%Z) (repeated 1 zero) false (literal 1 0)
            (fun _ => 0%Z) (fun _ => 1%Z) (fun _ => inf) (fun _ => inf)).
Proof.
  apply walk_proposes_the_k_nearest with (position := high_parts tree) (query := reals (repeated 1 zero)) (k := 1%nat)
    (radius := inf) (factor := literal 1 0) (eps := 0); try easy; try (intro; right; now left).
  - exact tree_is_well_formed.
  - now left.
  - apply (bpow_ge_0 radix2 1024).
  - split; [lra | left; apply value_one].
  - split; [now left |]. split; [left; apply Req_le, eq_sym, value_one | easy].
  - intros [| s nearer] _ All; [auto |]. destruct (All s (in_eq _ _)) as [_ Nearer].
    apply (Rle_lt_trans _ _ _ (norm_nonnegative _ _)) in Nearer.
    change (0 < sqrt (0 + (0 - 0) * (0 - 0))) in Nearer.
    rewrite Rminus_diag_eq, Rmult_0_l, Rplus_0_l, sqrt_0 in Nearer by reflexivity. lra.
Qed.
