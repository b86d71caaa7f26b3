(** A certificate of format 2, as the parser hands it over. docs/certificates.md gives each part its meaning. *)
From Coq Require Import ZArith QArith.

Record fan := {
  tangents : list (list Q);  (* measured from the site, in the units of the points *)
  cap : option Q;
  bases : list (list Z)      (* row numbers *)
}.

Inductive reason :=
| Multipliers (denominator : Z) (terms : list (Z * Z))  (* positions in the list, with numerators *)
| SingleFan (f : fan).

Inductive cover := OwnFan (f : fan) | Hints (hints : list Z).

Record proof := { singles : list (nat * reason); remainder : cover }.

Inductive record := Copy (original : nat) | Own (entries : list nat) (p : proof).

(** The records are a lazy stream: each is read when it is needed, and is then forgotten. *)
CoInductive stream := Finished | Next (r : record) (later : stream).

Record certificate := { dimension : nat; first : nat; eps : Q; step : Q; records : stream }.
