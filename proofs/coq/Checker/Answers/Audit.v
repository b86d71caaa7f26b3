(** The checker of answers, and its theorem. It needs no witness: it builds its own tree. *)
From Coq Require Import QArith Qreals.
From Exactann.Checker Require Import Vectors Tables Scaling Statement Check Meaning Ranks Tree Doubles.
Local Open Scope Z_scope.

(** * The checker *)

(** What the tests of all answers share. The points are multiplied by [factor], which makes them integers. *)
Record cloud := { factor : Z; population : Z; coordinates : table zvector; index : kdtree }.

Definition ceiling (top bottom : Z) : Z := - (- top / bottom).

(** The least scaled squared distance that is outside the ball. *)
Definition ball_reach (factor : Z) (closed : bool) (r : Q) : Z :=
  let top := Qnum r * factor * factor in if closed then top / denominator r + 1 else ceiling top (denominator r).

(** A neighbour is an index with its scaled squared distance. One that beats [x] is below its reach and its limit. *)
Definition rank_reach (rule : ranking) (x : Z * Z) : Z :=
  match rule with
  | Within eps =>
      let sum := denominator eps + Qnum eps in ceiling (snd x * denominator eps * denominator eps) (sum * sum)
  | ByIndex => snd x + 1
  end.
Definition rank_key (n : Z) (rule : ranking) (x : Z * Z) : Z :=
  match rule with Within _ => snd x | ByIndex => snd x * n + fst x end.
Definition rank_limit n rule x : Z := match rule with Within _ => rank_reach rule x | ByIndex => rank_key n rule x end.
Definition sensible (rule : ranking) : bool := match rule with Within eps => 0 <=? Qnum eps | ByIndex => true end.

Definition test_distance (factor square : Z) (r : reported) : bool :=
  match r with
  | RoundedUp x => rounds_up square (factor * factor) x
  | SquareBetween lower upper =>
      (ball_reach factor false lower <=? square) &&
      match upper with Some bound => square <? ball_reach factor true bound | None => true end
  end.

Fixpoint test_distances (factor : Z) (neighbours : list (Z * Z)) (l : list reported) : bool :=
  match neighbours, l with
  | x :: neighbours, r :: l => test_distance factor (snd x) r && test_distances factor neighbours l
  | [], [] => true
  | _, _ => false
  end.

Definition is_candidate (n skipped i : Z) : bool := (0 <=? i) && (i <? n) && negb (i =? skipped).

Definition test_answer (c : cloud) (a : answer) : bool :=
  let n := population c in
  let q := scaled (factor c) (query a) in
  let measure i := (i, match lookup (coordinates c) i with Some p => zdistance2 q p | None => 0 end) in
  let neighbours := long_map measure (found a) in
  let count := long_length (found a) in
  let has_all := (if is_candidate n (-1) (left_out a) then n - 1 else n) <=? Z.of_nat count in
  forallb (is_candidate n (left_out a)) (found a) && distinct (found a) &&
  match distances a with Some l => test_distances (factor c) neighbours l | None => true end &&
  match asked a with
  | Nearest k rule =>
      sensible rule && ((count =? k)%nat || (count <? k)%nat && has_all) &&
      let reach := fold_left (fun reach x => Z.max reach (rank_reach rule x)) neighbours 0 in
      let near := gather q (left_out a) reach (index c) [] in
      few_below (long_map (rank_limit n rule) neighbours) (long_map (rank_key n rule) near)
  | Ball closed (Some r) =>
      let reach := ball_reach (factor c) closed r in
      forallb (fun x => snd x <? reach) neighbours &&
      (long_length (gather q (left_out a) reach (index c) []) <=? count)%nat
  | Ball _ None => has_all
  end.

Definition cloud_of (factor : Z) (points : list (list Q)) : cloud :=
  let whole := long_map (scaled factor) points in
  {| factor := factor; population := Z.of_nat (long_length points);
     coordinates := table_of whole; index := kdtree_of whole |}.

Fixpoint first_failure (test : answer -> bool) (answers : list answer) (position : nat) : option nat :=
  match answers with
  | [] => None
  | a :: answers => if test a then first_failure test answers (S position) else Some position
  end.

