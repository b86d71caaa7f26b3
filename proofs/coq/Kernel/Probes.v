(* exactann/search/kdtree/traverse.py and packets.py, under the Euclidean metric: how the estimate of a site, a box,
   a cut or a length stands to the scaled distance between high parts, in any dimension. *)
From Exactann.Kernel Require Export Inputs.
From Exactann.Kernel.Generated Require Code.

(** One axis. *)

Lemma gap_is_close a b : finite a -> finite b ->
  difference_not_under (a - b) (Rabs (value a - value b)) /\ difference_not_over (a - b) (Rabs (value a - value b)).
Proof.
  intros A B. pose proof (sum_error (value a) (- value b) ltac:(doubles) ltac:(doubles)) as E.
  fold (value a - value b) in E. apply (Rle_trans _ _ _ (Rabs_triang_inv2 _ _)), Rabs_le_inv in E.
  pose proof (sub_result a b A B) as Result. repeat split.
  - intro F. to_reals F. lra.
  - apply (result_not_nan _ _ Result).
  - apply capped_result in Result. lra.
Qed.

Lemma difference_at_most a b x : 0 <= x ->
  finite a /\ finite b /\ value a - value b <= x \/ a = (- inf)%D /\ finite b \/ finite a /\ b = inf ->
  (a - b)%D <> nan /\ capped (a - b) <= (1 + u) * x.
Proof.
  intros X Cases. pose proof (bpow_gt_0 radix2 1024).
  assert (Far : (a - b)%D = (- inf)%D -> (a - b)%D <> nan /\ capped (a - b) <= (1 + u) * x).
  { intros ->. split; [easy |]. change (capped (- inf)) with (- overflow). lra. }
  destruct Cases as [(A & B & Below) | [[-> B] | [A ->]]]; [| apply Far; now destruct b | apply Far; now destruct a].
  pose proof (sum_error (value a) (- value b) ltac:(doubles) ltac:(doubles))
    as E%Rabs_le_inv.
  assert (rnd (value a - value b) <= (1 + u) * x) by (revert E; unfold Rminus, Rabs; case Rcase_abs; lra).
  split; [apply (result_not_nan _ _ (sub_result a b A B)) |].
  destruct (difference_cases a b A B) as [[[-> _]%capped_finite ->] | [[-> Large] | [Infinite%Far _]]];
    [easy | | apply Infinite].
  change (capped inf) with overflow. lra.
Qed.

Lemma difference_at_least a b x : finite a -> finite b -> 0 <= x <= value a - value b ->
  (1 - u) * x <= capped (a - b) \/ capped (a - b) = overflow.
Proof.
  intros A B X. pose proof (bpow_gt_0 radix2 1024).
  pose proof (sum_bounds (value a) (- value b) ltac:(doubles) ltac:(doubles) ltac:(lra)) as E.
  fold (value a - value b) in E.
  destruct (difference_cases a b A B) as [[[-> _]%capped_finite ->] | [[-> _] | [_ Small]]]; [left | now right | left];
    lra.
Qed.

(* An end of an interval may be infinite. *)
Definition in_strip (low high : binary64) (x : R) :=
  (low = (- inf)%D \/ finite low /\ value low <= x) /\ (high = inf \/ finite high /\ x <= value high).
Definition in_interval (low high : binary64) (x : R) := finite low /\ finite high /\ value low <= x <= value high.

Lemma interval_is_strip low high x : in_interval low high x -> in_strip low high x.
Proof. unfold in_interval, in_strip. tauto. Qed.

Lemma least_gap_not_over low high p other_low other_high q : in_strip low high p ->
  in_interval other_low other_high q ->
  difference_not_over (greater (greater (low - other_high) (other_low - high)) zero) (Rabs (p - q)).
