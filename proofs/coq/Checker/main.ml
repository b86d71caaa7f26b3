(* exactann-check: reads the files and calls a proved checker. This file is the program's only unproved part.
   docs/certificates.md gives the grammar, and each function below reads the term that it is named after. *)

exception Invalid of string (* the certificate is at fault: status 1 *)
exception Refused of string (* there is no verdict: status 2 *)

let require condition reason = if not condition then raise (Invalid reason)
let within_limit condition reason = if not condition then raise (Refused reason)
let proved (x : Q.t) = { Proved.qnum = x.num; qden = x.den }

(* Text. Lists of any length are mapped with no stack. *)

let map f items = List.rev (List.rev_map f items)
let refuse text what =
  raise (Refused (Printf.sprintf "%S is not %s" (String.sub text 0 (min 40 (String.length text))) what))
let is_digits text = text <> "" && String.for_all (fun c -> '0' <= c && c <= '9') text
let is_integer text =
  is_digits (if String.starts_with ~prefix:"-" text then String.sub text 1 (String.length text - 1) else text)
let integer text = if is_integer text then Z.of_string_base 10 text else refuse text "an integer"
let whole text = if is_digits text then integer text else refuse text "a natural number"

let coordinate text =
  match String.split_on_char '/' (String.trim text) with
  | [ p ] when is_integer p -> Q.of_bigint (integer p)
  | [ p; r ] when is_integer p && is_digits r && String.exists (( <> ) '0') r -> Q.make (integer p) (integer r)
  | _ -> refuse text "a rational like -3/4; see `exactann plain`"

(* An eps, a step, a radius or a bound. It is not negative, and 0.1 is one tenth. *)
let amount text =
  match String.split_on_char '.' text with
  | [ p; r ] when is_digits (p ^ r) -> Q.make (integer (p ^ r)) (Z.pow (Z.of_int 10) (String.length r))
  | _ -> ( match coordinate text with x when Q.sign x >= 0 -> x | _ -> refuse text "at least 0")

let bound scale text = if text = "inf" then None else Some (proved (scale (amount text)))

let lines path read =
  let channel = open_in path in
  let rec next rows =
    match input_line channel with
    | line -> next (read (String.trim line) :: rows)
    | exception End_of_file -> List.rev rows in
  next []

(* One point to a line, with commas between. Empty lines do not count. *)
let points path =
  let point line = if line = "" then [] else map (fun x -> proved (coordinate x)) (String.split_on_char ',' line) in
  List.filter (function [] -> false | _ -> true) (lines path point)

(* One list to a line, with commas or spaces between. An empty line is an empty list. *)
let lists path read =
  let words line = String.split_on_char ' ' (String.map (function ',' | '\t' -> ' ' | c -> c) line) in
  lines path (fun line -> map read (List.filter (( <> ) "") (words line)))

let dimension points =
  let d = match points with [] -> 0 | p :: _ -> List.length p in
  within_limit (List.for_all (fun p -> List.length p = d) points) "the points differ in dimension";
  d

(* A double, in which infinity is 2^1024; or bounds on the square, as 1/2:3/4. *)
let reported text =
  match (String.split_on_char ':' text, float_of_string_opt text) with
  | [ lower; upper ], _ -> Proved.SquareBetween (proved (amount lower), bound Fun.id upper)
  | _, Some x when x = infinity -> Proved.RoundedUp (proved (Q.mul_2exp Q.one 1024))
  | _, Some x when Float.is_finite x -> Proved.RoundedUp (proved (Q.of_float x))
  | _ -> refuse text "a distance"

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
  let rec is_json c = c = '{' || (String.contains " \t\r\n" c && is_json (input_char r.channel)) in
  let start = input_char r.channel in
  within_limit (not (is_json start)) "it reads certificates of format 2, not JSON";
  let line = String.make 1 start ^ really_input_string r.channel 87 in
  let hex = String.for_all (String.contains "0123456789abcdef") (String.sub line 23 64) in
  require (String.sub line 0 23 = "exactann-certificate 2 " && hex && line.[87] = '\n') "it is not of format 2";
  let n = List.length points and d = dimension points in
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
  "usage: exactann-check POINTS CERTIFICATE [--eps E] [--step S] [--lists FILE] [--containment]\n\
  \       exactann-check POINTS [QUERIES] ANSWERS -k K [--eps E | --by-index] [--distances FILE]\n\
  \       exactann-check POINTS [QUERIES] ANSWERS (-r R | --radii FILE) [--squared] [--open] [--distances FILE]\n\
   Checks a certificate, or answers to queries, with code that is proved in Coq. `exactann plain` writes POINTS and\n\
   QUERIES. The other files have a line for each site or query. --shard I/K tests the I-th of K runs of those.\n\
   Exit status: 0 proved, 1 not proved, 2 no verdict."

let switches = [ "--containment"; "--by-index"; "--squared"; "--open" ]

let rec split files options = function
  | [] -> (List.rev files, options)
  | name :: _ when List.mem_assoc name options -> raise (Refused (name ^ " is given twice"))
  | name :: rest when List.mem name switches -> split files ((name, "") :: options) rest
  | name :: value :: rest when String.starts_with ~prefix:"-" name -> split files ((name, value) :: options) rest
  | file :: rest -> split (file :: files) options rest

let only names options =
  let allow (name, _) = within_limit (List.mem name ("--shard" :: names)) (name ^ " has no place here\n" ^ usage) in
  List.iter allow options

let text (x : Proved.q) = Q.to_string (Q.make x.qnum x.qden)
let fail message = print_endline message; exit 1

