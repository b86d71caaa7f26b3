(** What an accepted certificate means. With the types in Certificate.v, this is all that the theorem mentions. *)
From Coq Require Import Reals QArith Qreals List.
From Exactann.Checker Require Import Certificate.
Import ListNotations.
Open Scope R_scope.

Fixpoint square_distance (q : list R) (p : list Q) : R :=
  match q, p with x :: q, a :: p => (x - Q2R a) ^ 2 + square_distance q p | _, _ => 0 end.

Fixpoint record_at (s : nat) (file : stream) : option record :=
  match s, file with O, Next r _ => Some r | S s, Next _ later => record_at s later | _, Finished => None end.

Section Claim.
Variables (points : list (list Q)) (c : certificate) (q : list R).
Let n := length points.

Definition distance (i : nat) : R := sqrt (square_distance q (nth i points [])).

Inductive listed (s t : nat) : Prop :=
| own entries p : record_at s (records c) = Some (Own entries p) -> In t entries -> listed s t
| copied j : record_at s (records c) = Some (Copy j) -> listed j t -> listed s t.

Definition improves s t := (1 + Q2R (step c)) * distance t < distance s.
Definition moves s t := listed s t /\ improves s t.
Definition near_enough s b := distance s <= (1 + Q2R (eps c)) * distance b.

(** Inductive, so every walk from [s] is finite, whichever improvements it takes. *)
Inductive ends_well (s : nat) : Prop :=
  walk : (s < n)%nat ->
         ((forall t, ~ moves s t) -> forall b, (b < n)%nat -> near_enough s b) ->
         (forall t, moves s t -> ends_well t) ->
         ends_well s.

Definition walk_claim := forall s, (s < n)%nat -> ends_well s.
Definition containment_claim :=
  (forall t, (0 < t < first c)%nat -> ~ improves 0 t) -> forall b, (first c <= b < n)%nat -> near_enough 0 b.
Definition claim := match first c with O => walk_claim | _ => containment_claim end.
End Claim.
