(** Determinants in integers, with no division: keep all the minors of the rows so far, and add one row at a time.
    For d + 1 rows that is about [2 ^ d * d] products, and fans have few dimensions. *)
From Exactann.Checker Require Import Vectors Determinants.

(** An alternating form in the rows still to come. [Split a b] has the terms that use the next column in [a]. *)
Inductive minors := Zero | Scalar (z : Z) | Split (with_column without_column : minors).

Fixpoint meaning (column : nat) (m : minors) (rows : list vector) : R :=
  match m with
  | Zero => 0
  | Scalar z => IZR z * no_rows rows
  | Split a b => expansion (coordinate column) (meaning (S column) a) rows + meaning (S column) b rows
  end.

Fixpoint determinant (size : nat) : minors :=
  match size with O => Scalar 1 | S size => Split (determinant size) Zero end.

Lemma determinant_meaning size : forall i rows, meaning i (determinant size) rows = det (seq i size) rows.
Proof.
  induction size as [|size IH]; intros i rows; simpl; [ring|].
  rewrite (expansion_scale _ 1 (det (seq (S i) size))); [|intro; rewrite IH]; ring.
Qed.

Fixpoint add_scalar (z : Z) (m : minors) : minors :=
  match m with Zero => Scalar z | Scalar y => Scalar (z + y) | Split a b => Split a (add_scalar z b) end.

Lemma add_scalar_meaning z m : forall i rows, meaning i (add_scalar z m) rows = IZR z * no_rows rows + meaning i m rows.
Proof. induction m as [|y|a _ b IH]; intros i rows; simpl; rewrite ?plus_IZR, ?IH; ring. Qed.

(** [c * m + sum] *)
Fixpoint add_multiple (c : Z) (m sum : minors) : minors :=
  match m with
  | Zero => sum
  | Scalar z => add_scalar (c * z) sum
  | Split a b =>
      match sum with
      | Split a' b' => Split (add_multiple c a a') (add_multiple c b b')
      | _ => Split (add_multiple c a Zero) (add_multiple c b sum)
      end
  end.

Lemma add_multiple_meaning c m : forall sum i rows,
  meaning i (add_multiple c m sum) rows = IZR c * meaning i m rows + meaning i sum rows.
