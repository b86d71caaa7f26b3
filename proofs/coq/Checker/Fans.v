(** The rules for any fan, and what they give: each linear form is least at a vertex.

    A lifted point is stored as [y :: w :: q]. The format has q first, which changes all orientations alike. *)
From Exactann.Checker Require Import Vectors Tables Determinants Minors Bases Walls.

Definition height : zvector := [1; 1]%Z.  (* the form y + w *)
Definition holds (row : zvector) (x : vector) : Prop := 0 <= dot (real row) x.

Section Fan.
Variables (size : nat) (top : minors) (rows : table zvector).

(** What else is required of each vertex. *)
Variable good : zvector -> bool.

(** The orientation of a basis, if it has one and its vertex is good. *)
Definition test_basis (basis : list Z) : option bool :=
  match lookup_all rows basis with
  | None => None
  | Some matrix =>
      let v := quick_cross size top matrix in
      let det := zdot height v in
      if (det =? 0)%Z || negb (length v =? size)%nat then None
      else if (0 <? det)%Z then (if good v then Some true else None)
      else if good (ztimes (-1) v) then Some false else None
  end.

Record sides := { front : list wall; back : list wall }.

Definition add_wall (orientation : bool) (walls : sides) (k : pick Z) : sides :=
  if eqb orientation (even k) then {| front := wall_of (rest k) :: front walls; back := back walls |}
  else {| front := front walls; back := wall_of (rest k) :: back walls |}.

Fixpoint test_bases (bases : list (list Z)) (walls : sides) : bool :=
  match bases with
  | [] => same_walls (front walls) (back walls)
  | basis :: bases =>
      match test_basis basis with
      | None => false
      | Some orientation => test_bases bases (fold_left (add_wall orientation) (picks basis) walls)
      end
  end.

Definition test_fan (bases : list (list Z)) : bool :=
  match bases with [] => false | _ => test_bases bases {| front := []; back := [] |} end.

(** * The walls *)

Definition on (is_front : bool) (walls : sides) := if is_front then front walls else back walls.

Definition has_wall (bases : list (list Z)) (is_front : bool) (a : wall) :=
  exists basis orientation k, In basis bases /\ test_basis basis = Some orientation /\
    In k (picks basis) /\ eqb orientation (even k) = is_front /\ wall_of (rest k) = a.

Lemma add_walls_spec orientation ks is_front a : forall walls,
  In a (on is_front (fold_left (add_wall orientation) ks walls)) <->
  In a (on is_front walls) \/ exists k, In k ks /\ eqb orientation (even k) = is_front /\ wall_of (rest k) = a.
Proof.
  induction ks as [|k ks IH]; intro walls; simpl; [split; [auto | now intros [|(? & [] & _)]]|]. rewrite IH.
  assert (One : In a (on is_front (add_wall orientation walls k)) <->
                In a (on is_front walls) \/ eqb orientation (even k) = is_front /\ wall_of (rest k) = a).
  { unfold add_wall. destruct (eqb orientation (even k)), is_front; simpl; intuition discriminate. }
  rewrite One. clear. split.
  - intros [[|] | (j & ? & ?)]; eauto.
  - intros [|(j & [<-|] & ?)]; eauto.
Qed.

Lemma test_bases_spec bases : forall walls, test_bases bases walls = true ->
  (forall basis, In basis bases -> exists orientation, test_basis basis = Some orientation) /\
  exists all, same_walls (front all) (back all) = true /\
    forall is_front a, In a (on is_front all) <-> In a (on is_front walls) \/ has_wall bases is_front a.
