(** The function that the programs run, and its theorem. It is [check_shard], and a comparison with the request. *)
From Coq Require Import QArith Qreals Wf_nat.
From Exactann.Checker Require Import Vectors Descent Tables Boxes Scaling Sites Certificate Check Statement Soundness.

Inductive verdict := Accepted | Invalid | AnotherClaim.

Definition verdict_of (valid : bool) := if valid then Accepted else Invalid.

Definition at_most (a b : Q) : bool := (Qnum a * denominator b <=? Qnum b * denominator a)%Z.

Definition meets_header (r : request) (c : certificate) : bool :=
  match asked_eps r with Some x => at_most (eps c) x | None => true end &&
  match asked_step r with Some x => at_most 0 x && at_most x (step c) | None => true end &&
  ((first c =? 0)%nat || allow_containment r).

(** Each entry has the coordinates of the site, or of a point on the given list. *)
Definition is_within (sp : space) (site : zvector) (entries given : list nat) : bool :=
  let add points t := match place sp t with Some p => p :: points | None => points end in
  let known := tree_of (extent sp) (fold_left add given [site]) in
  forallb (fun t => match place sp t with Some p => member p known | None => true end) entries.

(** [earlier] has the lists of the sites before [s], the last one first. *)
Definition entries_of (s : nat) (earlier : table (list nat)) (r : record) : option (list nat) :=
  match r with
  | Own entries _ => Some entries
  | Copy j => if (j <? s)%nat then lookup earlier (Z.of_nat s - 1 - Z.of_nat j) else None
  end.

(** [test_records] with the comparison of lists in the same pass, since the file is read only once. *)
Fixpoint test_with_lists sp first_rival wanted s (sites : list zvector) (lists : list (list nat)) earlier file :=
  match sites, file, lists with
  | site :: sites, Next r later, given :: lists =>
      match entries_of s earlier r with
      | None => Invalid
      | Some entries =>
          if negb (is_within sp site entries given) then AnotherClaim
          else if negb (wanted s) || test_record sp first_rival s site r
          then test_with_lists sp first_rival wanted (S s) sites lists (push entries earlier) later
          else Invalid
      end
  | [], Finished, [] => Accepted
  | _ :: _, Next _ _, [] | [], Finished, _ :: _ => AnotherClaim
  | _, _, _ => Invalid
  end.

(** The [part]-th of [parts] runs of sites, counted from 1. *)
Definition in_shard (sites part parts : Z) : nat -> bool :=
  (let start := sites * (part - 1) / parts in
   let stop := sites * part / parts in
   fun s => (start <=? Z.of_nat s) && ((Z.of_nat s <? stop) || (part =? parts)))%Z.

Definition verify (part parts : Z) (points : list (list Q)) (r : request) (c : certificate) : verdict :=
  let common := common_denominator points in
  if negb (test_header points c common) then Invalid else if negb (meets_header r c) then AnotherClaim else
  let whole := long_map (scaled common) points in
  let sp := space_of c common whole in
  let sites := sites_of c whole in
  let wanted := in_shard (Z.of_nat (long_length sites)) part parts in
  match asked_lists r with
  | None => verdict_of (test_records sp (first c) wanted 0 sites (records c))
  | Some lists => test_with_lists sp (first c) wanted 0 sites lists NoEntries (records c)
  end.

(** * The shards *)

Lemma shards_cover sites parts s :
  (0 < parts)%Z -> exists part, (1 <= part <= parts)%Z /\ in_shard sites part parts s = true.
Proof.
  intro Positive. unfold in_shard.
  assert (From : forall k, (0 <= k)%Z -> (k < parts)%Z -> (sites * (parts - k - 1) / parts <= Z.of_nat s)%Z ->
    exists part, (1 <= part <= parts)%Z /\ in_shard sites part parts s = true).
  { intros k Nonneg. pattern k. apply natlike_ind; [| |exact Nonneg]; clear k Nonneg; unfold in_shard.
    - rewrite Z.sub_0_r. exists parts. lia.
    - intros k ? IH ? Start. destruct (Z.le_gt_cases (sites * (parts - k - 1) / parts) (Z.of_nat s)); [apply IH; lia|].
      replace (parts - Z.succ k)%Z with (parts - k - 1)%Z in Start by lia. exists (parts - k - 1)%Z. lia. }
  apply (From (parts - 1)%Z); try lia. replace (sites * _)%Z with 0%Z by lia. rewrite Zdiv_0_l. lia.
Qed.