(** The position of the first answer that is not accepted. *)
Definition first_wrong (points : list (list Q)) (answers : list answer) : option nat :=
  let factor := fold_left (fun factor a => clear_denominators factor (query a)) answers (common_denominator points) in
  let d := length (hd (hd [] (long_map query answers)) points) in
  let fits p := (length p =? d)%nat && clears factor p in
  let points_fit := (0 <? factor) && forallb fits points in
  let c := cloud_of factor points in
  first_failure (fun a => points_fit && fits (query a) && test_answer c a) answers O.

(** * Integers and reals *)

Lemma below_ceiling x top bottom : 0 < bottom -> x < ceiling top bottom <-> x * bottom < top.
Proof. unfold ceiling. intro. Z.div_mod_to_equations. nia. Qed.

Lemma ball_reach_spec factor (closed : bool) r square (x : R) :
  0 < factor -> (IZR square = IZR (factor * factor) * x)%R ->
  square < ball_reach factor closed r <-> if closed then (x <= Q2R r)%R else (x < Q2R r)%R.
Proof.
  intros Factor Square. assert (Bottom : 0 < denominator r) by reflexivity.
  assert (Scale : (0 < IZR (factor * factor * denominator r))%R) by (apply IZR_lt; nia).
  assert (Left : (IZR (square * denominator r) = IZR (factor * factor * denominator r) * x)%R)
    by (rewrite !(mult_IZR _ (denominator r)), Square; ring).
  assert (Right : (IZR (Qnum r * factor * factor) = IZR (factor * factor * denominator r) * Q2R r)%R).
  { unfold Q2R, denominator. rewrite !mult_IZR. field. now apply not_0_IZR. }
  unfold ball_reach. destruct closed.
  - transitivity (square * denominator r <= Qnum r * factor * factor).
    + clear - Bottom. generalize (Qnum r * factor * factor). intro. Z.div_mod_to_equations. nia.
    + rewrite <- Z.leb_le, leb_real, Left, Right. clear - Scale. split; intro; nra.
  - rewrite below_ceiling, <- Z.ltb_lt, ltb_real, Left, Right by exact Bottom. clear - Scale. split; intro; nra.
Qed.

Lemma pigeonhole n l : NoDup l -> (forall i, In i l -> 0 <= i < Z.of_nat n) -> (length l <= n)%nat.
Proof.
  intros Distinct Range. rewrite <- (seq_length n 0), <- (map_length Z.of_nat).
  apply NoDup_incl_length; [exact Distinct|]. intros i ?%Range. apply in_map_iff. exists (Z.to_nat i). rewrite in_seq.
  lia.
Qed.

Lemma greatest {A} (f : A -> Z) x l :
  forall start, f x <= start \/ In x l -> f x <= fold_left (fun m y => Z.max m (f y)) l start.
Proof.
  induction l as [|y l IH]; intros start Either; [now destruct Either|]. apply IH.
  destruct Either as [|[->|]]; auto; lia.
Qed.

Lemma length_filter_map {A B} (f : A -> B) test l :
  length (filter test (map f l)) = length (filter (fun x => test (f x)) l).
Proof. induction l; simpl; [|destruct test; simpl]; congruence. Qed.

(** * One answer *)

Section Answer.
Variables (points : list (list Q)) (a : answer) (scale : Z).
Hypotheses (positive : 0 < scale) (query_clears : clears scale (query a) = true).
Hypothesis points_fit : forall p, In p points -> length p = length (query a) /\ clears scale p = true.

Let n := Z.of_nat (length points).
Let q := scaled scale (query a).
Let whole := map (scaled scale) points.
Let point i := nth (Z.to_nat i) points [].
Let square i := zdistance2 q (scaled scale (point i)).
Let neighbour i := (i, square i).
Notation candidate := (candidate points a).
Notation dist := (dist points a).

Lemma whole_has i : candidate i -> nth_error whole (Z.to_nat i) = Some (scaled scale (point i)).
Proof. intros [? _]. apply map_nth_error, nth_error_nth'. lia. Qed.

