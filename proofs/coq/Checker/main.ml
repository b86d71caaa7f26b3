(* exactann-check: reads the two files and calls the proved checker. This file is the program's only unproved part.
   docs/certificates.md gives the grammar, and each function below reads the term that it is named after. *)

exception Invalid of string (* the certificate is at fault: status 1 *)
exception Refused of string (* there is no verdict: status 2 *)

let require condition reason = if not condition then raise (Invalid reason)
let within_limit condition reason = if not condition then raise (Refused reason)
let proved (x : Q.t) = { Proved.qnum = x.num; qden = x.den }

(* The points: one to a line, as rationals like -3/4, with commas between. *)

let coordinate text =
  let digits s = if s = "" then raise Exit else Z.of_string_base 10 s in
  let exact minus p r = Q.make (if minus = "" then digits p else Z.neg (digits p)) (digits r) in
  let full = if String.contains text '/' then text else text ^ "/1" in
  match Scanf.sscanf full " %1[-]%[0-9]/%[0-9]%!" exact with
  | x when Q.is_real x -> proved x
  | _ | (exception (Exit | End_of_file | Scanf.Scan_failure _)) ->
      let shown = String.sub text 0 (min 40 (String.length text)) in
      raise (Refused (Printf.sprintf "%S is not a rational like -3/4; see `exactann plain`" shown))

let rec points channel rows =
  match String.trim (input_line channel) with
  | "" -> points channel rows
  | line -> points channel (List.map coordinate (String.split_on_char ',' line) :: rows)
  | exception End_of_file -> List.rev rows

