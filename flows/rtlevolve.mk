# rtlevolve as a step of a make flow. Set any variables first, and then:
#
#     include rtlevolve.mk
#
# make rtlevolve           optimize, unless nothing has changed since the last run
# make rtlevolve-review    walk through the patches
# make rtlevolve-apply     write them into the sources; ONLY=1,3 or POINT=2 takes a choice
# make rtlevolve-undo      take that back
# make rtlevolve-verify    prove the patches again
#
# With an rtlevolve.toml in this folder, no variable is needed.

RTLEVOLVE         ?= rtlevolve
RTLEVOLVE_OUT     ?= rtlevolve-out
RTLEVOLVE_SOURCES ?=
RTLEVOLVE_TOP     ?=
# Any other flags of `rtlevolve optimize`, such as --time 10m.
RTLEVOLVE_FLAGS   ?=

# Your own rules can depend on this file, which is there only when the folder is whole.
RTLEVOLVE_RESULT := $(patsubst %/,%,$(strip $(RTLEVOLVE_OUT)))/result.json

rtlevolve_goal := $(.DEFAULT_GOAL)
rtlevolve_makefile := $(firstword $(MAKEFILE_LIST))
rtlevolve_out := $(RTLEVOLVE_RESULT:/result.json=)
rtlevolve_config := $(wildcard rtlevolve.toml)
rtlevolve_quote = '$(subst ','\'',$1)'
rtlevolve_command := $(strip $(RTLEVOLVE) optimize $(RTLEVOLVE_SOURCES) \
    $(addprefix --top ,$(RTLEVOLVE_TOP)) $(RTLEVOLVE_FLAGS) --out $(rtlevolve_out))

# Written only after a run has ended well, so other flags or an interrupt mean a new run.
rtlevolve_stamp := $(rtlevolve_out)/.made
rtlevolve_made := $(filter-out --resume,$(rtlevolve_command) $(rtlevolve_config))

# A + lends make's job slots to a command, but would also run it under -n, -q and -t.
rtlevolve_dry := $(strip $(foreach flag,n q t,$(findstring $(flag),$(firstword -$(MAKEFLAGS)))))
rtlevolve_lend := $(if $(rtlevolve_dry),,+)

.PHONY: rtlevolve rtlevolve-review rtlevolve-apply rtlevolve-undo rtlevolve-verify rtlevolve-again

rtlevolve: $(RTLEVOLVE_RESULT)

# An interrupted run writes its best result whole, and that is worth keeping.
.PRECIOUS: $(RTLEVOLVE_RESULT)
$(RTLEVOLVE_RESULT): $(RTLEVOLVE_SOURCES)
	@rm -f $(rtlevolve_stamp)
	$(rtlevolve_lend)$(rtlevolve_command)
	@printf '%s\n' $(call rtlevolve_quote,$(rtlevolve_made)) > $(rtlevolve_stamp)

ifneq ($(rtlevolve_made),$(shell cat $(rtlevolve_stamp) 2>/dev/null))
$(RTLEVOLVE_RESULT): rtlevolve-again
endif

# Every file that the last run read: sources, includes, file lists, config, library, testbench.
-include $(rtlevolve_out)/inputs.d

# The rest never replace a run by themselves, so what you apply is what you have read.
rtlevolve-review: $(if $(wildcard $(RTLEVOLVE_RESULT)),$(filter rtlevolve,$(MAKECMDGOALS)),rtlevolve)
	$(RTLEVOLVE) review $(rtlevolve_out)

rtlevolve-apply rtlevolve-verify: | $(filter rtlevolve rtlevolve-review,$(MAKECMDGOALS))

rtlevolve-apply:
	$(strip $(RTLEVOLVE) apply $(rtlevolve_out) \
	    $(if $(ONLY),--only $(call rtlevolve_quote,$(ONLY))) $(addprefix --point ,$(POINT)))

rtlevolve-undo:
	$(RTLEVOLVE) apply $(rtlevolve_out) --undo

rtlevolve-verify:
	$(RTLEVOLVE) verify $(rtlevolve_out)

# A bare `make` optimizes only where the Makefile has no rule or other include of its own.
ifneq ($(rtlevolve_makefile),$(filter %rtlevolve.mk,$(rtlevolve_makefile)))
ifneq ($(shell grep -cE '^(-?include |[^\#=]*:([^=:]|$$))' $(rtlevolve_makefile)),1)
.DEFAULT_GOAL := $(rtlevolve_goal)
endif
endif
