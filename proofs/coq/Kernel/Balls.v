(* The two bounds of a ball, in true distances. What `is_inside` accepts is strictly inside, and nothing inside has an
   estimate beyond `outer_bound`. Both hold when an estimate overflows, and when a radius or a query is saturated. *)
From Exactann.Kernel Require Export Probes.
From Exactann.Kernel.Generated Require Code.

(* A true point, and its high parts. *)
Definition is_held d (inexact : bool) (high true : Z -> R) := if inexact then is_near d high true else true = high.

(* A query beyond the doubles is not near its high parts, but its input error overflows. *)
Definition is_query d inexact high true (unscaled_error : binary64) :=
  is_held d inexact high true \/ inexact = Datatypes.true /\ ~ finite unscaled_error.

(* A true radius, and its high part. One beyond the doubles has the largest double. Infinity means no radius at all. *)
Definition is_radius (inexact : bool) (high : binary64) (true : R) := not_negative high /\ high <> nan /\
  let miss := if inexact then 2 * u * value high + 2 * eta else 0 in
  (finite high -> value high - miss <= true /\ (value high < bpow radix2 1023 -> true <= value high + miss)).

Definition in_closed_ball (high : binary64) (radius distance : R) := finite high -> distance <= radius.
Definition in_open_ball (high : binary64) (radius distance : R) := finite high -> distance < radius.

(** Input errors. *)

(* A scaled input error makes up for all that is lost in the high parts of one query, any site and any radius. *)
Definition accounts_for d inexact (scale : R) (error : binary64) (high query : Z -> R) :=
  0 < scale /\ not_negative error /\ error <> nan /\
  (inexact = true -> finite error -> scale * (2 * eta) <= value error + eta) /\
  forall site position, is_held d inexact site position ->
    agrees error (scale * distance d position query) (scale * distance d site high).

Section Error.
  Variables (d : Z) (inexact : bool) (unscaled : binary64) (high query : Z -> R).
  Hypotheses (D : axes_in_range d) (Query : is_query d inexact high query unscaled).
  Hypothesis Covers : if inexact then covers d unscaled high else unscaled = zero.

  Lemma unscaled_is_a_number : not_negative unscaled /\ unscaled <> nan.
  Proof. destruct inexact; [now destruct Covers as (? & ? & _) | rewrite Covers; split; [never_negative | easy]]. Qed.

  Lemma unscaled_covers_underflow : inexact = true -> finite unscaled -> 2 * eta <= (1 - u) * value unscaled.
  Proof.
    intros Inexact F. rewrite Inexact in Covers. destruct Covers as (_ & _ & Ample). specialize (Ample F).
    pose proof (sum_nonnegative d (fun i => Rabs (high i)) (proj1 D) (fun i => Rabs_pos _)).
    relate (-1075)%Z (-1024)%Z. lra.
  Qed.

  Lemma unscaled_covers_distance site position : is_held d inexact site position -> finite unscaled ->
    Rabs (distance d position query - distance d site high) <= 2 * u * distance d site high + (1 - u) * value unscaled.
  Proof.
    intros Held F. destruct Query as [Near | [_ Overflows]]; [| easy]. destruct inexact.
    - now apply input_error_covers_high_parts.
    - rewrite Held, Near, Covers, value_zero. pose proof (norm_nonnegative d (fun i => site i - high i)).
      unfold distance. apply Rabs_le. lra.
  Qed.

  Lemma unscaled_error_accounts : accounts_for d inexact 1 unscaled high query.
  Proof.
    destruct unscaled_is_a_number as [N Number]. pose proof (not_negative_value _ N). pose proof eta_positive.
    repeat split; try (assumption || lra).
    - intros Inexact F%(unscaled_covers_underflow Inexact). lra.
    - intros site position Held F%(unscaled_covers_distance _ _ Held). rewrite !Rmult_1_l. lra.
  Qed.

  Lemma scaled_error_accounts scale : 0 < value scale ->
    accounts_for d inexact (value scale) (unscaled * scale) high query.
  Proof.
    intro Scale. destruct unscaled_is_a_number as [N Number]. pose proof (positive_not_negative _ Scale).
    repeat split; [exact Scale | never_negative | apply mul_not_nan; auto | |].
    - intros Inexact F. to_reals F. apply not_negative_value in N.
      pose proof (Rmult_le_compat_l _ _ _ (Rlt_le _ _ Scale) (unscaled_covers_underflow Inexact ltac:(assumption))).
      bound_roundings. lra.
    - intros site position Held. apply scaled_agrees; auto using unscaled_covers_distance.
  Qed.
