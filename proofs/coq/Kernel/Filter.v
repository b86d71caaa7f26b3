(* exactann/predicates/signs.py: for every program, a sign that the filter gives is that of the exact value. *)
From Exactann.Kernel Require Export Comparisons Arrays.
From Exactann.Kernel.Generated Require Code.
Open Scope R_scope.

(** One operation. An error that is infinite or NaN says nothing. *)

Definition encloses (computed : binary64 * binary64) (exact : R) :=
  let '(x, error) := computed in
  not_negative error /\ (finite error -> finite x /\ Rabs (exact - value x) <= value error).

Notation padded bound := ((bound + Code.FLOOR) * Code._SLACK)%D (only parsing).

Lemma unit_value : value Code._U = u.
Proof. bound_constant Code._U. Qed.

Lemma slack_value : value Code._SLACK = 1 + 8 * u.
Proof. bound_constant Code._SLACK. Qed.

Lemma floor_is_ample : 0 < 8 * eta <= value Code.FLOOR.
Proof.
  assert (bpow radix2 (-900) <= value Code.FLOOR) by bound_constant Code.FLOOR. relate (-1075)%Z (-900)%Z. lra.
Qed.

Lemma exact_load_encloses x : finite x -> encloses (x, zero) (value x).
Proof. split; [never_negative |]. split; [easy |]. rewrite value_zero. apply Rabs_le. lra. Qed.

Lemma rounded_load_encloses x exact : (finite x -> value x = rnd exact) ->
  encloses (x, padded (Code._U * abs x)) exact.
Proof.
  intro Rounded. split; [never_negative |]. intro Error. to_reals Error. split; [easy |].
  pose proof (rnd_error_by_result exact) as E. rewrite Rabs_minus_sym, <- Rounded in E by easy.
  rewrite unit_value, slack_value. pose proof floor_is_ample. pose proof (Rabs_pos (value x)). bound_roundings. lra.
Qed.

Lemma sum_encloses x x_error X y y_error Y : encloses (x, x_error) X -> encloses (y, y_error) Y ->
  encloses ((x + y)%D, padded (x_error + y_error + Code._U * abs (x + y))) (X + Y).
Proof.
  intros [NX EX] [NY EY]. split; [never_negative |]. intro Error. to_reals Error. split; [easy |].
  destruct EX as [_ EX%Rabs_le_inv], EY as [_ EY%Rabs_le_inv]; try assumption. apply not_negative_value in NX, NY.
  pose proof (rnd_error_by_result (value x + value y)) as E%Rabs_le_inv. set (total := rnd (value x + value y)) in *.
  rewrite unit_value, slack_value. pose proof floor_is_ample. pose proof (Rabs_pos total).
  bound_roundings. apply Rabs_le. lra.
Qed.

Lemma product_encloses x x_error X y y_error Y : encloses (x, x_error) X -> encloses (y, y_error) Y ->
  encloses ((x * y)%D, padded (x_error * (abs y + y_error) + y_error * abs x + Code._U * abs (x * y))) (X * Y).
Proof.
  intros [NX EX] [NY EY]. split; [never_negative |]. intro Error. to_reals Error. split; [easy |].
  destruct EX as [_ EX], EY as [_ EY]; try assumption. apply not_negative_value in NX, NY.
  pose proof (rnd_error_by_result (value x * value y)) as E%Rabs_le_inv. set (product := rnd (value x * value y)) in *.
  assert (Size : Rabs Y <= Rabs (value y) + value y_error) by (pose proof (Rabs_triang_inv Y (value y)); lra).
  pose proof (product_bounds _ _ _ _ EX Size). pose proof (product_bounds _ _ _ _ EY (Rle_refl (Rabs (value x)))).
  destruct (sum_bounds (Rabs (value y)) (value y_error)) as (? & Rounded%(Rmult_le_compat_l _ _ _ NX) & _);
    [auto with representable .. | nonnegative |].
  set (size := rnd (Rabs (value y) + _)) in *.
  rewrite unit_value, slack_value. pose proof floor_is_ample. pose proof (Rabs_pos product).
  bound_roundings. apply Rabs_le. lra.
Qed.

Lemma direction_encloses (forward : bool) y error Y : encloses (y, error) Y ->
  encloses (((if forward then literal 1 0 else - literal 1 0) * y)%D, error) (if forward then Y else - Y).
Proof.
  intros [N E]. split; [exact N |]. intros [F Close%Rabs_le_inv]%E. set (direction := if forward then _ else _).
  assert (One : finite direction) by (destruct forward; [| apply neg_finite]; constant_is_finite).
  assert (Exact : rnd (value direction * value y) = if forward then value y else - value y).
  { unfold direction. destruct forward; rewrite ?value_neg, value_one, <- ?Ropp_mult_distr_l, Rmult_1_l;
      apply rnd_exact; auto with representable. }
  destruct (result_in_range _ _ (mul_result _ _ One F)) as [Product ->]; rewrite Exact.
  - pose proof (capped_finite y F). apply Rabs_lt. destruct forward; lra.
  - split; [exact Product |]. apply Rabs_le. destruct forward; lra.
