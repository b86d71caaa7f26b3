(** Determinants, by expansion along a column: they alternate, are linear in a row, and obey Cramer's rule. *)
From Exactann.Checker Require Import Vectors.

(** * Taking one row out *)

Record pick (A : Type) := Pick { even : bool; chosen : A; rest : list A }.
Arguments Pick {A}. Arguments even {A}. Arguments chosen {A}. Arguments rest {A}.

(** Each way to take one row out, with the parity of its position. *)
Fixpoint picks {A} (rows : list A) : list (pick A) :=
  match rows with
  | [] => []
  | r :: rows => Pick true r rows :: map (fun k => Pick (negb (even k)) (chosen k) (r :: rest k)) (picks rows)
  end.

Definition sign (positive : bool) : R := if positive then 1 else -1.

Lemma sign_negb b : sign (negb b) = - sign b.
Proof. destruct b; simpl; lra. Qed.

Lemma pick_members {A} (rows : list A) k : In k (picks rows) -> forall r, In r rows <-> chosen k = r \/ In r (rest k).
Proof.
  revert k. induction rows as [|a rows IH]; [easy|].
  intros k [<- | (j & <- & Member)%in_map_iff] r; simpl; [|rewrite (IH j Member)]; tauto.
Qed.

Lemma pick_exists {A} (rows : list A) r : In r rows -> exists k, In k (picks rows) /\ chosen k = r.
Proof.
  induction rows as [|a rows IH]; [easy|]. intros [<- | (k & Member & <-)%IH].
  - eexists. split; [now left | reflexivity].
  - eexists. split; [right; apply in_map, Member | reflexivity].
Qed.

Definition map_pick {A B} (f : A -> B) k := Pick (even k) (f (chosen k)) (map f (rest k)).

Lemma picks_map {A B} (f : A -> B) rows : picks (map f rows) = map (map_pick f) (picks rows).
Proof. induction rows as [|a rows IH]; simpl; [|rewrite IH, !map_map]; reflexivity. Qed.

(** * Expansion along a column *)

(** The sum over the picks of [sign * column chosen * minor rest]. *)
Fixpoint expansion (column : vector -> R) (minor : list vector -> R) (rows : list vector) : R :=
  match rows with
  | [] => 0
  | r :: rows => column r * minor rows - expansion column (fun rest => minor (r :: rest)) rows
  end.

Lemma expansion_minors g a F b G H rows : (forall l, H l = a * F l + b * G l) ->
  expansion g H rows = a * expansion g F rows + b * expansion g G rows.
Proof.
  revert F G H. induction rows as [|r rows IH]; intros F G H Sum; simpl; [ring|].
  rewrite Sum, (IH (fun l => F (r :: l)) (fun l => G (r :: l))) by auto. ring.
Qed.

Lemma expansion_scale g a F H rows : (forall l, H l = a * F l) -> expansion g H rows = a * expansion g F rows.
Proof. intro Scaled. rewrite (expansion_minors g a F 0 F); [|intro; rewrite Scaled]; ring. Qed.

Lemma expansion_zero g F rows : (forall l, F l = 0) -> expansion g F rows = 0.
Proof. intro Zero. rewrite (expansion_scale g 0 F); [|intro; rewrite Zero]; ring. Qed.

Lemma expansion_columns a g b h k F rows : (forall r, k r = a * g r + b * h r) ->
  expansion k F rows = a * expansion g F rows + b * expansion h F rows.
Proof. intro Sum. revert F. induction rows as [|r rows IH]; intro F; simpl; [|rewrite Sum, IH]; ring. Qed.

Lemma expansion_anticommutes g h F rows : expansion g (expansion h F) rows = - expansion h (expansion g F) rows.
Proof.
  revert F. induction rows as [|r rows IH]; intro F; simpl; [ring|]. set (F' := fun l => F (r :: l)).
  rewrite (expansion_minors g (h r) F (-1) (expansion h F') (fun l => h r * F l - _)) by (intro; ring).
  rewrite (expansion_minors h (g r) F (-1) (expansion g F') (fun l => g r * F l - _)) by (intro; ring).
  rewrite IH. ring.
Qed.

Lemma expansion_last g F rows last : g last = 0 ->
  expansion g F (rows ++ [last]) = expansion g (fun l => F (l ++ [last])) rows.
Proof.
  intro Zero. revert F. induction rows as [|r rows IH]; intro F; simpl; [rewrite Zero; ring | now rewrite IH].
Qed.

Lemma expansion_nonneg g F rows c :
  (forall k, In k (picks rows) -> 0 <= c * sign (even k) * g (chosen k) * F (rest k)) -> 0 <= c * expansion g F rows.
Proof.
  revert F c. induction rows as [|r rows IH]; intros F c Terms; simpl; [lra|].
  pose proof (Terms _ (or_introl eq_refl)) as First. simpl in First.
  enough (0 <= - c * expansion g (fun l => F (r :: l)) rows) by lra.
  apply IH. intros k Member. specialize (Terms _ (or_intror (in_map _ _ _ Member))).
  simpl in Terms. rewrite sign_negb in Terms. lra.
Qed.

(** * Alternation *)

Definition alternating (F : list vector -> R) :=
  forall before a b after, F (before ++ a :: b :: after) = - F (before ++ b :: a :: after).

Lemma alternating_tail F r : alternating F -> alternating (fun l => F (r :: l)).
Proof. intros Swap before. apply (Swap (r :: before)). Qed.

Lemma expansion_alternating g F : alternating F -> alternating (expansion g F).
Proof.
  intros Swap before a b after. revert F Swap. induction before as [|r before IH]; intros F Swap; simpl.
  - rewrite (expansion_scale g (-1) (fun l => F (b :: a :: l)) (fun l => F (a :: b :: l))); [ring|].
    intro l. pose proof (Swap [] a b l). simpl in *. lra.
  - rewrite Swap, IH by now apply alternating_tail. ring.
Qed.

Lemma pick_to_front F rows k : alternating F -> In k (picks rows) -> F (chosen k :: rest k) = sign (even k) * F rows.
Proof.
  revert F k. induction rows as [|r rows IH]; [easy|].
  intros F k Swap [<- | (j & <- & Member)%in_map_iff]; simpl; [ring|].
  pose proof (IH _ j (alternating_tail F r Swap) Member). pose proof (Swap [] r (chosen j) (rest j)).
  simpl in *. rewrite sign_negb. lra.
Qed.

Lemma repeated_row F r rows : alternating F -> In r rows -> F (r :: rows) = 0.
Proof.
  intros Swap (k & Member & <-)%pick_exists.
  pose proof (pick_to_front _ rows k (alternating_tail F (chosen k) Swap) Member).
  pose proof (Swap [] (chosen k) (chosen k) (rest k)). simpl in *. destruct (even k); simpl in *; lra.
Qed.

Lemma repeated_last_row F r rows : alternating F -> In r rows -> F (rows ++ [r]) = 0.
Proof.
  revert F. induction rows as [|a rows IH]; [easy|]. intros F Swap [-> | Member].
  - apply repeated_row; [exact Swap | apply in_elt].
  - apply (IH _ (alternating_tail F a Swap) Member).
Qed.

(** * Determinants *)

Definition coordinate (i : nat) (r : vector) : R := nth i r 0.
Definition no_rows (rows : list vector) : R := match rows with [] => 1 | _ => 0 end.

(** The determinant of the given columns of the rows. It is 0 unless the matrix is square. *)
Fixpoint det (columns : list nat) : list vector -> R :=
  match columns with [] => no_rows | i :: columns => expansion (coordinate i) (det columns) end.

Lemma det_alternating columns : alternating (det columns).
Proof. induction columns; [intros [|] ? ? ?; simpl; lra | now apply expansion_alternating]. Qed.

(** The linear forms in the given coordinates. *)
Inductive linear (columns : list nat) : (vector -> R) -> Prop :=
| linear_zero g : (forall r, g r = 0) -> linear columns g
| linear_coordinate i : In i columns -> linear columns (coordinate i)
| linear_sum a g b h k :
    linear columns g -> linear columns h -> (forall r, k r = a * g r + b * h r) -> linear columns k.

Lemma linear_scale columns a g k : linear columns g -> (forall r, k r = a * g r) -> linear columns k.
Proof. intros Linear Scaled. apply (linear_sum _ a g 0 g); auto. intro. rewrite Scaled. ring. Qed.

Lemma coordinate_plus i x y : coordinate i (plus x y) = coordinate i x + coordinate i y.
Proof. unfold coordinate. revert x y. induction i as [|i IH]; intros [|a x] [|b y]; simpl; try apply IH; ring. Qed.

Lemma coordinate_times i t x : coordinate i (times t x) = t * coordinate i x.
Proof. unfold coordinate. revert x. induction i as [|i IH]; intros [|a x]; simpl; try apply IH; ring. Qed.

Lemma linear_plus columns g x y : linear columns g -> g (plus x y) = g x + g y.
Proof.
  induction 1 as [g Zero | | a g b h k _ G _ H Sum];
    [rewrite !Zero | rewrite coordinate_plus | rewrite !Sum, G, H]; ring.
Qed.

Lemma linear_times columns g t x : linear columns g -> g (times t x) = t * g x.
Proof.
  induction 1 as [g Zero | | a g b h k _ G _ H Sum];
    [rewrite !Zero | rewrite coordinate_times | rewrite !Sum, G, H]; ring.
Qed.

Lemma dot_skipn i r a x : dot (skipn i r) (a :: x) = a * coordinate i r + dot (skipn (S i) r) x.
Proof. unfold coordinate. revert r. induction i as [|i IH]; intros [|b r]; try apply IH; simpl; ring. Qed.

Lemma dot_linear n x : (length x <= n)%nat -> linear (seq 0 n) (fun r => dot r x).
Proof.
  enough (Shifted : forall i, (i + length x <= n)%nat -> linear (seq 0 n) (fun r => dot (skipn i r) x))
    by apply (Shifted 0%nat).
  induction x as [|a x IH]; intros i Short; [apply linear_zero; intro; apply dot_nil_r|]. simpl in Short.
  apply (linear_sum _ a (coordinate i) 1 (fun r => dot (skipn (S i) r) x)).
  - apply linear_coordinate, in_seq. lia.
  - apply IH. lia.
  - intro. rewrite dot_skipn. ring.
Qed.

Lemma expansion_linear columns g rows : forall F : vector -> list vector -> R,
  (forall l, linear columns (fun r => F r l)) -> linear columns (fun r => expansion g (F r) rows).
Proof.
  induction rows as [|a rows IH]; intros F Linear; [now apply linear_zero|].
  apply (linear_sum _ (g a) (fun r => F r rows) (-1) (fun r => expansion g (fun l => F r (a :: l)) rows)); auto.
  intro. simpl. ring.
Qed.

Lemma det_linear all columns : incl columns all -> forall rows, linear all (fun r => det columns (r :: rows)).
Proof.
  induction columns as [|i columns IH]; intros Among rows; [now apply linear_zero|].
  apply incl_cons_inv in Among as [First Among].
  apply (linear_sum _ (det columns rows) (coordinate i)
                      (-1) (fun r => expansion (coordinate i) (fun l => det columns (r :: l)) rows)).
  - now apply linear_coordinate.
  - apply expansion_linear. auto.
  - intro. simpl. ring.
Qed.

Lemma repeated_column i columns : In i columns -> forall rows, det (i :: columns) rows = 0.
Proof.
  induction columns as [|j columns IH]; [easy|]. intros Member rows. cbn [det].
  pose proof (expansion_anticommutes (coordinate i) (coordinate j) (det columns) rows) as Swap.
  destruct Member as [-> | Member]; [lra|].
  rewrite Swap, expansion_zero; [lra | exact (IH Member)].
Qed.

(** Cramer's rule: with one row more than there are columns, the minors give a relation among the rows. *)
Theorem cramer columns g rows : linear columns g -> expansion g (det columns) rows = 0.
Proof.
  induction 1 as [g Zero | i Member | a g b h k _ G _ H Sum].
  - rewrite (expansion_columns 0 g 0 g); [|intro; rewrite Zero]; ring.
  - now apply repeated_column.
  - rewrite (expansion_columns a g b h), G, H by exact Sum. ring.
Qed.
