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
