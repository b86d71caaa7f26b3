(** Whether H(b) holds at a vertex for all the rivals. For w > 0, that is whether a ball about q / w is empty.
    A box is passed over by a quick test in the grid, or by an exact one where the grid cannot help. *)
From Exactann.Checker Require Import Vectors Fans Rows Boxes.

Section Vertex.
Variables (a : weight) (extent : Z) (y w : Z).

(** * The exact test of a box *)

(** A lower bound on [w x^2 - 2 q x], for x from [from] to [to]. *)
Definition least (q from to : Z) : Z :=
  (if q <=? w * from then from * (w * from - q - q)
   else if w * to <=? q then to * (w * to - q - q)
   else - (q * q) / w)%Z.

Lemma least_sound q from to x : (0 <= w -> from <= x <= to -> least q from to <= w * (x * x) - 2 * q * x)%Z.
Proof.
  intros Weight Within. unfold least. destruct (Z.leb_spec q (w * from)); [|destruct (Z.leb_spec (w * to) q)].
  - assert (0 <= (x - from) * (w * (x - from) + 2 * (w * from - q)))%Z by (apply Z.mul_nonneg_nonneg; nia). lia.
  - assert (0 <= (to - x) * (w * (to - x) + 2 * (q - w * to)))%Z by (apply Z.mul_nonneg_nonneg; nia). lia.
  - apply Z.div_le_upper_bound; [nia|]. pose proof (Z.square_nonneg (w * x - q)). lia.
Qed.

Fixpoint clear_exactly (b : box) (s q : zvector) (total : Z) : bool :=
  match b, s, q with
  | r :: b, origin :: s, x :: q => clear_exactly b s q (total + least x (low r - origin) (high r - origin))
  | [], [], [] => 0 <=? above a * y + below a * total
  | _, _, _ => false
  end%Z.

Lemma clear_exactly_sound b p : (0 <= w)%Z -> (0 < below a)%Z -> encloses b p -> forall s q total,
  clear_exactly b s q total = true ->
  (0 <= above a * y + below a * (total + w * znorm2 (zminus p s) - 2 * zdot q (zminus p s)))%Z.
Proof.
  intros Weight Below. induction 1 as [|r x b p Within _ IH]; intros [|origin s] [|c q] total; try easy.
  - intros ?%Z.leb_le. cbn. lia.
  - intros Rest%IH. change (zminus (x :: p) (origin :: s)) with ((x + -1 * origin)%Z :: zminus p s).
    unfold znorm2 in *. cbn [zdot].
    assert (Bound : (least c (low r - origin) (high r - origin)
                     <= w * ((x - origin) * (x - origin)) - 2 * c * (x - origin))%Z)
      by (apply least_sound; lia).
    apply (Z.mul_le_mono_pos_l _ _ _ Below) in Bound. lia.
Qed.

(** * The test of a box in the grid *)

(** The cell of the centre [s + q / w], less than two cells off. [divisor] is [w * extent]. *)
Fixpoint centre (divisor : Z) (s q : zvector) : zvector :=
  match s, q with origin :: s, x :: q => (cell extent origin + cell divisor x)%Z :: centre divisor s q | _, _ => [] end.

(** [remaining] is the square of the radius, less the squares of the gaps on earlier axes. *)
Fixpoint clear_coarsely (cells : box) (c : zvector) (remaining : Z) : bool :=
  match cells, c with
  | r :: cells, x :: c =>
      if x <? low r then
        let gap := low r - x in let rest := remaining - gap * gap in (rest <=? 0) || clear_coarsely cells c rest
      else if high r <? x then
        let gap := x - high r in let rest := remaining - gap * gap in (rest <=? 0) || clear_coarsely cells c rest
      else clear_coarsely cells c remaining
  | _, _ => false
  end%Z.

Lemma floor_bounds x divisor : (0 < divisor)%Z -> IZR (x / divisor) <= IZR x / IZR divisor < IZR (x / divisor) + 1.
Proof.
  intro Positive. pose proof (IZR_le _ _ (Z.mul_div_le x _ Positive)) as Lower.
  pose proof (IZR_lt _ _ (Z.mul_succ_div_gt x _ Positive)) as Upper. apply IZR_lt in Positive.
  unfold Z.succ in Upper. autorewrite with real in *.
  assert (IZR x / IZR divisor * IZR divisor = IZR x) by (field; lra). split; nra.
