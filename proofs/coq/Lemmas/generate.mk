# Lemmas/Generated holds one file of theorems for each file in proofs/lemmas.

LEMMAS_TOPICS := $(filter-out __init__,$(basename $(notdir $(wildcard ../lemmas/*.py))))
LEMMAS_GENERATED := $(LEMMAS_TOPICS:%=Lemmas/Generated/%.v)
GENERATED += $(LEMMAS_GENERATED)
LITTER += Lemmas/Generated

$(LEMMAS_GENERATED): _build/Lemmas.generated ;

_build/Lemmas.generated: $(wildcard ../*.py ../lemmas/*.py) $(shell find ../../exactann -name '*.py')
	@rm -f $(filter-out $(LEMMAS_GENERATED),$(wildcard Lemmas/Generated/*.v))
	PYTHONPATH=../.. $(PYTHON) -m proofs.replay Lemmas/Generated
	@mkdir -p _build && touch $@