Qed.

Lemma enclosure_has_sign x error X : encloses (x, error) X ->
  let s := (if (error <? x)%D then 1 else if (x <? - error)%D then -1 else Code.UNSURE)%Z in
  s = Code.UNSURE \/ is_sign s X.
Proof.
  intros [N E]. cbv zeta.
  destruct (error <? x)%D eqn:Above; [| destruct (x <? - error)%D eqn:Below; [| now left]]; right.
  - pose proof (less_is_finite _ _ N Above) as Error. destruct (E Error) as [F Close%Rabs_le_inv].
    revert Above. case ltb_spec; try easy. intros. right. right. split; [easy | lra].
  - assert (Error : finite error).
    { apply not_negative_sign in N.
      destruct (double_cases error) as [F | [-> | [-> | ->]]]; [exact F | | | now vm_compute in N];
        destruct x as [| [] | |]; now vm_compute in Below. }
    destruct (E Error) as [F Close%Rabs_le_inv]. revert Below. case ltb_spec; [easy | now apply neg_finite | | easy].
    rewrite value_neg. intros. left. split; [easy | lra].
Qed.

(** Every program. *)

Lemma surjective_let {A B} (p : A * B) : p = let '(a, b) := p in (a, b).
Proof. now destruct p. Qed.

Lemma pair_of_choices {A} (c : bool) (a b x y : A) :
  (if c then a else x, if c then b else y) = if c then (a, b) else (x, y).
Proof. now destruct c. Qed.

