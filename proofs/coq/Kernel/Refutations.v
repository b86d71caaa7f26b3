(* The theorems on arithmetic could have failed. For each, the conclusion is false of a wrong output. Where a theorem
   allows the answer "unsure", the code is also seen to give another. Example.v does the same for searches. *)
From Exactann.Kernel Require Import Decisions Distances Measure Filter Excess Probes.
From Exactann.Kernel.Generated Require Code.

Notation one := (literal 1 0).
Notation two := (literal 2 0).
Notation tiny := (literal 1 (-60)).
Notation above_one := (literal 4503599627370497 (-52)).
Notation below_one := (literal 9007199254740991 (-53)).
Notation exactly x := (x, zero, zero).
Definition repeated {A} (n : Z) (x : A) := {| len := n; get _ := x |}.

Ltac numerals :=
  repeat match goal with |- context [value (literal ?m ?e)] => rewrite (proj2 (literal_value m e eq_refl)) end;
  cbn [bpow Z.pow_pos Pos.iter Z.mul Pos.mul radix_val radix2].

(** ErrorFree.v: a residual of 0 is wrong. The code's residuals are finite here, so the theorems speak of them. *)

Example a_wrong_sum : finite (snd (Code.two_sum one tiny)) /\ value one + value zero <> value one + value tiny.
Proof. split; [now vm_compute | numerals; lra]. Qed.

Example a_wrong_product : finite (snd (Code.two_product above_one above_one)) /\
  Code.underflows above_one above_one = false /\
  ~ Rabs (value (literal 4503599627370498 (-52)) + value zero - value above_one * value above_one)
    <= bpow radix2 (-1000).
Proof.
  do 2 (split; [now vm_compute |]). intros Close%Rabs_le_inv.
  assert (Small : bpow radix2 (-1000) <= bpow radix2 (-105)) by now apply bpow_le.
  set (allowed := bpow radix2 (-1000)) in *. revert Close Small. numerals. lra.
Qed.

(** DoubleDouble.v and Measure.v: a result that is rounded, and owns to no error, stands for nothing else. *)

Lemma a_double_stands_for_itself_alone a x : finite a -> stands_for (exactly a) x -> x = value a.
Proof. intros F [_ W]. destruct (W F eq_refl) as (_ & _ & E%Rabs_le_inv). rewrite value_zero in E. lra. Qed.

Definition says_something (w : binary64 * binary64 * binary64) := finite (fst (fst w)) /\ finite (snd w).

Example a_wrong_double_double_sum : says_something (Code.add (exactly one) (exactly tiny)) /\
  ~ stands_for (exactly one) (value one + value tiny).
Proof. split; [now vm_compute |]. intros E%a_double_stands_for_itself_alone; [revert E; numerals; lra | easy]. Qed.

Example a_wrong_double_double_difference : says_something (Code.subtract (exactly one) (exactly tiny)) /\
  ~ stands_for (exactly one) (value one - value tiny).
Proof. split; [now vm_compute |]. intros E%a_double_stands_for_itself_alone; [revert E; numerals; lra | easy]. Qed.

Example a_wrong_double_double_product : says_something (Code.multiply (exactly above_one) (exactly below_one)) /\
  ~ stands_for (exactly one) (value above_one * value below_one).
Proof. split; [now vm_compute |]. intros E%a_double_stands_for_itself_alone; [revert E; numerals; lra | easy]. Qed.

Definition cloud (x : binary64) := (repeated 1 (repeated 1 x), repeated 0 (repeated 0 (repeated 0 x))).
Definition gap := distance 1 (fun _ => value one) (fun _ => value tiny).

Example a_wrong_measure : let key := Code.Squares_measure one (repeated 1 0%Z) (cloud one) (cloud tiny) 0 0 in
  says_something key /\ stands_for key (gap * gap) /\ ~ stands_for (exactly one) (gap * gap).
Proof.
  split; [now vm_compute |]. split.
  - apply (measure_is_right one (repeated 1 0%Z)); try easy. split; apply double_stands_for_itself.
  - intros E%a_double_stands_for_itself_alone; [| easy]. revert E. unfold gap, distance. rewrite norm_squared by easy.
    unfold sum, for_range. change (Z.to_nat 1) with 1%nat. cbn [nat_rect]. numerals. lra.
Qed.

(** Decisions.v: the high parts of 1 and 1 + 2^-60 are equal, but the numbers are not. *)

Example a_wrong_sign : Code.sign (exactly tiny) = 1%Z /\ Code.order (one, tiny, zero) (exactly one) = 1%Z /\
  ~ is_sign 0 (value one + value tiny - value one) /\ ~ is_sign (-1) (value tiny).
Proof. do 2 (split; [now vm_compute |]). unfold is_sign. numerals. intuition (lia || lra). Qed.

Example a_wrong_order : Code.clearly_less (exactly one) (exactly two) = true /\ ~ value one + value tiny < value one.
Proof. split; [now vm_compute | numerals; lra]. Qed.

Lemma not_least_above r x : finite r -> value r < x \/ (exists y, finite y /\ x <= value y < value r) ->
  ~ least_above r x.
Proof.
  intros F Wrong [[-> | [_ Above]] Least]; [easy |]. destruct Wrong as [| (y & Y & L & ?)]; [lra |].
  destruct (Least y Y L). lra.
Qed.

Example wrong_roundings : (Code.rounded_up (one, tiny, zero) =? above_one)%D = true /\
  ~ least_above one (value one + value tiny) /\ ~ least_above (literal 4503599627370498 (-52)) (value one + value tiny).
Proof.
  split; [now vm_compute |]. split; apply not_least_above; try easy; [left | right; exists above_one; split; [easy |]];
    numerals; lra.
Qed.

(** Roots.v and Distances.v: the doubles on each side of the distance 1 are wrong. *)

Definition unit_length := (exactly one, one, one).

Example wrong_distances : is_unit unit_length 1 /\ (Code.distance_up (exactly one) unit_length =? one)%D = true /\
  ~ least_above below_one (sqrt 1 * 1) /\ ~ least_above above_one (sqrt 1 * 1).
Proof.
  split; [| split; [unfold Code.distance_up, any_lane; destruct other_lanes; now vm_compute |]].
  - exists 1, 0%Z. rewrite !Rmult_1_r. pose proof value_one as One.
    repeat apply conj; try (easy || lra); pose proof (double_stands_for_itself one) as W; rewrite One in W; apply W.
  - rewrite sqrt_1. split; apply not_least_above; try easy; [left | right; exists one; split; [easy |]]; numerals; lra.
Qed.

Example a_wrong_root : (Code._root_up (exactly one) =? one)%D = true /\ ~ brackets (value below_one) 1.
Proof. split; [now vm_compute |]. intros [[_ Z] | (_ & _ & Above)]; [| revert Above; numerals]; lra. Qed.

(** Filter.v: a program that loads 1 and 2, and subtracts. *)

Definition listed {A} (first : A) (rest : list A) :=
  {| len := Z.of_nat (S (length rest)); get i := List.nth (Z.to_nat i) (first :: rest) first |}.
Definition step (operation target a b : Z) := listed operation (target :: a :: b :: nil)%list.
Definition steps := listed (step Code.LOAD 0 0 0) (step Code.LOAD 1 0 1 :: step Code.SUBTRACT 2 0 1 :: nil)%list.
Definition sources := repeated 1 (repeated 1 (listed one (two :: nil)%list)).
Definition input a b := value (loaded sources 0 0 a b).

Example a_wrong_sign_of_a_program : let registers := repeated 3 (repeated 1 zero) in
  holds_inputs steps input sources 0 0 /\ exact_value steps input = Some (value one - value two) /\
  get (snd (Code._filter_block steps sources 0 registers registers (repeated 1 0%Z))) 0 = (-1)%Z /\
  ~ is_sign 1 (value one - value two).
Proof.
  split; [| split; [reflexivity | split; [now vm_compute | unfold is_sign; numerals; intuition (lia || lra)]]].
  intros i I. assert (i = 0 \/ i = 1 \/ i = 2)%Z as [-> | [-> | ->]] by (cbn in I; lia); now repeat split.
Qed.

(** Threshold.v, Inputs.v and Probes.v: no slack, no input error, a factor that is too small, and estimates that are
   off. *)

Example no_slack : ~ is_ample 3 one.
Proof. intros [_ Ample]. revert Ample. unfold kept. numerals. lra. Qed.

Example no_input_error : finite (Code.input_error_at (repeated 1 one)) /\ ~ covers 1 zero (fun _ => 1).
Proof.
  split; [now vm_compute |]. intros (_ & _ & Ample). specialize (Ample eq_refl). rewrite value_zero in Ample.
  pose proof (sum_nonnegative 1 (fun _ => Rabs 1) ltac:(easy) (fun _ => Rabs_pos _)).
  pose proof (bpow_gt_0 radix2 (-1024)). lra.
Qed.

Example a_factor_for_another_eps : ~ is_share (literal 1 (-2)) (/ 2).
Proof. intros [_ Share]. revert Share. unfold Code.eps_factor. numerals. lra. Qed.

Example wrong_estimates : ~ not_over 3 (literal 4503599627370512 (-52)) 1 /\
  ~ not_under 3 (literal 9007199254740960 (-53)) 1.
Proof.
  assert (Small : all_underflow <= bpow radix2 (-60)) by now apply bpow_le.
  unfold not_over, not_under, kept. set (allowed := all_underflow) in *. split; intros [_ Close].
  - rewrite (proj1 (capped_finite (literal 4503599627370512 (-52)) eq_refl)) in Close.
    revert Small Close. numerals. lra.
  - specialize (Close eq_refl). revert Small Close. numerals. lra.
Qed.

(* Infinity, which the estimate from above gives for a huge radius, would admit sites outside a ball. *)
Example a_wrong_inner_bound : ~ is_from_below 3 1 one inf.
Proof.
  intro Below. destruct (Below eq_refl) as [_ Over]. change (capped inf) with overflow in Over.
  rewrite value_one in Over.
  assert (bpow radix2 2 <= overflow /\ all_underflow <= bpow radix2 0) as [Large Small] by (split; now apply bpow_le).
  change (bpow radix2 2) with 4 in Large. change (bpow radix2 0) with 1 in Small. unfold kept in Over. lra.
Qed.

(** Excess.v: an interval that is rounded, and not widened, misses its number. *)

Example a_wrong_interval : let '(low, high) := Code.Excess_add_axis one (zero, zero) (one, one) zero (tiny, tiny) in
  finite low /\ finite high /\
  ~ holds (one, one) (0 + value one * ((1 - value tiny) * (1 - value tiny) - (0 - value tiny) * (0 - value tiny))).
Proof.
  rewrite (surjective_pairing (Code.Excess_add_axis _ _ _ _ _)). do 2 (split; [now vm_compute |]).
  intros [[Unbounded | [_ Low]] _]; [discriminate (f_equal isfinite Unbounded) |]. revert Low. cbn [fst inward].
  numerals. lra.
Qed.