let check_certificate points path options (i, k) =
  only [ "--eps"; "--step"; "--lists"; "--containment" ] options;
  let given name read = Option.map read (List.assoc_opt name options) and factor x = proved (amount x) in
  let request =
    { Proved.asked_eps = given "--eps" factor; asked_step = given "--step" factor;
      asked_lists = given "--lists" (fun path -> lists path whole);
      allow_containment = List.mem_assoc "--containment" options } in
  let r = { channel = open_in_bin path; left = max_int; site = -1 } and n = List.length points in
  let at reason = if r.site < 0 then reason else Printf.sprintf "site %d: %s" r.site reason in
  let claim first eps step =
    let sites =
      if first = 0 then "the walk" else Printf.sprintf "the list of point 0 alone, against %d rivals" (n - first) in
    Printf.sprintf "%s among %d points, with eps = %s and step = %s" sites n (text eps) (text step) in
  try
    let c = certificate r points in
    let claim = claim (Z.to_int c.first) and eps = c.eps and step = c.step in
    match Proved.verify (Z.of_int i) (Z.of_int k) points request c with
    | Accepted -> claim (Option.value request.asked_eps ~default:eps) (Option.value request.asked_step ~default:step)
    | Invalid -> raise (Invalid "a proof fails, or there is not one record for each site")
    | AnotherClaim when r.site < 0 -> fail ("another claim: it is for " ^ claim eps step)
    | AnotherClaim ->
        fail ("another claim: " ^ at "its list is not within the given one, or there is not one list for each site")
  with Invalid reason -> fail ("invalid: " ^ at reason) | End_of_file -> fail ("invalid: " ^ at "the file is cut short")

let check_answers points queries path options (i, k) =
  let given name = List.assoc_opt name options and has name = List.mem_assoc name options in
  let n = List.length points and asking = Array.of_list (Option.value queries ~default:points) in
  let m = Array.length asking and d = dimension points in
  within_limit (dimension (Array.to_list asking) = d || n * m = 0) "the queries and the points differ in dimension";
  let each path rows =
    within_limit (List.length rows = m) (Printf.sprintf "%s must have a line for each of the %d queries" path m);
    Array.get (Array.of_list rows) in
  let found = each path (lists path integer) in
  let distances = Option.map (fun path -> each path (lists path reported)) (given "--distances") in
  let asked, is_padding, question =
    match (given "-k", given "-r", given "--radii") with
    | Some count, _, _ ->
        only [ "-k"; "--distances"; (if has "--by-index" then "--by-index" else "--eps") ] options;
        let eps = proved (amount (Option.value (given "--eps") ~default:"0")) in
        let nearest = Proved.Nearest (whole count, if has "--by-index" then ByIndex else Within eps) in
        ( Fun.const nearest,
          (fun index -> List.exists (fun x -> Z.equal index (Z.of_int x)) [ -1; n; 0xFFFFFFFF ]),
          "the " ^ count ^ " nearest, with " ^ if has "--by-index" then "ties by index" else "eps = " ^ text eps )
    | None, radius, _ ->
        only [ (if has "-r" then "-r" else "--radii"); "--squared"; "--open"; "--distances" ] options;
        let square = bound (if has "--squared" then Fun.id else fun r -> Q.mul r r) in
        let square_radius =
          match radius with
          | Some r -> Fun.const (square r)
          | None -> each "the file of radii" (lines (List.assoc "--radii" options) square) in
        ( (fun row -> Proved.Ball (not (has "--open"), square_radius row)),
          Fun.const false,
          if has "--open" then "open balls" else "closed balls" ) in
  let answer row =
    let rec unpadded = function index :: rest when is_padding index -> unpadded rest | rest -> rest in
    let indices = List.rev (unpadded (List.rev (found row))) in
    let count = List.length indices and width = List.length (found row) in
    let of_indices given = List.filteri (fun rank _ -> rank < count || rank >= width) (given row) in
    { Proved.query = asking.(row); left_out = Z.of_int (if Option.is_none queries then row else -1); asked = asked row;
      found = indices; distances = Option.map of_indices distances } in
  let start = m * (i - 1) / k and stop = m * i / k in
  match Proved.first_wrong points (List.init (stop - start) (fun row -> answer (start + row))) with
  | None -> Printf.sprintf "the answers to %d queries among %d points: %s" (stop - start) n question
  | Some position -> fail (Printf.sprintf "wrong: query %d" (start + Z.to_int position))

let run arguments =
  let files, options = split [] [] arguments in
  let shard = Option.value (List.assoc_opt "--shard" options) ~default:"1/1" in
  let i, k = try Scanf.sscanf shard "%9u/%9u%!" (fun i k -> (i, k)) with _ -> (0, 0) in
  within_limit (1 <= i && i <= k) "--shard must be as 2/8, from 1/8 to 8/8";
  let statement =
    match (files, List.exists (fun name -> List.mem_assoc name options) [ "-k"; "-r"; "--radii" ]) with
    | [ sites; certificate ], false -> check_certificate (points sites) certificate options (i, k)
    | [ sites; answers ], true -> check_answers (points sites) None answers options (i, k)
    | [ sites; queries; answers ], true -> check_answers (points sites) (Some (points queries)) answers options (i, k)
    | _ -> raise (Refused usage) in
  if k = 1 then Printf.printf "proved: %s\n" statement else Printf.printf "shard %d of %d holds: %s\n" i k statement

let () =
  Gc.set { (Gc.get ()) with minor_heap_size = 1 lsl 20; space_overhead = 200 };
  let stop reason = prerr_endline ("exactann-check: " ^ reason); exit 2 in
  let arguments = List.tl (Array.to_list Sys.argv) in
  try if arguments = [ "--help" ] || arguments = [ "-h" ] then print_endline usage else run arguments with
  | Refused reason | Sys_error reason -> stop reason
  | Stack_overflow -> stop "a list is too long for the stack; raise `ulimit -s`"