Section Program.
  Variables (steps : array (array Z)) (input : Z -> Z -> R).

  (* A step is (operation, target, a, b). A register has no exact value until a step gives it one. *)
  Definition field (step i : Z) := get (get steps step) i.

  Definition exact_result (registers : Z -> option R) (step : Z) : option R :=
    let '(operation, a, b) := (field step 0, field step 2, field step 3) in
    if ((operation =? Code.LOAD) || (operation =? Code.LOAD_ROUNDED))%Z then Some (input a b) else
    match registers a, registers b with
    | Some x, Some y =>
        if (operation =? Code.ADD)%Z then Some (x + y) else
        if (operation =? Code.SUBTRACT)%Z then Some (x - y) else
        if (operation =? Code.MULTIPLY)%Z then Some (x * y) else None
    | _, _ => None
    end.

  Definition exact_registers (count : Z) : Z -> option R :=
    for_range count (fun _ => None) (fun step registers k =>
      if (k =? field step 1)%Z then exact_result registers step else registers k).

  Definition exact_value := exact_registers (len steps) (field (len steps - 1) 1).

  Variables (sources : array (array (array binary64))) (start row : Z).

  (* A source has a row for each sign wanted, or one row for all. *)
  Definition loaded (a b : Z) :=
    let source := get sources a in get (get source (if (1 <? len source)%Z then start + row else 0)%Z) b.

  (* LOAD reads an input that is a double. LOAD_ROUNDED reads its nearest double, or an infinity. *)
  Definition holds_inputs := forall step, (0 <= step < len steps)%Z ->
    let x := loaded (field step 2) (field step 3) in let exact := input (field step 2) (field step 3) in
    (field step 0 = Code.LOAD -> finite x /\ value x = exact) /\
    (field step 0 = Code.LOAD_ROUNDED -> finite x -> value x = rnd exact).

  Let cell (table : array (array binary64)) k := get (get table k) row.
  Let cells (state : array (array binary64) * array (array binary64)) k := (cell (fst state) k, cell (snd state) k).

  Lemma cell_set table target i x k :
    cell (set table target (set (get table target) i x)) k =
    if ((k =? target) && (row =? i))%Z then x else cell table k.
  Proof. unfold cell. rewrite get_set. now destruct (Z.eqb_spec k target) as [-> |]. Qed.

  (* These prove the two premises of `for_range_store`: what the row's own turn stores, and that other turns miss it. *)
  Ltac own_turn := cbv beta iota zeta delta [cells fst snd]; rewrite !cell_set, Z.eqb_refl, andb_true_r.
  Ltac other_turn Different :=
    cbv beta iota zeta delta [cells fst snd]; now rewrite !cell_set, (proj2 (Z.eqb_neq _ _) Different), andb_false_r.

  Theorem filter_is_right values errors signs X : (0 <= len steps)%Z -> (0 <= row < len signs)%Z ->
    holds_inputs -> exact_value = Some X ->
    let '(_, _, found) := Code._filter_block steps sources start values errors signs in
    get found row = Code.UNSURE \/ is_sign (get found row) X.
  Proof.
    intros Steps Row Inputs Exact. unfold Code._filter_block. inline. set (last := for_range (len steps) _ _).
    assert (Invariant : forall k X, exact_registers (len steps) k = Some X -> encloses (cells last k) X).
    2: { destruct last as [last_values last_errors].
         apply (for_range_row (fun _ => True) (fun s => get s row = Code.UNSURE \/ is_sign (get s row) X)
                  row _ _ _ Row I).
         - intros s _. rewrite get_set, Z.eqb_refl. apply enclosure_has_sign, (Invariant _ _ Exact).
         - intros i s Different%not_eq_sym%Z.eqb_neq. now rewrite get_set, Different. }
    apply (for_range_invariant (fun n state => forall k X, exact_registers n k = Some X -> encloses (cells state k) X));
      [exact Steps | easy |].
    clear last values errors X Exact. intros step [values errors] [Step Below] Before k X.
    unfold exact_registers. rewrite for_range_next by exact Step. fold (exact_registers step).
    specialize (Inputs step (conj Step Below)). unfold exact_result. cbv zeta in Inputs.
    fold (field step 0) (field step 1) (field step 2) (field step 3).
    revert Inputs. generalize (field step 0) (field step 1) (field step 2) (field step 3).
    intros operation target a b [Plain Rounded].
    unfold Code.LOAD, Code.LOAD_ROUNDED, Code.ADD, Code.SUBTRACT, Code.MULTIPLY in *.
    destruct (Z.leb_spec operation 1); [| destruct (Z.eqb_spec operation 4) as [-> |]].
    - (* A load. *)
      set (new_values := for_range _ values _). set (new_errors := for_range _ errors _).
      assert (Values : forall k, cell new_values k = if (k =? target)%Z then loaded a b else cell values k).
      { apply (for_range_store cell row _ _ _ _ _ Row);
          [intros s _ j; own_turn | intros i s j Different; other_turn Different].
        unfold loaded. now destruct (1 <? _)%Z; rewrite ?Z.mul_1_r, ?Z.mul_0_r. }
      unfold cells, fst, snd, new_errors. rewrite Values. erewrite (for_range_store cell row target _ _ _ _ Row);
        [| intros s _ j; now own_turn | intros i s j Different; other_turn Different].
      destruct (k =? target)%Z; [| apply Before]. fold (cell new_values target). rewrite Values, Z.eqb_refl.
      destruct (Z.eqb_spec operation 0) as [[F <-]%Plain | ]; [intros [= <-]; now apply exact_load_encloses |].
      destruct (Z.eqb_spec operation 1) as [E |]; [intros [= <-]; now apply rounded_load_encloses, Rounded |].
      do 2 (destruct (exact_registers step _); [| easy]). now do 3 (case Z.eqb_spec; [lia | intros _]).
    - (* A product. *)
      rewrite <- surjective_let. erewrite (for_range_store cells row target _ _ _ _ Row);
        [| intros [v e] Same j; own_turn | intros i [v e] j Different; other_turn Different].
      2: { injection (Same a) as VA EA. injection (Same b) as VB EB. unfold cell in VA, EA, VB, EB.
      rewrite VA, EA, VB, EB.
           apply pair_of_choices. }
      destruct (k =? target)%Z; [| apply Before].
      destruct (exact_registers step a) eqn:A; [| easy]. destruct (exact_registers step b) eqn:B; [| easy].
      intros [= <-]. apply product_encloses; [apply (Before _ _ A) | apply (Before _ _ B)].
    - (* A sum or a difference. *)
      rewrite <- surjective_let. erewrite (for_range_store cells row target _ _ _ _ Row);
        [| intros [v e] Same j; own_turn | intros i [v e] j Different; other_turn Different].
      2: { injection (Same a) as VA EA. injection (Same b) as VB EB. unfold cell in VA, EA, VB, EB.
      rewrite VA, EA, VB, EB.
           apply pair_of_choices. }
      destruct (k =? target)%Z; [| apply Before]. do 2 (case (Z.eqb_spec operation); [lia | intros _]).
      destruct (exact_registers step a) eqn:A; [| easy]. destruct (exact_registers step b) eqn:B; [| easy].
      pose proof (direction_encloses (operation =? 2)%Z _ _ _ (Before _ _ B)) as Directed.
      pose proof (sum_encloses _ _ _ _ _ _ (Before _ _ A) Directed) as Sum.
      destruct (operation =? 2)%Z; [| destruct (operation =? 3)%Z; [| easy]]; intros [= <-]; exact Sum.
  Qed.
End Program.
