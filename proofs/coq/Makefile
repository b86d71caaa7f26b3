# Builds the Coq proofs, under the logical root Exactann, and refuses any that rest on an assumption of our own.
#
#   make            every folder
#   make Kernel     one folder
#   make clean
#
# A folder's own *.mk may add paths to GENERATED (.v files that it has rules for) and to LITTER (for `clean`).
# All paths are relative to this directory.

PYTHON ?= python3
COQFLAGS = -Q . Exactann

FOLDERS := $(sort $(patsubst %/,%,$(dir $(wildcard [A-Z]*/*.v [A-Z]*/*.mk))))
GENERATED :=
LITTER :=

.PHONY: all clean $(FOLDERS)
.DELETE_ON_ERROR:
all: $(FOLDERS)

include $(wildcard $(FOLDERS:%=%/*.mk))

sources = $(sort $(wildcard $(1)/*.v $(1)/*/*.v) $(filter $(1)/%,$(GENERATED)))
module = Exactann.$(subst /,.,$(basename $(1)))

%.vo: %.v
	coqc -q -noglob $(COQFLAGS) $<

# One file requires the whole folder. coqchk lists all that is assumed by it or by anything that it loads.
define folder_rules
$(1): _build/$(1).audited

_build/$(1).d: $(call sources,$(1))
	@mkdir -p _build
	@coqdep $(COQFLAGS) $$^ > $$@

_build/$(1).audited: $(addsuffix o,$(call sources,$(1))) assumptions.awk
	@printf 'Require %s.\n' $(foreach source,$(call sources,$(1)),$(call module,$(source))) > _build/All$(1).v
	@coqc -q -noglob $(COQFLAGS) _build/All$(1).v
	@coqchk -silent -o $(COQFLAGS) -norec Exactann._build.All$(1) > _build/$(1).assumptions 2>&1 \
		|| { cat _build/$(1).assumptions; false; }
	awk -f assumptions.awk _build/$(1).assumptions
	@touch $$@
endef
$(foreach folder,$(FOLDERS),$(eval $(call folder_rules,$(folder))))

# Only the folders that were asked for are generated and scanned.
GOAL_FOLDERS := $(foreach goal,$(or $(MAKECMDGOALS),all),$(firstword $(subst /, ,$(goal))))
include $(patsubst %,_build/%.d,$(if $(filter all,$(GOAL_FOLDERS)),$(FOLDERS),$(filter $(FOLDERS),$(GOAL_FOLDERS))))

clean:
	rm -rf _build $(GENERATED) $(LITTER)
	find . \( -name '*.vo' -o -name '*.vo[ks]' -o -name '*.glob' -o -name '.*.aux' -o -name '.*.cache' \) -delete
