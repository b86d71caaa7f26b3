(* What the generated definitions mean by arrays and loops. The definitions are trusted; the lemmas are proved.
   Indices are not checked and integers do not wrap, so a theorem speaks of runs that stay within their arrays. *)
From Coq Require Import ZArith Lia.
Local Open Scope Z_scope.

Record array (A : Type) := { len : Z; get : Z -> A }.
Arguments len {A}.
Arguments get {A}.

Definition set {A} (a : array A) (i : Z) (x : A) : array A :=
  {| len := len a; get := fun j => if j =? i then x else get a j |}.

(* Contiguous arrays of two and three dimensions, read at a flat index. *)
Definition width {A} (table : array (array A)) := len (get table 0).
Definition size2 {A} (table : array (array A)) := len table * width table.
Definition size3 {A} (tables : array (array (array A))) := len tables * size2 (get tables 0).
Definition gather2 {A} (table : array (array A)) (start offset : Z) :=
  get (get table ((start + offset) / width table)) ((start + offset) mod width table).
Definition gather3 {A} (tables : array (array (array A))) (start offset : Z) :=
  gather2 (get tables ((start + offset) / size2 (get tables 0))) 0 ((start + offset) mod size2 (get tables 0)).

(* One lane of a load. *)
Definition load {A} (lane : Z) (table : array (array A)) (start size : Z) (filler : A) :=
  if lane <? size then gather2 table start lane else filler.
Definition load_packet {A} (lane : Z) (a : array A) (start : Z) := get a (start + lane).

(* for i in range(n): state = body(i, state) *)
Definition for_range {S} (n : Z) (state : S) (body : Z -> S -> S) : S :=
  nat_rect (fun _ => S) state (fun i => body (Z.of_nat i)) (Z.to_nat n).

Lemma get_set {A} (a : array A) i x j : get (set a i x) j = if j =? i then x else get a j.
Proof. reflexivity. Qed.

Lemma load_row {A} lane (table : array (array A)) row start size filler : lane < size ->
  0 <= start + lane < width table ->
  load lane table (row * width table + start) size filler = get (get table row) (start + lane).
Proof.
  intros Lane%Z.ltb_lt Column. unfold load, gather2.
  rewrite Lane, <- Z.add_assoc, Z.div_add_l, (Z.add_comm (row * _)), Z.mod_add by lia.
  now rewrite Z.div_small, Z.mod_small, Z.add_0_r.
Qed.

Lemma for_range_next {S} n (state : S) body : 0 <= n -> for_range (n + 1) state body = body n (for_range n state body).
Proof.
  intro N. unfold for_range. replace (Z.to_nat (n + 1)) with (Datatypes.S (Z.to_nat n)) by lia.
  simpl. now rewrite Z2Nat.id.
Qed.

Lemma for_range_invariant {S} (P : Z -> S -> Prop) n state body : 0 <= n ->
  P 0 state -> (forall i s, 0 <= i < n -> P i s -> P (i + 1) (body i s)) -> P n (for_range n state body).
Proof.
  intros N Start. pattern n. apply natlike_ind; [easy | | exact N].
  intros m M IH Step. unfold Z.succ. rewrite for_range_next by exact M.
  apply Step; [lia |]. apply IH. intros i s I. apply Step. lia.
Qed.

(* A loop over rows, seen from one row: its own turn takes it from Before to After, and other turns leave it alone. *)
Lemma for_range_row {S} (Before After : S -> Prop) row n state body : 0 <= row < n -> Before state ->
  (forall s, Before s -> After (body row s)) ->
  (forall i s, i <> row -> (Before s -> Before (body i s)) /\ (After s -> After (body i s))) ->
  After (for_range n state body).
Proof.
  intros Row Start Own Other.
  apply (for_range_invariant (fun i s => (i <= row -> Before s) /\ (row < i -> After s))); [lia | | | lia].
  - split; [easy | lia].
  - intros i s I [B A]. destruct (Z.eq_dec i row) as [-> | Different].
    + split; [lia |]. intros _. apply Own, B. lia.
    + split; intro; apply (Other i s Different); [apply B | apply A]; lia.
Qed.

(* The same, where each turn stores into its own row of one register. `cell state k` is that row of register k. *)
Lemma for_range_store {S A} (cell : S -> Z -> A) row target new n state body : 0 <= row < n ->
  (forall s, (forall k, cell s k = cell state k) ->
             forall k, cell (body row s) k = if k =? target then new else cell s k) ->
  (forall i s k, row <> i -> cell (body i s) k = cell s k) ->
  forall k, cell (for_range n state body) k = if k =? target then new else cell state k.
Proof.
  intros Row Own Other.
  apply (for_range_row (fun s => forall k, cell s k = cell state k)
                       (fun s => forall k, cell s k = if k =? target then new else cell state k) row _ _ _ Row).
  - reflexivity.
  - intros s Same k. now rewrite Own, Same.
  - intros i s Different. split; intros Same k; rewrite Other; auto.
Qed.
