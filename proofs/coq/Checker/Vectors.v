(** Vectors are lists, read as if they went on with zeros. So few lemmas need to speak of lengths.
    The checker computes with integers, and its meaning is given in reals. *)
From Coq Require Export Reals ZArith List Bool Lra Lia.
Export ListNotations.
Open Scope R_scope.

(** * Real vectors *)

Definition vector := list R.

Fixpoint dot (x y : vector) : R :=
  match x, y with a :: x, b :: y => a * b + dot x y | _, _ => 0 end.

Fixpoint plus (x y : vector) : vector :=
  match x, y with a :: x, b :: y => a + b :: plus x y | [], _ => y | _, [] => x end.

Definition times (c : R) (x : vector) : vector := map (Rmult c) x.
Definition minus (x y : vector) : vector := plus x (times (-1) y).
Definition norm2 (x : vector) : R := dot x x.

Lemma dot_comm x y : dot x y = dot y x.
Proof. revert y. induction x as [|a x IH]; intros [|b y]; simpl; try rewrite IH; ring. Qed.

Lemma dot_nil_r x : dot x [] = 0.
Proof. now destruct x. Qed.

Lemma dot_plus_l x y z : dot (plus x y) z = dot x z + dot y z.
Proof. revert y z. induction x as [|a x IH]; intros [|b y] [|c z]; simpl; try rewrite IH; ring. Qed.

Lemma dot_times_l c x y : dot (times c x) y = c * dot x y.
Proof. revert y. induction x as [|a x IH]; intros [|b y]; simpl; try rewrite IH; ring. Qed.

Lemma dot_plus_r x y z : dot z (plus x y) = dot z x + dot z y.
Proof. rewrite !(dot_comm z). apply dot_plus_l. Qed.

Lemma dot_times_r c x y : dot y (times c x) = c * dot y x.
Proof. rewrite !(dot_comm y). apply dot_times_l. Qed.

(** Multiplies out every inner product. *)
Ltac expand :=
  unfold norm2, minus in *;
  repeat rewrite ?dot_plus_l, ?dot_plus_r, ?dot_times_l, ?dot_times_r in *.

Lemma norm2_nonneg x : 0 <= norm2 x.
Proof. unfold norm2. induction x; simpl; nra. Qed.

Lemma norm2_zero x : norm2 x = 0 -> forall y, dot y x = 0.
Proof.
  induction x as [|a x IH]; intros Zero [|b y]; try reflexivity.
  pose proof (norm2_nonneg x). unfold norm2 in *. simpl in *.
  assert (a = 0) as -> by nra. rewrite IH; lra.
Qed.

Lemma norm2_minus x y : norm2 (minus x y) = norm2 x - 2 * dot x y + norm2 y.
Proof. expand. rewrite (dot_comm y x). ring. Qed.

Lemma norm2_times c x : norm2 (times c x) = c * c * norm2 x.
Proof. expand. ring. Qed.

(** The square of [a x - b y]. *)
Lemma gram a x b y : 0 <= a * a * norm2 x - 2 * a * b * dot x y + b * b * norm2 y.
Proof.
  pose proof (norm2_nonneg (minus (times a x) (times b y))) as Square.
  rewrite norm2_minus in Square. expand. lra.
Qed.

Lemma length_plus x y : length (plus x y) = Nat.max (length x) (length y).
Proof. revert y. induction x as [|a x IH]; intros [|b y]; simpl; auto. Qed.

Lemma length_times c x : length (times c x) = length x.
Proof. apply map_length. Qed.

(** * Integer vectors *)

Definition zvector := list Z.
Definition real (x : zvector) : vector := map IZR x.

Fixpoint zdot (x y : zvector) : Z :=
  match x, y with a :: x, b :: y => a * b + zdot x y | _, _ => 0 end%Z.

Fixpoint zplus (x y : zvector) : zvector :=
  match x, y with a :: x, b :: y => (a + b)%Z :: zplus x y | [], _ => y | _, [] => x end.

Fixpoint ztimes (c : Z) (x : zvector) : zvector :=
  match x with a :: x => (c * a)%Z :: ztimes c x | [] => [] end.

Definition zminus (x y : zvector) : zvector := zplus x (ztimes (-1) y).
Definition znorm2 (x : zvector) : Z := zdot x x.

Fixpoint zsame (x y : zvector) : bool :=
  match x, y with a :: x, b :: y => (a =? b)%Z && zsame x y | [], [] => true | _, _ => false end.

Lemma zsame_eq x y : zsame x y = true -> x = y.
Proof.
  revert y. induction x as [|a x IH]; intros [|b y]; try easy.
  simpl. now intros [->%Z.eqb_eq ->%IH]%andb_true_iff.
Qed.

Lemma real_dot x y : IZR (zdot x y) = dot (real x) (real y).
Proof. revert y. induction x as [|a x IH]; intros [|b y]; simpl; auto. now rewrite plus_IZR, mult_IZR, IH. Qed.

Lemma real_norm2 x : IZR (znorm2 x) = norm2 (real x).
Proof. apply real_dot. Qed.

Lemma real_plus x y : real (zplus x y) = plus (real x) (real y).
Proof. revert y. induction x as [|a x IH]; intros [|b y]; simpl; auto. now rewrite plus_IZR, IH. Qed.

Lemma real_times c x : real (ztimes c x) = times (IZR c) (real x).
Proof. induction x as [|a x IH]; simpl; auto. now rewrite mult_IZR, IH. Qed.

Lemma real_minus x y : real (zminus x y) = minus (real x) (real y).
Proof. unfold zminus. now rewrite real_plus, real_times. Qed.

Lemma real_cons a x : real (a :: x) = IZR a :: real x.
Proof. reflexivity. Qed.

Lemma length_real x : length (real x) = length x.
Proof. apply map_length. Qed.

(** [autorewrite with real] moves a computation from the integers to the reals. *)
#[export] Hint Rewrite plus_IZR minus_IZR mult_IZR opp_IZR
  real_dot real_norm2 real_plus real_times real_minus real_cons : real.

Lemma leb_real a b : (a <=? b)%Z = true <-> IZR a <= IZR b.
Proof. rewrite Z.leb_le. split; [apply IZR_le | apply le_IZR]. Qed.

Lemma ltb_real a b : (a <? b)%Z = true <-> IZR a < IZR b.
Proof. rewrite Z.ltb_lt. split; [apply IZR_lt | apply lt_IZR]. Qed.

(** [znorm2 (zminus x y)], without building the difference. *)
Fixpoint zdistance2 (x y : zvector) : Z :=
  match x, y with
  | a :: x, b :: y => let gap := a - b in gap * gap + zdistance2 x y
  | [], rest | rest, [] => znorm2 rest
  end%Z.

Lemma real_distance2 x : forall y, IZR (zdistance2 x y) = norm2 (minus (real x) (real y)).
Proof.
  induction x as [|a x IH]; intros [|b y]; cbn [zdistance2]; autorewrite with real; rewrite ?IH, !norm2_minus;
    unfold norm2; simpl; ring.
Qed.
