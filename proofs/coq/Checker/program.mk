# The program, from the OCaml that Program.v extracts and the parser.

Checker: _build/exactann-check

_build/exactann-check: Checker/Program.vo Checker/main.ml
	cp Checker/main.ml _build/main.ml
	cd _build && ocamlfind ocamlopt -package zarith -linkpkg -inline 200 proved.mli proved.ml main.ml -o exactann-check
