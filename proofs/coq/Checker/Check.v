(** The checker: it scales the points, tests the header, and then reads the records one by one. *)
From Coq Require Import QArith.
From Exactann.Checker Require Import Vectors Tables Minors Boxes Scaling Sites Certificate.

Definition space_of (c : certificate) (common : Z) (points : list zvector) : space :=
  let box := box_of points in
  let across := Z.max 1 (widest box) in
  let others := skipn (first c) points in
  {| size := S (S (dimension c)); top := determinant (S (S (dimension c))); scale := common;
     alpha := weight_of (eps c); alpha' := weight_of (step c);
     places := table_of points; bounds := box; extent := across;
     rivals := others; rival_tree := tree_of across others |}.

Section Records.
Variables (sp : space) (first_rival : nat) (wanted : nat -> bool).

(** A containment certificate's list is 1, 2, ..., [first_rival - 1]. *)
Definition list_allowed (entries : list Z) : bool :=
  match first_rival with O => true | S kept => zsame entries (map Z.of_nat (seq 1 kept)) end.

Definition test_record (s : nat) (site : zvector) (r : record) : bool :=
  match r with
  | Copy j => (j <? s)%nat && match place sp j with Some original => zsame original site | None => false end
  | Own entries p =>
      let positions := map Z.of_nat entries in
      list_allowed positions &&
      match lookup_all (places sp) positions with Some listed => test_proof sp site listed p | None => false end
  end.

(** The file has just one record for each of [sites], which are numbered from [s]. *)
Fixpoint test_records (s : nat) (sites : list zvector) (file : stream) : bool :=
  match sites, file with
  | site :: sites, Next r later => (negb (wanted s) || test_record s site r) && test_records (S s) sites later
  | [], Finished => true
  | _, _ => false
  end.
End Records.

Definition common_denominator (points : list (list Q)) : Z := fold_left clear_denominators points 1%Z.

Definition test_header (points : list (list Q)) (c : certificate) (common : Z) : bool :=
  (0 <=? Qnum (eps c))%Z && (0 <=? Qnum (step c))%Z && (0 <? common)%Z && (first c <=? long_length points)%nat &&
  forallb (fun p => (length p =? dimension c)%nat && clears common p) points.

Definition sites_of (c : certificate) (points : list zvector) :=
  match first c with O => points | _ => firstn 1 points end.

(** Tests the records of the wanted sites only, so that processes can share the work. *)
Definition check_shard (wanted : nat -> bool) (points : list (list Q)) (c : certificate) : bool :=
  let common := common_denominator points in
  test_header points c common &&
  let whole := long_map (scaled common) points in
  test_records (space_of c common whole) (first c) wanted 0 (sites_of c whole) (records c).

Definition check : list (list Q) -> certificate -> bool := check_shard (fun _ => true).
