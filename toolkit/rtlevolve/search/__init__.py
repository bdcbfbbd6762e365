"""Population, selection, budgets, store and executors. Knows no Verilog."""
