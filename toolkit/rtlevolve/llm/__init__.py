"""Model client, prompts and replies. Knows no Verilog."""
