# Evolves the StableHLO that JAX emits for blocked attention. With a real model:
#     make MUTATOR='--model NAME --candidates 50'
PYTHON = venv/bin/python
MUTATOR = --mutator-command '$(PYTHON) scripted_mutator.py' --max-calls 1

evolve: attention.mlir
	rtlevolve evolve attention.mlir $(MUTATOR) --out run \
	    --evaluator '$(PYTHON) evaluate.py check' --evaluator '$(PYTHON) evaluate.py time' \
	    --task 'This is StableHLO for attention. The cost is its run time under XLA on a CPU.'

attention.mlir: lower.py | $(PYTHON)
	$(PYTHON) lower.py > $@

venv/bin/python: requirements.txt
	python3 -m venv venv
	venv/bin/pip install --quiet -r requirements.txt || { rm -r venv; false; }

.PHONY: evolve
.DELETE_ON_ERROR:
