# `make` evolves the tiling of matmul.c for this machine's CPU. `make kernel` then evolves its
# packing and register block, from a recorded reply. With a real model:
#     make TILING_MUTATOR='--model NAME' && make kernel KERNEL_MUTATOR='--model NAME'
CFLAGS = -O3 -march=native -Wall -Wextra
TIME = 5m
TILING_MUTATOR =
KERNEL_MUTATOR = --mutator-command 'cat model_written/kernel.txt' --max-calls 1
TASK = $$(cat task.txt; lscpu | grep -E '^(Model name|Flags|L1d|L2|L3)')
EVALUATE = env CC="$(CC)" CFLAGS="$(CFLAGS)" python3 evaluate.py
TILE = rtlevolve tile shapes.csv --accelerator cpu.toml --measure ./matmul --time $(TIME) \
    $(TILING_MUTATOR) --task "$(TASK)" --out run

tiling: matmul
	$(TILE)

run/result.json: | matmul
	$(TILE)

# AddressSanitizer maps far more memory than it uses, so there can be no limit.
kernel: run/result.json
	rtlevolve evolve matmul.c $(KERNEL_MUTATOR) --task "$(TASK)" --out kernel_run \
	    --evaluator '$(EVALUATE) check $<' --evaluator '$(EVALUATE) training $<' \
	    --holdout '$(EVALUATE) holdout $<' --evaluator-memory 0

.PHONY: tiling kernel
