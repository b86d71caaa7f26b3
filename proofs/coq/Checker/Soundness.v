(** What [check] accepts is true of each site, with the certificate's own eps, step and lists. *)
From Coq Require Import QArith Qreals Wf_nat.
From Exactann.Checker Require Import Vectors Tables Boxes Fans Rows Scaling Sites Certificate Check Statement.
Local Open Scope R_scope.

(** * The stream *)

Lemma test_records_spec sp first_rival wanted sites : forall start file,
  test_records sp first_rival wanted start sites file = true -> forall s site, nth_error sites s = Some site ->
  exists r, record_at s file = Some r /\
    (wanted (start + s)%nat = true -> test_record sp first_rival (start + s) site r = true).
Proof.
  induction sites as [|a sites IH]; intros start [|r later] Passed s site Entry; try now destruct s.
  apply andb_true_iff in Passed as [First Rest]. destruct s as [|s].
  - injection Entry as ->. exists r. rewrite Nat.add_0_r. split; [reflexivity|]. intro Wanted.
    now rewrite Wanted in First.
  - rewrite Nat.add_succ_r. apply (IH _ _ Rest s site Entry).
Qed.

Lemma records_of_shards sp first_rival sites : forall start file,
  (forall s, exists wanted, wanted s = true /\ test_records sp first_rival wanted start sites file = true) ->
  test_records sp first_rival (fun _ => true) start sites file = true.
Proof.
  induction sites as [|site sites IH]; intros start file Shards; destruct (Shards start) as (wanted & Wanted & Passed);
    destruct file as [|r later]; try easy.
  simpl in *. rewrite Wanted in Passed. apply andb_true_iff in Passed as [First _]. apply andb_true_iff.
  split; [exact First|].
  apply IH. intro s. destruct (Shards s) as (other & ? & [_ ?]%andb_true_iff). eauto.
Qed.

(** If each site is in a shard that passes, then so does the whole certificate. *)
Lemma shards_suffice points c :
  (forall s, exists wanted, wanted s = true /\ check_shard wanted points c = true) -> check points c = true.
Proof.
  intro Shards. apply andb_true_iff. split.
  - now destruct (Shards O) as (wanted & _ & [Header _]%andb_true_iff).
  - apply records_of_shards. intro s. destruct (Shards s) as (wanted & ? & [_ ?]%andb_true_iff). eauto.
Qed.

Lemma in_skipn {A} (l : list A) : forall k a, In a (skipn k l) <-> exists i, (k <= i)%nat /\ nth_error l i = Some a.
Proof.
  induction l as [|x l IH]; intros [|k] a; try (split; [easy | now intros ([|] & _ & ?)]).
  - split; [intros [i ?]%In_nth_error; exists i; split; [lia | easy] | intros (i & _ & ?); eauto using nth_error_In].
  - simpl. rewrite IH. split; [intros (i & ? & ?); exists (S i) | intros ([|i] & ? & ?); [lia | exists i]];
      (split; [lia | easy]).
Qed.

Section Accepted.
Variables (points : list (list Q)) (c : certificate) (q : list R).
Hypothesis accepted : check points c = true.
Hypothesis query_length : length q = dimension c.

Let n := length points.
Let common := common_denominator points.
Let whole := map (scaled common) points.
Let sp := space_of c common whole.
Let point i := nth i points [].
Let site i := scaled common (point i).
Notation distance := (distance points q).
Let improves s t := (1 + Q2R (step c)) * distance t < distance s.
Let near_enough s b := distance s <= (1 + Q2R (eps c)) * distance b.

(** * The header and the points *)

Lemma header_spec : (0 <= Qnum (eps c))%Z /\ (0 <= Qnum (step c))%Z /\ (0 < common)%Z /\ (first c <= n)%nat /\
  forall p, In p points -> length p = dimension c /\ clears common p = true.
Proof.
  clear - accepted. destruct (proj1 (andb_true_iff _ _) accepted) as [Header _]. unfold test_header in Header.
  rewrite !andb_true_iff, !Z.leb_le, Z.ltb_lt, Nat.leb_le, long_length_eq, forallb_forall in Header.
  destruct Header as [? Each]. repeat apply conj; try tauto. now intros p [?%Nat.eqb_eq ?]%Each%andb_true_iff.
Qed.

Lemma point_spec i : (i < n)%nat -> length (point i) = length q /\ clears common (point i) = true.
Proof. intro. rewrite query_length. now apply header_spec, nth_In. Qed.

Lemma whole_nth i p : nth_error whole i = Some p <-> (i < n)%nat /\ p = site i.
Proof.
  unfold whole, site, point. rewrite nth_error_map. destruct (Nat.lt_ge_cases i n) as [Within | Beyond].
  - rewrite (nth_error_nth' _ [] Within). simpl. intuition congruence.
  - rewrite (proj2 (nth_error_None _ _) Beyond). split; [easy | lia].
Qed.

Lemma place_spec i p : place sp i = Some p -> (i < n)%nat /\ p = site i.
Proof. unfold place. cbn [sp space_of places]. rewrite lookup_nth. apply whole_nth. Qed.

Lemma space_well_made : well_made sp (dimension c).
Proof.
  destruct header_spec as (Eps%weight_of_spec & Step%weight_of_spec & _ & _ & Each).
  assert (Lengths : of_dimension (dimension c) whole).
  { intros p (x & <- & [Length _]%Each)%in_map_iff. unfold scaled. now rewrite map_length. }
  assert (Rivals : incl (rivals sp) whole) by (intros b (i & _ & ?)%in_skipn; eauto using nth_error_In).
  constructor; try reflexivity; [apply Eps | apply Step | cbn [sp space_of extent]; lia | intros b ?; auto |].
  intros b ?. apply (box_of_encloses (dimension c)); auto.
Qed.

Lemma rows_mean_distances factor s b : (0 <= Qnum factor)%Z -> (s < n)%nat -> (b < n)%nat ->
  holds (halfspace (weight_of factor) (zminus (site b) (site s))) (lift (from_site common (point s) q)) <->
  distance s <= (1 + Q2R factor) * distance b.
Proof. intros ? [? ?]%point_spec [? ?]%point_spec. apply lifting; auto. apply header_spec. Qed.

Lemma copies_equally_far i j : (i < n)%nat -> (j < n)%nat -> site i = site j -> distance i = distance j.
Proof.
  intros I J Same. pose proof (rows_mean_distances 0 i j (Z.le_refl _) I J) as Forth.
  pose proof (rows_mean_distances 0 j i (Z.le_refl _) J I) as Back. rewrite Same, RMicromega.Q2R_0 in Forth, Back.
  destruct (weight_of_spec 0 (Z.le_refl _)) as (_ & Proper & _).
  apply proj1 in Forth, Back. specialize (Forth (site_holds _ _ _ Proper)).
  specialize (Back (site_holds _ _ _ Proper)). lra.
Qed.

(** * One record *)

Lemma record_passes s : (s < n)%nat -> first c = O \/ s = O ->
  exists r, record_at s (records c) = Some r /\ test_record sp (first c) s (site s) r = true.
Proof.
  intros Within IsSite. destruct (proj1 (andb_true_iff _ _) accepted) as [_ Records].
  cbv zeta in Records. rewrite long_map_eq in Records.
  assert (Entry : nth_error whole s = Some (site s)) by now apply whole_nth.
  destruct (test_records_spec _ _ _ _ _ _ Records s (site s)) as (r & ? & ?); [|eauto].
  fold common whole. unfold sites_of. destruct IsSite as [-> | ->]; [|destruct (first c), whole]; easy.
Qed.

Lemma entries_spec entries : forall l, lookup_all (places sp) (map Z.of_nat entries) = Some l ->
  l = map site entries /\ forall t, In t entries -> (t < n)%nat.
Proof.
  intros l Found%lookup_all_spec. revert l Found.
  induction entries as [|t entries IH]; inversion 1 as [|? p ? rest Entry Others]; [easy|].
  apply place_spec in Entry as [? ->]. apply IH in Others as [-> Each]. split; [reflexivity | intros j [<- | ?]; auto].
Qed.

Lemma own_record_sound s entries p : (s < n)%nat -> test_record sp (first c) s (site s) (Own entries p) = true ->
  (forall t, In t entries -> (t < n)%nat) /\
  ((forall t, In t entries -> ~ improves s t) -> forall b, (first c <= b < n)%nat -> near_enough s b).
Proof.
  intros Within [_ Passed]%andb_true_iff. destruct (lookup_all _ _) as [l|] eqn:Found; [|easy].
  apply entries_spec in Found as [-> Range]. split; [exact Range|]. intros Stuck b [Rival Point].
  destruct header_spec as (Eps & Step & _), (point_spec s Within) as [Length _].
  apply rows_mean_distances; auto.
  apply (test_proof_sound sp (site s) (map site entries) (dimension c)) with (p := p).
  - exact space_well_made.
  - unfold site, scaled. rewrite map_length. congruence.
  - now rewrite length_from_site.
  - intros x (t & <- & Listed)%in_map_iff. apply rows_mean_distances; auto. now apply Rnot_lt_le, Stuck.
  - exact Passed.
  - apply in_skipn. exists b. split; [exact Rival | now apply whole_nth].
Qed.

(** * Each site *)

Lemma kept_only t : first c <> O -> listed c 0 t -> (t < first c)%nat.
Proof.
  intros Containment Listed. destruct header_spec as (_ & _ & _ & First & _).
  destruct (record_passes 0) as ([j | entries p] & Record & Passed); [lia | auto | easy |].
  destruct Listed as [entries' p' ? Listed | ? ? ?]; [|congruence]. replace entries' with entries in * by congruence.
  apply andb_true_iff in Passed as [Allowed _]. destruct (first c) as [|kept]; [easy|].
  apply (in_map Z.of_nat) in Listed. rewrite (zsame_eq _ _ Allowed) in Listed.
  apply in_map_iff in Listed as (x & ? & ?%in_seq). lia.
Qed.

(** A copy inherits this from its original. *)
Theorem site_sound s : (s < n)%nat -> first c = O \/ s = O ->
  (forall t, listed c s t -> (t < n)%nat) /\ stops_well points (eps c) (step c) (listed c) q (first c) s.
Proof.
  induction s as [s IH] using lt_wf_ind. intros Within IsSite.
  destruct (record_passes s) as ([j | entries p] & Record & Passed); auto.
  - apply andb_true_iff in Passed as [Earlier%Nat.ltb_lt Same]. destruct (place sp j) as [original|] eqn:Place; [|easy].
    apply place_spec in Place as [Original ->]. apply zsame_eq, copies_equally_far in Same; auto.
    destruct (IH j Earlier Original) as [Range Sound]; [lia|]. split.
    + intros t [entries p ? ? | j' ? ?]; [congruence|]. replace j' with j in * by congruence. auto.
    + unfold stops_well, moves in *. rewrite <- Same. intro Stuck. apply Sound.
      intros t [? ?]. apply (Stuck t). eauto using copied.
  - destruct (own_record_sound s entries p Within Passed) as [Range Sound]. split.
    + intros t [entries' p' ? ? | j ? ?]; [|congruence]. replace entries' with entries in * by congruence. auto.
    + intros Stuck. apply Sound. intros t ? ?. apply (Stuck t). split; eauto using own.
Qed.
End Accepted.