Proof.
  intros [Low High] (OtherLow & OtherHigh & Q). pose proof (abs_bounds (p - q)). pose proof (Rabs_pos (p - q)) as X.
  destruct (difference_at_most low other_high _ X) as [NA A]; [intuition lra |].
  destruct (difference_at_most other_low high _ X) as [NB B]; [intuition lra |].
  destruct (greater_cases _ _ NA NB) as [Either _]. set (side := greater (_ - _) _) in *.
  assert (side <> nan /\ capped side <= (1 + u) * Rabs (p - q)) as [N Side] by now destruct Either as [-> | ->].
  destruct (greater_cases side zero N ltac:(easy)) as (Cases & _ & Positive). change (capped zero) with 0 in Positive.
  unfold difference_not_over. rewrite (Rabs_pos_eq (capped _)) by exact Positive.
  destruct Cases as [-> | ->]; [easy |]. split; [easy |]. change (capped zero) with 0. lra.
Qed.

Lemma greatest_gap_not_under low high p other_low other_high q : in_interval low high p ->
  in_interval other_low other_high q ->
  difference_not_under (greater (high - other_low) (other_high - low)) (Rabs (p - q)).
Proof.
  intros (Low & High & P) (OtherLow & OtherHigh & Q) [E Range]%capped_finite.
  destruct (greater_cases _ _ (result_not_nan _ _ (sub_result _ _ High OtherLow))
                              (result_not_nan _ _ (sub_result _ _ OtherHigh Low))) as (_ & A & B).
  eapply Rle_trans; [| apply RRle_abs]. unfold Rabs. case Rcase_abs; intro Side.
  - destruct (difference_at_least _ _ (- (p - q)) OtherHigh Low); lra.
  - destruct (difference_at_least _ _ (p - q) High OtherLow); lra.
Qed.

(** All the axes. *)

(* The arrays of a tree that probes read. A node is (child, axis, cut). *)
Record arrays := { sites : array (array binary64); nodes : array (Z * Z * binary64);
                   boxes : array (array (array binary64)); needs_scaling : bool }.
Definition fields (tree : arrays) := (sites tree, nodes tree, boxes tree, needs_scaling tree).

Definition high_part tree (site axis : Z) := get (get (sites tree) axis) site.
Definition high_parts tree (site axis : Z) := value (high_part tree site axis).
Definition is_site d tree site := (0 <= site < width (sites tree))%Z /\ forall i, (0 <= i < d)%Z ->
  finite (high_part tree site i).
Definition in_box d tree node site := let box := get (boxes tree) node in
  forall i, (0 <= i < d)%Z ->
    in_interval (get (get box Code.LOW) i) (get (get box Code.HIGH) i) (high_parts tree site i).

(* No difference of coordinates that could overflow is scaled down. *)
Definition in_range d (scale : binary64) (site query : Z -> R) :=
  1 <= value scale \/ distance d site query <= bpow radix2 1023.

(* The two estimates of a radius. The one from above gives up, and is infinite, before the radius can be saturated. *)
Definition is_from_above d (scale : R) (radius estimate : binary64) :=
  estimate <> nan /\ (finite estimate -> finite radius /\ value radius < bpow radix2 1023) /\
  not_under d estimate (scale * value radius).
Definition is_from_below d (scale : R) (radius estimate : binary64) :=
  finite radius -> not_over d estimate (scale * value radius).

Lemma radius_not_over radius : finite radius -> 0 <= value radius -> difference_not_over radius (value radius).
Proof. intros F N. split; [now intros -> |]. rewrite (proj1 (capped_finite _ F)), Rabs_pos_eq; lra. Qed.

