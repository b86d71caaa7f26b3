# Kernel/Generated holds one file for each Python module that generate.py translates.

KERNEL_MODULES := errorfree wide roots program rules interpreters bounds pruning cloud compiled euclidean probe packets excess
KERNEL_GENERATED := $(KERNEL_MODULES:%=Kernel/Generated/%.v)
GENERATED += $(KERNEL_GENERATED)
LITTER += Kernel/Generated

# generate.py leaves a file alone if its text is the same, so only the proofs that an edit touches are checked again.
$(KERNEL_GENERATED): _build/Kernel.generated ;

_build/Kernel.generated: $(wildcard Kernel/*.py) $(shell find ../../exactann -name '*.py')
	PYTHONPATH=../.. $(PYTHON) Kernel/generate.py Kernel/Generated
	@mkdir -p _build && touch $@