End Error.

(** One estimate against one radius. *)

Section Radius.
  Variables (d : Z) (inexact : bool) (slack error radius : binary64) (scale true_radius : R).
  Variables high query site position : Z -> R.
  Hypotheses (D : axes_in_range d) (Slack : is_ample d slack) (Error : accounts_for d inexact scale error high query).
  Hypotheses (Radius : is_radius inexact radius true_radius) (Held : is_held d inexact site position).
  Let apart := scale * distance d site high.

  Lemma apart_nonnegative : 0 <= apart.
  Proof. apply Rmult_le_pos; [apply Rlt_le, Error | apply norm_nonnegative]. Qed.

  Lemma outer_bound_keeps length e : is_from_above d scale radius length -> not_over d e apart ->
    in_closed_ball radius true_radius (distance d position query) ->
      (e <=? Code.pruning_threshold length error slack)%D = true.
  Proof.
    intros (NL & Narrow & Under) Over Within. pose proof apart_nonnegative as Apart.
    destruct Error as (Scale & N & Number & Underflow & Agrees), (ample_slack _ _ D Slack) as [? NS].
    destruct (not_greater e (Code.pruning_threshold length error slack) (proj1 Over)) as [| Beyond];
      [apply threshold_not_nan; (apply Under || easy || lra) | easy | exfalso].
    destruct Radius as (NR%not_negative_value & _ & Near). assert (Length : 0 <= scale * value radius) by nonnegative.
    destruct (threshold_separates d _ _ _ _ _ _ D Slack N Length Apart Under Over Beyond) as [F Far].
    apply less_is_finite, threshold_finite, Narrow in Beyond as [FR Small];
      [| apply threshold_not_negative; [apply Under | exact NS]].
    pose proof (Rle_trans _ _ _ (Within FR) (proj2 (Near FR) Small)) as Inside%(Rmult_le_compat_l scale); [| lra].
    pose proof (Agrees _ _ Held F) as Close%Rabs_le_inv. apply not_negative_value in N. relate (-1075)%Z (-480)%Z.
    unfold apart in *. destruct inexact; [specialize (Underflow eq_refl F) |]; lra.
  Qed.

  Lemma inner_bound_admits inner e : is_from_below d scale radius inner -> not_under d e apart ->
    (Code.pruning_threshold e error slack <? inner)%D = true ->
      in_open_ball radius true_radius (distance d position query).
  Proof.
    intros Over Under Test FR. pose proof apart_nonnegative as Apart.
    destruct Error as (Scale & N & _ & Underflow & Agrees), Radius as (NR%not_negative_value & _ & Near).
    assert (Length : 0 <= scale * value radius) by nonnegative.
    destruct (threshold_separates d _ _ _ _ _ _ D Slack N Apart Length Under (Over FR) Test) as [F Far].
    pose proof (proj1 (Near FR)) as Least%(Rmult_le_compat_l scale); [| lra]. apply (Rmult_lt_reg_l scale _ _ Scale).
    pose proof (Agrees _ _ Held F) as Close%Rabs_le_inv. apply not_negative_value in N. relate (-1075)%Z (-480)%Z.
    unfold apart in *. destruct inexact; [specialize (Underflow eq_refl F) |]; lra.
  Qed.
End Radius.

(** The probe that a kernel makes for the queries between `low` and `high`. Any span may choose its scale. *)

