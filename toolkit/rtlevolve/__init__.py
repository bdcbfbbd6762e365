"""Evolves Verilog into smaller, cooler designs, and proves each edit equivalent."""