Qed.

Lemma cell_monotone x x' : (0 < extent -> x <= x' -> cell extent x <= cell extent x')%Z.
Proof. intros. apply Z.div_le_mono; [|apply Z.mul_le_mono_nonneg_r]; easy. Qed.

(** Cells to one unit of [w b - q]. *)
Let zoom := IZR resolution / IZR (w * extent).

Lemma gap_bounds r x origin c : (low r <= x <= high r)%Z -> (0 < w)%Z -> (0 < extent)%Z ->
  let middle := (cell extent origin + cell (w * extent) c)%Z in
  IZR (low (in_cells extent r) - middle) <= zoom * (IZR w * (IZR x - IZR origin) - IZR c)
    <= IZR (high (in_cells extent r) - middle).
Proof.
  intros [Low High] Weight Extent.
  apply cell_monotone, IZR_le in Low, High; try exact Extent.
  pose proof (floor_bounds (x * resolution) extent Extent).
  pose proof (floor_bounds (origin * resolution) extent Extent).
  pose proof (floor_bounds (c * resolution) (w * extent) (Z.mul_pos_pos _ _ Weight Extent)).
  replace (zoom * _) with (IZR (x * resolution) / IZR extent - IZR (origin * resolution) / IZR extent
                           - IZR (c * resolution) / IZR (w * extent)).
  - cbn [in_cells low high]. rewrite !minus_IZR, !plus_IZR. unfold cell in *. lra.
  - unfold zoom. rewrite !mult_IZR. apply IZR_lt in Weight, Extent. field. lra.
Qed.

Lemma clear_coarsely_sound b p : (0 < w)%Z -> (0 < extent)%Z -> encloses b p -> forall s q remaining,
  clear_coarsely (map (in_cells extent) b) (centre (w * extent) s q) remaining = true ->
  IZR remaining <= zoom * zoom * norm2 (minus (times (IZR w) (minus (real p) (real s))) (real q)).
Proof.
  intros Weight Extent. induction 1 as [|r x b p Within _ IH]; intros [|origin s] [|c q] remaining; try easy.
  pose proof (gap_bounds r x origin c Within Weight Extent) as Gap. specialize (IH s q).
  cbn [map centre clear_coarsely]. cbv zeta in Gap. set (middle := (cell _ _ + cell _ _)%Z) in *.
  set (here := zoom * (IZR w * _ - _)) in Gap.
  set (others := zoom * zoom * norm2 (minus (times (IZR w) (minus (real p) (real s))) (real q))) in *.
  assert (Others : 0 <= others) by (apply Rmult_le_pos; [nra | apply norm2_nonneg]).
  replace (zoom * zoom * _) with (here * here + others) by (unfold here, others, norm2, minus, times; simpl; ring).
  clearbody here others middle. generalize dependent (in_cells extent r). intros cells Gap. rewrite !minus_IZR in Gap.
  destruct (middle <? low cells)%Z eqn:Left; [|destruct (high cells <? middle)%Z eqn:Right].
  - apply ltb_real in Left. intros [Rest%leb_real | Rest%IH]%orb_true_iff; autorewrite with real in Rest; nra.
  - apply ltb_real in Right. intros [Rest%leb_real | Rest%IH]%orb_true_iff; autorewrite with real in Rest; nra.
  - intros Rest%IH. nra.
Qed.

(** * The whole search *)

Variables (s q : zvector) (settled : zvector -> bool) (rivals : tree).

Definition passes (b : zvector) : bool := (0 <=? zdot (halfspace a (zminus b s)) (y :: w :: q))%Z || settled b.

(** The square of the radius, times [below a * w^2]. *)
Definition ball : Z := below a * znorm2 q - above a * y * w.

Definition square_resolution : Z := resolution * resolution.

Definition search : bool :=
  (if w =? 0 then all_pass (fun n => clear_exactly (exact n) s q 0) passes rivals
   else
     let size := ball in
     (size <=? 0) ||
     let divisor := w * extent in
     let c := centre divisor s q in
     let radius := size * square_resolution / (below a * divisor * divisor) + 1 in
     let clear n := clear_coarsely (coarse n) c radius || (tiny n && clear_exactly (exact n) s q 0) in
     all_pass clear passes rivals)%Z.