Proof.
  induction m as [|z|a IHa b IHb]; intros sum i rows; simpl; [ring | rewrite add_scalar_meaning, mult_IZR; ring |].
  assert (Terms : forall a', expansion (coordinate i) (meaning (S i) (add_multiple c a a')) rows =
    IZR c * expansion (coordinate i) (meaning (S i) a) rows + 1 * expansion (coordinate i) (meaning (S i) a') rows).
  { intro. apply expansion_minors. intro. rewrite IHa. ring. }
  destruct sum; simpl; rewrite Terms, IHb, ?(expansion_zero _ (meaning _ Zero)) by reflexivity; simpl; ring.
Qed.

(** [Split], keeping the tree small. *)
Definition join (a b : minors) : minors :=
  match a, b with Zero, (Zero | Scalar _) => b | _, _ => Split a b end.

Lemma join_meaning a b i rows : meaning i (join a b) rows = meaning i (Split a b) rows.
Proof. destruct a, b; try reflexivity; simpl; rewrite expansion_zero by reflexivity; ring. Qed.

(** Supplies the next row, or its negative. *)
Fixpoint supply (positive : bool) (row : zvector) (m : minors) : minors :=
  match m with
  | Split a b =>
      let entry := hd 0%Z row in
      join (supply (negb positive) (tl row) a)
           (add_multiple (if positive then entry else - entry)%Z a (supply positive (tl row) b))
  | _ => Zero
  end.

Lemma tl_skipn {A} i (l : list A) : tl (skipn i l) = skipn (S i) l.
Proof. revert l. induction i as [|i IH]; intros [|a l]; try reflexivity. apply IH. Qed.

Lemma hd_skipn i row : IZR (hd 0%Z (skipn i row)) = coordinate i (real row).
Proof. revert row. induction i as [|i IH]; intros [|a row]; try reflexivity. apply IH. Qed.

Lemma supply_meaning row m : forall positive i rows,
  meaning i (supply positive (skipn i row) m) rows = sign positive * meaning i m (real row :: rows).
Proof.
  induction m as [|z|a IHa b IHb]; intros positive i rows; [simpl; ring ..|].
  cbn [supply]. rewrite join_meaning, tl_skipn. cbn [meaning expansion]. rewrite add_multiple_meaning, IHb.
  rewrite (expansion_scale _ _ _ _ _ (IHa (negb positive) (S i))), <- hd_skipn.
  destruct positive; rewrite ?opp_IZR; simpl; ring.
Qed.

Fixpoint scalar (m : minors) : Z := match m with Zero => 0 | Scalar z => z | Split _ b => scalar b end.

Lemma scalar_meaning m : forall i, meaning i m [] = IZR (scalar m).
Proof. induction m as [|z|a _ b IH]; intro i; simpl; rewrite ?IH; ring. Qed.

(** The coefficients of a form that waits for one more row. *)
Fixpoint coefficients (m : minors) : zvector :=
  match m with Split a b => scalar a :: coefficients b | _ => [] end.

Lemma coefficients_meaning m f : forall i, meaning i m [f] = dot (skipn i f) (real (coefficients m)).
Proof.
  induction m as [|z|a _ b IH]; intro i; cbn [coefficients]; [simpl; rewrite dot_nil_r; ring ..|].
  rewrite real_cons, dot_skipn, <- IH. simpl. rewrite scalar_meaning. ring.
Qed.

(** The cross product of all rows but the last of a square matrix. [top] is [determinant size]. *)
Definition cross (top : minors) (rows : list zvector) : zvector :=
  coefficients (fold_left (fun m row => supply true row m) rows top).

Theorem cross_spec size rows f : dot f (real (cross (determinant size) rows)) = det (seq 0 size) (map real rows ++ [f]).
Proof.
  unfold cross. rewrite <- (coefficients_meaning _ f 0), <- determinant_meaning. generalize (determinant size).
  induction rows as [|row rows IH]; intro m; [reflexivity|]. simpl.
  rewrite IH, (supply_meaning row m true 0). simpl. ring.
Qed.

(** * The same, written out for fans in two and three dimensions, where it is several times as quick *)

Record five := Five { x1 : Z; x2 : Z; x3 : Z; x4 : Z; x5 : Z }.

Definition five_of (row : zvector) : five :=
  match row with
  | a :: b :: c :: d :: more => Five a b c d (match more with e :: _ => e | [] => 0 end)
  | _ => Five (nth 0 row 0) (nth 1 row 0) (nth 2 row 0) 0 0
  end%Z.

Definition cross_of_three (a b c : five) : zvector :=
  (let '(Five a1 a2 a3 a4 _, Five b1 b2 b3 b4 _, Five c1 c2 c3 c4 _) := (a, b, c) in
   let m12 := a1 * b2 - a2 * b1 in let m13 := a1 * b3 - a3 * b1 in let m14 := a1 * b4 - a4 * b1 in
   let m23 := a2 * b3 - a3 * b2 in let m24 := a2 * b4 - a4 * b2 in let m34 := a3 * b4 - a4 * b3 in
   [c3 * m24 - c2 * m34 - c4 * m23; c1 * m34 - c3 * m14 + c4 * m13;
    c2 * m14 - c1 * m24 - c4 * m12; c1 * m23 - c2 * m13 + c3 * m12])%Z.

Definition cross_of_four (a b c d : five) : zvector :=
  (let '(Five a1 a2 a3 a4 a5, Five b1 b2 b3 b4 b5, Five c1 c2 c3 c4 c5, Five d1 d2 d3 d4 d5) := (a, b, c, d) in
   let m12 := a1 * b2 - a2 * b1 in let m13 := a1 * b3 - a3 * b1 in let m14 := a1 * b4 - a4 * b1 in
   let m15 := a1 * b5 - a5 * b1 in let m23 := a2 * b3 - a3 * b2 in let m24 := a2 * b4 - a4 * b2 in
   let m25 := a2 * b5 - a5 * b2 in let m34 := a3 * b4 - a4 * b3 in let m35 := a3 * b5 - a5 * b3 in
   let m45 := a4 * b5 - a5 * b4 in
   let m123 := c1 * m23 - c2 * m13 + c3 * m12 in let m124 := c1 * m24 - c2 * m14 + c4 * m12 in
   let m125 := c1 * m25 - c2 * m15 + c5 * m12 in let m134 := c1 * m34 - c3 * m14 + c4 * m13 in
   let m135 := c1 * m35 - c3 * m15 + c5 * m13 in let m145 := c1 * m45 - c4 * m15 + c5 * m14 in
   let m234 := c2 * m34 - c3 * m24 + c4 * m23 in let m235 := c2 * m35 - c3 * m25 + c5 * m23 in
   let m245 := c2 * m45 - c4 * m25 + c5 * m24 in let m345 := c3 * m45 - c4 * m35 + c5 * m34 in
   [d3 * m245 - d2 * m345 - d4 * m235 + d5 * m234; d1 * m345 - d3 * m145 + d4 * m135 - d5 * m134;
    d2 * m145 - d1 * m245 - d4 * m125 + d5 * m124; d1 * m235 - d2 * m135 + d3 * m125 - d5 * m123;
    d2 * m134 - d1 * m234 - d3 * m124 + d4 * m123])%Z.

Definition quick_cross (size : nat) (top : minors) (rows : list zvector) : zvector :=
  match rows with
  | [a; b; c] => if (size =? 4)%nat then cross_of_three (five_of a) (five_of b) (five_of c) else cross top rows
  | [a; b; c; d] =>
      if (size =? 5)%nat then cross_of_four (five_of a) (five_of b) (five_of c) (five_of d) else cross top rows
  | _ => cross top rows
  end.

Lemma five_of_eq row : five_of row =
  (Five (hd 0 row) (hd 0 (tl row)) (hd 0 (tl (tl row))) (hd 0 (tl (tl (tl row)))) (hd 0 (tl (tl (tl (tl row))))))%Z.
Proof. now destruct row as [|? [|? [|? [|? [|]]]]]. Qed.

Lemma quick_cross_eq size rows : quick_cross size (determinant size) rows = cross (determinant size) rows.
Proof.
  destruct rows as [|a [|b [|c [|d [|]]]]]; try reflexivity; unfold quick_cross;
    (destruct (size =? _)%nat eqn:Size; [apply Nat.eqb_eq in Size as -> | reflexivity]);
    rewrite !five_of_eq; cbv -[Z.add Z.sub Z.mul Z.opp hd tl]; repeat (apply (f_equal2 cons); [ring|]); reflexivity.
Qed.