Lemma with_lists_valid sp first_rival wanted sites : forall s lists earlier file,
  test_with_lists sp first_rival wanted s sites lists earlier file = Accepted ->
  test_records sp first_rival wanted s sites file = true.
Proof.
  induction sites as [|site sites IH]; intros s [|given lists] earlier [|r later]; try easy. simpl.
  destruct entries_of; [|easy]. destruct is_within; [|easy]. destruct (_ || _); [apply IH | easy].
Qed.

(** * The lists *)

Lemma is_within_sound sp site entries given t p : is_within sp site entries given = true -> In t entries ->
  place sp t = Some p -> p = site \/ exists u, In u given /\ place sp u = Some p.
Proof.
  unfold is_within. rewrite forallb_forall. intros All Known%All Place. rewrite Place in Known. clear All.
  apply member_sound in Known. enough (In p [site] \/ exists u, In u given /\ place sp u = Some p) as [[|[]]|]; auto.
  revert Known. generalize [site]. induction given as [|u given IH]; simpl; auto.
  intros points [Member | (v & ? & ?)]%IH; [|eauto]. destruct (place sp u) eqn:Given; auto.
  destruct Member as [->|]; eauto.
Qed.

Lemma with_lists_within c sp first_rival wanted sites : forall s lists earlier file,
  (forall i, record_at i file = record_at (s + i) (records c)) ->
  (forall j entries, (j < s)%nat -> lookup earlier (Z.of_nat s - 1 - Z.of_nat j) = Some entries ->
     forall t, listed c j t -> In t entries) ->
  test_with_lists sp first_rival wanted s sites lists earlier file = Accepted ->
  forall i site, nth_error sites i = Some site ->
  exists entries, is_within sp site entries (nth i lists []) = true /\ forall t, listed c (s + i) t -> In t entries.
Proof.
  induction sites as [|a sites IH]; intros s lists earlier file File Earlier Passed i site Entry; [now destruct i|].
  destruct file as [|r later], lists as [|given lists]; try easy. simpl in Passed.
  destruct entries_of as [entries|] eqn:Entries; [|easy]. destruct is_within eqn:Within; [|easy].
  destruct (_ || _); [|easy].
  assert (Here : forall t, listed c s t -> In t entries).
  { specialize (File O). rewrite Nat.add_0_r in File. simpl in File.
    intros t [own p Record ? | j Record ?]; rewrite <- File in Record; injection Record as ->; simpl in Entries;
      [congruence|].
    destruct (Nat.ltb_spec j s); [eauto | easy]. }
  destruct i as [|i]; [injection Entry as ->; rewrite Nat.add_0_r; eauto|].
  rewrite Nat.add_succ_r. refine (IH (S s) _ _ _ _ _ Passed i site Entry).
  - intro k. specialize (File (S k)). now rewrite Nat.add_succ_r in File.
  - intros j kept Before. rewrite lookup_push. destruct (Z.eqb_spec (Z.of_nat (S s) - 1 - Z.of_nat j) 0).
    + intros [= <-]. now replace j with s by lia.
    + replace (Z.of_nat (S s) - 1 - Z.of_nat j - 1)%Z with (Z.of_nat s - 1 - Z.of_nat j)%Z by lia. apply Earlier. lia.
Qed.

(** * The claim *)

Local Open Scope R_scope.

Lemma at_most_sound a b : at_most a b = true -> Q2R a <= Q2R b.
Proof. intros ?%Z.leb_le. now apply Qle_Rle. Qed.

(** Each move is to a strictly nearer point, so the walk ends. *)
Lemma walk_ends points eps step (edge : nat -> nat -> Prop) q : 0 <= Q2R step ->
  (forall s t, edge s t -> (t < length points)%nat) ->
  (forall s, (s < length points)%nat -> stops_well points eps step edge q 0 s) ->
  forall s, (s < length points)%nat -> ends_well points eps step edge q s.
Proof.
  intros Step Range Stops s Within. assert (Member : In s (seq 0 (length points))) by (apply in_seq; lia). clear Within.
  revert s Member. apply (descent (distance points q)). intros s [_ Within]%in_seq Nearer. constructor; auto.
  intros t [Point%Range Improves]. apply Nearer; [apply in_seq; lia|].
  assert (0 <= distance points q t) by apply sqrt_pos. nra.
Qed.

