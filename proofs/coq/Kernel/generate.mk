# Kernel/Generated/Code.v holds the Python functions that generate.py translates.

GENERATED += Kernel/Generated/Code.v
LITTER += Kernel/Generated

# generate.py leaves the file alone if its text is the same, so an edit to any other code checks no proof again.
Kernel/Generated/Code.v: _build/Kernel.generated ;

_build/Kernel.generated: $(wildcard Kernel/*.py) $(shell find ../../exactann -name '*.py')
	PYTHONPATH=../.. $(PYTHON) Kernel/generate.py Kernel/Generated/Code.v
	@mkdir -p _build && touch $@
