(** The theorem is not vacuous: Coq itself runs [check] on the worked certificate of docs/certificates.md. *)
From Coq Require Import QArith List.
From Exactann.Checker Require Import Certificate Check.
Import ListNotations.

Definition points : list (list Q) := [[0]; [2]; [3]].

Definition with_cap (height : Q) : certificate :=
  let square := {| tangents := [[0]; [-4]]; cap := Some height; bases := [[0; 1]; [1; 2]; [2; 3]; [0; 3]]%Z |} in
  let own entries cover := Own entries {| singles := []; remainder := cover |} in
  {| dimension := 1; first := 0; eps := 1; step := 0;
     records := Next (own [1]%nat (OwnFan square))
               (Next (own [0; 2]%nat (Hints [1; 0; 2]%Z))
               (Next (own [1]%nat (Hints [1; 1; 0]%Z)) Finished)) |}.

Example accepted : check points (with_cap 64) = true.
Proof. vm_compute. reflexivity. Qed.

Example cap_too_low : check points (with_cap 63) = false.
Proof. vm_compute. reflexivity. Qed.