(** A larger eps, a smaller step and longer lists all make a weaker claim. *)
Lemma weaker points eps step (edge : nat -> nat -> Prop) eps' step' (edge' : nat -> nat -> Prop) q first s :
  Q2R eps <= Q2R eps' -> 0 <= Q2R step' <= Q2R step ->
  (forall t, edge s t -> exists u, (u = s \/ edge' s u) /\ distance points q u = distance points q t) ->
  stops_well points eps step edge q first s -> stops_well points eps' step' edge' q first s.
Proof.
  intros Eps Step Edges Stops Stuck b Rival.
  assert (Nonneg : forall i, 0 <= distance points q i) by (intro; apply sqrt_pos).
  apply Stops in Rival; [specialize (Nonneg b); nra|]. intros t [(u & Edge & <-)%Edges Improves]. specialize (Nonneg u).
  destruct Edge as [->|]; [nra|]. apply (Stuck u). split; [easy | nra].
Qed.

Lemma verify_parts part parts points r c : verify part parts points r c = Accepted ->
  let whole := map (scaled (common_denominator points)) points in
  let sp := space_of c (common_denominator points) whole in
  check_shard (in_shard (Z.of_nat (length (sites_of c whole))) part parts) points c = true /\ meets_header r c = true /\
  forall lists s site, asked_lists r = Some lists -> nth_error (sites_of c whole) s = Some site ->
    exists entries, is_within sp site entries (nth s lists []) = true /\ forall t, listed c s t -> In t entries.
Proof.
  unfold verify, check_shard. rewrite long_map_eq, long_length_eq. destruct test_header, meets_header; try easy.
  cbn [negb andb]. destruct (asked_lists r) as [lists|]; intro Passed; repeat split; try easy.
  - now apply with_lists_valid in Passed.
  - intros ? s site [= <-]. now apply (with_lists_within c) with (3 := Passed).
  - now destruct test_records.
Qed.

Theorem verify_sound : forall parts points r c, (0 < parts)%Z ->
  (forall part, (1 <= part <= parts)%Z -> verify part parts points r c = Accepted) ->
  Forall (fun p => length p = dimension c) points /\ forall q, length q = dimension c -> claim points r c q.
Proof.
  intros parts points r c Positive Shards.
  assert (Valid : check points c = true).
  { apply shards_suffice. intro s. edestruct shards_cover as (part & [? _]%Shards%verify_parts & ?); eauto. }
  destruct (verify_parts 1 parts points r c) as (_ & Header & Lists); [apply Shards; lia|].
  destruct (header_spec points c Valid) as (_ & [Step _]%weight_of_spec & _ & First & Each).
  split; [apply Forall_forall, Each|]. intros q Length.
  apply andb_true_iff in Header as [[Eps Steps]%andb_true_iff Kind]. cbv beta delta [claim].
  set (eps' := match asked_eps r with Some x => x | None => _ end).
  set (step' := match asked_step r with Some x => x | None => _ end).
  set (edge := fun s t => (t < length points)%nat /\ _). cbv zeta.
  assert (Larger : Q2R (eps c) <= Q2R eps') by (unfold eps'; destruct (asked_eps r); [now apply at_most_sound | lra]).
  assert (Smaller : 0 <= Q2R step' <= Q2R (step c)).
  { unfold step'. destruct (asked_step r); [|lra]. apply andb_true_iff in Steps as [?%at_most_sound ?%at_most_sound].
    lra. }
  assert (Stops : forall s, (s < length points)%nat -> first c = O \/ s = O ->
    stops_well points eps' step' edge q (first c) s).
  { intros s Within IsSite. destruct (site_sound points c q Valid Length s Within IsSite) as [Range Sound].
    apply weaker with (4 := Sound); auto. intros t Listed. pose proof (Range t Listed) as Point.
    unfold edge. destruct (asked_lists r) as [lists|]; [|eauto].
    pose proof (fun i Within => proj2 (whole_nth points c q Length i _) (conj Within eq_refl)) as Whole.
    edestruct (Lists lists s) as (entries & Compared & Entries); [reflexivity | |].
    { specialize (Whole s Within). unfold sites_of. destruct IsSite as [-> | ->]; [exact Whole|].
      destruct (first c), points; easy. }
    eapply is_within_sound with (t := t) in Compared as [Same | (u & Given & [Known Same]%(place_spec _ _ _ Length))];
      [exists s | exists u | auto | unfold place; cbn [places space_of]; rewrite lookup_nth; now apply Whole];
      (split; [auto | apply (copies_equally_far points c); auto]). }
  destruct (first c) eqn:Walk; [apply walk_ends; [lra | now intros ? ? [? _] | auto]|].
  repeat split; [exact Kind | | apply Stops; [lia | auto]].
  rewrite <- Walk. intro t. apply (kept_only points c q); congruence.
Qed.