Lemma square_spec i : candidate i -> (IZR (square i) = IZR (scale * scale) * dist i ^ 2)%R.
Proof.
  intros [? _]. destruct (points_fit (point i)) as [Length Clears]; [apply nth_In; lia|].
  unfold square, q, Meaning.dist. fold (point i).
  rewrite real_distance2, !real_scaled, square_distance_norm2, pow2_sqrt, mult_IZR
    by (rewrite ?map_length; auto using norm2_nonneg).
  expand. ring.
Qed.

Lemma inside_spec closed r i :
  candidate i -> inside points a closed (Some r) i <-> square i < ball_reach scale closed r.
Proof. intros Square%square_spec. symmetry. now apply ball_reach_spec. Qed.

Lemma gathered reach i :
  candidate i -> square i < reach -> In (neighbour i) (gather q (left_out a) reach (kdtree_of whole) []).
Proof. intros Candidate ?. apply gather_complete; auto using whole_has; apply Candidate. Qed.

Lemma beats_spec rule b i : sensible rule = true -> candidate b -> candidate i -> beats points a rule b i ->
  square b < rank_reach rule (neighbour i) /\ rank_key n rule (neighbour b) < rank_limit n rule (neighbour i).
Proof.
  intros Sensible B I. pose proof (square_spec b B) as SquareB. pose proof (square_spec i I) as SquareI.
  assert (Nonneg : (0 <= dist b)%R) by apply sqrt_pos.
  assert (Scale : (0 < IZR (scale * scale))%R) by (apply IZR_lt; nia).
  destruct rule as [eps|]; cbn [beats rank_limit rank_reach rank_key neighbour fst snd].
  - intro Beats. apply Z.leb_le in Sensible. assert (Bottom : 0 < denominator eps) by reflexivity.
    rewrite below_ceiling by nia. enough (Both : forall P : Prop, P -> P /\ P); [apply Both, lt_IZR | tauto].
    assert (Sum : (IZR (denominator eps + Qnum eps) = IZR (denominator eps) * (1 + Q2R eps))%R).
    { unfold Q2R, denominator. rewrite plus_IZR. field. now apply not_0_IZR. }
    apply weight_of_spec in Sensible as [Eps _]. apply IZR_lt in Bottom.
    rewrite !mult_IZR, Sum, SquareB, SquareI.
    assert (Squared : (((1 + Q2R eps) * dist b) ^ 2 < dist i ^ 2)%R)
      by (assert (0 <= (1 + Q2R eps) * dist b)%R by nra; nra).
    apply (Rmult_lt_compat_l (IZR (scale * scale) * (IZR (denominator eps) * IZR (denominator eps)))) in Squared;
      [lra|].
    apply Rmult_lt_0_compat; nra.
  - destruct B as [B _], I as [I _]. fold n in B, I. intros [Nearer | [Tied Earlier]].
    + assert (square b < square i) by (apply lt_IZR; rewrite SquareB, SquareI; apply Rmult_lt_compat_l; nra). nia.
    + assert (square b = square i) by (apply eq_IZR; congruence). nia.
Qed.

Lemma distances_sound indices : Forall candidate indices ->
  forall l, test_distances scale (map neighbour indices) l = true -> Forall2 (agrees points a) indices l.
Proof.
  induction 1 as [|i indices Candidate _ IH]; intros [|r l]; try easy.
  intros [First Rest%IH]%andb_true_iff. constructor; [|exact Rest]. destruct r as [x | lower upper].
  - intro y.
    apply (rounds_up_sound (square i) (scale * scale)); [nia | apply sqrt_pos | now apply square_spec | exact First].
  - apply andb_true_iff in First as [Lower%Z.leb_le Upper]. split.
    + apply Rnot_lt_le. intros Less%(inside_spec false); auto. simpl in Lower, Less. lia.
    + destruct upper; [now apply inside_spec, Z.ltb_lt | easy].
Qed.

Lemma all_are_found b : NoDup (found a) -> Forall candidate (found a) ->
  ((if is_candidate n (-1) (left_out a) then n - 1 else n) <=? Z.of_nat (length (found a))) = true ->
  candidate b -> In b (found a).
