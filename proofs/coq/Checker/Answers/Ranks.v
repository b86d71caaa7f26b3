(** Two tests of long lists of integers, by a merge sort that needs no stack. The order is tested, not assumed. *)
From Coq Require Import ZArith List Bool Lia Permutation.
From Exactann.Checker Require Import Tables.
Import ListNotations.
Local Open Scope Z_scope.

Fixpoint deal (l a b : list Z) : list Z * list Z := match l with [] => (a, b) | x :: l => deal l b (x :: a) end.

Fixpoint merge (fuel : nat) (a b done : list Z) : list Z :=
  match fuel, a, b with
  | S fuel, x :: a', y :: b' => if x <=? y then merge fuel a' b (x :: done) else merge fuel a b' (y :: done)
  | _, _, _ => rev_append (rev_append a done) b
  end.

Fixpoint sort_within (fuel : nat) (l : list Z) : list Z :=
  match fuel, l with
  | S less, _ :: _ :: _ => let (a, b) := deal l [] [] in merge fuel (sort_within less a) (sort_within less b) []
  | _, _ => l
  end.

Definition sort (l : list Z) : list Z := sort_within (long_length l) l.

Local Notation count := (count_occ Z.eq_dec).

Lemma deal_count x l : forall a b,
  (count (fst (deal l a b)) x + count (snd (deal l a b)) x = count l x + count a x + count b x)%nat.
Proof. induction l as [|y l IH]; intros a b; simpl; rewrite ?IH; simpl; try destruct Z.eq_dec; lia. Qed.

Lemma merge_count x fuel : forall a b done, (count (merge fuel a b done) x = count a x + count b x + count done x)%nat.
Proof.
  assert (End : forall a b done,
    (count (rev_append (rev_append a done) b) x = count a x + count b x + count done x)%nat).
  { intros. rewrite !rev_append_rev, count_occ_app, count_occ_rev, count_occ_app, count_occ_rev. lia. }
  induction fuel as [|fuel IH]; intros [|y a] [|z b] done; try apply End.
  cbn [merge]. destruct (y <=? z); rewrite IH; simpl; repeat destruct Z.eq_dec; lia.
Qed.

Lemma sort_permutes l : Permutation (sort l) l.
Proof.
  apply (Permutation_count_occ Z.eq_dec). intro x. unfold sort. generalize (long_length l). intro fuel. revert l.
  induction fuel as [|fuel IH]; intros [|y [|z l]]; try reflexivity. cbn [sort_within].
  pose proof (deal_count x (y :: z :: l) [] []) as Dealt. destruct (deal _ _ _).
  rewrite merge_count, !IH. cbn [fst snd] in Dealt. change (count [] x) with O in *. lia.
Qed.

(** Each entry is at least [gap] above the one before. *)
Fixpoint rising (gap : Z) (l : list Z) : bool :=
  match l with x :: (y :: _) as rest => (x + gap <=? y) && rising gap rest | _ => true end.

Lemma rising_cons gap l : 0 <= gap -> forall x, rising gap (x :: l) = true ->
  rising gap l = true /\ forall y, In y l -> x + gap <= y.
Proof.
  intro Gap. induction l as [|z l IH]; [easy|]. intros x [First%Z.leb_le Rest]%andb_true_iff.
  split; [exact Rest|]. intros y [<- | Later%(IH z Rest)]; lia.
Qed.

Definition distinct (l : list Z) : bool := rising 1 (sort l).

Theorem distinct_sound l : distinct l = true -> NoDup l.
Proof.
  unfold distinct. intro Rising. apply (Permutation_NoDup (sort_permutes l)).
  induction (sort l) as [|x rest IH]; constructor; apply rising_cons in Rising as [Rest Above]; try lia; auto.
  intros ?%Above. lia.
Qed.

Fixpoint each_at_most (limits keys : list Z) : bool :=
  match limits, keys with
  | limit :: limits, key :: keys => (limit <=? key) && each_at_most limits keys
  | _, _ => true
  end.

(** At most r of the keys are below the limit at rank r. *)
Definition few_below (limits keys : list Z) : bool :=
  let sorted := sort keys in rising 0 sorted && each_at_most limits sorted.

Theorem few_below_sound limits keys rank limit : few_below limits keys = true -> nth_error limits rank = Some limit ->
  (length (filter (fun key => key <? limit)%Z keys) <= rank)%nat.
Proof.
  intros [Rising Each]%andb_true_iff. set (below := filter _).
  replace (length (below keys)) with (length (below (sort keys))).
  2: { clear. induction (sort_permutes keys); unfold below in *; simpl; repeat destruct (_ <? _); simpl; congruence. }
  revert limits rank Each. induction (sort keys) as [|key rest IH]; intros limits rank Each Limit; [simpl; lia|].
  apply rising_cons in Rising as [Rising Above]; [|lia].
  destruct limits as [|least limits]; [now destruct rank|]. apply andb_true_iff in Each as [First%Z.leb_le Each].
  destruct rank as [|rank].
  - injection Limit as ->. destruct (below (key :: rest)) as [|y ?] eqn:Some; [easy|].
    assert (In y (below (key :: rest))) as [[<- | ?%Above] ?%Z.ltb_lt]%filter_In by (rewrite Some; now left); lia.
  - specialize (IH Rising _ _ Each Limit). simpl. destruct (_ <? _); simpl; lia.
Qed.