Section Probe.
  Variables (tree : arrays) (slack : binary64) (dims : array Z) (low high : array binary64) (scale error : binary64).
  Let d := len dims.
  Let self := (slack, dims, low, high, scale, error).
  Hypotheses (D : axes_in_range d) (Scale : 0 < value scale).

  Let holds query := forall i, (0 <= i < d)%Z -> in_interval (get low i) (get high i) (query i).
  Let apart site query := value scale * distance d (high_parts tree site) query.

  Lemma axis_in_range site query i : in_range d scale site query -> (0 <= i < d)%Z ->
    Rabs (site i - query i) <= bpow radix2 1023 \/ 1 <= value scale.
  Proof. intros [Large | Small] I%(axis_within_norm d (fun i => site i - query i)); [now right | left].
  unfold distance in Small. lra. Qed.

  Theorem to_sites_is_close lane start size : (1 <= d)%Z -> (lane < size)%Z -> is_finite_point d low ->
    let site := (start + lane)%Z in let estimate := Code.Probe_to_sites lane self (fields tree) start size in
    is_site d tree site ->
    total_not_under d estimate (apart site (reals low) * apart site (reals low)) /\
    (in_range d scale (high_parts tree site) (reals low) \/ finite estimate ->
     not_over d estimate (apart site (reals low))).
  Proof.
    intros Axes Lane [_ Query] site estimate [Column Site].
    set (gap i := ((load lane (sites tree) (i * width (sites tree) + start) size zero - get low i) * scale)%D).
    replace estimate with (sum_of_squares d gap).
    2: { unfold estimate, Code.Probe_to_sites, self, fields. inline. rewrite (proj2 (Z.ltb_lt _ _) Lane).
         now rewrite <- first_axis_apart. }
    split; [apply sum_not_under | intro Range; apply sum_not_over]; try (exact D || lra); intros i I;
      unfold gap; rewrite load_row by assumption.
    - apply scaled_not_under; [apply Rabs_pos | exact Scale | apply gap_is_close; [apply Site, I | apply Query, I]].
    - apply scaled_not_over; [exact Scale | | apply gap_is_close; [apply Site, I | apply Query, I]].
      destruct Range as [Range | F]; [left; now apply axis_in_range | right].
      pose proof (gaps_are_finite d gap (proj1 D) F i I) as Gap. unfold gap in Gap.
      rewrite load_row in Gap by assumption. now apply mul_finite in Gap.
  Qed.

  Theorem to_box_not_over node site query : in_box d tree node site -> holds query ->
    in_range d scale (high_parts tree site) query ->
      not_over d (Code.Probe_to_box self (fields tree) node) (apart site query).
  Proof.
    intros Box Query Range. unfold Code.Probe_to_box, self, fields. inline. apply sum_not_over; [exact D |].
    intros i I.
    apply scaled_not_over; [exact Scale | left; now apply axis_in_range |].
    apply least_gap_not_over; auto using interval_is_strip.
  Qed.

  Theorem to_farthest_corner_not_under node site query : in_box d tree node site -> holds query ->
    not_under d (Code.Probe_to_farthest_corner self (fields tree) node) (apart site query).
  Proof.
    intros Box Query. unfold Code.Probe_to_farthest_corner, self, fields. inline.
    apply total_is_not_under, sum_not_under; [exact D | exact D | lra |]. intros i I.
    apply scaled_not_under; [apply Rabs_pos | exact Scale |]. apply greatest_gap_not_under; auto.
  Qed.

  (* A site in the first child is at or below the cut, and one in the second is at or above it. *)
  Theorem fork_not_over node query : holds query ->
    let '(child, axis, cut) := get (nodes tree) node in
    let '(nearer, farther, estimate) := Code.Probe_fork self (fields tree) node in
    (nearer = child /\ farther = child + 1 \/ nearer = child + 1 /\ farther = child)%Z /\
    forall site, (0 <= axis < d)%Z -> finite cut -> in_range d scale (high_parts tree site) query ->
      (farther = child -> high_parts tree site axis <= value cut) ->
        (farther = (child + 1)%Z -> value cut <= high_parts tree site axis) ->
      not_over d estimate (apart site query).
  Proof.
    intro Query. unfold Code.Probe_fork, self, fields. inline. destruct (get (nodes tree) node) as [[child axis] cut].
    split; [destruct (cut <=? _)%D; cbn; lia |]. intros site Axis Cut Range First Second.
    apply term_is_not_over with (value scale * Rabs (high_parts tree site axis - query axis)); [exact D | |].
    - split; [nonnegative |]. apply Rmult_le_compat_l; [lra |].
      now apply (axis_within_norm d (fun i => high_parts tree site i - query i)).
    - apply square_not_over, scaled_not_over; [exact Scale | left; now apply axis_in_range |].
      apply least_gap_not_over; [| now apply Query]. unfold in_strip. destruct (cut <=? _)%D; cbn [negb Z.b2z] in *.
      + specialize (First ltac:(lia)). tauto.
      + specialize (Second ltac:(lia)). tauto.
  Qed.

  Theorem to_length_is_from_above radius : not_negative radius ->
    is_from_above d (value scale) radius (Code.Probe_to_length self radius).
  Proof.
    intro N. unfold Code.Probe_to_length, self. inline. destruct (radius <? _)%D eqn:Narrow.
    - pose proof (less_is_finite _ _ N Narrow) as F. apply not_negative_value in N.
      split; [apply mul_not_nan; [apply mul_not_nan; [now intros -> | auto] | auto] |]. split.
      + assert (value Code.WIDEST <= bpow radix2 1023) by bound_constant Code.WIDEST.
        revert Narrow. case ltb_spec; [exact F | constant_is_finite | split; [exact F | lra] | easy].
      + apply term_is_not_under, square_not_under, scaled_not_under; try (assumption || nonnegative).
        intros _. rewrite Rabs_pos_eq; lra.
    - repeat split; try easy. apply (bpow_ge_0 radix2 1024).
  Qed.

  Theorem inner_bound_is_from_below radius : not_negative radius ->
    is_from_below d (value scale) radius (Code.Probe_inner_bound self radius).
  Proof.
    intros N%not_negative_value F. unfold Code.Probe_inner_bound, self. inline.
    apply term_is_not_over with (value scale * value radius); [exact D | split; [nonnegative | lra] |].
    apply square_not_over, scaled_not_over; [exact Scale | now right | now apply radius_not_over].
  Qed.
