(* exactann/metrics/euclidean.py: the double-double by which pairs are ranked stands for their squared distance, in any
   dimension. *)
From Exactann.Kernel Require Export DoubleDouble Norms.
From Exactann.Kernel.Generated Require Code.

Lemma square_of_difference a b x y high low : stands_for (a, zero, zero) x -> stands_for (b, zero, zero) y ->
  Code.two_sum a (- b) = (high, low) ->
  stands_for (Code.squared (high, low, zero)) ((x - y) * (x - y)).
Proof.
  intros [_ A] [_ B] Call. destruct (isfinite low) eqn:Low.
  - destruct (two_sum_is_exact _ _ _ _ Call Low) as (FA & FB & _ & Rounded & Exact). rewrite neg_finite in FB.
    destruct (A FA eq_refl) as (_ & _ & X%Rabs_le_inv), (B FB eq_refl) as (_ & _ & Y%Rabs_le_inv).
    assert (stands_for (high, low, zero) (x - y)); [| now apply squared_is_right].
    split; [never_negative |]. intros _ _. rewrite Exact. repeat split; [exact Low | easy |].
    rewrite value_neg, value_zero in *. apply Rabs_le. lra.
  - (* The residual has overflowed, so the error of the square is not finite. *)
    assert (NotZero : (low =? zero)%D = false) by (apply not_true_is_false; intros [F _]%equals_zero; congruence).
    unfold Code.squared. inline. rewrite NotZero. cbn [negb orb any_lane].
    unfold Code.multiply. inline. destruct (Code.two_product _ _). do 2 destruct (Code.two_sum _ _).
    split; [never_negative |]. intros _ Error. to_reals Error. unfold finite in *. congruence.
Qed.

Section Measure.
  Variables (slack : binary64) (dims : array Z) (site query : Z) (p q : Z -> R).
  Variables sites queries : array (array binary64) * array (array (array binary64)).
  Let d := len dims.
  Hypothesis Sizes : (0 <= size3 (snd sites) /\ 0 <= size3 (snd queries))%Z.
  Hypothesis Coordinates : forall i, (0 <= i < d)%Z ->
    stands_for (Code.Floats_coordinate sites i site) (p i) /\
    stands_for (Code.Floats_coordinate queries i query) (q i).

  Lemma term_is_right i : (0 <= i < d)%Z -> let gap := Code.difference sites queries i site query in
    stands_for (Code.squared gap) ((p i - q i) * (p i - q i)).
  Proof.
    intros [P Q]%Coordinates. unfold Code.difference. autounfold with helpers. cbv zeta.
    case Z.eqb_spec; intro Exact; cbn [negb]; [| apply squared_is_right; now apply subtract_is_right].
    revert P Q. unfold Code.Floats_coordinate.
    replace (size3 (snd sites)) with 0%Z by lia. replace (size3 (snd queries)) with 0%Z by lia. cbn [Z.eqb]. inline.
    intros P Q. destruct (Code.two_sum _ _) eqn:Call. exact (square_of_difference _ _ _ _ _ _ P Q Call).
  Qed.

  Theorem measure_is_right : (0 <= d)%Z ->
    stands_for (Code.Squares_measure slack dims sites queries site query) (distance d p q * distance d p q).
  Proof.
    intro D. unfold distance. rewrite norm_squared by exact D. unfold Code.Squares_measure. inline.
    apply (for_range_invariant (fun n square => stands_for square (sum n (fun i => (p i - q i) * (p i - q i))))).
    - exact D.
    - apply (double_stands_for_itself zero).
    - intros i square I IH. rewrite sum_next by apply I. pose proof (term_is_right i I) as Term.
      destruct (Z.eqb_spec i 0) as [-> | _]; cbn [negb]; [| now apply add_is_right].
      change (sum 0 _) with 0. now rewrite Rplus_0_l.
  Qed.
End Measure.