Proof.
  induction bases as [|basis bases IH]; simpl; intros walls Passed.
  - split; [easy|]. exists walls. split; [exact Passed|]. split; [auto | now intros [|(? & ? & ? & [] & _)]].
  - destruct (test_basis basis) as [orientation|] eqn:Tested; [|easy].
    destruct (IH _ Passed) as (Each & all & Same & Members). split; [intros b [<-|]; eauto|].
    exists all. split; [exact Same|]. intros is_front a. rewrite Members, add_walls_spec. split.
    + intros [[|(k & ?)] | (b & o & k & ? & ?)];
        [now left | right; exists basis, orientation, k | right; exists b, o, k]; simpl; auto.
    + intros [|(b & o & k & [<-|] & Tested' & ?)]; [auto | | right; exists b, o, k; auto].
      replace o with orientation in * by congruence. eauto.
Qed.

Lemma other_side bases is_front a : test_bases bases {| front := []; back := [] |} = true ->
  has_wall bases is_front a -> exists b, has_wall bases (negb is_front) b /\ numbers b = numbers a.
Proof.
  intros (_ & all & [Forth Back]%same_walls_sound & Members)%test_bases_spec Has.
  assert (Across : among (on is_front all) (on (negb is_front) all)) by now destruct is_front.
  destruct (Across a) as (b & [Empty | Has']%Members & Same); [apply Members; auto | now destruct is_front | eauto].
Qed.

(** * The vertices *)

Hypothesis top_spec : top = determinant size.

Let columns := seq 0 size.
Definition row_at (i : Z) : vector := match lookup rows i with Some row => real row | None => [] end.

Lemma test_basis_spec basis orientation : test_basis basis = Some orientation ->
  exists v, good v = true /\ length v = size /\ 0 < dot (real height) (real v) /\
    forall f, det columns (map row_at basis ++ [f]) = sign orientation * dot f (real v).
Proof.
  unfold test_basis. destruct (lookup_all rows basis) as [matrix|] eqn:Found; [|easy].
  assert (map row_at basis = map real matrix) as ->.
  { apply lookup_all_spec in Found. unfold row_at.
    induction Found as [|i row ? ? Entry _ IH]; simpl; now rewrite ?Entry, ?IH. }
  pose proof (cross_spec size matrix) as Cross. rewrite <- quick_cross_eq, <- top_spec in Cross.
  set (v := quick_cross size top matrix) in *.
  cbv zeta. destruct (Z.eqb_spec (zdot height v) 0), (Nat.eqb_spec (length v) size); try easy. cbn [orb negb].
  destruct (Z.ltb_spec 0 (zdot height v)) as [Sign | Sign]; destruct (good _) eqn:Good; intros [= <-].
  - exists v. repeat split; auto; [rewrite <- real_dot; now apply IZR_lt|]. intro. rewrite Cross. simpl sign.
    now ring_simplify.
  - assert (Negative : IZR (zdot height v) < 0) by (apply IZR_lt; lia). rewrite real_dot in Negative.
    exists (ztimes (-1) v). rewrite <- length_real, real_times, length_times, length_real, dot_times_r.
    repeat split; auto; [lra|]. intro. rewrite dot_times_r, Cross. unfold columns. simpl sign. ring.
Qed.

Lemma oriented basis orientation : test_basis basis = Some orientation ->
  0 < sign orientation * volume columns (real height) (map row_at basis).
Proof.
  intros (v & _ & _ & Positive & Det)%test_basis_spec. unfold volume. rewrite Det.
  destruct orientation; simpl sign; lra.
Qed.

Lemma side_sign basis orientation k : test_basis basis = Some orientation -> In k (picks basis) ->
  0 < sign (eqb orientation (even k)) * side columns (real height) (map_pick row_at k).
Proof.
  intros Sign%oriented Pick. rewrite (side_volume _ _ (map row_at basis)) by (rewrite picks_map; now apply in_map).
  cbn [even map_pick]. destruct orientation, (even k); simpl sign in *; lra.
Qed.

Lemma fan_spans bases f : test_fan bases = true -> exists basis orientation, test_basis basis = Some orientation /\
  forall g, linear columns g -> g (real height) = 0 -> (forall r, In r (map row_at basis) -> 0 <= g r) -> 0 <= g f.
Proof.
  intro Fan. assert (bases <> [] /\ test_bases bases {| front := []; back := [] |} = true) as [Nonempty Passed]
    by now destruct bases.
  destruct (test_bases_spec _ _ Passed) as [Each _].
  destruct (some_basis_spans columns (real height) (map (map row_at) bases)) with (f := f)
    as (matrix & (basis & <- & [orientation Tested]%Each)%in_map_iff & Spans); [| | |eauto].
  - now intros Empty%map_eq_nil.
  - intros matrix (basis & <- & [orientation Sign%oriented]%Each)%in_map_iff Zero. rewrite Zero in Sign. lra.
  - intros matrix k' (basis & <- & Listed)%in_map_iff. rewrite picks_map. intros (k & <- & Pick)%in_map_iff.
    destruct (Each basis Listed) as [orientation Tested].
    destruct (other_side bases (eqb orientation (even k)) (wall_of (rest k)) Passed)
      as (b & (other & orientation' & j & Listed' & Tested' & Pick' & Opposite & <-) & Same);
      [now exists basis, orientation, k|].
    exists (map row_at other), (map_pick row_at j). rewrite picks_map. repeat split; try now apply in_map.
    + simpl in *. now rewrite Same.
    + pose proof (side_sign _ _ _ Tested Pick) as Here. pose proof (side_sign _ _ _ Tested' Pick') as There.
      rewrite Opposite in There. destruct (eqb orientation (even k)); simpl sign in *; nra.
Qed.

(** Where y + w = 1, a linear form [f] is no more at some good vertex than at a point [x] that obeys the rows. *)
Theorem least_at_vertex bases x f : test_fan bases = true -> length x = size -> 0 < dot (real height) x ->
  (forall i row, lookup rows i = Some row -> holds row x) ->
  exists v, good v = true /\ length v = size /\ 0 < dot (real height) (real v) /\
    dot f (real v) * dot (real height) x <= dot f x * dot (real height) (real v).
Proof.
  intros Fan Length Above Feasible.
  destruct (fan_spans bases f Fan)
    as (basis & orientation & (v & Good & Length' & Above' & Det)%test_basis_spec & Spans).
  exists v. repeat split; auto. set (hx := dot (real height) x) in *. set (hv := dot (real height) (real v)) in *.
  enough (0 <= hv * dot f x + - hx * dot f (real v)) by lra.
  apply (Spans (fun r => hv * dot r x + - hx * dot r (real v))).
  - eapply linear_sum; [apply (dot_linear size x) | apply (dot_linear size (real v)) | reflexivity];
      rewrite ?length_real; lia.
  - fold hx hv. ring.
  - intros r Member. specialize (Det r). rewrite repeated_last_row in Det by auto using det_alternating.
    assert (dot r (real v) = 0) as -> by (destruct orientation; simpl sign in Det; lra).
    assert (0 <= dot r x); [|nra]. apply in_map_iff in Member as (i & <- & _). unfold row_at.
    destruct (lookup rows i) eqn:Entry; [now apply (Feasible i) | simpl; lra].
Qed.
End Fan.
