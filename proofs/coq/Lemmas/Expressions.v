(** The expressions and relations of the lemma language, and how they become polynomials. *)

From Coq Require Import Reals ZArith List Lra.
From Exactann.Lemmas Require Import Polynomials Identities.
Import ListNotations.
Open Scope R_scope.

Inductive expression :=
| Int (n : Z)
| Scaled (m e : Z)
| Var (i : positive)
| Neg (a : expression)
| Pow (a : expression) (n : nat)
| Add (a b : expression)
| Sub (a b : expression)
| Mul (a b : expression)
| Div (a b : expression).

Fixpoint eval (point : list R) x : R :=
  match x with
  | Int n => IZR n
  | Scaled m e => IZR m * 2 ^^ e
  | Var i => BinList.nth 0 i point
  | Neg a => - eval point a
  | Pow a n => eval point a ^ n
  | Add a b => eval point a + eval point b
  | Sub a b => eval point a - eval point b
  | Mul a b => eval point a * eval point b
  | Div a b => eval point a / eval point b
  end.

Inductive sign := Less | AtMost | Equal | Unequal | AtLeast | Greater.

Definition compares s : R -> R -> Prop :=
  match s with
  | Less => Rlt | AtMost => Rle | Equal => eq | Unequal => fun a b => a <> b | AtLeast => Rge | Greater => Rgt
  end.

(** The facts that together say that [p] compares so with 0. *)
Definition facts_of s p :=
  match s with
  | Less => [Fact (popp p) true]
  | AtMost => [Fact (popp p) false]
  | Equal => [Fact p false; Fact (popp p) false]
  | Unequal => [Fact (pmul p p) true]
  | AtLeast => [Fact p false]
  | Greater => [Fact p true]
  end.

Lemma facts_of_sound point s p a b scale :
  scale > 0 -> value point p = (a - b) * scale -> Forall (true_at point) (facts_of s p) <-> compares s a b.
Proof.
  intros positive gap.
  assert (a < b /\ value point p < 0 \/ a = b /\ value point p = 0 \/ a > b /\ value point p > 0) as signs
    by (destruct (Rtotal_order a b) as [| [|]]; [left | right; left | right; right]; split; nra).
  clear gap positive.
  destruct s; cbn [facts_of compares]; rewrite !Forall_cons_iff, Forall_nil_iff; unfold true_at; cbn [side strict];
    autorewrite with value; intuition nra.
Qed.

Record quotient := Quotient { top : polynomial; bottom : polynomial }.

Definition qneg p := Quotient (popp (top p)) (bottom p).
Definition qinv p := Quotient (bottom p) (top p).
Definition qpow p n := Quotient (ppow (top p) n) (ppow (bottom p) n).
Definition qmul p q := Quotient (pmul (top p) (top q)) (pmul (bottom p) (bottom q)).
Definition qadd p q :=
  if same (bottom p) (bottom q) then Quotient (padd (top p) (top q)) (bottom p)
  else Quotient (padd (pmul (top p) (bottom q)) (pmul (top q) (bottom p))) (pmul (bottom p) (bottom q)).

(** An expression as one quotient, with nothing cancelled. *)
Fixpoint cleared x : quotient :=
  match x with
  | Int n => Quotient (constant (Dyadic n 0)) pone
  | Scaled m e => Quotient (constant (Dyadic m e)) pone
  | Var i => Quotient (variable i) pone
  | Neg a => qneg (cleared a)
  | Pow a n => qpow (cleared a) n
  | Add a b => qadd (cleared a) (cleared b)
  | Sub a b => qadd (cleared a) (qneg (cleared b))
  | Mul a b => qmul (cleared a) (cleared b)
  | Div a b => qmul (cleared a) (qinv (cleared b))
  end.

Definition is_nonzero (nonzero : list polynomial) (p : polynomial) : bool :=
  match p with
  | Ring_polynom.Pc a => orb (dpositive a) (dpositive (dopp a))
  | _ => existsb (same p) nonzero
  end.

(** Whether the numerator of each divisor is a number other than 0, or is on the list. *)
Fixpoint defined nonzero x : bool :=
  match x with
  | Int _ | Scaled _ _ | Var _ => true
  | Neg a | Pow a _ => defined nonzero a
  | Add a b | Sub a b | Mul a b => defined nonzero a && defined nonzero b
  | Div a b => defined nonzero a && defined nonzero b && is_nonzero nonzero (top (cleared b))
  end.

Section Soundness.
  Variables (point : list R) (nonzero : list polynomial).
  Hypothesis all_nonzero : Forall (fun p => value point p <> 0) nonzero.

  Definition stands_for q r := value point (bottom q) <> 0 /\ value point (top q) = r * value point (bottom q).

  Lemma is_nonzero_sound p : is_nonzero nonzero p = true -> value point p <> 0.
  Proof.
    assert (existsb (same p) nonzero = true -> value point p <> 0) as listed.
    { intros (q & member & ->%(same_value point))%existsb_exists. now apply (proj1 (Forall_forall _ _) all_nonzero). }
    destruct p as [a | |]; try exact listed. change (value point _) with (real a).
    intros [sign%real_positive | sign%real_positive]%Bool.orb_prop; rewrite ?real_opp in sign; lra.
  Qed.

  Lemma qneg_sound p r : stands_for p r -> stands_for (qneg p) (- r).
  Proof. intros [below above]. split; cbn [qneg top bottom]; [easy | rewrite value_opp, above; ring]. Qed.

  Lemma qinv_sound p r : stands_for p r -> value point (top p) <> 0 -> stands_for (qinv p) (/ r).
  Proof.
    intros [below above] divisor. split; cbn [qinv top bottom]; [easy |].
    rewrite above in *. field. intros ->. lra.
  Qed.

  Lemma qpow_sound p r n : stands_for p r -> stands_for (qpow p n) (r ^ n).
  Proof.
    intros [below above]. split; cbn [qpow top bottom]; rewrite !value_pow.
    - now apply pow_nonzero.
    - now rewrite above, Rpow_mult_distr.
  Qed.

  Lemma qmul_sound p q r s : stands_for p r -> stands_for q s -> stands_for (qmul p q) (r * s).
  Proof.
    intros [? above_p] [? above_q]. split; cbn [qmul top bottom]; rewrite !value_mul.
    - now apply Rmult_integral_contrapositive.
    - rewrite above_p, above_q. ring.
  Qed.

  Lemma qadd_sound p q r s : stands_for p r -> stands_for q s -> stands_for (qadd p q) (r + s).
  Proof.
    intros [? above_p] [? above_q]. unfold qadd.
    destruct same eqn:shared; split; cbn [top bottom]; autorewrite with value; rewrite ?above_p, ?above_q.
    - assumption.
    - rewrite (same_value point _ _ shared). ring.
    - now apply Rmult_integral_contrapositive.
    - ring.
  Qed.

  Lemma cleared_sound x : defined nonzero x = true -> stands_for (cleared x) (eval point x).
  Proof.
    induction x; cbn [defined cleared eval]; rewrite ?Bool.andb_true_iff; unfold Rminus, Rdiv.
    1-3: split; cbn [top bottom]; autorewrite with value; unfold real; cbn [mantissa exponent]; rewrite ?powerRZ_O; lra.
    all: intuition auto using qneg_sound, qinv_sound, qpow_sound, qmul_sound, qadd_sound, is_nonzero_sound.
  Qed.
End Soundness.
