(** What an accepted certificate means. With the types in Certificate.v, this is all that the theorem mentions. *)
From Coq Require Import Reals QArith Qreals List.
From Exactann.Checker Require Import Certificate.
Import ListNotations.
Open Scope R_scope.

Fixpoint square_distance (q : list R) (p : list Q) : R :=
  match q, p with x :: q, a :: p => (x - Q2R a) ^ 2 + square_distance q p | _, _ => 0 end.

Fixpoint record_at (s : nat) (file : stream) : option record :=
  match s, file with O, Next r _ => Some r | S s, Next _ later => record_at s later | _, Finished => None end.

Inductive listed (c : certificate) (s t : nat) : Prop :=
| own entries p : record_at s (records c) = Some (Own entries p) -> In t entries -> listed c s t
| copied j : record_at s (records c) = Some (Copy j) -> listed c j t -> listed c s t.

Section Walk.
Variables (points : list (list Q)) (eps step : Q) (edge : nat -> nat -> Prop) (q : list R).
Let n := length points.

Definition distance (i : nat) : R := sqrt (square_distance q (nth i points [])).
Definition moves s t := edge s t /\ (1 + Q2R step) * distance t < distance s.
Definition stops_well (first s : nat) :=
  (forall t, ~ moves s t) -> forall b, (first <= b < n)%nat -> distance s <= (1 + Q2R eps) * distance b.

(** Inductive, so every walk from [s] is finite, whichever improvements it takes. *)
Inductive ends_well (s : nat) : Prop :=
  walk : (s < n)%nat -> stops_well 0 s -> (forall t, moves s t -> ends_well t) -> ends_well s.
End Walk.

(** What the user asks for. What is left as [None], the certificate chooses. *)
Record request :=
  { asked_eps : option Q; asked_step : option Q; asked_lists : option (list (list nat)); allow_containment : bool }.

Definition claim (points : list (list Q)) (r : request) (c : certificate) (q : list R) : Prop :=
  let eps := match asked_eps r with Some x => x | None => eps c end in
  let step := match asked_step r with Some x => x | None => step c end in
  let edge s t := (t < length points)%nat /\
    match asked_lists r with Some lists => In t (nth s lists []) | None => listed c s t end in
  match first c with
  | O => forall s, (s < length points)%nat -> ends_well points eps step edge q s
  | _ => allow_containment r = true /\ (forall t, listed c 0 t -> (t < first c)%nat) /\
         stops_well points eps step edge q (first c) 0
  end.
