(** Extracts the checker to OCaml. All integers, of type [nat] too, become Zarith's, so none overflows.
    The directives below are trusted, like those of the standard library that they add to. *)
From Coq Require Import ZArith Extraction ExtrOcamlBasic ExtrOcamlNatBigInt ExtrOcamlZBigInt.
From Exactann.Checker Require Import Check.

Extract Inlined Constant Z.leb => "Big_int_Z.le_big_int".
Extract Inlined Constant Z.ltb => "Big_int_Z.lt_big_int".
Extract Inlined Constant Z.gcd => "Big_int_Z.gcd_big_int".
Extract Inlined Constant Nat.leb => "Big_int_Z.le_big_int".
Extract Inlined Constant Nat.eqb => "Big_int_Z.eq_big_int".
Extract Constant Z.of_nat => "fun n -> n".
Extract Constant Z.odd => "Z.is_odd".
Extract Constant Z.div2 => "fun n -> Z.shift_right n 1".

Extraction "_build/proved.ml" check_shard.
