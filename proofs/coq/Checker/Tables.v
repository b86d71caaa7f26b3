(** Look-up by position in logarithmic time (Braun trees), and list functions that need no stack.
    Lists of points and of walls can have millions of entries. *)
From Coq Require Import ZArith List Bool Lia.
Import ListNotations.
Local Open Scope Z_scope.

Section Lists.
Context {A B : Type}.

Definition long_map (f : A -> B) (l : list A) : list B := rev_append (fold_left (fun done a => f a :: done) l []) [].

Lemma long_map_eq f l : long_map f l = map f l.
Proof.
  unfold long_map. change (map f l) with (rev_append [] (map f l)). generalize (@nil B) at 1 3.
  induction l as [|a l IH]; intro done; [reflexivity | apply IH].
Qed.

Definition long_length (l : list A) : nat := fold_left (fun count _ => S count) l O.

Lemma long_length_eq l : long_length l = length l.
Proof. apply fold_left_length. Qed.

(** Moves each entry onto [yes] or [no]. *)
Fixpoint divide (test : A -> bool) (l yes no : list A) : list A * list A :=
  match l with
  | [] => (yes, no)
  | a :: l => if test a then divide test l (a :: yes) no else divide test l yes (a :: no)
  end.

Lemma divide_members test l : forall yes no yes' no', divide test l yes no = (yes', no') ->
  forall a, In a yes' \/ In a no' <-> In a l \/ In a yes \/ In a no.
Proof.
  induction l as [|b l IH]; simpl; intros yes no yes' no' Result a.
  - injection Result as <- <-. tauto.
  - destruct (test b); rewrite (IH _ _ _ _ Result); simpl; tauto.
Qed.
End Lists.

Section Tables.
Context {A : Type}.

Inductive table := NoEntries | Entries (head : A) (odds evens : table).

Fixpoint push (a : A) (t : table) : table :=
  match t with
  | NoEntries => Entries a NoEntries NoEntries
  | Entries b odds evens => Entries a (push b evens) odds
  end.

Definition table_of (l : list A) : table := fold_left (fun t a => push a t) (rev_append l []) NoEntries.

Fixpoint lookup (t : table) (i : Z) : option A :=
  match t with
  | NoEntries => None
  | Entries a odds evens =>
      if i =? 0 then Some a else if Z.odd i then lookup odds (Z.div2 i) else lookup evens (Z.div2 i - 1)
  end.

Lemma lookup_push a t i : lookup (push a t) i = if i =? 0 then Some a else lookup t (i - 1).
Proof.
  revert a i. induction t as [|b odds _ evens IH]; intros a i; simpl; [now destruct (i =? 0), (Z.odd i)|].
  rewrite IH. pose proof (Z.div2_odd i). pose proof (Z.div2_odd (i - 1)).
  destruct (Z.eqb_spec i 0), (Z.eqb_spec (i - 1) 0), (Z.eqb_spec (Z.div2 i) 0), (Z.odd i), (Z.odd (i - 1));
    cbn [Z.b2z] in *; try reflexivity; try lia; f_equal; lia.
Qed.

Lemma table_of_cons a l : table_of (a :: l) = push a (table_of l).
Proof. unfold table_of. rewrite <- !rev_alt. simpl. now rewrite fold_left_app. Qed.

Lemma lookup_nth l i : lookup (table_of l) (Z.of_nat i) = nth_error l i.
Proof.
  revert i. induction l as [|a l IH]; intro i; [now destruct i|]. rewrite table_of_cons, lookup_push.
  destruct i as [|i]; [reflexivity|]. replace (Z.of_nat (S i) - 1) with (Z.of_nat i) by lia. apply IH.
Qed.

Lemma lookup_member l i a : lookup (table_of l) i = Some a -> In a l.
Proof.
  revert i. induction l as [|b l IH]; intro i; [easy|]. rewrite table_of_cons, lookup_push.
  destruct (i =? 0); [intros [= ->]; now left | right; eauto].
Qed.

Fixpoint lookup_all (t : table) (positions : list Z) : option (list A) :=
  match positions with
  | [] => Some []
  | i :: positions => match lookup t i, lookup_all t positions with Some a, Some l => Some (a :: l) | _, _ => None end
  end.

Lemma lookup_all_spec t positions : forall l, lookup_all t positions = Some l ->
  Forall2 (fun i a => lookup t i = Some a) positions l.
Proof.
  induction positions as [|i positions IH]; simpl; intros l Found; [now injection Found as <-|].
  destruct (lookup t i) eqn:Entry, (lookup_all t positions); try easy. injection Found as <-. auto.
Qed.
End Tables.
Arguments table : clear implicits.
