(** [audit_sound] says something: it accepts right answers, and each clause of [right] rules out a wrong one. *)
From Coq Require Import QArith Qreals.
From Exactann.Checker Require Import Vectors Statement Meaning Audit.
Local Open Scope Z_scope.

(** The query is 0, so the distances are 1, 2, 2 and 5. *)
Definition points : list (list Q) := [[1]; [2]; [-2]; [5]]%Q.
Definition answering asked found := Build_answer [0%Q] (-1) asked found None.
Definition measuring r := Build_answer [0%Q] (-1) (Nearest 1 ByIndex) [0] (Some [r]).
Definition exactly k := Nearest k (Within 0).

Example accepted : first_wrong points
  [answering (exactly 2) [0; 2]; answering (Nearest 5 ByIndex) [0; 1; 2; 3]; answering (Nearest 2 (Within 1)) [1; 0];
   answering (Ball true (Some 4%Q)) [2; 0; 1]; measuring (RoundedUp 1)] = None.
Proof. vm_compute. reflexivity. Qed.

Lemma dist_on_line a i p : query a = [0%Q] -> nth (Z.to_nat i) points [] = [p] -> dist points a i = Rabs (Q2R p).
Proof.
  intros Query Point. unfold dist. rewrite Query, Point, <- sqrt_Rsqr_abs. f_equal. simpl.
  rewrite RMicromega.Q2R_0. unfold Rsqr. ring.
Qed.

Ltac measure :=
  cbn [beats inside agrees]; repeat erewrite dist_on_line by reflexivity;
  unfold Q2R; simpl; unfold Rabs; repeat destruct Rcase_abs; try lra.
Ltac is_point := unfold candidate; simpl; lia.

(** The points in [rivals] beat the point [i] at [rank], and there are too many of them. *)
Ltac beaten rank i rivals :=
  let Ranks := fresh in
  intros (_ & _ & _ & _ & _ & Ranks); refine (_ (Ranks rank i rivals eq_refl _ _));
    [simpl; lia | repeat constructor; simpl; lia | clear; apply Forall_forall];
    repeat (apply Forall_cons; [split; [is_point | measure]|]); try apply Forall_nil.

Example the_nearest_is_missed : ~ right points (answering (exactly 1) [1]).
Proof. beaten 0%nat 1 [0]. Qed.

Example the_order_is_wrong : ~ right points (answering (exactly 2) [1; 0]).
Proof. beaten 0%nat 1 [0]. Qed.

Example eps_fails_at_a_later_rank : ~ right points (answering (Nearest 2 (Within 1)) [0; 3]).
Proof. beaten 1%nat 3 [0; 1]. Qed.

Example a_tie_goes_to_the_later_index : ~ right points (answering (Nearest 2 ByIndex) [0; 2]).
Proof. beaten 1%nat 2 [0; 1]. right. split; [lra | lia]. Qed.

Example an_index_repeats : ~ right points (answering (exactly 2) [0; 0]).
Proof. intros (_ & [Once _]%NoDup_cons_iff & _). apply Once. now left. Qed.

Example nothing_is_returned : ~ right points (answering (exactly 1) []).
Proof. intros (_ & _ & _ & _ & [[=] | [_ All]] & _). apply (All 0). is_point. Qed.

Example the_point_left_out_is_returned : ~ right points (Build_answer [1%Q] 0 (exactly 1) [0] None).
Proof. intros (_ & _ & [_ Other]%Forall_inv & _). now apply Other. Qed.

Example a_closed_ball_lacks_its_boundary : ~ right points (answering (Ball true (Some 4%Q)) [0; 1]).
Proof. intros (_ & _ & _ & _ & Ball). enough (In 2 [0; 1]) by (simpl in *; lia). apply Ball; [is_point | measure]. Qed.

Example an_open_ball_has_its_boundary : ~ right points (answering (Ball false (Some 4%Q)) [0; 1]).
Proof. intros (_ & _ & _ & _ & Ball). refine (_ (proj1 (Ball 1 _) _)); [measure | is_point | simpl; auto]. Qed.

Lemma misreported r : ~ agrees points (measuring r) 0 r -> ~ right points (measuring r).
Proof. intros Differs (_ & _ & _ & Distances & _). specialize (Distances _ eq_refl). now inversion Distances. Qed.

Example a_distance_is_one_double_too_high :
  ~ right points (measuring (RoundedUp (4503599627370497 # 4503599627370496))).
Proof.
  apply misreported. intro Agrees. refine (_ (Agrees 1%R _)); [measure | exists 1, 0; split; [lia | simpl; lra]].
Qed.

Example a_distance_is_one_double_too_low : ~ right points (measuring (RoundedUp (9007199254740991 # 9007199254740992))).
Proof.
  apply misreported. intro Agrees. refine (_ (Agrees (9007199254740991 / 9007199254740992)%R _)); [measure|].
  exists 9007199254740991, (-53). split; [lia|]. cbn [powerRZ]. now rewrite pow_IZR.
Qed.

Example a_distance_is_out_of_bounds : ~ right points (measuring (SquareBetween 2 None)).
Proof. apply misreported. measure. Qed.
