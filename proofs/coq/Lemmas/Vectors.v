(** Vectors of any dimension, and the two facts about them that the lemma language recalls. *)

From Coq Require Import Reals Lra.
Open Scope R_scope.

Definition vector := nat -> R.

(** The inner product in dimension [d]. *)
Fixpoint dot (d : nat) (v w : vector) : R :=
  match d with O => 0 | S d => dot d v w + v d * w d end.

Definition vadd (v w : vector) : vector := fun i => v i + w i.
Definition vscale (t : R) (v : vector) : vector := fun i => t * v i.

Lemma dot_comm d v w : dot d v w = dot d w v.
Proof. induction d; cbn; lra. Qed.

Lemma dot_add_left d u v w : dot d (vadd u v) w = dot d u w + dot d v w.
Proof. induction d; cbn; [| unfold vadd at 2]; lra. Qed.

Lemma dot_scale_left d t v w : dot d (vscale t v) w = t * dot d v w.
Proof. induction d as [| d IH]; cbn; [| rewrite IH; unfold vscale]; ring. Qed.

Lemma dot_add_right d u v w : dot d w (vadd u v) = dot d w u + dot d w v.
Proof. now rewrite !(dot_comm d w), dot_add_left. Qed.

Lemma dot_scale_right d t v w : dot d w (vscale t v) = t * dot d w v.
Proof. now rewrite !(dot_comm d w), dot_scale_left. Qed.

Ltac expand_products := rewrite ?dot_add_left, ?dot_scale_left, ?dot_add_right, ?dot_scale_right.

Lemma squared_length d v square : square = dot d v v -> square >= 0.
Proof. intros ->. induction d; cbn; nra. Qed.

(** The squared length of t·v + w is a quadratic in t that is never negative. *)
Lemma cauchy_schwarz d v w vw vv ww : vw = dot d v w -> vv = dot d v v -> ww = dot d w w -> vw ^ 2 <= vv * ww.
Proof.
  intros mixed first second.
  assert (forall t, t * t * vv + 2 * t * vw + ww >= 0) as quadratic.
  { intros t. apply (squared_length d (vadd (vscale t v) w)). expand_products. rewrite (dot_comm d w v). subst. ring. }
  destruct (squared_length d v vv first) as [positive | zero].
  - specialize (quadratic (- vw / vv)).
    replace (vv * ww) with (vw ^ 2 + vv * (- vw / vv * (- vw / vv) * vv + 2 * (- vw / vv) * vw + ww)) by (field; lra).
    apply Rge_le, (Rmult_le_pos vv) in quadratic; lra.
  - rewrite zero in *. destruct (Req_dec vw 0) as [-> | nonzero]; [lra |].
    specialize (quadratic (- (ww + 1) / (2 * vw))).
    replace (2 * (- (ww + 1) / (2 * vw)) * vw) with (- (ww + 1)) in quadratic by (field; exact nonzero). lra.
Qed.

(* An identity between expanded products. `field` multiplies out fractions such as 1/3, which `ring` cannot. The inverse
   of anything else becomes a variable, so that it need not be shown to exist. *)
Ltac same_polynomial :=
  unfold Rdiv;
  repeat match goal with |- context [/ ?x] =>
    lazymatch x with IZR _ => fail | _ => generalize (/ x); intro end end;
  field || ring.
