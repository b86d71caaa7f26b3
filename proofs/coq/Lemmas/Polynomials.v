(** The standard library's polynomials, with coefficients m·2^e. These keep constants such as 2^-1075 cheap. *)

From Coq Require Import Reals ZArith List Lia Lra Ring_polynom.
Open Scope R_scope.

Infix "^^" := powerRZ (at level 30) : R_scope.

Record dyadic := Dyadic { mantissa : Z; exponent : Z }.

Definition real (a : dyadic) : R := IZR (mantissa a) * 2 ^^ exponent a.

Definition dzero := Dyadic 0 0.
Definition done := Dyadic 1 0.
Definition dopp a := Dyadic (- mantissa a) (exponent a).

(** The product of integers recurs on its first factor, so that should be the shorter. *)
Definition dmul a b :=
  let (m, n) := (mantissa a, mantissa b) in
  Dyadic (if (Z.abs m <? Z.abs n)%Z then m * n else n * m) (exponent a + exponent b).

Definition add_aligned a b := Dyadic (mantissa a + Z.shiftl (mantissa b) (exponent b - exponent a)) (exponent a).
Definition dadd a b := if (exponent a <=? exponent b)%Z then add_aligned a b else add_aligned b a.
Definition dsub a b := dadd a (dopp b).
Definition deqb a b := (mantissa (dsub a b) =? 0)%Z.
Definition dpositive a := (0 <? mantissa a)%Z.

Lemma real_opp a : real (dopp a) = - real a.
Proof. unfold real; cbn. rewrite opp_IZR. ring. Qed.

Lemma real_mul a b : real (dmul a b) = real a * real b.
Proof. unfold real; cbn. rewrite powerRZ_add by lra. destruct (_ <? _)%Z; rewrite mult_IZR; ring. Qed.

Lemma real_add_aligned a b : (exponent a <= exponent b)%Z -> real (add_aligned a b) = real a + real b.
Proof.
  intros order. unfold real; cbn. rewrite Z.shiftl_mul_pow2, plus_IZR, mult_IZR by lia.
  set (shift := Z.to_nat (exponent b - exponent a)).
  replace (exponent b - exponent a)%Z with (Z.of_nat shift) by lia.
  replace (exponent b) with (Z.of_nat shift + exponent a)%Z by lia.
  rewrite powerRZ_add, <- pow_IZR, pow_powerRZ by lra. ring.
Qed.

Lemma real_add a b : real (dadd a b) = real a + real b.
Proof. unfold dadd. destruct (Z.leb_spec (exponent a) (exponent b)); rewrite real_add_aligned by lia; ring. Qed.

Lemma real_sub a b : real (dsub a b) = real a - real b.
Proof. unfold dsub. rewrite real_add, real_opp. ring. Qed.

Lemma real_eq a b : deqb a b = true -> real a = real b.
Proof.
  intros zero%Z.eqb_eq. apply Rminus_diag_uniq. rewrite <- real_sub. unfold real. rewrite zero. ring.
Qed.

Lemma real_positive a : dpositive a = true -> real a > 0.
Proof. intros sign%Z.ltb_lt. apply Rmult_lt_0_compat; [now apply IZR_lt | apply powerRZ_lt; lra]. Qed.

Lemma real_morphism : ring_morph 0 1 Rplus Rmult Rminus Ropp eq dzero done dadd dmul dsub dopp deqb real.
Proof. split; auto using real_add, real_sub, real_mul, real_opp, real_eq; unfold real; cbn; ring. Qed.

Definition polynomial := Pol dyadic.
Definition constant (a : dyadic) : polynomial := Pc a.
Definition variable : positive -> polynomial := mk_X dzero done.
Definition padd : polynomial -> polynomial -> polynomial := Padd dzero dadd deqb.
Definition pmul : polynomial -> polynomial -> polynomial := Pmul dzero done dadd dmul deqb.
Definition popp : polynomial -> polynomial := Popp dopp.
Definition pzero := constant dzero.
Definition pone := constant done.
Definition same (p q : polynomial) : bool := Peq deqb (padd p (popp q)) pzero.

Fixpoint ppow (p : polynomial) (n : nat) : polynomial :=
  match n with O => pone | S n => pmul p (ppow p n) end.

(** A polynomial's value, when the variables 1, 2, … have the values in a list. *)
Definition value : list R -> polynomial -> R := Pphi 0 Rplus Rmult real.

Section Values.
  Let equivalence := Eqsth R.
  Let extensional := Eq_ext Rplus Rmult Ropp.
  Let laws := Rth_ARth equivalence extensional RTheory.
  Variable point : list R.

  Lemma value_constant a : value point (constant a) = real a.
  Proof. reflexivity. Qed.

  Lemma value_zero : value point pzero = 0.
  Proof. apply (morph0 real_morphism). Qed.

  Lemma value_one : value point pone = 1.
  Proof. apply (morph1 real_morphism). Qed.

  Lemma value_variable i : value point (variable i) = BinList.nth 0 i point.
  Proof. symmetry. apply (mkX_ok equivalence extensional laws real_morphism). Qed.

  Lemma value_add p q : value point (padd p q) = value point p + value point q.
  Proof. apply (Padd_ok equivalence extensional laws real_morphism). Qed.

  Lemma value_mul p q : value point (pmul p q) = value point p * value point q.
  Proof. apply (Pmul_ok equivalence extensional laws real_morphism). Qed.

  Lemma value_opp p : value point (popp p) = - value point p.
  Proof. apply (Popp_ok equivalence extensional laws real_morphism). Qed.

  Lemma value_pow p n : value point (ppow p n) = value point p ^ n.
  Proof. induction n as [| n IH]; cbn [ppow pow]; [apply value_one | now rewrite value_mul, IH]. Qed.

  Lemma same_value p q : same p q = true -> value point p = value point q.
  Proof.
    intros test. pose proof (Peq_ok equivalence extensional real_morphism _ _ test point) as zero.
    change (value point (padd p (popp q)) = value point pzero) in zero.
    rewrite value_add, value_opp, value_zero in zero. lra.
  Qed.
End Values.

#[export] Hint Rewrite value_zero value_one value_constant value_variable value_add value_mul value_opp value_pow
  : value.

(** How a certificate writes a polynomial: each term is a coefficient and a list of variables. *)
Inductive monomial := M (m e : Z) (variables : list positive).

Definition of_monomial '(M m e variables) := fold_right (fun i => pmul (variable i)) (constant (Dyadic m e)) variables.
Definition of_monomials : list monomial -> polynomial := fold_right (fun term => padd (of_monomial term)) pzero.