Let vertex := real (y :: w :: q).

Lemma outside_ball b : (0 < w)%Z -> IZR ball <= IZR (below a) * norm2 (minus (times (IZR w) (real b)) (real q)) ->
  holds (halfspace a b) vertex.
Proof.
  intros Weight%IZR_lt. unfold holds, vertex, ball. rewrite !real_cons, halfspace_value. autorewrite with real.
  rewrite norm2_minus, norm2_times, dot_times_l, (dot_comm (real b)). intro.
  apply Rmult_le_reg_l with (1 := Weight). lra.
Qed.

Lemma exact_box_holds b p : proper a -> (0 <= w)%Z -> encloses b p -> clear_exactly b s q 0 = true ->
  holds (halfspace a (zminus p s)) vertex.
Proof.
  intros [? ?] Weight Enclosed Clear. apply (clear_exactly_sound b p), IZR_le in Clear; auto; [|apply lt_IZR; lra].
  unfold holds, vertex. rewrite !real_cons, halfspace_value. autorewrite with real in *. lra.
Qed.

Lemma coarse_box_holds b p : proper a -> (0 < w)%Z -> (0 < extent)%Z -> encloses b p ->
  clear_coarsely (map (in_cells extent) b) (centre (w * extent) s q)
    (ball * square_resolution / (below a * (w * extent) * (w * extent)) + 1) = true ->
  holds (halfspace a (zminus p s)) vertex.
Proof.
  intros [? ?] Weight Extent Enclosed Clear. apply (clear_coarsely_sound b p) in Clear; auto.
  apply outside_ball; [exact Weight|]. rewrite real_minus. rewrite plus_IZR in Clear.
  assert (Below : (0 < below a)%Z) by (apply lt_IZR; lra).
  assert (Divisor : (0 < w * extent)%Z) by lia. set (divisor := (w * extent)%Z) in *.
  destruct (floor_bounds (ball * square_resolution) (below a * divisor * divisor)) as [_ Radius]; [nia|].
  apply IZR_lt in Divisor. assert (0 < zoom) by (apply Rdiv_lt_0_compat; [now apply IZR_lt | exact Divisor]).
  replace (IZR (ball * _) / _) with (zoom * zoom * (IZR ball / IZR (below a))) in Radius
    by (unfold zoom, square_resolution; fold divisor;
        rewrite !(mult_IZR _ divisor), !(mult_IZR ball), (mult_IZR resolution); field; lra).
  replace (IZR ball) with (IZR (below a) * (IZR ball / IZR (below a))) by (field; lra).
  apply Rmult_le_compat_l; [lra|]. apply Rmult_le_reg_l with (zoom * zoom); [nra | lra].
Qed.

Theorem search_sound d points p : proper a -> (0 <= w)%Z -> (0 < extent)%Z ->
  rivals = tree_of extent points -> of_dimension d points -> search = true -> In p points ->
  settled p = true \/ holds (halfspace a (zminus p s)) vertex.
Proof.
  intros Proper Weight Extent Tree Lengths Searched Member.
  assert (Leaves : passes p = true -> settled p = true \/ holds (halfspace a (zminus p s)) vertex).
  { intros [Holds%leb_real | Settled]%orb_true_iff; [rewrite real_dot in Holds|]; auto. }
  unfold search in Searched. rewrite Tree in Searched. destruct (Z.eqb_spec w 0).
  - destruct (all_pass_sound _ _ _ d _ p Lengths Searched Member) as [|(b & Enclosed & Clear)];
      eauto using exact_box_holds.
  - apply orb_true_iff in Searched as [NoBall%leb_real | Searched].
    + right. apply outside_ball; [lia|]. eapply Rle_trans; [exact NoBall|].
      apply Rmult_le_pos; [destruct Proper; lra | apply norm2_nonneg].
    + destruct (all_pass_sound _ _ _ d _ p Lengths Searched Member)
        as [|(b & Enclosed & [Clear | [_ Clear]%andb_true_iff]%orb_true_iff)]; [auto | right ..].
      * apply (coarse_box_holds b); auto. lia.
      * now apply (exact_box_holds b).
Qed.
End Vertex.
