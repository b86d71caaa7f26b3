(** A real quantity cannot decrease for ever on a finite set. This ends both the walk and the search for a cone. *)
From Exactann.Checker Require Import Vectors.
From Coq Require Import Wf_nat.

Section Descent.
Context {A : Type} (height : A -> R).

Fixpoint count_below (level : R) (l : list A) : nat :=
  match l with [] => 0 | a :: l => (if Rlt_dec (height a) level then 1 else 0) + count_below level l end.

Lemma count_below_le low high l : low < high -> (count_below low l <= count_below high l)%nat.
Proof. intro. induction l; simpl; [lia|]. repeat destruct Rlt_dec; lia || lra. Qed.

Lemma count_below_lt b high l : In b l -> height b < high -> (count_below (height b) l < count_below high l)%nat.
Proof.
  intros Member Lower. induction l as [|a l IH]; [easy|]. simpl.
  pose proof (count_below_le _ _ l Lower).
  destruct Member as [-> | Fewer%IH]; repeat destruct Rlt_dec; lia || lra.
Qed.

Theorem descent (l : list A) (P : A -> Prop) :
  (forall a, In a l -> (forall b, In b l -> height b < height a -> P b) -> P a) -> forall a, In a l -> P a.
Proof.
  intros Step a. induction a as [a IH] using (induction_ltof1 _ (fun a => count_below (height a) l)).
  intro Member. apply Step; [exact Member|]. intros b Listed Lower. apply IH; [|exact Listed].
  now apply count_below_lt.
Qed.
End Descent.
