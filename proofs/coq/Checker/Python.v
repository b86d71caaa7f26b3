(** Extracts the two checkers as JSON, which to_python.py translates. Integers of all three types become Python's.
    The directives below are trusted. Each gives a Python expression, with its arguments in braces. *)
From Coq Require Import ZArith QArith Extraction.
From Exactann.Checker Require Import Vectors Boxes Walls Rows Scaling Sites Certificate Statement Fans Verify.
From Exactann.Checker Require Import Balls Determinants Meaning Audit.

Extraction Language JSON.

Extract Inductive bool => "bool" [ "(True)" "(False)" ].
Extract Inductive nat => "int" [ "(0)" "({0} + 1)" ].
Extract Inductive positive => "int" [ "(2 * {0} + 1)" "(2 * {0})" "(1)" ].
Extract Inductive Z => "int" [ "(0)" "({0})" "(-{0})" ].

Extract Inlined Constant negb => "(not {0})".
Extract Inlined Constant Bool.eqb => "({0} == {1})".
Extract Inlined Constant Nat.eqb => "({0} == {1})".
Extract Inlined Constant Nat.leb => "({0} <= {1})".
Extract Inlined Constant Nat.ltb => "({0} < {1})".
Extract Inlined Constant Z.eqb => "({0} == {1})".
Extract Inlined Constant Z.leb => "({0} <= {1})".
Extract Inlined Constant Z.ltb => "({0} < {1})".
Extract Inlined Constant Z.of_nat => "({0})".
Extract Inlined Constant Z.opp => "(-{0})".
Extract Inlined Constant Z.add => "({0} + {1})".
Extract Inlined Constant Z.sub => "({0} - {1})".
Extract Inlined Constant Z.mul => "({0} * {1})".
Extract Inlined Constant Z.odd => "({0} & 1 == 1)".
Extract Inlined Constant Z.div2 => "({0} >> 1)".
Extract Inlined Constant Z.min => "(min({0}, {1}))".
Extract Inlined Constant Z.max => "(max({0}, {1}))".
Extract Inlined Constant Z.gcd => "(gcd({0}, {1}))".
Extract Inlined Constant Z.div => "({0} // {1} if {1} else 0)".
Extract Inlined Constant Z.modulo => "({0} % {1} if {1} else {0})".
Extract Inlined Constant Z.pow => "({0} ** {1} if {1} >= 0 else 0)".
Extract Inlined Constant Z.log2 => "(int.bit_length({0}) - 1 if {0} > 0 else 0)".

(** A call costs more in Python than these do. *)
Extraction Inline even rest chosen fst snd Qnum Qden denominator low high exact coarse tiny key numbers.
Extraction Inline above below front back cell ball wall_of znorm2.
Extraction Inline size top scale alpha alpha' places bounds extent rivals rival_tree.
Extraction Inline tangents cap bases singles remainder dimension first eps step records.
Extraction Inline asked_eps asked_step asked_lists allow_containment.
Extraction Inline query left_out asked found distances factor population coordinates index.

Extraction "_build/extracted.json" verify first_wrong.