Section Ball.
  Variables (tree : arrays) (dims : array Z) (low high : array binary64) (span : binary64) (inexact : bool).
  Variable frame : binary64 * binary64 * binary64 * binary64 * binary64.
  Let d := len dims.

  Definition shipped_scale := fst (Code.scale_and_error (fields tree) low high span inexact).
  Definition shipped_error := snd (Code.scale_and_error (fields tree) low high span inexact).
  Definition shipped_probe := (shipped_slack d frame, dims, low, high, shipped_scale, shipped_error).

  Lemma scale_is_positive : 0 < value shipped_scale.
  Proof.
    unfold shipped_scale, Code.scale_and_error. inline.
    destruct (_ || _); [apply scale_is_safe | rewrite value_one; lra].
  Qed.

  (* One of those queries. *)
  Variables (point : array binary64) (query : Z -> R).
  Hypotheses (D : (1 <= d <= 2 ^ 40)%Z) (Low : is_finite_point d low) (High : is_finite_point d high).
  Hypothesis Between : forall i, (0 <= i < d)%Z -> reals low i <= reals point i <= reals high i.
  Hypothesis Query : is_query d inexact (reals point) query (Code.input_error_at low + Code.input_error_at high).

  Let Axes : axes_in_range d.
  Proof. unfold axes_in_range. lia. Qed.

  Lemma probe_holds_the_point i : (0 <= i < d)%Z -> in_interval (get low i) (get high i) (reals point i).
  Proof. intro I. split; [apply Low, I |]. split; [apply High, I | apply Between, I]. Qed.

  Lemma shipped_error_accounts : accounts_for d inexact (value shipped_scale) shipped_error (reals point) query.
  Proof.
    apply (scaled_error_accounts d inexact
             (if inexact then Code.input_error_at low + Code.input_error_at high else zero) _ _ Axes);
      [| | apply scale_is_positive].
    - destruct Query as [Held | [-> Overflows]]; [now left | now right].
    - destruct inexact; [now apply input_errors_cover_box | reflexivity].
  Qed.

  (* A site, in any lane of a run. *)
  Variables (lane start size : Z) (position : Z -> R) (radius : binary64) (true_radius : R).
  Let site := (start + lane)%Z.
  Hypotheses (Point : is_finite_point d point) (Lane : (lane < size)%Z) (Site : is_site d tree site).
  Hypotheses (Held : is_held d inexact (high_parts tree site) position) (Radius : is_radius inexact radius true_radius).

  Let estimate := Code.Probe_to_sites_from lane shipped_probe point (fields tree) start size.
  Let is_inside e := Code.Probe_is_inside shipped_probe e (Code.Probe_inner_bound shipped_probe radius) = true.
  Let is_kept e := (e <=? Code.Probe_outer_bound shipped_probe radius)%D = true.
  Let Close := to_sites_is_close tree (shipped_slack d frame) dims point point _ shipped_error Axes scale_is_positive
                 lane start size (proj1 D) Lane Point Site.

  Theorem what_is_inside_is_in_the_ball :
    is_inside estimate \/
    (exists node, in_box d tree node site /\
                  is_inside (Code.Probe_to_farthest_corner shipped_probe (fields tree) node)) ->
    in_open_ball radius true_radius (distance d position query).
  Proof.
    pose proof (fun e => inner_bound_admits _ _ _ _ _ _ _ _ _ _ _ Axes (shipped_slack_is_ample d frame Axes)
                  shipped_error_accounts Radius Held _ e
                  (inner_bound_is_from_below (shipped_slack d frame) dims low high _ shipped_error Axes
                     scale_is_positive _ (proj1 Radius))) as Admits.
    intros [Test | (node & Box & Test)]; refine (Admits _ _ Test).
    - apply (total_is_not_under _ _ _ Axes), Close.
    - apply to_farthest_corner_not_under; auto using scale_is_positive, probe_holds_the_point.
  Qed.

  Theorem what_is_in_the_ball_is_kept : in_range d shipped_scale (high_parts tree site) (reals point) ->
    in_closed_ball radius true_radius (distance d position query) ->
    is_kept estimate /\
    forall node, in_box d tree node site -> is_kept (Code.Probe_to_box shipped_probe (fields tree) node).
  Proof.
    intros Range Within.
    pose proof (fun e Over => outer_bound_keeps _ _ _ _ _ _ _ _ _ _ _ Axes (shipped_slack_is_ample d frame Axes)
                  shipped_error_accounts Radius Held _ e
                  (to_length_is_from_above (shipped_slack d frame) dims low high _ shipped_error Axes
                     scale_is_positive _ (proj1 Radius)) Over Within) as Keeps.
    split; [| intros node Box]; apply Keeps; [apply Close; now left |].
    apply to_box_not_over; auto using scale_is_positive, probe_holds_the_point.
  Qed.
End Ball.
