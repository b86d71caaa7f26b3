# The two programs: OCaml with its parser, and Python, which is committed. `make Checker/python` renews that.

SHIPPED := ../../exactann/checker/extracted.py
FOR_PYTHON := verify first_wrong Some Pair Qmake Build_fan Multipliers SingleFan OwnFan Hints Build_proof Copy Own
FOR_PYTHON += Build_certificate Build_request Within Nearest Ball RoundedUp SquareBetween Build_answer

.PHONY: Checker/python
Checker: _build/exactann-check _build/extracted.py
	@cmp -s _build/extracted.py $(SHIPPED) || { echo "$(SHIPPED) is stale: run 'make -C proofs/coq Checker/python'"; false; }

_build/exactann-check: Checker/Program.vo Checker/main.ml
	cp Checker/main.ml _build/main.ml
	cd _build && ocamlfind ocamlopt -package zarith -linkpkg -inline 200 proved.mli proved.ml main.ml -o exactann-check

_build/extracted.py: Checker/Python.vo Checker/to_python.py Checker/program.mk
	$(PYTHON) Checker/to_python.py _build/extracted.json $(FOR_PYTHON) > $@

Checker/python: _build/extracted.py
	cp $< $(SHIPPED)