Proof.
  rewrite Forall_forall. unfold Meaning.candidate, is_candidate, n. intros Distinct Each Count%Z.leb_le Candidate.
  destruct (in_dec Z.eq_dec b (found a)); [easy | exfalso]. destruct (_ && _) eqn:Skips.
  - enough (length (left_out a :: b :: found a) <= length points)%nat by (cbn [length] in *; lia).
    apply pigeonhole; [repeat constructor; auto; intros [|?%Each] | intros i [|[|?%Each]]]; lia.
  - enough (length (b :: found a) <= length points)%nat by (cbn [length] in *; lia).
    apply pigeonhole; [now constructor | intros i [|?%Each]; lia].
Qed.

Lemma test_answer_sound : test_answer (cloud_of scale points) a = true -> right points a.
Proof.
  unfold test_answer, cloud_of. cbn [factor population coordinates index].
  rewrite !long_map_eq, !long_length_eq. fold n q whole.
  intros [[[Range Distinct%distinct_sound]%andb_true_iff Distances]%andb_true_iff Asked]%andb_true_iff.
  assert (Each : forall i, In i (found a) -> candidate i).
  { rewrite forallb_forall in Range. intros i ?%Range. unfold is_candidate, Meaning.candidate in *. lia. }
  pose proof (proj2 (Forall_forall _ _) Each) as All.
  rewrite (map_ext_in _ neighbour (found a)) in Distances, Asked.
  2, 3: intros i I%Each; now rewrite <- (Z2Nat.id i), lookup_nth, whole_has, Z2Nat.id by apply I.
  repeat split; auto;
    [apply Forall_forall, points_fit | intros l Given; rewrite Given in *; now apply distances_sound |].
  destruct (asked a) as [k rule | closed [r|]].
  - apply andb_true_iff in Asked as [[Sensible Count]%andb_true_iff Few]. split.
    + apply orb_true_iff in Count as [?%Nat.eqb_eq | [?%Nat.ltb_lt ?]%andb_true_iff]; auto using all_are_found.
    + intros rank i rivals Rank Different Rivals. rewrite !long_map_eq in Few.
      eapply Nat.le_trans; [|eapply (few_below_sound _ _ _ _ Few); do 2 apply map_nth_error; exact Rank].
      rewrite length_filter_map, <- (map_length fst). apply NoDup_incl_length; [exact Different|].
      apply nth_error_In in Rank. intros b [B [Near Key]%beats_spec]%Rivals; auto.
      apply (in_map fst _ (neighbour b)), filter_In. split; [apply gathered; auto | now apply Z.ltb_lt].
      eapply Z.lt_le_trans; [exact Near | apply greatest; auto using in_map].
  - apply andb_true_iff in Asked as [Inside Count%Nat.leb_le]. rewrite forallb_forall in Inside.
    assert (Near : forall i, In i (found a) -> square i < ball_reach scale closed r).
    { intros i ?%(in_map neighbour)%Inside. now apply Z.ltb_lt. }
    intros b B. rewrite inside_spec by exact B. split; [apply Near | intro].
    rewrite long_length_eq, <- (map_length fst) in Count. apply (NoDup_length_incl Distinct Count).
    + intros i ?. apply (in_map fst _ (neighbour i)), gathered; auto.
    + now apply (in_map fst _ (neighbour b)), gathered.
  - intros b B. split; [easy | auto using all_are_found].
Qed.
End Answer.

Lemma first_failure_none test answers : forall position,
  first_failure test answers position = None -> forall a, In a answers -> test a = true.
Proof.
  induction answers as [|b answers IH]; [easy|]. simpl. destruct (test b) eqn:Passed; [|easy].
  intros position Rest a [<-|]; eauto.
Qed.

Theorem audit_sound : forall points answers, first_wrong points answers = None -> Forall (right points) answers.
Proof.
  intros points answers Accepted. apply Forall_forall. intros a Passed%(first_failure_none _ _ _ Accepted).
  rewrite !andb_true_iff, Z.ltb_lt, Nat.eqb_eq, forallb_forall in Passed.
  destruct Passed as [[[Positive Fit] [Length Clears]] Passed]. apply test_answer_sound in Passed; auto.
  intros p [?%Nat.eqb_eq ?]%Fit%andb_true_iff. split; congruence.
Qed.