(* The certificate. [left] counts down the bytes of a record's body. *)

type reader = { channel : in_channel; mutable left : int; mutable site : int }

let byte r =
  require (r.left > 0) "a record overruns its size";
  r.left <- r.left - 1;
  input_byte r.channel

let natural r =
  let rec from shift total =
    within_limit (shift < 7 * 16384) "a number is past the limit of 16,384 bytes";
    let b = byte r in
    let total = Z.add total (Z.shift_left (Z.of_int (b land 127)) shift) in
    if b < 128 then total else from (shift + 7) total
  in
  match byte r with b when b < 128 -> Z.of_int b | b -> from 7 (Z.of_int (b land 127))

let small r = try Z.to_int (natural r) with Z.Overflow -> raise (Invalid "a count or a kind is out of range")
let signed r = match natural r with u when Z.is_even u -> Z.shift_right u 1 | u -> Z.lognot (Z.shift_right u 1)

let rational r =
  let p = natural r in
  let x = Q.make p (natural r) in
  require (Q.is_real x) "a denominator is 0";
  x

let dyadic r =
  let m = signed r in
  let e = signed r in
  within_limit (Z.leq (Z.abs e) (Z.of_int 100_000)) "an exponent is past the limit of 100,000";
  (if Z.sign e < 0 then Q.div_2exp else Q.mul_2exp) (Q.of_bigint m) (abs (Z.to_int e))

let repeat count item =
  let rec next count items = if count = 0 then List.rev items else next (count - 1) (item () :: items) in
  next count []

let counted r item = repeat (small r) item

(* Gives the running totals of [gap ()]. *)
let totals start gap =
  let total = ref start in
  fun () -> total := Z.add !total (gap ()); !total

let fan r d unit =
  within_limit (d <= 8) "a fan in over 8 dimensions is past the limit";
  let tangents = counted r (fun () -> repeat d (fun () -> proved (Q.mul (dyadic r) unit))) in
  let cap = match dyadic r with y when Q.sign y = 0 -> None | y -> Some (proved Q.(y * unit * unit)) in
  let bases = counted r (fun () -> repeat (d + 1) (totals Z.minus_one (fun () -> Z.succ (natural r)))) in
  { Proved.tangents; cap; bases }

let single r d unit () =
  let b = natural r in
  match small r with
  | 0 ->
      let denominator = natural r in
      (b, Proved.Multipliers (denominator, counted r (fun () -> let position = natural r in (position, natural r))))
  | 1 -> (b, Proved.SingleFan (fan r d unit))
  | _ -> raise (Invalid "a single is of an unknown kind")

let body r d unit rivals =
  match small r with
  | 0 -> Proved.Copy (natural r)
  | (1 | 2) as kind ->
      let entries = counted r (totals (Z.of_int r.site) (fun () -> signed r)) in
      require (List.for_all (fun t -> Z.sign t >= 0) entries) "a list entry is negative";
      let singles = counted r (single r d unit) in
      let remainder =
        if kind = 1 then Proved.OwnFan (fan r d unit) else Proved.Hints (repeat rivals (fun () -> natural r)) in
      Proved.Own (entries, { singles; remainder })
  | _ -> raise (Invalid "a record is of an unknown kind")

let rec records r d unit rivals =
  lazy
    (r.left <- max_int;
     match small r with
     | exception End_of_file when r.left = max_int - 1 -> Proved.Finished (* its very first byte is missing *)
     | size ->
         r.site <- r.site + 1;
         r.left <- size;
         let record = body r d unit rivals in
         require (r.left = 0) "a record does not fill its size";
         Proved.Next (record, records r d unit rivals))

let certificate r points =
  let line = really_input_string r.channel 88 in
  within_limit (line.[0] <> '{') "it reads certificates of format 2, not JSON";
  let hex = String.for_all (String.contains "0123456789abcdef") (String.sub line 23 64) in
  require (String.sub line 0 23 = "exactann-certificate 2 " && hex && line.[87] = '\n') "it is not of format 2";
  let n = List.length points and d = match points with [] -> 0 | p :: _ -> List.length p in
  within_limit (List.for_all (fun p -> List.length p = d) points) "the points differ in dimension";
  require (small r = n) "it is for another number of points";
  require (Z.equal (natural r) (Z.of_int d) || n = 0) "it is for points of another dimension";
  let first = small r in
  require (first <= n) "the first rival is past the last point";
  let eps = proved (rational r) in
  let step = proved (rational r) in
  let records = records r d (rational r) (n - first) in
  { Proved.dimension = Z.of_int d; first = Z.of_int first; eps; step; records }

(* The command. *)

let usage =
  "usage: exactann-check POINTS CERTIFICATE [--shard I/K]\n\
   Checks a certificate with the checker that is proved in Coq. `exactann plain` writes POINTS.\n\
   --shard tests the I-th of K runs of sites. Exit status: 0 valid, 1 invalid, 2 no verdict."

let claim n (c : Proved.certificate) =
  let text (x : Proved.q) = Q.to_string (Q.make x.qnum x.qden) in
  let sites =
    if Z.sign c.first = 0 then "the walk"
    else "the list of point 0 (its rivals start at " ^ Z.to_string c.first ^ ")" in
  Printf.sprintf "%s among %d points, with eps = %s and step = %s" sites n (text c.eps) (text c.step)

let run points_path certificate_path shard =
  let i, k = try Scanf.sscanf shard "%9u/%9u%!" (fun i k -> (i, k)) with _ -> (0, 0) in
  within_limit (1 <= i && i <= k) "--shard must be as 2/8, from 1/8 to 8/8";
  let points = points (open_in points_path) [] in
  let r = { channel = open_in_bin certificate_path; left = max_int; site = -1 } in
  let at reason = Invalid (if r.site < 0 then reason else Printf.sprintf "site %d: %s" r.site reason) in
  try
    let c = certificate r points in
    let n = List.length points in
    let sites = if Z.sign c.first = 0 then n else 1 and statement = claim n c in
    let wanted s = sites * (i - 1) / k <= Z.to_int s && Z.to_int s < sites * i / k in
    require (Proved.check_shard wanted points c) "a proof fails, or there is not one record for each site";
    if k = 1 then Printf.printf "proved: %s\n" statement else Printf.printf "shard %d of %d holds: %s\n" i k statement
  with Invalid reason -> raise (at reason) | End_of_file -> raise (at "the file is cut short")

let () =
  Gc.set { (Gc.get ()) with minor_heap_size = 1 lsl 20 };
  let stop reason = prerr_endline ("exactann-check: " ^ reason); exit 2 in
  try
    match Sys.argv with
    | [| _; ("--help" | "-h") |] -> print_endline usage
    | [| _; points; certificate |] -> run points certificate "1/1"
    | [| _; points; certificate; "--shard"; shard |] -> run points certificate shard
    | _ -> stop usage
  with
  | Invalid reason -> print_endline ("invalid: " ^ reason); exit 1
  | Refused reason | Sys_error reason -> stop reason
  | Stack_overflow -> stop "a list is too long for the stack; raise `ulimit -s`"
