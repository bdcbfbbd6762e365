# Evolves the StableHLO that JAX emits for blocked attention, from a recorded reply. With a real model:
#     make MUTATOR='--model NAME --candidates 50'
PYTHON = venv/bin/python
MUTATOR = --mutator-command 'cat model_written.txt' --max-calls 1
EVALUATE = $(PYTHON) evaluate.py

evolve: attention.mlir
	rtlevolve evolve attention.mlir $(MUTATOR) --task "$$(cat task.txt)" --out run \
	    --evaluator '$(EVALUATE) check training' --evaluator '$(EVALUATE) time training' \
	    --holdout '$(EVALUATE) check holdout' --holdout '$(EVALUATE) time holdout'

attention.mlir: lower.py | $(PYTHON)
	$(PYTHON) lower.py > $@

venv/bin/python: requirements.txt
	python3 -m venv venv
	venv/bin/pip install --quiet -r requirements.txt || { rm -r venv; false; }

.PHONY: evolve
.DELETE_ON_ERROR:
