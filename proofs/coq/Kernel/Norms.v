(* Euclidean length in d dimensions. A vector is a function of the axis. *)
From Exactann.Kernel Require Export Rounding Arrays.
Open Scope R_scope.

Definition sum (d : Z) (term : Z -> R) := for_range d 0 (fun i total => total + term i).
Definition norm (d : Z) (x : Z -> R) := sqrt (sum d (fun i => x i * x i)).
Definition distance (d : Z) (p q : Z -> R) := norm d (fun i => p i - q i).

Lemma sum_next d term : (0 <= d)%Z -> sum (d + 1) term = sum d term + term d.
Proof. intro D. unfold sum. now rewrite for_range_next. Qed.

Lemma axes_induction (P : Z -> Prop) d : (0 <= d)%Z ->
  P 0%Z -> (forall i, (0 <= i < d)%Z -> P i -> P (i + 1)%Z) -> P d.
Proof. intros D Start Step. now apply (for_range_invariant (fun i _ => P i) d tt (fun _ s => s)); auto. Qed.

Lemma sum_nonnegative d term : (0 <= d)%Z -> (forall i, 0 <= term i) -> 0 <= sum d term.
Proof.
  intros D Terms. pattern d. apply axes_induction; [exact D | apply Rle_refl |].
  intros i [I _] IH. rewrite sum_next by exact I. specialize (Terms i). lra.
Qed.

Lemma sum_affine d a b term : (0 <= d)%Z -> sum d (fun i => a * term i + b) = a * sum d term + IZR d * b.
Proof.
  intro D. pattern d. apply axes_induction; [exact D | cbn; ring |].
  intros i [I _] IH. rewrite !sum_next, IH, plus_IZR by exact I. ring.
Qed.

Lemma norm_nonnegative d x : 0 <= norm d x.
Proof. apply sqrt_pos. Qed.

Lemma norm_squared d x : (0 <= d)%Z -> norm d x * norm d x = sum d (fun i => x i * x i).
Proof. intro D. apply sqrt_sqrt, sum_nonnegative; [exact D | intro; nra]. Qed.

Lemma norm_next d x : (0 <= d)%Z -> norm (d + 1) x * norm (d + 1) x = norm d x * norm d x + Rabs (x d) * Rabs (x d).
Proof. intro D. rewrite !norm_squared, sum_next, <- Rabs_mult, Rabs_pos_eq by (lia || nra). reflexivity. Qed.

Lemma squares_order x y : 0 <= y -> x * x <= y * y -> x <= y.
Proof. nra. Qed.

(* The triangle inequality, in the form that errors on each axis need. *)
Lemma norm_bound d x y factor error : (0 <= d)%Z -> 0 <= factor -> (forall i, 0 <= error i) ->
  (forall i, (0 <= i < d)%Z -> Rabs (x i) <= factor * Rabs (y i) + error i) ->
  norm d x <= factor * norm d y + sum d error.
Proof.
  intros D Factor Errors Axis. pattern d. apply axes_induction; [exact D | unfold norm; cbn; rewrite sqrt_0; lra |].
  intros i I IH. specialize (Axis i I). destruct I as [I _]. rewrite sum_next by exact I.
  pose proof (norm_next i x I) as X. pose proof (norm_next i y I) as Y. pose proof (sum_nonnegative i error I Errors).
  specialize (Errors i). pose proof (norm_nonnegative (i + 1) y).
  assert (Old : norm i y <= norm (i + 1) y) by (apply squares_order; [easy | nra]).
  assert (New : Rabs (y i) <= norm (i + 1) y) by (apply squares_order; [easy | nra]).
  apply (Rmult_le_compat_l (factor * sum i error)) in Old; [| nonnegative].
  apply (Rmult_le_compat_l (factor * error i)) in New; [| nonnegative].
  pose proof (Rmult_le_compat _ _ _ _ (norm_nonnegative _ _) (norm_nonnegative _ _) IH IH).
  pose proof (Rmult_le_compat _ _ _ _ (Rabs_pos _) (Rabs_pos _) Axis Axis).
  assert (0 <= sum i error * error i) by nonnegative. apply (f_equal (Rmult (factor * factor))) in Y.
  apply squares_order; [nonnegative | lra].
Qed.

Lemma axis_within_norm d x axis : (0 <= axis < d)%Z -> Rabs (x axis) <= norm d x.
Proof.
  intros [A Below]. apply squares_order; [apply norm_nonnegative |]. generalize Below. pattern d.
  apply axes_induction; [lia | lia |]. intros i [I _] IH L. rewrite norm_next by exact I.
  destruct (Z.eq_dec axis i) as [-> | Different]; [| specialize (IH ltac:(lia))]; nra.
Qed.

Lemma sum_monotone d a b : (0 <= d)%Z -> (forall i, (0 <= i < d)%Z -> a i <= b i) -> sum d a <= sum d b.
Proof.
  intros D Terms. pattern d. apply axes_induction; [exact D | apply Rle_refl |].
  intros i I IH. rewrite !sum_next by apply I. specialize (Terms i I). lra.
Qed.

Lemma sum_of_sums d a b : (0 <= d)%Z -> sum d (fun i => a i + b i) = sum d a + sum d b.
Proof.
  intro D. pattern d. apply axes_induction; [exact D | cbn; ring |].
  intros i [I _] IH. rewrite !sum_next, IH by exact I. ring.
Qed.
