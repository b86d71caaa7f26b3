(** Extracts the two checkers to OCaml. All integers, of type [nat] too, become Zarith's, so none overflows.
    The directives below are trusted, like those of the standard library that they add to. *)
From Coq Require Import ZArith Extraction ExtrOcamlBasic ExtrOcamlNatBigInt ExtrOcamlZBigInt.
From Exactann.Checker Require Import Verify Audit.

Extract Inlined Constant Z.leb => "Big_int_Z.le_big_int".
Extract Inlined Constant Z.ltb => "Big_int_Z.lt_big_int".
Extract Inlined Constant Z.gcd => "Big_int_Z.gcd_big_int".
Extract Inlined Constant Nat.leb => "Big_int_Z.le_big_int".
Extract Inlined Constant Nat.eqb => "Big_int_Z.eq_big_int".
Extract Constant Z.of_nat => "fun n -> n".
Extract Constant Z.odd => "Z.is_odd".
Extract Constant Z.div2 => "fun n -> Z.shift_right n 1".
Extract Constant Z.log2 => "fun n -> Z.of_int (if Z.sign n > 0 then Z.log2 n else 0)".
Extract Constant Z.pow => "fun n e -> if Z.sign e < 0 then Z.zero else Z.pow n (Z.to_int e)".

Extraction "_build/proved.ml" verify first_wrong.
