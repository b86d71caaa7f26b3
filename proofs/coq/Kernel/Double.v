(* What the generated definitions mean by a float: IEEE 754 binary64 as Flocq defines it, rounding to nearest with
   ties to even, with subnormal numbers, signed zeros, infinities and NaN. This file is trusted, and proves nothing. *)
From Coq Require Import Reals ZArith.
From Flocq Require Import Core BinarySingleNaN.

#[global] Instance precision_is_positive : Prec_gt_0 53 := eq_refl.
#[global] Instance precision_is_small : Prec_lt_emax 53 1024 := eq_refl.

Definition binary64 := binary_float 53 1024.

(* mantissa * 2^exponent *)
Definition literal (mantissa exponent : Z) : binary64 := binary_normalize 53 1024 _ _ mode_NE mantissa exponent false.
Definition inf : binary64 := B754_infinity false.
Definition nan : binary64 := B754_nan.

Definition neg (x : binary64) : binary64 := Bopp x.
Definition abs (x : binary64) : binary64 := Babs x.
Definition add (x y : binary64) : binary64 := Bplus mode_NE x y.
Definition sub (x y : binary64) : binary64 := Bminus mode_NE x y.
Definition mul (x y : binary64) : binary64 := Bmult mode_NE x y.
Definition fma (x y z : binary64) : binary64 := Bfma mode_NE x y z.
Definition square_root (x : binary64) : binary64 := Bsqrt mode_NE x.

Definition ltb (x y : binary64) : bool := Bltb x y.
Definition leb (x y : binary64) : bool := Bleb x y.
Definition eqb (x y : binary64) : bool := Beqb x y.
Definition isfinite (x : binary64) : bool := is_finite x.

Definition lesser (x y : binary64) := if ltb x y then x else y.
Definition greater (x y : binary64) := if ltb y x then x else y.
Definition max (x y : binary64) := if ltb x y then y else x.
Definition min (x y : binary64) := if ltb y x then y else x.
Definition ldexp (x : binary64) (exponent : Z) : binary64 := Bldexp mode_NE x exponent.
Definition frexp (x : binary64) : binary64 * Z := Bfrexp x.

(* errorfree.neighbour adds to the bits of x. Proofs use it only where x is finite and not zero. *)
Definition neighbour (x : binary64) (steps : Z) : binary64 :=
  match steps with
  | 1%Z => if Bsign x then Bpred x else Bsucc x
  | (-1)%Z => if Bsign x then Bsucc x else Bpred x
  | _ => nan
  end.

(* The 64 bits of a double, as a signed integer. A NaN has many patterns, and no proof relies on the one given here. *)
Definition bits_of (x : binary64) : Z :=
  (if Bsign x then - 2 ^ 63 else 0) +
  match x with
  | B754_zero _ => 0
  | B754_finite _ mantissa exponent _ => (exponent + 1074) * 2 ^ 52 + Zpos mantissa
  | B754_infinity _ => 2047 * 2 ^ 52
  | B754_nan => 4095 * 2 ^ 51
  end.

Definition from_bits (bits : Z) : binary64 :=
  let unsigned := (bits mod 2 ^ 63)%Z in
  let binade := Z.max 0 (unsigned / 2 ^ 52 - 1) in
  let size := if (unsigned <? 2047 * 2 ^ 52)%Z then literal (unsigned - binade * 2 ^ 52) (binade - 1074) else
              if (unsigned =? 2047 * 2 ^ 52)%Z then inf else nan in
  if (bits <? 0)%Z then neg size else size.

(* Code on lanes is read as one lane. `Qed` hides what the others do, so a proof must allow for either answer. *)
Lemma other_lanes : bool.
Proof. exact false. Qed.
Definition any_lane (condition : bool) := orb condition other_lanes.

(* numbers.round_up: the least double that is at least x. *)
Definition round_up (x : R) : binary64 :=
  let format := FLT_exp (-1074) 53 in
  binary_normalize 53 1024 _ _ mode_UP (Zceil (scaled_mantissa radix2 format x)) (cexp radix2 format x) false.

(* For stating theorems. The value of an infinity or a NaN is 0, so a theorem must say what is finite. *)
Definition finite (x : binary64) : Prop := isfinite x = true.
Definition value (x : binary64) : R := B2R x.

Declare Scope double_scope.
Delimit Scope double_scope with D.
Bind Scope double_scope with binary64.
Notation "- x" := (neg x) : double_scope.
Infix "+" := add : double_scope.
Infix "-" := sub : double_scope.
Infix "*" := mul : double_scope.
Infix "<?" := ltb (at level 70) : double_scope.
Infix "<=?" := leb (at level 70) : double_scope.
Infix "=?" := eqb (at level 70) : double_scope.

(* The generated functions that no theorem names. *)
Create HintDb helpers.
