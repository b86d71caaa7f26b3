(** What it means for an answer to a query to be right. This is all that the theorem of Audit.v mentions. *)
From Coq Require Import Reals QArith Qreals List.
From Exactann.Checker Require Import Statement.
Import ListNotations.
Open Scope R_scope.

Inductive ranking := Within (eps : Q) | ByIndex.
Inductive question := Nearest (k : nat) (rule : ranking) | Ball (closed : bool) (square_radius : option Q).
Inductive reported := RoundedUp (x : Q) | SquareBetween (lower : Q) (upper : option Q).  (* [None] is infinite *)
Record answer :=
  { query : list Q; left_out : Z; asked : question; found : list Z; distances : option (list reported) }.

Definition double (y : R) := exists m e, (Z.abs m < 2 ^ 53 /\ -1074 <= e <= 971)%Z /\ y = IZR m * powerRZ 2 e.

Section Right.
Variables (points : list (list Q)) (a : answer).

Definition candidate (i : Z) := (0 <= i < Z.of_nat (length points) /\ i <> left_out a)%Z.
Definition dist (i : Z) : R := sqrt (square_distance (map Q2R (query a)) (nth (Z.to_nat i) points [])).

Definition beats (rule : ranking) (b i : Z) := match rule with
  | Within eps => (1 + Q2R eps) * dist b < dist i
  | ByIndex => dist b < dist i \/ dist b = dist i /\ (b < i)%Z end.

Definition inside (closed : bool) (square_radius : option Q) (i : Z) := match square_radius with
  | Some r => if closed then dist i ^ 2 <= Q2R r else dist i ^ 2 < Q2R r
  | None => True end.

Definition agrees (i : Z) (r : reported) := match r with
  | RoundedUp x => forall y, double y -> dist i <= y <-> Q2R x <= y
  | SquareBetween lower upper => Q2R lower <= dist i ^ 2 /\ inside true upper i end.

Definition right : Prop :=
  Forall (fun p => length p = length (query a)) points /\ NoDup (found a) /\ Forall candidate (found a) /\
  (forall l, distances a = Some l -> Forall2 agrees (found a) l) /\
  match asked a with
  | Nearest k rule =>
      (length (found a) = k \/ (length (found a) < k)%nat /\ forall b, candidate b -> In b (found a)) /\
      forall rank i rivals, nth_error (found a) rank = Some i ->
        NoDup rivals -> (forall b, In b rivals -> candidate b /\ beats rule b i) -> (length rivals <= rank)%nat
  | Ball closed square_radius => forall b, candidate b -> In b (found a) <-> inside closed square_radius b
  end.
End Right.
