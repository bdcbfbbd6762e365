"""Values and protocols that the other layers meet through. Knows no Verilog."""
