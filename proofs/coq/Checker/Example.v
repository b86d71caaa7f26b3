(** [verify_sound] says something: its hypothesis can be met, and its conclusion can be false. *)
From Coq Require Import QArith Qreals.
From Exactann.Checker Require Import Vectors Certificate Statement Verify.
Local Open Scope Q_scope.

Definition points : list (list Q) := [[0]; [2]; [3]].
Definition own entries cover := Own entries {| singles := []; remainder := cover |}.
Definition asking eps step lists :=
  {| asked_eps := eps; asked_step := step; asked_lists := lists; allow_containment := true |}.
Definition anything := asking None None None.

(** The worked certificate of docs/certificates.md has the cap 64, and the list [1] for its last site. *)
Definition worked (height : Q) (last_list : list nat) : certificate :=
  let square := {| tangents := [[0]; [-4]]; cap := Some height; bases := [[0; 1]; [1; 2]; [2; 3]; [0; 3]]%Z |} in
  {| dimension := 1; first := 0; eps := 1; step := 0;
     records := Next (own [1]%nat (OwnFan square))
               (Next (own [0; 2]%nat (Hints [1; 0; 2]%Z))
               (Next (own last_list (Hints [1; 1; 0]%Z)) Finished)) |}.

Example accepted : verify 1 1 points anything (worked 64 [1%nat]) = Accepted.
Proof. vm_compute. reflexivity. Qed.

Example cap_too_low : verify 1 1 points anything (worked 63 [1%nat]) = Invalid.
Proof. vm_compute. reflexivity. Qed.

(** * False claims *)

Lemma distance_on_line points x i p : nth i points [] = [p] -> distance points [x] i = Rabs (x - Q2R p).
Proof. intro Point. unfold distance. rewrite Point, <- sqrt_Rsqr_abs. f_equal. simpl. unfold Rsqr. ring. Qed.

(** Computes the distances on a line, and then compares them. *)
Ltac measure :=
  repeat match goal with H : context [distance] |- _ => revert H end;
  repeat erewrite distance_on_line by reflexivity; unfold Q2R; simpl; unfold Rabs; repeat destruct Rcase_abs; lra.

(** The walk stops at [s], though [b] is too much nearer. What is left to show is that no move leaves [s]. *)
Ltac stops_at s b :=
  let Claim := fresh in let Stops := fresh in
  intro Claim; destruct (Claim s) as [_ Stops _]; [simpl; lia|];
  refine (_ (Stops _ b _)); [clear; intro; measure | clear; intros t [[Point Edge] Improves] | simpl; lia].

Example a_list_is_too_short : ~ claim points anything (worked 64 []) [0%R].
Proof. stops_at 2%nat 0%nat. destruct Edge as [? ? [= <- _] [] | ? [=] _]. Qed.

(** The certificate is valid in the next three, but it does not prove what is asked. *)
Example other_lists_are_asked_for :
  ~ claim points (asking None None (Some [[1]; [2]; [1]]%nat)) (worked 64 [1%nat]) [0%R].
Proof. stops_at 1%nat 0%nat. destruct Edge as [<- | []]. measure. Qed.

Example a_longer_step_is_asked_for : ~ claim points (asking None (Some 9) None) (worked 64 [1%nat]) [(1 / 2)%R].
Proof. stops_at 1%nat 0%nat. clear Edge. destruct t as [|[|[|]]]; [measure .. | simpl in Point; lia]. Qed.

Definition coarse : certificate :=
  {| dimension := 1; first := 0; eps := 1; step := 1;
     records := Next (own [1; 2]%nat (Hints [0; 1; 2]%Z))
               (Next (own [0; 2]%nat (Hints [1; 0; 2]%Z))
               (Next (own [0; 1]%nat (Hints [1; 2; 0]%Z)) Finished)) |}.

Example coarse_is_valid : verify 1 1 points anything coarse = Accepted.
Proof. vm_compute. reflexivity. Qed.

Example a_smaller_eps_is_asked_for : ~ claim points (asking (Some 0) None None) coarse [(9 / 10)%R].
Proof. stops_at 1%nat 0%nat. clear Edge. destruct t as [|[|[|]]]; [measure .. | simpl in Point; lia]. Qed.

Definition lone_site (first_rival : nat) : certificate :=
  {| dimension := 1; first := first_rival; eps := 1; step := 0; records := Next (own [] (Hints [])) Finished |}.

Example a_rival_is_not_covered : ~ claim points anything (lone_site 1) [2%R].
Proof.
  intros (_ & _ & Stops). refine (_ (Stops _ 1%nat _)); [clear; intro; measure | | simpl; lia].
  intros t [[_ [? ? [= <- _] [] | ? [=] _]] _].
Qed.

Example a_containment_is_no_walk q : ~ claim points (Build_request None None None false) (lone_site 3) q.
Proof. now intros [? _]. Qed.
