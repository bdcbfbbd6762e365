# Evolves the tiling of matmul.c for this machine's CPU.
CFLAGS = -O3 -march=native -Wall -Wextra
TIME = 5m

tiling: matmul
	rtlevolve tile shapes.csv --accelerator cpu.toml --measure ./matmul --time $(TIME) --out run

.PHONY: tiling