End Probe.

(* A packet has a query in each lane, and does not scale. *)
Section Packet.
  Variables (tree : arrays) (slack : binary64) (dims : array Z) (coordinates : array binary64).
  Variables (error : binary64) (lane : Z).
  Let d := len dims.
  Let self := (slack, dims, coordinates, error).
  Let query i := load_packet lane coordinates (i * Code.PACKET).
  Let apart site := 1 * distance d (high_parts tree site) (fun i => value (query i)).
  Hypotheses (D : axes_in_range d) (Query : forall i, (0 <= i < d)%Z -> finite (query i)).

  Theorem packet_to_site_is_close site : is_site d tree site ->
    let estimate := Code.PacketProbe_to_site lane self (fields tree) site in
    total_not_under d estimate (apart site * apart site) /\ not_over d estimate (apart site).
  Proof.
    intros [_ Site]. unfold Code.PacketProbe_to_site, self, fields. inline.
    split; [apply sum_not_under | apply sum_not_over]; try (exact D || lra); intros i I;
      [apply unscaled_not_under | apply unscaled_not_over]; try apply Rabs_pos; apply gap_is_close;
        first [apply Site, I | apply Query, I].
  Qed.

  Theorem packet_to_box_not_over node site : in_box d tree node site ->
    not_over d (Code.PacketProbe_to_box lane self (fields tree) node) (apart site).
  Proof.
    intro Box. unfold Code.PacketProbe_to_box, self, fields. inline. apply sum_not_over; [exact D |]. intros i I.
    apply unscaled_not_over, least_gap_not_over; [apply Rabs_pos | apply interval_is_strip, Box, I |].
    repeat split; first [apply Query, I | apply Rle_refl].
  Qed.
End Packet.

Lemma square_is_from_above d radius : axes_in_range d -> not_negative radius -> radius <> nan ->
  is_from_above d 1 radius (radius * radius).
Proof.
  intros D N%not_negative_value Number. split; [apply mul_not_nan; auto |]. split.
  - intro F. pose proof (capped_finite _ F) as [_ [_ Small]]. to_reals F. split; [assumption |].
    apply Rnot_le_lt. intro Large. pose proof (bpow_ge_0 radix2 1023) as P.
    pose proof (Rmult_le_compat _ _ _ _ P P Large Large) as Square. rewrite <- bpow_plus in Square.
    apply (Rle_trans overflow), rnd_at_least in Square; [lra | now apply power_representable | now apply bpow_le].
  - apply term_is_not_under, square_not_under, unscaled_not_under; try (assumption || lra).
    intros _. rewrite Rabs_pos_eq; lra.
Qed.

Lemma square_is_from_below d radius : axes_in_range d -> not_negative radius ->
  is_from_below d 1 radius (radius * radius).
Proof.
  intros D N%not_negative_value F. apply term_is_not_over with (1 * value radius); [exact D | lra |].
  now apply square_not_over, unscaled_not_over, radius_not_over.
Qed.
